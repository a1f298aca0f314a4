"""The classes and arguments that Airflow and its providers removed, each with what replaces it.

The importer applies these changes, and the compiler names them in its messages.
"""

from collections.abc import Collection

from msgspec import Struct, field

from dagsmith.diagnostics.suggest import listed
from dagsmith.registry.signatures import Signature


class Successor(Struct, frozen=True):
    """The class that replaces an old one, and how its arguments differ."""

    name: str
    renamed: dict[str, str] = field(default_factory=dict)  # also copied from `default_args` to the task
    defaults: dict[str, object] = field(default_factory=dict)  # the old class's defaults, by their new names
    nested: dict[str, tuple[str, ...]] = field(default_factory=dict)  # arguments that moved into a map, and where
    nested_with_those: dict[str, tuple[str, ...]] = field(default_factory=dict)  # moved only if one of those is set
    is_same_class: bool = False  # the class still has its path


def _sql(database: str, *hook_params: str, **defaults: object) -> Successor:
    defaults = {"conn_id": f"{database}_default"} | defaults
    nested: dict[str, tuple[str, ...]] = {name: ("hook_params", name) for name in hook_params}
    return Successor("SQLExecuteQueryOperator", {f"{database}_conn_id": "conn_id"}, defaults, nested)


_GOOGLE = {"bigquery_conn_id": "gcp_conn_id", "google_cloud_storage_conn_id": "gcp_conn_id"}
_JOB_ARGUMENTS = (
    *("sql", "use_legacy_sql", "labels", "destination_dataset_table", "write_disposition", "create_disposition"),
    *("maximum_bytes_billed", "query_params", "flatten_results", "allow_large_results"),
    *("time_partitioning", "cluster_fields", "schema_update_options", "priority"),
)
_QUERY_KEYS = {
    "encryption_configuration": "destinationEncryptionConfiguration",
    "maximum_billing_tier": "maximumBillingTier",
}
_BIGQUERY_QUERY = Successor(
    "BigQueryInsertJobOperator",
    _GOOGLE | {"bql": "sql"} | {name: name for name in _JOB_ARGUMENTS},
    nested={name: ("configuration", "query", key) for name, key in _QUERY_KEYS.items()},
    nested_with_those={"sql": ("configuration", "query", "query")},
)
_SNOWFLAKE = ("warehouse", "database", "role", "schema", "authenticator", "session_parameters")
SUCCESSORS = {
    "DummyOperator": Successor("EmptyOperator"),
    "SimpleHttpOperator": Successor("HttpOperator", {"xcom_push": "do_xcom_push"}),
    "PostgresOperator": _sql("postgres"),
    "MySqlOperator": _sql("mysql"),
    "MsSqlOperator": _sql("mssql"),
    "OracleOperator": _sql("oracle"),
    "SqliteOperator": _sql("sqlite"),
    "JdbcOperator": _sql("jdbc"),
    "TrinoOperator": _sql("trino"),
    "VerticaOperator": _sql("vertica"),
    "ExasolOperator": _sql("exasol", "schema"),
    "DrillOperator": _sql("drill"),
    "RedshiftSQLOperator": _sql("redshift", autocommit=True),
    "SnowflakeOperator": _sql("snowflake", *_SNOWFLAKE),
    "BigQueryOperator": _BIGQUERY_QUERY,
    "BigQueryExecuteQueryOperator": _BIGQUERY_QUERY,
    **{
        old: Successor(new, _GOOGLE)
        for old, new in {
            "BigQueryCheckOperator": "BigQueryCheckOperator",
            "BigQueryValueCheckOperator": "BigQueryValueCheckOperator",
            "BigQueryTableSensor": "BigQueryTableExistenceSensor",
            "BigQueryTableDeleteOperator": "BigQueryDeleteTableOperator",
            "BigQueryToCloudStorageOperator": "BigQueryToGCSOperator",
            "FileToGoogleCloudStorageOperator": "LocalFilesystemToGCSOperator",
            "GoogleCloudStorageToBigQueryOperator": "GCSToBigQueryOperator",
            "GoogleCloudStorageToGoogleCloudStorageOperator": "GCSToGCSOperator",
            "GoogleCloudStorageToS3Operator": "GCSToS3Operator",
            "GoogleCloudStorageDeleteOperator": "GCSDeleteObjectsOperator",
            "GoogleCloudStorageListOperator": "GCSListObjectsOperator",
            "GoogleCloudStorageDownloadOperator": "GCSToLocalFilesystemOperator",
            "GoogleCloudStorageCreateBucketOperator": "GCSCreateBucketOperator",
            "GoogleCloudStorageObjectSensor": "GCSObjectExistenceSensor",
            "GoogleCloudStoragePrefixSensor": "GCSObjectsWithPrefixExistenceSensor",
            "GCSObjectsWtihPrefixExistenceSensor": "GCSObjectsWithPrefixExistenceSensor",
            "MySqlToGoogleCloudStorageOperator": "MySQLToGCSOperator",
            "PostgresToGoogleCloudStorageOperator": "PostgresToGCSOperator",
            "S3ToGoogleCloudStorageOperator": "S3ToGCSOperator",
        }.items()
    },
    "SlackWebhookOperator": Successor("SlackWebhookOperator", {"http_conn_id": "slack_webhook_conn_id"}),
    "KubernetesPodOperator": Successor(
        "KubernetesPodOperator", {"xcom_push": "do_xcom_push", "node_selectors": "node_selector"}
    ),
    "CheckOperator": Successor("SQLCheckOperator"),
    "ValueCheckOperator": Successor("SQLValueCheckOperator"),
    "IntervalCheckOperator": Successor("SQLIntervalCheckOperator"),
    "ThresholdCheckOperator": Successor("SQLThresholdCheckOperator"),
    "BranchSqlOperator": Successor("BranchSQLOperator"),
    "AWSAthenaOperator": Successor("AthenaOperator"),
    "AwsGlueJobOperator": Successor("GlueJobOperator"),
    "AwsGlueJobSensor": Successor("GlueJobSensor"),
    "AwsBatchOperator": Successor("BatchOperator"),
    "AWSBatchOperator": Successor("BatchOperator"),
    "ECSOperator": Successor("EcsRunTaskOperator"),
    "EcsOperator": Successor("EcsRunTaskOperator"),
    "S3ToRedshiftTransfer": Successor("S3ToRedshiftOperator"),
    "RedshiftToS3Transfer": Successor("RedshiftToS3Operator"),
    "DataprocClusterCreateOperator": Successor("DataprocCreateClusterOperator"),
    "DataprocClusterDeleteOperator": Successor("DataprocDeleteClusterOperator"),
    "GKEPodOperator": Successor("GKEStartPodOperator"),
}
RENAMED_EVERYWHERE = {"xcom_push": "do_xcom_push"}


