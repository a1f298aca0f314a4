"""Why a task came to nothing, where Airflow's own words would leave the author guessing."""

from __future__ import annotations

import re
import shlex
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Set

# Only what was raised: Airflow also logs the look-ups that fall back on a default.
_UNDEFINED = (
    ("Variable", "AIRFLOW_VAR_{}=VALUE", r"(?m)^[\w.]*Error: .*Variable (\S+) (?:not found|does not exist)"),
    ("connection", "AIRFLOW_CONN_{}=URI", r"(?m)^[\w.]*NotFoundException: The conn_id `(.+)` isn't defined"),
)
_MOST_NAMES = 5


def why_failed(task: Any, log: str, not_run: Set[str]) -> str:
    for kind, variable, pattern in _UNDEFINED:
        if names := re.findall(pattern, log):
            option = shlex.quote(variable.format(names[-1].upper()))
            return f"the run has no {kind} `{names[-1]}`; give it one with --pass-env {option}"
    missing = _upstream_among(task, not_run)
    return f"it comes after {missing}, which did not run and so made nothing" if missing else ""


def why_blocked(task: Any, absent: Set[str]) -> str:
    missing = _upstream_among(task, absent)
    cause = f"it waits for {missing}, which this run lacks" if missing else "its conditions are never met"
    return f"{cause}, so Airflow fails the run"


def why_no_instance(task: Any) -> str:
    limits = (
        f"{name} {getattr(task, name).isoformat()}"
        for name in ("start_date", "end_date")
        if getattr(task, name)
    )
    return f"the date is outside its limits: {', '.join(limits)}"


def _upstream_among(task: Any, names: Set[str]) -> str:
    found = sorted(task.get_flat_relative_ids(upstream=True) & names)
    return ", ".join(f"`{each}`" for each in found[:_MOST_NAMES])
