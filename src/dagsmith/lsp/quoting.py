"""The quick fix for the commonest syntax error: a value that needs quotes."""

import re

from dagsmith.diagnostics import Diagnostic, Edit, Report, SourceFile, Span
from dagsmith.lsp.documents import edited
from dagsmith.source.parse import parse
from dagsmith.source.syntax_errors import QUOTE_IT, YAML_SYNTAX

_BEFORE_VALUE = re.compile(r"\ufeff? *(?:- +)*(?:[\w.$-]+: +)?")
_COMMENT = re.compile(r"\s#")
# Quotes around a list or a map would make text of it. These only start like one.
_COLLECTION = re.compile(r"\{(?![{%])|\[(?![^\[\]]*\]\s*(?:>>|<<))")


def quoting(found: Diagnostic, file: SourceFile) -> Edit | None:
    """Only of a value that has its line to itself, and only if that mends the line."""
    span = found.span
    if found.rule is not YAML_SYNTAX or QUOTE_IT not in found.help or not span or span.file.path != file.path:
        return None
    if found.notes:  # a bracket is open since an earlier line
        return None
    line, start = file.line(span.line), file.line_starts[span.line - 1]
    before = _BEFORE_VALUE.match(line)
    if not before or not before[0].strip() or start + before.end() > span.start:
        return None
    value = _COMMENT.split(line[before.end() :])[0].rstrip()
    if not value or _COLLECTION.match(value):
        return None
    text = "'" + value.replace("'", "''") + "'" if re.search(r'["\\]', value) else f'"{value}"'
    edit = Edit(Span(file, start + before.end(), start + before.end() + len(value)), text)
    report = Report()
    parse(SourceFile(file.path, edited(file, [edit])), report)
    remains = any(each.span and each.span.line == span.line for each in report.diagnostics)
    return None if remains else edit
