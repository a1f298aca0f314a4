"""Dependency lines to edges between tasks, and to the order in which the generated file must wire them.

Airflow finds a group's first and last tasks at the moment that `>>` runs. So the edges inside a group always
come before the edges to it, here and in the file.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from dagsmith.build.dependency_line import parse_line
from dagsmith.build.names import Names
from dagsmith.diagnostics import Note, Report, Span, rule
from dagsmith.model.dag import Chain, Edge, Graph, Group, Link
from dagsmith.source.limits import MOST_EDGES, TooLarge
from dagsmith.source.nodes import Node, Scalar
from dagsmith.source.shapes import mismatch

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


def build_graph(names: Names, lines: list[tuple[str, Node]]) -> Graph:
    report = names.report
    before = len(report.diagnostics)
    written = [(scope, _links(line, scope, names)) for scope, line in lines]
    links = [link for _, chain in written for link in chain]
    edges = _edges(links, names)
    complete = names.complete and len(report.diagnostics) == before and all(chain for _, chain in written)
    _report_cycles(edges, report)
    return Graph(_placed(written, names), edges, complete)


def _links(node: Node, scope: str, names: Names) -> list[Link]:
    if not isinstance(node, Scalar):
        mismatch(
            node, "a dependency line", 'put the whole line in quotes, as in `"[a, b] >> c"`', names.report
        )
        return []
    line = parse_line(node, names.report)
    if line is None:
        return []
    ends = [tuple({id: 0 for word in words for id in names.find(word, scope)}) for words in line.operands]
    return [
        Link(left, right, node.span, arrow.text == "<<", label)
        for (left, right), arrow, label in zip(pairwise(ends), line.arrows, line.labels, strict=True)
    ]


def _edges(links: list[Link], names: Names) -> dict[Edge, Span]:
    by_depth: dict[int, list[tuple[str, str, Span]]] = defaultdict(list)
    count = 0
    for link in links:
        _check_size(count := count + len(link.left) * len(link.right), link.span)
        for up, down in link.pairs():
            if up == down or up in names.ancestors[down] or down in names.ancestors[up]:
                message = (
                    f"`{up}` would wait for itself"
                    if up == down
                    else f"of `{up}` and `{down}`, one holds the other"
                )
                names.report.add(CYCLE, link.span, f"{message}, which is a cycle", "remove this edge")
            else:
                by_depth[len(names.ancestors[names.home(up, down)])].append((up, down, link.span))
    wiring = _Wiring(names)
    for depth in sorted(by_depth, reverse=True):
        for up, down, span in by_depth[depth]:
            wiring.join(up, down, span)
    return wiring.edges


def _check_size(edges: int, span: Span) -> None:
    if edges > MOST_EDGES:
        raise TooLarge(span, f"this DAG has more than {MOST_EDGES:,} edges")


class _Wiring:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.edges: dict[Edge, Span] = {}
        self.above: dict[str, set[str]] = defaultdict(set)
        self.below: dict[str, set[str]] = defaultdict(set)
        self.ends: dict[tuple[str, bool], list[str]] = {}

    def join(self, up: str, down: str, span: Span) -> None:
        leaves, roots = self._end(up, last=True), self._end(down, last=False)
        _check_size(max(len(self.edges), len(leaves) * len(roots)), span)
        for leaf in leaves:
            for root in roots:
                self.edges.setdefault((leaf, root), span)
                self.below[leaf].add(root)
                self.above[root].add(leaf)

    def _end(self, id: str, *, last: bool) -> list[str]:
        group = self.names.members[id]
        if not isinstance(group, Group):
            return [id]
        if (id, last) not in self.ends:
            inside = {task.id: task for task in group.tasks()}
            beyond = self.below if last else self.above
            self.ends[id, last] = [each for each in inside if inside.keys().isdisjoint(beyond[each])]
        return self.ends[id, last]


def _report_cycles(edges: dict[Edge, Span], report: Report) -> None:
    remaining = dict(edges)
    for _ in range(_MOST_CYCLES):
        cycle = _some_cycle(remaining)
        if not cycle:
            return
        spans = sorted(
            {edges[edge][:2]: edges[edge] for edge in pairwise(cycle)}.values(), key=lambda span: span.start
        )
        shown = " >> ".join(cycle if len(cycle) <= 12 else [*cycle[:6], "...", *cycle[-5:]])
        notes = [Note("part of the cycle", span) for span in spans[:-1]]
        report.add(
            CYCLE, spans[-1], f"these tasks form a cycle: {shown}", "remove one of its edges", notes=notes
        )
        remaining = {edge: span for edge, span in remaining.items() if span != spans[-1]}


def _some_cycle(edges: Iterable[Edge]) -> list[str]:
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for up, down in edges:
        sorter.add(down, up)
    try:
        sorter.prepare()
    except CycleError as problem:
        return list(problem.args[1])
    return []


def _placed(written: list[tuple[str, list[Link]]], names: Names) -> dict[str, tuple[Chain, ...]]:
    """A line stays whole and where it was written, unless part of it lies inside a group that is wired too."""
    operands = {id for _, links in written for link in links for id in (*link.left, *link.right)}
    chains: dict[str, list[list[Link]]] = defaultdict(list)
    for scope, links in written:
        previous = None
        for home, link in (part for each in links for part in _homes(each, scope, operands, names)):
            if previous == (home, link.left):
                chains[home][-1].append(link)
            else:
                chains[home].append([link])
            previous = home, link.right
    return {home: tuple(map(tuple, placed)) for home, placed in chains.items()}


def _homes(link: Link, scope: str, operands: set[str], names: Names) -> Iterator[tuple[str, Link]]:
    def place(left: str, right: str) -> str:
        home = names.home(left, right)
        between = (*names.ancestors[home], home)[len(names.ancestors[scope]) + 1 :]
        return scope if operands.isdisjoint(between) else home

    places = {(left, right): place(left, right) for left in link.left for right in link.right}
    if len(homes := set(places.values())) == 1:
        yield homes.pop(), link
    else:
        yield from (
            (home, replace(link, left=(left,), right=(right,))) for (left, right), home in places.items()
        )
