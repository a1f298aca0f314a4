"""Work on an author's templates, with bounded time and memory. Jinja's sandbox bounds neither."""

import multiprocessing
import resource
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

MOST_SECONDS = 5.0  # for one job
MOST_MEMORY = 2 * 1024**3


def bounded(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """The results from a child process. They end early at a job that takes too long, or kills it."""
    forking = multiprocessing.get_context("fork")
    reader, writer = forking.Pipe(duplex=False)
    child = forking.Process(target=_serve, args=(work, jobs, reader, writer), daemon=True)
    child.start()
    writer.close()
    try:
        with suppress(EOFError):
            for _ in jobs:
                yield reader.recv()
    finally:
        child.kill()
        child.join()
        reader.close()


def _serve(work: Callable[[Job], Result], jobs: Sequence[Job], reader: Connection, writer: Connection) -> None:
    reader.close()
    # The timer's default action ends the process, even inside one long operation or after its parent has gone.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with suppress(ValueError):  # there is a lower limit already
        resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    for job in jobs:
        signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
        writer.send(work(job))
