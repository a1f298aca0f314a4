"""Jinja that fails when it is evaluated, in one of the kinds of run that its DAG can have."""

import os
import re
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from typing import TYPE_CHECKING

from dagsmith.checks import dag_check, jinja_names, jinja_values  # noqa: F401  # their checks have to run first
from dagsmith.checks.jinja_uses import Rendered, follows_a_choice, locate, names_of, rendered
from dagsmith.diagnostics import Note, Report, Severity, Span, rule
from dagsmith.jinja.tags import pieces_of, skeleton
from dagsmith.model.dag import Dag, JinjaTemplate, Task
from dagsmith.model.values import Text, entries_of, parts
from dagsmith.regex import regex

if TYPE_CHECKING:
    from dagsmith.jinja.trials import Finding, Trial

_EXAMPLE = 'tasks: [{task_id: greet, operator: BashOperator, bash_command: "echo {{ %s }}"}]'
TEMPLATE_FAILS = rule.error(
    "template-fails",
    """The template raises an error when it is rendered, or prints a method in place of its result. It is tried for
    each kind of run that the DAG can have. This is a warning if only some of those runs would fail, such as the first
    one, or one that is triggered with the default params.""",
    bad=_EXAMPLE % "dag_run.run_after.strftme('%Y')",
    good=_EXAMPLE % "dag_run.run_after.strftime('%Y')",
)
DATE_IS_TEXT = rule.error(
    "date-is-text",
    "`ds`, `ts` and their variants are text. Date filters and attributes need a date, such as `logical_date`.",
    bad=_EXAMPLE % "ds | ds_nodash",
    good=_EXAMPLE % "logical_date | ds_nodash",
)
TEMPLATE_NOT_TRIED = rule.warning(
    "template-not-tried",
    """`validate` did not evaluate some of the DAG's Jinja, so a mistake in it would show only when the task runs. A
    template went past the limit on time or memory. On a system without `fork`, such as Windows, this is a hint.""",
    bad=_EXAMPLE % "(9 ** 99999999) % 7",
    good=_EXAMPLE % "(9 ** 9) % 7",
)

_NOT_A_FILE = "{##}"  # so that a text which ends in `.sql` is not taken for a file's name
_CAPTURES = regex(r"\bend(?:set|macro|call|filter|block|trans)\b|\brecursive\b")
_TEXT_AND_DATE = regex(r"""(?=.*['"]str['"]|.*\bstr \(not)(?=.*(?i:delta|duration|date))""")
_OPERANDS = (
    r"TypeError: (?:unsupported operand type\(s\) for .*?:|'[<>=]+' not supported between instances of)"
    r""" '([\w.]+)' and '([\w.]+)'|TypeError: can only concatenate (\w+) \(not "([\w.]+)"\) to \w+"""
)
_TYPE_WORDS = {
    **dict.fromkeys(("int", "float"), "a number"),
    **dict.fromkeys(("date", "datetime"), "a date"),
    **dict.fromkeys(("timedelta", "duration", "relativedelta"), "a duration"),
    "str": "text",
    "list": "a list",
    "dict": "a map",
    "bool": "a boolean",
    "nonetype": "None",
}


@dag_check
def templates_render(dag: Dag, report: Report) -> None:
    if (first := next((each for each in rendered(dag) if not each.facts.is_plain), None)) is None:
        return
    if not hasattr(os, "fork"):
        message, advice = "this DAG's Jinja is not evaluated on this system", "validate on Linux, macOS or WSL too"
        report.add(TEMPLATE_NOT_TRIED, first.template.place(1), message, advice, severity=Severity.HINT)
        return
    from dagsmith.jinja.trials import findings_of

    tried = list(_trials(dag))
    places = {id(trial): (each, line) for trial, each, line in tried}
    earlier = [each.span for each in report.diagnostics if each.span and each.rule.severity is Severity.ERROR]
    for trial, finding in findings_of(dag, [trial for trial, _, _ in tried]):
        each, line = places[id(trial)]
        if finding is None:
            message = "this takes too long to evaluate, so neither it nor the DAG's later Jinja was tried"
            report.add(TEMPLATE_NOT_TRIED, each.template.place(line or 1), message, "check its loops")
            continue
        if _reads_a_refused_param(each, dag, earlier):
            continue
        template, line = _failed_at(finding, each, line, dag)
        word = re.escape(finding.failure.word or "\0")
        span = locate(template, line, rf"""['"]?(?P<word>{word})(?!\w)""")
        if _uses_text_as_date(finding) and span.text != finding.failure.word:  # through a filter
            span = locate(template, line, r"\b(?P<word>[dt]s\w*)\s*\|")
        if not any(_overlap(other, template.place(line)) or _overlap(other, span) for other in earlier):
            _report(finding, span, each, dag, report)


