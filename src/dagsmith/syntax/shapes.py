"""Reads a node as a map, a list or a scalar, and reports an error if it is something else."""

from collections.abc import Callable, Collection

from dagsmith.diagnostics import Report, rule
from dagsmith.diagnostics.span import NOWHERE
from dagsmith.diagnostics.suggest import listed, quoted
from dagsmith.syntax.nodes import Broken, Entry, Mapping, Node, Scalar, Sequence, is_null, spliced

INVALID_VALUE = rule.error(
    "invalid-value",
    "The value is not one that the field takes. DagSmith reads a value whole or refuses it.",
    bad="default_args: {retry_delay: 5 minutes or so}",
    good="default_args: {retry_delay: 5 minutes}",
    fixable=True,
)
UNKNOWN_FIELD = rule.error(
    "unknown-field",
    """Nothing reads this key. Airflow would refuse it, or worse, ignore it and use a default.
    If your provider is newer than the catalog, put the argument under `kwargs`.""",
    bad="default_args: {retires: 2}",
    good="default_args: {retries: 2}",
    fixable=True,
)
MISSING_FIELD = rule.error(
    "missing-field",
    "A field that has no default was left out.",
    bad="tasks: [{task_id: greet, operator: BashOperator}]",
    good="tasks: [{task_id: greet, operator: BashOperator, bash_command: echo hello}]",
)
CONFLICTING_FIELDS = rule.error(
    "conflicting-fields",
    "Two fields say the same thing or exclude each other, so one of them would have to be ignored.",
    bad="default_args: {retry_delay: 5m, retry_delay_seconds: 60}",
    good="default_args: {retry_delay: 5m}",
)


def describe(node: Node) -> str:
    if isinstance(node, Scalar):
        return "nothing" if is_null(node) else quoted(node.text) if node.text.strip() else "empty text"
    return "a list" if isinstance(node, Sequence) else "a map"


def mismatch(node: Node, expected: str, advice: str, report: Report) -> None:
    if not isinstance(node, Broken):
        report.add(INVALID_VALUE, node.span, f"expected {expected}, found {describe(node)}", advice)


def as_mapping(node: Node | None, what: str, report: Report) -> Mapping:
    """Return the node as a map. An absent, null or wrong node gives an empty map."""
    if isinstance(node, Mapping):
        return node
    if node is not None and not is_null(node) and not (isinstance(node, Sequence) and not node.items):
        mismatch(node, f"a map for {what}", "write it as `key: value` lines", report)
    return Mapping({}, node.span if node else NOWHERE)


def as_items(node: Node | None, what: str, report: Report) -> list[Node]:
    """Return the items of a list. A single scalar counts as a list of one."""
    if node is None or is_null(node):
        return []
    if isinstance(node, Sequence):
        return node.items
    if not isinstance(node, Mapping):
        return [node]
    if not node.entries:
        return []
    mismatch(node, f"a list for {what}", "start each item with `- `", report)
    return [Broken(node.span)]


def as_scalar(node: Node | None, what: str, report: Report) -> Scalar | None:
    if isinstance(node, Scalar) and not is_null(node):
        return node
    if node is not None:
        mismatch(node, what, "write it as one value, in quotes if need be", report)
    return None


def as_scalars(node: Node | None, what: str, report: Report) -> list[Scalar]:
    items = (as_scalar(item, f"text in {what}", report) for item in spliced(as_items(node, what, report)))
    return [item for item in items if item]


def only_keys(
    mapping: Mapping, known: Collection[str], what: str, report: Report, move: Callable[[str], str] = lambda _key: ""
) -> Mapping:
    """Report unknown keys and drop them. A misspelt key is read as the one meant, so that its errors show too.

    `move` gives the advice for a key that belongs somewhere else.
    """
    entries = {name: entry for name, entry in mapping.entries.items() if name in known}
    for name, (key, value) in mapping.entries.items():
        if name not in known:
            free = [each for each in known if each not in entries]
            message = f"{what} has no key {quoted(name)}"
            if advice := move(name):
                report.add(UNKNOWN_FIELD, key.span, message, advice)
            elif meant := report.unknown(UNKNOWN_FIELD, key.span, message, name, free, f"use {listed(known)}"):
                entries[meant] = Entry(key, value)
    return Mapping(entries, mapping.span)
