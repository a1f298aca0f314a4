"""Columns that a task names, and that the query which builds their table does not make."""

import re
from collections.abc import Mapping, Sequence

from dagsmith.checks import Reports
from dagsmith.checks.summary import Summary
from dagsmith.diagnostics import Note, Report, rule
from dagsmith.diagnostics.suggest import listed
from dagsmith.model.columns import Built, KnownColumns, Needed, needed
from dagsmith.model.tables import ANY_TEXT, BIGQUERY, Columns, Needs, Table, Tables, TableUse

_TASKS = """
    tasks:
      - task_id: build
        operator: BigQueryInsertJobOperator
        sql: CREATE OR REPLACE TABLE mart.orders AS SELECT id, amount AS total FROM raw.orders
      - {task_id: check, operator: BigQueryCheckOperator, sql: SELECT SUM(%s) FROM mart.orders, depends_on: build}
"""
UNKNOWN_COLUMN = rule.warning(
    "unknown-column",
    """The task would fail, because the query or the load that builds this table does not make this column. It is
    reported only where a task replaces the whole table and all its columns are known, and for a query's own subqueries.
    If a task adds the column in a way that DagSmith cannot see, list the table under that task's `writes`.""",
    bad=_TASKS % "amount",
    good=_TASKS % "total",
)
DUPLICATE_COLUMN = rule.warning(
    "duplicate-column",
    "BigQuery refuses to store the result of a query that gives two columns the same name.",
    bad=_TASKS.replace("AS total", "AS total, id") % "total",
    good=_TASKS % "total",
)

DagTask = tuple[Summary, str]


def check_columns(summaries: Sequence[Summary], reports: Reports) -> None:
    written = {name.rpartition(".")[2] for dag in summaries if dag.knows_columns for name in dag.written_names}

    def is_concerned(dag: Summary) -> bool:
        """The tables of the other DAGs stay in the cache."""
        names = [name.rpartition(".")[2] for name in (*dag.read_names, *dag.written_names)]
        return dag.knows_columns or any(name in written or ANY_TEXT in name for name in names)

    tasks = {(dag, id): tables for dag in filter(is_concerned, summaries) for id, tables in dag.tables.items()}
    known = KnownColumns(tasks)
    stars = _Stars(tasks, known)
    for task, tables in tasks.items():
        for use in tables.uses:
            if use.columns and (name := use.columns.repeated or stars.repeated(use, task)):
                _report_repeated(use, use.columns, name, reports(task[0]))
        for needs in tables.needs:
            sources = [built for table in needs.tables if needs.is_certain and (built := known.of(table))]
            if len(sources) < len(needs.tables):
                continue
            for column in needed(needs):
                words = (column.name.lower(), column.qualifier)  # a qualifier may be a struct
                if any(word in each.names for each in sources for word in words):
                    continue
                if not any(_may_change_unseen(each.task, task) for each in sources):
                    _report(column, needs, sources, task[0], reports(task[0]))


class _Stars:
    """Finds a column that a query has twice because of `*`, as `SELECT *, 0 AS total` may."""

    def __init__(self, tasks: Mapping[DagTask, Tables], known: KnownColumns[DagTask]) -> None:
        self._tasks, self._known = tasks, known
        self._exact: dict[Table, bool] = {}

    def repeated(self, write: TableUse, task: DagTask) -> str:
        """Return a name that a BigQuery query gives to two columns, or ""."""
        columns = write.columns or Columns()
        has_two = columns.stars and (columns.names or columns.stars[1:])
        if not (has_two and write.table.database == BIGQUERY and self._tasks[task].complete):
            return ""
        seen = set(map(str.lower, columns.names))
        for star in columns.stars:
            if not (built := self._known.of(star.table)):
                return ""
            names = [name for name in built.names if name not in star.without]
            if twice := next(filter(seen.__contains__, names), None):
                is_sure = all(self._is_exact(each.table, task) for each in columns.stars)
                return built.names[twice] if is_sure else ""
            seen.update(names)
        return ""

    def _is_exact(self, table: Table, reader: DagTask) -> bool:
        """Whether a single statement decides the table's columns, and those of each table that it takes `*` from."""
        built = self._known.of(table)
        if not built or _may_change_unseen(built.task, reader):
            return False
        if table not in self._exact:
            uses = (use for tables in self._tasks.values() for use in tables.uses)
            first, *others = (
                use.columns for use in uses if use.columns and use.columns != Columns() and table.matches(use.table)
            )
            self._exact[table] = not others and all(self._is_exact(each.table, built.task) for each in first.stars)
        return self._exact[table]


