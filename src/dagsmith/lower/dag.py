"""Read an expanded spec as a `Dag`: its sections, its groups and tasks, and its graph."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from dagsmith.diagnostics import Report
from dagsmith.diagnostics.span import NOWHERE
from dagsmith.diagnostics.suggest import closest, quoted
from dagsmith.lower.defaults import DefaultArgs, Inheritance, base_form
from dagsmith.lower.dependencies import Dependencies, Names
from dagsmith.lower.graph import Wiring, place_chains, report_cycles
from dagsmith.lower.outline import Member, Outliner, TakenIds, check_id
from dagsmith.lower.schedule import lower_schedule, timetable, timetable_zone
from dagsmith.lower.task import TaskReader, can_run
from dagsmith.model.dag import Dag, Graph, Group, Task
from dagsmith.model.values import (
    Call,
    Entries,
    Import,
    Invalid,
    Items,
    Key,
    Literal,
    Spread,
    Text,
    Value,
    is_given,
    is_true,
    items_of,
    text_of,
)
from dagsmith.registry.classes import KnownClass, Registry
from dagsmith.spec.builtins import task_form
from dagsmith.spec.calls import start_reading
from dagsmith.spec.form import class_form, section_form
from dagsmith.spec.grammar import DEPENDENCY_KEYS, GROUP_KEYS
from dagsmith.spec.readers import BOOLEAN, CALLABLE, DATA_MAP
from dagsmith.spec.reading import UTC, Reading
from dagsmith.spec.sections import LONGEST_TAG, DagSection, GcpSection, GroupFields
from dagsmith.spec.special_keys import special_key
from dagsmith.spec.task import DEFAULT_ARGS
from dagsmith.syntax.files import Files, Places
from dagsmith.syntax.nodes import Broken, Entry, Mapping, Node, Scalar, Sequence, is_null
from dagsmith.syntax.shapes import UNKNOWN_FIELD, as_mapping, as_scalar

if TYPE_CHECKING:
    from dagsmith.lower.dbt import DbtGroup
    from dagsmith.lower.dbt_tests import LeftOut

COMPOSER_DAGS = "/home/airflow/gcs/dags"
_LEADING = ("dag_id", "description", "schedule", "start_date", "end_date")


def lower_dag(
    spec: Mapping, places: Places, files: Files, registry: Registry, report: Report, left_out: "LeftOut | None" = None
) -> Dag:
    """Return the DAG as its author wrote it. `passes` then makes the changes that Airflow needs."""
    reading, arguments = _read_dag_section(spec, start_reading(report, registry, spec.span.file))
    dag_id, zone = arguments.pop("dag_id"), arguments.pop("timezone", None)
    name, gcp = _dag_id(dag_id, reading), _read_gcp(spec, reading)
    defaults = DefaultArgs.read(spec, {key: Scalar(text, NOWHERE) for key, text in DEFAULT_ARGS.items()}, reading)

    def read_dbt(group: Member) -> "DbtGroup | None":
        from dagsmith.lower.dbt import read_dbt_group

        return read_dbt_group(group.written, name, (left_out or {}).get(group.id, ()), places, files, reading)

    outliner = Outliner(registry, report, TakenIds(report), read_dbt=read_dbt)
    outline = outliner.root(spec, dag_id.span)
    dependencies = Dependencies(Names(outline, report, outliner.complete))
    dependencies.read(reading)
    inheritance = Inheritance(gcp, _read_operators(spec, reading), (defaults,))
    root = Group("", "", dag_id.span, {}, _children(outline, inheritance, dependencies, reading))

    schedule = lower_schedule(arguments["schedule"], arguments.pop("data_interval", None), reading)
    arguments["schedule"] = timetable(schedule, reading)
    if project := text_of(gcp.get("project_id")):
        arguments["tags"] = _with_tag(arguments.get("tags"), f"project_id:{project}", gcp["project_id"], reading)
    arguments["default_args"] = defaults.finish(reading)
    if folders := (*items_of(_read_base_path(spec, reading)), *items_of(arguments.pop("template_searchpath", None))):
        arguments["template_searchpath"] = Items(folders)
    if macros := spec.get("user_defined_macros"):
        arguments["user_defined_macros"] = DATA_MAP.read(macros, reading)
    if filters := _read_filters(spec, reading):
        arguments["user_defined_filters"] = Entries(filters)
    of_dbt = [each.dbt for each in dependencies.names.members.values() if each.dbt]
    return Dag(
        id=name,
        span=dag_id.span,
        spec=places.spec,
        target=reading.target,
        metadata=_read_metadata(spec, reading),
        timezone=reading.timezone,
        timezone_span=(zone or dag_id).span,
        schedule=schedule,
        arguments=arguments,
        root=root,
        graph=_graph(root, inheritance, dependencies, reading),
        deployed={path: data for each in of_dbt for path, data in each.deployed.items()},
        packages=tuple({name: 0 for each in of_dbt for name in each.packages}),
    )


def _children(
    group: Member, inheritance: Inheritance, dependencies: Dependencies, reading: Reading
) -> tuple[Task | Group, ...]:
    kept = [child for child in group.children if not child.left_out]
    if len(kept) < len(group.children) or not dependencies.names.complete:
        inheritance.note_unread_task()
    children = []
    for child in kept:
        lowered = (_lower_group if child.is_group else _lower_task)(child, inheritance, dependencies, reading)
        if child.named:
            children.append(lowered)
    return tuple(children)


def _lower_task(member: Member, inheritance: Inheritance, dependencies: Dependencies, reading: Reading) -> Task:
    if member.known is None or not can_run(member.known, member, reading.report):
        inheritance.note_unread_task()
        return Task(member.id, member.name, member.span, None, None)
    if not member.is_mapped:
        return TaskReader(member, member.known, inheritance, dependencies, reading).read({})
    from dagsmith.lower.mapping import Mapper

    return Mapper(member, member.known, inheritance, dependencies, reading).mapped(member)


def _lower_group(
    member: Member, inheritance: Inheritance, dependencies: Dependencies, reading: Reading
) -> Task | Group:
    from dagsmith.lower.mapping import GroupMapper, check_items_of_constructor

    if member.fills_itself and not member.known:
        return _lower_task(member, inheritance, dependencies, reading)
    callee = None
    if member.known and member.has_group_class:
        callee = Import(member.known.module, member.known.name, span=member.written.entries["operator"].value.span)
    signature = member.known.signature if member.known else None
    is_open = callee is not None and (signature is None or signature.open)
    signature = signature or reading.registry.catalog.core("TaskGroup")
    form = class_form(callee.attribute if callee else "TaskGroup", GroupFields, signature, reading.target)
    if callee and not is_open and "group_id" not in signature.arguments:
        advice = "have its `__init__` take `group_id`, and pass that on to TaskGroup in place of any id of its own"
        reading.refuse(callee, f"{form.title} does not take a `group_id`", advice)
    written = member.written.without(*GROUP_KEYS, *DEPENDENCY_KEYS, *["dbt"] * member.is_dbt).entries
    own = written if is_open else form.gather(written, reading.report, GROUP_KEYS)
    given = {name: entry.value for name, entry in own.items() if name not in GROUP_KEYS}
    find_output = partial(dependencies.output, asker=member, wired_by_airflow=False)
    own_reading = reading.with_outputs(find_output) if member.fills_itself else reading
    arguments = form.fill(dict(given), member.span, own_reading).others
    if not isinstance(flag := arguments.get("prefix_group_id", Literal(True)), Literal | Invalid):
        reading.refuse(flag, "ids must be known at compile time", "write `true` or `false`")
    defaults = DefaultArgs.read(member.written, {}, reading)
    mapper = GroupMapper(member, dependencies, reading) if member.is_mapped else None
    inside = replace(reading, has_item=mapper.has_item, fit_item=mapper.fit_item) if mapper else reading
    inheritance = inheritance.within(defaults, is_dbt=member.is_dbt)
    children = _children(member, inheritance, dependencies, inside)
    if callee:
        inheritance.note_unseen_tasks(reading)
    if (default_args := defaults.finish(reading)).entries:
        arguments["default_args"] = default_args
        if not is_open and "default_args" not in signature.arguments:
            advice = "have its `__init__` pass `default_args` on to TaskGroup, or set them on a plain group around it"
            reading.refuse(default_args, f"{form.title} does not take `default_args`", advice)
    check_items_of_constructor(arguments, signature, reading.report)
    if member.fills_itself:
        return Task(
            member.id, member.name, member.span, callee, None, maker="group", fields=arguments, arguments=arguments
        )
    group = Group(member.id, member.name, member.span, arguments, children, callee=callee)
    if member.dbt:
        group = member.dbt.described(group, inheritance.default_args.get("outlets"))
    return mapper.mapped(group) if mapper else group


def _graph(root: Group, inheritance: Inheritance, dependencies: Dependencies, reading: Reading) -> Graph:
    names, report = dependencies.names, Report()
    wiring = Wiring(names, dependencies.roles, report).wire(dependencies.links(dependencies.lines))
    complete = names.complete and dependencies.complete and not report.failed
    places = {id: place for place, id in enumerate(names.members)}
    if any(places[up] >= places[down] for up, down in wiring.edges):  # a cycle has an edge that points back
        report_cycles(wiring.edges, report)
    reading.report.extend(report.diagnostics)
    lines, edges = dependencies.lines, wiring.edges
    if any(member.left_out for member in names.members.values()):
        from dagsmith.lower.left_out import Gates, join_around_left_out

        lines, edges = join_around_left_out(dependencies, wiring)
        if complete:
            Gates(root, inheritance, reading, wiring, edges).check()
    # An empty group, which is an error, is wired as if it were a task.
    groups = {id for id, member in names.members.items() if member.is_group and not member.fills_itself}
    edges = {edge: span for edge, span in edges.items() if groups.isdisjoint(edge)}
    inferring = frozenset(_inferring(names.members[""], reading, is_on=False))
    return Graph(place_chains(lines, names), edges, complete, frozenset(dependencies.standalone), inferring)


def _inferring(group: Member, reading: Reading, *, is_on: bool) -> Iterator[str]:
    """Yield the ids of the tasks for which the nearest `infer_dependencies` is true."""
    if written := group.written.get("infer_dependencies"):
        if not isinstance(flag := BOOLEAN.read(written, reading), Literal | Invalid):
            reading.refuse(flag, "edges must be known at compile time", "write `true` or `false`")
        is_on = is_true(flag)
    for child in group.children:
        if child.is_group and not child.left_out:
            yield from _inferring(child, reading, is_on=is_on)
        elif is_on:
            yield child.id


def _read_dag_section(spec: Mapping, reading: Reading) -> tuple[Reading, dict[str, Value]]:
    node, entry = spec.get("dag"), spec.entries.get("dag")
    section = as_mapping(node, "`dag`", reading.report)
    form = class_form("`dag`", DagSection, reading.registry.catalog.core("DAG"), reading.target)
    of_tasks = [key for key in section.entries if not form.name_for(key) and base_form(reading).name_for(key)]
    for key in of_tasks:
        message = f"`{key}` is a field of tasks, not of `dag`"
        reading.report.add(UNKNOWN_FIELD, section.entries[key].key.span, message, "move it to `default_args`")
    section = section.without(*of_tasks)
    given = form.given(section.entries, reading.report)
    if node and not isinstance(node, Mapping):
        given["dag_id"] = Broken(node.span)
    zone = section.get("timezone")  # first, since dates are read in it
    name = form.settings["timezone"].read(zone, reading) if zone else timetable_zone(given.get("schedule"), reading)
    if name:
        given["timezone"] = name
        reading = replace(reading, timezone=ZoneInfo(name.text) if isinstance(name, Text) else UTC)
    given |= {name: default for name, default in form.defaults.items() if name not in given}
    is_own = entry is not None and entry.key.span.file is spec.span.file
    filled = form.fill(given, entry.key.span if entry and is_own else spec.span.file.start, reading)
    values = filled.model.written() | filled.others
    arguments = {name: values[name] for name in (*_LEADING, *given) if name in values}
    return replace(reading, native=is_true(values.get("render_template_as_native_obj"))), arguments


def _dag_id(dag_id: Value, reading: Reading) -> str:
    if not isinstance(dag_id, Text | Invalid):
        reading.refuse(dag_id, "ids must be known at compile time", "write it as text; a variable can be part of it")
    if isinstance(dag_id, Text) and check_id("DAG", dag_id.text, dag_id.span, reading.report):
        return dag_id.text
    return ""


def _read_metadata(spec: Mapping, reading: Reading) -> dict[str, Value]:
    section = as_mapping(spec.get("metadata"), "`metadata`", reading.report)
    return {name: Text(_one_line(value), span=value.span) for name, (_, value) in section.entries.items()}


def _one_line(node: Node) -> str:
    if isinstance(node, Sequence):
        return ", ".join(map(_one_line, node.items))
    if isinstance(node, Mapping):
        return ", ".join(f"{name}: {_one_line(value)}" for name, (_, value) in node.entries.items())
    return "?" if not isinstance(node, Scalar) else "" if is_null(node) else node.text


def _read_base_path(spec: Mapping, reading: Reading) -> Text | None:
    section = as_mapping(spec.get("configurations"), "`configurations`", reading.report)
    for name, (key, _) in section.without("base_path").entries.items():
        if closest(name, ["base_path"], 0.84):
            message = f"{quoted(name)} would be ignored"
            reading.report.unknown(UNKNOWN_FIELD, key.span, message, name, ["base_path"], "rename it")
    if "base_path" not in section.entries:
        gcp = spec.get("gcp")
        return Text(COMPOSER_DAGS) if isinstance(gcp, Mapping) and gcp.entries else None
    path = as_scalar(section.get("base_path"), "a folder", reading.report)
    return Text(path.text, span=path.span) if path and path.text.strip() else None


def _read_gcp(spec: Mapping, reading: Reading) -> dict[str, Value]:
    section = as_mapping(spec.get("gcp"), "`gcp`", reading.report)
    form = section_form("`gcp`", GcpSection)
    given = form.given(section.entries, reading.report)
    values = form.fill(form.defaults | given, section.span, reading).model.written()
    return {
        name: value if isinstance(value, Literal) else replace(value, constant=name.upper())
        for name, value in values.items()
        if is_given(value)
    }


def _with_tag(tags: Value | None, tag: str, source: Value, reading: Reading) -> Value:
    if len(tag) > LONGEST_TAG:
        reading.refuse(source, f"this makes a tag of more than {LONGEST_TAG} characters", "shorten it")
    written = (Spread(tags),) if isinstance(tags, Import | Call) else items_of(tags)
    return Items(written if Text(tag) in written else (*written, Text(tag)))


def _read_operators(spec: Mapping, reading: Reading) -> dict[KnownClass, dict[str, Entry]]:
    """Return the defaults of each class. Their values are checked here too, in case no task uses them."""
    by_class: dict[KnownClass, dict[str, Entry]] = {}
    anywhere = replace(reading, find_output=lambda _name: None, has_item=lambda _name: False)
    for name, (key, value) in as_mapping(spec.get("operators"), "`operators`", reading.report).entries.items():
        known = reading.registry.resolve(name, key.span, reading.report)
        if known and known.kind not in ("operator", "sensor"):
            reading.refuse(key, f"`{name}` is not an operator", "remove it")
        elif known:
            form = task_form(known, reading.registry)
            entries = form.gather(as_mapping(value, f"`{name}`", reading.report).entries, reading.report)
            for field in entries.keys() & form.settings.keys():
                form.settings[field].read(entries[field].value, anywhere)
            by_class[known] = by_class.get(known, {}) | entries
    return by_class


def _read_filters(spec: Mapping, reading: Reading) -> dict[Key, Value]:
    section = as_mapping(spec.get("user_defined_filters"), "`user_defined_filters`", reading.report)
    if kind := special_key(section):
        advice = "write `name: package.module.function` for each"
        reading.refuse(section, f"`{kind}` cannot stand for all the filters", advice)
        return {}
    return {name: CALLABLE.read(entry.value, reading) for name, entry in section.entries.items()}
