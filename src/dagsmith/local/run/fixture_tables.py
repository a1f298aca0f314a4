"""Checks a fixture table's files. The emulator would load some mistakes wrongly, and explain none."""

import csv
import io
import json
from pathlib import Path

from dagsmith.diagnostics.suggest import counted
from dagsmith.diagnostics.text import shown_path
from dagsmith.local.run import CannotRun

_SCHEMA_FORM = 'a schema is a list of fields, such as [{"name": "id", "type": "INTEGER"}]'


def check_table(rows: Path | None, schema: Path | None) -> None:
    fields = _field_names(schema) if schema else []
    if rows is None:
        return
    columns = _column_names(rows)
    if schema and [each.lower() for each in columns] != [each.lower() for each in fields]:
        raise _wrong(
            rows,
            1,
            f"the columns are `{','.join(columns)}`, and {schema.name} has `{','.join(fields)}`; "
            "give both the same names in the same order",
        )


def _field_names(schema: Path) -> list[str]:
    try:
        fields = json.loads(_text(schema))
    except json.JSONDecodeError as error:
        raise _wrong(schema, error.lineno, f"this is not JSON: {error.msg}") from None
    if not (isinstance(fields, list) and fields and all(map(_is_field, fields))):
        raise _wrong(schema, 1, _SCHEMA_FORM)
    return [each["name"] for each in fields]


def _is_field(field: object) -> bool:
    return isinstance(field, dict) and all(isinstance(field.get(key), str) for key in ("name", "type"))


def _column_names(rows: Path) -> list[str]:
    text = _text(rows)
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    reader = csv.reader(io.StringIO(text, newline=""), strict=True)
    try:
        columns = next(reader, [])
        if not columns:
            raise _wrong(rows, 1, "the first line must have the columns' names")
        if len(columns) == 1 and {";", "\t"} & set(columns[0]):
            raise _wrong(rows, 1, "separate the columns with commas")
        for row in filter(None, reader):
            if len(row) != len(columns):
                problem = f"this row has {counted(len(row), 'value')}, and the first line {len(columns)}"
                raise _wrong(rows, reader.line_num, problem)
    except csv.Error as error:
        raise _wrong(rows, reader.line_num, f"check the quotes: {error}") from None
    return columns


def _text(file: Path) -> str:
    try:
        return file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _wrong(file, error.object.count(b"\n", 0, error.start) + 1, "save the file as UTF-8") from None


def _wrong(file: Path, line: int, problem: str) -> CannotRun:
    return CannotRun(f"{shown_path(file)}:{line}: {problem}")
