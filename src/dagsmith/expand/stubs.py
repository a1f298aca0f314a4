"""What `when` leaves out stays as a stub that has only its id and its ties, for the graph to join across."""

from dagsmith.diagnostics import Span
from dagsmith.diagnostics.span import NOWHERE
from dagsmith.source.nodes import Mapping, Scalar, Sequence, descendants, entry, items_of

_KEPT = ("task_id", "group_id", "depends_on", "dependencies", "prefix_group_id", "tasks")
_LEFT_OUT = entry("when", Scalar("false", NOWHERE, plain=True))


def nothing(span: Span) -> Mapping:
    """Stands for a loop over no items, so that its list does not count as empty."""
    return Mapping(_LEFT_OUT, span)


def stub(member: Mapping) -> Mapping:
    entries = {name: each for name, each in member.entries.items() if name in _KEPT}
    maps = (node for node in descendants(member.without("tasks")) if isinstance(node, Mapping))
    outputs = [name for each in maps if (name := each.get("$output"))]
    if outputs:  # they are ties to what came before, too
        entries |= entry("depends_on", Sequence([*items_of(member.get("depends_on")), *outputs], member.span))
    return Mapping(entries | _LEFT_OUT, member.span)
