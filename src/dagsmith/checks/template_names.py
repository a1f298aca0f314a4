"""Names that a template's context does not hold."""

import datetime
import json
import time
import uuid
from collections.abc import Collection

from dagsmith.checks import dag_check
from dagsmith.checks._templates import Rendered, jinja_option, keys_of, rendered
from dagsmith.diagnostics import Edit, Report, rule
from dagsmith.diagnostics.suggest import certain, listed
from dagsmith.model.dag import Dag
from dagsmith.model.values import is_given
from dagsmith.registry.context import CALLBACK_NAMES, EXACT_SUCCESSORS, MACROS

UNKNOWN_NAME = rule.error(
    "unknown-name",
    """A template sees Airflow's context and the DAG's `user_defined_macros`. Any other name fails the task, unless
    the template guards it with `| default(...)` or `is defined`.""",
    bad='tasks: [{task_id: greet, operator: BashOperator, bash_command: "echo {{ runid }}"}]',
    good='tasks: [{task_id: greet, operator: BashOperator, bash_command: "echo {{ run_id }}"}]',
)
REMOVED_NAME = rule.error(
    "removed-name",
    "The name belongs to the other Airflow version. The DAG loads, and the task fails when it runs.",
    bad='tasks: [{task_id: greet, operator: BashOperator, bash_command: "echo {{ dag_run.execution_date }}"}]',
    good='tasks: [{task_id: greet, operator: BashOperator, bash_command: "echo {{ dag_run.logical_date }}"}]',
)
DEPRECATED_NAME = rule.hint(
    "deprecated-name",
    "The name works on Airflow 2, and is gone from Airflow 3.",
    bad="""
    tasks: [{task_id: greet, operator: BashOperator, bash_command: "echo {{ execution_date }}"}]
    # file: dagsmith.yaml
    airflow: 2
    """,
    good="""
    tasks: [{task_id: greet, operator: BashOperator, bash_command: "echo {{ logical_date }}"}]
    # file: dagsmith.yaml
    airflow: 2
    """,
)

_JINJA_GLOBALS = frozenset(("range", "dict", "lipsum", "cycler", "joiner", "namespace"))
_MODULES = {
    "datetime": datetime.datetime,
    "timedelta": datetime.timedelta,
    "time": time,
    "uuid": uuid,
    "json": json,
}


@dag_check
def names_are_defined(dag: Dag, report: Report) -> None:
    macros, context = keys_of(dag.arguments.get("user_defined_macros")), dag.target.context
    if macros is None or is_given(dag.arguments.get("template_undefined")) or jinja_option(dag, "undefined"):
        return
    for each in rendered(dag):
        in_callback = each.template.argument.endswith("_callback")
        for use in each.unguarded(1):
            name = use.path[0]
            if name in context.absent or name in context.deprecated:
                _report_other_version(each, use.path[:1], use.line, dag, report)
            elif (
                name not in context.names
                and name not in _JINJA_GLOBALS
                and not (in_callback and name in CALLBACK_NAMES)
            ):
                span, message = each.place(use), f"a template has no `{name}`"
                if meant := _qualified(name, each, dag):
                    report.add(UNKNOWN_NAME, span, message, f"did you mean `{meant}`?", severity=each.doubt)
                else:
                    advice = (
                        "define it under `user_defined_macros`, or put the text in `{% raw %}...{% endraw %}`"
                    )
                    known = sorted(context.names - context.deprecated.keys() | macros)
                    report.unknown(UNKNOWN_NAME, span, message, name, known, advice, severity=each.doubt)
        _check_attributes(each, dag, report)


def _qualified(name: str, each: Rendered, dag: Dag) -> str | None:
    if name in (dag.params_of(each.task) or ()):
        return f"params.{name}"
    if name.startswith("VAR__"):
        return f"${{{name}}}"
    return (
        f"macros.{name}" if name in MACROS else {"dag_id": "dag.dag_id", "task_id": "task.task_id"}.get(name)
    )


def _check_attributes(each: Rendered, dag: Dag, report: Report) -> None:
    context = dag.target.context
    for use in each.unguarded(2):
        owner, name = use.path[:2]
        step = 1
        known: Collection[str] = ()
        if f"{owner}.{name}" in context.absent:
            if not use.fallback:
                _report_other_version(each, use.path[:2], use.line, dag, report)
        elif owner == "var":
            known = ("value", "json", "get")
        elif owner == "dag_run" and certain(name, context.run_attributes):
            known = context.run_attributes
        elif owner == "macros" and name in _MODULES and len(use.path) > 2:
            step, known = 2, [each for each in dir(_MODULES[name]) if not each.startswith("_")]
        elif owner == "macros" and (len(use.path) == 2 or certain(name, MACROS)):  # else a plugin's
            known = MACROS
        if known and use.path[step] not in known:
            message = f"`{'.'.join(use.path[:step])}` has no `{use.path[step]}`"
            advice = f"write `var.value.{name}`" if owner == "var" else f"use {listed(known)}"
            report.unknown(
                UNKNOWN_NAME,
                each.place(use, step),
                message,
                use.path[step],
                known,
                advice,
                severity=each.doubt,
            )


def _report_other_version(each: Rendered, path: tuple[str, ...], line: int, dag: Dag, report: Report) -> None:
    name, context = ".".join(path), dag.target.context
    span = each.template.place(line, name)
    successor = context.absent.get(name) or context.deprecated.get(name)
    advice = f"write `{successor}`" if successor else "remove it; a run's own settings are in `dag_run.conf`"
    if name.startswith("prev_") and "success" not in name:
        advice += ", if the DAG is daily"
    fix = Edit(span, successor) if successor and name in EXACT_SUCCESSORS and span.text == name else None
    if name in context.absent:
        report.add(REMOVED_NAME, span, f"{dag.target} has no `{name}`", advice, fix=fix, severity=each.doubt)
    else:
        report.add(DEPRECATED_NAME, span, f"`{name}` is gone from Airflow 3", advice, fix=fix)
