from typing import Annotated

from dagsmith.model.jinja import has_jinja
from dagsmith.model.values import Entries, Literal, Text, Value, is_given, items_of
from dagsmith.schemas.model import Setting
from dagsmith.schemas.operators.bigquery.common import CREATE_DISPOSITION, WRITE_DISPOSITION, table_parts
from dagsmith.schemas.operators.bigquery.labels import LABELS
from dagsmith.schemas.readers.base import OrTemplate
from dagsmith.schemas.readers.containers import DATA_MAP, NAMES, ListOf
from dagsmith.schemas.readers.scalars import BOOLEAN, COUNT, NAME, Choice
from dagsmith.schemas.task import Arguments, Lowering, Task

_FORMAT = Choice(
    "a source format", ("CSV", "NEWLINE_DELIMITED_JSON", "AVRO", "PARQUET", "ORC", "GOOGLE_SHEETS", "DATASTORE_BACKUP")
)
_SCHEMA_UPDATES = ListOf(Choice("a schema update option", ("ALLOW_FIELD_ADDITION", "ALLOW_FIELD_RELAXATION")))


class GCSToBigQueryOperator(Task):
    """Loads files into a table. By default it replaces the table's rows."""

    example = "{bucket: acme, source_objects: [orders.json], destination_project_dataset_table: raw.orders}"

    bucket: Annotated[Value, Setting(NAME, "The bucket that holds the files.")]
    source_objects: Annotated[Value, Setting(ListOf(NAME, empty=False), "Their names; each may hold a `*`.")]
    destination_project_dataset_table: Annotated[Value, Setting(NAME, "The table: `p.d.t`, `p:d.t` or `d.t`.")]
    source_format: Annotated[
        Value | None, Setting(_FORMAT, "The files' format.", default="NEWLINE_DELIMITED_JSON", nullable=False)
    ] = None
    autodetect: Annotated[
        Value | None,
        Setting(BOOLEAN, "Guess the schema. Off with no schema means the table's or the file's own.", default="false"),
    ] = None
    schema_fields: Annotated[
        Value | None, Setting(OrTemplate(ListOf(DATA_MAP)), "The columns, each with `name` and `type`.")
    ] = None
    skip_leading_rows: Annotated[Value | None, Setting(COUNT, "Header rows of a CSV file.")] = None
    write_disposition: Annotated[
        Value | None, Setting(WRITE_DISPOSITION, "What to do if the table has rows.", default="WRITE_TRUNCATE")
    ] = None
    create_disposition: Annotated[Value | None, Setting(CREATE_DISPOSITION, "What to do if it does not exist.")] = None
    schema_update_options: Annotated[
        Value | None, Setting(_SCHEMA_UPDATES, "How the load may change the table's schema.")
    ] = None
    time_partitioning: Annotated[Value | None, Setting(DATA_MAP, "As in `{type: DAY, field: day}`.")] = None
    range_partitioning: Annotated[Value | None, Setting(DATA_MAP, "Or BigQuery's `rangePartitioning`.")] = None
    cluster_fields: Annotated[Value | None, Setting(NAMES, "The columns to cluster by.")] = None
    labels: Annotated[Value | None, Setting(LABELS, "Labels for the table.")] = None

    def lower(self, task: Lowering) -> Arguments:
        table = self.destination_project_dataset_table
        if isinstance(table, Text) and not has_jinja(table.text):
            table_parts(table, task.reading)
        if Entries({}) not in (self.time_partitioning, self.range_partitioning):
            task.at_most_one(time_partitioning=self.time_partitioning, range_partitioning=self.range_partitioning)
        has_schema = items_of(self.schema_fields) or is_given(task.others.get("schema_object"))
        if self.autodetect == Literal(False) and not has_schema:
            return self.written() | {"autodetect": Literal(None)}  # Airflow raises on False with no schema
        return self.written()
