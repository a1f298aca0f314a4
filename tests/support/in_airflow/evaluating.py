"""Evaluates a test's expressions against the loaded DAGs."""

from datetime import UTC, datetime, timedelta

from .loading import describe, sound_dags
from .plain import plain
from .rendering import rendered_on_schedule, rendered_task


def evaluate(folder, expressions, default_date):
    dags = sound_dags(folder)
    first = dags[min(dags)]

    def task(task_id, dag_id=None):
        return (dags[dag_id] if dag_id else first).get_task(task_id)

    def rendered(task_id, dag_id=None, dated=True, params=None, logical_date=default_date):
        return rendered_task(task(task_id, dag_id), dated=dated, params=params, logical_date=logical_date)

    names = {"dags": dags, "dag": first, "task": task, "rendered": rendered, "scheduled": rendered_on_schedule}
    names |= {"datetime": datetime, "timedelta": timedelta, "UTC": UTC}
    return [_value(expression, names) for expression in expressions]


def _value(expression, names):
    try:
        return plain(eval(expression, names))
    except Exception as error:
        raise RuntimeError(f"{expression} raised {describe(error)}") from error
