"""Give a task the columns that it makes and needs, from what was read of its SQL and from its arguments."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from dagsmith.diagnostics import Span
from dagsmith.jinja.any_run import Kind
from dagsmith.jinja.environment import deployed_text
from dagsmith.model.columns import line_for
from dagsmith.model.dag import Task
from dagsmith.model.tables import Access, Columns, Needs, Star, Table, Tables, TableUse
from dagsmith.model.values import Value, entries_of, is_given, items_of, text_of
from dagsmith.regex import regex
from dagsmith.sql.queries import dialect_in, dialect_of, query_settings
from dagsmith.sql.readings import Reading, readings_of
from dagsmith.sql.rendering import RenderedSql
from dagsmith.sql.tokens import UNKNOWN_PART

_CHECKED = "the_checked_table"
_JINJA_VALUE = regex(r"\{\{[^{}]*\}\}")
_MAY_BE_A_COLUMN = regex(r"\b[^\W\d]\w*+(?!\s*\()")


def with_sql_columns(uses: list[TableUse], reading: Reading, sql: RenderedSql) -> Tables:
    """Return the tables of one query with their columns. There is a use for each of the reading's mentions."""
    tables = {mention.parts: use.table for mention, use in zip(reading.mentions, uses, strict=True)}
    # Where a run chooses the branches, this way through them may be one that no run takes.
    is_whole = "{%" not in sql.template or not any(part.kind is Kind.BLOCK for part in sql.parts)

    def completed(columns: Columns | None) -> Columns | None:
        if not (columns and is_whole):
            return None
        if not columns.stars:
            return columns
        return replace(columns, stars=tuple(Star(tables[each.table.parts], each.without) for each in columns.stars))

    for at, mention in enumerate(reading.mentions):
        if mention.columns:
            uses[at] = replace(uses[at], columns=completed(mention.columns))
    needs = []
    for wanted in reading.wanted:
        lines: dict[str, list[str]] = {}  # by the included file that they are in
        for offset, name, qualifier in wanted.places.values():
            at = bisect_right(sql.starts, offset) - 1
            part = sql.parts[at]
            template = deployed_text(sql.dag, part.file) or "" if part.file else sql.template
            end = part.start + (offset - sql.starts[at] if part.kind is Kind.FIXED else 0)
            lines.setdefault(part.file, []).append(line_for(name, qualifier, template.count(name, 0, end)))
        candidates = tuple([tables[each.parts] for each in wanted.tables])
        is_certain = wanted.is_certain and is_whole and reading.complete
        for file, places in lines.items() if candidates or is_certain else ():
            span = sql.dag.sources[file].whole if file else sql.query.span
            needs.append(Needs(candidates, "\n".join(places), span, is_certain, wanted.own))
    result = completed(reading.result)
    return Tables(tuple(uses), reading.complete, tuple(needs), result and replace(result, span=sql.query.span))


def with_argument_columns(named: Tables, task: Task, queries: list[Tables]) -> Tables:
    """Add columns to the tables that a task's arguments name. `queries` are those of its SQL."""
    if not named.uses or "writes" in task.fields or "reads" in task.fields:
        return named
    last, given = named.uses[-1], task.arguments
    names: Iterator[tuple[str, Span]] = iter(())
    if last.access is Access.READ and (checked := given.get("column_mapping")):
        names = ((str(name), checked.span) for name in entries_of(checked))
    elif last.access is Access.READ and (checks := given.get("checks")):
        conditions = (entries_of(each).get("check_statement") for each in entries_of(checks).values())
        dialect = dialect_of(task) or dialect_in(last.table.database)
        return replace(
            named, needs=tuple(found for each in conditions for found in _checked(each, last.table, dialect))
        )
    elif last.access in (Access.REPLACE, Access.CHANGE):
        if settings := query_settings(given.get("configuration")):
            columns, mode = queries[0].result if len(queries) == 1 else None, settings.entries.get("writeDisposition")
        else:
            columns, mode = _loaded(task), given.get("write_disposition")
        if not columns:
            return named
        is_whole = text_of(mode) == "WRITE_TRUNCATE" and not last.partition
        last = replace(last, columns=replace(columns, is_whole=is_whole))
        values = (*items_of(task.get("cluster_fields")), entries_of(task.get("time_partitioning")).get("field"))
        names = ((text_of(each) or "", each.span) for each in values if each)
    needs = tuple(Needs((last.table,), line_for(name), span) for name, span in names if _is_plain(name))
    return Tables((*named.uses[:-1], last), named.complete, needs)


def _checked(condition: Value | None, table: Table, dialect: str) -> Iterator[Needs]:
    """Yield the columns that a table check's condition needs of its table."""
    text = _JINJA_VALUE.sub(UNKNOWN_PART, text_of(condition) or "")
    # The commonest, such as `COUNT(*) > 0`, name no column, and need not wait for sqlglot's import.
    if not condition or "{" in text or not _MAY_BE_A_COLUMN.search(text) or not table.parts[-1].isidentifier():
        return
    start = f"SELECT 1 FROM {_CHECKED} AS {table.parts[-1]} WHERE "
    [reading] = readings_of([(start + text, dialect)]).values()
    for wanted in reading.wanted if reading.complete else ():
        if wanted.is_certain and wanted.tables == (Table((_CHECKED,)),):
            for offset, name, qualifier in wanted.places.values():
                earlier = text.count(name, 0, offset - len(start))
                yield Needs((table,), line_for(name, qualifier, earlier), condition.span)


def _loaded(task: Task) -> Columns | None:
    """Return the columns of a load's `schema_fields`, unless the files themselves or their folders may add some."""
    given: Mapping[str, Value] = task.arguments
    if task.class_name != "GCSToBigQueryOperator" or not (fields := items_of(given.get("schema_fields"))):
        return None
    names = tuple(text_of(entries_of(each).get("name")) or "" for each in fields)
    is_text = "source_format" not in given or text_of(given["source_format"]) in ("CSV", "NEWLINE_DELIMITED_JSON")
    has_more = any(is_given(given.get(each)) for each in ("extra_config", "src_fmt_configs", "schema_object"))
    return Columns(names) if is_text and not has_more and all(map(str.isidentifier, names)) else None


def _is_plain(name: str) -> bool:
    return name.isidentifier() and not name.startswith("_")
