"""The `dagsmith` program, and `python -m dagsmith`. It starts under any locale, and with any standard streams."""

import atexit
import errno
import gc
import io
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000  # imports and the compiler make many objects, and few cycles


def run() -> None:
    # Whether file names are UTF-8 can be chosen only when Python starts, so it is started again if they are not.
    if sys.getfilesystemencoding() != "utf-8" and not sys.flags.utf8_mode and os.name == "posix":
        os.environ["PYTHONUTF8"] = "1"  # for the Airflow that `run` and `doctor` start
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    # Freeing every object takes 4% of a short run. The first handler runs last, when threads and the others are done.
    status = 1
    atexit.register(lambda: os._exit(status))
    from dagsmith.cli import main

    sys.stdin = sys.stdin or io.TextIOWrapper(io.FileIO(os.devnull))
    sys.stdout = _guarded(sys.stdout, "standard output")
    sys.stderr = _guarded(sys.stderr, "standard error")
    try:
        _on_a_roomy_stack(lambda: main(prog_name="dagsmith"))
    except SystemExit as stop:  # click always ends with one
        if not sys.stdout.closed:  # the language server closes it
            sys.stdout.flush()
        sys.stderr.flush()
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        raise


def _on_a_roomy_stack(work: Callable[[], object]) -> None:
    work()


# CPython keeps frames in blocks of 16 KB, and asks the system for a block each time that a call passes the end of one.
# A recursive parser does that all the time. One frame of just over 256 KB gets a block of twice that, which is enough.
_on_a_roomy_stack.__code__ = _on_a_roomy_stack.__code__.replace(co_stacksize=33_000)


def _guarded(stream: TextIO | None, title: str) -> TextIO:
    """Make a stream that was closed before the start, as by `>&-`, act like an empty file."""
    if stream is None:
        return io.TextIOWrapper(io.FileIO(os.devnull, "w"), "utf-8", "replace")
    if os.name != "posix" and stream.isatty():
        return stream  # a Windows console is not written to as a file
    output = io.BufferedWriter(_Output(stream.fileno(), title))
    return io.TextIOWrapper(output, "utf-8", "backslashreplace", line_buffering=True)


class _Output(io.FileIO):
    """Ends the program with status 1 when a write fails, as on a full disk."""

    def __init__(self, descriptor: int, title: str) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self.title = title

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except OSError as problem:
            # What is still buffered is written again when Python exits, and must not fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            is_unwanted = problem.errno == errno.EPIPE  # the reader has all that it needs, as `head` does
            raise SystemExit(1 if is_unwanted else f"Error: cannot write to {self.title}: {problem.strerror}") from None


if __name__ == "__main__":
    run()
