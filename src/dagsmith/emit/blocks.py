"""Arrange a DAG's groups and tasks as the tree of blocks that its file defines them in.

Tasks stay in their written order, except that a task comes after those whose `$output` it takes, since it names their
variables. A group is one block wherever that order allows. It is split only if an output leaves the group and comes
back, as in `group.a -> b -> group.c`. A mapped group is a function, so it is never split.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec import Struct

from dagsmith.model.dag import Dag, Edge, Group, Task, edges_between
from dagsmith.model.values import Output, parts


class Block(Struct, frozen=True):
    """A group, or one piece of a group that is split."""

    group: Group
    children: list["Task | Block"]
    is_first: bool  # it defines the group
    is_last: bool  # the group's dependencies are wired at its end


class _Placed(Struct, frozen=True):
    groups: tuple[Group, ...]  # those around the task, outermost first, without the root
    member: Task | Group  # a task, or a mapped group


def root_block(dag: Dag) -> Block:
    members = dag.root.members() if dag.parts_of_kind(Output) else ()
    outputs = {(part.task, each.id) for each in members for part in parts(*each.values()) if isinstance(part, Output)}
    return _block(dag.root, outputs)


def _block(root: Group, outputs: set[Edge]) -> Block:
    """Return the block of the DAG, or of a mapped group."""
    placed = {each.member.id: each for each in _with_whole_groups(root, (), outputs)}
    written: Counter[Group] = Counter()
    sizes = Counter(group for each in placed.values() for group in each.groups)

    def nested(run: list[_Placed], depth: int) -> list[Task | Block]:
        children: list[Task | Block] = []
        for group, neighbours in groupby(run, lambda each: each.groups[depth] if each.groups[depth:] else None):
            inside = list(neighbours)
            if group is None:
                members = (each.member for each in inside)
                children += (each if isinstance(each, Task) else _block(each, outputs) for each in members)
            else:
                is_first = not written[group]
                written[group] += len(inside)
                children.append(Block(group, nested(inside, depth + 1), is_first, written[group] == sizes[group]))
        return children

    order = _sorted([each.member for each in placed.values()], outputs)
    return Block(root, nested([placed[id] for id in order], 0), True, True)


def _with_whole_groups(group: Group, around: tuple[Group, ...], outputs: set[Edge]) -> Iterator[_Placed]:
    """Yield the tasks in the best order that splits no group."""
    children = {child.id: child for child in group.children}
    for id in _sorted(group.children, outputs):
        if isinstance(child := children[id], Group) and not child.mapping:
            yield from _with_whole_groups(child, (*around, child), outputs)
        else:
            yield _Placed(around, child)


def _sorted(members: Sequence[Task | Group], outputs: set[Edge]) -> Sequence[str]:
    """Sort topologically, moving as little as possible. If there is a cycle, as groups can have, move nothing."""
    ids = [each.id for each in members]
    if not outputs:
        return ids
    edges = edges_between(members, outputs)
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
