"""Packages that are pinned for one Airflow, but installed in a folder of their own to keep its environment plain."""

import fcntl
import hashlib
import shutil

from .environments import ROOT, _uv, ensure_environment


def ensure_add_on(name, major):
    """The folder to put on the path of that Airflow's Python."""
    python = ensure_environment(major)
    pins = ROOT / "requirements" / f"{name}-airflow{major}.txt"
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
