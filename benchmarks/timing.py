"""Timing whole processes, the two sides of a comparison in turn so that both meet the same machine."""

import os
import statistics
import subprocess
import tempfile
import time
from typing import NamedTuple

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # of the largest process, workers included


def cost_of(*command):
    """Runs it in a new, empty working folder, so that it finds nothing from an earlier run."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(seconds, usage.ru_maxrss / 1024)


def medians(rounds, *commands):
    """One more round comes first, in which Python writes the bytecode that an installer would have."""
    _, *costs = [[cost_of(*command) for command in commands] for _ in range(1 + rounds)]
    return [Cost(*map(statistics.median, zip(*side, strict=True))) for side in zip(*costs, strict=True)]
