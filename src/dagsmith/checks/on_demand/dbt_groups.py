"""Runs the checks on a DAG with dbt groups, whose settings reach hundreds of tasks."""

import re

from msgspec.structs import replace

from dagsmith.checks import check_dag
from dagsmith.checks.values import SUSPECT_VALUE
from dagsmith.diagnostics import Diagnostic, Report
from dagsmith.model.dag import Dag
from dagsmith.model.values import is_given, text_of

_IMAGE_SOURCES = ("image", "pod_template_file", "pod_template_dict", "full_pod_spec")


def check_once_per_group(dag: Dag, report: Report) -> None:
    """Join the findings at one place that differ only in which of a group's tasks they name."""
    groups = {name: task.dbt.group for task in dag.tasks.values() if task.dbt for name in (task.name, task.id)}

    def of_group(text: str) -> str:
        return re.sub(r"(?:(?<=`)|(?<=>> ))[\w.-]+(?=`| >>)", lambda found: groups.get(found[0], found[0]), text)

    check_dag(dag, found := Report([*report.diagnostics], report.guesses, report.wants_hints))
    _check_dbt_can_start(dag, found)
    alike: dict[object, list[Diagnostic]] = {}
    for each in found.diagnostics[len(report.diagnostics) :]:
        alike.setdefault((each.rule.name, each.span and each.span.place, of_group(each.message)), []).append(each)
    for same in alike.values():
        more = len({each.message for each in same}) - 1
        aside = f"the same is true of {more} more of the group's tasks"
        report.extend([replace(same[0], help=of_group(same[0].help), aside=aside)] if more else same)


def _check_dbt_can_start(dag: Dag, report: Report) -> None:
    """These are warnings, since a cluster policy may supply what is missing."""
    for task in dag.tasks.values():
        if not (task.dbt and (own := dag.groups[task.dbt.group].dbt) and (folder := own.facts.get("dbt.deployed_at"))):
            continue
        if task.class_name == "KubernetesPodOperator" and not any(is_given(task.get(each)) for each in _IMAGE_SOURCES):
            report.add(SUSPECT_VALUE, task.span, "the pod has no image", "add `image` to `run_with`")
        is_relative = (text_of(folder) or "/")[0] not in "/{"
        if is_relative and task.class_name == "BashOperator" and not is_given(task.get("cwd")):
            message = "`deployed_at` is a relative path, and each task starts in an empty temporary folder"
            report.add(SUSPECT_VALUE, folder.span, message, "write the whole path, starting with `/`")
