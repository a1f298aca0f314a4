"""The tables that a task reads and writes."""

from enum import Enum

from msgspec import Struct

from dagsmith.diagnostics import Span

ANY_TEXT = "*"  # in a name, for a wildcard and for what only a run knows, as in `raw.orders_*`


class Table(Struct, frozen=True, order=True, gc=False):
    parts: tuple[str, ...]  # project, dataset and table, or as many of the last ones as are known
    database: str = ""  # `bigquery`, or else the id of the connection. Empty if that is not known.

    def __str__(self) -> str:
        return ".".join(self.parts)

    def matches(self, other: "Table") -> bool:
        """Whether the two names agree in all that both of them say."""
        same_database = self.database == other.database or not (self.database and other.database)
        return same_database and all(a == b for a, b in zip(self.parts[::-1], other.parts[::-1], strict=False))


class Access(Enum):
    READ = "reads"
    WAIT = "waits for"  # a sensor
    REPLACE = "replaces"  # its old rows are gone, as after `CREATE OR REPLACE` or `WRITE_TRUNCATE`
    CHANGE = "changes"  # rows are added, updated or deleted, or the table is altered
    CREATE = "creates"  # only if it is absent
    DROP = "drops"

    @property
    def is_write(self) -> bool:
        return self not in (Access.READ, Access.WAIT)


class TableUse(Struct, frozen=True, gc=False):
    table: Table
    access: Access
    span: Span  # of the query or the argument that names it
    partition: str = ""  # what follows `$` in its name


class Tables(Struct, frozen=True):
    uses: tuple[TableUse, ...] = ()  # in the order in which the task makes them
    complete: bool = True  # false if the task may use others, as Python or dynamic SQL may

    @property
    def reads(self) -> list[TableUse]:
        return [use for use in self.uses if not use.access.is_write]

    @property
    def writes(self) -> list[TableUse]:
        return [use for use in self.uses if use.access.is_write]
