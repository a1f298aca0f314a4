"""A schedule as the argument that Airflow's DAG takes."""

from dagsmith.model.schedule import Schedule
from dagsmith.model.values import Call, Literal, Text, Value
from dagsmith.schemas.readers.base import Reading


def timetable(schedule: Schedule, reading: Reading) -> Value:
    """Named outright: for a bare cron string, a site setting picks the meaning and `start_date` the zone."""
    if schedule.cron:
        kind = "CronDataIntervalTimetable" if schedule.data_interval else "CronTriggerTimetable"
        return Call(reading.airflow(kind), (Text(schedule.cron),), {"timezone": Text(reading.timezone.key)})
    return Text(schedule.keyword) if schedule.keyword else Literal(None)
