"""A DAG with everything resolved: groups, tasks with their class and final arguments, and edges."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, TypeVar, cast
from zoneinfo import ZoneInfo

from msgspec import Struct, field
from msgspec.structs import replace

from dagsmith.diagnostics import SourceFile, Span
from dagsmith.diagnostics.span import line_starts
from dagsmith.model.schedule import Schedule
from dagsmith.model.tables import Tables, TableUse
from dagsmith.model.values import (
    Entries,
    FieldType,
    Import,
    Items,
    Output,
    Text,
    Value,
    entries_of,
    is_given,
    is_true,
    items_of,
    parts,
    text_of,
)
from dagsmith.registry.signatures import Signature
from dagsmith.registry.targets import Target

Edge = tuple[str, str]


class Link(Struct, frozen=True):
    """One `>>` or `<<` of a dependency line, between the ids of tasks or groups."""

    left: tuple[str, ...]
    right: tuple[str, ...]
    span: Span
    backwards: bool = False
    label: str = ""

    def pairs(self) -> Iterator[Edge]:
        """Yield each pair of ids that it joins, with the upstream one first."""
        return ((b, a) if self.backwards else (a, b) for a in self.left for b in self.right)


Chain = tuple[Link, ...]


class Graph(Struct, frozen=True, dict=True):
    chains: Mapping[str, tuple[Chain, ...]]  # by the id of the group at whose end they are wired
    edges: Mapping[Edge, Span]  # between tasks
    complete: bool  # false if a dependency could not be read
    standalone: frozenset[str] = frozenset()  # tasks that a dependency line names with no arrow
    inferring: frozenset[str] = frozenset()  # the tasks for which `infer_dependencies` is on
    inferred: Mapping[Edge, str] = {}  # the edges that it added, each with the names of its tables
    near_misses: tuple[tuple[TableUse, TableUse], ...] = ()  # a use that got no edge, and a write it may mean

    def with_edges(self, edges: Mapping[Edge, Span]) -> "Graph":
        """Return the graph with more edges between tasks. Each span says what caused its edge.

        They are wired at the very end of the file, so they do not change which tasks an arrow to a group reaches.
        """
        new = {edge: span for edge, span in edges.items() if edge not in self.edges}
        chains = (*self.chains.get("", ()), *_as_chains(new))
        return replace(self, chains={**self.chains, "": chains}, edges={**self.edges, **new})

    def links(self) -> Iterator[Link]:
        return (link for chains in self.chains.values() for chain in chains for link in chain)

    @cached_property
    def labelled(self) -> Mapping[Edge, Link]:
        """The link that labels each pair of ids. The ids are as written, so they may be those of groups."""
        return {pair: link for link in self.links() if link.label for pair in link.pairs()}

    @cached_property
    def below(self) -> Mapping[str, list[str]]:
        return _neighbours(self.edges)

    @cached_property
    def above(self) -> Mapping[str, list[str]]:
        return _neighbours((down, up) for up, down in self.edges)

    @cached_property
    def order(self) -> Mapping[str, int]:
        """The tasks that have an edge, numbered in running order. It is empty if there is a cycle."""
        try:
            return {id: at for at, id in enumerate(TopologicalSorter(self.above).static_order())}
        except CycleError:
            return {}

    @property
    def has_cycle(self) -> bool:
        return bool(self.edges) and not self.order

    def is_before(self, first: str, second: str) -> bool:
        """Whether one task is upstream of another. In a graph with a cycle, which is an error, every task is."""
        if (first, second) in self.edges or self.has_cycle:
            return True
        return first in self.order and bool(self._lineage.get(second, 0) >> self.order[first] & 1)

    @cached_property
    def _lineage(self) -> dict[str, int]:
        """For each task, a bit set of the numbers of the tasks upstream of it."""
        lineage = dict.fromkeys(self.order, 0)
        for id in self.order:
            for up in self.above.get(id, ()):
                lineage[id] |= lineage[up] | 1 << self.order[up]
        return lineage


def _as_chains(edges: Mapping[Edge, Span]) -> list[Chain]:
    """Join edges into lines such as `a >> [b, c] >> d`. Tasks that follow the same tasks share a list."""
    above = _neighbours((down, up) for up, down in edges)
    sharing = defaultdict(list)
    for down, ups in above.items():
        sharing[tuple(ups)].append(down)
    chains: list[list[Link]] = []
    by_end: dict[frozenset[str], list[Link]] = {}
    for left, right in sharing.items():
        chain = by_end[frozenset(right)] = by_end.pop(frozenset(left), [])
        if not chain:
            chains.append(chain)
        chain.append(Link(chain[-1].right if chain else left, tuple(right), edges[left[0], right[0]]))
    return list(map(tuple, chains))


def _neighbours(edges: Iterable[Edge]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for one, other in edges:
        found.setdefault(one, []).append(other)
    return found


V = TypeVar("V", bound=Value)
_BRANCHES = ("BaseBranchOperator", "BranchMixIn", "BranchSQLOperator")
ITEM_MACRO = "item"  # in a mapped group's Jinja, `item("name")` is what `{$item: name}` is outside it
MAPPED_ITEMS = Entries({}, constant="MAPPED_ITEMS")  # where each group's function leaves its items for that macro
COPIES_FOLDER = "_files"  # in the output folder, for the templates that are copied there


class JinjaTemplate(Struct, frozen=True):
    """Jinja that a task renders, as its author wrote it: a value, or a file that a value includes."""

    text: str
    span: Span
    argument: str
    in_file: bool = False
    surely_rendered: bool = True  # false where the catalog cannot tell that the argument is a template field
    field_type: FieldType | None = None  # of its field, if the template reaches that as text

    def place(self, line: int, word: str = "") -> Span:
        """Return where a word on one of its lines was written, or else where that line was."""
        starts = line_starts(self.text)
        line = min(line, bisect_left(starts, len(self.text.rstrip())) or 1)
        whole = self.text[starts[line - 1] : starts[line] if line < len(starts) else None]
        content = whole.strip()
        start = starts[line - 1] + whole.find(content)
        span = self.span.narrow(self.text, start, start + len(content))
        in_tag = re.compile(rf"(?<![\w.]){re.escape(word)}(?!\w)(?=(?:(?!\{{[{{%]).)*?[}}%]\}})", re.DOTALL)
        found = (
            (in_tag.search(self.text, start) or re.compile(re.escape(word)).search(self.text, start)) if word else None
        )
        if found is None:
            return span
        # Quoted, folded, or a tag of several lines.
        if span is self.span or found.end() > start + len(content):
            return self.span.narrow(self.text, *found.span())
        return span.narrow(content, found.start() - start, found.end() - start)


class Role(Enum):
    WORK = "work"
    SETUP = "setup"
    TEARDOWN = "teardown"
    DECISIVE_TEARDOWN = "teardown whose failure fails the run"

    @cached_property
    def is_teardown(self) -> bool:
        return self in (Role.TEARDOWN, Role.DECISIVE_TEARDOWN)


class Expansion(Struct, frozen=True):
    """What a task or a group is mapped over: a list for each argument, or rows of arguments."""

    lists: Mapping[str, Value] = field(default_factory=dict)
    rows: Value | None = None
    names: tuple[str, ...] = ()  # of a group's items, which are the parameters of its function
    is_read_by_jinja: bool = False  # the Jinja in the group uses `ITEM_MACRO`

    def items(self) -> Iterator[tuple[str, Value]]:
        """Yield each argument with each value that is written out for it."""
        for name, values in self.lists.items():
            yield from ((name, each) for each in (values.items if isinstance(values, Items) else ()))
        for row in self.rows.items if isinstance(self.rows, Items) else ():
            yield from ((str(name), each) for name, each in entries_of(row).items())

    def sources(self) -> list[Value]:
        return [self.rows] if self.rows else list(self.lists.values())

    def outputs(self) -> list[Output]:
        return [each for each in parts(*self.sources()) if isinstance(each, Output)]


class WrittenMapping(Struct, frozen=True):
    """An operator's `expand` or `expand_kwargs` as its author wrote it."""

    fields: Expansion
    span: Span
    arguments: Mapping[str, str]  # for each mapped field, the argument that it becomes, or becomes part of
    # The whole task for each written item, in Airflow's order. If no item is written, there is one for the partial.
    instances: tuple["Task", ...]


