"""The order in which tasks should use a table. Inferred edges follow it, and the checks of order compare with it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum, auto
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from dagsmith.model.dag import Dag, Role, Task, is_short_circuit
from dagsmith.model.table_index import TableIndex
from dagsmith.model.tables import ANY_TEXT, BIGQUERY, Access, Table, TableUse, parts_match


class Stage(IntEnum):
    """What a whole task does to one table. An earlier stage comes before a later one."""

    CREATE = auto()
    PARTITION = auto()
    REPLACE = auto()
    SHAPE = auto()
    DELETE = auto()
    CHANGE = auto()
    WAIT = auto()
    REWRITE = auto()  # it reads the table and writes it, so it needs what the plain writers put there
    READ = auto()
    MOVE = auto()  # it puts a finished staging table in the place of another
    DROP = auto()

    @cached_property
    def earlier(self) -> list["Stage"]:
        """The stages that come before it. An index or a grant may come before a load or after it."""
        return [each for each in Stage if each < self and (each is not Stage.SHAPE or self >= Stage.MOVE)]


class Step(Struct, frozen=True, eq=False):
    task: Task
    stage: Stage
    use: TableUse  # the one that says most about what the task does
    creates: bool = False  # it also creates the table if that is absent
    only_empties: bool = False  # it truncates a table that no task fills

    @property
    def overwrites(self) -> bool:
        return self.use.access in (Access.REPLACE, Access.MOVE, Access.DROP)


def steps_of(task: Task) -> Iterator[Step]:
    """Yield a step for each table of the task, except one that it makes and drops again."""
    tables: dict[str, list[list[TableUse]]] = defaultdict(list)
    for use in (*task.tables.uses, *task.tables.behind_views):
        namesakes = tables[use.table.short_name]  # one name may be written with its project and without
        if same := next((each for each in namesakes if _is_same_part(each[0], use)), None):
            same.append(use)
        elif use.table.is_named:
            namesakes.append([use])
    return filter(None, (_step(task, uses) for namesakes in tables.values() for uses in namesakes))


def _is_same_part(one: TableUse, other: TableUse) -> bool:
    both_write = one.access.is_write and other.access.is_write
    return (one.partition == other.partition or not both_write) and one.table.matches(other.table)


def _step(task: Task, uses: list[TableUse]) -> Step | None:
    if not all(use.table.database for use in uses):  # one is under `reads` or `writes`, so it is on any connection
        uses = [use if use.table.database == BIGQUERY else use.on_any_connection for use in uses]
    if creates := any(use.access is Access.CREATE for use in uses):
        uses = [use for use in uses if not use.defines]  # a view beside its table does not wait for the table's rows
    first = {use.access: use for use in reversed(uses)}
    first |= {use.access: use for use in reversed(uses) if not use.needs_no_rows}
    writes = [use.access for use in uses if use.access.is_write]
    if writes and writes[-1] in (Access.MOVE, Access.DROP):
        if writes[0] is Access.MOVE and Access.REPLACE in first and writes[-1] is Access.DROP:
            return Step(task, Stage.MOVE, first[Access.MOVE])  # after a swap, it drops the old rows
        is_scratch, last = Access.CREATE in first or Access.REPLACE in first, first[writes[-1]]
        return None if is_scratch else Step(task, Stage.MOVE if _publishes(task, last) else Stage.DROP, last)
    if write := first.get(Access.REPLACE) or first.get(Access.DROP) or first.get(Access.MOVE):
        needs_old_rows = uses[0].access is Access.READ and Access.MOVE not in first
        return Step(task, Stage.REWRITE if needs_old_rows else Stage.REPLACE, write)
    if write := first.get(Access.CHANGE) or first.get(Access.UPDATE) or first.get(Access.MARK):
        # One that may find no table at all reads it only to skip the rows that are there.
        return Step(task, Stage.REWRITE if Access.READ in first and not creates else Stage.CHANGE, write, creates)
    if write := first.get(Access.DELETE):
        return Step(task, Stage.REWRITE if Access.READ in first else Stage.DELETE, write)
    if read := first.get(Access.WAIT) or first.get(Access.READ):
        return Step(task, Stage.WAIT if Access.WAIT in first else Stage.READ, read)
    if write := first.get(Access.CREATE) or first.get(Access.PARTITION):
        return Step(task, Stage.CREATE if Access.CREATE in first else Stage.PARTITION, write)
    return Step(task, Stage.SHAPE, uses[0])


def _publishes(task: Task, use: TableUse) -> bool:
    """Whether a rename plainly ends the work on a table. That of `orders` to `orders_old` may as well begin it."""
    targets = [each.table for each in task.tables.uses if each.access is Access.REPLACE]
    return use.access is Access.MOVE and any(each in _moved(task) or _extends(use.table, each) for each in targets)


def _extends(table: Table, other: Table) -> bool:
    """Whether its name is the other's and more, as `orders_new` is to `orders`."""
    name, shorter = table.parts[-1].lower(), other.parts[-1].lower()
    return shorter in name and shorter != name


