"""What differs between the Airflow versions, as one table each."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Target:
    major: int
    imports: Mapping[str, str]  # Airflow 3's name for a thing, to its dotted path here
    renamed: Mapping[str, str]  # an argument's other spelling, to the one to emit
    retired: Mapping[str, tuple[str, str]]  # what becomes of an argument, and what to do
    trigger_rules: tuple[str, ...]
    task_states: tuple[str, ...]
    data_intervals: bool  # whether a schedule dates its runs by their period, unless told otherwise
    schedule_needs_start_date: bool

    def locate(self, name: str) -> tuple[str, str]:
        """The module and the member to import."""
        module, _, member = self.imports[name].rpartition(".")
        return module, member

    def __str__(self) -> str:
        return f"Airflow {self.major}"


DAG_STATES = ("queued", "running", "success", "failed")
RENAMED_TRIGGER_RULES = {"dummy": "always", "none_failed_or_skipped": "none_failed_min_one_success"}

_TRIGGER_RULES = (
    *("all_success", "all_failed", "all_done", "all_done_setup_success", "all_skipped", "always"),
    *("one_success", "one_failed", "one_done", "none_failed", "none_skipped", "none_failed_min_one_success"),
)
_TASK_STATES = (
    *DAG_STATES,
    *("skipped", "upstream_failed", "removed", "scheduled", "restarting", "deferred"),
    *("up_for_retry", "up_for_reschedule"),
)
_RENAMED = {"concurrency": "max_active_tasks", "task_concurrency": "max_active_tis_per_dag"}

AIRFLOW_3 = Target(
    major=3,
    imports={
        name: f"airflow.sdk.{name}"
        for name in (
            *("DAG", "TaskGroup", "Param", "Label", "cross_downstream"),
            *("CronTriggerTimetable", "CronDataIntervalTimetable"),
        )
    },
    renamed=_RENAMED | {"fail_stop": "fail_fast"},
    retired={
        "sla": ("ignores", "remove it; `execution_timeout` or `dagrun_timeout` can bound the time"),
        "sla_miss_callback": ("ignores", "remove it; the DAG's `deadline` takes its place"),
        "email": ("deprecates", "send mail with an SmtpNotifier as `on_failure_callback`"),
    },
    trigger_rules=(*_TRIGGER_RULES, "all_done_min_one_success"),
    task_states=(*_TASK_STATES, "awaiting_input"),
    data_intervals=False,
    schedule_needs_start_date=False,
)

AIRFLOW_2 = Target(
    major=2,
    imports={
        "DAG": "airflow.DAG",
        "TaskGroup": "airflow.utils.task_group.TaskGroup",
        "Param": "airflow.models.param.Param",
        "Label": "airflow.utils.edgemodifier.Label",
        "cross_downstream": "airflow.models.baseoperator.cross_downstream",
        "CronTriggerTimetable": "airflow.timetables.trigger.CronTriggerTimetable",
        "CronDataIntervalTimetable": "airflow.timetables.interval.CronDataIntervalTimetable",
    },
    renamed=_RENAMED | {"fail_fast": "fail_stop"},
    retired={},
    trigger_rules=_TRIGGER_RULES,
    task_states=_TASK_STATES,
    data_intervals=True,
    schedule_needs_start_date=True,
)

TARGETS = {target.major: target for target in (AIRFLOW_3, AIRFLOW_2)}
