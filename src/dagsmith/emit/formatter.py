"""Format generated code with ruff, which is started only once for a whole batch."""

import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from subprocess import PIPE, Popen

from ruff.__main__ import find_ruff_bin

Ruff = Popen[bytes]


def format_all(sources: Sequence[bytes], waiting: Ruff | None = None) -> list[bytes]:
    """Return the formatted sources. `waiting` is from `start_ruff`. Raises OSError if ruff fails."""
    if not sources:
        return []
    if len(sources) == 1:  # needs no files, which saves a few milliseconds
        return [_output_of(waiting or start_ruff(), sources[0])]
    scratch = tempfile.TemporaryDirectory(prefix="dagsmith-")
    try:
        paths = [Path(scratch.name, f"{number}.py") for number in range(len(sources))]
        for path, source in zip(paths, sources, strict=True):
            path.write_bytes(source)
        _output_of(start_ruff(scratch.name))
        return [path.read_bytes() for path in paths]
    finally:
        threading.Thread(target=scratch.cleanup).start()  # as slow as the formatting, and nothing waits for it


def start_ruff(folder: str | None = None) -> Ruff:
    """Start formatting a folder. With no folder, ruff waits for one source on its standard input."""
    options = ["--isolated", "--no-cache", "--no-respect-gitignore", "--quiet", "--target-version=py310"]
    command = [find_ruff_bin(), "format", *options, "." if folder else "-"]
    return Popen(command, cwd=folder, stdin=PIPE, stdout=PIPE, stderr=PIPE)


def _output_of(ruff: Ruff, source: bytes = b"") -> bytes:
    with ruff:
        output, errors = ruff.communicate(source)
    if ruff.returncode:
        raise OSError(f"ruff failed: {errors.decode(errors='replace').strip()}")
    return output
