"""Checks Jinja that relies on a date or a period that the DAG's runs do not have."""

from collections import defaultdict
from collections.abc import Iterator

from dagsmith.checks import dag_check
from dagsmith.checks.jinja_uses import holding, locate, rendered, uses_of
from dagsmith.diagnostics import Note, Report, Severity, Span, rule
from dagsmith.model.dag import Dag, JinjaTemplate
from dagsmith.model.schedule import Schedule
from dagsmith.regex import regex
from dagsmith.registry.context import DATE_FILTERS

NO_LOGICAL_DATE = rule.warning(
    "no-logical-date",
    """On Airflow 3 a partitioned run and a run that an asset starts have no date, nor need one that is triggered. Then
    `ds`, `ts`, `logical_date` and the data interval are undefined. It is an error if no scheduled run has a date.""",
    bad='tasks: [{task_id: load, operator: BashOperator, bash_command: "load {{ ds }}"}]',
    good="""
    tasks:
      - task_id: load
        operator: BashOperator
        bash_command: load {{ (dag_run.logical_date or dag_run.run_after) | ds }}
    """,
)
DS_IS_UTC = rule.warning(
    "ds-is-utc",
    "`ds` is the day in UTC, whatever the DAG's time zone. At 06:00 in Tokyo that is the day before.",
    bad="""
    dag: {dag_id: orders, schedule: 0 6 * * *, timezone: Asia/Tokyo, start_date: 2026-01-01}
    tasks: [{task_id: load, operator: BashOperator, bash_command: "load {{ ds }}"}]
    """,
    good="""
    dag: {dag_id: orders, schedule: 0 6 * * *, timezone: Asia/Tokyo, start_date: 2026-01-01}
    tasks:
      - task_id: load
        operator: BashOperator
        bash_command: load {{ logical_date.in_timezone('Asia/Tokyo') | ds }}
    """,
)

_ANY_RUN = "(dag_run.logical_date or dag_run.run_after)"
_START, _END = "data_interval_start", "data_interval_end"


def instead_of_a_date(dag: Dag) -> str:
    """Return advice for a partitioned DAG that uses a date."""
    has_dates = dag.schedule.assets is None and not dag.schedule.is_manual and dag.target.context.has("partition_date")
    return "use `dag_run.partition_key`" + (", or `dag_run.partition_date` for its time" if has_dates else "")


@dag_check
def runs_have_a_date(dag: Dag, report: Report) -> None:
    schedule, need_a_date = dag.schedule, dag.target.context.need_a_date
    if not (schedule.is_manual or schedule.undated_runs):
        return
    always = schedule.is_never_dated
    runs = f"{schedule.undated_runs} has no date" if schedule.undated_runs else "a triggered run may have no date"
    notes = [Note("the schedule", schedule.span)] if schedule.undated_runs else []
    with_an_end = {each.task.id for each, _ in uses_of(dag, _END)}
    for each, use in uses_of(dag, *need_a_date):
        if any(path[0] in need_a_date for path in each.guarded) or ("dag_run", "logical_date") in each.facts.tested:
            continue
        name = use.path[0]
        spelling = f" | {name}" if name in DATE_FILTERS else ""
        advice = f"write `{_ANY_RUN}{spelling}`"
        if schedule.partitioned:
            advice = instead_of_a_date(dag)
        elif name != _END and each.task.id in with_an_end:
            count_back = f"count back from the end, as in `({_ANY_RUN} - macros.timedelta(days=1)){spelling}`"
            advice = count_back if name == _START else f"{advice}; if this starts a period, {count_back}"
        severity = Severity.ERROR if always and not (each.doubt or each.depends_on_the_run) else None
        message = f"on {dag.target} {runs}, and then `{name}` is undefined"
        report.add(NO_LOGICAL_DATE, each.place(use), message, advice, notes=notes, severity=severity)


NO_PARTITION = rule.warning(
    "no-partition",
    "Only the runs of a partitioned DAG have a partition. In any other run its key is None, and prints as `None`.",
    bad="""
    dag: {dag_id: orders, schedule: 0 6 * * *}
    tasks: [{task_id: load, operator: BashOperator, bash_command: "load {{ dag_run.partition_key }}"}]
    """,
    good="""
    dag: {dag_id: orders, schedule: {cron: 0 6 * * *, partitioned: true}}
    tasks: [{task_id: load, operator: BashOperator, bash_command: "load {{ dag_run.partition_key }}"}]
    """,
)
_PRINTS = regex(r"\{\{-?\s*([\w.]+)\s*(?:\|\s*(?:ds|ts)\w*\s*)?-?\}\}")


def _printed(dag: Dag, *names: str) -> Iterator[tuple[str, Span]]:
    """Yield each place where a tag prints one of these names, at most through a date filter."""
    for each in holding(dag, *names):
        if not each.facts.has_statements:
            printed = {*_PRINTS.findall(each.template.text)}.intersection(names)
            for use in each.free:
                if (name := ".".join(use.path)) in printed and dag.target.context.has(name):
                    printed.remove(name)
                    yield name, each.place(use)


