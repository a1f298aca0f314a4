"""Joining what came before a task that `when` left out to what came after it."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

from msgspec.structs import replace

from dagsmith.build.ties import Line, Ties
from dagsmith.build.wiring import Wiring
from dagsmith.diagnostics import Report, Span
from dagsmith.model.graph import Edge, Link
from dagsmith.source.limits import check_edge_count


def bridged(ties: Ties, whole: Wiring) -> tuple[list[Line], dict[Edge, Span]]:
    """Lines that give the remaining tasks the edges that they had, directly or across the absent ones."""
    members = ties.names.members
    absent = {id for id, member in members.items() if member.left_out}
    wanted, labels = _contracted(whole, absent, _labels(ties, whole))

    def wired(lines: list[Line]) -> Wiring:
        links = [*ties.implied, *(link for _, links in lines for link in links)]
        return Wiring(ties.names, ties.roles, Report(), absent).wire(links)

    # Arrows to groups are kept, unless they would now reach other tasks than before.
    kept = _without(ties.lines, absent)
    bridges = {edge: span for edge, span in wanted.items() if edge not in whole.edges}
    trial = wired(kept + _as_lines(bridges, labels, ties))
    if trial.edges.keys() == wanted.keys():
        missing = {edge: span for edge, span in bridges.items() if edge not in trial.through_groups}
    else:
        kept = _without(ties.lines, absent | {id for id, member in members.items() if member.is_group})
        present = wired(kept).edges
        missing = {edge: span for edge, span in wanted.items() if edge not in present}
    return kept + _as_lines(missing, labels, ties), wanted


def _labels(ties: Ties, whole: Wiring) -> dict[Edge, str]:
    """Of the edges between tasks, each from the nearest arrow between them or their groups."""
    links = (link for _, links in ties.lines for link in links if link.label)
    written, ancestors = {pair: link.label for link in links for pair in link.pairs()}, ties.names.ancestors
    ends = {id for pair in written for id in pair}
    around = {id: [each for each in (id, *groups[::-1]) if each in ends] for id, groups in ancestors.items()}
    labels: dict[Edge, str] = {}
    for up, down in whole.edges if written else ():
        for above, below in product(around[up], around[down]):
            if label := written.get((above, below)):
                labels.setdefault((up, down), label)
    return labels


def _contracted(whole: Wiring, absent: set[str], labels: dict[Edge, str]) -> tuple[dict[Edge, Span], dict[Edge, str]]:
    """The edges that remain, and for each the first label on its way."""
    edges: dict[Edge, Span] = {}
    carried: dict[Edge, str] = {}
    beyond: dict[str, list[tuple[str, str]]] = {}
    crossed = 0
    for (up, first), span in whole.edges.items():
        if up in absent:
            continue
        if first not in beyond:
            reached = list(_across(first, whole, absent, labels))
            beyond[first] = [(id, label) for id, label in reached if id not in absent]
            crossed += len(reached)
        for down, label in beyond[first]:
            edges.setdefault((up, down), span)
            carried[up, down] = carried.get((up, down)) or labels.get((up, first)) or label
        check_edge_count(max(len(edges), crossed), span)
    return edges, carried


def _across(first: str, whole: Wiring, absent: set[str], labels: dict[Edge, str]) -> Iterator[tuple[str, str]]:
    """It, and all that it leads to through absent tasks, each with the first label on its way."""
    pending, seen = [(first, "")], {first}
    while pending:
        down, label = pending.pop()
        yield down, label
        if down in absent:
            onward = sorted(whole.below[down] - seen, reverse=True)
            pending += [(each, label or labels.get((down, each), "")) for each in onward]
            seen |= whole.below[down]


def _without(lines: list[Line], ids: set[str]) -> list[Line]:
    def kept(ends: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(id for id in ends if id not in ids)

    trimmed = (
        (scope, [replace(link, left=kept(link.left), right=kept(link.right)) for link in links])
        for scope, links in lines
    )
    return [(scope, [link for link in links if link.left and link.right]) for scope, links in trimmed]


def _as_lines(edges: dict[Edge, Span], labels: dict[Edge, str], ties: Ties) -> list[Line]:
    fans: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for up, down in edges:
        fans[ties.names.home(up, down), up, labels[up, down]].append(down)
    return [
        (home, [Link((up,), tuple(downs), edges[up, downs[0]], label=label)])
        for (home, up, label), downs in fans.items()
    ]