class DbtPart(Struct, frozen=True):
    """The part of a dbt project that a task builds, or that its group holds for all the tasks."""

    group: str
    facts: Mapping[str, Value]  # what `diff` compares: the settings, and the code of models and macros
    command: Collection[str] = ()  # the task's arguments that start dbt
    paths: tuple[tuple[Span, Path], ...] = ()  # the group's `project` and `manifest`, each with where it was written
    manifest: Any = None  # a `dbt.manifest.Manifest`, which is of a higher layer
    nodes: frozenset[str] = frozenset()  # the unique ids of what the task builds and tests
    is_estimate: bool = False  # the group is of a git revision that has no manifest


class Task(Struct, frozen=True, eq=False):
    id: str  # Airflow's, with the groups' prefixes
    name: str
    span: Span  # of its id
    callee: Import | None  # its class, decorator or factory; None if that was not found
    signature: Signature | None  # None if the catalog lacks its class
    base: Signature | None = None  # BaseOperator's, or BaseSensorOperator's
    maker: str = "operator"  # or `decorator`, `factory`, or `group` for a subclass of TaskGroup that fills itself
    role: Role = Role.WORK
    fields: Mapping[str, Value] = field(default_factory=dict)  # as the author wrote them, with defaults applied
    arguments: Mapping[str, Value] = field(default_factory=dict)  # as Airflow is given them
    mapping: Expansion | None = None
    defaults: Mapping[str, Value] = field(default_factory=dict)  # what Airflow adds from default_args
    templates: tuple[JinjaTemplate, ...] = ()
    filters: tuple[str, ...] = ()  # the functions of `model.helpers` that its Jinja uses
    own_fields: Collection[str] = ()  # the fields that are written on the task itself
    written_mapping: WrittenMapping | None = None
    is_builtin: bool = False  # its class has a model in `spec.operators`
    group_mapping: Expansion | None = None  # of the mapped group around it
    tables: Tables = Tables()
    dbt: DbtPart | None = None

    def with_instances(self, change: Callable[["Task"], "Task"]) -> "Task":
        """Apply a change to each instance of a mapped operator, or else to the task itself."""
        if written := self.written_mapping:
            return replace(self, written_mapping=replace(written, instances=tuple(map(change, written.instances))))
        return change(self)

    def get(self, name: str) -> Value | None:
        """Return a field as its author wrote it, or else an argument that Airflow is given, or else a default.

        For a BigQuery job, `sql` is a field, and `configuration` is the argument that it becomes part of.
        """
        return self.fields.get(name) or self.arguments.get(name) or self.defaults.get(name)

    def every(self, argument: str) -> list[Value]:
        """Return an argument's value as Airflow is given it, or its value in each written item of a mapped task."""
        if argument in self.arguments:
            return [self.arguments[argument]]
        return [value for name, value in self.mapping.items() if name == argument] if self.mapping else []

    def texts(self, *arguments: str) -> list[Text]:
        """Return every text that these arguments hold, alone or in a list."""
        values = [value for name in arguments for value in self.every(name)]
        return [each for value in values for each in items_of(value) if isinstance(each, Text)]

    def values(self) -> list[Value]:
        own = [self.callee, *self.arguments.values()] if self.callee else []
        return [*own, *self.mapping.sources()] if self.mapping else own

    @property
    def class_name(self) -> str:
        """Empty if the catalog lacks its class."""
        return self.signature.name if self.signature else ""

    @property
    def lineage(self) -> frozenset[str]:
        """The names of its class and that class's ancestors. There are none if the catalog lacks its class."""
        return self.signature.lineage if self.signature else frozenset()

    def is_a(self, class_name: str) -> bool:
        return self.signature is not None and class_name in self.signature.lineage

    @property
    def has_airflows_class(self) -> bool:
        """False for a team's own class or subclass, which may change a value before it is used."""
        return self.signature is not None and self.signature.module.startswith("airflow.")

    @property
    def is_sensor(self) -> bool:
        return self.base is not None and self.base.name == "BaseSensorOperator"

    @property
    def has_instances(self) -> bool:
        """Whether it runs once for each item, because it is mapped or its group is."""
        return self.mapping is not None or self.group_mapping is not None

    @property
    def is_opaque(self) -> bool:
        """Whether it stands for whatever tasks some Python code makes."""
        return self.maker in ("factory", "group")

    @property
    def is_mapped_function(self) -> bool:
        return self.maker == "decorator" and self.mapping is not None

    @property
    def is_branch(self) -> bool:
        return not self.lineage.isdisjoint(_BRANCHES)

    @property
    def trigger_rule(self) -> str | None:
        """The rule's name, or None if it is not known at compile time."""
        if self.role.is_teardown:
            return "all_done_setup_success"
        if written := self.get("trigger_rule"):
            return text_of(written)
        return None if not self.callee or self.is_opaque else "all_success"

    def takes_base_argument(self, name: str) -> bool:
        """Whether the name means BaseOperator's argument here. A class may give it a meaning of its own."""
        argument = self.signature.arguments.get(name) if self.signature else None
        return argument is None or argument.core


