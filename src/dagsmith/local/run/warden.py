"""`warden.py isolated|open [COMMAND...]` runs a command, and then ends every process that came of it.

It also does so when its standard input closes, which happens however DagSmith itself ends.
"""

import os
import select
import subprocess
import sys
from contextlib import suppress

import psutil

from dagsmith.local.run.isolation import adopt_orphans, isolate

_POLL_SECONDS = 0.05


def main(network: str, *command: str) -> int | str:
    try:
        if network == "isolated":
            isolate()
    except OSError as problem:
        return problem.strerror or str(problem)
    adopt_orphans()
    try:
        return _supervise(command) if command else 0
    finally:
        _end_descendants()


def _supervise(command: tuple[str, ...]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    while not select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
        if child.poll() is not None:
            return child.returncode
    return 1


def _end_descendants() -> None:
    """With no SIGTERM first: on that, Airflow fails one task and starts the next."""
    while descendants := psutil.Process().children(recursive=True):
        killed = [each for each in descendants if _kill(each)]
        if not killed:
            return
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _kill(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        process.kill()
        return True
    return not process.is_running()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
