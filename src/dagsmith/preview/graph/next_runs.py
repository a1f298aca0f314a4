"""When a DAG's schedule will next start it."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from dagsmith.model.calendar import YEAR, fire_times
from dagsmith.model.dag import Dag
from dagsmith.model.values import Literal, is_true, moment_of

COUNT = 5
# The longest holds enough of the rarest day, 29 February.
_WINDOWS = (timedelta(days=7), timedelta(days=200), 6 * YEAR, 29 * YEAR)

Run = tuple[datetime, datetime]  # its logical date, and when it starts


def next_runs(dag: Dag, now: datetime) -> list[datetime] | None:
    """In the DAG's zone. None where the spec alone does not tell."""
    bounds = (dag.setting("start_date"), dag.setting("end_date"))
    if not all(each is None or isinstance(each, Literal) for each in bounds):
        return None
    schedule, start = dag.schedule, _instant(dag, "start_date")
    if schedule.cron and len(schedule.cron.split()) <= 5:
        return next_cron_runs(dag, now)
    if schedule.every and start and is_true(dag.arguments.get("catchup")):
        return _starts(_by_period(schedule.every, start, now, covers=schedule.data_interval), dag)
    return None


def next_cron_runs(dag: Dag, now: datetime) -> list[datetime]:
    """Between those of the DAG's dates that are known. Empty for any other kind of schedule."""
    return _starts(_by_cron(dag, _instant(dag, "start_date"), now), dag)


def runs_once_unpaused(dag: Dag, now: datetime) -> list[datetime]:
    """Of a period that does not catch up. Empty with data intervals, which Airflow's versions align differently."""
    every, start = dag.schedule.every, max(now, _instant(dag, "start_date") or now)
    if not every or dag.schedule.data_interval or is_true(dag.arguments.get("catchup")):
        return []
    return _starts(_by_period(every, start, start - timedelta.resolution, covers=False), dag)


def _starts(runs: Iterable[Run], dag: Dag) -> list[datetime]:
    end = _instant(dag, "end_date")
    return [begins.astimezone(dag.timezone) for date, begins in runs if end is None or date <= end][:COUNT]


def _instant(dag: Dag, name: str) -> datetime | None:
    moment = moment_of(dag.setting(name))
    return moment and moment.replace(tzinfo=moment.tzinfo or dag.timezone).astimezone(UTC)


def _by_cron(dag: Dag, start: datetime | None, now: datetime) -> list[Run]:
    around, runs = max(now, start or now), []
    for window in (each for each in _WINDOWS if around.year + each.days // 365 < datetime.max.year):
        seconds = fire_times(dag.schedule.cron, dag.timezone, (around - window).date(), (around + window).date())
        times = [datetime.fromtimestamp(each, UTC) for each in seconds]
        every = pairwise(times) if dag.schedule.data_interval else zip(times, times, strict=True)
        runs = [(date, begins) for date, begins in every if begins > now and date >= (start or date)]
        if len(runs) >= COUNT and times[0] <= around:
            break
    return runs


def _by_period(every: timedelta, start: datetime, now: datetime, *, covers: bool) -> Iterator[Run]:
    """Only with `catchup` is a period counted from `start_date`, and not from the day that the DAG is unpaused."""
    first = max((now - start) // every + 1, int(covers))
    last = min(first + COUNT, (datetime.max.replace(tzinfo=UTC) - YEAR - start) // every)
    for number in range(first, last):
        yield start + (number - covers) * every, start + number * every
