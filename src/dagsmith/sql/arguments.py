"""Find the tables that a task's arguments name, such as the destination of a load, and complete a table's name."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache

from msgspec import Struct

from dagsmith.model.dag import Task
from dagsmith.model.tables import ANY_TEXT, BIGQUERY, Access, Table, Tables, TableUse
from dagsmith.model.values import Entries, Text, Value, entries_of, is_given, is_true, items_of, parts, text_of
from dagsmith.regex import regex
from dagsmith.registry.signatures import Signature
from dagsmith.sql.names import table_name, written_parts
from dagsmith.sql.queries import dialect_in, sql_paths

Render = Callable[[Text], str]
"""Returns a text as the task gets it, with `ANY_TEXT` for what only a run knows."""


class Named(Struct, frozen=True):
    """Where a class takes a table. The first of `arguments` that is given has it: a name, a list or BigQuery's map."""

    arguments: tuple[str, ...]  # `a.b` is the key `b` of the map `a`, and `a+b` joins the parts of a name
    access: Access = Access.CHANGE
    modes: tuple[str, ...] = ()  # the first of these arguments that is given may say to replace the table
    to: str = ""  # in a transfer, the argument with the connection of the other database


def _read(*arguments: str) -> tuple[Named]:
    return (Named(arguments, Access.READ),)


_BY_IDS, _BY_RESOURCE = ("dataset_id+table_id",), ("table_resource.tableReference",)
_DESTINATION = ("destination_project_dataset_table",)
_FROM_BIGQUERY = _read("dataset_table", *_BY_IDS, "source_project_dataset_table")

# A class that is not listed has the row of its nearest ancestor.
TABLE_ARGUMENTS: Mapping[str, tuple[Named, ...]] = {
    "GCSToBigQueryOperator": (Named(_DESTINATION, modes=("extra_config.writeDisposition", "write_disposition")),),
    "BigQueryToGCSOperator": _read("source_project_dataset_table"),
    "BigQueryToBigQueryOperator": (
        *_read("source_project_dataset_tables"),
        Named(_DESTINATION, modes=("write_disposition",)),
    ),
    "BigQueryInsertJobOperator": (
        *_read("configuration.copy.sourceTables", "configuration.copy.sourceTable"),
        *_read("configuration.extract.sourceTable"),
        *(
            Named((f"configuration.{job}.destinationTable",), modes=(f"configuration.{job}.writeDisposition",))
            for job in ("query", "load", "copy")
        ),
    ),
    "BigQueryGetDataOperator": _read(*_BY_IDS),
    "BigQueryTableExistenceSensor": (Named(_BY_IDS, Access.WAIT),),
    "BigQueryTablePartitionExistenceSensor": (Named(_BY_IDS, Access.WAIT),),
    "BigQueryStreamingBufferEmptySensor": (Named(_BY_IDS, Access.WAIT),),
    "BigQueryCreateTableOperator": (Named((*_BY_IDS, *_BY_RESOURCE), Access.CREATE),),
    "BigQueryCreateEmptyTableOperator": (Named((*_BY_IDS, *_BY_RESOURCE), Access.CREATE),),
    "BigQueryCreateExternalTableOperator": (Named((*_BY_RESOURCE, *_DESTINATION), Access.CREATE),),
    "BigQueryUpdateTableOperator": (Named((*_BY_IDS, *_BY_RESOURCE)),),
    "BigQueryUpdateTableSchemaOperator": (Named(_BY_IDS),),
    "BigQueryUpsertTableOperator": (Named(("dataset_id+table_resource.tableReference.tableId",)),),
    "BigQueryDeleteTableOperator": (Named(("deletion_dataset_table",), Access.DROP),),
    "BigQueryToPostgresOperator": (*_FROM_BIGQUERY, Named(("target_table_name",), to="postgres_conn_id")),
    "BigQueryToMySqlOperator": (*_FROM_BIGQUERY, Named(("target_table_name", "mysql_table"), to="mysql_conn_id")),
    "BigQueryToMsSqlOperator": (*_FROM_BIGQUERY, Named(("target_table_name", "mssql_table"), to="mssql_conn_id")),
    **dict.fromkeys(("SQLColumnCheckOperator", "SQLTableCheckOperator", "SQLIntervalCheckOperator"), _read("table")),
    "SQLInsertRowsOperator": (Named(("schema+table_name",)),),
    "SQLBulkLoadOperator": (Named(("table",)),),
    "GenericTransfer": (Named(("destination_table",), to="destination_conn_id"),),
    **dict.fromkeys(
        ("S3ToMySqlOperator", "PrestoToMySqlOperator", "TrinoToMySqlOperator", "VerticaToMySqlOperator"),
        (Named(("mysql_table",), to="mysql_conn_id"),),
    ),
    "S3ToSqlOperator": (Named(("schema+table",)),),
    "S3ToRedshiftOperator": (Named(("schema+table",), modes=("method",)),),
    "RedshiftToS3Operator": _read("schema+table"),
    "CopyFromExternalStageToSnowflakeOperator": (Named(("table",)),),
    "DatabricksCopyIntoOperator": (Named(("table_name",)),),
    "DatabricksPartitionSensor": (Named(("table_name",), Access.WAIT),),
}
_REPLACING = ("WRITE_TRUNCATE", "WRITE_TRUNCATE_DATA", "REPLACE")
_MAY_HOLD_A_QUERY = ("table_resource", "view", "materialized_view", "checks", "partition_clause")

