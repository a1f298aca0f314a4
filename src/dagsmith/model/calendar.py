"""The instants at which a cron schedule fires, as Airflow computes them, clock changes included."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from dagsmith.model.schedule import PRESETS

YEAR = timedelta(days=366)


@lru_cache(maxsize=64)
def fire_times(cron: str, zone: ZoneInfo, first: date, last: date) -> tuple[int, ...]:
    """Seconds since the epoch, in order, for the local days from `first` to `last`. Five fields only."""
    fields = PRESETS.get(cron, cron).split()
    if len(fields) != 5:
        return ()
    clock = _seconds_into_day(fields[0], fields[1])
    times: list[int] = []
    for day in _days(" ".join(fields[2:]), first, last):
        midnight = datetime.combine(day, time(), zone)
        if midnight.utcoffset() == (midnight + timedelta(days=1)).replace(fold=1).utcoffset():
            start = int(midnight.timestamp())
            times += [start + seconds for seconds in clock]
        else:
            times += sorted(set(_across_a_clock_change(midnight, clock, every_hour=fields[1] == "*")))
    return tuple(times)


def _across_a_clock_change(midnight: datetime, clock: tuple[int, ...], *, every_hour: bool) -> Iterator[int]:
    """A time that the clock skips is moved on. Of one that it repeats, only an hourly schedule takes both."""
    for seconds in clock:
        wall = midnight + timedelta(seconds=seconds)
        first, second = int(wall.timestamp()), int(wall.replace(fold=1).timestamp())
        yield max(first, second)
        if every_hour and first < second:
            yield first


@lru_cache(maxsize=256)
def _seconds_into_day(minutes: str, hours: str) -> tuple[int, ...]:
    from croniter import croniter

    expanded = croniter(f"{minutes} {hours} * * *").expanded
    each_minute, each_hour = ([each for each in values if isinstance(each, int)] for values in expanded[:2])
    return tuple(hour * 3600 + minute * 60 for hour in each_hour or range(24) for minute in each_minute or range(60))


@lru_cache(maxsize=256)
def _days(fields: str, first: date, last: date) -> tuple[date, ...]:
    if fields == "* * *":
        return tuple(first + timedelta(days=number) for number in range((last - first).days + 1))
    from croniter import croniter_range

    moments = croniter_range(datetime.combine(first, time()), datetime.combine(last, time()), f"0 0 {fields}")
    return tuple(moment.date() for moment in moments)


def changes_day_in_utc(cron: str, zone: ZoneInfo) -> bool:
    today = date.today()
    times = fire_times(cron, zone, today, today + YEAR)
    return any(datetime.fromtimestamp(each, zone).day != datetime.fromtimestamp(each, UTC).day for each in times)
