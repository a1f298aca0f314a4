"""A mapped TaskFlow task, whose mapped keys are its function's arguments."""

import math

from msgspec.structs import replace

from dagsmith.build.mapping_sources import read_keys, read_source, refuse, within_limit
from dagsmith.build.templates import TemplatePass
from dagsmith.diagnostics import Span
from dagsmith.model.dag import Expansion, Task
from dagsmith.model.values import Entries, Items, Value, is_given
from dagsmith.schemas.readers.base import Reader, Reading
from dagsmith.schemas.readers.containers import DATA, DATA_MAP
from dagsmith.source.nodes import Node


def over_lists(task: Task, node: Node, reading: Reading, templates: TemplatePass) -> Task:
    entries = read_keys(node, "`expand`", reading.report).entries
    lists = {name: _read_list(entry.value, DATA, reading) for name, entry in entries.items()}
    _check_call(task, {name: entry.key.span for name, entry in entries.items()}, reading)
    task, lists = _prepared(task, lists, node.span, reading, templates)
    return replace(task, mapping=Expansion(lists))


def over_rows(task: Task, node: Node, reading: Reading, templates: TemplatePass) -> Task:
    rows = _read_list(node, DATA_MAP, reading)
    _check_call(task, {name: value.span for name, value in Expansion(rows=rows).items()}, reading)
    task, lists = _prepared(task, {"rows": rows}, node.span, reading, templates)
    return replace(task, mapping=Expansion(rows=lists["rows"]))


def _read_list(node: Node, reader: Reader, reading: Reading) -> Value:
    source = read_source(node, reading)
    return Items(tuple(reader.read(item, reading) for item in source)) if isinstance(source, list) else source


def _prepared(
    task: Task, lists: dict[str, Value], span: Span, reading: Reading, templates: TemplatePass
) -> tuple[Task, dict[str, Value]]:
    """Airflow renders the items as part of `op_kwargs`."""
    count = math.prod(len(each.items) for each in lists.values() if isinstance(each, Items))
    within_limit(count, span, reading.report)
    passed = {name: templates.apply(task, {"op_kwargs": each}, is_builtin=False) for name, each in lists.items()}
    found = (template for each in (task, *passed.values()) for template in each.templates)
    prepared = {name: each.arguments["op_kwargs"] for name, each in passed.items()}
    return replace(task, templates=tuple(found)), prepared


def _check_call(task: Task, mapped: dict[str, Span], reading: Reading) -> None:
    positional, keywords = map(task.arguments.get, ("op_args", "op_kwargs"))
    if positional and is_given(positional):
        message = "a mapped function takes no positional arguments"
        refuse(reading.report, positional.span, message, "pass them in `op_kwargs`")
    entries = keywords.entries if isinstance(keywords, Entries) else {}
    for name, span in ({str(key): each.span for key, each in entries.items()} | mapped).items():
        if name in mapped and name in entries:
            refuse(reading.report, span, f"`{name}` is both mapped and in `op_kwargs`", "keep one of the two")
        elif name in reading.target.context.reserved:
            message = f"Airflow refuses `{name}` as an argument of a mapped function, since its context has that name"
            refuse(reading.report, span, message, "rename the function's argument")