def _moved(task: Task) -> list[Table]:
    return [use.table for use in task.tables.uses if use.access is Access.MOVE]


class Steps:
    """The steps of some tasks, in their written order."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        self.all = [step for task in tasks for step in steps_of(task)]
        self._built = {(s.task.dbt.group, s.use.table.parts) for s in self.all if s.task.dbt and s.use.dbt_model}
        self._index()
        swaps = (step for step in self.all if step.stage is Stage.REPLACE and step.use.table in _moved(step.task))
        self._correct(set(filter(self._is_staging, swaps)), stage=Stage.MOVE)
        self._correct(set(filter(self._only_empties, self.all)), only_empties=True)

    def _correct(self, steps: set[Step], **fields: object) -> None:
        """Give some steps the fields that only the other tasks' steps could tell."""
        if steps:
            self.all = [replace(step, **fields) if step in steps else step for step in self.all]
            self._index()

    def _only_empties(self, step: Step) -> bool:
        if not step.use.is_truncate or any(self.others(step, (Stage.REPLACE, Stage.CHANGE, Stage.REWRITE))):
            return False
        return not any(
            use.access is Access.CHANGE and use.table.matches(step.use.table) for use in step.task.tables.uses
        )

    def _is_staging(self, swap: Step) -> bool:
        """A swap treats both tables alike. The staging table has the longer name, or other tasks do more to it."""

        def work_on(table: Table) -> list[bool]:
            step = replace(swap, use=replace(swap.use, table=table))
            return [any(self.others(step, [stage])) for stage in (Stage.REPLACE, Stage.CHANGE)]

        table = swap.use.table
        is_so_named = any(_extends(table, use.table) for use in swap.task.tables.writes)
        return is_so_named or work_on(table) > min(map(work_on, _moved(swap.task)))

    def _index(self) -> None:
        self._by_stage = {
            stage: TableIndex((step, [step.use]) for step in self.all if step.stage is stage)
            for stage in {step.stage for step in self.all}
        }

    def before(self, step: Step) -> Iterator[Step]:
        """Yield the steps of other tasks that should come before this one."""
        yield from self.others(step, step.stage.earlier)
        if step.stage is Stage.CHANGE and not step.creates:
            yield from (each for each in self.others(step, [Stage.CHANGE]) if each.creates)

    def others(self, step: Step, stages: Iterable[Stage]) -> Iterator[Step]:
        """Yield the steps in these stages that other tasks may take on the same rows."""
        mine = step.use.partition
        for stage in filter(self._by_stage.__contains__, stages):
            for other, use in self._by_stage[stage].uses_of(step.use.table):
                is_apart = mine and use.partition and not parts_match(mine, use.partition)
                if other.task is not step.task and not is_apart and not self._dbt_orders(step, other):
                    yield other

    def _dbt_orders(self, one: Step, other: Step) -> bool:
        """Whether both are of one dbt group, or one reads what its own group builds, whichever other group does too."""
        if not (one.task.dbt and other.task.dbt):
            return False
        groups = {one: one.task.dbt.group, other: other.task.dbt.group}
        reads = ((group, step.use.table.parts) for step, group in groups.items() if step.stage is Stage.READ)
        return groups[one] == groups[other] or not self._built.isdisjoint(reads)