class Group(Struct, frozen=True, eq=False):
    id: str  # empty for the DAG's own scope
    name: str
    span: Span
    arguments: Mapping[str, Value]
    children: tuple["Task | Group", ...]
    filters: tuple[str, ...] = ()  # the functions of `model.helpers` that the Jinja of its own callbacks uses
    mapping: Expansion | None = None
    callee: Import | None = None  # its class, if that is a subclass of TaskGroup
    dbt: DbtPart | None = None

    @property
    def runs_dbt(self) -> bool:
        return self.dbt is not None

    def values(self) -> list[Value]:
        return [*filter(None, [self.callee]), *self.arguments.values(), *(self.mapping or Expansion()).sources()]

    def with_tasks(self, change: Callable[[Task], Task]) -> "Group":
        children = [change(each) if isinstance(each, Task) else each.with_tasks(change) for each in self.children]
        return replace(self, children=tuple(children))

    def members(self) -> list["Task | Group"]:
        """Return every task and group inside, at any depth, in their written order."""
        members: list[Task | Group] = []
        for child in self.children:
            members.append(child)
            if type(child) is Group:
                members += child.members()
        return members

    def tasks(self) -> list[Task]:
        return [member for member in self.members() if type(member) is Task]


def edges_between(members: Iterable[Task | Group], edges: Iterable[Edge]) -> set[Edge]:
    """Return the edges that join two of these members, taking all that a group holds for the group itself."""
    holder = {
        inner.id: each.id for each in members for inner in (each, *(each.members() if isinstance(each, Group) else ()))
    }
    between = {(holder[up], holder[down]) for up, down in edges if up in holder and down in holder}
    return {(up, down) for up, down in between if up != down}


