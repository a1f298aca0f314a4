"""Renders templates in the context that Airflow builds for a task of a manual run."""

from contextlib import contextmanager

import pendulum
from airflow.timetables.base import TimeRestriction

from .loading import describe, sound_dags
from .target import target


def render(folder, **options):
    fields, errors, skipped = {}, {}, set()
    for dag in sound_dags(folder).values():
        for task in dag.tasks:
            key = (dag.dag_id, task.task_id)
            if not all(map(_has_literal_first_item, _expansions(task))):
                skipped.add(key)
                continue
            try:
                done = rendered_task(task, **options)
                fields[key] = {name: getattr(done, name) for name in done.template_fields}
            except Exception as error:
                errors[key] = describe(error)
    return {"fields": fields, "errors": errors, "skipped": skipped}


def rendered_task(task, *, dated, params, logical_date):
    """A rendered copy of the task; of a mapped task, its first instance."""
    when = pendulum.instance(logical_date).in_timezone("UTC")
    with _params_restored(task):
        return target.render_task(
            task,
            map_index=0 if _expansions(task) else -1,
            run_id=f"manual__{when.replace(microsecond=123456).isoformat()}",  # real ones have the dot too
            when=when,
            dated=dated,
            conf=params or {},  # which is how a run overrides params
        )


def rendered_on_schedule(task, earliest, map_index=-1):
    """A rendered copy of the task, in the first run that the scheduler dates at or after a moment."""
    timetable, last = target.timetable_of(task.dag), None
    restriction = TimeRestriction(task.dag.start_date, None, catchup=True)
    while last is None or last.start < earliest:
        info = timetable.next_dagrun_info(last_automated_data_interval=last, restriction=restriction)
        last = info.data_interval
    run_id = target.scheduled_run_id(timetable, info)
    return target.render_task(
        task, map_index=map_index, run_id=run_id, when=info.logical_date, dated=True, conf={}, interval=last
    )


@contextmanager
def _params_restored(task):
    # Airflow writes a run's conf into the DAG's own Param objects, where the next rendering would find it.
    params = [owner.params.get_param(name) for owner in (task.dag, task) for name in owner.params]
    values = [param.value for param in params]
    try:
        yield
    finally:
        for param, value in zip(params, values, strict=True):
            param.value = value


def _expansions(task):
    inputs = [group._expand_input for group in task.iter_mapped_task_groups()]
    if hasattr(task, "partial_kwargs"):
        inputs.append(task._get_specified_expand_input())
    return [each.value for each in inputs]


def _has_literal_first_item(expansion):
    if isinstance(expansion, dict):  # expand(name=values)
        return all(isinstance(values, list | tuple | dict) and values for values in expansion.values())
    return isinstance(expansion, list) and bool(expansion) and isinstance(expansion[0], dict)
