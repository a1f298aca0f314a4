"""DAG settings that Airflow refuses together."""

from datetime import datetime

from dagsmith.checks import dag_check
from dagsmith.diagnostics import Note, Report, rule
from dagsmith.model.dag import Dag
from dagsmith.model.values import Call, Import, Invalid, Items, Literal, Text, entries_of, is_true, number_of
from dagsmith.schemas.params import INVALID_PARAM, check_override
from dagsmith.source.shapes import CONFLICTING_FIELDS

MISSING_START_DATE = rule.error(
    "missing-start-date",
    "Airflow 2 needs a `start_date` on every scheduled DAG, and Airflow 3 on one that catches up.",
    bad="dag: {dag_id: orders, schedule: 0 6 * * *, catchup: true}",
    good="dag: {dag_id: orders, schedule: 0 6 * * *, catchup: true, start_date: 2026-01-01}",
)

_RULES_THAT_FAIL_FAST = ("all_success", "all_done_setup_success")


@dag_check
def has_start_date(dag: Dag, report: Report) -> None:
    if dag.schedule.is_manual or isinstance(dag.schedule.custom, Invalid) or dag.setting("start_date"):
        return
    catchup, advice = dag.arguments["catchup"], "add a fixed day under `dag`, as in `start_date: 2026-01-01`"
    if is_true(catchup):
        report.add(MISSING_START_DATE, catchup.span, "catching up needs a `start_date`", advice)
    elif dag.target.schedule_needs_start_date:
        report.add(MISSING_START_DATE, dag.schedule.span, f"on {dag.target} a schedule needs a `start_date`", advice)


@dag_check
def ends_after_start(dag: Dag, report: Report) -> None:
    match dag.setting("start_date"), dag.setting("end_date"):
        case Literal(datetime() as first) as start, Literal(datetime() as last) as end if last < first:
            message, notes = (
                "`end_date` is before `start_date`, so nothing would run",
                [Note("the start", start.span)],
            )
            report.add(CONFLICTING_FIELDS, end.span, message, "correct one of the dates", notes=notes)


@dag_check
def continuous_runs_singly(dag: Dag, report: Report) -> None:
    limit = dag.arguments["max_active_runs"]
    if dag.schedule.keyword == "@continuous" and (number_of(limit) or 0) > 1:
        report.add(CONFLICTING_FIELDS, limit.span, "a `@continuous` DAG has one run at a time", "set it to 1")


@dag_check
def scheduled_params_have_defaults(dag: Dag, report: Report) -> None:
    if dag.schedule.is_manual:
        return
    for name, param in entries_of(dag.arguments.get("params")).items():
        match param:
            case Call(Import(attribute="Param"), (), keywords) if "default" not in keywords:
                message = f"the param `{name}` has no default, and this DAG has a schedule"
                report.add(INVALID_PARAM, param.span, message, "add `default: ...`")


@dag_check
def task_params_fit_the_dags(dag: Dag, report: Report) -> None:
    declared = entries_of(dag.arguments.get("params"))
    for params in (each for task in dag.tasks.values() for each in task.every("params")):
        for name, value in entries_of(params).items():
            check_override(declared.get(name), value, dag.target, report)


@dag_check
def run_types_fit_the_schedule(dag: Dag, report: Report) -> None:
    allowed, schedule = dag.arguments.get("allowed_run_types"), dag.schedule
    needed = "scheduled" if schedule.is_timed else "asset_triggered" if schedule.assets else "manual"
    if isinstance(allowed, Items) and allowed.items and schedule.known and Text(needed) not in allowed.items:
        report.add(CONFLICTING_FIELDS, allowed.span, f"this DAG's schedule makes `{needed}` runs", f"add `{needed}`")


@dag_check
def fail_fast_allows_trigger_rules(dag: Dag, report: Report) -> None:
    for name in ("fail_fast", "fail_stop"):
        if not is_true(dag.arguments.get(name)):
            continue
        for task in dag.tasks.values():
            trigger_rule = task.get("trigger_rule")
            if isinstance(trigger_rule, Text) and trigger_rule.text not in _RULES_THAT_FAIL_FAST:
                message = f"a DAG that fails fast cannot have the trigger rule `{trigger_rule.text}`"
                notes = [Note("it fails fast", dag.arguments[name].span)]
                report.add(CONFLICTING_FIELDS, trigger_rule.span, message, "remove one of the two", notes=notes)
