"""What all readers share."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

from dagsmith.diagnostics import Report
from dagsmith.model.jinja import has_jinja
from dagsmith.model.values import Import, Invalid, Text, Value
from dagsmith.registry.classes import Registry
from dagsmith.registry.targets import Target
from dagsmith.source.nodes import Broken, Mapping, Node, Scalar, Sequence, is_null
from dagsmith.source.shapes import INVALID_VALUE, mismatch

UTC = ZoneInfo("UTC")


@dataclass(frozen=True)
class Reading:
    """What the meaning of a value depends on."""

    report: Report
    registry: Registry
    timezone: ZoneInfo = UTC
    native: bool = False  # the DAG renders templates as Python objects

    @property
    def target(self) -> Target:
        return self.registry.target

    def airflow(self, name: str) -> Import:
        return Import(*self.target.locate(name))

    def refuse(self, where: Node | Value, message: str, advice: str) -> Invalid:
        self.report.add(INVALID_VALUE, where.span, message, advice)
        return Invalid(span=where.span)


class Reader:
    """A subclass overrides the method for each shape of node that it takes."""

    expected = ""  # completes "expected ..."
    advice = ""

    def read(self, node: Node, reading: Reading) -> Value:
        if isinstance(node, Scalar):
            return self.null(node, reading) if is_null(node) else self.scalar(node, reading)
        if isinstance(node, Broken):
            return Invalid(span=node.span)
        if isinstance(node, Sequence):
            return self.sequence(node, reading)
        return self.mapping(node, reading)

    def null(self, node: Scalar, reading: Reading) -> Value:
        return self.refuse(node, reading)

    def scalar(self, node: Scalar, reading: Reading) -> Value:
        return self.refuse(node, reading)

    def sequence(self, node: Sequence, reading: Reading) -> Value:
        return self.refuse(node, reading)

    def mapping(self, node: Mapping, reading: Reading) -> Value:
        return self.refuse(node, reading)

    def refuse(self, node: Node, reading: Reading) -> Invalid:
        templated = isinstance(node, Scalar) and has_jinja(node.text)
        advice = f"Jinja does not work here; {self.advice}" if templated else self.advice
        mismatch(node, self.expected, advice, reading.report)
        return Invalid(span=node.span)


class OrTemplate(Reader):
    """For a rendered field, whose value may be known only when the task runs."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.expected = reader.expected

    def read(self, node: Node, reading: Reading) -> Value:
        if isinstance(node, Scalar) and has_jinja(node.text):
            return Text(node.text, span=node.span)
        return self.reader.read(node, reading)
