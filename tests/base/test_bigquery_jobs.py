"""The settings of a BigQuery job for its table, and the labels that reach each kind of job."""

import pytest
from support.spec_tables import assert_reported, dag, files_of, generate, meanings, refusals, task

import dagsmith

RANGE = "{field: id, range: {start: 0, end: 9, interval: 1}}"
ADD = "schema_update_options: §[allow_field_addition]"
SHARED = "default_args: {time_partitioning: {type: DAY}, schema_update_options: ALLOW_FIELD_ADDITION}\n"
TABLE = "destinationTable: {projectId: p, datasetId: d, tableId: t}"
COPY = "source_project_dataset_tables: d.a, destination_project_dataset_table: d.b"
SETTINGS = (
    "{k: v for k, v in r().configuration['query'].items() if k not in ('query', 'useLegacySql', 'destinationTable')}"
)


def job(fields):
    return task("BigQueryInsertJobOperator", fields)


def query(fields, table="p.d.t"):
    return job(f"sql: SELECT 1 AS id, destination_dataset_table: '{table}', {fields}")


def load(fields, table="p.d.t"):
    files = "bucket: acme, source_objects: a.csv"
    return task("GCSToBigQueryOperator", f"{files}, destination_project_dataset_table: '{table}', {fields}")


test_fields_become_the_jobs_settings = meanings(
    (
        query("time_partitioning: {type: day, field: at}, cluster_fields: id, priority: Batch"),
        SETTINGS,
        {"timePartitioning": {"type": "DAY", "field": "at"}, "clustering": {"fields": ["id"]}, "priority": "BATCH"},
    ),
    (
        query("write_disposition: write_append, schema_update_options: allow_field_addition, cluster_fields: []"),
        SETTINGS,
        {"writeDisposition": "WRITE_APPEND", "schemaUpdateOptions": ["ALLOW_FIELD_ADDITION"]},
    ),
    (
        query("cluster_fields: '{{ params.by }}', priority: '{{ params.p }}', params: {by: id, p: BATCH}"),
        SETTINGS,
        {"clustering": {"fields": ["id"]}, "priority": "BATCH"},
    ),
    (
        dag("render_template_as_native_obj: true") + query("cluster_fields: '{{ params.by }}', params: {by: [a, b]}"),
        SETTINGS,
        {"clustering": {"fields": ["a", "b"]}},
    ),
    (SHARED + job("sql: SELECT 1"), SETTINGS, {}),
    (SHARED + query(""), SETTINGS, {"timePartitioning": {"type": "DAY"}}),
    (SHARED + query(f"range_partitioning: {RANGE}"), f"list({SETTINGS})", ["rangePartitioning"]),
    (task("BigQueryToBigQueryOperator", COPY + ", include_finops_labels: false"), "r().labels", None),
    (task("BigQueryToBigQueryOperator", COPY + ", labels: {$call: builtins.dict, a: b}"), "r().labels", {"a": "b"}),
)

test_refused = refusals(
    (query(ADD), "refused-value", "WRITE_APPEND"),
    (query(f"write_disposition: WRITE_TRUNCATE, {ADD}", "p.d.t_{{ ds_nodash }}"), "refused-value", "partition"),
    (load(f"write_disposition: WRITE_TRUNCATE, {ADD}", "{{ var.value.p }}.d.t"), "refused-value"),
    (load(f"force_delete: true, {ADD}"), "refused-value"),
    (
        job(f"configuration: {{query: {{query: SELECT 1, {TABLE}, schemaUpdateOptions: §[ALLOW_FIELD_ADDITION]}}}}"),
        "refused-value",
    ),
    (query("cluster_fields: [a, b, c, d, §e]"), "refused-value"),
    (load("write_disposition: WRITE_APPEND, cluster_fields: [a, b, c, d, §e]"), "refused-value"),
    (job(f"configuration: {{load: {{{TABLE}, clustering: {{fields: [a, b, c, d, §e]}}}}}}"), "refused-value"),
    (query(f"time_partitioning: {{type: DAY}}, range_partitioning: §{RANGE}"), "refused-value", "keep one"),
    (query("range_partitioning: §{field: id}"), "missing-field"),
    (query("time_partitioning: {type: §WEEK}"), "refused-value", "DAY"),
    (query("time_partitioning: {type: DAY, §feild: at}"), "unknown-job-key", "field"),
    (query("priority: §bacth"), "invalid-value", "BATCH"),
    (job("sql: SELECT 1, cluster_fields: §[id]"), "conflicting-fields", "destination_dataset_table"),
    (task("BigQueryToBigQueryOperator", COPY + ", labels: {team: §Data}"), "invalid-label"),
)


def test_a_raw_setting_with_no_table_is_a_warning(project):
    spec = job("configuration: {query: {query: SELECT 1, timePartitioning: §{type: DAY}}}")
    assert_reported(project, spec, "suspect-value", "destinationTable", severity="warning")


