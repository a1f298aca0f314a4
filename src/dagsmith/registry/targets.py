"""What differs between the Airflow versions, as one table each."""

from collections.abc import Mapping

from msgspec import Struct

from dagsmith.registry.context import CONTEXT_2, CONTEXT_3, Context


class Target(Struct, frozen=True, eq=False):
    major: int
    imports: Mapping[str, str]  # Airflow 3's name for a thing, to its dotted path here
    renamed: Mapping[str, str]  # an argument's other spelling, to the one to emit
    retired: Mapping[str, tuple[str, str]]  # what becomes of an argument, and what to do
    trigger_rules: tuple[str, ...]
    task_states: tuple[str, ...]
    context: Context
    absent_modules: tuple[str, ...]
    read_when_parsed: Mapping[str, tuple[str, ...]]  # by class: template fields that cannot hold an XComArg
    assets_word: str
    assets_have_names: bool
    maps_with_sla: bool
    mapped_functions_get_all_defaults: bool  # even the keys of `default_args` that they do not take
    pools_are_keys: bool  # their names have the form of ids
    group_names_are_global: bool  # a nested group's own name may not be an earlier member's whole id
    checks_existence: bool  # whether ExternalTaskSensor honours `check_existence`
    data_intervals: bool  # whether a schedule dates its runs by their period, unless told otherwise
    schedule_needs_start_date: bool
    run_ids_take_two_dots: bool

    def locate(self, name: str) -> tuple[str, str]:
        """The module and the member to import."""
        module, _, member = self.imports[name].rpartition(".")
        return module, member

    def own_path(self, module: str, member: str) -> tuple[str, str]:
        """The other target's path for one of Airflow's names, as this target has it."""
        paths = {path: name for target in TARGETS.values() for name, path in target.imports.items()}
        name = paths.get(f"{module}.{member}")
        return self.locate(name) if name else (module, member)

    def __reduce__(self) -> tuple[object, ...]:
        return _target, (self.major,)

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
_READ_WHEN_PARSED: dict[str, tuple[str, ...]] = {
    "TriggerDagRunOperator": ("trigger_dag_id",),
    "ExternalTaskSensor": ("external_dag_id",),
    "BigQueryValueCheckOperator": ("pass_value",),
}

AIRFLOW_3 = Target(
    major=3,
    imports={
        name: f"airflow.sdk.{name}"
        for name in (
            *("DAG", "TaskGroup", "Param", "Label", "cross_downstream"),
            *("CronTriggerTimetable", "CronDataIntervalTimetable"),
            *("DeltaTriggerTimetable", "DeltaDataIntervalTimetable"),
            *("task", "Asset", "AssetAlias", "AssetAll", "AssetAny", "AssetOrTimeSchedule"),
        )
    }
    # The SDK's class is serialized without a field that the scheduler needs.
    | {"EventsTimetable": "airflow.timetables.events.EventsTimetable"},
    renamed=_RENAMED | {"fail_stop": "fail_fast"},
    retired={
        "sla": ("ignores", "remove it; `execution_timeout` or `dagrun_timeout` can bound the time"),
        "sla_miss_callback": ("ignores", "remove it; the DAG's `deadline` takes its place"),
        "email": ("deprecates", "send mail with an SmtpNotifier as `on_failure_callback`"),
    },
    trigger_rules=(*_TRIGGER_RULES, "all_done_min_one_success"),
    task_states=(*_TASK_STATES, "awaiting_input"),
    context=CONTEXT_3,
    absent_modules=("airflow.datasets", "airflow.timetables.datasets"),
    read_when_parsed=_READ_WHEN_PARSED,
    assets_word="assets",
    assets_have_names=True,
    maps_with_sla=True,
    mapped_functions_get_all_defaults=False,
    pools_are_keys=False,
    group_names_are_global=False,
    checks_existence=False,
    data_intervals=False,
    schedule_needs_start_date=False,
    run_ids_take_two_dots=False,
)

AIRFLOW_2 = Target(
    major=2,
    imports={
        "DAG": "airflow.DAG",
        "TaskGroup": "airflow.utils.task_group.TaskGroup",
        "Param": "airflow.models.param.Param",
        "Label": "airflow.utils.edgemodifier.Label",
        "cross_downstream": "airflow.models.baseoperator.cross_downstream",
        "task": "airflow.decorators.task",
        "Asset": "airflow.datasets.Dataset",
        "AssetAlias": "airflow.datasets.DatasetAlias",
        "AssetAll": "airflow.datasets.DatasetAll",
        "AssetAny": "airflow.datasets.DatasetAny",
        "AssetOrTimeSchedule": "airflow.timetables.datasets.DatasetOrTimeSchedule",
        "EventsTimetable": "airflow.timetables.events.EventsTimetable",
        "DeltaTriggerTimetable": "airflow.timetables.trigger.DeltaTriggerTimetable",
        "DeltaDataIntervalTimetable": "airflow.timetables.interval.DeltaDataIntervalTimetable",
        "CronTriggerTimetable": "airflow.timetables.trigger.CronTriggerTimetable",
        "CronDataIntervalTimetable": "airflow.timetables.interval.CronDataIntervalTimetable",
    },
    renamed=_RENAMED | {"fail_fast": "fail_stop"},
    retired={},
    trigger_rules=_TRIGGER_RULES,
    task_states=_TASK_STATES,
    context=CONTEXT_2,
    absent_modules=("airflow.sdk",),
    read_when_parsed=_READ_WHEN_PARSED
    | {
        "TriggerDagRunOperator": ("trigger_dag_id", "logical_date"),
        "GCSToGCSOperator": ("source_object", "source_objects"),
    },
    assets_word="datasets",
    assets_have_names=False,
    maps_with_sla=False,
    mapped_functions_get_all_defaults=True,
    pools_are_keys=True,
    group_names_are_global=True,
    checks_existence=True,
    data_intervals=True,
    schedule_needs_start_date=True,
    run_ids_take_two_dots=True,
)

TARGETS = {target.major: target for target in (AIRFLOW_3, AIRFLOW_2)}


def _target(major: int) -> Target:
    return TARGETS[major]
