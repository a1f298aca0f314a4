"""What is read of a query, and the process that reads it. This module does not import sqlglot.

Each text is read only once, so that `--watch` and the editor parse only the query that was edited.
"""

import gc
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import IO, TYPE_CHECKING

from msgspec import Struct

from dagsmith.cores import usable_cores
from dagsmith.model.tables import ANY_TEXT, Access, Columns, Table, View

if TYPE_CHECKING:
    from dagsmith.sql.syntax import SyntaxProblem

Sql = tuple[str, str]  # a text and its dialect

_MUCH_SQL = 50_000  # characters. For less, starting a process costs more than it saves.
_LONG_SQL = 1000
_MOST_REMEMBERED = 5000


class Wanted(Struct, frozen=True):
    """The columns that a query looks for in the same tables. The fields are those of `Needs`."""

    tables: tuple[Table, ...]
    is_certain: bool
    own: Columns | None
    places: dict[str, tuple[int, str, str]]  # for a name in lower case: its first offset, its text and its qualifier


class Mention(Struct, frozen=True, gc=False):
    """A table, as a query names it."""

    parts: tuple[str, ...]
    access: Access
    partition: str = ""
    columns: Columns | None = None  # those that a write gives it, if they are known
    schemas: tuple[str, ...] = ()  # as `Table.schemas`
    defines: View | None = None  # as `TableUse.defines`, with the name as far as the query gives it
    is_refresh: bool = False
    is_truncate: bool = False


class Namespace(Struct, frozen=True, gc=False):
    """Where the database looks for a short name, after a statement such as `USE`."""

    catalog: str = ""
    schemas: tuple[str, ...] = ()

    def then(self, later: "Namespace | None") -> "Namespace":
        return Namespace(later.catalog or self.catalog, later.schemas) if later else self

    def completed(self, name: tuple[str, ...], is_new: bool = False) -> tuple[str, ...]:
        """A new table is made in the first schema. Any other may be in each of them."""
        if len(name) == 1 and self.schemas:
            name = (self.schemas[0] if is_new or len(self.schemas) == 1 else ANY_TEXT, *name)
        return (self.catalog, *name) if len(name) == 2 and self.catalog else name

    def searched(self, name: tuple[str, ...]) -> tuple[str, ...]:
        """Return the schemas that a name such as `orders` may be in, or none if its schema is certain."""
        return self.schemas if len(name) == 1 and len(self.schemas) > 1 else ()


class TextGap(Struct, frozen=True, gc=False):
    """A `Gap`, at an offset in the rendered text."""

    start: int
    reason: str
    may_be_a_mistake: bool = False


class Reading(Struct, frozen=True):
    mentions: tuple[Mention, ...] = ()
    problems: "tuple[SyntaxProblem, ...]" = ()
    complete: bool = True  # false if some statement could not be read, so that there may be more tables
    wanted: tuple[Wanted, ...] = ()  # the columns that it names
    result: Columns | None = None  # those of its last statement, if that is a query
    gap: TextGap | None = None  # the first thing that makes it incomplete
    namespace: Namespace | None = None  # if it changes that, also for the task's later queries


_readings: dict[Sql, Reading] = {}
_pipes: list[IO[bytes]] = []  # to and from the process of `reading_elsewhere`


def readings_of(queries: Iterable[Sql]) -> dict[Sql, Reading]:
    """Read all the queries of a DAG. If there is much new SQL, the cores share it."""
    found = {sql: _readings.get(sql) for sql in queries}
    fresh = dict(_read_all([sql for sql, reading in found.items() if reading is None]))
    _readings.update(fresh)
    for oldest in list(islice(_readings, max(len(_readings) - _MOST_REMEMBERED, 0))):
        del _readings[oldest]
    return {sql: reading or fresh[sql] for sql, reading in found.items()}


def _read_all(queries: list[Sql]) -> Iterator[tuple[Sql, Reading]]:
    done = dict(_read_on_every_core(queries)) if sum(len(text) for text, _ in queries) > _MUCH_SQL else {}
    return ((sql, done.get(sql) or _asked_for(sql) or _read_here(sql)) for sql in queries)


def _read_on_every_core(queries: list[Sql]) -> Iterator[tuple[Sql, Reading]]:
    """Yield most of the readings, or none if the cores are busy with other specs."""
    from multiprocessing import parent_process

    from dagsmith.jinja.evaluation import bounded

    cores = usable_cores()
    if cores == 1 or parent_process() or not hasattr(os, "fork"):
        return
    first, *rest = queries
    yield first, _read_here(first)  # so that the other processes start with sqlglot
    shares = [rest[at::cores] for at in range(1, cores)]
    theirs = [zip(share, bounded(_read_here, share), strict=False) for share in shares]
    for ours, *others in zip(rest[::cores], *theirs, strict=False):
        yield ours, _read_here(ours)
        yield from others


def _read_here(sql: Sql) -> Reading:
    from dagsmith.sql.reading import read_sql

    reading = read_sql(*sql)
    if len(sql[0]) > _LONG_SQL:
        gc.collect(0)  # its tree has cycles, and freeing it while the processor still caches it saves a tenth
    return reading


def _asked_for(sql: Sql) -> Reading | None:
    if _pipes and "sqlglot" not in sys.modules:
        import pickle

        with suppress(OSError, EOFError, pickle.PickleError):  # the process is gone
            pickle.dump(sql, _pipes[0])
            _pipes[0].flush()
            answer: Reading = pickle.load(_pipes[1])
            return answer
    return None


@contextmanager
def reading_elsewhere() -> Iterator[None]:
    """Have a child process read the queries. It imports sqlglot, which is slow, while this one gets on with a spec."""
    questions, answers = os.pipe(), os.pipe()
    if (child := os.fork()) == 0:
        try:
            import pickle

            os.close(questions[1])  # so that it ends with its parent
            _read_here(("SELECT a FROM b.c", "bigquery"))
            with os.fdopen(questions[0], "rb") as asked, os.fdopen(answers[1], "wb") as answered:
                while True:
                    pickle.dump(_read_here(pickle.load(asked)), answered)
                    answered.flush()
        finally:
            os._exit(0)
    os.close(questions[0])
    os.close(answers[1])
    _pipes[:] = os.fdopen(questions[1], "wb"), os.fdopen(answers[0], "rb")
    try:
        yield
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        while _pipes:
            with suppress(OSError):
                _pipes.pop().close()
