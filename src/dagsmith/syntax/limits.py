"""Limits that keep a small file from taking endless time or memory. docs/limits.md lists them for users."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from msgspec import Struct

from dagsmith.diagnostics import Diagnostic, Report, Span, rule

LARGEST_FILE = 10 * 1024 * 1024
LARGEST_MANIFEST = 500 * 1024 * 1024  # of a dbt project
DEEPEST_NESTING = 120
DEEPEST_VARIABLES = 60
DEEPEST_IMPORTED_GROUP = 25
DEEPEST_INCLUDE = 40
DEEPEST_JINJA = 80  # Jinja compiles to Python, which takes 100 levels of indentation
DEEPEST_JINJA_LOOPS = 15  # and 20 nested loops, of which an include needs some
MOST_NODES = 300_000
MOST_CHARACTERS = 50_000_000
MOST_INHERITED = 2_000_000
MOST_RENDERED = 200_000_000
MOST_LOOP_NAMES = 20
MOST_DAGS = 5_000
MOST_USES = 5_000
MOST_TASKS = 20_000
MOST_EDGES = 200_000
LONGEST_DEPENDENCY_LINE = 1_000_000
MOST_PATTERN_TRIALS = 20_000_000
MOST_PATTERN_SECONDS = 1  # of processor time, for one value of a Param that has a `pattern`
MOST_INSTANCES = 1024  # Airflow's default `max_map_length`
MOST_ERRORS = 200
LONGEST_HALF_TYPED = 500_000

TOO_LARGE = rule.error(
    "too-large",
    """A spec is refused as soon as it passes a limit on nesting, on the values or text that it expands to,
    or on edges. The limits are far above real use; passing one nearly always means a runaway expansion.""",
)
TOO_MANY_ERRORS = rule.error(
    "too-many-errors",
    f"""Checking a file stops after {MOST_ERRORS} errors. A mistake in a loop or a template is shown once, but
    counts each time that it is repeated.""",
)


class TooLarge(Exception):
    """Stops the work on one spec."""

    def __init__(self, span: Span | None, message: str) -> None:
        super().__init__(message)
        self.span = span

    def report_to(self, report: Report) -> None:
        report.add(TOO_LARGE, self.span, str(self), "make it smaller, or split it into several specs")


class TooManyErrors(TooLarge):
    def report_to(self, report: Report) -> None:
        report.add(TOO_MANY_ERRORS, self.span, str(self), "fix those that are shown, and run it again")


class _BoundedReport(Report, kw_only=True):
    outer: Report
    errors: int = 0

    def extend(self, diagnostics: Iterable[Diagnostic]) -> None:
        for each in diagnostics:
            self.errors += each.is_error
            if self.errors > MOST_ERRORS:
                message = f"checking stopped here, after {MOST_ERRORS} errors (counting repeats)"
                raise TooManyErrors(each.span, message)
            self.outer.extend([each])


@contextmanager
def within_limits(report: Report) -> Iterator[Report]:
    """End the block with an error if it passes a limit. The report that it is given has a limit on errors."""
    try:
        yield _BoundedReport(report.diagnostics, outer=report)
    except TooLarge as problem:
        problem.report_to(report)


def check_depth(span: Span, depth: int) -> None:
    if depth > DEEPEST_NESTING:
        raise TooLarge(span, f"lists and maps nest more than {DEEPEST_NESTING} deep")


def check_edge_count(edges: int, span: Span) -> None:
    if edges > MOST_EDGES:
        raise TooLarge(span, f"this spec's dependencies make more than {MOST_EDGES:,} edges")


def check_rendered(characters: int, span: Span) -> None:
    if characters > MOST_RENDERED:
        raise TooLarge(span, f"this spec's tasks render more than {MOST_RENDERED:,} characters of Jinja")


class Budget(Struct):
    """How much more one spec may expand to."""

    nodes: int = MOST_NODES
    characters: int = MOST_CHARACTERS
    members: int = MOST_TASKS
    uses: int = MOST_USES

    def use_template(self, span: Span, inputs: int) -> None:
        self.uses -= 1
        if self.uses < 0:
            raise TooLarge(span, f"this spec uses templates more than {MOST_USES:,} times")
        self.spend(span, 3 * inputs)  # each has a name, a type and a value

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
