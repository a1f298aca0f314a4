"""A DAG with everything resolved: groups, tasks as a class and its final arguments, and edges."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo

from dagsmith.diagnostics import SourceFile, Span
from dagsmith.model.schedule import Schedule
from dagsmith.model.values import Entries, Import, Value, is_given
from dagsmith.registry.signatures import Signature
from dagsmith.registry.targets import Target

Edge = tuple[str, str]
COPIES_FOLDER = "_files"  # in the output folder, for the templates that are copied there


@dataclass(frozen=True, slots=True)
class Template:
    """Jinja that a task renders, as its author wrote it: a value, or a file that a value includes."""

    text: str
    span: Span
    argument: str
    in_file: bool = False

    def place(self, line: int, word: str = "") -> Span:
        """Where a word on one of its lines was written; else that line."""
        starts = SourceFile(Path(), self.text).line_starts
        line = min(line, len(self.text.rstrip().splitlines()) or 1, len(starts))
        whole = self.text[starts[line - 1] : starts[line] if line < len(starts) else None]
        content = whole.strip()
        start = starts[line - 1] + whole.find(content)
        span = self.span.narrow(self.text, start, start + len(content))
        found = re.search(rf"(?<!\w){re.escape(word)}(?!\w)", self.text[start:]) if word else None
        if found is None:
            return span
        if span is self.span or found.end() > len(content):  # quoted, folded, or a tag of several lines
            return self.span.narrow(self.text, start + found.start(), start + found.end())
        return span.narrow(content, *found.span())


@dataclass(frozen=True, slots=True, eq=False)
class Task:
    id: str  # Airflow's, with the groups' prefixes
    name: str
    span: Span  # of its id
    callee: Import | None  # None if its class was not found
    signature: Signature | None  # None if the catalog lacks its class
    is_sensor: bool = False
    arguments: Mapping[str, Value] = field(default_factory=dict)
    defaults: Mapping[str, Value] = field(default_factory=dict)  # what Airflow adds from default_args
    templates: tuple[Template, ...] = ()

    def get(self, argument: str) -> Value | None:
        return self.arguments.get(argument) or self.defaults.get(argument)

    def takes_base_argument(self, name: str) -> bool:
        """False where the class gives the name a meaning of its own."""
        argument = self.signature.arguments.get(name) if self.signature else None
        return argument is None or argument.core


@dataclass(frozen=True, slots=True)
class Link:
    """One `>>` or `<<` of a dependency line, between the ids of tasks or groups."""

    left: tuple[str, ...]
    right: tuple[str, ...]
    span: Span
    backwards: bool = False
    label: str = ""

    def pairs(self) -> Iterator[Edge]:
        """Upstream first."""
        return ((b, a) if self.backwards else (a, b) for a in self.left for b in self.right)


Chain = tuple[Link, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Group:
    id: str  # empty for the DAG's own scope
    name: str
    span: Span
    arguments: Mapping[str, Value]
    children: tuple["Task | Group", ...]

    def members(self) -> Iterator["Task | Group"]:
        """Every task and group inside, at any depth, as written."""
        for child in self.children:
            yield child
            if isinstance(child, Group):
                yield from child.members()

    def tasks(self) -> Iterator[Task]:
        return (member for member in self.members() if isinstance(member, Task))


@dataclass(frozen=True)
class Graph:
    chains: Mapping[str, tuple[Chain, ...]]  # by the id of the group at whose end they are wired
    edges: Mapping[Edge, Span]  # between tasks
    complete: bool  # false if a dependency could not be read


@dataclass(frozen=True, eq=False)
class Dag:
    id: str  # empty if it could not be read
    span: Span  # of its id
    spec: Path
    target: Target
    metadata: Mapping[str, Value]
    timezone: ZoneInfo
    schedule: Schedule
    arguments: Mapping[str, Value]
    root: Group
    graph: Graph
    files: Mapping[str, str]  # templates to copy, by their path in the output folder

    @cached_property
    def tasks(self) -> Mapping[str, Task]:
        return {task.id: task for task in self.root.tasks()}

    def values(self) -> Iterator[Value]:
        """The arguments of the DAG and of its groups and tasks, and the tasks' classes."""
        yield from self.arguments.values()
        for member in self.root.members():
            yield from member.arguments.values()
            if isinstance(member, Task) and member.callee:
                yield member.callee

    def setting(self, name: str) -> Value | None:
        """The DAG's own argument, or else the entry of `default_args`; None where it is null."""
        defaults = self.arguments["default_args"]
        candidates = (
            self.arguments.get(name),
            defaults.entries.get(name) if isinstance(defaults, Entries) else None,
        )
        return next(filter(is_given, candidates), None)

    @property
    def edges(self) -> Mapping[Edge, Span]:
        return self.graph.edges
