"""Find a misspelt table, which costs a task its inferred edge."""

from collections.abc import Sequence

from dagsmith.checks import Reports
from dagsmith.checks.summary import Summary
from dagsmith.diagnostics import Note, rule

_EXAMPLE = """
    infer_dependencies: true
    tasks:
      - {task_id: build, operator: BashOperator, bash_command: build, writes: [mart.orders]}
      - {task_id: report, operator: SQLExecuteQueryOperator, conn_id: db, sql: SELECT * FROM mart.%s}
    """
MISSPELT_TABLE = rule.warning(
    "misspelt-table",
    """No task builds this table, but this DAG builds one whose name is a typo away. If that one is meant,
    `infer_dependencies` has missed an edge.""",
    bad=_EXAMPLE % "order",
    good=_EXAMPLE % "orders",
)


def check_table_names(summaries: Sequence[Summary], reports: Reports) -> None:
    for own, read, write in ((each, *pair) for each in summaries for pair in each.near_misses):
        builders = (other for other in summaries if read.table.short_name in other.written_names)
        writes = (use for other in builders for tables in other.tables.values() for use in tables.writes)
        if not any(use.table.matches(read.table) for use in writes):
            message = f"no task builds `{read.table}`, so no edge is inferred for it"
            notes = [Note("this DAG builds a table with almost that name", write.place)]
            reports(own).add(MISSPELT_TABLE, read.place, message, f"did you mean `{write.table}`?", notes=notes)
