"""Give the Jinja inside a mapped group the macro `item`, as in `{{ item("customer") }}`."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from dagsmith.diagnostics import Note, Report, Severity, Span
from dagsmith.jinja.environment import settings_of, user_defined
from dagsmith.jinja.written_items import PRINTED_ITEM
from dagsmith.lower.mapping import check_item_name, report_unknown_item
from dagsmith.lower.outline import INVALID_MAPPING
from dagsmith.model.dag import ITEM_MACRO, MAPPED_ITEMS, Dag, Expansion, Group, JinjaTemplate, Task
from dagsmith.model.helpers import item_macro
from dagsmith.model.values import Call, Entries, Helper, Items, Text, entries_of

_CALL = rf"""(?<![\w.]){ITEM_MACRO}\s*\(\s*(['"])(?P<name>.*?)\1\s*\)"""


def declare_item_macro(dag: Dag, report: Report) -> Dag:
    """Define the macro if a mapped group's Jinja uses it. A macro of the author's own keeps the name."""
    users = [task for task in dag.tasks.values() if any(_uses(task, dag))]
    macros = user_defined(dag, "macros")
    if not any(task.group_mapping for task in users) or (macros and ITEM_MACRO in macros):
        return dag
    if macros is None:
        message = f"`{ITEM_MACRO}` cannot be added to macros that are not written out"
        advice = "write `user_defined_macros` as a map, with an `$import` for each macro"
        report.add(INVALID_MAPPING, dag.arguments["user_defined_macros"].span, message, advice)
        return dag
    for _, span in (use for task in users if not task.group_mapping for use in _uses(task, dag)):
        message = f"only a task inside a mapped group has `{ITEM_MACRO}`"
        report.add(INVALID_MAPPING, span, message, "move the task into the group, or take an `$output` from it")
    every = {
        **entries_of(dag.arguments.get("user_defined_macros")),
        ITEM_MACRO: Call(Helper(item_macro), (MAPPED_ITEMS,)),
    }
    arguments = {**dag.arguments, "user_defined_macros": Entries(every)}
    return replace(dag, root=_with_names(dag.root, dag, report), arguments=arguments)


def _uses(task: Task, dag: Dag) -> Iterator[tuple[JinjaTemplate, Span]]:
    """Yield each template of a task that reads the macro, with the place of its first use."""
    label = task.get("map_index_template")
    labels = [JinjaTemplate(label.text, label.span, "map_index_template")] if isinstance(label, Text) else []
    for template in (each for each in (*task.templates, *labels) if ITEM_MACRO in each.text):
        from dagsmith.jinja.facts import facts_of  # it imports Jinja, which is slow

        uses = facts_of(template.text, settings_of(dag)).uses
        if use := next((each for each in uses if each.path[0] == ITEM_MACRO), None):
            yield template, template.place(use.line, ITEM_MACRO)


def _with_names(group: Group, dag: Dag, report: Report) -> Group:
    if group.mapping is None:
        children = (_with_names(each, dag, report) if isinstance(each, Group) else each for each in group.children)
        return replace(group, children=tuple(children))
    uses = (use for task in group.tasks() for use in _uses(task, dag))
    used = {name: None for use in uses for name in _names_in(*use, group.mapping, report)}
    if "template_undefined" not in dag.arguments:
        for template, _ in (use for task in group.tasks() for use in _uses(task, dag)):
            _check_keys(template, group.mapping, report)
    names = tuple(dict.fromkeys((*group.mapping.names, *used)))
    mapping = replace(group.mapping, names=names, is_read_by_jinja=bool(used))
    return replace(group.with_tasks(lambda task: replace(task, group_mapping=mapping)), mapping=mapping)


def _check_keys(template: JinjaTemplate, mapping: Expansion, report: Report) -> None:
    """Report a printed key that a written item lacks. Under a condition, it may be meant for other items only."""
    has_conditions = template.in_file or "{%" in template.text or "{#" in template.text
    for tag in PRINTED_ITEM.finditer(template.text):
        values = [value for name, value in mapping.items() if name == tag["name"]]
        for key in re.finditer(r"\w+", tag["keys"]):
            maps = [each for each in values if isinstance(each, Entries)]
            lacking = [each for each in maps if key[0] not in map(str, each.entries)]
            if lacking and not hasattr(dict, key[0]) and (not has_conditions or len(lacking) == len(values)):
                span = template.span.narrow(template.text, *(tag.start("keys") + at for at in key.span()))
                known = [str(name) for name in lacking[0].entries]
                report.unknown(
                    INVALID_MAPPING,
                    span.through(Note("this item", lacking[0].span)),
                    f"an item of `{tag['name']}` has no key `{key[0]}`",
                    key[0],
                    known,
                    "add it to every item, or follow it with `| default(...)`",
                    severity=Severity.WARNING if has_conditions or not template.surely_rendered else None,
                )
                break
            values = [each.entries[key[0]] for each in maps if key[0] in each.entries]


def _names_in(template: JinjaTemplate, first_use: Span, mapping: Expansion, report: Report) -> Iterator[str]:
    calls = list(re.finditer(_CALL, template.text))
    if not calls:
        attribute = re.search(rf"""\b{ITEM_MACRO}(?:\.|\[['"])(\w+)""", template.text)
        meant = attribute[1] if attribute and attribute[1] in mapping.names else next(iter(mapping.names), "name")
        message = f"`{ITEM_MACRO}` is a function, which takes the item's name in quotes"
        report.add(INVALID_MAPPING, first_use, message, f"write `{ITEM_MACRO}('{meant}')`")
    rows = mapping.rows.items if isinstance(mapping.rows, Items) else ()
    is_open = not mapping.lists and not any(isinstance(row, Entries) for row in rows)
    for call in calls:
        name, span = call["name"], template.span.narrow(template.text, *call.span("name"))
        if name not in mapping.names and is_open:
            check_item_name(name, span, report)
        elif name not in mapping.names:
            report_unknown_item(name, span, mapping.names, report)
        yield name
