"""The instances of a task, and the fields of each that Airflow renders."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from dagsmith.model.dag import Expansion, Task
from dagsmith.model.values import Entries, Items, Key, Value, is_given

LANGUAGES = {"sql": "sql", "hql": "sql", "bash_command": "bash"}
"""Of the fields that hold what a task runs."""
_COMMANDS = ("command", "commands", "cmds", "arguments", "query", "script")


class ItemOf(Value, frozen=True):
    """One item of a list that only a run has."""

    source: Value


class Instance(Struct, frozen=True):
    task: Task
    arguments: Mapping[str, Value]
    index: int | None = None  # of a mapped task whose lists are all written out

    @property
    def title(self) -> str:
        return self.task.id + (f"[{'n' if self.index is None else self.index}]" if self.task.mapping else "")

    def fields(self) -> Iterator[tuple[str, Value]]:
        """The query of a BigQuery job stands apart from the rest of its configuration, as `sql`."""
        for name, value in self.arguments.items():
            if is_given(value) and self._is_rendered(name):
                yield from _split_job(value) if name == "configuration" else [(name, value)]

    def _is_rendered(self, name: str) -> bool:
        signature, base = self.task.signature, self.task.base
        if signature is None:
            return name != "params" and not (base and name in base.arguments)
        return name == ROW or (name in signature.arguments and signature.arguments[name].templated)


ROW = "expand_kwargs"


def is_command(field: str) -> bool:
    return field in LANGUAGES or field in _COMMANDS


def _split_job(job: Value) -> Iterator[tuple[str, Value]]:
    query = job.entries.get("query") if isinstance(job, Entries) else None
    if isinstance(job, Entries) and isinstance(query, Entries) and "query" in query.entries:
        yield "sql", query.entries["query"]
        rest = Entries({key: each for key, each in query.entries.items() if key != "query"})
        job = replace(job, entries={**job.entries, "query": rest})
    yield "configuration", job


def instances_of(task: Task) -> list[Instance]:
    if task.mapping is None:
        return [Instance(task, task.arguments)]
    is_counted = all(isinstance(each, Items) for each in task.mapping.sources())
    return [
        Instance(task, _with_row(task, row), index if is_counted else None)
        for index, row in enumerate(_rows(task.mapping))
    ]


def _rows(mapping: Expansion) -> Iterator[Mapping[Any, Value]]:
    if mapping.rows:
        yield from (row.entries if isinstance(row, Entries) else {ROW: row} for row in _items(mapping.rows))
    else:
        yield from (dict(zip(mapping.lists, row, strict=True)) for row in product(*map(_items, mapping.lists.values())))


def _items(source: Value) -> tuple[Value, ...]:
    return source.items if isinstance(source, Items) else (ItemOf(source),)


def _with_row(task: Task, row: Mapping[Key, Value]) -> dict[str, Value]:
    if task.maker != "decorator":
        return {**task.arguments, **{str(name): each for name, each in row.items()}}
    fixed = task.arguments.get("op_kwargs")
    return {**task.arguments, "op_kwargs": Entries({**(fixed.entries if isinstance(fixed, Entries) else {}), **row})}
