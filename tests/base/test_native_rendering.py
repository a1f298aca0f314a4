"""Under `render_template_as_native_obj`, what must be text stays text, and data keeps its type."""

from support.spec_tables import dag, meanings, task

NATIVE = dag("render_template_as_native_obj: true, params: {n: 5}")
DAY, TEXT = "'{{ ds_nodash }}'", "20260102"


def native(operator, fields):
    return NATIVE + task(operator, fields)


test_native_rendering_gives = meanings(
    (
        native("PythonOperator", "python_callable: json.dumps, op_args: ['{{ params.n }}', '5']"),
        "r().op_args",
        [5, "5"],
    ),
    (native("BashOperator", "bash_command: x, env: {A: '{{ params.n }}', B: 1}"), "r().env", {"A": "5", "B": "1"}),
    (native("BashOperator", "bash_command: x, env: {A: '😀 {{ ds }}'}"), "r().env", {"A": "😀 2026-01-02"}),
    (native("GCSDeleteObjectsOperator", "bucket_name: b, prefix: '😀/{{ ds }}'"), "r().prefix", "😀/2026-01-02"),
    (native("GCSDeleteObjectsOperator", f"bucket_name: b, objects: [{DAY}]"), "r().objects", [TEXT]),
    (
        native("GCSToGCSOperator", f"source_bucket: b, source_objects: [{DAY}], destination_bucket: c"),
        "r().source_objects",
        [TEXT],
    ),
    (native("GCSObjectsWithPrefixExistenceSensor", f"bucket: b, prefix: {DAY}"), "r().prefix", TEXT),
    (native("TriggerDagRunOperator", f"trigger_dag_id: a, trigger_run_id: {DAY}"), "r().trigger_run_id", TEXT),
    (
        native(
            "BigQueryInsertJobOperator",
            "sql: SELECT 1, maximum_bytes_billed: 10, destination_dataset_table: p.d.2026_01",
        ),
        "(query := r().configuration['query'])['maximumBytesBilled'], query['destinationTable']['tableId']",
        ["10", "2026_01"],
    ),
)
