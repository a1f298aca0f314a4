"""Limits that keep a small file from expanding without end."""

from dataclasses import dataclass

from dagsmith.diagnostics import Report, Span, rule

DEEPEST_NESTING = 120
MOST_NODES = 500_000
MOST_CHARACTERS = 50_000_000
MOST_TASKS = 30_000
MOST_EDGES = 200_000

TOO_LARGE = rule.error(
    "too-large",
    """A spec is refused as soon as it passes a limit on nesting, on the values or text that it expands to,
    or on edges. The limits are far above real use; passing one nearly always means a runaway expansion.""",
)


class TooLarge(Exception):
    """Stops the work on one spec."""

    def __init__(self, span: Span, message: str) -> None:
        super().__init__(message)
        self.span = span

    def report_to(self, report: Report) -> None:
        report.add(TOO_LARGE, self.span, str(self), "make it smaller, or split it into several specs")


def check_depth(span: Span, depth: int) -> None:
    if depth > DEEPEST_NESTING:
        raise TooLarge(span, f"lists and maps nest more than {DEEPEST_NESTING} deep")


@dataclass
class Budget:
    """What one spec may still expand to."""

    nodes: int = MOST_NODES
    characters: int = MOST_CHARACTERS
    members: int = MOST_TASKS

    def spend(self, span: Span, nodes: int = 0, characters: int = 0, members: int = 0) -> None:
        self.nodes -= nodes
        self.characters -= characters
        self.members -= members
        if self.nodes < 0:
            raise TooLarge(span, f"this spec expands to more than {MOST_NODES:,} values")
        if self.characters < 0:
            raise TooLarge(span, f"this spec expands to more than {MOST_CHARACTERS:,} characters")
        if self.members < 0:
            raise TooLarge(span, f"this spec expands to more than {MOST_TASKS:,} tasks and groups")
