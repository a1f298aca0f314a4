"""The times at which a schedule fires, compared with Airflow's timetables, and the checks that compare two of them."""

import random
from bisect import bisect_right
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import product
from zoneinfo import ZoneInfo

import pytest

import dagsmith
from dagsmith.checks.on_demand.waits import _by_gap
from dagsmith.model.calendar import _clock, fire_minutes, fire_times, latest_run, next_runs, run_from

# Clock changes of 2026. Santiago's and Havana's are at midnight, Lord Howe's is half an hour, and Troll's two hours.
CHANGES = {
    "Europe/Berlin": ((3, 29), (10, 25)),
    "America/New_York": ((3, 8), (11, 1)),
    "America/Santiago": ((4, 5), (9, 6)),
    "America/Havana": ((3, 8), (11, 1)),
    "Australia/Lord_Howe": ((4, 5), (10, 4)),
    "Antarctica/Troll": ((3, 29), (10, 25)),
    "Asia/Kolkata": ((3, 29),),
}
DAYS = [(zone, date(2026, *each)) for zone, days in CHANGES.items() for each in days]
KNOWN = ("0 */1 * * *", "0 0-23 * * *", "*/30 1,2 * * *", "30 2 * * *", "0 0 * * *", "0 * * * 1", "0 6 1,L * 1")
SKIPPED = ("*/20 1-3 * * *", "10,50 0,2 * * *", "0 2 * * *", "0 */2 * * *", "0 6 * * *")
SPRING = """
    dag: {dag_id: a, schedule: "*/30 1,2 * * *", timezone: Europe/Berlin, data_interval: true, start_date: 2026-01-01}
    tasks: [{task_id: a, operator: EmptyOperator}]
"""
FIELDS = (
    ("0", "15", "45", "*/30", "*/20", "10,50", "59"),
    ("*", "*/1", "0-23", "*,5", "0", "1", "2", "3", "23", "1,2", "1-3", "*/2", "22-2", "0,23"),
    ("*", "*", "*", "*/2", "1-10"),
    ("*",),
    ("*", "*", "*", "0", "6", "1", "1-5", "0,6"),
)
RUNS = """
    from airflow import DAG
    from airflow.timetables.base import TimeRestriction
    from airflow.timetables.interval import CronDataIntervalTimetable
    from airflow.timetables.trigger import CronTriggerTimetable
    import pendulum

    def between(cron, zone, first, last):
        timetable, previous = CronTriggerTimetable(cron, timezone=zone), None
        limits = TimeRestriction(pendulum.from_timestamp(first), pendulum.from_timestamp(last), catchup=True)
        while run := timetable.next_dagrun_info(last_automated_data_interval=previous, restriction=limits):
            previous = run.data_interval
            yield int(run.run_after.timestamp())

    def intervals(cron, zone, first, last):
        timetable, previous = CronDataIntervalTimetable(cron, zone), None
        limits = TimeRestriction(pendulum.from_timestamp(first), pendulum.from_timestamp(last), catchup=True)
        while run := timetable.next_dagrun_info(last_automated_data_interval=previous, restriction=limits):
            if previous and run.data_interval.start <= previous.start:
                yield "repeats"
                return
            previous = run.data_interval
            yield [int(each.timestamp()) for each in (timetable._get_prev(previous.start), *previous)]

    dag = DAG("times", schedule=None, user_defined_macros={"between": between, "intervals": intervals})
"""


def cases(count):
    rng = random.Random(1)
    drawn = [(" ".join(map(rng.choice, FIELDS)), rng.choice(DAYS)) for _ in range(count)]
    return [(cron, *day) for cron, day in (*product(KNOWN, DAYS), ("* 0-3 * * 0", DAYS[0]), *drawn)]


def test_schedules_fire_when_airflows_do(airflow, project):
    ours = {}
    for cron, zone, day in cases(50):
        before = timedelta(days=2 if cron.endswith("* * *") else 8)
        if times := fire_times(cron, ZoneInfo(zone), day - before, day + timedelta(days=1)):
            ours[cron, zone, times[0], times[-1]] = times
    project.write({"dags/times.py": RUNS})
    real = airflow.evaluate(project.dags, [f"list(dag.user_defined_macros['between']{each})" for each in ours])
    differences = {
        case[:2]: [(str(datetime.fromtimestamp(each, UTC)), each in theirs) for each in sorted(different)]
        for case, theirs in zip(ours, real, strict=True)
        if (different := set(theirs) ^ set(ours[case]))
    }
    assert differences == {}


def test_data_intervals_are_airflows(airflow, project):
    ours = {}
    for cron, name, day in (*cases(20), *((cron, *day) for cron, day in product(SKIPPED, DAYS))):
        # Airflow leaves out a first run that comes just before a skipped time, so the span starts earlier.
        span = ZoneInfo(name), day - timedelta(days=2 if cron.endswith("* * *") else 8), day + timedelta(days=1)
        clock = _clock(cron, *span)
        if clock.every_hour and (name == "Australia/Lord_Howe" or not cron.endswith("* * *")):
            continue  # Airflow can step back here, and repeat a run
        if times := fire_times(cron, *span, data_interval=True):
            ours[cron, name, times[0], times[-1]] = [[clock.before(each), each, clock.after(each)] for each in times]
    project.write({"dags/times.py": RUNS})
    real = airflow.evaluate(project.dags, [f"list(dag.user_defined_macros['intervals']{each})" for each in ours])
    assert [case for case, theirs in zip(ours, real, strict=True) if theirs != ours[case]] == []


def test_an_interval_can_end_before_the_next_one_starts(project):
    project.write({"a.yaml": SPRING})
    (dag,) = dagsmith.compile_paths([project.path / "a.yaml"], dagsmith.Options()).dags
    before, end, dated = (datetime(2026, 3, 29, *each, tzinfo=UTC) for each in ((0, 30), (1, 0), (1, 30)))
    run = latest_run(dag, end)
    assert (run.interval, run.next) == ((before, end), dated)
    assert run_from(dag, end).logical_date == dated
    assert next_runs(dag, before)[:2] == [end, datetime(2026, 3, 29, 23, tzinfo=UTC)]
    assert next_runs(dag, end)[0] == datetime(2026, 3, 29, 23, tzinfo=UTC)


@pytest.mark.parametrize("data_interval", [False, True])
def test_the_times_do_not_depend_on_where_the_span_starts_or_on_their_form(data_interval):
    times, minutes = (partial(each, data_interval=data_interval) for each in (fire_times, fire_minutes))
    for cron, name, day in cases(150):
        zone, week = ZoneInfo(name), timedelta(days=7)
        whole = times(cron, zone, day - week, day + week)
        halves = (day - week, day), (day + timedelta(days=1), day + week)
        assert tuple(each for half in halves for each in times(cron, zone, *half)) == whole
        origin = int(datetime(2026, 2, 1, tzinfo=UTC).timestamp())
        assert minutes(cron, zone, day - week, day + week, origin) == sum(1 << (t - origin) // 60 for t in whole)


@pytest.mark.parametrize("seed", range(20))
def test_runs_are_grouped_by_the_gap_to_the_latest_mark(seed):
    rng = random.Random(seed)
    runs, marks = (sorted(rng.sample(range(3000), rng.choice((1, 5, 200)))) for _ in range(2))
    expected = {}
    for run in (each for each in runs if each >= marks[0]):
        gap = run - marks[bisect_right(marks, run) - 1]
        expected[gap] = expected.get(gap, 0) | 1 << run
    assert list(_by_gap(*(sum(1 << each for each in side) for side in (runs, marks)))) == sorted(expected.items())
