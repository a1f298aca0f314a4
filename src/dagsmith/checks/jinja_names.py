"""Jinja that fails: bad syntax, names that the context lacks, and calls that cannot work."""

import re
from collections.abc import Collection
from functools import cache
from inspect import Parameter, Signature
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from msgspec.structs import replace

from dagsmith.checks import dag_check
from dagsmith.checks.jinja_dates import how_to_get_a_period
from dagsmith.checks.jinja_uses import Rendered, locate, rendered, uses_of
from dagsmith.diagnostics import Edit, Report, Severity, rule
from dagsmith.diagnostics.suggest import closest, listed, obvious_match
from dagsmith.jinja.environment import EXTENSIONS, Settings, environment, environment_for, settings_of, user_defined
from dagsmith.model.dag import ITEM_MACRO, Dag
from dagsmith.model.helpers import BUILT_IN_FILTERS
from dagsmith.registry.context import CALLBACK_NAMES, DATE_FILTERS, EXACT_SUCCESSORS, MACRO_ARGUMENTS
from dagsmith.registry.members import OWNERS, members_of
from dagsmith.registry.targets import Target
from dagsmith.registry.versions import upgrade_advice

if TYPE_CHECKING:
    from dagsmith.jinja.facts import Facts, Use

_EXAMPLE = 'tasks: [{task_id: greet, operator: BashOperator, bash_command: "echo {{ %s }}"}]'

RENDER_FAILED = rule.error(
    "render-failed",
    """`dagsmith render` found that a template raises an error for this date and these params, as it would in
    Airflow, or that it goes beyond the sandbox's limits on access, time or size.""",
)
TEMPLATE_SYNTAX = rule.error(
    "template-syntax",
    """Airflow loads a DAG with a broken template, and the task fails when it runs. `{{`, `{%` and `{#` always open
    Jinja, even in a shell's `${#list}` or in another tool's template.""",
    bad='tasks: [{task_id: greet, operator: BashOperator, bash_command: "echo {{ run_id }"}]',
    good=_EXAMPLE % "run_id",
)
UNKNOWN_FILTER = rule.error(
    "unknown-filter",
    "A template may use Jinja's filters and tests, Airflow's date filters, `quote`, and `user_defined_filters`.",
    bad=_EXAMPLE % "run_id | uper",
    good=_EXAMPLE % "run_id | upper",
    fixable=True,
)

_RAW = "if it is not meant as Jinja, put it between `{% raw %}` and `{% endraw %}`"


@dag_check
def templates_parse(dag: Dag, report: Report) -> None:
    for each in rendered(dag):
        if each.facts.error and not settings_of(dag).may_allow(each.facts.error.name):
            _report_syntax(each, *each.facts.error, settings_of(dag), report)


def _report_syntax(each: Rendered, said: str, line: int, settings: Settings, report: Report) -> None:
    text, opening = each.template.text, ""
    absent = {tag: name for name, known in EXTENSIONS.items() if name not in settings.extensions for tag in known.tags}
    if "end of comment" in said:
        said, advice, opening = "`{#` opens a comment that is never closed", _RAW, "{#"
    elif (tag := re.search(r"unknown tag '(\w+)'", said)) and tag[1] in absent:
        said, needed = f"`{{% {tag[1]} %}}` needs an extension", ", ".join((*settings.extensions, absent[tag[1]]))
        advice = f"write `jinja_environment_kwargs: {{extensions: [{needed}]}}` under `dag`"
    elif "is outside a loop" in said:
        advice = "move it into a `{% for %}`, with no macro or call block in between"
    elif re.search(r"nests? more than|nested too deeply", said):
        advice = "keep parts of it in `{% set %}` or in macros"
    elif block := re.search(r"needs to be closed is '(\w+)'", said):
        said, advice = f"a `{{% {block[1]} %}}` is never closed", f"add `{{% end{block[1]} %}}`"
    else:
        said = said.replace("end of print statement", "}}").replace("end of statement block", "%}").rstrip(".")
        advice = f"correct the expression, and close `{{{{` with `}}}}`; {_RAW}"
        opening = "{{" if "end of template" in said else ""
    line = text.count("\n", 0, text.rfind(opening)) + 1 if opening and opening in text else line
    span = each.template.place(line).find(opening)
    report.add(TEMPLATE_SYNTAX, span, f"Jinja cannot read this: {said}", advice, severity=each.doubt)