@pytest.mark.parametrize(
    "spec",
    [
        query(f"write_disposition: WRITE_TRUNCATE, {ADD}", "p.d.t${{ ds_nodash }}"),
        query(f"write_disposition: WRITE_TRUNCATE, {ADD}", "p.d.{{ var.value.table }}"),
        query(f"write_disposition: WRITE_TRUNCATE_DATA, {ADD}"),
        query(f"write_disposition: '{{{{ var.value.how }}}}', {ADD}"),
        load(ADD, "d.t$20260115"),
        load(f"write_disposition: WRITE_TRUNCATE, extra_config: {{writeDisposition: WRITE_APPEND}}, {ADD}"),
        load(f"external_table: true, write_disposition: WRITE_TRUNCATE, {ADD}"),
        load("write_disposition: WRITE_TRUNCATE, schema_update_options: []"),
        job(f"configuration: {{load: {{{TABLE}, schemaUpdateOptions: [ALLOW_FIELD_ADDITION]}}}}"),
        job("configuration: {query: {query: SELECT 1, schemaUpdateOptions: []}}"),
    ],
)
def test_what_bigquery_may_take_draws_nothing(project, spec):
    project.write(files_of(spec.replace("§", "")))
    found = dagsmith.compile_paths(["specs"]).diagnostics
    assert [each.message for each in found if each.is_error or each.rule.name == "suspect-value"] == []


OWN = "labels: {team: data}"
EVERY_JOB = f"""
dag: {{dag_id: d}}
gcp: {{location: EU, use_legacy_sql: false}}
tasks:
  - {{task_id: query, operator: BigQueryInsertJobOperator, sql: SELECT 1, {OWN}}}
  - {{task_id: check, operator: BigQueryCheckOperator, sql: SELECT 1, {OWN}}}
  - {{task_id: interval, operator: BigQueryIntervalCheckOperator, table: d.t, metrics_thresholds: {{n: 2}}, {OWN}}}
  - {{task_id: copy, operator: BigQueryToBigQueryOperator, {COPY}, {OWN}}}
  - {{task_id: export, operator: BigQueryToGCSOperator, source_project_dataset_table: d.a, deferrable: true,
     destination_cloud_storage_uris: "gs://acme/a.csv", {OWN}}}
  - {{task_id: load, operator: GCSToBigQueryOperator, bucket: acme, source_objects: a.csv,
     destination_project_dataset_table: d.t$2026, {OWN}}}
  - {{task_id: columns, operator: BigQueryColumnCheckOperator, table: d.t,
     column_mapping: {{id: {{null_check: {{equal_to: 0}}}}}}, {OWN}}}
  - {{task_id: table, operator: BigQueryTableCheckOperator, table: d.t,
     checks: {{n: {{check_statement: 1 > 0}}}}, {OWN}}}
"""
FIRST_JOB = '''
from unittest import mock

from airflow.providers.google.cloud.hooks.bigquery import BigQueryConnection, BigQueryHook


class Sent(BaseException):
    pass


def send(self, configuration, **_):
    raise Sent(configuration)


def connect(hook):
    return BigQueryConnection(service=None, project_id="p", hook=hook)


def of(task):
    """Runs a task until its hook is about to send a job, and returns that job's configuration."""
    context = {"ti": mock.MagicMock(try_number=1, map_index=-1), "logical_date": None, "dag_run": mock.MagicMock()}
    with mock.patch.multiple(
        BigQueryHook, insert_job=send, project_id="p", get_client=mock.MagicMock(), get_conn=connect,
        generate_job_id=mock.MagicMock(), get_credentials_and_project_id=mock.Mock(return_value=(None, "p")),
    ):
        try:
            task.execute(context)
        except Sent as sent:
            return sent.args[0]
'''


@pytest.mark.on_airflow("2.9", "3")
def test_the_labels_reach_every_job_that_can_carry_them(airflow, project):
    project.write({"specs/d.yaml": EVERY_JOB, "lib/first_job.py": FIRST_JOB})
    (jobs,) = airflow.evaluate(
        generate(project, airflow=airflow.minor),
        ["{id: __import__('first_job').of(rendered(id)) for id in dag.task_ids}"],
        project.path / "lib",
        env={"AIRFLOW_CONN_GOOGLE_CLOUD_DEFAULT": "google-cloud-platform://"},
    )
    labels = {id: job.get("labels") for id, job in jobs.items()}
    assert [id for id in jobs if not labels[id]] == ["load", "columns", "table"]
    for id, each in labels.items():
        assert not each or (each["dag_id"], each["task_id"], each["team"]) == ("d", id, "data")
    assert jobs["load"]["load"]["destinationTableProperties"] == {"labels": {"team": "data"}}
