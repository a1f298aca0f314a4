"""The classes that delete, move or mirror by prefix, pattern or folder, as their providers' source has them.

An argument's name may go on into a map, as in `transfer_options.deleteObjectsUniqueInSink`.
"""

from functools import cache

from msgspec import Struct

from dagsmith.model.dag import Task


class Switch(Struct, frozen=True):
    """An argument that makes a class delete when it is true, or when it is this word."""

    argument: str
    word: str = ""


class Deleter(Struct, frozen=True):
    selectors: tuple[str, ...]  # choose what is deleted; an empty one chooses everything
    switches: tuple[Switch, ...] = ()  # any one is enough; with none, the class always deletes
    others: tuple[str, ...] = ()  # filters and destinations: may be written empty, but must not come out empty
    advice: str = "name the folder, as in `staging/`"
    exact_names: str = ""  # lists objects one by one, in place of the selectors
    pattern: str = ""  # narrows an empty selector enough
    needs_a_selector: bool = False  # the class refuses to run if all of them are null
    has_folders: bool = False  # it deletes folders whole, so `/` is everything
    has_partitions: bool = False  # `others` are BigQuery tables, and only what follows their `$` is guarded


def _transfer_switches(options: str) -> tuple[Switch, ...]:
    return Switch(f"{options}.deleteObjectsUniqueInSink"), Switch(f"{options}.deleteObjectsFromSourceAfterTransfer")


def _transfer(*paths: str) -> Deleter:
    selectors = (*paths, "object_conditions.includePrefixes")
    return Deleter(selectors, _transfer_switches("transfer_options"), advice=_WHOLE_BUCKET)


def _transfer_job(spec: str) -> Deleter:
    paths = (
        *("gcsDataSource.path", "awsS3DataSource.path", "awsS3CompatibleDataSource.path"),
        *("azureBlobStorageDataSource.path", "posixDataSource.rootDirectory", "hdfsDataSource.path"),
        *("gcsDataSink.path", "posixDataSink.rootDirectory", "objectConditions.includePrefixes"),
    )
    switches = _transfer_switches(f"{spec}.transferOptions")
    return Deleter(tuple(f"{spec}.{path}" for path in paths), switches, advice=_WHOLE_BUCKET)


_MOVE = (Switch("move_object"),)
_WHOLE_BUCKET = "name the folder, as in `staging/`; if the whole bucket is meant, leave this key out"
_DATA_SYNC_OPTIONS = (
    "create_task_kwargs.Options",
    "update_task_kwargs.Options",
    "task_execution_kwargs.OverrideOptions",
)

DELETERS = {
    "GCSDeleteObjectsOperator": Deleter(("prefix",), exact_names="objects", needs_a_selector=True),
    "S3DeleteObjectsOperator": Deleter(("prefix",), others=("from_datetime", "to_datetime"), exact_names="keys"),
    "WasbDeleteBlobOperator": Deleter(("blob_name",), (Switch("is_prefix"),)),
    "ADLSDeleteOperator": Deleter(("path",), has_folders=True),
    "SFTPOperator": Deleter(("remote_filepath",), (Switch("operation", "delete"),), has_folders=True),
    "DataformRemoveDirectoryOperator": Deleter(("directory_path",), has_folders=True),
    # Its namespace is the prefix that it clears, and it clears nothing if that is empty.
    "CloudDatastoreExportEntitiesOperator": Deleter((), (Switch("overwrite_existing"),), ("namespace",)),
    "GCSToGCSOperator": Deleter(
        ("source_object", "source_objects"),
        _MOVE,
        ("match_glob", "delimiter", "destination_object"),
        pattern="match_glob",
        needs_a_selector=True,
    ),
    "GCSToSFTPOperator": Deleter(("source_object",), _MOVE, ("destination_path",)),
    "GCSToGoogleDriveOperator": Deleter(("source_object",), _MOVE, ("destination_object",)),
    "SFTPToGCSOperator": Deleter(("source_path",), _MOVE, ("destination_path",)),
    "SFTPToWasbOperator": Deleter(("sftp_source_path",), _MOVE, ("blob_prefix",)),
    "GCSSynchronizeBucketsOperator": Deleter(
        ("source_object", "destination_object"), (Switch("delete_extra_files"),), advice=_WHOLE_BUCKET
    ),
    "CloudDataTransferServiceGCSToGCSOperator": _transfer("source_path", "destination_path"),
    "CloudDataTransferServiceS3ToGCSOperator": _transfer("s3_path", "gcs_path"),
    "CloudDataTransferServiceCreateJobOperator": _transfer_job("body.transferSpec"),
    "CloudDataTransferServiceUpdateJobOperator": _transfer_job("body.transferJob.transferSpec"),
    "DataSyncOperator": Deleter(
        (),
        tuple(Switch(f"{options}.PreserveDeletedFiles", "remove") for options in _DATA_SYNC_OPTIONS),
        (
            *("source_location_uri", "create_source_location_kwargs.Subdirectory"),
            *("destination_location_uri", "create_destination_location_kwargs.Subdirectory"),
        ),
    ),
}


def _partitions(*tables: str) -> Deleter:
    return Deleter((), others=tables, has_partitions=True)


_PARTITION_WRITERS = {
    "GCSToBigQueryOperator": _partitions("destination_project_dataset_table"),
    "BigQueryToBigQueryOperator": _partitions("destination_project_dataset_table"),
    "BigQueryDeleteTableOperator": _partitions("deletion_dataset_table"),
    "BigQueryInsertJobOperator": _partitions(
        *(f"configuration.{job}.destinationTable.tableId" for job in ("query", "load", "copy"))
    ),
}


def deleter_of(task: Task) -> Deleter | None:
    """Return the table's row for the task's class, or of a class that it extends."""
    if task.signature:
        return _first_row(task.signature.lineage)
    return DELETERS.get(task.callee.attribute) if task.callee else None


@cache
def _first_row(lineage: frozenset[str]) -> Deleter | None:
    return next((row for name, row in (DELETERS | _PARTITION_WRITERS).items() if name in lineage), None)
