"""Which columns the tables of a set of tasks have, and which tasks read each column."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Generic, TypeVar

from msgspec import Struct

from dagsmith.diagnostics import Span
from dagsmith.model.table_index import TableIndex
from dagsmith.model.tables import Access, Needs, Table, Tables, TableUse

Key = TypeVar("Key", bound=Hashable)  # whatever the caller knows a task by
_LONGEST_CHAIN = 100  # of tables that each take `*` from the one before


class Built(Struct, Generic[Key], frozen=True):
    """All the columns of a table."""

    names: dict[str, str]  # each in lower case, and as it was written
    renamed: dict[str, str]  # from a name in lower case, to the one that the query gives that column
    task: Key  # the first that builds the table
    use: TableUse  # that task's write

    @property
    def span(self) -> Span:
        return (self.use.columns and self.use.columns.span) or self.use.place


class KnownColumns(Generic[Key]):
    def __init__(self, tasks: Mapping[Key, Tables]) -> None:
        self._tasks = tasks
        self._writes = TableIndex((task, tables.writes) for task, tables in tasks.items())
        self._built: dict[Table, Built[Key] | None] = {}

    def of(self, table: Table, depth: int = 0) -> Built[Key] | None:
        """Return the table's columns, if some task builds it anew and no task may add one that we cannot name.

        Where several tasks write it, it has the columns of them all.
        """
        if table not in self._built:
            self._built[table] = None  # for tables that take `*` from each other
            self._built[table] = self._build(table, depth) if depth < _LONGEST_CHAIN else None
        return self._built[table]

    def readers(self, table: Table, column: str) -> Iterator[tuple[Key, Span]]:
        """Yield each task that names this column of the table, with the place where it does."""
        for (task, needs), _ in self._needs.uses_of(table):
            yield from ((task, each.span) for each in needed(needs) if each.name.lower() == column.lower())

    def _build(self, table: Table, depth: int) -> Built[Key] | None:
        names: dict[Key, dict[str, str]] = defaultdict(dict)
        renamed: dict[str, str] = {}
        builder = None
        for task, use in self._writes.uses_of(table):
            if use.access in (Access.DROP, Access.MOVE, Access.PARTITION):
                continue
            if not (columns := use.columns) or not self._tasks[task].complete:
                return None
            if is_sure := use.table.is_surely(table):
                names[task] = {name: text for name, text in names[task].items() if name not in columns.dropped}
            names[task] |= {name.lower(): name for name in columns.names}
            for star in columns.stars:
                if not (source := self.of(star.table, depth + 1)):
                    return None
                names[task] |= {name: text for name, text in source.names.items() if name not in star.without}
            renamed |= {old.lower(): new for old, new in columns.renamed}
            if columns.is_whole and is_sure and not _builds_from_itself(self._tasks[task], use):
                builder = builder or (task, use)
        return (
            Built(dict(pair for each in names.values() for pair in each.items()), renamed, *builder)
            if builder
            else None
        )

    @cached_property
    def _needs(self) -> TableIndex[tuple[Key, Needs]]:
        return TableIndex(
            ((task, needs), [TableUse(table, Access.READ, needs.span) for table in needs.tables])
            for task, tables in self._tasks.items()
            for needs in tables.needs
        )


def _builds_from_itself(tables: Tables, write: TableUse) -> bool:
    """Whether a task reads a table before it builds it. Something else must then have made the table first."""
    earlier = tables.uses[: tables.uses.index(write)]
    return any(each.access is Access.READ and write.table.matches(each.table) for each in earlier)


class Needed(Struct, frozen=True):
    """One line of `Needs.places`."""

    name: str
    qualifier: str  # the `o` of `o.amount`, in lower case. If `name` is itself a qualifier, a dot and the aliases.
    earlier: int  # how many times the name's text occurs in the query before it
    query: Span

    @property
    def span(self) -> Span:
        before = self.name * self.earlier
        return self.query.narrow(before + self.name, len(before), len(before + self.name))


def line_for(name: str, qualifier: str = "", earlier: int = 0) -> str:
    """Return one line of `Needs.places`. The arguments are the fields of `Needed`."""
    return f"{name}\t{qualifier}\t{earlier}"


def needed(needs: Needs) -> list[Needed]:
    lines = (line.split("\t") for line in needs.places.split("\n"))
    return [Needed(name, qualifier, int(earlier), needs.span) for name, qualifier, earlier in lines]
