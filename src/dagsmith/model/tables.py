"""The tables that a task reads and writes."""

import re
from enum import Enum
from fnmatch import fnmatchcase
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from dagsmith.diagnostics import Span

ANY_TEXT = "*"  # in a name, for a wildcard and for what only a run knows, as in `raw.orders_*`
BIGQUERY = "bigquery"  # the `database` of its tables, whatever the connection


class Table(Struct, frozen=True, order=True, gc=False):
    parts: tuple[str, ...]  # project, dataset and table, or as many of the last ones as are known
    database: str = ""  # `BIGQUERY`, or else the id of the connection. Empty if that is not known.
    schemas: tuple[str, ...] = ()  # for a short name, those of the `search_path`. Its own schema is then `ANY_TEXT`.

    def __str__(self) -> str:
        return ".".join(self.parts)

    @property
    def is_named(self) -> bool:
        """False if only a run knows the table's own name, as in `raw.*`. Such a table matches none."""
        return bool(self.parts) and any(map(str.isalnum, self.parts[-1]))

    @property
    def short_name(self) -> str:
        """Its last two parts in lower case. Names that are surely one table have the same."""
        return ".".join(self.parts[-2:]).lower()

    def matches(self, other: "Table") -> bool:
        """Whether the two may be one table: their names agree in all that both of them say."""
        databases = {self.database, other.database} - {""}
        # Two connections can lead to one server, but only whole names show that.
        if len(databases) > 1 and (BIGQUERY in databases or min(len(self.parts), len(other.parts)) < 3):
            return False
        if (self.schemas or other.schemas) and not self._may_share_a_schema(other):
            return False
        fold = str if BIGQUERY in databases else str.lower
        pairs = zip(self.parts[::-1], other.parts[::-1], strict=False)
        return self.is_named and other.is_named and all(parts_match(fold(a), fold(b)) for a, b in pairs)

    def _may_share_a_schema(self, other: "Table") -> bool:
        ours, theirs = (each.schemas or each.parts[-2:-1] or (ANY_TEXT,) for each in (self, other))
        return any(parts_match(a.lower(), b.lower()) for a in ours for b in theirs)

    def is_surely(self, other: "Table") -> bool:
        """Whether the two are one table in every run. `orders` only may be `mart.orders`."""
        shared = min(len(self.parts), len(other.parts))
        said = "".join((*self.parts[-shared:], *other.parts[-shared:], self.database, other.database))
        same_database = self.database == other.database or not (self.database and other.database)
        is_precise = shared > 1 or len(self.parts) == len(other.parts)
        # `"Orders"` is not `orders`. Only names under `reads` and `writes`, which have no database, may be in any case.
        same_case = self.parts[-1:] == other.parts[-1:] or not (self.database and other.database)
        return ANY_TEXT not in said and same_database and is_precise and same_case and self.matches(other)


def parts_match(one: str, other: str) -> bool:
    """Whether two parts of a name are equal, or one of them has an `ANY_TEXT` that covers the difference."""
    return one == other or any(
        ANY_TEXT in pattern and fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[?]"))
        for pattern, text in ((one, other), (other, one))
    )


class Access(Enum):
    READ = "reads"
    WAIT = "waits for"  # a sensor
    SHAPE = "needs"  # it must exist, but its rows are not used, as by `LIKE`, `CREATE INDEX` or `GRANT`
    REPLACE = "replaces"  # its old rows are gone, as after `CREATE OR REPLACE` or `WRITE_TRUNCATE`
    CHANGE = "changes"  # rows are added, updated or deleted, or the table is altered
    UPDATE = "updates"  # rows are only updated
    MARK = "records progress in"  # an update such as `SET loaded_at = now()`
    DELETE = "deletes from"  # rows are only deleted
    CREATE = "creates"  # only if it is absent
    PARTITION = "adds a partition to"
    MOVE = "renames"  # its rows go to another table, by a rename or a swap
    DROP = "drops"

    @cached_property
    def is_update(self) -> bool:
        return self in (Access.UPDATE, Access.MARK)

    @cached_property
    def is_write(self) -> bool:
        return self not in (Access.READ, Access.WAIT, Access.SHAPE)


class Star(Struct, frozen=True, gc=False):
    """The columns of a table that a query passes on, as in `SELECT * EXCEPT (email)`."""

    table: Table
    without: tuple[str, ...] = ()  # in lower case


