"""Check a query against the way its task sends it: its placeholders, and the statements that it holds."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from dagsmith.checks import dag_check
from dagsmith.checks.values import REFUSED_VALUE, SUSPECT_VALUE, has_only_written_arguments, instances_of
from dagsmith.diagnostics import Note, Report, Severity, rule
from dagsmith.diagnostics.suggest import closest, counted, listed, quoted
from dagsmith.jinja.any_run import Renderer
from dagsmith.jinja.tags import has_jinja
from dagsmith.model.dag import Dag, Task
from dagsmith.model.values import (
    Entries,
    Items,
    Key,
    Literal,
    Text,
    Value,
    entries_of,
    is_given,
    is_true,
    items_of,
    number_of,
    text_of,
)
from dagsmith.regex import regex
from dagsmith.sql.queries import queries_of, query_settings, sql_paths
from dagsmith.sql.rendering import RenderedSql, render_sql

_QUERY = "tasks: [{task_id: load, operator: SQLExecuteQueryOperator, conn_id: db, sql: 'CALL load(%%(day)s)', %s}]"
SQL_PLACEHOLDER = rule.error(
    "sql-placeholder",
    """The database's driver fills a placeholder such as `%(day)s` from `parameters`, and quotes the value itself.
    `params` is something else: it holds values for Jinja.""",
    bad=_QUERY % "params: {day: 1}",
    good=_QUERY % "parameters: {day: 1}",
)

_NAMED = r"(?<!%)%\((\w+)\)s"
_COMMENTS = r"(?is)(?:\s|(?:--|#)[^\n]*|/\*.*?\*/)*+"
# A query may start with its own temporary functions.
_WRITES = regex(_COMMENTS + r"(INSERT|UPDATE|DELETE|MERGE|CREATE(?![\w\s]*?\sFUNCTION\b)|DROP|ALTER|TRUNCATE)\b")
_SCRIPT = regex(_COMMENTS + r"(?:DECLARE|SET|BEGIN|CALL|EXECUTE|IF|FOR|WHILE|LOOP|REPEAT|ASSERT)\b")
_SELECTS = regex(_COMMENTS + r"(?:SELECT|WITH)\b[^;]*+[;\s]*")
# Only a connection's name tells which database it is.
_POSTGRES = ("postgres", "redshift", "pg_", "_pg")
_ONE_AT_A_TIME = ("sqlite", "trino", "presto", "oracle", "athena")
_PERCENT_STYLE = ("postgres", "redshift", "mysql")
_Problem = tuple[re.Match[str], str, str]  # the placeholder, the message and the fix


def _check_each(tasks: Sequence[Task], marks: str, check: Callable[[RenderedSql], None], dag: Dag) -> None:
    """Check each rendered query of these tasks that may hold one of these characters."""
    renderer, wanted = Renderer(dag), (*marks, "{%", "params")

    def check_task(task: Task) -> None:
        for query in queries_of(task, dag, sql_paths(task.signature)):
            if not marks or any(each in query.text for each in wanted):
                for sql in render_sql(query, task, renderer):
                    check(sql)

    renderer.each(check_task, tasks)


@dag_check
def queries_get_their_parameters(dag: Dag, report: Report) -> None:
    def check(sql: RenderedSql) -> None:
        if problem := next(_unfilled(sql), None):
            _report(problem, sql, report)
        elif problem := next(_misused(sql), None):
            _report(problem, sql, report, is_sure=False)

    tasks = (*dag.tasks_of("BaseSQLOperator"), *dag.tasks_of("SqlSensor"))
    with_parameters = [
        each
        for task in tasks
        if (known := task.signature) and "parameters" in known.arguments and task.has_airflows_class
        if has_only_written_arguments(task)
        for each in instances_of(task)
    ]
    _check_each(with_parameters, "%:?", check, dag)


def _report(problem: _Problem, sql: RenderedSql, report: Report, *, is_sure: bool = True) -> None:
    found, message, advice = problem
    span, named = sql.span(*found.span()), sql.query.value.span
    notes = [Note("the task runs it here", named)] if span.file != named.file else []
    severity = Severity.ERROR if is_sure and not sql.has_open_blocks else Severity.WARNING
    report.add(SQL_PLACEHOLDER, span, message, advice, notes=notes, severity=severity)


def _unfilled(sql: RenderedSql) -> Iterator[_Problem]:
    """Yield the placeholders that certainly get no value."""
    given = sql.task.get("parameters")
    if (
        "%" not in sql.text
        or sql.query.argument != "sql"
        or (is_given(given) and not isinstance(given, Entries | Items))
    ):
        return
    if missing := [each for each in re.finditer(_NAMED, sql.code) if each[1] not in entries_of(given)]:
        names = list(dict.fromkeys(each[1] for each in missing))
        is_in_params = names[0] in entries_of(sql.task.get("params"))
        advice = f"write `parameters: {{{names[0]}: ...}}`{', in place of `params`' if is_in_params else ''}"
        advice = _meant(names[0], sql) or advice
        yield missing[0], f"`parameters` has no {listed(names)} for this query", advice
    if sql.has_open_blocks or (
        isinstance(given, Items) and not all(isinstance(each, Text | Literal) for each in given.items)
    ):
        return
    # Some drivers also count the placeholders in comments and quotes.
    found, in_all = (
        list(re.finditer(r"(?<![\w)\x00])%s\b", each.replace("%%", "  "))) for each in (sql.code, sql.text)
    )
    values = len(given.items) if isinstance(given, Items) else 0
    if found and values not in (len(found), len(in_all)) and "%d" not in sql.code:
        message = f"this query has {counted(len(found), '`%s` placeholder')}, but {counted(values, 'value')} in a list"
        yield found[min(values, len(found) - 1)], message, "make `parameters` a list with one value for each `%s`"


def _meant(name: str, sql: RenderedSql) -> str | None:
    unused = [
        key
        for key in map(str, entries_of(sql.task.get("parameters")))
        if not re.search(rf"[(:]{re.escape(key)}\b", sql.code)
    ]
    return (meant := closest(name, unused)) and f"did you mean `{meant}`?"


def _misused(sql: RenderedSql) -> Iterator[_Problem]:
    """Yield the placeholders that very probably fail. That depends on the driver."""
    task, given = sql.task, sql.task.get("parameters")
    names = entries_of(given if is_given(given) else task.get("params"))
    if sql.query.argument != "sql" or not (names or (isinstance(given, Items) and given.items)):
        return
    code, connection = sql.code, (text_of(task.get("conn_id")) or "").lower()
    with_colon = [each for each in re.finditer(r":([^\W\d]\w*)", code) if code[: each.start()].rstrip()[-1:] in "=<>(,"]
    other_style = [each for each in with_colon if each[1] in names]
    # In a script, `:name` may be a variable.
    if (
        isinstance(given, Entries)
        and (other_style or sql.query.dialect == "databricks")
        and not re.search(r"(?i)\bbegin\b", code)
    ):
        for found in (each for each in with_colon if each[1] not in names):
            advice = _meant(found[1], sql) or f"add `{found[1]}` to `parameters`"
            yield found, f"`parameters` has no `{found[1]}` for this query", advice
    if not is_given(given):
        for found in other_style:
            yield found, "`params` does not fill this query's placeholders", "write `parameters` in place of `params`"
        return
    if other_style := list(re.finditer(r"\?", code)) if isinstance(given, Items) else other_style:
        if "%" not in code and any(each in connection for each in _PERCENT_STYLE):
            yield (
                other_style[0],
                "this database's driver has no `?` or `:name` placeholders",
                "write `%s` or `%(name)s`",
            )
        return
    for found in re.finditer(f"'{_NAMED}'" if isinstance(given, Entries) else "'%s'", sql.text):
        yield found, f"the driver adds its own quotes to {found[0]}", "remove the quotes around it"
    for found in re.finditer(r"%\(\w+\)(?![a-z])", code):
        yield found, f"`{found[0]}` is not a whole placeholder", f"write `{found[0]}s`"
    for found in re.finditer(rf"(?i)(?:\* from|delete from|insert into|join|truncate table)\s+{_NAMED}", code):
        yield found, "a placeholder stands for a value, not for a table", "write `{{ params.name }}` for the table"
    for found in re.finditer(r"%%|%\(\w+\)s|%", sql.text) if re.search(_NAMED, code) else ():
        if found[0] == "%" and "mssql" not in connection:
            yield found, "most drivers take every `%` in this query for a placeholder", "write `%%` for a plain `%`"


@dag_check
def legacy_sql_is_meant(dag: Dag, report: Report) -> None:
    for task in dag.tasks.values():
        if setting := _asks_for_legacy_sql(task):
            for query in queries_of(task, dag):
                if "#standardsql" not in query.text.lower() and re.search(r"(?i)\b(?:from|join)\s+`", query.text):
                    message = "this query runs as legacy SQL, which has no backticks"
                    report.add(SUSPECT_VALUE, query.value.span, message, f"set `{setting}: false`")


def _asks_for_legacy_sql(task: Task) -> str | None:
    """Return the name of the setting that makes the task's queries legacy SQL, if one does."""
    known, legacy = task.signature, task.get("use_legacy_sql")
    if not (known and task.has_airflows_class) or task.mapping:
        return None
    if settings := query_settings(task.arguments.get("configuration")):
        name = "use_legacy_sql" if is_true(legacy) else "useLegacySql"
        return name if is_true(settings.entries.get("useLegacySql")) else None
    argument = known.arguments.get("use_legacy_sql")
    by_default = argument and argument.default != "false" and has_only_written_arguments(task)
    return "use_legacy_sql" if argument and (is_true(legacy) if legacy else by_default) else None


