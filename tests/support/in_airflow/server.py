"""Imports Airflow once, then does each job in a fork, so that no job sees what another did.

A job is a folder. Its path arrives as a line on stdin, and goes back with the outcome when it is done.
"""

import gc
import importlib
import os
import pickle
import shutil
import signal
import sys
import time
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path

from airflow import settings
from airflow.utils import db

from .evaluating import evaluate
from .loading import load
from .plain import plain
from .rendering import render
from .running import run
from .target import target

ACTIONS = {"load": load, "evaluate": evaluate, "render": render, "run": run}
GOOGLE_MODULES = (
    "operators.bigquery",
    "operators.gcs",
    "sensors.bigquery",
    "sensors.gcs",
    "transfers.gcs_to_bigquery",
    "transfers.gcs_to_gcs",
)
HOME = Path(os.environ["AIRFLOW_HOME"])
DATABASE = HOME / "airflow.db"
MIGRATED = HOME / "migrated"


def serve():
    for name in (*target.COMMON_MODULES, *(f"airflow.providers.google.cloud.{m}" for m in GOOGLE_MODULES)):
        importlib.import_module(name)
    _migrate()
    # Airflow logs to stdout, so replies have a pipe of their own.
    with os.fdopen(int(sys.argv[1]), "w", buffering=1) as replies:
        for line in sys.stdin:
            job = Path(line.rstrip("\n"))
            request = pickle.loads((job / "request").read_bytes())
            if request["action"] == "run":
                target.prepare_for_runs()
            _reset_database()
            outcome = _in_fork(partial(_answer, job, request), request["timeout"])
            replies.write(f"{job}\t{outcome}\n")


def _migrate():
    # In a fork, because migrating reconfigures logging and opens connections.
    if (outcome := _in_fork(db.initdb, timeout=300)) != "done":
        raise RuntimeError(f"migrating the database {outcome}")
    MIGRATED.mkdir()
    for file in HOME.glob(f"{DATABASE.name}*"):  # with its write-ahead log, if it has one
        file.rename(MIGRATED / file.name)


def _reset_database():
    for file in HOME.glob(f"{DATABASE.name}*"):
        file.unlink()
    shutil.copytree(MIGRATED, HOME, dirs_exist_ok=True)


def _in_fork(work, timeout):
    _flush()
    gc.freeze()  # or the child's collector copies every page of the parent
    if not (child := os.fork()):
        _be_child(work)
    try:
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                return f"failed with status {os.waitstatus_to_exitcode(status)}" if status else "done"
            time.sleep(0.005)
        os.kill(child, signal.SIGKILL)  # some operators ignore anything gentler
        os.waitpid(child, 0)
        return f"timed out after {timeout} s"
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child, signal.SIGKILL)  # whatever it left running


def _be_child(work):
    status = 1
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # a task that reads stdin must not eat the next job
        work()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        _flush()
        os._exit(status)


def _answer(job, request):
    log = os.open(job / "log", os.O_WRONLY | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.chdir(job)  # as on a scheduler, the working folder is not the project's
    folder, lib = request["dags_folder"], request["lib"]
    settings.DAGS_FOLDER = os.environ["AIRFLOW__CORE__DAGS_FOLDER"] = folder
    os.environ.update(request["env"])
    sys.path += [folder, lib] if lib else [folder]
    importlib.invalidate_caches()
    try:
        response = {"result": plain(ACTIONS[request["action"]](folder, **request["arguments"]))}
    except Exception as error:
        traceback.print_exc()
        response = {"error": f"{type(error).__name__}: {error}"}
    (job / "response").write_bytes(pickle.dumps(response))


def _flush():
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
