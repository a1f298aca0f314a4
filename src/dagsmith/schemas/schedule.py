"""Reading `dag.schedule`."""

from datetime import datetime
from functools import cache

from dagsmith.diagnostics import rule
from dagsmith.diagnostics.suggest import quoted
from dagsmith.model.schedule import KEYWORDS, PRESETS, Schedule
from dagsmith.model.values import Invalid, Value
from dagsmith.schemas.readers.base import Reader, Reading
from dagsmith.source.nodes import Scalar

INVALID_SCHEDULE = rule.error(
    "invalid-schedule",
    "Airflow could not load this schedule, or it would never fire.",
    bad="dag: {dag_id: orders, schedule: 6 30 * * *, start_date: 2026-01-01}",
    good="dag: {dag_id: orders, schedule: 30 6 * * *, start_date: 2026-01-01}",
)

_CRON_ADVICE = "write minute (0-59), hour (0-23), day, month and weekday, as in `30 6 * * 1-5`"
_FIELDS = ("minute", "hour", "day of the month", "month", "day of the week")


class ScheduleReader(Reader):
    expected = "a cron expression or a preset"
    advice = _CRON_ADVICE

    def scalar(self, node: Scalar, reading: Reading) -> Value:
        text = " ".join(node.text.split())
        folded = text.lower()
        if folded in ("none", "null"):
            return Schedule(span=node.span)
        if folded in KEYWORDS:
            return Schedule(keyword=folded, span=node.span)
        if folded in PRESETS:
            return Schedule(cron=folded, span=node.span)
        if " " not in text:
            message = f"{quoted(text)} is not a schedule"
            reading.report.unknown(
                INVALID_SCHEDULE, node.span, message, text, [*PRESETS, *KEYWORDS], _CRON_ADVICE
            )
        elif problem := _cron_problem(text):
            reading.report.add(INVALID_SCHEDULE, node.span, f"{quoted(text)} {problem}", _CRON_ADVICE)
        else:
            return Schedule(cron=text, span=node.span)
        return Invalid(span=node.span)


@cache
def _cron_problem(cron: str) -> str | None:
    from croniter import CroniterBadDateError, croniter

    fields = cron.split()
    if len(cron) > 1000 or not croniter.is_valid(cron):
        if len(fields) != len(_FIELDS) or len(cron) > 1000:
            return "is not a cron expression of five fields"
        alone = (
            " ".join(each if at == place else "*" for at, each in enumerate(fields)) for place in range(5)
        )
        wrong = [name for name, probe in zip(_FIELDS, alone, strict=True) if not croniter.is_valid(probe)]
        return f"has an invalid {' and '.join(wrong) or 'field'}"
    try:
        croniter(cron, datetime(2000, 1, 1)).get_next()
    except CroniterBadDateError:
        return "names a day that never comes"
    return None


SCHEDULE = ScheduleReader()
