"""Loads the generated file, and takes from its DAG all that would notify somebody or only cost time."""

from __future__ import annotations

import os
import runpy
import traceback
from typing import TYPE_CHECKING, Any

from .messages import Problem
from .notes import WHERE_MODULES_GO
from .versions import dag_module, listener_managers

if TYPE_CHECKING:
    from pathlib import Path

LOADED: list[Any] = []  # where the file that Airflow parses finds the DAG

_CALLBACKS = [f"on_{event}_callback" for event in ("execute", "success", "failure", "retry", "skipped")]
_OS = ("<frozen os>", os.__file__)  # where a missing environment variable is raised
_TAMED = {"retries": 0, "email": None, "executor": None, "run_as_user": None}


def load(file: Path, dag_id: str) -> Any:
    for manager in listener_managers():  # a plugin's listener is a callback too
        manager.clear()
    try:
        names = runpy.run_path(str(file), run_name="dagsmith_dag")
    except (Exception, SystemExit) as error:
        raise Problem(f"the DAG does not load: {_explained(error, file)}") from error
    dag = next(each for each in names.values() if isinstance(each, dag_module.DAG) and each.dag_id == dag_id)
    dag.on_success_callback = dag.on_failure_callback = None
    dag.has_on_success_callback = dag.has_on_failure_callback = False
    if getattr(dag, "deadline", None):
        dag.deadline = None
    for task in dag.tasks:
        tame(task)
    LOADED.append(dag)
    return dag


def tame(task: Any) -> None:
    settings = getattr(task, "partial_kwargs", vars(task))
    settings.update(_TAMED)
    # Airflow 3 holds callbacks in lists.
    settings.update({name: [] if isinstance(settings.get(name), list) else None for name in _CALLBACKS})


def _explained(error: BaseException, generated: Path) -> str:
    lines = [f"{type(error).__name__}: {error}"]
    frames = traceback.extract_tb(error.__traceback__)
    last = next(each for each in reversed(frames) if not each.filename.startswith(("<", *_OS)))
    if isinstance(error, SyntaxError):
        lines.append(f"  at {error.filename}:{error.lineno}: {(error.text or '').strip()}")
    elif last.filename == str(generated):  # which is gone by the time this is read
        lines.append(f"  in the generated file: {last.line}")
    else:
        lines.append(f"  at {last.filename}:{last.lineno}: {last.line}")
    if isinstance(error, ModuleNotFoundError):
        lines.append(f"help: {WHERE_MODULES_GO}")
    elif isinstance(error, KeyError) and frames[-1].filename in _OS:
        lines.append(f"help: give the run this variable with --pass-env {error.args[0]}=VALUE")
    return "\n".join(lines)
