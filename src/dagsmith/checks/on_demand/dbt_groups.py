"""Runs the checks on a DAG with dbt groups, whose settings reach hundreds of tasks."""

import re

from msgspec.structs import replace

from dagsmith.checks import check_dag
from dagsmith.diagnostics import Diagnostic, Report
from dagsmith.model.dag import Dag


def check_once_per_group(dag: Dag, report: Report) -> None:
    """Join the findings at one place that differ only in which of a group's tasks they name."""
    groups = {name: task.dbt.group for task in dag.tasks.values() if task.dbt for name in (task.name, task.id)}

    def of_group(text: str) -> str:
        return re.sub(r"(?:(?<=`)|(?<=>> ))[\w.-]+(?=`| >>)", lambda found: groups.get(found[0], found[0]), text)

    check_dag(dag, found := Report([*report.diagnostics], report.guesses, report.wants_hints))
    alike: dict[object, list[Diagnostic]] = {}
    for each in found.diagnostics[len(report.diagnostics) :]:
        alike.setdefault((each.rule.name, each.span and each.span.place, of_group(each.message)), []).append(each)
    for same in alike.values():
        more = len({each.message for each in same}) - 1
        aside = f"the same is true of {more} more of the group's tasks"
        report.extend([replace(same[0], help=of_group(same[0].help), aside=aside)] if more else same)
