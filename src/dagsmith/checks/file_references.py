"""Compile-time references in files that only Airflow reads."""

from dagsmith.checks import dag_check
from dagsmith.diagnostics import Report, Span, rule
from dagsmith.expand.variables import REFERENCE
from dagsmith.model.dag import Dag

_EXAMPLE = """
    variables: {VAR__TABLE__VAR: mart.orders}
    tasks: [{task_id: check, operator: BigQueryCheckOperator, sql: check.sql, params: {table: "${VAR__TABLE__VAR}"}}]
    # file: check.sql
    SELECT COUNT(*) FROM %s
    """
REFERENCE_IN_FILE = rule.warning(
    "reference-in-file",
    "SQL and script files are deployed as they are, so a `${...}` in one is not replaced. Pass the value as a param.",
    bad=_EXAMPLE % "${VAR__TABLE__VAR}",
    good=_EXAMPLE % "{{ params.table }}",
)


@dag_check
def files_hold_no_references(dag: Dag, report: Report) -> None:
    for file in dag.sources.values():
        for found in REFERENCE.finditer(file.text):
            advice = "set it under the task's `params`, and write `{{ params.name }}` here"
            report.add(REFERENCE_IN_FILE, Span(file, *found.span()), f"`{found[0]}` is not replaced in a file", advice)
