"""Names that exist, used in a way that fails."""

from inspect import Parameter, Signature

from dagsmith.checks import dag_check
from dagsmith.checks._templates import rendered
from dagsmith.diagnostics import Report, rule
from dagsmith.model.dag import Dag
from dagsmith.registry.context import DATE_FILTERS, MACRO_ARGUMENTS

_EXAMPLE = 'tasks: [{task_id: greet, operator: BashOperator, bash_command: "echo {{ %s }}"}]'

DATE_IS_TEXT = rule.error(
    "date-is-text",
    "`ds`, `ts` and their variants are text. Date filters and attributes need a date, such as `logical_date`.",
    bad=_EXAMPLE % "ds | ds_nodash",
    good=_EXAMPLE % "logical_date | ds_nodash",
)
MACRO_CALL = rule.error(
    "macro-call",
    "The macro does not take these arguments, so the task fails when it runs.",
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
def text_is_not_used_as_a_date(dag: Dag, report: Report) -> None:
    for each in rendered(dag):
        for use in (use for use in each.free if use.path[0] in DATE_FILTERS):
            name, *steps = use.path
            if steps and not hasattr(str, steps[0]) and use.path[:2] not in each.guarded:
                instead = f"logical_date.{steps[0]}"
            elif not steps and use.filter in DATE_FILTERS:
                instead = f"logical_date | {use.filter}"
            else:
                continue
            message, advice = f"`{name}` is text, not a date", f"write `{instead}`"
            report.add(DATE_IS_TEXT, each.place(use, len(steps[:1])), message, advice, severity=each.doubt)


@dag_check
def macros_get_their_arguments(dag: Dag, report: Report) -> None:
    for each in rendered(dag):
        for use in each.free:
            if use.path[0] == "macros" and use.arguments and (name := ".".join(use.path[1:])) in MACRO_ARGUMENTS:
                takes, (positional, named) = MACRO_ARGUMENTS[name], use.arguments
                try:
                    _signature(takes).bind(*range(positional), **dict.fromkeys(named))
                except TypeError:
                    message, advice = f"`macros.{name}` cannot be called like this", f"it takes `({takes})`"
                    report.add(MACRO_CALL, each.place(use, 1), message, advice, severity=each.doubt)


def _signature(takes: str) -> Signature:
    parts = (each.partition("=") for each in takes.split(", "))
    kind = Parameter.POSITIONAL_OR_KEYWORD
    return Signature([Parameter(name, kind, default=default or Parameter.empty) for name, _, default in parts])


@dag_check
def variables_have_real_defaults(dag: Dag, report: Report) -> None:
    for each in rendered(dag):
        for use in each.free:
            if use.path[0] == "var" and len(use.path) == 3 and use.filter in ("default", "d", "defined"):
                message = f"this fails if there is no Variable `{use.path[2]}`"
                advice = f"write `var.{use.path[1]}.get('{use.path[2]}', ...)`"
                report.add(VARIABLE_DEFAULT, each.place(use, 2), message, advice)
