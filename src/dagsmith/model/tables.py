"""The tables that a task reads and writes."""

from enum import Enum
from fnmatch import fnmatchcase

from msgspec import Struct

from dagsmith.diagnostics import Span

ANY_TEXT = "*"  # in a name, for a wildcard and for what only a run knows, as in `raw.orders_*`
BIGQUERY = "bigquery"  # the `database` of its tables, whatever the connection


class Table(Struct, frozen=True, order=True, gc=False):
    parts: tuple[str, ...]  # project, dataset and table, or as many of the last ones as are known
    database: str = ""  # `BIGQUERY`, or else the id of the connection. Empty if that is not known.

    def __str__(self) -> str:
        return ".".join(self.parts)

    @property
    def is_named(self) -> bool:
        """False if only a run knows the table's own name, as in `raw.*`. Such a table matches none."""
        return bool(self.parts) and any(map(str.isalnum, self.parts[-1]))

    def matches(self, other: "Table") -> bool:
        """Whether the two may be one table: their names agree in all that both of them say."""
        databases = {self.database, other.database} - {""}
        # Two connections can lead to one server, but only whole names show that.
        if len(databases) > 1 and (BIGQUERY in databases or min(len(self.parts), len(other.parts)) < 3):
            return False
        fold = str if BIGQUERY in databases else str.lower
        pairs = zip(self.parts[::-1], other.parts[::-1], strict=False)
        return self.is_named and other.is_named and all(parts_match(fold(a), fold(b)) for a, b in pairs)

    def is_surely(self, other: "Table") -> bool:
        """Whether the two are one table in every run. `orders` only may be `mart.orders`."""
        shared = min(len(self.parts), len(other.parts))
        said = "".join((*self.parts[-shared:], *other.parts[-shared:], self.database, other.database))
        same_database = self.database == other.database or not (self.database and other.database)
        is_precise = shared > 1 or len(self.parts) == len(other.parts)
        return ANY_TEXT not in said and same_database and is_precise and self.matches(other)


def parts_match(one: str, other: str) -> bool:
    """Whether two parts of a name are equal, or one of them has an `ANY_TEXT` that covers the difference."""
    return one == other or any(
        ANY_TEXT in pattern and fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[?]"))
        for pattern, text in ((one, other), (other, one))
    )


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
