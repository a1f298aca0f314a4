"""The tables that a task's arguments name, and the keys `reads`, `writes` and `sql_dialect`."""

import json
from functools import cache

import pytest
from support.spec_tables import file, files_of, meanings, refusals, task

import dagsmith
from dagsmith.registry.catalog import shipped_catalog
from dagsmith.sql.arguments import QUALIFIERS, TABLE_ARGUMENTS, WITHOUT_TABLES

GCP = "gcp: {project_id: acme}\n"
LOAD = "bucket: acme, source_objects: a.csv, destination_project_dataset_table: "
APPEND = LOAD + "raw.a, write_disposition: WRITE_APPEND"
IDS = "dataset_id: raw, table_id: Orders"
REFERENCE = "{projectId: p, datasetId: d, tableId: %s}"
S3 = "s3_bucket: acme, s3_key: k"
MAKE = "tasks: [{task_id: make, decorator: task, python_callable: acme.f}, {task_id: t, operator: %s}]"
OWN_CLASSES = file(
    "plugins/own.py",
    """
from airflow.models import BaseOperator
from airflow.providers.google.cloud.transfers.gcs_to_bigquery import GCSToBigQueryOperator

class Load(GCSToBigQueryOperator):
    pass

class Align(BaseOperator):
    def __init__(self, reads: int = 0, **kwargs):
        super().__init__(**kwargs)
    def execute(self, context):
        pass
""",
)


def load(fields):
    return task("GCSToBigQueryOperator", fields)


def job(fields):
    return task("BigQueryInsertJobOperator", fields)


def sql(fields):
    return task("SQLExecuteQueryOperator", fields)