def _trials(dag: Dag) -> "Iterator[tuple[Trial, Rendered, int | None]]":
    """Yield what to evaluate, with its template. A tag that stands alone is tried alone, and has its line."""
    from dagsmith.jinja.trials import Trial

    first_of_dbt: dict[str, object] = {}
    for task, grouped in groupby(rendered(dag), lambda each: each.task):
        templates = list(grouped)
        if task and task.dbt and first_of_dbt.setdefault(task.dbt.group, task) is not task:  # one script serves all
            templates = [each for each in templates if each.template.argument not in task.dbt.command]
        has_includes = any(each.facts.files for each in templates)
        for each in templates:
            text = each.template.text
            if each.facts.is_plain or (has_includes and each.template.in_file):
                continue
            if not each.facts.has_statements:
                for tag in (piece for piece in pieces_of(text) if piece.kind == "variable"):
                    line = text.count("\n", 0, tag.start) + 1
                    yield Trial(Text(f"{{{{ {tag.code(text)} }}}}"), task), each, line
            elif not each.facts.files:
                # Unless a block captures the fixed text, templates that differ only in that are one trial.
                yield Trial(Text((text if _CAPTURES.search(text) else skeleton(text)) + _NOT_A_FILE), task), each, None
        # What a file means depends on what includes it, so these are evaluated from the task's own values.
        for value in parts(*task.values(), *dag.arguments.values()) if has_includes else ():
            if not isinstance(value, Text):
                continue
            if (root := _template_of(value, templates, dag)) and (value.file or root.facts.files):
                yield Trial(value, task, opens_files=True), root, None


def _template_of(value: Text, templates: list[Rendered], dag: Dag) -> Rendered | None:
    span = dag.sources[value.file].whole if value.file in dag.sources else value.span
    return next((each for each in templates if each.template.span.place == span.place), None)


def _failed_at(finding: "Finding", each: Rendered, line: int | None, dag: Dag) -> tuple[JinjaTemplate, int]:
    failure = finding.failure
    if file := dag.sources.get(failure.file):
        return JinjaTemplate(file.text, file.whole, each.template.argument), failure.line
    return each.template, line or failure.line


def _reads_a_refused_param(each: Rendered, dag: Dag, errors: list[Span]) -> bool:
    declared = entries_of(names_of(dag, each.task)["params"])
    read = (declared.get(use.path[1]) for use in each.free if use.path[0] == "params" and len(use.path) > 1)
    return any(_overlap(part.span, error) for part in parts(*filter(None, read)) for error in errors)


def _uses_text_as_date(finding: "Finding") -> bool:
    return finding.failure.owner == "text" and hasattr(datetime, finding.failure.word)


def _overlap(one: Span, other: Span) -> bool:
    return one.file.path == other.file.path and one.start < other.end and other.start < one.end


def _report(finding: "Finding", span: Span, each: Rendered, dag: Dag, report: Report) -> None:
    from dagsmith.jinja.evaluation import Fault
    from dagsmith.jinja.trials import Kind

    failure, kind, word = finding.failure, finding.kind, finding.failure.word
    if failure.owner == "conf" and follows_a_choice(each.task, dag):
        return
    is_sure = finding.is_sure and (failure.fault is Fault.CODE or not _may_be_left_out(each.task, dag))
    severity = each.doubt if is_sure else Severity.WARNING
    message, advice, notes = failure.message[:300], failure.advice, []
    if _uses_text_as_date(finding):
        advice = (
            f"use a date, as in `logical_date.{word}`" if span.text == word else "use a date, such as `logical_date`"
        )
        report.add(DATE_IS_TEXT, span, "this is text, not a date", advice, severity=severity)
        return
    if kind is Kind.FIRST:
        message = f"until a run has succeeded, the dates of the last success are None, and then {message}"
        advice = "give it a fallback, as in `(prev_start_date_success or dag.start_date)`"
    elif failure.owner == "conf":
        message, notes = (
            f"{kind.value} has an empty `conf`, so it has no `{word}`",
            [Note("the schedule", dag.schedule.span)],
        )
        advice = f"write `dag_run.conf.get('{word}', ...)` with a default, or declare a param and use `params.{word}`"
    elif failure.fault is not Fault.CODE:
        message = f"this fails in {kind.value}: {message}"
    elif _TEXT_AND_DATE.match(message):
        advice = "text is not a date; use `logical_date`, or add days to text with `macros.ds_add(ds, -1)`"
    message = re.sub(_OPERANDS, _in_plain_words, message)
    if failure.members and kind is not Kind.FIRST:
        report.unknown(TEMPLATE_FAILS, span, message, word, failure.members, advice, severity=severity)
    else:
        report.add(TEMPLATE_FAILS, span, message, advice, severity=severity, notes=notes)


def _in_plain_words(error: re.Match[str]) -> str:
    names = (each.rpartition(".")[2] for each in error.groups() if each)
    left, right = (_TYPE_WORDS.get(name.lower(), f"a `{name}`") for name in names)
    return f"this cannot combine {left} with {right}"


def _may_be_left_out(task: Task, dag: Dag) -> bool:
    """Return True if an earlier task may skip this one in just the runs where its Jinja would fail."""
    return follows_a_choice(task, dag) or any(
        (other.signature is None or other.is_a("LatestOnlyOperator") or other.get("python_callable"))  # it may skip
        and dag.graph.is_before(other.id, task.id)
        for other in dag.tasks.values()
    )
