"""Sensors that look for a run of a date that the other DAG does not have."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from dagsmith.checks import Reports, project_check
from dagsmith.checks.waits import by_id
from dagsmith.diagnostics import Note, Problem, rule
from dagsmith.model.calendar import YEAR, fire_times
from dagsmith.model.schedule import duration_in_words
from dagsmith.model.summary import Summary, Tie

_EXAMPLE = """
    dag: {dag_id: orders, schedule: 30 6 * * *, start_date: 2026-01-01}
    tasks: [{task_id: wait_for_raw, operator: ExternalTaskSensor, external_dag_id: raw, timeout: 5m%s}]
    # file: raw.yaml
    dag: {dag_id: raw, schedule: 0 5 * * *, start_date: 2026-01-01}
    """
DATES_DO_NOT_MATCH = rule.warning(
    "dates-do-not-match",
    """ExternalTaskSensor looks for the run whose logical date is exactly its own, less `execution_delta`. DagSmith
    compares the next year of both schedules, clock changes included.""",
    bad=_EXAMPLE % "",
    good=_EXAMPLE % ", execution_delta: 1h30m",
)

_LAST_DAY = date(9000, 1, 1)
_LONGEST_DELTA = timedelta(days=5 * 366)


class _Clock(NamedTuple):
    cron: str
    zone: ZoneInfo
    data_interval: bool


@project_check
def awaited_runs_exist(summaries: Sequence[Summary], reports: Reports) -> None:
    dags = by_id(summaries)
    triggered = {tie.dag.text for summary in summaries for tie in summary.ties if tie.triggers}
    for summary in summaries:
        for tie in summary.ties:
            other = dags.get(tie.dag.text)
            is_comparable = not tie.triggers and tie.delta is not None and tie.dag.text not in triggered
            if other and is_comparable and (finding := _judge(tie, summary, other)):
                span = tie.delta_span or tie.dag.span
                places = {"the sensor": tie.span, "the other DAG's schedule": other.schedule.span}
                notes = [Note(label, at) for label, at in places.items() if at.is_written and not at.same_line(span)]
                reports(summary).add(DATES_DO_NOT_MATCH, span, *finding, notes=notes)


def _judge(tie: Tie, own: Summary, other: Summary) -> Problem | None:
    mine, theirs = own.schedule, other.schedule
    if not (mine.known and theirs.known) or mine.is_manual or abs(tie.delta or 0) > _LONGEST_DELTA.total_seconds():
        return None
    if not theirs.is_timed or not mine.is_timed:
        untimed = own if theirs.is_timed else other
        message = f"`{untimed.id}` does not run by the clock, so the two DAGs' dates will hardly ever be equal"
        return Problem(message, "link them with an asset or a trigger, or pick the run with `execution_date_fn`")
    first = max([date.today(), *(each.start.date() for each in (own, other) if each.start)])
    if other.end and other.end.date() < min(first, _LAST_DAY) + YEAR and _outlasts(tie, own, other.end):
        message = f"`{other.id}` has no runs after its `end_date`, {other.end:%Y-%m-%d}, and this sensor goes on"
        return Problem(message, "end this DAG or the sensor then too, or move that `end_date`")
    clocks = (_Clock(each.schedule.cron, each.timezone, each.schedule.data_interval) for each in (own, other))
    return _compare(*clocks, int(tie.delta or 0), tie.timeout, other.id, min(first, _LAST_DAY))


def _outlasts(tie: Tie, own: Summary, other_end: datetime) -> bool:
    ends = [each.timestamp() for each in (tie.end, own.end) if each]
    return not ends or min(ends) - (tie.delta or 0) - other_end.timestamp() >= timedelta(days=1).total_seconds()


@lru_cache(maxsize=1024)
def _compare(own: _Clock, other: _Clock, delta: int, timeout: float | None, name: str, first: date) -> Problem | None:
    if own == other and not delta:
        return None
    margin = YEAR * (1 + abs(delta) // int(YEAR.total_seconds()) + bool(delta))
    mine = fire_times(own.cron, own.zone, first, first + YEAR)
    theirs = fire_times(other.cron, other.zone, first - margin, first + YEAR + margin)
    if not mine or not theirs:
        return None
    exist = set(theirs)
    missed = [each for each in mine if each - delta not in exist]
    if not missed:
        return _too_late(own, other, mine, theirs, delta, timeout, name)
    if len(missed) == len(mine):
        message = f"`{name}` never has a run of the date that this sensor looks for"
    else:
        example = f"{datetime.fromtimestamp(missed[0], own.zone):%Y-%m-%d %H:%M}"
        message = f"`{name}` only sometimes has a run of the date that this sensor looks for; not for {example}"
    return Problem(message, _advice(mine, theirs, exist, same_zone=own.zone == other.zone))


def _advice(mine: tuple[int, ...], theirs: tuple[int, ...], exist: set[int], *, same_zone: bool) -> str:
    gaps = sorted({each - theirs[at - 1] for each in mine if (at := bisect_right(theirs, each))})
    for gap in gaps[:50]:
        if all(each - gap in exist for each in mine):
            return f"set `execution_delta: {duration_in_words(gap)}`" if gap else "remove `execution_delta`"
    usual = max(gaps[:50], key=lambda gap: sum(each - gap in exist for each in mine), default=0)
    nearest = f"no single `execution_delta` fits all year (`{duration_in_words(usual)}` comes nearest)"
    return f"{nearest}; {'' if same_zone else 'give both DAGs one time zone, or '}use `execution_date_fn`"


def _too_late(
    own: _Clock,
    other: _Clock,
    mine: tuple[int, ...],
    theirs: tuple[int, ...],
    delta: int,
    timeout: float | None,
    name: str,
) -> Problem | None:
    """A run that is dated by its period starts only when the period ends."""
    starts = zip(mine, mine[own.data_interval :], strict=False)
    their_starts = dict(zip(theirs, theirs[other.data_interval :], strict=False))
    lag = max((their_starts.get(dated - delta, start) - start for dated, start in starts), default=0)
    if timeout is None or lag <= timeout:
        return None
    message = f"that run of `{name}` starts up to {duration_in_words(lag)} after this one, so the sensor times out"
    return Problem(
        message, "wait for an earlier run with `execution_delta`, or give both DAGs the same `data_interval`"
    )
