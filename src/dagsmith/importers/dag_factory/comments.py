"""A file's comments, which YAML's parser drops."""

import re
import textwrap
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile

import yaml

from dagsmith.diagnostics import SourceFile, Span
from dagsmith.importers.draft import Comments

_BEFORE_THE_CONTENT = re.compile(r"\s*(#.*)?|---\s*")
_OF_THE_EDITOR = "yaml-language-server:"  # it names dag-factory's schema


def comments_at(key: Span) -> Comments:
    return Comments(_above(key), _beside(key.file.line(key.line)))


def heading_of(file: SourceFile) -> list[str]:
    """Those at the top that are about no one DAG."""
    lines = (file.line(number + 1) for number in range(len(file.line_starts)))
    rows = list(takewhile(_BEFORE_THE_CONTENT.fullmatch, lines))
    opens_with_a_dag = not file.line(min(len(rows) + 1, len(file.line_starts))).startswith("default:")
    while opens_with_a_dag and rows and rows[-1].startswith("#"):
        rows.pop()
    return _texts(row for row in rows if "#" in row)


def _above(key: Span) -> list[str]:
    lead = key.file.line(key.line)[: key.column - 1]
    if not re.fullmatch(r" *(- +)?", lead):
        return []
    indent = " " * (len(lead) - len(lead.lstrip()))
    above = (key.file.line(number) for number in range(key.line - 1, 0, -1))
    # At the margin, a gap sets the file's heading apart.
    rows = takewhile(lambda row: row.startswith(f"{indent}#") or (indent and not row.strip()), above)
    return _texts(row for row in reversed(list(rows)) if row.strip())


def _beside(line: str) -> str:
    for found in re.finditer(r"\s#+", line):
        with suppress(yaml.YAMLError):  # it is inside quotes
            list(yaml.scan(line[: found.start()], yaml.BaseLoader))
            return line[found.end() :].strip()
    return ""


def _texts(rows: Iterable[str]) -> list[str]:
    """They keep their indentation, since some are code."""
    texts = (row.strip().lstrip("#") for row in rows if _OF_THE_EDITOR not in row)
    return textwrap.dedent("\n".join(texts)).splitlines()
