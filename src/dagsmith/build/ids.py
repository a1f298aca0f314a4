"""The ids of DAGs, tasks and groups."""

import re

from msgspec import Struct, field

from dagsmith.diagnostics import Note, Report, Span, rule
from dagsmith.diagnostics.suggest import quoted

INVALID_ID = rule.error(
    "invalid-id",
    """An id holds letters, digits, `_`, `-` and `.`, and has at most 250 characters with its groups' prefixes.
    A group's has no `.` and at most 200. A DAG's has no `..`, and must fit a file name.""",
    bad="tasks: [{task_id: load orders, operator: EmptyOperator}]",
    good="tasks: [{task_id: load_orders, operator: EmptyOperator}]",
)
DUPLICATE_ID = rule.error(
    "duplicate-id",
    "Tasks and groups share one set of ids in a DAG.",
    bad="tasks: [{task_id: load, operator: EmptyOperator}, {task_id: load, operator: EmptyOperator}]",
    good="tasks: [{task_id: load, operator: EmptyOperator}]",
)

_LONGEST = {"DAG": 250, "task": 250, "group": 200}
_FORBIDDEN = {"DAG": r"[^\w.-]|\.\.|^\.$", "task": r"[^\w.-]", "group": r"[^\w-]"}


def check_id(kind: str, name: str, span: Span, report: Report, prefix: str = "") -> bool:
    length = len(name.encode() if kind == "DAG" else prefix + name)
    if not (name.isascii() and name.isidentifier()) and (found := re.search(_FORBIDDEN[kind], name)):
        fixed = re.sub(f"(?:{_FORBIDDEN[kind]})+", "_", name).strip("_") or "main"
        what = "white space" if found[0].isspace() else f"`{found[0]}`"
        report.add(INVALID_ID, span, f"a {kind}'s id may not hold {what}", f"use an id such as {quoted(fixed)}")
    elif not name:
        report.add(INVALID_ID, span, f"a {kind}'s id may not be empty", "give it a name")
    elif length > _LONGEST[kind]:
        unit = "bytes" if kind == "DAG" else "characters, with its groups' prefixes" if prefix else "characters"
        report.add(INVALID_ID, span, f"this id has {length} {unit}", f"shorten it to {_LONGEST[kind]}")
    else:
        return True
    return False


class TakenIds(Struct):
    report: Report
    places: dict[str, Span] = field(default_factory=dict)

    def take(self, full_id: str, span: Span) -> bool:
        first = self.places.get(full_id)
        if first is None:
            self.places[full_id] = span
            return True
        repeated = first.place == span.place
        advice = (
            "put a `${each...}` value in the id, and list each item once" if repeated else "give one of them another id"
        )
        notes = first.via if repeated else [Note("first used here", first)]
        self.report.add(DUPLICATE_ID, span, f"the id `{full_id}` is used twice", advice, notes=notes)
        return False
