"""The DAG, date and params that a command line asks for, read as `render` reads them."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from dagsmith.diagnostics.suggest import listed
from dagsmith.model.dag import Dag
from dagsmith.model.values import Call, Entries, Import
from dagsmith.preview.render.params import check_names, conf_of
from dagsmith.preview.render.run import BadRequest, run_of


class Inputs(Struct, frozen=True):
    dag: Dag
    date: datetime
    interval: tuple[datetime, datetime] | None  # None leaves it to the author's timetable
    conf: Mapping[str, object]


def inputs_of(dags: Sequence[Dag], dag_id: str | None, date: str | None, params: Mapping[str, str]) -> Inputs:
    """Raises BadRequest."""
    dag = _chosen(dags, dag_id)
    check_names([dag], params)
    _check_required(dag, params)
    run = run_of(dag, date, datetime.now(UTC))
    return Inputs(dag, run.logical_date, run.interval, conf_of(dag, params))


def _chosen(dags: Sequence[Dag], dag_id: str | None) -> Dag:
    matches = [dag for dag in dags if dag_id in (None, dag.id)]
    if len(matches) != 1:
        raise BadRequest(f"choose a DAG with --dag: {listed(dag.id for dag in dags) or 'the spec makes none'}")
    return matches[0]


def _check_required(dag: Dag, given: Mapping[str, str]) -> None:
    declared = dag.arguments.get("params")
    for name, value in declared.entries.items() if isinstance(declared, Entries) else ():
        match value:
            case Call(Import(_, "Param"), (), keywords) if name not in given and "default" not in keywords:
                raise BadRequest(f"param `{name}` has no default; pass --param {name}=VALUE")
