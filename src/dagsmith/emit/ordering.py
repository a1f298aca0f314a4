"""The order in which tasks are defined: as written, except that a task comes after those whose output it takes."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dagsmith.model.dag import Dag, Group, Task
from dagsmith.model.graph import Edge
from dagsmith.model.values import Output, parts


class Placed(NamedTuple):
    groups: tuple[Group, ...]  # those around it, outermost first
    task: Task


def definition_order(dag: Dag) -> list[Placed]:
    """A group stays in one piece wherever it can."""
    takers = dag.tasks.values() if dag.parts_of_kind(Output) else ()
    needs = {(part.task, task.id) for task in takers for part in parts(*task.values()) if isinstance(part, Output)}
    placed = {each.task.id: each for each in _flattened(dag.root, (), needs)}
    return [placed[id] for id in _sorted(list(placed), needs)]


def _flattened(group: Group, around: tuple[Group, ...], needs: set[Edge]) -> Iterator[Placed]:
    children = {child.id: child for child in group.children}
    holder = {
        task.id: id
        for id, child in children.items()
        if needs
        for task in (child.tasks() if isinstance(child, Group) else [child])
    }
    between = {
        (holder[up], holder[down])
        for up, down in needs
        if holder.get(up, "") != holder.get(down, "") and up in holder and down in holder
    }
    for child in map(children.__getitem__, _sorted(list(children), between)):
        if isinstance(child, Group):
            yield from _flattened(child, (*around, child), needs)
        else:
            yield Placed(around, child)


def _sorted(ids: Sequence[str], edges: set[Edge]) -> Sequence[str]:
    """Topological, and otherwise unchanged. With a cycle, as groups can have between them, wholly unchanged."""
    if not edges:
        return ids
    places = {id: place for place, id in enumerate(ids)}
    waiting, below = dict.fromkeys(ids, 0), defaultdict(list)
    for up, down in edges:
        waiting[down] += 1
        below[up].append(down)
    ready, order = [places[id] for id in ids if not waiting[id]], []
    while ready:
        order.append(ids[heapq.heappop(ready)])
        for down in below[order[-1]]:
            waiting[down] -= 1
            if not waiting[down]:
                heapq.heappush(ready, places[down])
    return order if len(order) == len(ids) else ids