# For each database, the arguments that give the first and the second part of a name such as `shop.mart.orders`.
QUALIFIERS = {
    BIGQUERY: (("table_project_id", "project_id"), ()),
    "snowflake": (("database", "hook_params.database"), ("schema", "hook_params.schema")),
    "databricks": (("catalog", "hook_params.catalog"), ("schema", "hook_params.schema")),
    "athena": (("catalog",), ("database", "query_execution_context.Database")),
    "mysql": ((), ("database",)),
    "": (("database", "hook_params.database", "redshift_data_api_kwargs.database"), ()),
}
# A class has the first of these that it takes. Redshift's Data API has no connection to the database.
_CONNECTIONS = (
    *("source_conn_id", "sql_conn_id", "gcp_cloudsql_conn_id", "snowflake_conn_id", "databricks_conn_id"),
    *(f"{name}_conn_id" for name in ("redshift", "postgres", "presto", "trino", "vertica", "oracle", "mssql", "mysql")),
    "conn_id",
)
# The modules of classes that use no table, by their last name. `gcs_to_s3` counts because both of its ends do.
WITHOUT_TABLES = {
    *("empty", "smooth", "latest_only", "datetime", "date_time", "time", "time_sensor", "time_delta", "weekday"),
    *("external_task", "trigger_dagrun", "hitl", "smtp", "email", "slack", "slack_webhook", "sns", "sqs", "pubsub"),
    *("filesystem", "file_transfer", "local", "gcs", "s3", "ftp", "sftp", "http", "wasb", "wasb_delete_blob", "adls"),
    *("azure_blob", "azure_fileshare", "gdrive", "sheets", "cloud_storage_transfer_service"),
}
_RUNS_ANY_CODE = regex("Transform|^Http(?!To)")
_ONLY_OF_DATASETS = regex(r"BigQuery(?:CreateEmpty|Get|Update)Dataset")
_UNKNOWN = Tables(complete=False)


class _Class(Struct, frozen=True):
    named: tuple[Named, ...] = ()
    is_known: bool = False  # it uses no tables but those of `named` and of its SQL
    dialect: str = ""  # if its name says
    connection: str = "conn_id"
    may_hold_a_query: tuple[str, ...] = ()


