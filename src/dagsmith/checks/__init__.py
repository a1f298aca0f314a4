"""The checks of a finished `Dag`, and of all the DAGs together.

Every module of this package is loaded without being listed. Its functions register with `dag_check` or `project_check`.
"""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from functools import cache

from dagsmith.checks.summary import Summary
from dagsmith.diagnostics import Report
from dagsmith.model.dag import Dag

DagCheck = Callable[[Dag, Report], None]
Reports = Callable[[Summary], Report]
"""Returns the report of the spec that a DAG came from."""
ProjectCheck = Callable[[Sequence[Summary], Reports], None]

_DAG_CHECKS: list[DagCheck] = []
_PROJECT_CHECKS: list[ProjectCheck] = []


def dag_check(check: DagCheck) -> DagCheck:
    _DAG_CHECKS.append(check)
    return check


def project_check(check: ProjectCheck) -> ProjectCheck:
    _PROJECT_CHECKS.append(check)
    return check


@cache
def load_checks() -> None:
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        importlib.import_module(module.name)


def check_dag(dag: Dag, report: Report) -> None:
    load_checks()
    for check in _DAG_CHECKS:
        check(dag, report)


def check_project(summaries: Sequence[Summary], reports: Reports) -> None:
    load_checks()
    for check in _PROJECT_CHECKS:
        check(summaries, reports)
