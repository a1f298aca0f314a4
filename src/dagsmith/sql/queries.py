"""Find the queries that a task runs: their text, where it was written, and their dialect."""

from collections.abc import Iterator, Sequence
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from dagsmith.diagnostics import SourceFile, Span
from dagsmith.model.dag import Dag, Task
from dagsmith.model.values import Entries, Literal, Text, Value, entries_of, is_given, items_of, text_of
from dagsmith.regex import regex
from dagsmith.registry.signatures import Signature

Path = tuple[str, ...]
QUERY_PATHS = (("sql",), ("configuration", "query", "query"))
"""Where most classes hold SQL: each is an argument, and then the keys inside it."""

# The arguments that hold SQL in the other classes, in the order in which they run. The nearest ancestor decides.
_SQL_ARGUMENTS = {
    **dict.fromkeys(("AthenaOperator", "SqlToS3Operator", "SpannerQueryDatabaseInstanceOperator"), ("query",)),
    **dict.fromkeys(("DatabricksSQLStatementsOperator", "DatabricksSQLStatementsSensor"), ("statement",)),
    **dict.fromkeys(("SQLBulkLoadOperator", "SQLInsertRowsOperator"), ("preoperator", "postoperator")),
    **dict.fromkeys(("PrestoToMySqlOperator", "TrinoToMySqlOperator"), ("sql", "mysql_preoperator")),
    "VerticaToMySqlOperator": ("sql", "mysql_preoperator", "mysql_postoperator"),
    "GenericTransfer": ("preoperator", "sql"),
    "RedshiftToS3Operator": ("select_query",),
    "OracleToOracleOperator": ("source_sql",),
}
_NOT_SQL = regex("Neo4j|Mongo|Cassandra|Hive|Druid|Influx|Salesforce")  # their `sql` is in another language
_WRITTEN_TO = ("mysql_conn_id", "destination_conn_id")  # for what runs before or after a transfer
_READ_FROM = regex(r"(?:source|sql|gcp_cloudsql|(?:my|ms)sql|postgres|oracle|presto|trino|vertica|redshift)_conn_id")
_DIALECT = regex("bigquery|mysql|snowflake|postgres|redshift|mssql|oracle|athena|trino|presto|vertica|databricks")


class Query(Struct, frozen=True):
    text: str  # as its author wrote it, with its Jinja; for a file, the file's text
    span: Span  # of that text
    file: SourceFile | None  # None for a query that is written in the spec, or whose file was not found
    value: Text  # what Airflow is given, such as an `{% include %}` of the file
    dialect: str  # as `dialect_of` gives it
    argument: str = "sql"


def queries_of(task: Task, dag: Dag, paths: Sequence[Path] = QUERY_PATHS) -> Iterator[Query]:
    """Yield each query that is known at compile time, including those of every written item of a mapped task."""
    for argument, value in sql_values(task, paths):
        if isinstance(value, Text):
            yield query_in(value, argument, task, dag)


def query_in(value: Text, argument: str, task: Task, dag: Dag) -> Query:
    file = dag.sources.get(value.file)
    text, span = (file.text, file.whole) if file else (value.as_written, value.span)
    return Query(text, span, file, value, "mysql" if argument.startswith("mysql_") else dialect_of(task), argument)


def sql_values(task: Task, paths: Sequence[Path]) -> Iterator[tuple[str, Value]]:
    """Yield each query with its argument. One that only a run knows is some other value than a text."""
    for argument, *keys in paths:
        for value in task.every(argument):
            found: Value | None = value
            for key in keys:
                found = found.entries.get(key) if isinstance(found, Entries) else found and Value()
            for each in items_of(found):
                yield argument, each


@cache
def sql_paths(known: Signature | None) -> Sequence[Path]:
    """Return every place where a class holds SQL that we can read."""
    if known is None:
        return QUERY_PATHS[:1]
    for name in (known.name, *(path.rpartition(".")[2] for path in known.ancestors)):
        if name in _SQL_ARGUMENTS:
            return [(each,) for each in _SQL_ARGUMENTS[name]]
    if "BigQueryInsertJobOperator" in known.lineage:
        return QUERY_PATHS[1:]
    return QUERY_PATHS[:1] if "sql" in known.arguments and not _NOT_SQL.match(known.name) else ()


def connection_of(query: Query, task: Task) -> str:
    """Return the id of the connection that a query is sent to, or "" if the class's own `conn_id` is not the one."""
    names = _WRITTEN_TO if query.argument.endswith("operator") else _source_connections(task.signature)
    return next(filter(None, (text_of(task.get(name)) for name in names)), "")


@cache
def _source_connections(known: Signature | None) -> list[str]:
    names = filter(_READ_FROM.fullmatch, known.arguments if known else ())
    return sorted(names, key=_WRITTEN_TO.__contains__)[:1]


def dialect_of(task: Task) -> str:
    """Return the first database in the name of the task's class, as in `bigquery`, or else `sql_dialect`, or ""."""
    return dialect_in(task.class_name) or text_of(task.get("sql_dialect")) or ""


def likely_dialect(query: Query, task: Task) -> str:
    """Return the database that the connection is named after, which is only a guess."""
    return dialect_in(connection_of(query, task) or text_of(task.get("conn_id")) or "")


@cache
def dialect_in(name: str) -> str:
    found = _DIALECT.search(name.lower())
    return found[0] if found else ""


def may_be_legacy_sql(query: Query, task: Task) -> bool:
    if query.dialect != "bigquery":
        return False
    if (prefix := query.text.lstrip()[:12].lower()).startswith(("#legacysql", "#standardsql")):
        return prefix != "#standardsql"
    if settings := query_settings(task.arguments.get("configuration")):
        setting = settings.entries.get("useLegacySql")
    elif not is_given(setting := task.get("use_legacy_sql")):
        argument = task.signature.arguments.get("use_legacy_sql") if task.signature else None
        return argument is not None and argument.default != "false"
    return is_given(setting) and not (isinstance(setting, Literal) and not setting.value)


def query_settings(job: Value | None) -> Entries | None:
    """Return the `query` map of a BigQuery job's `configuration`, or None for any other kind of job."""
    settings = entries_of(job).get("query")
    return settings if isinstance(settings, Entries) else None


def with_query_apart(argument: str, value: Value) -> Iterator[tuple[str, Value]]:
    """Yield an argument with its name. A BigQuery job gives its query as `sql`, and then the rest of itself."""
    settings = query_settings(value) if argument == "configuration" else None
    if isinstance(value, Entries) and settings and "query" in settings.entries:
        rest = dict(settings.entries)
        yield "sql", rest.pop("query")
        value = replace(value, entries={**value.entries, "query": Entries(rest)})
    yield argument, value