@cache
def _class_of(known: Signature | None) -> _Class:
    if known is None:
        return _Class()
    lineage = (known.name, *(path.rpartition(".")[2] for path in known.ancestors))
    named = next((TABLE_ARGUMENTS[name] for name in lineage if name in TABLE_ARGUMENTS), ())
    ends = known.module.rpartition(".")[2].split("_to_")
    has_none = WITHOUT_TABLES.issuperset(ends) and not _RUNS_ANY_CODE.search(known.name)
    is_known = bool(named or has_none or sql_paths(known) or _ONLY_OF_DATASETS.match(known.name))
    dialect = next(filter(None, map(dialect_in, lineage)), "")
    connection = next(filter(known.arguments.__contains__, _CONNECTIONS), "aws_conn_id" if dialect == "athena" else "")
    queries = tuple(filter(known.arguments.__contains__, _MAY_HOLD_A_QUERY))
    return _Class(named, is_known and known.module.startswith("airflow."), dialect, connection, queries)


def tables_in_arguments(task: Task, render: Render) -> Tables:
    """Return the tables that one instance of a task uses besides those in its SQL."""
    known, listed = _class_of(task.signature), declared_tables(task, render)
    complete = known.is_known and task.maker == "operator"
    if not known.named:
        return Tables(listed) if listed is not None else Tables() if complete else _UNKNOWN
    found = [use for named in known.named for use in _uses(named, task, render)]
    uses = tuple([use for use in found if use])
    if listed is not None:
        return Tables(uses + listed)
    has_all = len(uses) == len(found) and bool(uses or sql_paths(task.signature))
    for name in known.may_hold_a_query:
        inside = parts(task.arguments[name]) if name in task.arguments else ()
        has_all &= not any(re.search(r"(?i)\bselect\b|\.sql$", text_of(each) or "") for each in inside)
    return Tables(uses, complete and has_all)


def declared(task: Task, name: str) -> Value | None:
    """Return a task's `sql_dialect`, `reads` or `writes`, unless that is an argument of its class."""
    return None if name in task.arguments else task.fields.get(name)


def declared_tables(task: Task, render: Render) -> tuple[TableUse, ...] | None:
    """Return the tables under `reads` and `writes`. Unless the result is None, the task's tables are complete."""
    if "reads" not in task.fields and "writes" not in task.fields:
        return None
    lists = {Access.READ: declared(task, "reads"), Access.CHANGE: declared(task, "writes")}
    uses = []
    for access, names in lists.items():
        for name in items_of(names):
            written, partition = _split_for_bigquery(_text(name, render).replace('"', ""))
            uses.append(TableUse(Table(written), access, name.span, partition))
    # The empty default in `${each.settings.reads:-[]}` says nothing about this task.
    is_said = any(each and is_given(each) and ":-" not in each.span.text for each in lists.values())
    return tuple(use for use in uses if use.table.is_named) if uses or is_said else None


def _uses(named: Named, task: Task, render: Render) -> Iterator[TableUse | None]:
    """Yield None for a table that only a run knows."""
    for argument in named.arguments:
        owner, _, last = argument.rpartition("+")
        if given := _first(task, (last,)):
            break
    else:
        return
    if task.class_name == "RedshiftToS3Operator" and _first(task, ("select_query",)):
        return  # `table` then only names the file
    dialect, database = _database_of(task, render, named.to)
    for value in items_of(given):
        if isinstance(value, Entries):
            ids = (value.entries.get(key) for key in ("projectId", "datasetId", "tableId"))
            name = ".".join(_text(each, render) for each in ids if each and is_given(each))
        else:
            name = _text(value, render)
        if owner and (schema := _first(task, (owner,))):
            name = f"{_text(schema, render)}.{name}"
        if dialect == BIGQUERY:
            written, partition = _split_for_bigquery(name)
        else:
            written, partition = table_name(written_parts(name), dialect)
        table = Table(_whole(written, task, render, dialect), database)
        if "partition_id" in task.arguments:
            partition = _text(task.arguments["partition_id"], render)
        is_name = table.is_named and "(" not in name and (dialect == BIGQUERY or '"' in name or " " not in name)
        yield TableUse(table, _access(named, task, partition), value.span, partition) if is_name else None