def _report_repeated(use: TableUse, columns: Columns, name: str, report: Report) -> None:
    query = columns.span or use.span
    if columns.repeated:
        found = re.search(rf"\b({re.escape(name)})\b", query.text)
    else:  # the last `*`, since the outermost SELECT follows its WITH queries
        *_, found = None, *re.finditer(r"(?i)(?:[.,]|select|distinct)\s*(\*)", query.text)
    span = query.narrow(query.text, *found.span(1)) if found else query
    message = f"this query gives `{use.table}` two columns named `{name}`"
    removal = "remove one" if columns.repeated else f"leave one out with `* EXCEPT ({name})`"
    report.add(DUPLICATE_COLUMN, span, message, f"{removal}, or rename it with `AS`")


def _may_change_unseen(builder: DagTask, reader: DagTask) -> bool:
    """Whether a task whose tables we cannot see, such as Python, may add a column between the two."""
    dag, id = builder
    before = _above(reader[1], dag.upstream) if reader[0] is dag else dag.tables
    unseen = (each for each in before if each in dag.tables and not dag.tables[each].complete)
    return any(id in _above(each, dag.upstream) for each in unseen)


def _above(task: str, upstream: Mapping[str, list[str]]) -> set[str]:
    found = {task}
    for id in reversed(list(upstream)):
        found.update(upstream[id] if id in found else ())
    return found - {task}


def _report(column: Needed, needs: Needs, sources: list[Built[DagTask]], dag: Summary, report: Report) -> None:
    own = needs.own or Columns()
    names = [*own.names, *(name for each in sources for name in each.names.values())]
    renamed = [*own.renamed, *(pair for each in sources for pair in each.renamed.items())]
    builders = [
        f"`{id}`" if other is dag else f"`{id}` of the DAG `{other.id}`"
        for other, id in (each.task for each in sources)
    ]
    notes = [
        Note(f"{builder} builds `{table}` here", each.span)
        for builder, table, each in zip(builders, needs.tables, sources, strict=True)
    ]
    if not sources:
        message = f"the subquery or temporary table that this reads has no column `{column.name}`"
    elif len(sources) == 1:
        message = f"the task {builders[0]} builds `{needs.tables[0]}` with no column `{column.name}`"
    else:
        message = f"there is no column `{column.name}` in {listed(map(str, needs.tables))}"
    now = next((new for old, new in renamed if old.lower() == column.name.lower() and new in names), None)
    sure, likely = report.guesses.of(column.name, names)
    meant = now or sure  # a looser guess would give a query that runs, and reads the wrong column
    if column.qualifier.startswith(".") and not (now or likely):  # nor is it like a struct's name
        message, notes = f"no table of this query has the alias `{column.name}`", []
        aliases = listed(dict.fromkeys(column.qualifier[1:].split()))
        advice = f"use {aliases}" if aliases else f"write `AS {column.name}` after its table"
    elif now:
        advice = f"the query has `{column.name} AS {now}`, so the column is now `{now}`"
    elif meant:
        advice = f"did you mean `{meant}`?"
        advice += " If the typo is in the task that builds the table, correct it there" if sources else ""
    else:
        nearest_first = dict.fromkeys(sorted(names, key=lambda name: name != likely))
        advice = "add it where the columns are made"
        advice += f"; there are only {listed(nearest_first, 'and')}" if names else ""
    report.add(UNKNOWN_COLUMN, column.span, message, advice, notes=notes, suggestion=meant)
