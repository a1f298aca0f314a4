"""The run that `--date` stands for."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice

from croniter import croniter

from dagsmith.diagnostics.suggest import quoted
from dagsmith.model.calendar import fire_times
from dagsmith.model.dag import Dag
from dagsmith.model.schedule import PRESETS
from dagsmith.schemas.readers.times import moment_in

_WINDOWS = (2, 70, 800, 30_000)  # days; 29 February on a Monday takes the last
_YEARS = range(1900, 9000)


class BadRequest(Exception):
    """What was asked for does not fit the spec."""


@dataclass(frozen=True)
class Run:
    """All in UTC."""

    logical_date: datetime
    interval: tuple[datetime, datetime] | None  # None where the author's timetable decides
    is_scheduled: bool = True
    previous: datetime | None = None  # logical dates of the runs on either side
    next: datetime | None = None


def run_of(dag: Dag, date: str | None, now: datetime) -> Run:
    """The first run whose logical date is at or after `date`; with none, the latest that has started."""
    asked = None if date is None else _moment(date, dag)
    schedule, now = dag.schedule, now.astimezone(UTC).replace(microsecond=0)
    if len(_cron(dag).split()) == 5:
        return _cron_run(dag, asked or _fired(dag, now, backwards=True)[schedule.data_interval])
    if period := schedule.every:
        latest = now - (now - datetime.fromtimestamp(0, UTC)) % period - period * schedule.data_interval
        start = asked or latest
        return _between(dag, start - period, start, start + period)
    start = asked or now
    if schedule.custom or schedule.cron or schedule.keyword == "@continuous":
        return Run(start, None)
    return Run(start, (start, start), is_scheduled=schedule.is_timed)


def _cron(dag: Dag) -> str:
    return PRESETS.get(dag.schedule.cron, dag.schedule.cron)


def _moment(date: str, dag: Dag) -> datetime:
    moment = moment_in(date, dag.timezone)
    if moment is None or moment.year not in _YEARS:
        raise BadRequest(f"{quoted(date)} is not a date; write it as in `2026-01-31` or `2026-01-31T06:00`")
    return moment.astimezone(UTC)


def _cron_run(dag: Dag, earliest: datetime) -> Run:
    start, following = _fired(dag, earliest)
    # Looking back from a time that the clock skipped, Airflow finds that same run.
    is_moved = not croniter.match(_cron(dag), start.astimezone(dag.timezone).replace(tzinfo=None))
    return _between(dag, start if is_moved else _fired(dag, start, backwards=True)[1], start, following)


def _between(dag: Dag, previous: datetime, start: datetime, following: datetime) -> Run:
    return Run(start, (start, following if dag.schedule.data_interval else start), True, previous, following)


def _fired(dag: Dag, moment: datetime, *, backwards: bool = False) -> list[datetime]:
    """The two nearest times at which the schedule fires, from a moment on or back."""
    for days in _WINDOWS:
        if len(found := list(islice(_times(dag, moment, timedelta(days), backwards), 2))) == 2:
            return found
    raise BadRequest(f"`{dag.id}` has no run near {moment:%Y-%m-%d}")


def _times(dag: Dag, moment: datetime, window: timedelta, backwards: bool) -> Iterator[datetime]:
    day, at, margin = moment.date(), moment.timestamp(), timedelta(days=1)
    first, last = (day - window, day + margin) if backwards else (day - margin, day + window)
    times = sorted(set(fire_times(dag.schedule.cron, dag.timezone, first, last)), reverse=backwards)
    return (datetime.fromtimestamp(each, UTC) for each in times if (each <= at if backwards else each >= at))
