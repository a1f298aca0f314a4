"""Find two tasks of one DAG that use a table in no fixed order."""

from collections.abc import Iterator
from functools import cache

from dagsmith.diagnostics import Note, Report, rule
from dagsmith.diagnostics.span import by_place
from dagsmith.diagnostics.suggest import listed
from dagsmith.model.dag import Dag
from dagsmith.model.table_order import (
    Conditions,
    Stage,
    Step,
    Steps,
    are_surely_the_same_rows,
    why_it_may_read_first,
    why_no_edge,
)
from dagsmith.model.tables import Access

_EXAMPLE = """
    tasks:
      - {task_id: build, operator: SQLExecuteQueryOperator, conn_id: db, sql: TRUNCATE TABLE mart.orders}
      - {task_id: next, operator: SQLExecuteQueryOperator, conn_id: db, sql: %s}
    """
_READS, _WRITES = "SELECT COUNT(*) FROM mart.orders", "INSERT INTO mart.orders SELECT * FROM raw.orders"
UNORDERED_READ = rule.warning(
    "unordered-read",
    """One task reads a table that another writes, and no edge puts either of them first. So the reader gets the old
    rows in one run and the new rows in the next.""",
    bad=_EXAMPLE % _READS,
    good=_EXAMPLE % f"{_READS}, depends_on: build",
)
UNORDERED_WRITES = rule.warning(
    "unordered-writes",
    """One task replaces or drops a table that another writes, and no edge puts either of them first. So the work of
    one of them may be lost. With `infer_dependencies`, a `DELETE` or an `UPDATE` beside an `INSERT` counts too.
    Two appends, and writes to different partitions, draw nothing.""",
    bad=_EXAMPLE % _WRITES,
    good=_EXAMPLE % f"{_WRITES}, depends_on: build",
)

_APPENDING = (Stage.DELETE, Stage.CHANGE, Stage.REWRITE)
_RIVALS = {  # the stages that a step must be in some order with
    Stage.REPLACE: (Stage.REPLACE, Stage.PARTITION),
    Stage.DELETE: (Stage.REPLACE,),
    Stage.CHANGE: (Stage.REPLACE, Stage.DELETE, Stage.PARTITION),
    Stage.REWRITE: (Stage.REPLACE, *_APPENDING),
    Stage.READ: (Stage.REPLACE, *_APPENDING, Stage.MOVE, Stage.DROP, Stage.CREATE),
    Stage.MOVE: (Stage.REPLACE, *_APPENDING),
    Stage.DROP: (Stage.REPLACE, *_APPENDING),
}


def check_table_order(dag: Dag, report: Report) -> None:
    for pairs in by_place(races(dag), lambda pair: pair[0].use.place):
        _report(pairs, dag, report)


