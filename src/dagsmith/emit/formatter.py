"""Formatting by ruff, once for a whole batch."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ruff.__main__ import find_ruff_bin


def format_all(sources: Sequence[bytes]) -> list[bytes]:
    """Raises OSError if ruff cannot do it."""
    if not sources:
        return []
    with tempfile.TemporaryDirectory(prefix="dagsmith-") as folder:
        paths = [Path(folder, f"{number}.py") for number in range(len(sources))]
        for path, source in zip(paths, sources, strict=True):
            path.write_bytes(source)
        options = ["--isolated", "--no-cache", "--no-respect-gitignore", "--quiet", "--target-version=py310"]
        done = subprocess.run([find_ruff_bin(), "format", *options, "."], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise OSError(f"ruff failed: {done.stderr.strip()}")
        return [path.read_bytes() for path in paths]
