"""The tasks that are not run, why, and what takes their place."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from airflow.models.taskmap import TaskMap
from airflow.utils.session import create_session

from .versions import XCom

if TYPE_CHECKING:
    from collections.abc import Mapping

# Even with real connections these would wait for ever: the run's database holds one DAG, and has no UI.
_NEVER = {
    "ExternalTaskSensor": "it waits for another DAG",
    "AssetEventSensor": "it waits for another DAG",
    "TriggerDagRunOperator": "it starts another DAG",
    "HITLOperator": "it waits for a person",
}
_CHOOSERS = {"SkipMixin", "BranchMixIn"}


def lineage(task: Any) -> set[str]:
    kind = task.operator_class if hasattr(task, "partial_kwargs") else type(task)
    return {each.__name__ for each in kind.__mro__}


def reasons_not_to_run(dag: Any, request: Mapping[str, Any]) -> dict[str, str]:
    reasons = {}
    for task in dag.tasks:
        treatment = request["treatments"].get(task.task_id, request["unseen"])
        if never := [_NEVER[name] for name in sorted(lineage(task) & _NEVER.keys())]:
            reasons[task.task_id] = never[0]
        elif treatment["action"] == "stand in":
            reasons[task.task_id] = treatment["reason"]
    _add_readers(request["pulls"], reasons)
    return {name: reason + _consequence(dag.task_dict[name]) for name, reason in reasons.items()}


def _add_readers(pulls: Mapping[str, list[str]], reasons: dict[str, str]) -> None:
    """A task that takes a missing output would act on `None`."""
    sources = {name: set(pulled) for name, pulled in pulls.items()}
    while found := {
        name: f"it needs the output of `{min(needed & reasons.keys())}`"
        for name, needed in sources.items()
        if name not in reasons and needed & reasons.keys()
    }:
        reasons.update(found)


def _consequence(task: Any) -> str:
    chooses = lineage(task) & _CHOOSERS and "BaseSensorOperator" not in lineage(task)
    return ", so every path after it is taken" if chooses else ""


def stand_in(instance: Any, task: Any) -> None:
    """Succeeds. A task that is mapped over its output gets one instance, or Airflow would fail it."""
    key = {name: getattr(instance, name) for name in ("dag_id", "task_id", "run_id", "map_index")}
    if any(True for _ in task.iter_mapped_dependants()):
        with create_session() as session:
            XCom.set(key="return_value", value=[None], session=session, **key)
            session.merge(TaskMap(length=1, keys=None, **key))
    instance.set_state("success")
