"""Where we reach into `dag.test()`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from airflow.timetables.base import DataInterval

from .loading import tame
from .versions import RUN_MAKER, BaseOperator, MappedOperator

if TYPE_CHECKING:
    from collections.abc import Callable
    from datetime import datetime


def set_data_interval(start: datetime, end: datetime) -> None:
    """Left alone, it takes the period before the date, as for a run that somebody triggers."""
    module, name = RUN_MAKER
    make = getattr(module, name)

    def make_run(**arguments: Any) -> Any:
        due = {"run_after": end} if "run_after" in arguments else {}
        return make(**{**arguments, **due, "data_interval": DataInterval(start, end)})

    setattr(module, name, make_run)


def before_each_execution(prepare: Callable[[Any], None]) -> None:
    """Follows rendering: only then is a task, mapped or not, an operator with its final arguments."""
    for kind in (BaseOperator, MappedOperator):
        kind.render_template_fields = _followed_by(kind.render_template_fields, prepare)


def _followed_by(render: Any, prepare: Callable[[Any], None]) -> Any:
    def render_template_fields(task: Any, context: Any, jinja_env: Any = None) -> None:
        render(task, context, jinja_env)
        operator = context["task"] if isinstance(task, MappedOperator) else task
        tame(operator)  # unmapping applies default_args again
        prepare(operator)

    return render_template_fields
