"""The little that the checks across DAGs need to know of each."""

from dataclasses import dataclass
from pathlib import Path

from dagsmith.diagnostics import Span
from dagsmith.model.dag import Dag


@dataclass(frozen=True, eq=False)
class Summary:
    id: str
    span: Span
    spec: Path

    @classmethod
    def of(cls, dag: Dag) -> "Summary":
        return cls(dag.id, dag.span, dag.spec)
