"""Find DAGs that wait for each other, so that none of them can finish.

The waits are numbered, and a set of them is an int with one bit for each. Thousands of waits can each be blocked by
thousands of others, which is too much for Python's sets.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from operator import and_, or_

from dagsmith.checks import Reports
from dagsmith.checks.summary import DagLink, Summary, by_id
from dagsmith.diagnostics import Note, Report, rule

_EXAMPLE = """
    tasks:
      - {task_id: wait_for_it, operator: ExternalTaskSensor, timeout: 5m, external_dag_id: raw, external_task_id: %s}
    # file: raw.yaml
    dag: {dag_id: raw}
    tasks: [{task_id: publish, operator: %s}]
    """
DEADLOCK = rule.error(
    "deadlock",
    """These DAGs wait for each other, for the same date, so none can finish. Waiting for an earlier run, or for a
    task that does not itself follow the wait, is fine.""",
    bad=_EXAMPLE % ("publish", "ExternalTaskSensor, timeout: 5m, external_dag_id: orders"),
    good=_EXAMPLE % ("publish", "EmptyOperator"),
)

_MOST_REPORTS_FOR_A_PAIR = 10  # between the same two DAGs
_LONGEST_ROUTE = 12  # how many DAGs of a cycle its message names


def waits_form_no_cycle(summaries: Sequence[Summary], reports: Reports) -> None:
    dags = by_id(summaries)
    owners = {link: each for each in dags.values() for link in each.links if link.waits and link.delta is not None}
    # A wait that looks further back than all the others together look ahead cannot be in a cycle.
    ahead = -sum(min(link.delta or 0, 0) for link in owners)
    waits = [link for link in owners if (link.delta or 0) <= ahead and link.dag.text in dags]
    blocked_by, deltas = _blocking_waits(waits, dags), [link.delta or 0 for link in waits]
    between: dict[tuple[str, str], int] = defaultdict(int)
    for number, link in enumerate(waits):
        between[owners[link].id, link.dag.text] |= 1 << number
    reported: Counter[tuple[str, str]] = Counter()
    remaining = (1 << len(waits)) - 1
    while numbers := _find_cycle(blocked_by, deltas, remaining := _without_dead_ends(blocked_by, remaining)):
        cycle = [waits[number] for number in numbers]
        for at, link in enumerate(cycle):
            _report_cycle(cycle[at:] + cycle[:at], owners, reports(owners[link]))
            reported[pair := (owners[link].id, link.dag.text)] += 1
            remaining &= ~(1 << numbers[at] if reported[pair] < _MOST_REPORTS_FOR_A_PAIR else between[pair])


def _report_cycle(cycle: list[DagLink], owners: dict[DagLink, Summary], report: Report) -> None:
    ids = [owners[each].id for each in cycle[:_LONGEST_ROUTE]]
    route = " -> ".join([*ids, *(["..."] if cycle[_LONGEST_ROUTE:] else []), ids[0]])
    message = f"these DAGs wait for each other: {route}" if cycle[1:] else "this task waits for itself"
    advice = "remove one of the waits, or wait for an earlier run with `execution_delta`"
    notes = [Note("waits too", each.dag.span) for each in cycle[1:_LONGEST_ROUTE]]
    report.add(DEADLOCK, cycle[0].dag.span, message, advice, notes=notes)


def _blocking_waits(waits: list[DagLink], dags: dict[str, Summary]) -> list[int]:
    """Return, for each wait, the set of the other DAG's waits that must end before it can."""
    numbers = {link: number for number, link in enumerate(waits)}

    @cache
    def blockers(dag_id: str) -> dict[str, int]:
        own = {link.task: 1 << numbers[link] for link in dags[dag_id].links if link in numbers}
        return _spread_downstream(own, dags[dag_id]) if own else {}

    @cache
    def of_group(dag_id: str, group: str | None) -> int:
        blocked = blockers(dag_id)
        ids = blocked if group is None else dags[dag_id].groups.get(group, ())
        return reduce(or_, (blocked.get(id, 0) for id in ids), 0)

    def of_wait(link: DagLink) -> int:
        other, group = link.dag.text, link.group and link.group.text
        whole = of_group(other, group) if link.whole_run or link.group else 0
        return reduce(or_, (blockers(other).get(name.text, 0) for name in link.tasks), whole)

    return list(map(of_wait, waits))


def _spread_downstream(waits: dict[str, int], dag: Summary) -> dict[str, int]:
    """Given the bit of each waiting task, return for every task the waits that must end before it can."""
    blocked = dict(waits)
    for id, parents in dag.upstream.items():
        trigger_rule = dag.trigger_rules.get(id) or "always"
        if parents and trigger_rule != "always":
            # A task that needs only one parent is blocked only by what blocks all of them.
            combine = or_ if trigger_rule.startswith(("all_", "none_")) else and_
            blocked[id] = blocked.get(id, 0) | reduce(combine, (blocked.get(each, 0) for each in parents))
    return blocked


def _numbers_in(bits: int) -> Iterator[int]:
    while bits:
        yield (highest := bits.bit_length() - 1)
        bits ^= 1 << highest


def _without_dead_ends(blocked_by: list[int], waits: int) -> int:
    """Keep only the waits that lead to a cycle. Nearly always there are none."""
    unseen, path = waits, list[int]()
    while unseen or path:
        if onward := unseen & blocked_by[path[-1]] if path else unseen:
            path.append(next(_numbers_in(onward)))
            unseen ^= 1 << path[-1]
        elif not blocked_by[last := path.pop()] & waits:
            waits ^= 1 << last
    return waits


def _find_cycle(blocked_by: list[int], deltas: list[float], waits: int) -> list[int]:
    """Return waits that each need the next one to end, and whose deltas add up to 0 or less; or an empty list.

    A cycle whose deltas add up to more is harmless, because it leads back to an earlier run each time. This is
    Bellman-Ford's search for a negative cycle.
    """
    # Each wait costs a little less than its delta, so that a cycle whose deltas add up to 0 is negative too.
    costs = {each: round(deltas[each] * 1000) * (len(deltas) + 1) - 1 for each in _numbers_in(waits)}
    totals, came_from = dict.fromkeys(costs, 0), dict[int, int]()
    changed = dict(totals)
    while changed:
        unreached, sources, changed = waits, changed, {}
        for source in sorted(sources, key=lambda each: (sources[each], each)):  # the first to reach a wait is best
            for each in _numbers_in(reached := blocked_by[source] & unreached):
                if (total := sources[source] + costs[each]) < totals[each]:
                    totals[each] = changed[each] = total
                    came_from[each] = source
            unreached ^= reached
        if cycle := _cycle_in(came_from, sorted(changed)):
            return cycle[::-1]
    return []


def _cycle_in(came_from: dict[int, int], starts: list[int]) -> list[int]:
    """Follow `came_from` from each start, and return the first cycle that this runs into."""
    seen_from: dict[int, int] = {}
    for start in starts:
        path, at = [], start
        while at in came_from and at not in seen_from:
            seen_from[at] = start
            path.append(at)
            at = came_from[at]
        if path and seen_from.get(at) == start:
            return path[path.index(at) :]
    return []
