"""Find the tables and columns that a change takes away, and the tasks in any DAG that still read them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec.structs import replace

from dagsmith.model.columns import KnownColumns
from dagsmith.model.dag import Dag, Task
from dagsmith.model.tables import Access, Table, TableUse
from dagsmith.model.values import entries_of, text_of
from dagsmith.preview.diff.hazards import Hazard
from dagsmith.preview.lineage.flow import DagTask, Flow

_FILLING = (Access.REPLACE, Access.CHANGE)
_EMPTYING = (Access.DELETE, Access.MOVE, Access.DROP)


class TableChanges:
    """Compares all the DAGs of a project, so a writer that only moved or was renamed is no loss."""

    def __init__(self, old: Flow, new: Flow) -> None:
        self._flows = old, new
        self._columns = [KnownColumns({task: task.tables for task in each.tasks}) for each in (old, new)]

    def hazards(self, old: Dag, new: Dag | None, renamed: Mapping[str, str]) -> Iterator[Hazard]:
        now = new.tasks if new else {}
        for id, task in old.tasks.items():
            successor = now.get(renamed.get(id, id))
            is_sure = successor is None or successor.tables.complete
            for use in task.tables.writes:
                yield from self._lost_table(id, use, is_sure=is_sure)
            if successor:
                yield from _other_writing(task, successor)
        written = (use.table for task in (*old.tasks.values(), *now.values()) for use in task.tables.writes)
        yield from self._lost_columns(dict.fromkeys(written))

    def _lost_table(self, writer: str, use: TableUse, *, is_sure: bool) -> Iterator[Hazard]:
        flow = self._flows[1]
        enough = (*_FILLING, use.access)  # a task that creates it empty is no substitute for one that filled it
        if use.access in _EMPTYING or any(each.access in enough for _, each in flow.writers(use.table)):
            return
        words = "task {} no longer builds {}" if is_sure else "task {} may no longer build {}"
        yield from _still_read(words, (writer, str(use.table)), (task for task, _ in flow.readers(use.table)))
        if unread := [task for task in flow.tasks if task.tables.gaps and _may_reach(task, use)]:
            yield from _still_read(words, (writer, str(use.table)), unread, "may be read by the unreadable SQL of")

    def _lost_columns(self, tables: Iterable[Table]) -> Iterator[Hazard]:
        """A column is also lost from each table that took it with `SELECT *`, so follow it downstream."""
        pending = [(table, name) for table in tables for name in self._lost_from(table)]
        seen = set(pending)
        for table, name in pending:
            new_name = self._lost_from(table)[name]
            words = "column {} of {} " + ("is renamed to {}" if new_name else "is dropped")
            readers = (task for task, _ in self._columns[1].readers(table, name))
            yield from _still_read(words, (name, str(table), *filter(None, [new_name])), readers)
            for use in (use for task, _ in self._flows[1].readers(table) for use in task.tables.writes):
                if (use.table, name) not in seen and name in self._lost_from(use.table):
                    seen.add((use.table, name))
                    pending.append((use.table, name))

    def _lost_from(self, table: Table) -> dict[str, str]:
        """Return the columns that the table loses, each with its new name or else ""."""
        old, new = (each.of(table) for each in self._columns)
        if not (old and new):
            before, after = (_left_out(use for _, use in each.writers(table)) for each in self._flows)
            return dict.fromkeys(sorted(after - before), "")
        in_its_place = dict(zip(old.names, new.names.values(), strict=True)) if len(old.names) == len(new.names) else {}
        lost = {
            name: new.renamed.get(name) or in_its_place.get(name, "") for name in old.names if name not in new.names
        }
        return {name: "" if other.lower() in old.names else other for name, other in lost.items()}


def _other_writing(old: Task, new: Task) -> Iterator[Hazard]:
    """Warn when a task that goes on writing a table would now lose its rows, or be refused."""
    for use in new.tables.writes:
        before = [each for each in old.tables.writes if each.table == use.table]
        kept_rows = any(each.access in _FILLING for each in before) and not any(map(_replaces_all, before))
        if kept_rows and _replaces_all(use):
            yield Hazard("task {} now replaces all of {}, so its older rows will be lost", (new.id, str(use.table)))
        if before and (was := _partitioning(old)) != (now := _partitioning(new)):
            words = "task {} changes the partitioning of {} from {} to {}; BigQuery refuses that for an existing table"
            yield Hazard(words, (new.id, str(use.table), was, now))


def _replaces_all(use: TableUse) -> bool:
    return use.access is Access.REPLACE and not use.partition


def _partitioning(task: Task) -> str:
    jobs = (entries_of(job) for job in entries_of(task.arguments.get("configuration")).values())
    pairs = [*task.arguments.items(), *(pair for job in jobs for pair in job.items())]
    found = {str(key).lower().replace("_", ""): value for key, value in pairs}
    for name, kind in (("timepartitioning", "DAY"), ("rangepartitioning", "RANGE")):
        if given := entries_of(found.get(name)):
            return f"{text_of(given.get('type')) or kind}({text_of(given.get('field')) or '_PARTITIONTIME'})"
    return "none"


def _left_out(writes: Iterable[TableUse]) -> set[str]:
    """Return the columns that a table surely lacks, though we do not know those that it has."""
    found: set[str] = set()
    for columns in filter(None, (use.columns for use in writes)):
        excepted: Collection[str] = columns.stars[0].without if columns.is_whole and len(columns.stars) == 1 else ()
        found = {*found, *columns.dropped, *excepted} - set(map(str.lower, columns.names))
    return found


def _still_read(
    words: str, names: tuple[str, ...], readers: Iterable[DagTask], verb: str = "is still read by"
) -> Iterator[Hazard]:
    by_dag = defaultdict(list)
    for task in dict.fromkeys(readers):
        by_dag[task.dag.id].append(task.id)
    if by_dag:
        places = "; ".join(", ".join(["{}"] * len(ids)) + " in {}" for ids in by_dag.values())
        ids = (each for dag, ids in by_dag.items() for each in (*ids, dag))
        yield Hazard(f"{words}, but it {verb} {places}", (*names, *ids))


def _may_reach(task: DagTask, use: TableUse) -> bool:
    """False if all the known tables of the task are in other databases."""
    there = [replace(use.table, database=each.table.database) for each in task.tables.uses]
    return not there or any(map(use.table.matches, there))
