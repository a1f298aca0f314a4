"""Find a sensor that waits for a file only after a task has read that file."""

from dagsmith.diagnostics import Note, Report, rule
from dagsmith.model.dag import Dag, Task
from dagsmith.model.values import is_given, is_true, text_of

_EXAMPLE = """
    tasks:
      - {task_id: wait_for_file, operator: FileSensor, filepath: /data/in.csv, timeout: 5m}
      - {task_id: upload, operator: LocalFilesystemToS3Operator, filename: /data/in.csv, dest_key: "s3://acme/in.csv"}
    dependencies: [%s]
    """
LATE_SENSOR = rule.warning(
    "late-sensor",
    "A task reads a file before the sensor for that file has run, so it does not wait when the file is late.",
    bad=_EXAMPLE % "upload >> wait_for_file",
    good=_EXAMPLE % "wait_for_file >> upload",
)

# For each class that waits for files or reads them: their scheme, the bucket's argument, and the paths' arguments.
_FILES = {
    "S3KeySensor": ("s3", "bucket_name", "bucket_key"),
    "S3CopyObjectOperator": ("s3", "source_bucket_name", "source_bucket_key"),
    "S3FileTransformOperator": ("s3", "", "source_s3_key"),
    "S3ToRedshiftOperator": ("s3", "s3_bucket", "s3_key"),
    "S3ToSqlOperator": ("s3", "s3_bucket", "s3_key"),
    "S3ToSFTPOperator": ("s3", "s3_bucket", "s3_key"),
    "GCSObjectExistenceSensor": ("gs", "bucket", "object"),
    "GCSToBigQueryOperator": ("gs", "bucket", "source_objects"),
    "GCSToGCSOperator": ("gs", "source_bucket", "source_object source_objects"),
    "GCSToLocalFilesystemOperator": ("gs", "bucket", "object_name"),
    "GCSToSFTPOperator": ("gs", "source_bucket", "source_object"),
    "SFTPSensor": ("sftp", "sftp_conn_id", "path"),
    "SFTPToGCSOperator": ("sftp", "sftp_conn_id", "source_path"),
    "SFTPToS3Operator": ("sftp", "sftp_conn_id", "sftp_path"),
    "FileSensor": ("file", "", "filepath"),
    "LocalFilesystemToGCSOperator": ("file", "", "src"),
    "LocalFilesystemToS3Operator": ("file", "", "filename"),
}


def sensors_come_before_readers(dag: Dag, report: Report) -> None:
    sensors = {task.id: task for task in dag.tasks.values() if task.is_sensor and task.class_name in _FILES}
    # Only a direct edge counts, since a task between the two may have the file made anew.
    for (up, down), span in dag.edges.items() if sensors else ():
        reader = dag.tasks.get(up)
        if down not in sensors or not reader or reader.is_sensor or is_true(reader.get("move_object")):
            continue
        if files := _files_of(reader) & _files_of(sensors[down]):
            files.difference_update(*(_files_of(each) for id, each in sensors.items() if dag.graph.is_before(id, up)))
        if files:
            message = f"`{up}` reads the file before `{down}` waits for it"
            notes = [Note("the sensor", sensors[down].span)]
            report.add(LATE_SENSOR, span, message, f"turn the edge around: `{down} >> {up}`", notes=notes)


def _files_of(task: Task) -> set[str]:
    """Return the URLs of the files that a task waits for or reads, with any Jinja as it is written."""
    scheme, holder, arguments = _FILES.get(task.class_name, ("", "", ""))
    bucket = task.get(holder)
    if is_given(bucket) and not text_of(bucket):
        return set()
    paths = (each.as_written for each in task.texts(*arguments.split()))
    return {path if "://" in path else f"{scheme}://{text_of(bucket) or ''}/{path}" for path in paths}
