"""The real dag-factory, in folders of its own: 1.1 for Airflow 3, and 0.23 for Airflow 2."""

import fcntl
import hashlib
import shutil

from .environments import ROOT, _uv, ensure_environment

NO_TELEMETRY = {"DO_NOT_TRACK": "1", "SCARF_NO_ANALYTICS": "true", "AIRFLOW__DAG_FACTORY__ENABLE_TELEMETRY": "False"}


def ensure_dag_factory(major):
    """The folder to put on the path of that Airflow's Python. Start it with `NO_TELEMETRY` too."""
    python = ensure_environment(major)
    pins = ROOT / "requirements" / f"dag-factory-airflow{major}.txt"
    folder = ROOT / ".envs" / pins.stem
    stamp = folder / "pins.sha256"
    digest = hashlib.sha256(pins.read_bytes()).hexdigest()
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (stamp.exists() and stamp.read_text() == digest):
            shutil.rmtree(folder, ignore_errors=True)
            _uv("pip", "install", "--no-deps", "--python", python, "--target", folder, "-r", pins)
            stamp.write_text(digest)
    return folder
