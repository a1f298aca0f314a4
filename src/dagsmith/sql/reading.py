"""Read the text of a query: the tables that it uses, and its syntax errors.

This module imports sqlglot, which is slow, so import it only once there is a query to read.
"""

import sqlglot
from msgspec import Struct
from sqlglot import exp

from dagsmith.model.tables import Access

UNKNOWN_PART = "__dagsmith_unknown__"
"""Stands in rendered SQL for what only a run knows. It may be a whole word, or a part of a name or a string."""


class Mention(Struct, frozen=True, gc=False):
    """A table, as a query names it."""

    parts: tuple[str, ...]
    access: Access
    partition: str = ""


class SyntaxProblem(Struct, frozen=True):
    start: int  # offsets in the text that was read
    end: int
    message: str
    advice: str
    is_certain: bool


class Reading(Struct, frozen=True):
    mentions: tuple[Mention, ...] = ()
    problems: tuple[SyntaxProblem, ...] = ()
    complete: bool = True  # false if some statement could not be read, so that there may be more tables


def read_sql(sql: str, dialect: str) -> Reading:
    """Read rendered SQL. The result depends on nothing else, and holds no syntax tree."""
    try:
        statements = sqlglot.parse(sql, dialect=dialect if dialect == "bigquery" else None)
    except sqlglot.errors.SqlglotError:
        return Reading(complete=False)
    mentions = []
    for statement in filter(None, statements):
        is_write = isinstance(statement, exp.DML | exp.Create)
        target = statement.this.find(exp.Table) if is_write and statement.this else None
        for table in statement.find_all(exp.Table):
            if table.db:
                parts = tuple(part.name for part in table.parts)
                mentions.append(Mention(parts, Access.CHANGE if table is target else Access.READ))
    return Reading(tuple(mentions))
