"""Copying nodes to one more place where they are used."""

from dagsmith.diagnostics import Note
from dagsmith.source.limits import Budget, check_depth
from dagsmith.source.nodes import Broken, Entry, Mapping, Node, Scalar, Sequence


def carried(node: Node, notes: tuple[Note, ...], budget: Budget, depth: int) -> Node:
    """A copy whose spans tell how it got there."""
    check_depth(node.span, depth)
    budget.spend(node.span, 1, len(node.text) if isinstance(node, Scalar) else 0)
    span = node.span.through(*notes)
    if isinstance(node, Scalar):
        return Scalar(node.text, span, node.plain, node.quoted_boolean)
    if isinstance(node, Sequence):
        return Sequence([carried(item, notes, budget, depth + 1) for item in node.items], span)
    if isinstance(node, Broken):
        return node
    budget.spend(node.span, len(node.entries))
    entries = {
        name: Entry(Scalar(key.text, key.span.through(*notes), key.plain), carried(value, notes, budget, depth + 1))
        for name, (key, value) in node.entries.items()
    }
    return Mapping(entries, span)
