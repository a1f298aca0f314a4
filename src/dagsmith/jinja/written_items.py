"""Put the items that a mapped group writes out in place of `$item` and `{{ item("name") }}`, for the checks."""

import re
from collections.abc import Mapping
from functools import partial
from itertools import islice, product

from msgspec.structs import replace

from dagsmith.model.dag import ITEM_MACRO, Expansion, Task
from dagsmith.model.values import Entries, Item, Items, Key, Literal, Text, Value, entries_of, is_given, items_of
from dagsmith.regex import regex
from dagsmith.syntax.limits import MOST_INSTANCES

# A tag that only prints an item, or one of its keys at any depth.
PRINTED_ITEM = regex(
    rf"""\{{\{{\s*{ITEM_MACRO}\(\s*['"](?P<name>\w+)['"]\s*\)(?P<keys>(?:\.\w+|\[['"]\w+['"]\])*)"""
    r"\s*(?P<quote>\|\s*quote\s*)?\}\}"
)


def with_written_items(task: Task, mapping: Expansion) -> list[Task]:
    """Return the task as each written instance of its group has it. What only a run knows stays as it is."""
    return [
        replace(task, arguments={str(name): value for name, value in entries_of(each).items()})
        for each in values_with_items(Entries(dict(task.arguments.items())), mapping)
    ]


def values_with_items(value: Value, mapping: Expansion) -> list[Value]:
    """Return each different value that the written items make of this one."""
    filled = (_filled(value, row, in_jinja=mapping.is_read_by_jinja) for row in written_rows(mapping))
    return list({repr(each): each for each in filled}.values()) or [value]


def written_rows(mapping: Expansion) -> list[Mapping[Key, Value]]:
    """Return the items of each instance, without those that only a run has."""
    lists = {name: each.items for name, each in mapping.lists.items() if isinstance(each, Items)}
    rows: list[Mapping[Key, Value]] = [entries_of(row) for row in items_of(mapping.rows)]
    return rows or [dict(zip(lists, row, strict=True)) for row in islice(product(*lists.values()), MOST_INSTANCES)]


def with_row(task: Task, row: Mapping[Key, Value]) -> Task:
    """Return the task with one instance's items in place of each `$item`. Its Jinja stays as it is."""
    fields, arguments = (
        {name: _filled(value, row, in_jinja=False) for name, value in each.items()}
        for each in (task.fields, task.arguments)
    )
    return replace(task, fields=fields, arguments=arguments)


def _filled(value: Value, row: Mapping[Key, Value], *, in_jinja: bool) -> Value:
    fill = partial(_filled, row=row, in_jinja=in_jinja)
    match value:
        case Item(name):
            return row.get(name, value)
        case Items(items):
            return replace(value, items=tuple(map(fill, items)))
        case Entries(entries):
            return replace(value, entries={key: fill(each) for key, each in entries.items()})
        case Text() if in_jinja and not value.verbatim and "{%" not in value.as_written:
            text = PRINTED_ITEM.sub(partial(_printed, row), value.as_written)
            return value if text == value.as_written else replace(value, text=text, original=None)
    return value


def _printed(row: Mapping[Key, Value], tag: re.Match[str]) -> str:
    value = None if tag["quote"] else row.get(tag["name"])
    for key in re.findall(r"\w+", tag["keys"]):
        value = entries_of(value).get(key)
    if isinstance(value, Literal) and is_given(value):
        return str(value.value)
    return value.text if isinstance(value, Text) else tag[0]