def _access(named: Named, task: Task, partition: str) -> Access:
    if named.access is Access.DROP and partition:
        return Access.CHANGE
    if not named.modes:
        return named.access
    if is_true(task.arguments.get("external_table")):
        return Access.CREATE
    # No class and no kind of job replaces a table by default.
    mode = (text_of(_first(task, named.modes)) or "").upper()
    return Access.REPLACE if mode in _REPLACING or is_true(task.arguments.get("force_delete")) else Access.CHANGE


def _split_for_bigquery(name: str) -> tuple[tuple[str, ...], str]:
    """Return a name's parts and its partition. A project may have a domain, as in `example.com:shop.raw.orders`."""
    name, _, partition = name.replace("`", "").strip("[]").partition("$")
    if ":" in name:
        project, _, rest = name.rpartition(":")
        name = name if rest.count(".") > 1 else f"{project}.{rest}"
    written = name.rsplit(".", 2)
    return tuple(written[1:] if len(written) == 3 and written[0] == ANY_TEXT else written), partition


def table_of(written: tuple[str, ...], task: Task, render: Render) -> Table:
    """Complete the name of a table in a task's SQL with what the task says, such as its project and its connection."""
    dialect, database = _database_of(task, render)
    if dialect == BIGQUERY and len(written) < 3 and (default := _first(task, ("configuration.query.defaultDataset",))):
        project, dataset = map(entries_of(default).get, ("projectId", "datasetId"))
        if len(written) == 1:
            written = (_text(dataset or default, render), *written)
        if project and is_given(project):
            return Table(_within(_text(project, render), written), database)
    return Table(_whole(written, task, render, dialect), database)


def _database_of(task: Task, render: Render, to: str = "") -> tuple[str, str]:
    """Return the dialect of the task's database, and that database's name for a `Table`."""
    known = _class_of(task.signature)
    dialect = dialect_in(to) if to else known.dialect
    if not (to or dialect):
        dialect = text_of(declared(task, "sql_dialect")) or ""
    if dialect == BIGQUERY:
        return dialect, BIGQUERY
    if given := _first(task, (to or known.connection,)):
        connection = _text(given, render)
    else:
        argument = task.signature.arguments.get(to or known.connection) if task.signature else None
        connection = (argument.default or "").removeprefix("null").strip('"') if argument else ""
    dialect = dialect or dialect_in(connection)
    return dialect, BIGQUERY if dialect == BIGQUERY else connection


def _whole(written: tuple[str, ...], task: Task, render: Render, dialect: str) -> tuple[str, ...]:
    if len(written) not in (1, 2):
        return written
    catalogs, schemas = QUALIFIERS.get(dialect, QUALIFIERS[""])
    if len(written) == 1 and (schema := _first(task, schemas)):
        written = (_text(schema, render).lower(), *written)
    if not (catalog := _first(task, catalogs)):
        return written
    if dialect == BIGQUERY:
        return _within(_text(catalog, render), written) if len(written) == 2 else written
    return _within(_text(catalog, render).lower(), (ANY_TEXT, *written)[-2:])


def _within(catalog: str, written: tuple[str, ...]) -> tuple[str, ...]:
    return written if catalog in ("", ANY_TEXT) else (catalog, *written)


def _first(task: Task, arguments: tuple[str, ...]) -> Value | None:
    """Return the first of these arguments that is given. Inside a map that only a run knows, it is a bare `Value`."""
    for argument in arguments:
        name, *keys = argument.split(".")
        value = task.arguments.get(name)
        for key in keys:
            value = value.entries.get(key) if isinstance(value, Entries) else Value() if is_given(value) else None
        if value is not None and is_given(value):
            return value
    return None


def _text(value: Value, render: Render) -> str:
    if not isinstance(value, Text):
        return ANY_TEXT
    return (render(value) if "{" in value.text else value.text).strip()