# Each use is `access table$partition@database`, and `...` says that there may be more.
ROWS = [
    (load(APPEND), "changes raw.a@bigquery"),
    (GCP + load(LOAD + "'raw.a${{ ds_nodash }}'"), "replaces acme.raw.a$ds_nodash@bigquery"),
    (GCP + load(LOAD + "'p:raw.A', force_delete: true"), "replaces p.raw.A@bigquery"),
    (load(LOAD + "p.raw.a, external_table: true"), "creates p.raw.a@bigquery"),
    (load(LOAD + "raw.a, extra_config: {writeDisposition: WRITE_TRUNCATE}"), "replaces raw.a@bigquery"),
    (load(APPEND.replace("raw.a", "'{{ var.value.table }}'")), "..."),
    (load(APPEND.replace("raw.a", "'raw.{{ params.t }}', params: {t: b}")), "changes raw.b@bigquery"),
    (MAKE % f"GCSToBigQueryOperator, {APPEND.replace('raw.a', '{$output: make}')}", "..."),
    (
        load("bucket: acme, source_objects: a.csv, expand: {destination_project_dataset_table: [d.a$1, d.b$1]}"),
        "replaces d.a$1@bigquery; replaces d.b$1@bigquery",
    ),
    (MAKE % "BigQueryDeleteTableOperator, expand_kwargs: {$output: make}", "..."),
    (task("own.Load", APPEND) + OWN_CLASSES, "changes raw.a@bigquery; ..."),
    (
        task(
            "BigQueryToBigQueryOperator",
            "source_project_dataset_tables: [d.a, d.b], destination_project_dataset_table: d.c",
        ),
        "reads d.a@bigquery; reads d.b@bigquery; changes d.c@bigquery",
    ),
    (
        task(
            "BigQueryToGCSOperator", "source_project_dataset_table: p:d.a, destination_cloud_storage_uris: gs://b-1/a"
        ),
        "reads p.d.a@bigquery",
    ),
    (
        GCP + job("sql: SELECT 1 FROM d.a, destination_dataset_table: d.b, write_disposition: WRITE_TRUNCATE_DATA"),
        "reads acme.d.a@bigquery; replaces acme.d.b@bigquery",
    ),
    (
        job("sql: SELECT 1, destination_dataset_table: 'example.com:p.d.b'"),
        "changes example.com:p.d.b@bigquery",
    ),
    (
        GCP + job("configuration: {query: {query: SELECT 1 FROM a, defaultDataset: {projectId: p, datasetId: d}}}"),
        "reads p.d.a@bigquery",
    ),
    (job(f"configuration: {{load: {{destinationTable: {REFERENCE % 'a'}}}}}"), "changes p.d.a@bigquery"),
    (job(f"configuration: {{extract: {{sourceTable: {REFERENCE % 'a'}}}}}"), "reads p.d.a@bigquery"),
    (
        job(
            f"configuration: {{copy: {{sourceTables: [{REFERENCE % 'a'}], destinationTable: {REFERENCE % 'b'}, "
            "writeDisposition: WRITE_TRUNCATE}}"
        ),
        "reads p.d.a@bigquery; replaces p.d.b@bigquery",
    ),
    (job("configuration: {$import: acme.JOB}"), "..."),
    (
        GCP + task("BigQueryTablePartitionExistenceSensor", f"{IDS}, partition_id: '20260101', timeout: 60"),
        "waits for acme.raw.Orders$20260101@bigquery",
    ),
    (task("BigQueryCreateTableOperator", IDS + ", table_resource: {}"), "creates raw.Orders@bigquery"),
    (
        task("BigQueryCreateTableOperator", IDS + ", table_resource: {view: {query: SELECT 1 FROM d.a}}"),
        "creates raw.Orders@bigquery; ...",
    ),
    (task("BigQueryDeleteTableOperator", "deletion_dataset_table: d.a"), "drops d.a@bigquery"),
    (task("BigQueryDeleteTableOperator", "deletion_dataset_table: d.a$2026"), "changes d.a$2026@bigquery"),
    (task("BigQueryDeleteDatasetOperator", "dataset_id: d"), "..."),
    (
        task("BigQueryColumnCheckOperator", "table: '`p.d.a`', column_mapping: {id: {null_check: {equal_to: 0}}}"),
        "reads p.d.a@bigquery",
    ),
    (
        task("BigQueryToPostgresOperator", "dataset_table: d.A, target_table_name: Mart.A, database: shop"),
        "reads d.A@bigquery; changes shop.mart.a@postgres_default",
    ),
    (
        task("BigQueryToMySqlOperator", "dataset_table: d.a, target_table_name: a, database: shop, mysql_conn_id: my"),
        "reads d.a@bigquery; changes shop.a@my",
    ),
    (
        task(
            "GenericTransfer",
            "sql: SELECT 1 FROM s.a, destination_table: s.a, source_conn_id: x, destination_conn_id: z",
        ),
        "reads s.a@x; changes s.a@z",
    ),
    (
        task("TrinoToMySqlOperator", "sql: SELECT 1 FROM s.a, mysql_table: s.a"),
        "reads s.a@trino_default; changes s.a@mysql_default",
    ),
    (task("PostgresToGCSOperator", "sql: SELECT 1 FROM s.a, bucket: acme, filename: a"), "reads s.a@postgres_default"),
    (
        task("SQLTableCheckOperator", "conn_id: db, table: '\"My.S\".A', checks: {n: {check_statement: COUNT(*) > 0}}"),
        "reads My.S.a@db",
    ),
    (task("SQLTableCheckOperator", "conn_id: db, table: (SELECT 1), checks: {n: {check_statement: 1 > 0}}"), "..."),
    (task("SQLInsertRowsOperator", "conn_id: db, schema: s, table_name: a, rows: [[1]]"), "changes s.a@db"),
    (sql("conn_id: db, database: shop, sql: 'SELECT 1 FROM s.a, b'"), "reads shop.s.a@db; reads shop.*.b@db"),
    (sql("conn_id: db, database: shop, sql_dialect: MySQL, sql: SELECT 1 FROM a"), "reads shop.a@db"),
    ("default_args: {sql_dialect: bigquery}\n" + sql("conn_id: db, sql: SELECT 1 FROM d.A"), "reads d.A@bigquery"),
    (sql("conn_id: snowflake, hook_params: {database: D, schema: S}, sql: SELECT 1 FROM a"), "reads d.s.a@snowflake"),
    (
        task("SnowflakeSqlApiOperator", "schema: '{{ params.s }}', params: {s: MART}, sql: SELECT 1 FROM a"),
        "reads mart.a@snowflake_default",
    ),
    (
        task("CopyFromExternalStageToSnowflakeOperator", "table: A, schema: S, database: D, stage: x, file_format: f"),
        "changes d.s.a@snowflake_default",
    ),
    (task("S3ToRedshiftOperator", f"{S3}, schema: s, table: a, method: REPLACE"), "replaces s.a@redshift_default"),
    (task("RedshiftToS3Operator", f"{S3}, schema: s, table: a"), "reads s.a@redshift_default"),
    (task("RedshiftToS3Operator", f"{S3}, table: a, select_query: SELECT 1 FROM s.b"), "reads s.b@redshift_default"),
    (task("RedshiftDataOperator", "cluster_identifier: c, database: d, sql: SELECT 1 FROM s.a"), "reads d.s.a@"),
    (task("AthenaOperator", "query: SELECT 1 FROM a, database: s"), "reads s.a@aws_default"),
    (
        task("DatabricksCopyIntoOperator", "table_name: a, catalog: c, schema: s, file_location: x, file_format: CSV"),
        "changes c.s.a@databricks_default",
    ),
    (task("EmptyOperator"), ""),
    (task("TimeDeltaSensor", "delta: 1h, timeout: 2h"), ""),
    (task("GCSToS3Operator", "gcs_bucket: acme, dest_s3_key: s3://acme/a/"), ""),
    (
        task("S3FileTransformOperator", "source_s3_key: s3://acme/a, dest_s3_key: s3://acme/b, transform_script: x"),
        "...",
    ),
    (task("BashOperator", "bash_command: ls"), "..."),
    ("tasks: [{task_id: t, decorator: task.sql, python_callable: acme.f, conn_id: db}]", "..."),
    (
        task("BashOperator", "bash_command: ls, reads: [d.A, '`p.d.b`'], writes: p:d.c"),
        "reads d.A@; reads p.d.b@; changes p.d.c@",
    ),
    (task("BashOperator", "bash_command: ls, writes: []"), ""),
    (load(APPEND + ", reads: 'd.b_{{ ds_nodash }}'"), "changes raw.a@bigquery; reads d.b_*@"),
    (job("sql: '{{ var.value.sql }}', writes: d.a"), "changes d.a@"),
    ("tasks: [{task_id: t, decorator: task, python_callable: acme.f, writes: d.a}]", "changes d.a@"),
    ("tasks: [{task_id: t, factory: acme.f, writes: d.a, writer: me}]", "changes d.a@"),
    ("tasks: [{task_id: t, factory: acme.f, kwargs: {writes: d.a}}]", "..."),
    (task("own.Align", "reads: 7") + OWN_CLASSES, "..."),
]


