"""A DAG's edges, with those that a whole group takes part in drawn once, at the group."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

from dagsmith.model.dag import Dag, Group, Task
from dagsmith.model.graph import Edge

Member = Task | Group


def folded_edges(dag: Dag) -> Iterator[tuple[Member, Member, str]]:
    """An end at a group stands for all of its last tasks, or all of its first. Any other edge is kept as it is."""
    lineage = dict(_lineages(dag.root, ()))
    labels = _labels(dag, lineage)
    between: dict[tuple[Member, Member, str], list[Edge]] = defaultdict(list)
    for up, down in dag.edges:
        one, other = next((a, b) for a, b in zip(lineage[up], lineage[down], strict=False) if a is not b)
        between[one, other, labels.get((up, down), "")].append((up, down))
    for (one, other, label), edges in between.items():
        ups, downs = ([dag.tasks[id] for id in dict.fromkeys(side)] for side in zip(*edges, strict=True))
        if len(edges) == len(ups) * len(downs):
            sources = [one] if set(ups) == _ends(one, dag, last=True) else ups
            targets = [other] if set(downs) == _ends(other, dag, last=False) else downs
            yield from ((source, target, label) for source, target in product(sources, targets))
        else:
            yield from ((dag.tasks[up], dag.tasks[down], label) for up, down in edges)


def _lineages(group: Group, around: tuple[Member, ...]) -> Iterator[tuple[str, tuple[Member, ...]]]:
    """Each task's id, with its groups from the outermost, and then itself."""
    for child in group.children:
        if isinstance(child, Group):
            yield from _lineages(child, (*around, child))
        else:
            yield child.id, (*around, child)


def _ends(member: Member, dag: Dag, *, last: bool) -> set[Task]:
    if isinstance(member, Task):
        return {member}
    inside = {task.id for task in member.tasks()}
    beyond = dag.graph.below if last else dag.graph.above
    return {dag.tasks[id] for id in inside if inside.isdisjoint(beyond.get(id, ()))}


def _labels(dag: Dag, lineage: dict[str, tuple[Member, ...]]) -> dict[Edge, str]:
    """A label on a line that names a group belongs to the edges that the line made."""
    links = (link for chains in dag.graph.chains.values() for chain in chains for link in chain)
    written = {pair: link for link in links if link.label for pair in link.pairs()}
    labels = {}
    for (up, down), span in dag.edges.items():
        for one, other in product(lineage[up], lineage[down]):
            link = written.get((one.id, other.id))
            if link and (link.span == span or (one.id, other.id) == (up, down)):
                labels[up, down] = link.label
    return labels