class Columns(Struct, frozen=True, gc=False):
    """The top-level columns that a write gives a table."""

    names: tuple[str, ...] = ()
    stars: tuple[Star, ...] = ()
    renamed: tuple[tuple[str, str], ...] = ()  # `amount AS total` gives ("amount", "total")
    dropped: tuple[str, ...] = ()  # by `ALTER TABLE`, in lower case
    is_whole: bool = False  # afterwards the table has no other columns
    repeated: str = ""  # a name that the query gives to two columns
    span: Span | None = None  # of the query, if an argument names its destination


class Needs(Struct, frozen=True, gc=False):
    """Columns that a query names, each of which is in one of `tables`."""

    tables: tuple[Table, ...]
    places: str  # the columns as one text, which is quick to cache. `model/columns.py` writes and reads it.
    span: Span
    is_certain: bool = True  # false if a name may also be something else, such as a field of an unnested array
    own: Columns | None = None  # where there are no tables, the columns that the query's own subqueries make


class View(Struct, frozen=True, gc=False):
    table: Table
    is_materialized: bool  # it holds rows, which only a refresh changes


class TableUse(Struct, frozen=True, gc=False):
    table: Table
    access: Access
    span: Span  # of the query or the argument that names it
    partition: str = ""  # what follows `$` in its name
    columns: Columns | None = None  # for a write. None if it may give the table any columns.
    dbt_model: str = ""  # the unique id of the model, seed or snapshot that writes it
    dbt_sources: tuple[Table, ...] = ()  # the tables that this model selects from
    is_truncate: bool = False  # it replaces the rows with none
    defines: View | None = None  # for a read in the definition of a view
    through: Table | None = None  # for a read that the task does not name, the view that it names instead

    @property
    def needs_no_rows(self) -> bool:
        """Whether it only defines a plain view, for which the table has to exist but need not be filled."""
        return self.defines is not None and not self.defines.is_materialized

    @property
    def verb(self) -> str:
        if self.access.is_update:
            return Access.UPDATE.value
        return self.access.value + " a partition of" * (self.access is Access.REPLACE and bool(self.partition))

    @property
    def on_any_connection(self) -> "TableUse":
        return replace(self, table=replace(self.table, database=""))

    @property
    def place(self) -> Span:
        """Where its name is written, or else `span`. This searches the text, so use it only for a finding."""
        text = self.span.text
        # A name in a comment is matched too, so that it is passed over. So is the `DROP` before a table is built anew.
        dropped = r"|\bDROP\s[^;]*" if self.access is Access.REPLACE else ""
        for parts in (self.table.parts[-2:], self.table.parts[-1:]):
            name = r'[`"]?\.[`"]?'.join(re.escape(part.partition(ANY_TEXT)[0]) for part in parts)
            end = "" if ANY_TEXT in parts[-1] else r"(?!\w)"
            for found in re.finditer(rf"(?is)--[^\n]*|/\*.*?\*/{dropped}|(?<!\w)({name}){end}", text):
                if found[1]:
                    return replace(self.span, start=self.span.start + found.start(), end=self.span.start + found.end())
        return self.span


class Gap(Struct, frozen=True, gc=False):
    """A place in a task's SQL that may use more tables than are known."""

    span: Span
    reason: str  # a clause, such as "this statement could not be read in full"
    is_reported: bool = False  # as a syntax error
    may_be_a_mistake: bool = False  # the statement could not be parsed
    view: Table | None = None  # if it only refreshes this. The task can then still be `complete`.


class Tables(Struct, frozen=True):
    uses: tuple[TableUse, ...] = ()  # in the order in which the task makes them
    complete: bool = True  # false if the task may use others, as Python or dynamic SQL may
    needs: tuple[Needs, ...] = ()
    result: Columns | None = None  # of one query, until they are given to the task's destination
    gaps: tuple[Gap, ...] = ()  # where its SQL may use more tables: the first place in each query, and each refresh
    behind_views: tuple[TableUse, ...] = ()  # what it reads through the views that its DAG defines

    @property
    def is_partial(self) -> bool:
        return not self.complete or bool(self.gaps)

    @property
    def knows_columns(self) -> bool:
        made = (use.columns.is_whole or use.columns.repeated for use in self.uses if use.columns)
        return any(made) or any(each.own for each in self.needs)

    @property
    def reads(self) -> list[TableUse]:
        return [use for use in self.uses if not use.access.is_write]

    @property
    def writes(self) -> list[TableUse]:
        return [use for use in self.uses if use.access.is_write]
