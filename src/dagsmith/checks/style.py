"""Conventions that keep a thousand DAGs easy to read."""

import re

from dagsmith.checks import dag_check
from dagsmith.diagnostics import Report, rule
from dagsmith.model.dag import Dag
from dagsmith.model.values import Text, parts

_SENSOR = "tasks: [{task_id: %s, operator: FileSensor, filepath: /data/in.csv, timeout: 5m}]"
_LONGEST_SQL = 15

SNAKE_CASE = rule.hint(
    "snake-case",
    "Ids in snake_case can be Python names and BigQuery labels as they are.",
    bad="tasks: [{task_id: LoadOrders, operator: EmptyOperator}]",
    good="tasks: [{task_id: load_orders, operator: EmptyOperator}]",
)
SENSOR_NAME = rule.hint(
    "sensor-name",
    "A name that starts with `wait` or `check` tells whoever sees a long-running task that it is waiting.",
    bad=_SENSOR % "file",
    good=_SENSOR % "wait_for_file",
)
LONG_INLINE_SQL = rule.hint(
    "long-inline-sql",
    f"SQL of more than {_LONGEST_SQL} lines is easier to review, lint and run from a file of its own.",
    bad="tasks:\n  - task_id: check\n    operator: BigQueryCheckOperator\n    sql: |\n      SELECT"
    + "".join(f"\n        {number} > 0," for number in range(1, _LONGEST_SQL + 1)),
    good="""
    tasks: [{task_id: check, operator: BigQueryCheckOperator, sql: sql/check.sql}]
    # file: sql/check.sql
    SELECT 1 > 0
    """,
)


@dag_check
def ids_follow_conventions(dag: Dag, report: Report) -> None:
    for name, span in ((dag.id, dag.span), *((member.name, member.span) for member in dag.root.members())):
        if name != name.lower() or "-" in name or "." in name:
            snake = re.sub(r"[-.]+|(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
            report.add(SNAKE_CASE, span, f"`{name}` is not in snake_case", f"for something new, prefer `{snake}`")
    for task in dag.tasks.values():
        if task.is_sensor and not task.name.startswith(("wait", "check")):
            advice = "start it with `wait_for_` or `check_`"
            report.add(SENSOR_NAME, task.span, f"`{task.name}` does not say that it waits", advice)


@dag_check
def long_sql_is_in_a_file(dag: Dag, report: Report) -> None:
    for task in dag.tasks.values():
        for value in filter(None, map(task.arguments.get, ("sql", "configuration"))):
            for sql in (each for each in parts(value) if isinstance(each, Text)):
                if (lines := sql.text.strip().count("\n") + 1) > _LONGEST_SQL:
                    advice = f"move it to a file, as in `sql: sql/{task.name}.sql`"
                    report.add(LONG_INLINE_SQL, sql.span, f"this inline SQL has {lines} lines", advice)
