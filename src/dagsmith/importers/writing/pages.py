"""A YAML file in the making, and the comments that mark it."""

import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile

from dagsmith.diagnostics import Diagnostic, Span
from dagsmith.diagnostics.text import printable
from dagsmith.importers.writing.yaml_text import Line

_WIDTH = 100


@dataclass
class Page:
    lines: list[Line]

    @property
    def text(self) -> str:
        return "".join(map(str, self.lines))

    def line_at(self, offset: int) -> Line:
        for line in self.lines:
            if (offset := offset - len(str(line))) < 0:
                return line
        return self.lines[0]

    def origin_of(self, line: Line) -> Span | None:
        """The source of this line, or of the nearest above it that has one."""
        upto = [*takewhile(lambda each: each is not line, self.lines), line]
        return next((each.span for each in reversed(upto) if each.span), None)

    def keep_comments(self) -> None:
        """Those that stood right above a key in the source."""
        for line in self.lines:
            line.comments += _comments_above(line.span) if line.span else []


def nearest(span: Span | None, pages: Iterable[Page]) -> Line | None:
    """The line that came from this place, or else from the last one before it."""
    places = [(line.span, line) for page in pages for line in page.lines if line.span and span]
    before = [
        (at.start, line)
        for at, line in places
        if span and at.file.path == span.file.path and at.start <= span.start
    ]
    return max(before, key=lambda each: each[0])[1] if before else None


def mark(line: Line, finding: Diagnostic) -> None:
    place = f" ({finding.span.file.path.name}:{finding.span.line})" if finding.span else ""
    text = f"{'TODO' if finding.is_error else 'NOTE'}: {finding.message}{place}: {finding.help}"
    rows = textwrap.wrap(
        _one_line(text), _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    if "\n".join(rows) not in "\n".join(line.comments):
        line.comments += rows


def _one_line(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in printable(" ".join(text.split())))


def _comments_above(span: Span) -> list[str]:
    lead = span.file.line(span.line)[: span.column - 1]
    if not re.fullmatch(r" *(- +)?", lead):
        return []
    opening = " " * (len(lead) - len(lead.lstrip())) + "#"
    above = (span.file.line(number) for number in range(span.line - 1, 0, -1))
    rows = takewhile(lambda row: row.startswith(opening), above)
    return [_one_line(row.lstrip("# ")) for row in rows][::-1]
