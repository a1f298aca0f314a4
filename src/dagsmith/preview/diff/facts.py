"""Flatten what Airflow is given for a DAG or a task into named facts, which `diff` compares."""

from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from dagsmith.diagnostics import Span
from dagsmith.diagnostics.span import NOWHERE
from dagsmith.jinja import tags
from dagsmith.jinja.environment import deployed_text
from dagsmith.model.dag import Dag, Expansion, Group, Role, Task
from dagsmith.model.schedule import Schedule
from dagsmith.model.values import Entries, Helper, Import, Items, Text, Value, map_items, parts
from dagsmith.preview.display import Data, data_as_line, plain_data
from dagsmith.spec.schedule import partitioning_as_written
from dagsmith.spec.task import TABLE_FIELDS
from dagsmith.sql.queries import QUERY_PATHS

_OUR_NAMES = {".".join(path): "sql" for path in QUERY_PATHS}
_UNORDERED = ("tags", "inlets", "outlets", "allowed_states", "failed_states", "skipped_states")


class Fact(Struct, frozen=True, eq=False):
    data: Data
    span: Span = NOWHERE

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fact) and canonical(self.data) == canonical(other.data)

    __ne__ = object.__ne__  # Struct's own would not ask `__eq__`


Facts = dict[str, Fact]


def canonical(data: Data) -> str:
    """Return a text for comparing data. It tells `1` from `true` and `"1"`, and ignores the order of keys."""
    if isinstance(data, dict):
        return "{" + ", ".join(sorted(f"{key!r}: {canonical(each)}" for key, each in data.items())) + "}"
    return f"[{', '.join(map(canonical, data))}]" if isinstance(data, list) else repr(data)


def dag_facts(dag: Dag) -> Facts:
    arguments = {name: each for name, each in dag.arguments.items() if name not in ("dag_id", "schedule")}
    if deadlines := arguments.get("deadline"):
        from dagsmith.passes.deadlines import deadline_as_written

        arguments["deadline"] = map_items(deadlines, deadline_as_written)
    facts = {
        "airflow": Fact(dag.target.as_written),
        "schedule": Fact(schedule_text(dag.schedule)),
        "timezone": Fact(dag.timezone.key),
    }
    if dag.schedule.is_periodic:
        facts["data_interval"] = Fact(dag.schedule.data_interval)
    facts |= {f"label of {up} >> {down}": Fact(link.label) for (up, down), link in dag.graph.labelled.items()}
    metadata = {f"metadata.{key}": each for key, each in dag.metadata.items()}
    return facts | _flat(_without_ours(arguments) | metadata)


def schedule_text(schedule: Schedule) -> str:
    cron = data_as_line(plain_data(schedule.custom)) if schedule.custom else schedule.expression
    words = replace(schedule, cron="", custom=None, partitioned=None).in_words("")
    words = words[0].lower() + words[1:]
    text = f"{cron}, and {words}" if cron and schedule.assets else cron or words
    if schedule.partitioned and not schedule.custom:
        written = partitioning_as_written(schedule.partitioned)
        settings = f" with {data_as_line(plain_data(written))}" if written.entries else ""
        return f"{text}, by partition{settings}"
    return text


def _without_ours(arguments: Mapping[str, Value]) -> dict[str, Value]:
    """Leave out the filters and macros that we add, since they only follow from values that are compared anyway."""
    own = dict(arguments)
    for name in ("user_defined_filters", "user_defined_macros"):
        if isinstance(defined := own.get(name), Entries):
            ours = {key for key, each in defined.entries.items() if any(isinstance(p, Helper) for p in parts(each))}
            own[name] = Entries({key: each for key, each in defined.entries.items() if key not in ours})
    return {name: each for name, each in own.items() if each not in (Items(()), Entries({}))}