@dag_check
def filters_exist(dag: Dag, report: Report) -> None:
    own = user_defined(dag, "filters")
    if own is None or (settings := settings_of(dag)).has_unknown_extensions:
        return
    for each in rendered(dag):
        jinja = environment_for(each.template.text, settings)
        for name, line in each.facts.filters:
            if name not in jinja.filters and name not in DATE_FILTERS and name not in own:
                known = (*jinja.filters, *DATE_FILTERS, *BUILT_IN_FILTERS, *own)
                _report_unknown("filter", name, line, known, own, each, report)
        for name, line in each.facts.tests:
            if name not in jinja.tests:
                _report_unknown("test", name, line, tuple(jinja.tests), (), each, report)


def _report_unknown(
    what: str, name: str, line: int, known: Collection[str], own: Collection[str], each: Rendered, report: Report
) -> None:
    span = locate(each.template, line, rf"(?:\||\b(?:filter|is|not)\s|[(,]\s*['\"])\s*(?P<word>{re.escape(name)})\b")
    advice = "define it under `user_defined_filters`" if what == "filter" else "use one of Jinja's"
    message, fixable = f"there is no {what} `{name}`", span.text == name
    report.unknown(UNKNOWN_FILTER, span, message, name, known, advice, severity=each.doubt, fixable=fixable, chosen=own)


UNKNOWN_NAME = rule.error(
    "unknown-name",
    """A template sees Airflow's context and the DAG's `user_defined_macros`. Any other name fails the task, unless
    the template guards it with `| default(...)` or `is defined`. A name that is set inside a `for`, a `with` or a
    macro ends with that block. An imported file sees the context only if it is imported `with context`.""",
    bad=_EXAMPLE % "runid",
    good=_EXAMPLE % "run_id",
    fixable=True,
)
REMOVED_NAME = rule.error(
    "removed-name",
    "The name belongs to another Airflow version. The DAG loads, and the task fails when it runs.",
    bad=_EXAMPLE % "dag_run.execution_date",
    good=_EXAMPLE % "dag_run.logical_date",
)
_ON_AIRFLOW_2 = _EXAMPLE + "\n# file: dagsmith.yaml\nairflow: 2"
DEPRECATED_NAME = rule.hint(
    "deprecated-name",
    "The name works on Airflow 2, and is gone from Airflow 3.",
    bad=_ON_AIRFLOW_2 % "execution_date",
    good=_ON_AIRFLOW_2 % "logical_date",
)

_MODULES = {
    "datetime": "datetime:datetime",
    "timedelta": "datetime:timedelta",
    "time": "time",
    "uuid": "uuid",
    "json": "json",
}


@dag_check
def names_are_defined(dag: Dag, report: Report) -> None:
    macros, context = user_defined(dag, "macros"), dag.target.context
    if macros is None or not (settings := settings_of(dag)).is_strict:
        return
    for each in rendered(dag):
        for use in each.unguarded(1):
            name = use.path[0]
            in_context = name in context.names or (each.in_callback and name in CALLBACK_NAMES)
            if use.set_later:
                _report_out_of_scope(each, use, dag, report)
            elif not in_context and name in environment(settings).globals:
                continue
            elif in_context and not each.has_context:
                _report_out_of_scope(each, use, dag, report)
            elif name in context.absent or name in context.deprecated:
                _report_other_version(each, use, 0, dag, report)
            elif not in_context and any(name in facts.assigned for facts in _facts_of_task(each, dag)):
                _report_out_of_scope(each, use, dag, report)
            elif not in_context:
                _report_name(each, use, set(macros), dag, report)
        for use in each.unguarded(2):
            if ".".join(use.path[:2]) not in context.absent:
                _check_attribute(each, use, dag, report)
            elif not use.fallback:
                _report_other_version(each, use, 1, dag, report)


