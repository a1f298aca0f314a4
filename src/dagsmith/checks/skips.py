"""Skips that spread further than was meant."""

from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush

from dagsmith.checks import dag_check
from dagsmith.diagnostics import Note, Report, rule
from dagsmith.model.dag import Dag, Task
from dagsmith.model.values import is_true

_BRANCH = """
    tasks:
      - {task_id: pick, operator: BranchPythonOperator, python_callable: acme.jobs.pick}
      - {task_id: full, operator: EmptyOperator}
      - {task_id: quick, operator: EmptyOperator}
      - {task_id: join, operator: EmptyOperator%s}
    dependencies: ["pick >> [full, quick] >> join"]
    """
SKIPPED_JOIN = rule.warning(
    "skipped-join",
    """A branch skips the paths that it does not take, and by default a task is skipped if any task before it is.
    So the join and all that follows are skipped, and the run is marked a success.""",
    bad=_BRANCH % "",
    good=_BRANCH % ", trigger_rule: none_failed_min_one_success",
)
_SOFT = """
    tasks:
      - {task_id: wait_for_file, operator: FileSensor, filepath: /data/in.csv, timeout: 5m, soft_fail: true}
      - {task_id: load, operator: EmptyOperator%s}
    dependencies: [wait_for_file >> load]
    """
SOFT_FAIL_SKIPS = rule.warning(
    "soft-fail-skips",
    """`soft_fail` does not let the run go on: at the time-out the sensor is skipped, and so is what follows it. If
    that is what you want, silence this rule on that line.""",
    bad=_SOFT % "",
    good=_SOFT % ", trigger_rule: none_failed",
)

_SKIPPED_WITH_ANY = ("all_success", "none_skipped")
_SKIPPED_WITH_ALL = ("none_failed_min_one_success", "one_success", "one_done", "all_done_min_one_success")


@dag_check
def joins_survive_branches(dag: Dag, report: Report) -> None:
    branches = [task for task in dag.tasks.values() if task.is_branch and len(dag.graph.below.get(task.id, ())) > 1]
    try:
        order = list(TopologicalSorter(dag.graph.above).static_order()) if branches else []
    except CycleError:
        return
    places = {id: at for at, id in enumerate(order)}
    for branch in branches:
        for join in _joins(branch, places, dag):
            message = f"`{join.name}` joins paths of a branch, so it is skipped whenever one of them is"
            advice = "set `trigger_rule: none_failed_min_one_success`"
            report.add(SKIPPED_JOIN, join.span, message, advice, notes=[Note("the branch", branch.span)])


def _joins(branch: Task, places: dict[str, int], dag: Dag) -> list[Task]:
    needs: dict[str, set[str]] = {}  # the branch's choices that must all be made for a task to run
    joins = []
    pending, seen = [(places[branch.id], branch.id)], set()
    while pending:  # in the graph's order, and only as far as a choice matters
        id = heappop(pending)[1]
        task, parents = dag.tasks[id], dag.graph.above.get(id, ())
        inherited = [{id} if parent == branch.id else needs.get(parent, set()) for parent in parents]
        if inherited and task.trigger_rule in _SKIPPED_WITH_ANY:
            needs[id] = set().union(*inherited)
            if len(needs[id]) > 1:
                joins.append(task)
                needs[id] = set()  # what follows is cured with it
        elif list(parents) == [branch.id] or (inherited and task.trigger_rule in _SKIPPED_WITH_ALL):
            needs[id] = set.intersection(*inherited)
        for after in dag.graph.below.get(id, ()) if id == branch.id or needs.get(id) else ():
            if after not in seen:
                seen.add(after)
                heappush(pending, (places[after], after))
    return joins


@dag_check
def soft_fail_skips_nothing(dag: Dag, report: Report) -> None:
    for task in dag.tasks.values():
        soft_fail = task.arguments.get("soft_fail")
        for id in dag.graph.below.get(task.id, ()) if soft_fail and is_true(soft_fail) else ():
            after = dag.tasks[id]
            only_parent = len(dag.graph.above[id]) == 1
            if soft_fail and after.trigger_rule in (*_SKIPPED_WITH_ANY, *(_SKIPPED_WITH_ALL if only_parent else ())):
                message = f"if `{task.name}` times out, `{after.name}` is skipped too"
                advice = f"to run it anyway, give `{after.name}` `trigger_rule: none_failed`"
                report.add(SOFT_FAIL_SKIPS, soft_fail.span, message, advice, notes=[Note("skipped", after.span)])
                break
