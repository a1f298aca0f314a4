"""Read each text of SQL only once, so that `--watch` and the editor parse only the query that was edited."""

import gc
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dagsmith.sql.reading import Reading

Sql = tuple[str, str]  # a text and its dialect

MUCH_SQL = 50_000  # characters. For less, starting a process costs more than it saves.
_LONG_SQL = 1000
_MOST_REMEMBERED = 5000
_MOST_PROCESSES = 4
_readings: "dict[Sql, Reading]" = {}


def reading_of(sql: Sql) -> "Reading":
    if reading := _readings.get(sql):
        return reading
    from dagsmith.sql.reading import read_sql

    reading = read_sql(*sql)
    if len(sql[0]) > _LONG_SQL:
        gc.collect(0)  # its tree has cycles, and freeing it while the processor still caches it saves a tenth
    if len(_readings) >= _MOST_REMEMBERED:
        del _readings[next(iter(_readings))]
    _readings[sql] = reading
    return reading


def read_ahead(queries: Iterable[Sql]) -> None:
    """Share the reading of many queries between the cores, unless specs are being compiled on them already."""
    from multiprocessing import parent_process

    from dagsmith.jinja.evaluation import bounded

    cores = min(len(os.sched_getaffinity(0)), _MOST_PROCESSES) if hasattr(os, "sched_getaffinity") else 1
    if cores == 1 or parent_process():
        return
    unread = [each for each in dict.fromkeys(queries) if each not in _readings][:_MOST_REMEMBERED]
    if sum(len(text) for text, _ in unread) > MUCH_SQL:
        reading_of(unread.pop())  # so that the other processes start with sqlglot
        shares = [unread[at::cores] for at in range(1, cores)]
        theirs = [zip(share, bounded(reading_of, share), strict=False) for share in shares]
        for ours, *others in zip(unread[::cores], *theirs, strict=False):
            reading_of(ours)
            _readings.update(others)