def group_facts(group: Group) -> Facts:
    values = {name: each for name, each in group.arguments.items() if name != "group_id"}
    values |= group.dbt.facts if group.dbt else {}
    return ({"operator": Fact(group.callee.path)} if group.callee else {}) | _flat(values | _mapped(group.mapping))


def _mapped(mapping: Expansion | None) -> dict[str, Value]:
    if mapping and mapping.rows:
        return {"expand_kwargs": mapping.rows}
    return {f"expand.{name}": each for name, each in mapping.lists.items()} if mapping else {}


def task_facts(task: Task, dag: Dag) -> Facts:
    values = {name: each for name, each in task.arguments.items() if name != "task_id"} | _mapped(task.mapping)
    values |= {name: task.fields[name] for name in TABLE_FIELDS if name in task.fields}
    if task.dbt:  # its command names the project's copy, which moves with every edit
        values = {name: each for name, each in values.items() if name not in task.dbt.command} | dict(task.dbt.facts)
    facts = {task.maker: Fact(maker_name(task))} | ({} if task.role is Role.WORK else {"role": Fact(task.role.value)})
    included = _included(values, dag) if dag.sources and task.templates else {}
    return facts | _flat({name: _opened(each, dag) for name, each in values.items()}) | included


def maker_name(task: Task) -> str:
    """Return the path of a task's class, or only its name for one of Airflow's, whose paths change by version."""
    callee = task.callee or Import("", "")
    return callee.attribute if callee.module.partition(".")[0] == "airflow" else callee.path


def _opened(value: Value, dag: Dag) -> Value:
    """Put the text of each file in place of its name."""
    if isinstance(value, Text) and (file := dag.sources.get(value.file)):
        return Text(file.text, span=file.whole)
    if isinstance(value, Entries):
        return replace(value, entries={key: _opened(each, dag) for key, each in value.entries.items()})
    return map_items(value, lambda each: _opened(each, dag)) if isinstance(value, Items) else value


def _included(values: Mapping[str, Value], dag: Dag) -> Facts:
    """Return the files that the Jinja in these values includes or imports."""
    texts = (part for value in values.values() for part in parts(value) if isinstance(part, Text))
    sources = (deployed_text(dag, each.file) or "" if each.file else each.text for each in texts)
    facts: Facts = {}
    for name in dict.fromkeys(name for source in sources for name in _included_by(source, dag)):
        # A copy is at `_files/<dag_id>/<hash>/<name>`, and its hash changes with every edit.
        key = f"included {name.split('/', 3)[3] if name in dag.files else name}"
        while key in facts:  # files in different folders can have one name
            key += " (another)"
        facts[key] = Fact(_as_jinja_reads(dag.sources[name].text))
    return facts


def _included_by(text: str, dag: Dag) -> list[str]:
    """Return the files that a Jinja template includes or imports, at any depth."""
    found: dict[str, None] = {}
    texts = [text]
    for each in texts:
        for name in (name for include in tags.includes(each) for name in include.names):
            if name in dag.sources and name not in found:
                found[name] = None
                texts.append(deployed_text(dag, name) or "")
    return list(found)


def _as_jinja_reads(text: str) -> str:
    return text.replace("\r\n", "\n").removesuffix("\n")


def _flat(values: Mapping[str, Value]) -> Facts:
    return {_OUR_NAMES.get(name, name): fact for key, value in values.items() for name, fact in _leaves(key, value)}


def _leaves(name: str, value: Value) -> Iterator[tuple[str, Fact]]:
    if isinstance(value, Entries) and value.entries:
        for key, each in value.entries.items():
            yield from _leaves(f"{name}.{key}" if "." not in str(key) else f"{name}[{key!r}]", each)
        return
    data = plain_data(value)
    if isinstance(data, str) and (name in _OUR_NAMES or name == "bash_command" or "\n" in data.strip()):
        data = _as_jinja_reads(data)
    if isinstance(data, list) and name in _UNORDERED:
        data = sorted(data, key=canonical)
    yield name, Fact(data, value.span)
