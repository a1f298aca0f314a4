"""Report a use of a table that got no inferred edge, because its name is misspelt or its connection differs."""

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
    """No task builds this table, but this DAG builds one with almost that name or that schema. If that one is meant,
    `infer_dependencies` has missed an edge.""",
    bad=_EXAMPLE % "order",
    good=_EXAMPLE % "orders",
)
_ON_A_REPLICA = """
    infer_dependencies: true
    operators: {SQLExecuteQueryOperator: {conn_id: db}}
    tasks:
      - {task_id: build, operator: SQLExecuteQueryOperator, sql: INSERT INTO mart.orders SELECT * FROM raw.orders}
      - {task_id: check, operator: SQLCheckOperator, conn_id: db_reader, sql: SELECT COUNT(*) FROM mart.orders%s}
    """
TABLE_ON_TWO_CONNECTIONS = rule.warning(
    "table-on-two-connections",
    """`infer_dependencies` takes two connections for two databases. If they lead to one, as those of a writing and a
    reading role do, this task lacks an edge and may read old rows.""",
    bad=_ON_A_REPLICA % "",
    good=_ON_A_REPLICA % ", reads: [mart.orders]",
)


def check_table_names(summaries: Sequence[Summary], reports: Reports) -> None:
    for own, use, meant in ((each, *pair) for each in summaries for pair in each.near_misses):
        builders = (other for other in summaries if use.table.short_name in other.written_names)
        writes = (write for other in builders for tables in other.tables.values() for write in tables.writes)
        if any(write != use and write.table.matches(use.table) for write in writes):
            continue
        if use.table.short_name == meant.table.short_name and use.table.database != meant.table.database:
            message = f"no task builds `{use.table}` on `{use.table.database}`, so no edge is inferred for it"
            advice = f"if both connections lead to one database, add `reads: [{use.table}]` to the task that reads it"
            notes = [Note(f"this DAG builds it on `{meant.table.database}`", meant.place)]
            reports(own).add(TABLE_ON_TWO_CONNECTIONS, use.place, message, advice, notes=notes)
        else:
            verb = "creates" if use.access.is_write else "builds"
            message = f"no task {verb} `{use.table}`, so no edge is inferred for it"
            notes = [Note(f"this DAG {verb} a table with almost that name", meant.place)]
            advice = f"did you mean `{meant.table}`? If the typo is in the task that {verb} it, correct it there"
            reports(own).add(MISSPELT_TABLE, use.place, message, advice, notes=notes)
