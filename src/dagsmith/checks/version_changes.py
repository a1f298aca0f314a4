"""Arguments that the target still takes, but that no longer do what they did."""

from dagsmith.checks import dag_check
from dagsmith.diagnostics import Report, rule
from dagsmith.model.dag import Dag
from dagsmith.model.values import is_given

RETIRED_ARGUMENT = rule.warning(
    "retired-argument",
    "Airflow 3 ignores SLAs, and is phasing out mail from a task's own arguments.",
    bad="default_args: {sla: 1h}",
    good="default_args: {execution_timeout: 1h}",
)


@dag_check
def arguments_are_current(dag: Dag, report: Report) -> None:
    for name, (fate, advice) in dag.target.retired.items():
        of_tasks = (task.get(name) for task in dag.tasks.values() if task.takes_base_argument(name))
        for value in (dag.setting(name), *of_tasks):
            if value and is_given(value):
                report.add(RETIRED_ARGUMENT, value.span, f"{dag.target} {fate} `{name}`", advice)
