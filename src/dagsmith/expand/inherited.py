"""What tasks inherit is written once but read for each, so it is counted before any task is built."""

from dagsmith.source.limits import MOST_INHERITED, TooLarge
from dagsmith.source.nodes import Mapping, Node, Sequence, descendants


def check_inherited(dags: list[Mapping]) -> None:
    total = 0
    for dag in dags:
        section = dag.get("dag")
        params = section.get("params") if isinstance(section, Mapping) else None
        total += _handed_down(dag, _size(params) + _size(dag.get("operators")))
        if total > MOST_INHERITED:
            message = f"this spec's tasks inherit more than {MOST_INHERITED:,} values in all"
            raise TooLarge(dag.entries["tasks"].key.span, message)


def _handed_down(group: Mapping, from_above: int) -> int:
    members, each = group.get("tasks"), from_above + _size(group.get("default_args"))
    if not isinstance(members, Sequence):
        return 0
    groups = [item for item in members.items if isinstance(item, Mapping) and "tasks" in item.entries]
    return each * len(members.items) + sum(_handed_down(inner, each) for inner in groups)


def _size(node: Node | None) -> int:
    return sum(1 for _ in descendants(node)) if node else 0