@dag_check
def runs_have_a_partition(dag: Dag, report: Report) -> None:
    schedule = dag.schedule
    if schedule.partitioned or schedule.is_manual or not schedule.known:
        return
    for name, span in _printed(
        dag, "partition_key", "partition_date", "dag_run.partition_key", "dag_run.partition_date"
    ):
        message, notes = f"this DAG is not partitioned, so `{name}` is None", [Note("the schedule", schedule.span)]
        report.add(NO_PARTITION, span, message, "add `partitioned: true` to the schedule", notes=notes)


@dag_check
def printed_dates_exist(dag: Dag, report: Report) -> None:
    if not (dag.target.context.need_a_date and dag.schedule.is_never_dated):
        return
    advice = instead_of_a_date(dag) if dag.schedule.partitioned else f"write `{_ANY_RUN}`"
    for name, span in _printed(dag, *(f"dag_run.{each}" for each in ("logical_date", _START, _END))):
        report.add(NO_LOGICAL_DATE, span, f"{dag.schedule.undated_runs} has no date, so `{name}` is None", advice)


@dag_check
def ds_is_the_local_day(dag: Dag, report: Report) -> None:
    uses = uses_of(dag, "ds", "ds_nodash")
    if not uses or dag.timezone.key == "UTC" or dag.schedule.partitioned:
        return
    from dagsmith.model.calendar import changes_day_in_utc

    if changes_day_in_utc(dag.schedule.cron, dag.timezone):
        notes = [Note("the schedule", dag.schedule.span), Note("its time zone", dag.timezone_span)]
        for each, use in uses:
            name, zone = use.path[0], dag.timezone.key
            message = f"`{name}` is the day in UTC, which at this DAG's hours is not always the day in {zone}"
            advice = f"for the local day, write `logical_date.in_timezone('{zone}') | {name}`"
            report.add(DS_IS_UTC, each.place(use), message, advice, notes=notes)


_EXAMPLE = """
    dag: {dag_id: orders, schedule: 0 6 * * *, start_date: 2026-01-01%s}
    tasks:
      - task_id: load
        operator: BashOperator
        bash_command: load --from {{ data_interval_start }} --to {{ data_interval_end }}
    """
EMPTY_TIME_WINDOW = rule.error(
    "empty-time-window",
    """Without `data_interval: true`, a run on Airflow 3 covers no period: `data_interval_start`, `logical_date` and
    `data_interval_end` are all the moment at which it fires. A query between them selects nothing, and succeeds.""",
    bad=_EXAMPLE % "",
    good=_EXAMPLE % ", data_interval: true",
)

_STARTS = (_START, "logical_date", "execution_date", *DATE_FILTERS)
_SELECTS_BY_INTERVAL = "GCSTimeSpanFileTransformOperator"  # the providers' other classes read one end at most


def how_to_get_a_period(schedule: Schedule) -> str:
    """Return advice for a DAG whose data interval has no length."""
    if schedule.cron or schedule.every:
        return "set `data_interval: true` under `dag`"
    if schedule.custom:
        return "use a timetable with data intervals, or give a trigger timetable an `interval`"
    return "give the DAG a cron schedule and `data_interval: true`"


@dag_check
def windows_have_a_length(dag: Dag, report: Report) -> None:
    if not dag.schedule.has_empty_intervals:
        return
    for task in dag.tasks_of(_SELECTS_BY_INTERVAL):
        message = f"`{task.name}` takes the files of its run's data interval, and this DAG's runs cover no period"
        severity = Severity.WARNING if dag.schedule.is_manual else None
        report.add(EMPTY_TIME_WINDOW, task.span, message, how_to_get_a_period(dag.schedule), severity=severity)
    by_task = defaultdict(list)
    for each in rendered(dag):
        if not (each.facts.error or each.in_callback):
            by_task[each.task.id].append(each)
    for templates in by_task.values():
        names = {step for each in templates for use in each.free for step in use.path[:2]}
        if _END in names and not names.isdisjoint(_STARTS):
            _check_window([each.template for each in templates], dag, report)


def _check_window(templates: list[JinjaTemplate], dag: Dag, report: Report) -> None:
    from dagsmith.jinja.time_windows import empty_window

    if (window := empty_window(templates)) is None:
        return
    start, end, is_sure = window
    span, end_span = (locate(date.template, date.line, rf"(?<!\w)(?P<word>{date.name})(?!\w)") for date in (start, end))
    same = "is the day of" if start.name.startswith("ds") else "is the same moment as"
    message = f"in this DAG's runs `{start.name}` {same} `{_END}`, so there is no period between them"
    advice = (
        f"{how_to_get_a_period(dag.schedule)}, so that a run covers the period that just ended and `ds` is its start;"
        f" or count back from the end, as in `{_END} - macros.timedelta(days=1)`"
    )
    places = {"the other end": end_span, "the schedule": dag.schedule.span}
    notes = [Note(label, at) for label, at in places.items() if at.is_written and not at.same_line(span)]
    # Whoever triggers a run through the API can give it a period.
    is_error = is_sure and start.template.surely_rendered and not dag.schedule.is_manual
    report.add(EMPTY_TIME_WINDOW, span, message, advice, notes=notes, severity=None if is_error else Severity.WARNING)
