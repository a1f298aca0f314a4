"""PyYAML's complaints, in our words and with the fix."""

import re

import yaml

from dagsmith.diagnostics import Note, Report, SourceFile, Span, rule
from dagsmith.source.limits import DEEPEST_NESTING, TooLarge

YAML_SYNTAX = rule.error(
    "yaml-syntax",
    "The file is not YAML. Most often a value holds a character that YAML reserves, and needs quotes.",
    bad="""
    tasks:
      - task_id: report
        operator: BashOperator
        bash_command: echo status: done
    """,
    good="""
    tasks:
      - task_id: report
        operator: BashOperator
        bash_command: "echo status: done"
    """,
)

QUOTE_IT = "put the whole value in quotes"
_ALIGN = "indent it like its neighbours; if a value here holds `: ` or starts with a symbol, quote it"

_ODD_SPACE = re.compile(r"^ *(?:-|(?:- +)?[\w.-]+:)?([\xa0\u2000-\u200a\u202f\u3000])", re.MULTILINE)

# The first row that matches both PyYAML's problem and the line gives the message and the help.
_EXPLANATIONS = (
    ("", r"^\s*\t", "YAML does not allow tabs for indentation", "indent with spaces"),
    ("", r"^\s*```", "a Markdown fence is not YAML", "remove the ``` lines"),
    ("escape|hexdecimal", "", "a backslash in double quotes starts an escape", "use single quotes, or `\\\\`"),
    ("expected ',' or", r"\$\{", "an unquoted `${...}` inside `{...}` or `[...]` is not YAML", QUOTE_IT),
    ("expected ',' or", r"\{[{%]", "unquoted Jinja inside `{...}` or `[...]` is not YAML", QUOTE_IT),
    ("expected", r"\]\s*(>>|<<)|(>>|<<)\s*\[", "YAML reads this `[` as the start of a list", QUOTE_IT),
    ("", r"[:-]\s+\{[{%]", "YAML reads a value that starts with `{` as a map", QUOTE_IT),
    ("alphabetic or numeric", "", "YAML reads a leading `*` or `&` as an anchor", QUOTE_IT),
    ("cannot start any token", "", "a value cannot start with this character", QUOTE_IT),
    ("mapping values are not", "", "this `: ` starts a key where none can be", f"{QUOTE_IT}, or fix its indent"),
    ("end of stream|document indicator", "", "a quote is never closed", "add the closing quote"),
    ("expected ',' or", "", "a `,` or a closing bracket is missing before this", "add it, or quote the value"),
    ("expected ':'", "", "a key has no `:`", "write `key: value`, with a space after the colon"),
    ("", "", "this does not fit the lines above it", _ALIGN),
)


def report_syntax_error(problem: yaml.YAMLError, file: SourceFile, report: Report) -> None:
    if not isinstance(problem, yaml.MarkedYAMLError) or problem.problem_mark is None:
        found = yaml.reader.Reader.NON_PRINTABLE.search(file.text)
        span = Span(file, *found.span()) if found else file.start
        report.add(YAML_SYNTAX, span, "YAML does not allow this control character", "remove it")
        return
    said = problem.problem or ""
    span = _at(file, problem.problem_mark.index)
    opened = _at(file, problem.context_mark.index) if problem.context_mark else span
    if re.search("end of stream|document indicator|expected ':'", said):
        span = opened
    if "nesting depth" in said:  # libyaml looks ahead, and so passes its own limit before we pass ours
        TooLarge(span, f"lists and maps nest more than {DEEPEST_NESTING} deep").report_to(report)
        return
    if any(each.rule is YAML_SYNTAX and each.span and each.span.same_line(span) for each in report.diagnostics[-1:]):
        return  # the same mistake, as in `{{ ds }}/x`
    if odd := _odd_space(file, span.line):
        report.add(YAML_SYNTAX, odd, "YAML does not take this character for a space", "retype it as a plain space")
        return
    line = file.line(span.line)
    message, advice = next(row[2:] for row in _EXPLANATIONS if re.search(row[0], said) and re.search(row[1], line))
    if "this `[`" in message:
        start = file.line_starts[span.line - 1]
        span = Span(file, start, start + len(line)).find("[")
    unclosed = "expected ',' or" in said and opened.line != span.line
    report.add(YAML_SYNTAX, span, message, advice, notes=[Note("opened here", opened)] if unclosed else [])


def _odd_space(file: SourceFile, line: int) -> Span | None:
    """Text pasted from a web page has these. The parser may stumble only on the next line."""
    start = file.line_starts[max(0, line - 2)]
    found = _ODD_SPACE.search(file.text, start, file.line_starts[line - 1] + len(file.line(line)))
    return Span(file, *found.span(1)) if found else None


def _at(file: SourceFile, offset: int) -> Span:
    start = max(0, min(offset, len(file.text.rstrip()) - 1))
    return Span(file, start, start + 1)