def are_surely_the_same_rows(one: Step, other: Step) -> bool:
    partitions = (one.use.partition, other.use.partition)
    may_differ = all(partitions) and ANY_TEXT in "".join(partitions)
    return not may_differ and one.use.table.is_surely(other.use.table)


class Conditions:
    """Which tasks run only on one path of a branch, or only after a failure."""

    def __init__(self, dag: Dag) -> None:
        # For each task, the next task that each branch must choose. The key "" stands for a failure.
        self._needs: dict[str, Mapping[str, str]] = defaultdict(dict)
        for task in (dag.tasks[id] for id in {**dag.graph.order, **dag.tasks}):
            parents = dag.graph.above.get(task.id, ())
            inherited = [{**self._needs[id], **({id: task.id} if dag.tasks[id].is_branch else {})} for id in parents]
            needs = {branch: path for each in inherited for branch, path in each.items()}
            if task.trigger_rule != "all_success":
                needs = dict(pair for pair in needs.items() if all(pair in each.items() for each in inherited))
            self._needs[task.id] = needs | {"": ""} if task.trigger_rule in ("one_failed", "all_failed") else needs

    def keep_apart(self, one: Task, other: Task) -> bool:
        """Whether a run that goes well has at most one of the two tasks."""
        mine, theirs = self._needs[one.id], self._needs[other.id]
        return ("" in mine) != ("" in theirs) or any(theirs.get(branch, path) != path for branch, path in mine.items())


_WAIT_FOR_ALL = ("all_success", "all_done", "all_done_setup_success", "none_failed", "none_skipped")


def is_one_batch(delete: Step, insert: Step) -> bool:
    """Whether both read one table, as when a delete makes room for the rows of a staging table."""
    return any(a.table.matches(b.table) for a in delete.task.tables.reads for b in insert.task.tables.reads)


def why_it_may_read_first(writer: Step, reader: Step) -> str:
    """Return why a task that copies a table's rows may need them as they were before a write, or ""."""
    if reader.stage is not Stage.READ or reader.use.defines or not reader.task.tables.writes:
        return ""
    if writer.stage is Stage.DELETE or writer.only_empties:
        return "rows may be copied before they are deleted or after it"
    return "this update may record that the other task is done" if writer.use.access is Access.MARK else ""


def why_no_edge(up: Step, down: Step, dag: Dag) -> str:
    """Return why only the author can say whether one step follows the other, or "" if an edge is safe."""
    rule = down.task.trigger_rule
    if down.stage is Stage.DROP and not down.task.role.is_teardown:
        return "a table may be dropped or renamed at the start or at the end"
    if up.stage is Stage.DELETE and down.stage is Stage.CHANGE and not is_one_batch(up, down):
        return "rows may be deleted before a load or after it"
    if reason := why_it_may_read_first(up, down):
        return reason
    if up.stage is Stage.PARTITION and down.stage is Stage.REPLACE:
        return "a partition comes after a `CREATE TABLE`, but before a `TRUNCATE` and a load"
    if up.task.role.is_teardown:
        return f"`{up.task.id}` is a teardown"
    if up.task.is_branch or is_short_circuit(up.task):
        return f"`{up.task.id}` decides which tasks after it run"
    follows_a_setup = up.task.role is Role.SETUP and rule != "all_success" and not down.task.role.is_teardown
    if follows_a_setup or rule == "always" or (rule not in _WAIT_FOR_ALL and down.task.id in dag.graph.above):
        return f"an edge would change what the trigger rule of `{down.task.id}` means"
    return ""
