"""A DAG's id is also its file's name, and its module's."""

from collections import defaultdict
from collections.abc import Sequence

from dagsmith.checks import Reports, dag_check, project_check
from dagsmith.diagnostics import Note, Report, Severity, rule
from dagsmith.model.dag import Dag
from dagsmith.model.summary import Summary
from dagsmith.model.values import Import

DUPLICATE_DAG_ID = rule.error(
    "duplicate-dag-id",
    """Two DAGs with one id would be written to one file. Ids that differ only in letter case are a warning: they
    share a file on macOS and Windows.""",
    bad="""
    dag: {dag_id: orders}
    # file: other.yaml
    dag: {dag_id: orders}
    """,
    good="""
    dag: {dag_id: orders}
    # file: other.yaml
    dag: {dag_id: refunds}
    """,
)
DAG_HIDES_MODULE = rule.warning(
    "dag-hides-module",
    "The DAGs folder is on Python's path, so `orders.py` there can take the place of your module `orders`.",
    bad="""
    dag: {dag_id: orders}
    tasks: [{task_id: load, operator: PythonOperator, python_callable: orders.load}]
    """,
    good="""
    dag: {dag_id: orders_daily}
    tasks: [{task_id: load, operator: PythonOperator, python_callable: orders.load}]
    """,
)


@project_check
def ids_are_distinct(summaries: Sequence[Summary], reports: Reports) -> None:
    by_file: dict[str, list[Summary]] = defaultdict(list)
    for summary in summaries:
        by_file[summary.id.lower()].append(summary)
    for alike in by_file.values():
        for summary in alike if len(alike) > 1 else ():
            twin = next((each for each in alike if each is not summary and each.id == summary.id), None)
            other = twin or next(each for each in alike if each is not summary)
            looped = other.span.place == summary.span.place
            reports(summary).add(
                DUPLICATE_DAG_ID,
                summary.span,
                f"two DAGs have the id `{summary.id}`" + ("" if twin else ", but for letter case"),
                "put a `${each...}` value in the id, and list each item once"
                if looped
                else "give one of them another id",
                notes=[] if looped else [Note("the other one", other.span)],
                severity=Severity.ERROR if twin else Severity.WARNING,
            )


@dag_check
def file_hides_no_module(dag: Dag, report: Report) -> None:
    for name in dag.parts_of_kind(Import):
        if name.module == dag.id and name.span.is_written:
            message = f"the generated `{dag.id}.py` may be imported in place of this module"
            report.add(DAG_HIDES_MODULE, name.span, message, "rename the DAG or the module")
