"""Give each task the tables that it reads and writes, from its SQL and its arguments, and report broken SQL."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from dagsmith.diagnostics import Report, Severity, rule
from dagsmith.jinja.any_run import Renderer
from dagsmith.jinja.written_items import with_row, written_rows
from dagsmith.model.dag import Dag, Task
from dagsmith.model.tables import ANY_TEXT, BIGQUERY, Access, Gap, Table, Tables, TableUse
from dagsmith.model.values import Items, Key, Text, Value
from dagsmith.passes.views import follow_views
from dagsmith.sql.arguments import Render, declared_tables, table_of, tables_in_arguments
from dagsmith.sql.queries import (
    connection_of,
    likely_dialect,
    may_be_legacy_sql,
    query_in,
    sql_paths,
    sql_values,
)
from dagsmith.sql.readings import Namespace, Reading, Sql, readings_of
from dagsmith.sql.rendering import MOST_WAYS, RenderedSql, render_name, render_sql
from dagsmith.sql.task_columns import with_argument_columns, with_sql_columns

if TYPE_CHECKING:
    from dagsmith.sql.reading import SyntaxProblem

_CHECK = 'tasks: [{task_id: check, operator: BigQueryCheckOperator, sql: "SELECT COUNT(*)%s FROM raw.orders"}]'
SQL_SYNTAX = rule.error(
    "sql-syntax",
    """The database would refuse this query. Its Jinja is rendered first, with the default of each param. This is a
    warning where the query may still be valid, or where the task's class and `sql_dialect` do not name the database.
    SQL that only a run knows is not checked, and a script is checked only in part.""",
    bad=_CHECK % ",, MAX(day)",
    good=_CHECK % ", MAX(day)",
)


class _Sent(Struct, frozen=True):
    """A value that a task sends to its database as SQL."""

    argument: str
    value: Value
    ways: list[tuple[RenderedSql, Sql]]  # one for each branch of its Jinja, or none if it cannot be read


class _Instance(Struct, frozen=True):
    """A task, or one written item of a mapped one."""

    task: Task
    items: Mapping[Key, Value]
    sent: list[_Sent]


def find_tables(dag: Dag, report: Report) -> Dag:
    renderer = Renderer(dag)
    tasks = dag.root.tasks()
    instances = dict(zip(tasks, renderer.each(lambda task: _instances_of(task, renderer), tasks), strict=True))
    all_sent = (sent for of_a_task in instances.values() for each in of_a_task for sent in each.sent)
    readings = readings_of(sql for sent in all_sent for _, sql in sent.ways)
    found = renderer.each(lambda task: _tables_of(task, instances[task], readings, renderer, report), tasks)
    tables = follow_views(dict(zip(tasks, found, strict=True)))
    return dag.with_tasks(lambda task: replace(task, tables=tables[task]))


def _instances_of(task: Task, renderer: Renderer) -> list[_Instance]:
    if not task.has_instances:
        return [_rendered(task, {}, renderer)]
    instances = task.written_mapping.instances if task.written_mapping else (task,)
    rows = written_rows(task.group_mapping) if task.group_mapping else [{}]
    return [_rendered(with_row(each, row), row, renderer) for each in instances for row in rows]


def _rendered(task: Task, items: Mapping[Key, Value], renderer: Renderer) -> _Instance:
    sent = []
    for argument, value in sql_values(task, sql_paths(task.signature)):
        query = query_in(value, argument, task, renderer.dag) if isinstance(value, Text) else None
        ways = render_sql(query, task, renderer, items) if query and not may_be_legacy_sql(query, task) else []
        sent.append(_Sent(argument, value, [(each, _with_dialect(each)) for each in ways]))
    return _Instance(task, items, sent)


def _tables_of(
    task: Task, instances: list[_Instance], readings: Mapping[Sql, Reading], renderer: Renderer, report: Report
) -> Tables:
    if task.dbt:  # the manifest names its tables, and `reads` and `writes` may add more
        listed = declared_tables(task, lambda text: render_name(text, task, renderer, {}))
        return Tables((*task.tables.uses, *(listed or ())))
    if not task.has_instances:
        return _of_instance(instances[0], readings, renderer, report)
    whole = _joined(list(dict.fromkeys(_of_instance(each, readings, renderer, report) for each in instances)))
    hides_sql = False
    if (mapping := task.mapping) and (paths := sql_paths(task.signature)):
        sources = (mapping.rows, *(mapping.lists.get(path[0]) for path in paths))
        hides_sql = any(each and not isinstance(each, Items) for each in sources)
    return replace(whole, complete=whole.complete and bool(instances) and not hides_sql)


def _of_instance(instance: _Instance, readings: Mapping[Sql, Reading], renderer: Renderer, report: Report) -> Tables:
    task = instance.task

    def render(text: Text) -> str:
        return render_name(text, task, renderer, instance.items)

    named = tables_in_arguments(task, render)
    if not sql_paths(task.signature):
        return with_argument_columns(named, task, [])
    queries = list(_of_queries(instance.sent, readings, render, report))
    tables = _joined([*queries, with_argument_columns(named, task, queries)])
    is_listed = tables.is_partial and declared_tables(task, render) is not None
    return replace(tables, complete=True, gaps=()) if is_listed else tables


def _of_queries(sent: list[_Sent], readings: Mapping[Sql, Reading], render: Render, report: Report) -> Iterator[Tables]:
    sessions: dict[str, Namespace] = {}  # the queries of one argument share a connection
    for each in sent:
        namespace = sessions.get(each.argument)
        for way, sql in each.ways:
            reading = readings[sql]
            yield _of_sql(way, reading, namespace, render, report)
            if (chosen := reading.namespace) and way.query.dialect != BIGQUERY:
                if any(readings[other].namespace != chosen for _, other in each.ways):
                    chosen = Namespace(chosen.catalog and ANY_TEXT, (ANY_TEXT,))
                sessions[each.argument] = (namespace or Namespace()).then(chosen)
        if len(each.ways) in (0, MOST_WAYS):
            yield Tables(complete=False, gaps=(Gap(each.value.span, "this query could not be read in full"),))


def _of_sql(sql: RenderedSql, reading: Reading, namespace: Namespace | None, render: Render, report: Report) -> Tables:
    query, task = sql.query, sql.task
    found = [(problem, severity) for problem in reading.problems if (severity := _severity_of(problem, sql))]
    for problem, severity in found:
        report.add(SQL_SYNTAX, sql.span(problem.start, problem.end), problem.message, problem.advice, severity=severity)
    connection = connection_of(query, task)

    def table_named(parts: tuple[str, ...], schemas: tuple[str, ...] = ()) -> Table:
        table = table_of(namespace.completed(parts) if namespace else parts, task, render)
        if searched := schemas or (namespace and namespace.searched(parts)):
            table = replace(table, schemas=searched)
        return replace(table, database=connection) if connection and table.database != BIGQUERY else table

    uses, gaps = [], []
    if gap := reading.gap:
        is_reported = any(severity is Severity.ERROR for _, severity in found)
        span = sql.span(gap.start, gap.start + 1) if sql.parts else query.span
        gaps.append(Gap(span, gap.reason, is_reported, gap.may_be_a_mistake))
    for each in reading.mentions:
        access = Access.WAIT if task.is_sensor and each.access is Access.READ else each.access
        view = each.defines and replace(each.defines, table=table_named(each.defines.table.parts))
        table = table_named(each.parts, each.schemas)
        use = TableUse(table, access, query.span, each.partition, is_truncate=each.is_truncate, defines=view)
        uses.append(use)
        if each.is_refresh:
            gaps.append(Gap(use.place, "no task of this DAG says which tables this view reads", view=use.table))
    tables = with_sql_columns(uses, reading, sql)
    return replace(tables, gaps=tuple(gaps)) if gaps else tables


def _with_dialect(sql: RenderedSql) -> Sql:
    return sql.text, sql.query.dialect or likely_dialect(sql.query, sql.task)


def _severity_of(problem: "SyntaxProblem", sql: RenderedSql) -> Severity | None:
    """Return None if a run may send other text, which is valid."""
    start, end = problem.start, problem.end
    # What closes a bracket or a quote may be anywhere. Any other mistake is decided by the words beside it.
    is_local = sql.text[start:end].lstrip("rRbB")[:1] not in "()[]'\"`/$" and problem.is_certain
    is_written = sql.is_written_around(start, end)
    has_doubled_quotes = sql.query.argument == "select_query" and "''" in sql.text  # which that class halves
    if has_doubled_quotes or (sql.may_differ and not (is_local and is_written)):
        return None
    # With no schedule, every run may be given params that mend it.
    may_be_mended = not sql.dag.schedule.is_timed and any("params" in each.text for each in sql.task.templates)
    is_sure = problem.is_certain and not (is_local and not is_written and may_be_mended)
    is_sent = sql.task.has_airflows_class  # a team's class may change it
    return Severity.ERROR if is_sure and is_sent and sql.query.dialect else Severity.WARNING


def _joined(all_tables: list[Tables]) -> Tables:
    uses = tuple(use for tables in all_tables for use in tables.uses)
    needs = tuple([each for tables in all_tables for each in tables.needs])
    gaps = tuple({gap: 0 for each in all_tables for gap in each.gaps})
    return Tables(uses, all(each.complete for each in all_tables), needs, gaps=gaps)
