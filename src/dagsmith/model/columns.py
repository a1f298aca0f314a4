"""Which columns the tables of a set of tasks have, and which tasks read each column."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Generic, TypeVar

from msgspec import Struct

from dagsmith.diagnostics import Span
from dagsmith.model.tables import ANY_TEXT, Access, Columns, Needs, Table, Tables, TableUse

Key = TypeVar("Key", bound=Hashable)  # whatever the caller knows a task by
_LONGEST_CHAIN = 100  # of tables that each take `*` from the one before


class Built(Struct, Generic[Key], frozen=True):
    """All the columns of a table."""

    names: dict[str, str]  # each in lower case, and as it was written
    renamed: dict[str, str]  # from a name in lower case, to the one that the query gives that column
    task: Key  # the first that builds the table
    span: Span  # of its query


class KnownColumns(Generic[Key]):
    def __init__(self, tasks: Mapping[Key, Tables]) -> None:
        self._tasks = tasks
        self._built: dict[Table, Built[Key] | None] = {}

    def of(self, table: Table, depth: int = 0) -> Built[Key] | None:
        """Return the table's columns, if some task builds it anew and no task may add one that we cannot name.

        Where several tasks write it, it has the columns of them all.
        """
        if table not in self._built:
            self._built[table] = None  # for a table that takes `*` from itself
            self._built[table] = self._build(table, depth) if depth < _LONGEST_CHAIN else None
        return self._built[table]

    def readers(self, table: Table, column: str) -> Iterator[tuple[Key, Span]]:
        """Yield each task whose SQL names this column of the table, with the place where it does."""
        for task, needs in self._needs.get(table.parts[-1], ()):
            if any(map(table.matches, needs.tables)):
                yield from (
                    (task, place_of(needs, *each)) for each in named(needs) if each[0].lower() == column.lower()
                )

    def writers(self, table: Table) -> dict[Key, list[TableUse]]:
        found = defaultdict(list)
        for task, use in self._writes.get(table.parts[-1], ()):
            if use.table.matches(table):
                found[task].append(use)
        return found

    def _build(self, table: Table, depth: int) -> Built[Key] | None:
        names: dict[str, str] = {}
        renamed: dict[str, str] = {}
        built = None
        for task, uses in self.writers(table).items():
            own: dict[str, str] = {}
            for use in uses:
                if use.access is Access.DROP:
                    continue
                if not use.columns or (given := self.names_in(use.columns, depth + 1)) is None:
                    return None
                own = {name: text for name, text in own.items() if name not in use.columns.dropped} | given
                renamed |= {old.lower(): new for old, new in use.columns.renamed}
                if use.columns.is_whole and not built and ANY_TEXT not in str(use.table):
                    built = Built(names, renamed, task, use.span)
            names |= own
        return built

    def names_in(self, columns: Columns, depth: int = 0) -> dict[str, str] | None:
        """Return the names with those that each `*` stands for, or None if some are not known."""
        names = {name.lower(): name for name in columns.names}
        for star in columns.stars:
            if not (source := self.of(star.table, depth)):
                return None
            names |= {name: text for name, text in source.names.items() if name not in star.without}
        return names

    @cached_property
    def _writes(self) -> dict[str, list[tuple[Key, TableUse]]]:
        found = defaultdict(list)
        for task, tables in self._tasks.items():
            for use in tables.writes:
                found[use.table.parts[-1]].append((task, use))
        return found

    @cached_property
    def _needs(self) -> dict[str, list[tuple[Key, Needs]]]:
        found = defaultdict(list)
        for task, tables in self._tasks.items():
            for needs in tables.needs:
                for name in {table.parts[-1] for table in needs.tables}:
                    found[name].append((task, needs))
        return found


def named(needs: Needs) -> Iterator[tuple[str, int]]:
    """Yield each column's name and offset."""
    for line in needs.places.split("\n"):
        offset, _, name = line.partition(" ")
        yield name, int(offset)


def place_of(needs: Needs, name: str, offset: int) -> Span:
    start = needs.span.start + offset
    return Span(needs.span.file, start, start + len(name), needs.span.via)
