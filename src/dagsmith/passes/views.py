"""Follow each view that a DAG defines to the tables behind it.

A plain view holds no rows, so its reader reads those tables. A materialized view holds rows, so its refresh does.
"""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from dagsmith.model.dag import Task
from dagsmith.model.table_index import TableIndex
from dagsmith.model.tables import Access, Table, Tables, TableUse

_Sources = TableIndex[TableUse]  # finds, by a view's name, each read in its definition


def follow_views(tables: Mapping[Task, Tables]) -> Mapping[Task, Tables]:
    reads = [(use, use.defines.table) for each in tables.values() for use in each.uses if use.defines]
    if not reads:
        return tables
    sources = _Sources((use, [replace(use, table=view)]) for use, view in reads)
    return {task: _followed(each, sources) for task, each in tables.items()}


def _followed(tables: Tables, sources: _Sources) -> Tables:
    seen = {use.table for use in tables.uses if not use.defines}
    gaps = tuple(gap for gap in tables.gaps if not (gap.view and sources.uses_of(gap.view)))
    behind = (each for use in tables.uses if not use.defines for each in _behind(use, sources, seen))
    return replace(tables, gaps=gaps, behind_views=tuple(behind))


def _behind(use: TableUse, sources: _Sources, seen: set[Table]) -> Iterator[TableUse]:
    """Yield a read of each table behind a view, through any views between. A table in `seen` is left out."""
    pending = [use]
    for view in pending:
        for source, _ in sources.uses_of(view.table):
            # A refresh may pass on to the materialized views behind it, as that of a dynamic table does.
            needed = Access.CHANGE if source.defines and source.defines.is_materialized else Access.READ
            if needed in (use.access, view.access) and source.table not in seen:
                seen.add(source.table)
                pending.append(TableUse(source.table, Access.READ, use.place, through=use.table))
                yield pending[-1]