@dag_check
def bigquery_jobs_suit_their_queries(dag: Dag, report: Report) -> None:
    def check_destination(sql: RenderedSql) -> None:
        settings = _job_settings(sql.task)
        if sql.has_open_blocks:
            return
        if is_given(settings.get("destinationTable")) and (verb := _WRITES.match(sql.text)):
            message = f"BigQuery takes no destination table for `{verb[1].upper()}`"
            report.add(REFUSED_VALUE, sql.query.value.span, message, "remove it, or write a `SELECT`")
        elif is_given(settings.get("destinationTable")) and _is_script(sql):
            advice = "remove it and let the script write the table, or write one `SELECT`"
            report.add(REFUSED_VALUE, sql.query.value.span, "BigQuery takes no destination table for a script", advice)
        disposition = settings.get("writeDisposition")
        if "destinationTable" not in settings and isinstance(disposition, Text) and _SELECTS.fullmatch(sql.text):
            message = "this query has no destination table, so its rows are written nowhere"
            report.add(SUSPECT_VALUE, disposition.span, message, "name one in `destinationTable`")

    def check_parameters(sql: RenderedSql) -> None:
        names = [
            text_of(entries_of(each).get("name")) for each in items_of(_job_settings(sql.task).get("queryParameters"))
        ]
        given = {name.lower() if name and not has_jinja(name) else None for name in names}
        if "@" not in sql.text or None in given:
            return
        used = re.finditer(r"@(?<![\w@\]\x00]@)([A-Za-z_]\w*)\b(?!\x00)", sql.code)
        if missing := [each for each in used if each[1].lower() not in given]:
            message = f"this job has no query parameter {listed(dict.fromkeys(each[1] for each in missing))}"
            is_raw = "queryParameters" in _job_settings(sql.task) and not is_given(sql.task.get("query_params"))
            advice = "add it to `queryParameters`" if is_raw else "add it to `query_params`"
            _report((missing[0], message, advice), sql, report)

    jobs = {task: _job_settings(task) for task in dag.tasks_of("BigQueryInsertJobOperator")}
    tasks = [task for task, settings in jobs.items() if settings and task.has_airflows_class]
    writing = [task for task in tasks if "destinationTable" in jobs[task] or "writeDisposition" in jobs[task]]
    _check_each(writing, "", check_destination, dag)
    _check_each(tasks, "@", check_parameters, dag)