def _facts_of_task(each: Rendered, dag: Dag) -> "list[Facts]":
    return [other.facts for other in rendered(dag) if other.task is each.task]


def _report_out_of_scope(each: Rendered, use: "Use", dag: Dag, report: Report) -> None:
    """Report a name that is defined somewhere, but not where it is used."""
    from dagsmith.jinja.facts import macros_in_use

    if use.macro not in macros_in_use(_facts_of_task(each, dag)):  # a shared file's macro, perhaps for another DAG
        return
    name, severity = use.path[0], each.doubt
    if use.set_later:
        message = f"`{name}` is used before the `{{% set %}}` that defines it"
        advice = "set it first, or give the later one another name"
    elif each.has_context or name in each.facts.assigned:
        message = f"`{name}` is not set at this point"
        advice = "set it first, outside any `for`, `with` or macro; to keep a value from a loop, use `namespace()`"
    else:
        message = f"this file is imported or included without the context, so it has no `{name}`"
        advice = "end the tag that names this file with `with context`; a macro can also take the value as an argument"
        severity = Severity.WARNING if use.conditional else severity
    report.add(UNKNOWN_NAME, each.place(use), message, advice, severity=severity)


def _report_name(each: Rendered, use: "Use", macros: set[str], dag: Dag, report: Report) -> None:
    name, context = use.path[0], dag.target.context
    span, message = each.place(use), f"a template has no `{name}`"
    if _is_too_new(each, use, 0, dag, report):
        return
    mapping = each.task.group_mapping
    is_item = mapping is not None and name in mapping.names
    if meant := f"{ITEM_MACRO}('{name}')" if is_item else _qualified(name, each, dag):
        report.add(UNKNOWN_NAME, span, message, f"did you mean `{meant}`?", severity=each.doubt, suggestion=meant)
        return
    if name == ITEM_MACRO and mapping is None and f"{ITEM_MACRO}(" in each.template.text:
        advice = "move the task into a group that has `expand`, or take an `$output` from that group"
        message = f"only a task inside a mapped group has `{ITEM_MACRO}`"
        report.add(UNKNOWN_NAME, span, message, advice, severity=each.doubt)
        return
    advice = "define it under `user_defined_macros`, or put the text in `{% raw %}...{% endraw %}`"
    known = sorted(context.names - context.deprecated.keys() | macros)
    fixable = each.may_correct(span, name)
    report.unknown(
        UNKNOWN_NAME, span, message, name, known, advice, severity=each.doubt, fixable=fixable, chosen=macros
    )


def _is_too_new(each: Rendered, use: "Use", step: int, dag: Dag, report: Report) -> bool:
    """Report a name that only a newer Airflow has, and return whether it is one."""
    name = ".".join(use.path[: step + 1])
    owner, _, member = name.partition(".")

    def has_it(target: Target) -> bool:
        return member in members_of(owner, target) if member and owner in OWNERS else target.context.has(name)

    if advice := upgrade_advice(has_it, dag.target):
        report.add(REMOVED_NAME, each.place(use, step), f"{dag.target} has no `{name}`", advice, severity=each.doubt)
    return advice is not None


def _qualified(name: str, each: Rendered, dag: Dag) -> str | None:
    """Return the full name that a bare one may stand for, such as `params.region` for `region`."""
    if name in (dag.params_of(each.task) or ()):
        return f"params.{name}"
    if name.startswith("VAR__"):
        return f"${{{name}}}"
    if name in dag.target.context.macros:
        return f"macros.{name}"
    return {"dag_id": "dag.dag_id", "task_id": "task.task_id"}.get(name)


