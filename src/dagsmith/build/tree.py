"""The `tasks` lists: tasks and groups, to any depth."""

from dataclasses import dataclass, field, replace

from dagsmith.build.defaults import Defaults
from dagsmith.build.ids import TakenIds, check_id
from dagsmith.build.task import Identity, Surroundings, broken_task, build_task
from dagsmith.diagnostics import Report, Span
from dagsmith.diagnostics.suggest import certain
from dagsmith.model.dag import Group, Task
from dagsmith.model.values import Literal
from dagsmith.registry.classes import KnownClass
from dagsmith.schemas.form import class_form
from dagsmith.schemas.sections import GroupFields
from dagsmith.source.nodes import Mapping, Node, Scalar
from dagsmith.source.shapes import MISSING_FIELD, UNKNOWN_FIELD, as_items, as_mapping, as_scalar, mismatch

_GROUP_KEYS = ("group_id", "operator", "tasks", "dependencies", "default_args")


@dataclass
class TreeBuilder:
    report: Report
    ids: TakenIds
    lines: list[tuple[str, Node]] = field(default_factory=list)  # each with its group's id
    complete: bool = True  # false once a task could not be named

    def scope(self, written: Mapping, identity: Identity, prefix: str, around: Surroundings) -> Group:
        items = as_items(written.get("tasks"), "`tasks`", self.report)
        if not items:
            entry, what = written.entries.get("tasks"), "group" if identity.id else "spec"
            advice = "add one under `tasks`, as in `- {task_id: start, operator: EmptyOperator}`"
            self.report.add(
                MISSING_FIELD, entry.key.span if entry else identity.span, f"this {what} has no tasks", advice
            )
            self.complete = False
        children = [self._member(item, prefix, around) for item in items]
        self.lines += [
            (identity.id, line)
            for line in as_items(written.get("dependencies"), "`dependencies`", self.report)
        ]
        return Group(identity.id, identity.name, identity.span, {}, tuple(filter(None, children)))

    def _member(self, item: Node, prefix: str, around: Surroundings) -> Task | Group | None:
        if not isinstance(item, Mapping):
            mismatch(item, "a task", "write a map with `task_id` and `operator`", self.report)
            self.complete = False
            broken_task(Identity("", "", item.span), around)
            return None
        item = self._with_meant_keys(item)
        known = self._class_of(item, around)
        is_group = known.name == "TaskGroup" if known else "tasks" in item.entries
        if is_group and "task_id" in item.entries and "group_id" not in item.entries:
            item = self._renamed(item, "task_id", "group_id")
        name = self._required(item, "group_id" if is_group else "task_id")
        identity = (
            Identity(prefix + name.text, name.text, name.span) if name else Identity("?", "?", _start(item))
        )
        kept = name is not None and self._claim(identity, is_group, prefix)
        self.complete &= kept
        member: Task | Group
        if is_group:
            member = self._group(item, identity, around, kept)
        else:
            member = build_task(item, known, identity, around) if known else broken_task(identity, around)
        return member if kept else None

    def _with_meant_keys(self, item: Mapping) -> Mapping:
        absent = [key for key in ("task_id", "group_id", "operator") if key not in item.entries]
        if "operator" in absent or len(absent) == 2:
            for key in list(item.entries):
                if meant := certain(key, absent):
                    item = self._renamed(item, key, meant)
        return item

    def _renamed(self, item: Mapping, key: str, meant: str) -> Mapping:
        entry, message = item.entries[key], f"`{key}` is not a field here"
        self.report.unknown(UNKNOWN_FIELD, entry.key.span, message, key, [meant], f"write `{meant}`")
        return Mapping({meant: entry, **item.without(key).entries}, item.span)

    def _class_of(self, item: Mapping, around: Surroundings) -> KnownClass | None:
        name = self._required(item, "operator")
        return around.reading.registry.resolve(name.text.strip(), name.span, self.report) if name else None

    def _required(self, item: Mapping, key: str) -> Scalar | None:
        if key in item.entries:
            return as_scalar(item.entries[key].value, f"text for `{key}`", self.report)
        example = "TaskGroup" if "tasks" in item.entries else "BashOperator"
        advice = f"add `operator: {example}`, say" if key == "operator" else f"add `{key}: ...` to name it"
        self.report.add(MISSING_FIELD, _start(item), f"this task needs `{key}`", advice)
        return None

    def _claim(self, identity: Identity, is_group: bool, prefix: str) -> bool:
        kind = "group" if is_group else "task"
        if not check_id(kind, identity.name, identity.span, self.report, "" if is_group else prefix):
            return False
        joins = (f"{identity.id}.{side}_join_id" for side in ("upstream", "downstream") if is_group)
        return all(self.ids.take(each, identity.span) for each in (identity.id, *joins))

    def _group(self, item: Mapping, identity: Identity, around: Surroundings, kept: bool) -> Group:
        reading = around.reading
        form = class_form(
            "TaskGroup", GroupFields, reading.registry.catalog.core("TaskGroup"), reading.target
        )
        own = form.gather(item.without(*_GROUP_KEYS).entries, self.report, _GROUP_KEYS)
        given = {name: entry.value for name, entry in own.items() if name not in _GROUP_KEYS}
        arguments = form.fill(dict(given), identity.span, reading).others
        defaults = Defaults.read(
            as_mapping(item.get("default_args"), "`default_args`", self.report), {}, reading
        )
        prefix = "" if arguments.get("prefix_group_id") == Literal(False) else f"{identity.id}."
        item = Mapping(
            {name: entry for name, entry in own.items() if name in _GROUP_KEYS} | item.entries, item.span
        )
        # A group that lost its id is read only for its errors, and must not claim its tasks' ids.
        builder = self if kept else TreeBuilder(self.report, TakenIds(self.report))
        group = builder.scope(item, identity, prefix, replace(around, defaults=(*around.defaults, defaults)))
        if (handed := defaults.finish(reading)).entries:
            arguments["default_args"] = handed
        return replace(group, arguments=arguments)


def _start(item: Mapping) -> Span:
    """The item's first key, which is on the line where it starts."""
    first = next(iter(item.entries.values()), None)
    return first.key.span if first and item.span.start <= first.key.span.start else item.span