def races(dag: Dag) -> Iterator[tuple[Step, Step]]:
    """Yield each step that needs an order, with the first other step that it is in no order with."""
    if not dag.graph.complete or dag.graph.has_cycle:
        return
    steps, conditions, is_before = Steps(dag.tasks.values()), Conditions(dag), dag.graph.is_before
    place = {step: at for at, step in enumerate(steps.all)}

    @cache
    def has_partner(step: Step) -> bool:
        """Whether a reader follows some append, or an append comes before some reader."""
        if step.stage is Stage.READ:
            return any(is_before(each.task.id, step.task.id) for each in steps.others(step, _APPENDING))
        return any(is_before(step.task.id, each.task.id) for each in steps.others(step, [Stage.READ]))

    def is_paired(step: Step, stage: Stage) -> bool:
        ids = (each.task.id for each in steps.others(step, [stage]))
        return any(is_before(id, step.task.id) or is_before(step.task.id, id) for id in ids)

    def is_a_race(step: Step, other: Step) -> bool:
        if step.stage is Stage.READ:
            # Each region may append its own rows and then check them, beside the others.
            matters = other.overwrites or not (has_partner(step) and has_partner(other)) or was_left_open(step, other)
            matters &= not (step.use.needs_no_rows and other.stage in _APPENDING and not other.overwrites)
        elif (other.stage, step.stage) == (Stage.DELETE, Stage.CHANGE):
            is_in_lanes = is_paired(step, Stage.DELETE) and is_paired(other, Stage.CHANGE)
            matters = step.task.id in dag.graph.inferring and not is_in_lanes
        elif other.stage is step.stage is Stage.CHANGE:
            matters = not other.use.access.is_update and not is_paired(step, Stage.CHANGE)
        elif other.stage is Stage.PARTITION:  # one of several loads may be the one that needs it
            matters = not is_paired(other, step.stage)
        else:  # the finding is at the writer that should come later
            matters = (step.overwrites or other.overwrites) and (other.stage, place[other]) < (step.stage, place[step])
        return (
            matters
            and not (is_before(other.task.id, step.task.id) or is_before(step.task.id, other.task.id))
            and not conditions.keep_apart(step.task, other.task)
            and (are_surely_the_same_rows(step, other) or was_left_open(step, other))
        )

    def was_left_open(step: Step, other: Step) -> bool:
        """Whether the two would have an inferred edge, but only the author knows its direction."""
        up, down = sorted((step, other), key=lambda each: each.stage)
        is_inferred = {up.task.id, down.task.id} <= dag.graph.inferring
        return is_inferred and up.use.table == down.use.table and bool(why_no_edge(up, down, dag))

    for step in steps.all:
        stages = _RIVALS.get(step.stage, ())
        if step.stage is Stage.CHANGE and step.use.access.is_update and step.task.id in dag.graph.inferring:
            stages = (*stages, Stage.CHANGE)
        rivals = (each for each in steps.others(step, stages) if is_a_race(step, each))
        if rival := next(rivals, None):
            yield step, rival


def _safest_order(one: Step, other: Step, dag: Dag) -> tuple[Step, Step]:
    """Return the two in the order of their stages, unless the other way round loses no rows."""
    up, down = (one, other) if other.stage > one.stage else (other, one)
    reads = (use for task in dag.tasks.values() for use in task.tables.reads)
    is_a_result = down.use.access is Access.DROP and not any(use.table.matches(up.use.table) for use in reads)
    return (down, up) if is_a_result or why_it_may_read_first(up, down) else (up, down)


def _report(pairs: list[tuple[Step, Step]], dag: Dag, report: Report) -> None:
    step, rival = pairs[0]
    one, other = step.task.id, rival.task.id
    verb = "also " * (step.use.verb == rival.use.verb) + rival.use.verb
    table = f"`{step.use.table}`" + (f" (through `{step.use.through}`)" if step.use.through else "")
    message = f"`{one}` {step.use.verb} {table}, which `{other}` {verb}, and neither waits for the other"
    ordered = [_safest_order(*pair, dag) for pair in pairs]
    first, second = ordered[0]
    advice = f"give `{second.task.id}` `depends_on: {first.task.id}`"
    if pairs[1:] or second.task.span.via or second.task.dbt:  # a task of a loop or of dbt has no entry of its own
        edges = dict.fromkeys(f"{up.task.id} >> {down.task.id}" for up, down in ordered)
        advice = f"add {listed(edges, 'and')} to `dependencies`"
    if first.stage is second.stage is Stage.REPLACE:
        advice = f"if they should write two tables, correct a name; otherwise {advice}, or the other way round"
    elif first.stage >= second.stage or first.stage is Stage.DELETE or second.stage in (Stage.REPLACE, Stage.DROP):
        advice += ", or the other way round"
    elif reason := why_no_edge(first, second, dag):
        advice += f"; `infer_dependencies` does not add this edge, because {reason}" if dag.graph.inferring else ""
    elif not dag.graph.inferring:
        advice += ", or set `infer_dependencies: true`"
    notes = [Note(f"`{other}` {rival.use.verb} it here", rival.use.place)]
    report.add(
        UNORDERED_READ if step.stage is Stage.READ else UNORDERED_WRITES, step.use.place, message, advice, notes=notes
    )
