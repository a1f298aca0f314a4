"""Does what a request file asks, and reports on standard output, one JSON message a line."""

from __future__ import annotations

import gc
import json
import os
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pendulum

from .database import prepare_database
from .emulators import Emulators
from .messages import Problem, Reporter

if TYPE_CHECKING:
    from collections.abc import Mapping


def main() -> None:
    # At the usual 700, collecting is a quarter of the time that Airflow takes to start.
    gc.set_threshold(100_000)
    reporter = Reporter()
    try:
        reporter.send(written=_run(json.loads(Path(sys.argv[1]).read_bytes()), reporter))
    except Problem as problem:
        reporter.send(problem=str(problem))
    os._exit(0)  # a task may have left a thread running


def _run(request: Mapping[str, Any], reporter: Reporter) -> Any:
    folder = Path(request["folder"])
    emulators = Emulators(request) if request["emulators"] else None
    prepare_database(Path(request["blank_database"]), folder / "airflow" / "airflow.db")
    sys.path += request["importable"]

    # Importing Airflow takes seconds, during which the emulators start.
    from .gate import Gate
    from .hooks import set_data_interval
    from .loading import load

    if emulators:
        emulators.connect()
    dag = load(folder / "dags" / f"{request['dag_id']}.py", request["dag_id"])
    if request["interval"]:
        set_data_interval(*map(_moment, request["interval"]))
    Gate(dag, request, reporter, emulators).run(_moment(request["date"]), request["conf"])
    return emulators.ask("written") if emulators else {}


def _moment(text: str) -> datetime:
    return pendulum.instance(datetime.fromisoformat(text)).in_timezone("UTC")