@pytest.mark.parametrize(("spec", "expected"), ROWS, ids=range(len(ROWS)))
def test_tables_of_a_task(project, spec, expected):
    project.write(files_of(spec, folder="."))
    compilation = dagsmith.compile_paths(["spec.yaml"])
    assert [each.message for each in compilation.diagnostics if each.is_error] == []
    tables = compilation.dags[0].tasks["t"].tables
    uses = [
        f"{use.access.value} {use.table}{'$' * bool(use.partition)}{use.partition}@{use.table.database}"
        for use in tables.uses
    ]
    assert "; ".join(uses + ["..."] * (not tables.complete)) == expected


@cache
def classes():
    catalogs = map(shipped_catalog, ("2.9", "3.3"))
    entries = ((catalog, each) for catalog in catalogs for each in catalog.entries())
    return [
        catalog.find(f"{each.module}.{each.name}") for catalog, each in entries if each.kind in ("operator", "sensor")
    ]


def test_the_catalog_has_every_class_and_argument_that_we_name():
    for name, row in TABLE_ARGUMENTS.items():
        taken = {argument for each in classes() if each.name == name for argument in each.arguments}
        assert taken, name
        for named in row:
            known = [all(each.partition(".")[0] in taken for each in path.split("+")) for path in named.arguments]
            assert any(known) if named.arguments[0] == "dataset_table" else all(known), (name, named)
            assert {path.partition(".")[0] for path in (*named.modes, named.to) if path} <= taken, name
    every = {argument for each in classes() for argument in each.arguments}
    assert {path.partition(".")[0] for pair in QUALIFIERS.values() for paths in pair for path in paths} <= every
    assert WITHOUT_TABLES - {end for each in classes() for end in each.module.rpartition(".")[2].split("_to_")} == set()


def test_no_class_replaces_a_table_by_default():
    arguments = (
        each.arguments.get(name)
        for each in classes()
        if each.name in TABLE_ARGUMENTS
        for name in ("write_disposition", "method")
    )
    assert {json.loads(each.default) for each in arguments if each} == {"WRITE_EMPTY", "APPEND"}


KEYS = "reads: d.a, writes: [d.b], sql_dialect: postgres"
NONE_IN_CODE = "[key for key in ('reads', 'writes', 'sql_dialect') if key in code]"
test_airflow_is_not_given_the_keys = meanings(
    (task("BashOperator", f"bash_command: ls, {KEYS}"), NONE_IN_CODE, []),
    (task("BashOperator", f"expand: {{bash_command: [ls, pwd]}}, {KEYS}"), NONE_IN_CODE, []),
    (f"default_args: {{{KEYS}}}\n" + task("own.Unread", "size: 1"), NONE_IN_CODE, []),
    (f"tasks: [{{task_id: t, decorator: task, python_callable: tempfile.gettempdir, {KEYS}}}]", NONE_IN_CODE, []),
    (task("own.Unread", "kwargs: {reads: 7}"), "t.given", {"reads": 7}),
    files={
        "lib/own.py": """
            from airflow.models import BaseOperator

            class Unread(BaseOperator):
                def __init__(self, size=0, reads=0, **kwargs):
                    super().__init__(**kwargs)
                    self.given = {"reads": reads}
            """
    },
)

test_refused = refusals(
    (task("EmptyOperator", "sql_dialect: §postgress"), "invalid-value", "postgres"),
    ("default_args: {sql_dialect: §oracle}", "invalid-value", "snowflake"),
    (task("EmptyOperator", "reads: §'d.a, d.b'"), "invalid-value", "a list"),
    (task("EmptyOperator", "writes: [§d..a]"), "invalid-value", "mart.orders"),
    (task("EmptyOperator", "writes: §{$env: TABLE}"), "invalid-value"),
    (
        "tasks: [{task_id: t, factory: own.make, reads: §d.a}]"
        + file("../dagsmith.yaml", "python_path: [lib]")
        + file("../lib/own.py", "def make(task_id, reads=None): ..."),
        "python-call",
        "kwargs",
    ),
    (task("EmptyOperator", "§wrties: d.a"), "unknown-field", "writes"),
    (task("BashOperator", "bash_command: ls, expand: {§writes: [d.a]}"), "invalid-mapping", "on the task"),
)
