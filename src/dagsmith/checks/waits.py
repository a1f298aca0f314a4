"""Waits on other DAGs that never end, and triggers that they refuse. A DAG outside the project is not judged."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence

from dagsmith.checks import Reports, project_check
from dagsmith.diagnostics import Note, Report, Severity, rule
from dagsmith.model.jinja import has_jinja
from dagsmith.model.summary import Summary, Tie
from dagsmith.model.values import Text, Value, entries_of, parts
from dagsmith.schemas.params import INVALID_PARAM, check_override

_EXAMPLE = """
    tasks:
      - {task_id: wait_for_it, operator: ExternalTaskSensor, timeout: 5m, external_dag_id: raw, external_task_id: %s}
    # file: raw.yaml
    dag: {dag_id: raw}
    tasks: [{task_id: publish, operator: %s}]
    """
UNKNOWN_EXTERNAL_TASK = rule.error(
    "unknown-external-task",
    "The sensor names a task or group that the other DAG lacks, so it would wait until it times out.",
    bad=_EXAMPLE % ("pubish", "EmptyOperator"),
    good=_EXAMPLE % ("publish", "EmptyOperator"),
)
DEADLOCK = rule.error(
    "deadlock",
    """These DAGs wait for each other, for the same date, so none can finish. Waiting for an earlier run, or for a
    task that does not itself follow the wait, is fine.""",
    bad=_EXAMPLE % ("publish", "ExternalTaskSensor, timeout: 5m, external_dag_id: orders"),
    good=_EXAMPLE % ("publish", "EmptyOperator"),
)


def by_id(summaries: Sequence[Summary]) -> dict[str, Summary]:
    """Without the ids that two DAGs share, which are reported as such."""
    uses = Counter(summary.id for summary in summaries)
    return {summary.id: summary for summary in summaries if uses[summary.id] == 1}


@project_check
def awaited_tasks_exist(summaries: Sequence[Summary], reports: Reports) -> None:
    dags = by_id(summaries)
    for summary in summaries:
        for tie in summary.ties:
            if (other := dags.get(tie.dag.text)) and other.complete:
                for name in tie.tasks:
                    _check_member(name, "task", other, reports(summary))
                if tie.group:
                    _check_member(tie.group, "group", other, reports(summary))


def _check_member(name: Text, kind: str, other: Summary, report: Report) -> None:
    known, rest = (other.tasks, tuple(other.groups)) if kind == "task" else (tuple(other.groups), other.tasks)
    if name.text in known:
        return
    message = f"the DAG `{other.id}` has no {kind} `{name.text}`"
    if name.text in rest:
        field = "external_task_group_id" if kind == "task" else "external_task_id"
        report.add(UNKNOWN_EXTERNAL_TASK, name.span, message, f"name it with `{field}`")
    elif grouped := next((id for id in known if id.endswith(f".{name.text}")), None):
        report.add(UNKNOWN_EXTERNAL_TASK, name.span, message, f"write `{grouped}`, with the group's prefix")
    else:
        report.unknown(UNKNOWN_EXTERNAL_TASK, name.span, message, name.text, known, f"name one of its {kind}s")


@project_check
def waits_form_no_circle(summaries: Sequence[Summary], reports: Reports) -> None:
    dags = by_id(summaries)
    owners = {tie: each for each in dags.values() for tie in each.ties if tie.waits and tie.delta is not None}
    # A wait that looks further back than all the others look ahead is in no circle. Most are of this kind.
    ahead = -sum(min(tie.delta or 0, 0) for tie in owners)
    owners = {tie: each for tie, each in owners.items() if (tie.delta or 0) <= ahead}
    held_by = {tie: [each for each in _holding_up(tie, dags) if each in owners] for tie in owners}
    held_by = _without_dead_ends(held_by)
    for tie in held_by:
        if circle := _circle(tie, held_by, ahead):
            route = " -> ".join(owners[each].id for each in (*circle, tie))
            message = f"these DAGs wait for each other: {route}" if circle[1:] else "this task waits for itself"
            advice = "remove one of the waits, or wait for an earlier run with `execution_delta`"
            notes = [Note("waits too", each.dag.span) for each in circle[1:]]
            reports(owners[tie]).add(DEADLOCK, tie.dag.span, message, advice, notes=notes)


def _holding_up(tie: Tie, dags: dict[str, Summary]) -> Iterator[Tie]:
    """The other DAG's waits that must end before this one can."""
    if other := dags.get(tie.dag.text):
        awaited = [*(name.text for name in tie.tasks), *(other.groups.get(tie.group.text, ()) if tie.group else ())]
        for each in other.ties:
            if tie.whole_run or not each.blocks.isdisjoint(awaited):
                yield each


def _without_dead_ends(held_by: dict[Tie, list[Tie]]) -> dict[Tie, list[Tie]]:
    """Leaves only what leads to a circle, which is nearly always nothing."""
    holds = defaultdict(list)
    for tie, others in held_by.items():
        for other in others:
            holds[other].append(tie)
    open_waits = {tie: len(others) for tie, others in held_by.items()}
    ended = [tie for tie, count in open_waits.items() if not count]
    while ended:
        for tie in holds[ended.pop()]:
            open_waits[tie] -= 1
            if not open_waits[tie]:
                ended.append(tie)
    return {tie: [each for each in others if open_waits[each]] for tie, others in held_by.items() if open_waits[tie]}


def _circle(start: Tie, held_by: dict[Tie, list[Tie]], ahead: float) -> list[Tie]:
    """A way back to `start` on which the dates do not move into the past."""
    queue = deque([([start], start.delta or 0)])
    seen = set()
    while queue:
        path, delta = queue.popleft()
        for tie in held_by[path[-1]] if delta <= ahead else ():
            if tie is start and delta <= 0:
                return path
            if tie not in path and (tie, delta) not in seen:
                seen.add((tie, delta))
                queue.append(([*path, tie], delta + (tie.delta or 0)))
    return []


@project_check
def confs_fit_their_params(summaries: Sequence[Summary], reports: Reports) -> None:
    dags = by_id(summaries)
    for summary in summaries:
        for tie in summary.ties:
            if other := dags.get(tie.dag.text):
                for name, value in (each for conf in tie.confs for each in entries_of(conf).items()):
                    _check_conf(value, entries_of(other.params).get(name), other, reports(summary))


def _check_conf(value: Value, param: Value | None, other: Summary, report: Report) -> None:
    if param is None or any(isinstance(part, Text) and has_jinja(part.text) for part in parts(value)):
        return
    trial = Report()
    check_override(param, value, other.target, trial)
    for misfit in (each for each in trial.diagnostics if each.span == value.span):
        advice, notes = f"change the value, or the Param of `{other.id}`", [Note("the Param", param.span)]
        report.add(INVALID_PARAM, value.span, misfit.message, advice, notes=notes, severity=Severity.WARNING)