def _is_script(sql: RenderedSql) -> bool:
    # One query may follow its temporary functions, and a `;` may hide in BigQuery's own comments and quotes.
    return bool(
        _SCRIPT.match(sql.text) or (_statements(sql) > 1 and not re.search(r"(?i)function|#|\\|\"{3}|'{3}", sql.text))
    )


def _job_settings(task: Task) -> Mapping[Key, Value]:
    return entries_of(query_settings(task.arguments.get("configuration")))


def _statements(sql: RenderedSql) -> int:
    """Return how many statements there are, or 0 if a run or a block of SQL may change that."""
    if (
        ";" not in sql.text
        or sql.has_open_blocks
        or "$$" in sql.text
        or re.search(r"(?i)\b(?:begin|declare)\b", sql.code)
    ):
        return 0
    return sum(bool(each.strip(" \t\r\n\0")) for each in sql.code.split(";"))


@dag_check
def statements_can_be_sent(dag: Dag, report: Report) -> None:
    def check(sql: RenderedSql) -> None:
        task = sql.task
        if task.class_name == "AthenaOperator" and _statements(sql) > 1:
            message, advice = "Athena runs only one statement at a time", "make a task for each statement"
            report.add(REFUSED_VALUE, sql.query.value.span, message, advice)
        elif task.class_name == "SnowflakeSqlApiOperator" and isinstance(task.get("sql"), Text):
            if (stated := task.get("statement_count")) and 0 < (number_of(stated) or 0) < (count := _statements(sql)):
                message = f"`sql` has {count} statements, and Snowflake refuses any other count"
                report.add(REFUSED_VALUE, stated.span, message, "write 0, which allows any number")
        elif task.class_name == "SQLExecuteQueryOperator" and not task.mapping and has_only_written_arguments(task):
            _check_sending(task, sql, report)

    _check_each([*dag.tasks_of("AthenaOperator"), *dag.tasks_of("SQLExecuteQueryOperator")], "", check, dag)


def _check_sending(task: Task, sql: RenderedSql, report: Report) -> None:
    connection, text = (text_of(task.get("conn_id")) or "").lower(), sql.text.lower()
    is_sent_whole = not is_given(task.get("split_statements")) and any(each in connection for each in _ONE_AT_A_TIME)
    if is_sent_whole and _statements(sql) > 1:
        message = "this database takes only one statement at a time"
        report.add(SUSPECT_VALUE, sql.query.value.span, message, "set `split_statements: true`")
    if ("vacuum" in text or "concurrently" in text) and task.get("autocommit") in (None, Literal(False)):
        is_postgres = any(each in f"{connection} {sql.query.dialect}" for each in _POSTGRES)
        vacuum = "vacuum" if is_postgres else r"vacuum(?:\s+(?:analyze|verbose|freeze)|(?=\s*\())"
        pattern = rf"(?i)(?:^|;)\s*({vacuum}|(?:create|drop)\s+(?:unique\s+)?index\s+concurrently)\b"
        if (found := re.search(pattern, sql.code)) and "commit" not in text:
            message = f"{quoted(found[1].upper())} cannot run inside a transaction"
            report.add(SUSPECT_VALUE, sql.query.value.span, message, "set `autocommit: true`")
