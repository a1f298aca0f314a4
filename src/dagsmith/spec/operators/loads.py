"""The built-in operator that loads files into BigQuery."""

import re
from collections.abc import Iterator

from msgspec import Struct

from dagsmith.diagnostics import Note, Span, rule
from dagsmith.jinja.tags import blank_tags, has_jinja
from dagsmith.model.values import (
    Entries,
    Invalid,
    Literal,
    Text,
    Value,
    entries_of,
    is_given,
    is_true,
    items_of,
    text_of,
)
from dagsmith.regex import regex
from dagsmith.spec.form import Required, Setting
from dagsmith.spec.operators.bigquery import (
    CREATE_DISPOSITION,
    SCHEMA_UPDATES,
    WRITE_DISPOSITION,
    has_whole_blocks,
    table_parts,
)
from dagsmith.spec.operators.labels import LABELS
from dagsmith.spec.readers import BOOLEAN, COUNT, DATA_MAP, NAME, NAMES, Choice, ListOf, OrJinja
from dagsmith.spec.task import DEFERRABLE, Arguments, Lowering, TaskFields
from dagsmith.syntax.shapes import MISSING_FIELD

_LOAD = """
    tasks:
      - task_id: load
        operator: GCSToBigQueryOperator
        bucket: acme
        destination_project_dataset_table: acme.raw.orders
        write_disposition: WRITE_APPEND
    """
FORMAT_MISMATCH = rule.error(
    "format-mismatch",
    """A load with no `source_format` takes it from its files' names and from options such as `skip_leading_rows`.
    One load reads one format, so these must agree.""",
    bad=_LOAD + "    source_objects: [orders.csv, refunds.json]",
    good=_LOAD + "    source_objects: [orders.csv, refunds.csv]",
)

JSON = "NEWLINE_DELIMITED_JSON"
_BY_ENDING = {
    **dict.fromkeys(("csv", "tsv"), "CSV"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), JSON),
    "parquet": "PARQUET",
    "avro": "AVRO",
    "orc": "ORC",
    **dict.fromkeys(("export_metadata", "backup_info"), "DATASTORE_BACKUP"),
}
# A compression, a shard's number or a wildcard may follow, as in `a.csv.gz`, `a.csv-00001-of-00009` and `a.csv*`.
_ENDING = regex(
    rf"\.({'|'.join(_BY_ENDING)})(?:[-_.*\d]|of-)*(?:(?<=\.)(?:gz|gzip|bz2|zst|zstd|lz4|snappy|deflate)\*?)?$",
    re.IGNORECASE,
)
_CSV_OPTIONS = ("skip_leading_rows", "field_delimiter", "quote_character", "allow_quoted_newlines", "allow_jagged_rows")
_JOB_OPTIONS = ("src_fmt_configs", "extra_config")  # maps with BigQuery's own keys
_BY_JOB_KEY = {
    **dict.fromkeys(("skipLeadingRows", "fieldDelimiter", "quote", "allowQuotedNewlines", "allowJaggedRows"), "CSV"),
    **dict.fromkeys(("nullMarker", "nullMarkers", "preserveAsciiControlCharacters", "csvOptions"), "CSV"),
    **dict.fromkeys(("parquetOptions", "enumAsString", "enableListInference", "mapTargetType"), "PARQUET"),
    **dict.fromkeys(("useAvroLogicalTypes", "avroOptions"), "AVRO"),
    "projectionFields": "DATASTORE_BACKUP",
    "jsonExtension": JSON,
}


class _Sign(Struct, frozen=True):
    format: str
    word: str  # a file's ending, or an option's name
    span: Span


def inferred_format(arguments: Arguments, task: Lowering) -> Arguments:
    """Return the arguments that say how the files are read. With no sign of another format, they are JSON."""
    if "sourceFormat" in entries_of(arguments.get("extra_config")):
        return {}
    of_files = list(_signs_in_names(arguments["source_objects"]))
    signs = [*of_files, *_signs_in_options({name: arguments[name] for name in task.own if name in arguments})]
    if not signs:
        # An option that is set for many tasks may be meant for other loads, so it proves nothing about this one.
        shared = next((each for each in _signs_in_options(arguments) if each.format != JSON), None)
        if shared and not isinstance(arguments["source_objects"], Invalid):
            message = f"this load inherits `{shared.word}`, which is for {shared.format}, but names no `source_format`"
            advice = f"add `source_format: {shared.format}`, or `source_format: {JSON}` if the files are JSON"
            task.reading.report.add(FORMAT_MISMATCH, task.span, message, advice, notes=[Note("set here", shared.span)])
        return {}
    first = signs[0]
    if other := next((each for each in signs if each.format != first.format), None):
        message = f"`{other.word}` means {other.format}, but `{first.word}` means {first.format}"
        advice = f"say which the files are, as in `source_format: {first.format}`; load each format in its own task"
        notes = [Note(f"this means {first.format}", first.span)]
        task.reading.report.add(FORMAT_MISMATCH, other.span, message, advice, notes=notes)
    inferred: Arguments = {"source_format": Text(first.format)}
    if {each.word.lower() for each in of_files} == {".tsv"} and "field_delimiter" not in arguments:
        inferred["field_delimiter"] = Text("\t")
    return inferred


def _signs_in_names(names: Value) -> Iterator[_Sign]:
    for name in items_of(names):
        text = blank_tags(name.text).rstrip() if isinstance(name, Text) else ""
        if ending := _ENDING.search(text):
            yield _Sign(_BY_ENDING[ending[1].lower()], f".{ending[1]}", name.span)


