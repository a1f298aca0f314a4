"""What a task can be mapped over."""

from collections.abc import Iterable

from dagsmith.diagnostics import Note, Report, Span, rule
from dagsmith.model.values import Call, Import, Invalid, Output, Value
from dagsmith.schemas.readers.base import Reading
from dagsmith.schemas.readers.containers import DATA
from dagsmith.schemas.readers.specials import special_key
from dagsmith.source.limits import MOST_INSTANCES
from dagsmith.source.nodes import Broken, Mapping, Node, Sequence
from dagsmith.source.shapes import as_mapping, describe

INVALID_MAPPING = rule.error(
    "invalid-mapping",
    """`expand` maps arguments over lists, and `expand_kwargs` over a list of maps; either takes a whole `$output`.
    A key is mapped or fixed, not both. What the scheduler reads, such as `retries` or `pool`, cannot be mapped,
    and Airflow makes at most 1,024 instances.""",
    bad="tasks: [{task_id: greet, operator: BashOperator, expand: {bash_command: echo hello}}]",
    good="tasks: [{task_id: greet, operator: BashOperator, expand: {bash_command: [echo hello, echo bye]}}]",
)


def refuse(report: Report, span: Span, message: str, advice: str, notes: Iterable[Note] = ()) -> Invalid:
    report.add(INVALID_MAPPING, span, message, advice, notes=notes)
    return Invalid(span=span)


def read_source(node: Node, reading: Reading) -> list[Node] | Value:
    """The items of a list, or the value that gives them when Airflow runs."""
    if isinstance(node, Sequence):
        return node.items
    is_special = isinstance(node, Broken) or (isinstance(node, Mapping) and special_key(node))
    value = DATA.read(node, reading) if is_special else None
    if isinstance(value, Output) and value.key:
        message = "Airflow maps only over a task's whole output"
        return refuse(reading.report, node.span, message, "return the list itself, and remove `key`")
    if isinstance(value, Output | Import | Call | Invalid):
        return value
    message = f"only a list can be mapped over, not {describe(node)}"
    return refuse(reading.report, node.span, message, "write `[a, b]`, or an `$output`")


def read_keys(node: Node, what: str, report: Report) -> Mapping:
    mapping = as_mapping(node, what, report)
    if not mapping.entries and (isinstance(node, Mapping) or not report.failed):
        refuse(report, node.span, f"{what} has nothing to map", "name an argument and its values")
    return mapping


def within_limit(count: int, span: Span, report: Report) -> bool:
    if count > MOST_INSTANCES:
        advice = f"map over batches; Airflow allows {MOST_INSTANCES:,}"
        refuse(report, span, f"this makes {count:,} instances", advice)
    return count <= MOST_INSTANCES