def _check_attribute(each: Rendered, use: "Use", dag: Dag, report: Report) -> None:
    step, known = _members(each, use, dag)
    if not known and (meant := _meant_for_task(each, use, dag)):
        message = f"`task` is the operator, which has no `{use.path[1]}`"
        report.add(UNKNOWN_NAME, each.place(use, 1), message, f"write `{meant}`", severity=Severity.WARNING)
    if known and (word := use.path[step]) not in known and use.path[: step + 1] not in each.guarded:
        if use.fallback and use.path[0] in OWNERS:  # written for several versions
            return
        if _is_too_new(each, use, step, dag, report):
            return
        span, message = each.place(use, step), f"`{'.'.join(use.path[:step])}` has no `{word}`"
        advice = f"write `var.value.{word}`" if use.path[0] == "var" else f"use {listed(known)}"
        if use.path[0] in OWNERS and word in dag.target.context.names - dag.target.context.deprecated.keys():
            advice, known = f"write `{word}` alone", ()
        elif use.path[0] in OWNERS and use.path[0] != "dag_run":
            advice = f"use one of the attributes that it has on {dag.target}"
        fixable = span.text == word
        report.unknown(UNKNOWN_NAME, span, message, word, known, advice, severity=each.doubt, fixable=fixable)


def _meant_for_task(each: Rendered, use: "Use", dag: Dag) -> str | None:
    """Return what was meant by an attribute of `task` that belongs to the task instance or to the run."""
    (owner, name), signature = use.path[:2], each.task.signature
    if owner != "task" or use.fallback or not (signature and each.task.has_airflows_class):
        return None
    if name in members_of(owner, dag.target) or name in _own_members(each):
        return None
    if name in ("id", "name", "task_name"):
        return "task.task_id"
    return name if name in dag.target.context.names else f"ti.{name}" if name in members_of("ti", dag.target) else None


def _members(each: Rendered, use: "Use", dag: Dag) -> tuple[int, Collection[str]]:
    """Return the step of the path that we can check, and the names that are valid there."""
    (owner, name), context = use.path[:2], dag.target.context
    if owner == "var":
        return 1, ("value", "json", "get")
    if owner in OWNERS and not name.startswith("_"):
        members = members_of(owner, dag.target)
        if name in members:
            return 1, ()
        if owner == "task":  # its class may set any attribute, so only a slip of the hand is certain
            known = (*members, *_own_members(each))
            return 1, known if each.task.signature and obvious_match(name, known) else ()
        return 1, context.run_attributes if owner == "dag_run" and not obvious_match(name, members) else members
    if owner == "macros" and name in _MODULES and len(use.path) > 2:
        return 2, [each for each in dir(resolve_name(_MODULES[name])) if not each.startswith("_")]
    if owner == "macros" and (len(use.path) == 2 or obvious_match(name, context.macros)):  # else a plugin's
        return 1, context.macros
    return 1, ()


def _own_members(each: Rendered) -> tuple[str, ...]:
    signature = each.task.signature
    return (*signature.arguments, *signature.template_fields) if signature else ()


def _report_other_version(each: Rendered, use: "Use", step: int, dag: Dag, report: Report) -> None:
    name, context = ".".join(use.path[: step + 1]), dag.target.context
    span = each.place(use, step)
    whole = replace(span, start=max(0, span.end - len(name)))
    span = whole if whole.text == name else span
    successor = context.absent.get(name) or context.deprecated.get(name)
    advice = f"write `{successor}`" if successor else "remove it; a run's own settings are in `dag_run.conf`"
    if name.startswith("prev_") and "success" not in name:
        advice += ", if the DAG is daily"
    if name.startswith("next_") and dag.schedule.has_empty_intervals:  # the run would end where it starts
        advice += f", and {how_to_get_a_period(dag.schedule)}"
    elif name.startswith("next_") and name in context.deprecated and not dag.schedule.custom:
        advice += "; on Airflow 3 that needs `data_interval: true` under `dag`"
    fix = Edit(span, successor) if successor and name in EXACT_SUCCESSORS and span.text == name else None
    if name in context.absent:
        message = f"{dag.target} has no `{name}`"
        report.add(REMOVED_NAME, span, message, advice, fix=None if each.doubt else fix, severity=each.doubt)
    else:
        report.add(DEPRECATED_NAME, span, f"`{name}` is gone from Airflow 3", advice, fix=fix)


