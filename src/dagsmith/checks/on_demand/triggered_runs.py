"""Check the runs that a DAG starts: ids and dates that are already taken, and DAGs that start each other for ever."""

import re
from collections import defaultdict
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from dagsmith.checks import Reports
from dagsmith.checks.summary import Summary, by_id, may_repeat_a_run, named_assets
from dagsmith.diagnostics import Report, Severity, Span, rule
from dagsmith.diagnostics.suggest import quoted
from dagsmith.jinja.tags import blank_tags, has_jinja
from dagsmith.model.dag import Dag, Task
from dagsmith.model.values import Text, Value, entries_of, is_given, moment_of, text_of
from dagsmith.syntax.shapes import INVALID_VALUE

_EXAMPLE = "tasks: [{task_id: start, operator: TriggerDagRunOperator, trigger_dag_id: %s}]"
RUN_EXISTS = rule.warning(
    "run-exists",
    """A DAG can have only one run with a given id, and only one with a given logical date. A trigger that asks for the
    same one again fails with DagRunAlreadyExists. Before Airflow 3.3, ids that start
    with `scheduled__` are taken too.""",
    bad=_EXAMPLE % "mart, trigger_run_id: nightly",
    good=_EXAMPLE % "mart, trigger_run_id: 'nightly_{{ run_id }}'",
)
ENDLESS_RUNS = rule.warning(
    "endless-runs",
    """Each run starts another, through a trigger or an asset, and no branch, short circuit or sensor can stop that.
    For a DAG that should run again as soon as it ends, write `schedule: "@continuous"`.""",
    bad=_EXAMPLE % "orders",
    good=_EXAMPLE % "mart",
)

_NOUNS = {"trigger_run_id": "id", "logical_date": "date"}


def triggers_ask_for_new_runs(dag: Dag, report: Report) -> None:
    asked: dict[tuple[Value, str, Value], Task] = {}
    for task in dag.tasks_of("TriggerDagRunOperator"):
        if may_repeat_a_run(task):
            continue
        other = task.arguments.get("trigger_dag_id")
        for name, noun in _NOUNS.items():
            value = task.arguments.get(name)
            if not (isinstance(other, Text) and value and is_given(value)) or has_jinja(other.text):
                continue
            when = _when_repeated(value, task, dag)
            first = asked.setdefault((other, name, value), task)
            if not when and first is not task and _is_same_in_a_run(value) and _both_run(first, task, dag):
                when = f"as `{first.name}` does"
            if when:
                message = f"this asks for a run of `{other.text}` with the same {noun} {when}, and Airflow refuses that"
                advice = f"remove `{name}`, or add `reset_dag_run: true` to run the earlier one again"
                report.add(RUN_EXISTS, value.span, message, advice)


def run_ids_are_not_reserved(dag: Dag, report: Report) -> None:
    if not dag.target.triggers_start_manual_runs:
        return
    reserved = r"scheduled__|\{\{\s*(dag_run\.)?run_id\s*\}\}" if dag.schedule.is_timed else "scheduled__"
    for id in (each for task in dag.tasks_of("TriggerDagRunOperator") for each in task.texts("trigger_run_id")):
        if re.match(reserved, id.as_written):
            message = (
                f"this id starts with `scheduled__` in a scheduled run, and {dag.target} refuses that in a trigger"
            )
            report.add(RUN_EXISTS, id.span, message, "put a word of your own first, as in `from_{{ run_id }}`")


def run_ids_have_allowed_characters(dag: Dag, report: Report) -> None:
    for id in (each for task in dag.tasks_of("TriggerDagRunOperator") for each in task.texts("trigger_run_id")):
        if "{%" not in id.text and (found := re.search(r"[^A-Za-z0-9_.~:+-]", blank_tags(id.as_written))):
            message = f"Airflow refuses {quoted(found[0])} in a run id, unless your `allowed_run_id_pattern` has it"
            report.add(INVALID_VALUE, id.span, message, "write `_` in its place", severity=Severity.WARNING)


def _when_repeated(value: Value, task: Task, dag: Dag) -> str | None:
    text = text_of(value)
    if task.has_instances and _is_same_in_a_run(value):
        return "for each mapped item"
    if moment_of(value) or (text and not has_jinja(text)):
        return None if dag.schedule.keyword == "@once" else "every time"
    is_daily = text and not has_jinja(re.sub(r"\{\{\s*ds(_nodash)?\s*\}\}", "", text))
    return "in every run of a day" if is_daily and _runs_twice_a_day(dag) else None


def _is_same_in_a_run(value: Value) -> bool:
    run_wide = r"\{\{\s*(ds|ts|ds_nodash|ts_nodash|run_id|logical_date|data_interval_(start|end))\s*\}\}"
    return bool(moment_of(value)) or (isinstance(value, Text) and not has_jinja(re.sub(run_wide, "", value.text)))


def _runs_twice_a_day(dag: Dag) -> bool:
    if every := dag.schedule.every:
        return every.days < 1
    return any(re.search("[-*,/]", field) for field in dag.schedule.expression.split()[:2])


def _both_run(one: Task, other: Task, dag: Dag) -> bool:
    has_choices = any(task.is_branch or task.is_a("ShortCircuitOperator") for task in dag.tasks.values())
    return not has_choices and one.trigger_rule == other.trigger_rule == "all_success"


def triggers_avoid_scheduled_runs(summaries: Sequence[Summary], reports: Reports) -> None:
    dags = by_id(summaries)
    for own, link in ((each, link) for each in summaries for link in each.links if link.own_date):
        other = dags.get(link.dag.text)
        if other and own.schedule.cron and not other.schedule.partitioned and _clock(own) == _clock(other):
            message = f"`{other.id}` has the same schedule, so it makes a run of this date by itself"
            advice = f"remove the schedule of `{other.id}`, or wait for its run with ExternalTaskSensor"
            reports(own).add(RUN_EXISTS, link.own_date, message, advice)


def _clock(dag: Summary) -> tuple[str, str]:
    return dag.schedule.expression, dag.timezone.key


def runs_come_to_an_end(summaries: Sequence[Summary], reports: Reports) -> None:
    dags = {id: each for id, each in by_id(summaries).items() if each.runs_every_task}
    consumers, named = defaultdict(list), named_assets(summaries)
    for each in dags.values():
        # A task's code decides whether it updates an alias. And a mapper may refuse a key, or wait for more.
        is_sure = not entries_of(each.schedule.partitioned)
        if len(awaited := each.awaited_assets) == 1 and awaited[0].kind != "alias" and is_sure:
            consumers[awaited[0].key(each.target, named), bool(each.schedule.partitioned)].append(each.id)
    starts: dict[str, dict[str, Span]] = {}
    for id, each in dags.items():
        # Triggers that wait for each other are a deadlock, which has a rule of its own.
        started = {link.dag.text: link.dag.span for link in each.links if link.triggers and not link.waits}
        for asset in each.outlets:
            update = asset.key(each.target, named), bool(each.schedule.partitioned)
            started |= dict.fromkeys(consumers.get(update, ()), asset.span)
        if started:
            starts[id] = started
    while True:
        try:
            return TopologicalSorter(starts).prepare()
        except CycleError as error:
            route = error.args[1][::-1]
        message = f"these DAGs start each other without end: {' -> '.join(route)}"
        message = message if route[2:] else f"each run of `{route[0]}` starts another one, without end"
        advice = "correct this name, or put a branch or a short circuit before the task"
        reports(dags[route[0]]).add(ENDLESS_RUNS, starts[route[0]][route[1]], message, advice)
        for id in route:
            starts.pop(id, None)
