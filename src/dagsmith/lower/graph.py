"""Turn links into edges between tasks as Airflow does, find cycles, and choose where each link is emitted.

Airflow finds a group's first and last tasks at the moment that `>>` runs. So the edges inside a group always
come before the edges to it, here and in the generated file.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from msgspec.structs import replace

from dagsmith.diagnostics import Note, Report, Span, rule
from dagsmith.lower.dependencies import Names, ScopedChain
from dagsmith.model.dag import Chain, Edge, Link, Role
from dagsmith.syntax.limits import check_edge_count
from dagsmith.syntax.shapes import CONFLICTING_FIELDS

CYCLE = rule.error(
    "cycle",
    "No task of a cycle could ever start, and Airflow refuses the whole DAG.",
    bad="""
    tasks: [{task_id: a, operator: EmptyOperator}, {task_id: b, operator: EmptyOperator}]
    dependencies: [a >> b >> a]
    """,
    good="""
    tasks: [{task_id: a, operator: EmptyOperator}, {task_id: b, operator: EmptyOperator}]
    dependencies: [a >> b]
    """,
)
_MOST_CYCLES = 10


class Wiring:
    """The edges that some links make. Tasks and groups in `absent` do not count as members of their groups."""

    def __init__(self, names: Names, roles: Mapping[str, Role], report: Report, absent: Collection[str] = ()) -> None:
        self.names = names
        self.roles = roles
        self.report = report
        self.absent = absent
        self.edges: dict[Edge, Span] = {}
        self.through_groups: set[Edge] = set()
        self.above: dict[str, set[str]] = defaultdict(set)
        self.below: dict[str, set[str]] = defaultdict(set)
        self._joined = 0  # with repeats, which cost as much
        self._ends: dict[tuple[str, bool], list[str]] = {}

    def wire(self, links: Iterable[Link]) -> "Wiring":
        ancestors = self.names.ancestors
        by_depth: dict[int, list[tuple[str, str, Span]]] = defaultdict(list)
        count = 0
        for link in links:
            check_edge_count(count := count + len(link.left) * len(link.right), link.span)
            for up, down in link.pairs():
                if up == down:
                    self._refuse_cycle(f"`{up}` would wait for itself", link.span)
                elif up in ancestors[down] or down in ancestors[up]:
                    self._refuse_cycle(f"of `{up}` and `{down}`, one holds the other", link.span)
                else:
                    by_depth[len(ancestors[self.names.common_group(up, down)])].append((up, down, link.span))
        for depth in sorted(by_depth, reverse=True):
            for up, down, span in by_depth[depth]:
                self._join(up, down, span)
        return self

    def _refuse_cycle(self, what: str, span: Span) -> None:
        self.report.add(CYCLE, span, f"{what}, which is a cycle", "remove this edge")

    def _join(self, up: str, down: str, span: Span) -> None:
        leaves, roots = self._end(up, last=True), self._end(down, last=False)
        self._joined += len(leaves) * len(roots)
        check_edge_count(self._joined, span)
        if not leaves and any(self._is_teardown(id) for id in self._inside(up)):
            message = f"`{up}` has no task that the next could follow, since a group's teardowns are bypassed"
            self.report.add(CONFLICTING_FIELDS, span, message, "name one of its tasks")
        for leaf in leaves:
            for root in roots:
                self.edges.setdefault((leaf, root), span)
                self.below[leaf].add(root)
                self.above[root].add(leaf)
                if (leaf, root) != (up, down):
                    self.through_groups.add((leaf, root))

    def _inside(self, id: str) -> dict[str, None]:
        group = self.names.members[id]
        # The id of a group with a class of its own stands for the tasks that the class makes.
        leaves = (each.id for each in (group, *group.members()) if not each.children or each.has_group_class)
        return dict.fromkeys((each for each in leaves if each not in self.absent) if group.children else [id])

    def _end(self, id: str, *, last: bool) -> list[str]:
        """Return the last or the first tasks of a group, or else the task itself."""
        if not self.names.members[id].children:
            return [id]
        if (id, last) not in self._ends:
            inside, beyond = self._inside(id), self.below if last else self.above
            ends = [each for each in inside if inside.keys().isdisjoint(beyond[each])]
            if last:
                ends = list({work: 0 for each in ends for work in self._last_work(each, inside)})
            self._ends[id, last] = ends
        return self._ends[id, last]

    def _last_work(self, leaf: str, inside: Collection[str]) -> Iterator[str]:
        """Yield a group's leaf or, if it is a teardown, the work just before it. Nothing waits for a teardown."""
        if not self._is_teardown(leaf):
            yield leaf
            return
        pending, seen = [leaf], {leaf}
        while pending:
            for up in sorted(each for each in self.above[pending.pop()] if each in inside and each not in seen):
                seen.add(up)
                if self._is_teardown(up):
                    pending.append(up)
                elif self.roles.get(up) is not Role.SETUP and all(
                    self._is_teardown(each) for each in self.below[up] if each in inside
                ):
                    yield up

    def _is_teardown(self, id: str) -> bool:
        return self.roles.get(id, Role.WORK).is_teardown


