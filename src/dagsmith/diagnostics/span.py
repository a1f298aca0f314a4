"""Places in source files."""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from dagsmith.regex import regex

T = TypeVar("T")
_LINE_BREAK = regex(r"\r\n|\n|\r")


@lru_cache(maxsize=4)
def line_starts(text: str) -> list[int]:
    return [0, *(found.end() for found in _LINE_BREAK.finditer(text))]


class SourceFile(Struct, frozen=True, dict=True):
    path: Path
    text: str

    @cached_property
    def line_starts(self) -> list[int]:
        return line_starts(self.text)

    def position(self, offset: int) -> tuple[int, int]:
        """Return the line and column, both from 1. A column counts code points."""
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def line(self, number: int) -> str:
        end = self.line_starts[number] if number < len(self.line_starts) else None
        return self.text[self.line_starts[number - 1] : end].rstrip("\r\n")

    @property
    def start(self) -> "Span":
        return Span(self, 0, 0)

    @property
    def whole(self) -> "Span":
        return Span(self, 0, len(self.text))

    def __repr__(self) -> str:
        return f"SourceFile({self.path})"


class Note(NamedTuple):
    """A second place that explains a diagnostic."""

    label: str
    span: "Span"
    source: bool = False  # the value of a `${...}` was typed at this place
    origin: bool = False  # a relative path in that value starts at this place's folder
    lacks_a_part: bool = False  # that value is blank or null, or was itself made from one that is
    item: bool = False  # it names the file or the row that a loop is at


class Span(Struct, frozen=True, gc=False):  # never part of a cycle
    file: SourceFile
    start: int
    end: int
    via: tuple[Note, ...] = ()  # how expansion brought this text to where it is used

    @property
    def text(self) -> str:
        return self.file.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.file.position(self.start)[0]

    @property
    def column(self) -> int:
        return self.file.position(self.start)[1]

    @property
    def is_written(self) -> bool:
        """False for the place of a value that the compiler supplies."""
        return self.end > 0

    @property
    def place(self) -> tuple[SourceFile, int, int]:
        """A key that is the same for every use of one text, however expansion brought it there."""
        return self.file, self.start, self.end

    def same_line(self, other: "Span") -> bool:
        return self.file.path == other.file.path and self.line == other.line

    def through(self, *notes: Note) -> "Span":
        return Span(self.file, self.start, self.end, self.via + notes)

    @property
    def folder(self) -> Path:
        """Where a relative path in this text starts: beside the file that it was typed in."""
        return next((note.span.folder for note in self.via if note.origin), self.file.path.parent)

    def narrow(self, value: str, start: int, end: int) -> "Span":
        """Return the place of `value[start:end]`, where `value` is what this span's text was parsed into.

        Quotes, indentation and variables shift offsets, so the part is found by its text.
        """
        if not (part := value[start:end]):
            return self
        matches = re.compile(re.escape(part)).finditer(self.file.text, self.start, self.end)
        last = deque(islice(matches, value.count(part, 0, start) + 1), maxlen=1)
        if not last:
            return self
        at = last[0].start()
        return replace(self, start=at, end=at + len(part))

    def find(self, part: str) -> "Span":
        """Return the first place of `part` in this span, or else the whole span."""
        return self.narrow(part, 0, len(part))


NOWHERE = SourceFile(Path(), "").start
"""The place of a value that the compiler supplies."""


def by_place(items: Iterable[T], span_of: Callable[[T], Span]) -> Iterable[list[T]]:
    """Group what one piece of text gave rise to, such as the tasks of a loop, so that it draws one finding."""
    groups: dict[object, list[T]] = {}
    for item in items:
        span = span_of(item)
        groups.setdefault((span.file.path, span.start), []).append(item)
    return groups.values()
