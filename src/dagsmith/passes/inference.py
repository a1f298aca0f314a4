"""`infer_dependencies`: put each task after those that write the tables which it reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import pairwise
from operator import or_

from msgspec.structs import replace

from dagsmith.diagnostics import Note, Report, rule
from dagsmith.diagnostics.span import by_place
from dagsmith.diagnostics.suggest import listed
from dagsmith.lower.graph import CYCLE, some_cycle
from dagsmith.model.dag import Dag, Edge, Graph
from dagsmith.model.table_order import Conditions, Stage, Step, Steps, why_no_edge
from dagsmith.passes.near_misses import near_misses
from dagsmith.syntax.limits import check_edge_count

Causes = dict[Edge, list[tuple[Step, Step]]]

_CALL = """
    infer_dependencies: true
    tasks: [{task_id: refresh, operator: SQLExecuteQueryOperator, conn_id: db, sql: CALL mart.refresh()%s}]
    """
UNKNOWN_TABLES = rule.warning(
    "unknown-tables",
    """DagSmith cannot see all the tables of this SQL, so `infer_dependencies` may miss an edge. The task could then
    start too early and read old rows.""",
    bad=_CALL % "",
    good=_CALL % ", reads: [raw.orders], writes: [mart.orders]",
)


def infer_dependencies(dag: Dag, report: Report) -> Dag:
    gaps = [(id, gap) for id, task in dag.tasks.items() if id in dag.graph.inferring for gap in task.tables.gaps[:1]]
    for (id, gap), *_ in by_place([pair for pair in gaps if not pair[1].is_reported], lambda pair: pair[1].span):
        advice = "look for a mistake here; if there is none, " if gap.may_be_a_mistake else ""
        advice += "list the task's tables under `reads` and `writes`"
        report.add(UNKNOWN_TABLES, gap.span, f"`{id}` may lack an edge, because {gap.reason}", advice)
    # A task whose tables ask for no edge was not forgotten.
    alone = {id for id, task in dag.tasks.items() if id in dag.graph.inferring and task.tables.uses}
    alone.update(id for id, _ in gaps)
    steps = Steps(task for task in dag.tasks.values() if task.id in dag.graph.inferring)
    graph = replace(_with_inferred_edges(steps, dag, report), standalone=dag.graph.standalone | alone)
    return replace(dag, graph=replace(graph, near_misses=near_misses(steps, graph)))


def _with_inferred_edges(steps: Steps, dag: Dag, report: Report) -> Graph:
    causes = _causes(steps, dag) if dag.graph.complete and not dag.graph.has_cycle else {}
    if not causes:
        return dag.graph
    graph = _graph(dag, causes)
    if graph.has_cycle:
        causes = _with_swaps_last(causes, graph)
        firm = [edge for edge, pairs in causes.items() if any(_is_firm(*pair) for pair in pairs)]
        if cycle := some_cycle([*dag.edges, *firm]):
            _report_cycle(cycle, causes, dag, report)
            return replace(dag.graph, complete=False)
        # An edge that only makes a table exist gives way first, since an earlier run has usually left that table.
        wanted = sorted(causes, key=lambda edge: all(_needs_no_rows(down) for _, down in causes[edge]))
        graph = _graph(dag, _that_close_no_cycle(wanted, _graph(dag, firm), dag))
    needed = {edge: causes[edge] for edge in _not_implied(graph, dag) if edge in causes}
    tables = {edge: ", ".join(dict.fromkeys(str(up.use.table) for up, _ in pairs)) for edge, pairs in needed.items()}
    spans = {edge: pairs[0][1].use.span for edge, pairs in needed.items()}
    return replace(dag.graph.with_edges(spans), inferred=tables)


def _causes(steps: Steps, dag: Dag) -> Causes:
    """Return the edges that the tables ask for, between tasks that the author has not put in any order."""
    conditions, is_before = Conditions(dag), dag.graph.is_before
    causes: Causes = {}
    for down in steps.all:
        for up in steps.before(down):
            edge = up.task.id, down.task.id
            is_settled = is_before(*edge) or is_before(*edge[::-1]) or conditions.keep_apart(up.task, down.task)
            if not is_settled and not why_no_edge(up, down, dag):
                causes.setdefault(edge, []).append((up, down))
        check_edge_count(len(causes), down.use.span)
    return causes


def _with_swaps_last(causes: Causes, graph: Graph) -> Causes:
    """Leave out the edges from a swap to the tasks that prepare its staging table. Those read the old table."""
    staging = defaultdict(list)
    for (up, swap), pairs in causes.items():
        if any(down.stage is Stage.MOVE for _, down in pairs):
            staging[swap].append(up)
    backwards: set[Edge] = set()
    for swap, pending in staging.items():
        for id in pending:
            if id != swap and (swap, id) not in backwards:
                backwards.add((swap, id))
                pending += graph.above.get(id, ())
    return {edge: pairs for edge, pairs in causes.items() if edge not in backwards}


def _needs_no_rows(step: Step) -> bool:
    return step.stage is Stage.SHAPE or step.use.needs_no_rows


def _is_firm(up: Step, down: Step) -> bool:
    """Whether one reads just what the other writes. Any other edge is left out if it would close a cycle."""
    names = {step.use.table.parts[-1].lower() for step in (up, down)}
    if down.use.needs_no_rows and not (up.overwrites or up.stage is Stage.CREATE):
        return False
    return len(names) == 1 and up.use.access.is_write and down.stage in (Stage.REWRITE, Stage.READ)


def _graph(dag: Dag, edges: Iterable[Edge]) -> Graph:
    return Graph({}, {**dag.edges, **dict.fromkeys(edges, dag.span)}, complete=True)


def _bits(dag: Dag) -> dict[str, int]:
    """Number the tasks in their written order, so that a set of them is one int."""
    return {id: 1 << at for at, id in enumerate(dag.tasks)}


def _not_implied(graph: Graph, dag: Dag) -> Iterator[Edge]:
    """Yield, in running order, the edges that no longer path makes redundant."""
    bits, passed_on = _bits(dag), dict[str, int]()
    for id in graph.order:
        parents = sorted(graph.above.get(id, ()), key=bits.__getitem__)
        implied = reduce(or_, (passed_on[up] for up in parents), 0)
        yield from ((up, id) for up in parents if not implied & bits[up])
        # A task with a rule such as `all_done` would not stop the reader when the writer has failed.
        is_strict = dag.tasks[id].trigger_rule == "all_success"
        passed_on[id] = reduce(or_, (bits[up] for up in parents), implied) if is_strict else 0


def _that_close_no_cycle(wanted: Iterable[Edge], firm: Graph, dag: Dag) -> Iterator[Edge]:
    bits, reach = _bits(dag), _bits(dag)  # each task with all that are upstream of it
    for id in firm.order:
        reach[id] = reduce(or_, (reach[up] for up in firm.above.get(id, ())), bits[id])
    for up, down in wanted:
        if not reach[up] & bits[down]:
            yield up, down
            if not reach[down] & bits[up]:
                reach |= {id: tasks | reach[up] for id, tasks in reach.items() if tasks & bits[down]}


def _report_cycle(cycle: list[str], causes: Causes, dag: Dag, report: Report) -> None:
    pairs = [next(pair for pair in causes[edge] if _is_firm(*pair)) for edge in pairwise(cycle) if edge in causes]
    bits = _bits(dag)
    down = min((each for _, each in pairs), key=lambda step: bits[step.task.id])
    facts = [f"`{b.task.id}` reads `{a.use.table}` from `{a.task.id}`" for a, b in pairs]
    message = f"the tables make a cycle: {'; '.join(facts[:8])}" + ("; and so on" if facts[8:] else "")
    edges = [f"{b.task.id} >> {a.task.id}" for a, b in pairs]
    advice = (
        "remove the read that is a mistake; or, if one task should read what an earlier run left, put it first "
        f"with the one edge that says so, under `dependencies`: {listed(edges, most=8)}"
    )
    notes = [Note("part of the cycle", each.use.place) for _, each in pairs[:8] if each is not down]
    notes += [Note("part of the cycle", dag.edges[edge]) for edge in pairwise(cycle) if edge not in causes][:8]
    report.add(CYCLE, down.use.place, message, advice, notes=notes)
