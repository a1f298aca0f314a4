"""The table whose name is at the cursor, and the tasks in any DAG that write or read it."""

import re
from collections.abc import Iterator

from msgspec import Struct

from dagsmith.diagnostics import SourceFile, Span
from dagsmith.lsp.open_file import FileKind
from dagsmith.lsp.places import covers
from dagsmith.lsp.session import Analysis, Session
from dagsmith.model.tables import ANY_TEXT, Access, Table, TableUse, parts_match
from dagsmith.preview.lineage.flow import DagTask, Flow
from dagsmith.sql.queries import queries_of

_COMPUTED = r"\{\{.*?\}\}|\$\{.*?\}"
_NAME = re.compile(rf"""(?:{_COMPUTED}|[\w$*`"-]|[.:](?=[\w$`"{{]))+""")


class TableAtCursor(Struct, frozen=True):
    span: Span
    tables: list[Table]  # several if a loop or a task template gives the name several values
    flow: Flow

    @property
    def writers(self) -> list[tuple[DagTask, TableUse]]:
        return [each for table in self.tables for each in self.flow.writers(table)]

    @property
    def readers(self) -> list[tuple[DagTask, TableUse]]:
        return [each for table in self.tables for each in self.flow.readers(table)]


def table_at(analysis: Analysis, offset: int) -> TableAtCursor | None:
    """Take the name from the text, and let the tables that the compiler found there complete it."""
    open_file, file = analysis.open_file, analysis.open_file.file
    dags = [dag for spec in analysis.specs for dag in spec.summaries]
    uses = [use for dag in dags for tables in dag.tables.values() for use in tables.uses]
    here = [use for use in uses if _is_in(use.span, file, offset)]
    if not here and open_file.kind is FileKind.INCLUDED:  # such as a part of a query, which others include
        here = [use for use in uses if use.span.file.path != file.path]
    if not (here and (span := _name_at(file, offset))):
        return None
    name = re.sub(r'[`"]|\$[^.]*$', "", re.sub(_COMPUTED, ANY_TEXT, span.text.lower()))
    parts = re.split("[.:]", name)
    tables = sorted({use.table for use in here if _ends_with(use.table, parts)})
    if not (tables and any(map(str.isalnum, name))):
        return None
    others = open_file.specs_except({spec.path for spec in analysis.specs})
    return TableAtCursor(span, tables, Flow([*dags, *(dag for spec in others for dag in spec.summaries)]))


def _is_in(span: Span, file: SourceFile, offset: int) -> bool:
    return any(covers(each, file, offset) for each in (span, *(note.span for note in span.via if note.source)))


def _name_at(file: SourceFile, offset: int) -> Span | None:
    start = file.line_starts[(line := file.position(offset)[0]) - 1]
    words = _NAME.finditer(file.text, max(start, offset - 500), min(start + len(file.line(line)), offset + 500))
    return next((Span(file, *word.span()) for word in words if word.start() <= offset <= word.end()), None)


def _ends_with(table: Table, parts: list[str]) -> bool:
    own = re.split("[.:]", str(table).lower())
    return table.is_named and len(parts) <= len(own) and all(map(parts_match, own[::-1], parts[::-1]))


def builders_at(session: Session, analysis: Analysis, offset: int) -> Iterator[Span]:
    """Yield the tasks that build the table. A loop's tasks share one place, so their SQL files follow it."""
    found = table_at(analysis, offset)
    wanted = [task for task, use in (found.writers if found else ()) if use.access not in (Access.DROP, Access.MOVE)]
    paths = {task.dag.spec for task in wanted} - {spec.path for spec in analysis.specs}
    specs = [*analysis.specs, *(session.compile(sorted(paths)).specs if paths else ())]
    dags = {(dag.spec, dag.id): dag for spec in specs for dag in spec.dags}
    for each in wanted:
        if (dag := dags.get((each.dag.spec, each.dag.id))) and (task := dag.tasks.get(each.id)):
            yield task.span
            if "${" in task.span.text:
                yield from (query.file.start for query in queries_of(task, dag) if query.file)


def references_at(analysis: Analysis, offset: int, *, with_writers: bool) -> list[Span]:
    found = table_at(analysis, offset)
    uses = [use for _, use in (*found.writers * with_writers, *found.readers)] if found else []
    spans = (use.place for use in uses if use.span.file.path.is_absolute())
    return list({span.place: span for span in spans}.values())
