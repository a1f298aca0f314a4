"""A DAG as a reader found it, in no format's terms.

What a draft leaves unset has Airflow's default, not a spec's. Its text means what it means to Airflow; the writer
escapes it. A value is plain data, a date, a `timedelta`, or one of the classes here.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from dagsmith.diagnostics import Report, Span
from dagsmith.registry.classes import KnownClass

Value = Any
Scope = tuple[str, ...]
"""A folder below the project's specs."""

VARIABLE = re.compile("\ud800(\\w+)\ud801")
"""Lone surrogates, since no text that was read from a file holds one."""

NAMESAKE = "\ud802"
"""Ends the name of a task that has the same id as a group. It is not written."""
_LONGEST_NAME = 60  # characters, each of up to four bytes


def variable(name: str) -> str:
    """A part of a text that the user will supply at compile time."""
    return f"\ud800{name}\ud801"


def spelt(text: str) -> str:
    """For a message."""
    return VARIABLE.sub(r"${\1}", text).replace(NAMESAKE, "")


def file_name(text: str) -> str:
    """One that is not passed over as hidden, and that is never both a folder's and a spec's."""
    return re.sub(r"[^\w-]+", "_", VARIABLE.sub(r"\1", text)).strip("_-")[:_LONGEST_NAME] or "dag"


class Import(Struct, frozen=True):
    path: str


class Call(Struct, frozen=True):
    path: str
    args: tuple[Value, ...] = ()
    kwargs: dict[str, Value] = field(default_factory=dict)


class Output(Struct, frozen=True):
    task: str  # its name in `Draft.members`
    key: str | None = None


class Env(Struct, frozen=True):
    name: str


class Verbatim(Struct, frozen=True):
    """Text that Airflow did not render."""

    text: str


class Todo(Struct, frozen=True):
    """What could not be carried over. A spec that holds one does not validate."""

    name: str


class Field(Struct, frozen=True):
    value: Value
    span: Span | None = None  # of its key
    scope: Scope | None = None  # the folder whose DAGs share it


Fields = dict[str, Field]


class Comments(Struct, frozen=True):
    above: list[str]
    beside: str


CommentReader = Callable[[Span], Comments]


class Task(Struct):
    name: str
    span: Span
    maker: str  # `operator` or `decorator`
    made_by: Field
    known: KnownClass | None  # for a decorator, the operator behind it
    arguments: Fields
    expand: Fields = field(default_factory=dict)
    group: str | None = None

    def takes(self, name: str) -> bool | None:
        """None if its class is not in the catalog."""
        return name in self.known.signature.arguments if self.known and self.known.signature else None


class Group(Struct):
    name: str
    span: Span
    arguments: Fields
    default_args: Fields
    group: str | None = None


class Draft(Struct):
    dag_id: str
    span: Span
    folder: Scope
    airflow: int  # the version whose defaults it ran with
    report: Report
    heading: list[str] = field(default_factory=list)  # its file's opening comment
    dag: Fields = field(default_factory=dict)  # with `timezone` and `schedule` as a spec has them
    default_args: Fields = field(default_factory=dict)
    macros: Fields = field(default_factory=dict)
    members: dict[str, Task | Group] = field(default_factory=dict)  # in the order of the source
    edges: dict[tuple[str, str], Span] = field(default_factory=dict)  # a group's join its final ends
    find_file: Callable[[str], Path | None] = lambda _name: None  # the template file of that name

    @property
    def tasks(self) -> list[Task]:
        return [each for each in self.members.values() if isinstance(each, Task)]

    def ancestors(self, name: str) -> list[str]:
        """The groups around a member, outermost first."""
        found: list[str] = []
        while name in self.members and (parent := self.members[name].group) is not None:
            found.insert(0, name := parent)
        return found

    def tasks_by_group(self) -> dict[str, list[Task]]:
        """With those of the groups inside it."""
        found: dict[str, list[Task]] = {name: [] for name, each in self.members.items() if isinstance(each, Group)}
        for task in self.tasks:
            for name in self.ancestors(task.name):
                found[name].append(task)
        return found

    def group_around(self, one: str, other: str) -> str | None:
        """The innermost that holds both."""
        return next((name for name in reversed(self.ancestors(one)) if name in self.ancestors(other)), None)

    def inherited(self, task: Task) -> Fields:
        fields = dict(self.default_args)
        for group in map(self.members.get, self.ancestors(task.name)):
            fields |= group.default_args if isinstance(group, Group) else {}
        return fields


def parts(value: Value) -> Iterator[Value]:
    """The value and all inside it, keys too."""
    yield value
    if isinstance(value, Call):
        yield from parts([*value.args, value.kwargs])
    elif isinstance(value, dict):
        yield from parts([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from parts(item)


def map_text(value: Value, change: Callable[[str], Value], *, in_calls: bool = False) -> Value:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [map_text(item, change, in_calls=in_calls) for item in value]
    if isinstance(value, dict):
        return {key: map_text(item, change, in_calls=in_calls) for key, item in value.items()}
    if isinstance(value, Call) and in_calls:
        args, kwargs = map_text([list(value.args), value.kwargs], change, in_calls=True)
        return replace(value, args=tuple(args), kwargs=kwargs)
    return value