def replacement_for_class(name: str) -> str | None:
    """Return the advice for a class that another one has replaced."""
    successor = SUCCESSORS.get(name)
    if successor is None or successor.name == name:
        return None
    connections = [old for old, new in successor.renamed.items() if new == "conn_id"]
    return f"use `{successor.name}`" + (f", with `conn_id` in place of {listed(connections)}" if connections else "")


def replacement_for_argument(signature: Signature, argument: str, fields: Collection[str]) -> str | None:
    """Return the advice for an argument that this class, or the one that it replaced, used to take."""
    if argument == "provide_context":
        return "delete it: it is obsolete, since Airflow passes a function the context values that it names"
    if argument == "deadline" and "BaseOperator" in signature.lineage:
        return "move it under `dag:`, since a deadline is for a whole run; to limit one task, use `execution_timeout`"
    successors = [each for each in SUCCESSORS.values() if each.name in signature.lineage]
    for renamed in (RENAMED_EVERYWHERE, *(each.renamed for each in successors)):
        if renamed.get(argument) in fields:
            return f"write `{renamed[argument]}`, which replaced it"
    for each in successors:
        if (path := each.nested.get(argument)) and path[0] in fields:
            return f"write it as `{': {'.join(path)}: ...{'}' * (len(path) - 1)}`"
    return None
