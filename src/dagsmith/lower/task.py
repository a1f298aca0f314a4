"""Read one task: its class, its fields with their defaults, and the arguments that they become."""

from functools import cache, partial

from msgspec.structs import replace

from dagsmith.diagnostics import Note, Report
from dagsmith.lower.defaults import Inheritance, merged_environments
from dagsmith.lower.dependencies import Dependencies
from dagsmith.lower.outline import Member
from dagsmith.model.dag import ITEM_MACRO, Role, Task
from dagsmith.model.values import Import, Invalid, Item, Output, RunParam, Text, Value, is_given, map_items
from dagsmith.registry.classes import UNKNOWN_OPERATOR, KnownClass
from dagsmith.registry.targets import Target
from dagsmith.spec import task as models
from dagsmith.spec.builtins import is_builtin, task_form
from dagsmith.spec.form import Given
from dagsmith.spec.grammar import TASK_KEYS
from dagsmith.spec.readers import DATA, ListOf
from dagsmith.spec.reading import Reading
from dagsmith.spec.special_keys import special_key
from dagsmith.syntax.nodes import Entry, Mapping, Node, items_of
from dagsmith.syntax.shapes import CONFLICTING_FIELDS, as_mapping


class TaskReader:
    """Fills in a task's fields and arguments. A mapped task is read once for each item."""

    def __init__(
        self, member: Member, known: KnownClass, inheritance: Inheritance, dependencies: Dependencies, reading: Reading
    ) -> None:
        self.inheritance, self.names = inheritance, dependencies.names
        self.form = form = task_form(known, reading.registry, decorated=member.maker == "decorator")
        self.inherited = inheritance.fields_for(known, form, reading)
        self.task = Task(
            member.id,
            member.name,
            member.span,
            Import(known.module, known.name, span=member.written.entries[member.maker].value.span),
            known.signature,
            base=reading.registry.base_of(known),
            maker=member.maker,
            role=dependencies.roles.get(member.id, Role.WORK),
            defaults=inheritance.default_args,
            is_builtin=is_builtin(form.model),
        )
        self.find_output = partial(dependencies.output, asker=member)
        self.reading = reading.with_outputs(partial(self.find_output, wired_by_airflow=known.signature is not None))
        own = form.gather(member.written.without(member.maker, *TASK_KEYS).entries, reading.report, TASK_KEYS)
        self.written: Given = {name: entry.value for name, entry in own.items()}
        if inheritance.is_dbt:
            self.written |= merged_environments(self.inherited, self.written)
        self.unchecked: dict[str, Value] = {}  # the `kwargs` that the class is not known to take
        if kwargs := member.written.get("kwargs"):
            self._read_kwargs(kwargs, own)

    def _read_kwargs(self, node: Node, own: dict[str, Entry]) -> None:
        """No key is refused as unknown here, and a value that its field would refuse is passed on as plain data."""
        report = self.reading.report
        for name, (key, value) in as_mapping(node, "`kwargs`", report).entries.items():
            setting = self.form.settings.get(name)
            if name in own or name == "task_id":
                notes = [Note("also set here", own[name].key.span)] if name in own else []
                report.add(CONFLICTING_FIELDS, key.span, f"`{name}` is set twice", "keep one", notes=notes)
            elif setting and not setting.ours:
                trial = replace(self.reading, report=Report())
                read = setting.read(value, trial)
                self.written[name] = DATA.read(value, self.reading) if trial.report.failed else read
            else:
                self.unchecked[name] = DATA.read(value, self.reading)

    def read(self, mapped: Given, *, more_at_run_time: bool = False) -> Task:
        task, own = self.task, self.written | mapped
        given = {**own, **self.inherited, **own}  # the task's own come first, and win
        given |= self._pulled_outputs(given)
        filled = self.form.fill(given, task.span, self.reading, partly=more_at_run_time)
        model, others = filled.model, filled.others
        values = model.written() | others
        self.inheritance.note_values(self.form, values, own)

        spans = {name: each.span for name, each in own.items()}
        beside = {**task.defaults, **others}
        lowering = models.Lowering(self.reading, self.form.title, task.span, spans, beside, more_at_run_time)
        lowered = model.lower(lowering)
        for name in models.TABLE_FIELDS:  # if the class has an argument of such a name, that is among `others`
            lowered.pop(name, None)
        lowered = others | lowered
        is_unset = "deferrable" in self.form.defaults and not is_given(lowered.get("deferrable"))
        if is_unset and "deferrable" not in task.defaults:
            lowered.pop("deferrable", None)  # so that the site's `default_deferrable` decides
        order = [name if name in lowered or name in models.TABLE_FIELDS else model.lowered_into for name in given]
        arguments = {
            name: _as_constant(name, lowered[name]) if name in given and name not in own else lowered[name]
            for name in dict.fromkeys((*order, *lowered))
            if name in lowered and (name in given or not isinstance(lowered[name], Invalid))
        } | self.unchecked

        fields = {name: values[name] for name in given}
        # A model may choose a default from the other fields, as a load does for `source_format`.
        fields |= {
            name: value
            for name, value in arguments.items()
            if (not fields[name].span.is_written if name in fields else name != model.lowered_into)
        }
        if params := self.inheritance.group_params(arguments.get("params")):
            fields["params"] = arguments["params"] = params
        return replace(task, fields=fields, arguments=arguments, own_fields=spans)

    def _pulled_outputs(self, given: Given) -> Given:
        """Turn an `$output` or an `$item` into Jinja in the fields where Airflow needs text while it parses the DAG."""
        pulled: Given = {}
        if self.reading.has_item and isinstance(label := given.get("map_index_template"), Mapping):
            value = self.form.settings["map_index_template"].read(label, self.reading)
            pulled["map_index_template"] = self._as_jinja(value)
        target = self.reading.target
        for name in _read_when_parsed(target, self.task.lineage):
            node, setting = given.get(name), self.form.settings.get(name)
            if node is None or isinstance(node, Value) or setting is None or not _has_placeholder(node):
                continue
            value = setting.read(node, self.reading.with_outputs(partial(self.find_output, wired_by_airflow=False)))
            if isinstance(value, Output) and isinstance(setting.reader, ListOf):
                message = f"on {target}, `{name}` cannot be a task's output"
                value = self.reading.refuse(value, message, "map the task over that list with `expand`")
            elif isinstance(value, Item) and isinstance(setting.reader, ListOf):
                message = f"on {target}, `{name}` cannot be an item as a whole"
                value = self.reading.refuse(value, message, f"if it is one name, write `[{{$item: {value.name}}}]`")
            pulled[name] = map_items(value, self._as_jinja)
        return pulled

    def _as_jinja(self, value: Value) -> Value:
        if isinstance(value, Item):
            return item_as_jinja(value)
        if isinstance(value, RunParam):
            return Text(f"{{{{ params[{value.name!r}] }}}}", stays_text=True, span=value.span)
        if not isinstance(value, Output):
            return value
        more = "" if value.key is None else f", key={value.key!r}"
        shared = set(self.names.ancestors[value.task]).intersection(self.names.ancestors[self.task.id])
        if any(self.names.members[id].is_mapped for id in shared if id):
            more += ", map_indexes=ti.map_index"
        return Text(f"{{{{ ti.xcom_pull(task_ids={value.task!r}{more}) }}}}", stays_text=True, span=value.span)


