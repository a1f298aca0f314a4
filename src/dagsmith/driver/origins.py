"""Saying where each value of a resolved spec came from."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from dagsmith.diagnostics import Report, SourceFile, Span
from dagsmith.diagnostics.text import printable, shown_path
from dagsmith.source.nodes import Mapping, Node, Scalar, descendants
from dagsmith.source.parse import parse

_FARTHEST_COLUMN = 60


def with_origins(text: str, spec: Mapping) -> str:
    """A comment beside each value of the spec's text, which stays a valid spec."""
    printed = parse(SourceFile(Path(), text), Report())
    pairs = zip(_leaves(spec), _leaves(printed), strict=True)
    origins = {copy.span.line: _origin(node.span) for node, copy in pairs if node.span.is_written}
    lines = text.split("\n")
    width = min(_FARTHEST_COLUMN, max(len(lines[number - 1]) for number in origins))
    return "\n".join(
        f"{line:<{width}}  # {printable(origins[number])}" if number in origins else line
        for number, line in enumerate(lines, 1)
    )


def _leaves(root: Node) -> Iterator[Node]:
    """Scalars, and empty lists and maps."""
    for node in descendants(root):
        if isinstance(node, Scalar) or len(list(islice(descendants(node), 2))) == 1:
            yield node


def _origin(span: Span) -> str:
    """Its place, and that of each reference in it. A template's use shows once, on its group."""
    path = span.file.path
    place = f"{shown_path(path)}:{span.line}" if path.is_absolute() else str(path)
    sources = [f"{note.label.split('`')[1]} from {_origin(note.span)}" for note in span.via if note.source]
    return f"{place} ({', '.join(sources)})" if sources else place