MACRO_CALL = rule.error(
    "macro-call",
    "The macro or method does not take these arguments, or is never called, so the task fails or gets the wrong text.",
    bad=_EXAMPLE % "macros.timedelta(months=1)",
    good=_EXAMPLE % "macros.timedelta(days=30)",
)
VARIABLE_DEFAULT = rule.warning(
    "variable-default",
    "Reading a missing Airflow Variable fails the task before `| default` or `is defined` can act.",
    bad=_EXAMPLE % "var.value.region | default('eu')",
    good=_EXAMPLE % "var.value.get('region', 'eu')",
)


@dag_check
def calls_get_their_arguments(dag: Dag, report: Report) -> None:
    """Check a call by its signature, since its arguments or its object may be ones that only a run has."""
    for each, use in uses_of(dag, "macros", *OWNERS):
        owner, name = use.path[0], ".".join(use.path[1:])
        takes = (MACRO_ARGUMENTS if owner == "macros" else members_of(owner, dag.target)).get(name)
        if takes is None or (owner == "task" and name in _own_members(each)):
            continue
        if use.printed and owner != "macros":
            message, advice = f"`{owner}.{name}` is a method, and it is not called", f"write `{owner}.{name}(...)`"
            report.add(MACRO_CALL, each.place(use, 1), message, advice, severity=each.doubt)
        elif use.arguments and owner != "task":  # a task's class may have its own method of that name
            (positional, named), signature = use.arguments, _signature(takes)
            try:
                signature.bind(*range(positional), **dict.fromkeys(named))
            except TypeError:
                wrong = next((word for word in named if word not in signature.parameters), "")
                meant = closest(wrong, signature.parameters)
                shown = re.sub(r"=(?=,|$)", "=...", takes)
                advice = f"did you mean `{meant}`?" if meant else f"it takes `({shown})`"
                if name.endswith("timedelta") and wrong in ("month", "months", "year", "years"):
                    call = f"macros.dateutil.relativedelta.relativedelta({wrong.removesuffix('s')}s=...)"
                    advice = f"months and years differ in length, so write `{call}`"
                is_unknown = wrong and "**" not in takes
                problem = f"has no argument `{wrong}`" if is_unknown else "cannot be called like this"
                message = f"`{owner}.{name}` {problem}"
                report.add(MACRO_CALL, each.place(use, 1), message, advice, severity=each.doubt)


@cache
def _signature(takes: str) -> Signature:
    parameters = []
    for at, word in enumerate(words := takes.split(", ") if takes else []):
        name, equals, _ = word.lstrip("*").partition("=")
        is_after_star = any(each.startswith("*") for each in words[:at])
        by_name = Parameter.KEYWORD_ONLY if is_after_star else Parameter.POSITIONAL_OR_KEYWORD
        kind = (by_name, Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)[word.count("*")]
        # Python allows no required argument after an optional one, but a decorator that supplies `session` does.
        is_optional = equals or (kind is Parameter.POSITIONAL_OR_KEYWORD and "=" in "".join(words[:at]))
        if name:
            parameters.append(Parameter(name, kind, default=None if is_optional else Parameter.empty))
    return Signature(parameters)


@dag_check
def variables_have_real_defaults(dag: Dag, report: Report) -> None:
    for each, use in uses_of(dag, "var"):
        if len(use.path) == 3 and use.filter in ("default", "d", "defined"):
            message = f"this fails if there is no Variable `{use.path[2]}`"
            advice = f"write `var.{use.path[1]}.get('{use.path[2]}', ...)`"
            report.add(VARIABLE_DEFAULT, each.place(use, 2), message, advice)
