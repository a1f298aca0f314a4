"""The order in which tasks should use a table. Inferred edges follow it, and the checks of order compare with it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum, auto

from msgspec import Struct

from dagsmith.model.dag import Dag, Role, Task, is_short_circuit
from dagsmith.model.table_index import TableIndex
from dagsmith.model.tables import ANY_TEXT, Access, TableUse, parts_match


class Stage(IntEnum):
    """What a whole task does to one table. An earlier stage comes before a later one."""

    CREATE = auto()
    REPLACE = auto()
    CHANGE = auto()
    WAIT = auto()
    REWRITE = auto()  # it reads the table and writes it, so it needs what the plain writers put there
    READ = auto()
    DROP = auto()


class Step(Struct, frozen=True, eq=False):
    task: Task
    stage: Stage
    use: TableUse  # the one that says most about what the task does

    @property
    def verb(self) -> str:
        return self.use.access.value

    @property
    def overwrites(self) -> bool:
        return self.use.access in (Access.REPLACE, Access.DROP)


def steps_of(task: Task) -> Iterator[Step]:
    """Yield a step for each table of the task, except one that it makes and drops again."""
    tables: dict[str, list[list[TableUse]]] = defaultdict(list)
    for use in task.tables.uses:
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
    first = {use.access: use for use in reversed(uses)}
    writes = [use.access for use in uses if use.access.is_write]
    if writes[-1:] == [Access.DROP]:
        is_scratch = Access.CREATE in first or Access.REPLACE in first
        return None if is_scratch else Step(task, Stage.DROP, first[Access.DROP])
    if write := first.get(Access.REPLACE) or first.get(Access.DROP):
        return Step(task, Stage.REWRITE if uses[0].access is Access.READ else Stage.REPLACE, write)
    if write := first.get(Access.CHANGE):
        return Step(task, Stage.REWRITE if Access.READ in first else Stage.CHANGE, write)
    if read := first.get(Access.WAIT) or first.get(Access.READ):
        return Step(task, Stage.WAIT if Access.WAIT in first else Stage.READ, read)
    return Step(task, Stage.CREATE, uses[0])


class Steps:
    """The steps of some tasks, in their written order."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        self.all = [step for task in tasks for step in steps_of(task)]
        self._by_stage = {
            stage: TableIndex((step, [step.use]) for step in self.all if step.stage is stage)
            for stage in {step.stage for step in self.all}
        }

    def others(self, step: Step, stages: Iterable[Stage]) -> Iterator[Step]:
        """Yield the steps in these stages that other tasks may take on the same rows."""
        mine = step.use.partition
        for stage in filter(self._by_stage.__contains__, stages):
            for other, use in self._by_stage[stage].uses_of(step.use.table):
                is_apart = mine and use.partition and not parts_match(mine, use.partition)
                if other.task is not step.task and not is_apart:
                    yield other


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


def why_no_edge(up: Step, down: Step, dag: Dag) -> str:
    """Return why only the author can say whether one step follows the other, or "" if an edge is safe."""
    rule = down.task.trigger_rule
    if down.stage is Stage.DROP and not down.task.role.is_teardown:
        return "a table may be dropped at the start or at the end"
    if up.task.role.is_teardown:
        return f"`{up.task.id}` is a teardown"
    if up.task.is_branch or is_short_circuit(up.task):
        return f"`{up.task.id}` decides which tasks after it run"
    follows_a_setup = up.task.role is Role.SETUP and rule != "all_success" and not down.task.role.is_teardown
    if follows_a_setup or rule == "always" or (rule not in _WAIT_FOR_ALL and down.task.id in dag.graph.above):
        return f"an edge would change what the trigger rule of `{down.task.id}` means"
    return ""