def report_cycles(edges: Mapping[Edge, Span], report: Report) -> None:
    """Report the first few cycles, each at the last of its edges."""
    remaining = dict(edges)
    for _ in range(_MOST_CYCLES):
        cycle = some_cycle(remaining)
        if not cycle:
            return
        by_place = {edges[edge].place: edges[edge] for edge in pairwise(cycle)}
        spans = sorted(by_place.values(), key=lambda span: span.start)
        shown = " >> ".join(cycle if len(cycle) <= 12 else [*cycle[:6], "...", *cycle[-5:]])
        notes = [Note("part of the cycle", span) for span in spans[:-1]]
        report.add(CYCLE, spans[-1], f"these tasks form a cycle: {shown}", "remove one of its edges", notes=notes)
        remaining = {edge: span for edge, span in remaining.items() if span != spans[-1]}


def some_cycle(edges: Iterable[Edge]) -> list[str]:
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for up, down in edges:
        sorter.add(down, up)
    try:
        sorter.prepare()
    except CycleError as problem:
        return list(problem.args[1])
    return []


def place_chains(written: list[ScopedChain], names: Names) -> dict[str, tuple[Chain, ...]]:
    """Return the chains by the group at whose end they are wired.

    A line stays whole and where it was written, unless a part of it lies inside a group that has an arrow itself.
    """
    operands = {id for _, links in written for link in links for id in (*link.left, *link.right)}
    # Airflow draws the arrow from a mapped group's list as soon as the group is made.
    operands |= {id for id, each in names.members.items() if names.has_groups and each.is_group and each.is_mapped}
    chains: dict[str, list[list[Link]]] = defaultdict(list)
    for scope, links in written:
        previous = None
        for home, link in [part for each in links for part in _homes(each, scope, operands, names)]:
            if previous == (home, link.left):
                chains[home][-1].append(link)
            else:
                chains[home].append([link])
            previous = home, link.right
    return {home: tuple(map(tuple, placed)) for home, placed in chains.items()}


def _homes(link: Link, scope: str, operands: set[str], names: Names) -> list[tuple[str, Link]]:
    if link.left and link.right and not names.has_groups:
        return [(scope, link)]

    def place(left: str, right: str) -> str:
        home = names.common_group(left, right)
        between = (*names.ancestors[home], home)[len(names.ancestors[scope]) + 1 :]
        return scope if operands.isdisjoint(between) else home

    places = {(left, right): place(left, right) for left in link.left for right in link.right}
    if len(homes := set(places.values())) == 1:
        return [(homes.pop(), link)]
    return [(home, replace(link, left=(left,), right=(right,))) for (left, right), home in places.items()]
