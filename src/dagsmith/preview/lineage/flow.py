"""How data flows through the DAGs: from tables to the tasks that read them, and on to the tables that those write."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property

from msgspec import Struct

from dagsmith.checks.summary import Summary
from dagsmith.diagnostics import UserError
from dagsmith.diagnostics.suggest import closest, listed, quoted
from dagsmith.model.table_index import TableIndex
from dagsmith.model.tables import BIGQUERY, Table, Tables, TableUse


class DagTask(Struct, frozen=True, eq=False):
    dag: Summary
    id: str
    tables: Tables

    @property
    def is_partial(self) -> bool:
        return self.tables.is_partial or not all(use.table.is_named for use in self.tables.uses)


class Direction(Struct, frozen=True):
    """One way to follow the data. A table leads to tasks, and each of those leads to more tables."""

    tasks: Mapping[Table, Sequence[DagTask]]
    tables: Mapping[DagTask, Sequence[Table]]

    def reach(self, start: Table) -> set[DagTask]:
        found: set[DagTask] = set()
        pending, seen = [start], {start}
        while pending:
            for task in (each for each in self.tasks.get(pending.pop(), ()) if each not in found):
                found.add(task)
                pending += (each for each in self.tables[task] if each not in seen)
                seen.update(self.tables[task])
        return found


class Flow:
    def __init__(self, dags: Iterable[Summary]) -> None:
        ordered = sorted(dags, key=lambda dag: dag.id)
        self.tasks = [DagTask(dag, id, dag.tables.get(id, Tables())) for dag in ordered for id in dag.tasks]
        self._reads = TableIndex((task, task.tables.reads) for task in self.tasks)
        self._writes = TableIndex((task, task.tables.writes) for task in self.tasks)
        self._fullest, self._sources = cache(self._find_fullest), cache(self._find_sources)

    def readers(self, table: Table) -> list[tuple[DagTask, TableUse]]:
        return self._reads.uses_of(table)

    def writers(self, table: Table) -> list[tuple[DagTask, TableUse]]:
        return self._writes.uses_of(table)

    def _find_fullest(self, table: Table) -> Table:
        """Return the one name that stands for all spellings of a table, such as `acme.raw.t` for `raw.t`."""
        alike = {table, *(use.table for _, use in (*self.readers(table), *self.writers(table)))}
        same = [each for each in alike if each == table or each.is_surely(table)]
        fullest = max(same, key=lambda each: (len(each.parts), each.database, each.parts))
        return fullest if all(map(fullest.is_surely, same)) else table

    def _find_sources(self, table: Table) -> list[Table]:
        """Return what a read of this name gets. For a wildcard, that is each table that some task writes."""
        return self._named(use for _, use in self.writers(table)) or [self._fullest(table)]

    def _named(self, uses: Iterable[TableUse]) -> list[Table]:
        return sorted({self._fullest(use.table) for use in uses if use.table.is_named})

    @cached_property
    def outputs(self) -> dict[DagTask, list[Table]]:
        return {task: self._named(task.tables.writes) for task in self.tasks}

    @cached_property
    def inputs(self) -> dict[DagTask, list[Table]]:
        return {task: sorted(self._read(_tables_read(task.tables.uses))) for task in self.tasks}

    def _read(self, tables: Iterable[Table]) -> set[Table]:
        return {each for table in tables if table.is_named for each in self._sources(table)}

    @cached_property
    def made_from(self) -> dict[DagTask, dict[Table, list[Table]]]:
        """For each table that a task writes, the other tables that may go into it."""
        return {task: self._made_from(task) for task in self.tasks}

    def _made_from(self, task: DagTask) -> dict[Table, list[Table]]:
        """A dbt model is made from what it selects from. A script's table is made from what the script read before."""
        uses, found = task.tables.uses, {each: set[Table]() for each in self.outputs[task]}
        for place, use in enumerate(uses):
            if use.access.is_write and use.table.is_named:
                before = uses[:place] if len(found) > 1 else uses
                read = self._read(use.dbt_sources if use.dbt_model else _tables_read(before))
                found[self._fullest(use.table)] |= read
        return {table: sorted(sources - {table}) for table, sources in found.items()}

    @cached_property
    def upstream(self) -> Direction:
        return Direction(_by_table(self.outputs), self.inputs)

    @cached_property
    def downstream(self) -> Direction:
        return Direction(_by_table(self.inputs), self.outputs)

    @cached_property
    def names(self) -> dict[Table, str]:
        """Every table, with its name. Where two databases share a name, it starts with the connection."""
        tables = sorted({*self.upstream.tasks, *self.downstream.tasks})
        counts = Counter(map(str, tables))
        return {
            each: f"{each.database}:" * (counts[str(each)] > 1 and bool(each.database)) + str(each) for each in tables
        }

    @cached_property
    def short_names(self) -> dict[Table, str]:
        """Each table's name without its project, unless another table has that name too."""
        short = {each: ".".join(each.parts[-2:]) for each in self.names}
        counts = Counter(short.values())
        return {each: name if counts[name] == 1 else self.names[each] for each, name in short.items()}

    def around(self, table: Table) -> list[DagTask]:
        """Return the tasks that build a table or depend on it, however indirectly."""
        found = self.upstream.reach(table) | self.downstream.reach(table)
        return [task for task in self.tasks if task in found]

    def find(self, typed: str) -> Table:
        """Return the table that a user means, or raise `UserError`."""
        name = re.sub(r"""[`"'\[\]\s]""", "", typed)
        found = next(filter(None, self._candidates(name)), [])
        if len(found) == 1:
            return found[0]
        if found:
            raise UserError(f"{quoted(name)} may be {listed(map(self.names.__getitem__, found))}; name one of them")
        length = len(_parts(name))
        ends = {each: ".".join(each.parts[-length:]) for each in self.names}
        near = closest(".".join(_parts(name)), ends.values())
        meant = [self.names[each] for each in ends if ends[each] == near or each.parts[-1:] == _parts(name)[-1:]]
        advice = f"did you mean {listed(meant, most=5)}?" if meant else "`dagsmith lineage --all` shows them all"
        raise UserError(f"no task is known to read or write {quoted(name)}; {advice}")

    def _candidates(self, name: str) -> Iterator[list[Table]]:
        """Yield the tables that fit a name, by ever looser rules."""
        yield [each for each, shown in self.names.items() if shown == name]
        yield [each for each, shown in self.names.items() if _parts(shown) == _parts(name)]
        for database in (BIGQUERY, ""):  # only BigQuery tells letter cases apart
            wanted = Table(_parts(name), database)
            yield [each for each, shown in self.names.items() if wanted.matches(Table(_parts(shown)))]


def _tables_read(uses: Iterable[TableUse]) -> Iterator[Table]:
    """Yield the tables that these uses read. One dbt task may read a model that it has just built."""
    for use in uses:
        yield from use.dbt_sources if use.access.is_write else [use.table]


def _parts(name: str) -> tuple[str, ...]:
    """Split a name such as `project:dataset.table$20260101`, and leave out the partition."""
    return tuple(re.split("[.:]", re.sub(r"\$[^.]*$", "", name)))


def _by_table(tables: Mapping[DagTask, list[Table]]) -> dict[Table, list[DagTask]]:
    found = defaultdict(list)
    for task, own in tables.items():
        for table in own:
            found[table].append(task)
    return dict(found)