class Dag(Struct, frozen=True, eq=False, dict=True):
    id: str  # empty if it could not be read
    span: Span  # of its id
    spec: Path
    target: Target
    metadata: Mapping[str, Value]
    timezone: ZoneInfo
    timezone_span: Span
    schedule: Schedule
    arguments: Mapping[str, Value]
    root: Group
    graph: Graph
    files: Mapping[str, str] = field(default_factory=dict)  # texts to copy, by their paths in the output folder
    sources: Mapping[str, SourceFile] = field(default_factory=dict)  # the files that Jinja opens, by Airflow's names
    templates: tuple[JinjaTemplate, ...] = ()  # the Jinja of callbacks that belong to no one task
    deployed: Mapping[str, bytes] = {}  # the files of its dbt projects, by their paths in the output folder
    packages: tuple[str, ...] = ()  # what the workers need to run those projects

    def with_tasks(self, change: Callable[[Task], Task]) -> "Dag":
        """Return the DAG with a change applied to each task."""
        return replace(self, root=self.root.with_tasks(change))

    def with_tasks_of(self, classes: Collection[str], change: Callable[[Task], Task]) -> "Dag":
        """Apply a change to the tasks of some classes and their subclasses. Most DAGs are returned as they are."""
        tasks = [each for each in self.root.tasks() if not each.lineage.isdisjoint(classes)]
        changed = {task: new for task in tasks if (new := task.with_instances(change)) is not task}
        return self.with_tasks(lambda task: changed.get(task, task)) if changed else self

    @cached_property
    def tasks(self) -> Mapping[str, Task]:
        return {task.id: task for task in self.root.tasks()}

    @cached_property
    def groups(self) -> Mapping[str, Group]:
        return {each.id: each for each in self.root.members() if type(each) is Group}

    @property
    def edges(self) -> Mapping[Edge, Span]:
        return self.graph.edges

    @cached_property
    def has_unseen_tasks(self) -> bool:
        """Whether it has a factory or a subclass of TaskGroup, which may make any tasks."""
        return any(task.is_opaque for task in self.tasks.values()) or any(each.callee for each in self.groups.values())

    def renders_natively(self, task: Task | None = None) -> bool:
        """Whether Jinja gives Python objects and not text. A task's own setting wins over the DAG's."""
        setting = "render_template_as_native_obj"
        return is_true((task and task.get(setting)) or self.arguments.get(setting))

    def mapped_group_of(self, task: Task) -> Group | None:
        return self._mapped_groups.get(task.id)

    @cached_property
    def _mapped_groups(self) -> Mapping[str, Group]:
        return {task.id: group for group in self.groups.values() if group.mapping for task in group.tasks()}

    def tasks_of(self, class_name: str) -> Sequence[Task]:
        """Return the tasks of that class or of a subclass."""
        return self._tasks_by_class.get(class_name, ())

    @cached_property
    def _tasks_by_class(self) -> Mapping[str, list[Task]]:
        by_class = defaultdict(list)
        for task in self.tasks.values():
            for name in task.lineage:
                by_class[name].append(task)
        return by_class

    def tasks_with(self, name: str) -> list[tuple[Task, Value]]:
        """Return each task for which `Task.get` finds that name, with the value."""
        tasks = self.tasks.values() if name in self.field_names else ()
        return [(task, value) for task in tasks if (value := task.get(name))]

    @cached_property
    def field_names(self) -> set[str]:
        """Each name that `Task.get` finds in some task."""
        held = [each for task in self.tasks.values() for each in (task.fields, task.arguments, task.defaults)]
        return set().union(*held)

    def values(self) -> list[Value]:
        """Return the arguments of the DAG and of its groups and tasks, and the tasks' classes."""
        return [*self.arguments.values(), *[value for member in self.root.members() for value in member.values()]]

    def parts_of_kind(self, kind: type[V]) -> list[V]:
        """Return every value of one class, at any depth of any argument."""
        return cast("list[V]", self._parts.get(kind, []))

    @cached_property
    def _parts(self) -> Mapping[type[Value], list[Value]]:
        by_kind = defaultdict(list)
        for part in parts(*self.values()):
            by_kind[type(part)].append(part)
        return by_kind

    def setting(self, name: str) -> Value | None:
        """Return the DAG's own argument, or else the entry of `default_args`. Null counts as absent."""
        return next(filter(is_given, (self.arguments.get(name), self._default(name))), None)

    def _default(self, name: str) -> Value | None:
        return entries_of(self.arguments["default_args"]).get(name)

    def params_of(self, task: Task) -> list[str] | None:
        """Return the names that `params` holds for a task, or None if they are not known at compile time."""
        layers = [*items_of(self.arguments.get("params")), *items_of(self._default("params")), *task.every("params")]
        mapped = task.mapping and (task.mapping.rows or task.mapping.lists.get("params"))
        at_run_time = mapped is not None and not isinstance(mapped, Items)
        maps = [layer for layer in layers if isinstance(layer, Entries)]
        if at_run_time or len(maps) < sum(map(is_given, layers)):
            return None
        return [str(name) for each in maps for name in each.entries]


IGNORES_RULES = "ignore_downstream_trigger_rules"


def is_short_circuit(task: Task) -> bool:
    """True for ShortCircuitOperator, its subclasses and its decorator, and for ApprovalOperator."""
    return task.signature is not None and IGNORES_RULES in task.signature.arguments


def skips_all_downstream(task: Task) -> bool:
    """True for a short circuit that skips every later task, not only the next ones. Neither kind skips a teardown."""
    if task.signature is None or not is_short_circuit(task):
        return False
    written = task.get(IGNORES_RULES)
    return is_true(written) if written else task.signature.arguments[IGNORES_RULES].default == "true"