def _signs_in_options(arguments: Arguments) -> Iterator[_Sign]:
    for name in _CSV_OPTIONS:
        if _is_in_use(arguments.get(name)):
            yield _Sign("CSV", name, arguments[name].span)
    for name in _JOB_OPTIONS:
        for key, value in entries_of(arguments.get(name)).items():
            if isinstance(key, str) and key in _BY_JOB_KEY and _is_in_use(value):
                yield _Sign(_BY_JOB_KEY[key], key, value.span)


def _is_in_use(option: Value | None) -> bool:
    is_off = isinstance(option, Literal) and option.value is False
    return is_given(option) and not is_off and not isinstance(option, Invalid)


_FORMAT = Choice("a source format", ("CSV", JSON, "AVRO", "PARQUET", "ORC", "GOOGLE_SHEETS", "DATASTORE_BACKUP"))
_CHOOSE_A_DISPOSITION = (
    "add `write_disposition: WRITE_APPEND` to keep them, `WRITE_TRUNCATE` to erase them, or `WRITE_EMPTY` to fail if "
    "there are any. Loads used to erase them by default; to keep that, add this line to the spec: "
    "`operators: {GCSToBigQueryOperator: {write_disposition: WRITE_TRUNCATE}}`"
)


class GCSToBigQueryOperator(TaskFields):
    """Loads files into a table."""

    example = (
        "{bucket: acme, source_objects: [orders.json], destination_project_dataset_table: raw.orders, "
        "write_disposition: WRITE_APPEND}"
    )

    bucket = Required(NAME, "The bucket that holds the files.")
    source_objects = Required(ListOf(NAME, empty=False), "Their names; each may hold a `*`.")
    destination_project_dataset_table = Required(NAME, "The table: `p.d.t`, `p:d.t` or `d.t`.")
    source_format = Setting(
        _FORMAT,
        "The files' format. The default gives way to an ending such as `.csv`, and to CSV options.",
        default=JSON,
        nullable=False,
    )
    autodetect = Setting(
        BOOLEAN, "Guess the schema. Off with no schema means the table's or the file's own.", default="false"
    )
    schema_fields = Setting(OrJinja(ListOf(DATA_MAP)), "The columns, each with `name` and `type`.")
    skip_leading_rows = Setting(COUNT, "Header rows of a CSV file.")
    write_disposition = Setting(
        WRITE_DISPOSITION,
        "What to do if the table has rows. Required, except for one partition (`t$20260115`), which is replaced.",
        erasing="WRITE_TRUNCATE",
    )
    create_disposition = Setting(CREATE_DISPOSITION, "What to do if it does not exist.")
    schema_update_options = Setting(SCHEMA_UPDATES, "How the load may change the table's schema.")
    time_partitioning = Setting(DATA_MAP, "As in `{type: DAY, field: day}`.")
    range_partitioning = Setting(DATA_MAP, "Or BigQuery's `rangePartitioning`.")
    cluster_fields = Setting(NAMES, "The columns to cluster by.")
    labels = Setting(LABELS, "Labels for the table. Airflow puts none on the job.")
    deferrable = DEFERRABLE

    def lower(self, task: Lowering) -> Arguments:
        table = self.destination_project_dataset_table
        if isinstance(table, Text) and not has_jinja(table.text):
            table_parts(table, task.reading)
        if Entries({}) not in (self.time_partitioning, self.range_partitioning):
            task.at_most_one(time_partitioning=self.time_partitioning, range_partitioning=self.range_partitioning)
        if self.source_format and text_of(self.source_format) == "GOOGLE_SHEETS" and not _may_be_external(task):
            advice = "add `external_table: true`, or copy the sheet with GoogleSheetsToGCSOperator and load it as CSV"
            task.reading.refuse(self.source_format, "`GOOGLE_SHEETS` works only for an external table", advice)
        arguments = self.written()
        if self.write_disposition is None:
            arguments |= _default_disposition(table, task)
        if self.source_format and not self.source_format.span.is_written:
            arguments |= inferred_format({**task.others, **arguments}, task)
        has_schema = items_of(self.schema_fields) or is_given(task.others.get("schema_object"))
        if self.autodetect == Literal(False) and not has_schema:
            arguments["autodetect"] = Literal(None)  # Airflow raises on False with no schema
        return arguments


def _may_be_external(task: Lowering) -> bool:
    return _is_in_use(task.others.get("external_table")) or task.more_at_run_time


def _default_disposition(table: Value, task: Lowering) -> Arguments:
    """Return a default `write_disposition` where it is safe: the spec already replaces the table, or one partition."""
    others = task.others
    if is_true(others.get("external_table")) or "writeDisposition" in entries_of(others.get("extra_config")):
        return {}  # Airflow then ignores the argument
    if is_true(others.get("force_delete")) or (isinstance(table, Text) and _is_one_partition(table.text)):
        return {"write_disposition": Text("WRITE_TRUNCATE")}
    if not isinstance(table, Invalid) or task.more_at_run_time:
        message = "this load needs `write_disposition`, to say what happens to the rows that the table already has"
        task.reading.report.add(MISSING_FIELD, task.span, message, _CHOOSE_A_DISPOSITION)
    return {}


def _is_one_partition(table: str) -> bool:
    """Return whether the name ends in a decorator such as `$20260115`, whatever its Jinja gives."""
    decorator = re.search(r"\$[\w-]+\s*$", blank_tags(table))
    return decorator is not None and has_whole_blocks(table[: decorator.start()])
