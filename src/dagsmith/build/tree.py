"""The outline's members as tasks and groups."""

from dagsmith.build.defaults import Defaults
from dagsmith.build.outline import Member
from dagsmith.build.task import Inheritance, build_task
from dagsmith.build.ties import TIE_KEYS
from dagsmith.model.dag import Group, Task
from dagsmith.model.values import Invalid, Literal
from dagsmith.schemas.form import class_form
from dagsmith.schemas.sections import GroupFields
from dagsmith.source.shapes import as_mapping

GROUP_KEYS = ("group_id", "operator", "tasks", "dependencies", "default_args", "depends_on", "for_each", "when")


def build_children(group: Member, around: Inheritance) -> tuple[Task | Group, ...]:
    built = [
        (child.named, _build_group(child, around) if child.is_group else build_task(child, around))
        for child in group.children
        if not child.left_out
    ]
    if len(built) < len(group.children) or not around.ties.names.complete:
        for defaults in around.defaults:
            defaults.has_unread_task = True
    return tuple(member for named, member in built if named)


def _build_group(member: Member, around: Inheritance) -> Group:
    reading, written = around.reading, member.written
    form = class_form("TaskGroup", GroupFields, reading.registry.catalog.core("TaskGroup"), reading.target)
    own = form.gather(written.without(*GROUP_KEYS, *TIE_KEYS).entries, reading.report, GROUP_KEYS)
    given = {name: entry.value for name, entry in own.items() if name not in GROUP_KEYS}
    arguments = form.fill(dict(given), member.span, reading).others
    if not isinstance(flag := arguments.get("prefix_group_id", Literal(True)), Literal | Invalid):
        reading.refuse(flag, "ids must be known at compile time", "write `true` or `false`")
    defaults = Defaults.read(as_mapping(written.get("default_args"), "`default_args`", reading.report), {}, reading)
    children = build_children(member, around.within(defaults))
    if (handed := around.templates.in_callbacks(defaults.finish(reading))).entries:
        arguments["default_args"] = handed
    return Group(member.id, member.name, member.span, arguments, children)
