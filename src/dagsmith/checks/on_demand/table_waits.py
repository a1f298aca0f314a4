"""Find a DAG that reads a table which another DAG builds, with nothing to put the two in order."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from dagsmith.checks import Reports
from dagsmith.checks.on_demand.waits import delta_of_latest_run
from dagsmith.checks.summary import Summary, by_id, named_assets
from dagsmith.diagnostics import Note, Report, rule
from dagsmith.diagnostics.suggest import listed
from dagsmith.model.schedule import duration_in_words
from dagsmith.model.tables import Access, TableUse

_EXAMPLE = """
    dag: {dag_id: orders, schedule: 30 6 * * *, start_date: 2026-01-01}
    tasks:%s
      - {task_id: report, operator: SQLExecuteQueryOperator, conn_id: db, sql: SELECT * FROM raw.orders%s}
    # file: raw.yaml
    dag: {dag_id: raw, schedule: 0 5 * * *, start_date: 2026-01-01}
    tasks: [{task_id: load, operator: BashOperator, bash_command: load, writes: [raw.orders]}]
    """
_SENSOR = """
      - {task_id: wait_raw, operator: ExternalTaskSensor, external_dag_id: raw, execution_delta: 90m, timeout: 5m}"""
UNAWAITED_TABLE = rule.hint(
    "unawaited-table",
    """Another DAG builds a table that this one reads, and no sensor, asset or trigger links the two. When that DAG is
    late or fails, this one reads old rows and still succeeds.""",
    bad=_EXAMPLE % ("", ""),
    good=_EXAMPLE % (_SENSOR, ", depends_on: wait_raw"),
)


class _Flow(NamedTuple):
    reader: str
    read: TableUse
    writer: str
    write: TableUse


def check_table_waits(readers: set[Summary], summaries: Sequence[Summary], reports: Reports) -> None:
    dags = list(by_id(summaries).values())
    before, after = _links(dags)
    writing = defaultdict(list)
    for dag in dags:
        for name in dag.written_names:
            writing[name].append(dag)
    for own in filter(readers.__contains__, dags):
        builders = {name: writing[name] for name in own.read_names if name in writing and name not in own.written_names}
        is_linked = {
            other: other.id in chain(_reached(own.id, before), _reached(own.id, after))
            for other in set(chain(*builders.values()))
        }
        flows: dict[Summary, list[_Flow]] = defaultdict(list)
        for name, others in builders.items():
            # If one builder is linked, the others are likely to be backfills or repairs.
            if not any(is_linked[other] for other in others):
                in_order = sorted(others, key=lambda other: not other.schedule.is_periodic)
                for other, found in ((each, _flows(name, own, each)) for each in in_order):
                    if found and other.schedule.keyword != "@once":
                        flows[other] += found
                        break
        for other, found in flows.items():
            _report(found, own, other, reports(own))


def _links(dags: list[Summary]) -> tuple[Mapping[object, list[object]], ...]:
    """Return what comes directly before each DAG's id and each asset's key, and what comes directly after."""
    assets, pairs = named_assets(dags), list[tuple[object, object]]()
    for dag in dags:
        pairs += [(dag.id, link.dag.text) for link in dag.links if link.triggers]
        pairs += [(link.dag.text, dag.id) for link in dag.links if link.waits or not link.triggers]
        pairs += [(dag.id, asset.key(dag.target, assets)) for asset in dag.outlets]
        pairs += [(asset.key(dag.target, assets), dag.id) for asset in dag.awaited_assets]
    before, after = defaultdict(list), defaultdict(list)
    for first, second in pairs:
        before[second].append(first)
        after[first].append(second)
    return before, after


def _reached(start: object, neighbours: Mapping[object, list[object]]) -> Iterator[object]:
    pending, seen = [start], {start}
    for node in pending:
        yield from (new := [each for each in neighbours.get(node, ()) if each not in seen])
        pending += new
        seen.update(new)


def _flows(name: str, own: Summary, other: Summary) -> list[_Flow]:
    reads, writes = (
        [(id, use) for id, tables in dag.tables.items() for use in tables.uses if use.table.short_name == name]
        for dag in (own, other)
    )
    if any(use.access is Access.WAIT for _, use in reads):
        return []
    reads = [(id, use) for id, use in reads if use.access is Access.READ]
    writes = [(id, use) for id, use in writes if use.access in (Access.REPLACE, Access.CHANGE)]
    return [_Flow(*read, *write) for read in reads for write in writes if read[1].table.matches(write[1].table)]


def _report(flows: list[_Flow], own: Summary, other: Summary, report: Report) -> None:
    first, tables = flows[0], listed(dict.fromkeys(str(each.write.table) for each in flows), "and", most=3)
    message = f"the DAG `{other.id}` builds {tables}, and no sensor, asset or trigger makes this DAG wait for it"
    writers = list(dict.fromkeys(each.writer for each in flows))
    if (delta := delta_of_latest_run(own, other)) is None:
        advice = (
            f"no fixed `execution_delta` finds the latest run of `{other.id}`, so give its task `{writers[-1]}` an "
            "asset under `outlets` and schedule this DAG on that, or have it trigger this DAG"
        )
    else:
        fields = [
            f"task_id: wait_for_{re.sub('[.-]', '_', other.id)}, operator: ExternalTaskSensor",
            f"external_dag_id: {other.id}",
            f"external_task_ids: [{', '.join(writers)}]",
            *([f"execution_delta: {duration_in_words(delta)}"] if delta else []),
            "failed_states: [failed], mode: reschedule, timeout: 1h",
        ]
        readers = listed(dict.fromkeys(each.reader for each in flows), "and", most=len(flows))
        advice = f"add this task before {readers}: `{{{', '.join(fields)}}}`"
    notes = [Note(f"`{first.writer}` {first.write.verb} it here", first.write.place)]
    report.add(UNAWAITED_TABLE, first.read.place, message, advice, notes=notes)