@cache
def _read_when_parsed(target: Target, lineage: frozenset[str]) -> list[str]:
    return [name for owner, names in target.read_when_parsed.items() if owner in lineage for name in names]


def _has_placeholder(node: Node) -> bool:
    return any(
        isinstance(each, Mapping) and special_key(each) in ("$output", "$item", "$param") for each in items_of(node)
    )


def item_as_jinja(item: Item) -> Text:
    return Text(f"{{{{ {ITEM_MACRO}({item.name!r}) }}}}", stays_text=True, span=item.span)


def can_run(known: KnownClass, member: Member, report: Report) -> bool:
    is_operator = known.kind in ("operator", "sensor")
    if is_operator and not (known.signature and known.signature.abstract):
        return True
    message = f"`{known.name}` is {'a base class' if is_operator else 'not an operator'}, so it cannot be a task"
    advice = "use it in a callback, with `$call`" if known.kind == "notifier" else "`dagsmith list` shows the operators"
    if known.signature and (method := known.signature.lacks) and "Base" not in known.name:
        message = f"`{known.name}` defines no `{method}`, so it cannot be a task"
        advice = f"use a subclass, or define `{method}` and run `dagsmith catalog sync`"
    report.add(UNKNOWN_OPERATOR, member.written.entries[member.maker].value.span, message, advice)
    return False


def _as_constant(name: str, inherited: Value) -> Value:
    """Name a text that was written once for many tasks, so that it is emitted once too."""
    if not inherited.constant and inherited.span.is_written and isinstance(inherited, Text):
        return replace(inherited, constant=name.upper())
    return inherited
