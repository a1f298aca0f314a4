"""The way back to DagSmith."""

from __future__ import annotations

import json
import os
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path


class Problem(Exception):
    """The run cannot go on. The message is meant for the user."""


class Reporter:
    def __init__(self) -> None:
        """Takes standard output for itself; what others print goes with standard error."""
        self._channel = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)

    def send(self, **message: object) -> None:
        self._channel.write(json.dumps(message) + "\n")
        self._channel.flush()


@contextmanager
def output_to(path: Path) -> Iterator[None]:
    """By descriptor, which takes in child processes and C libraries."""
    before = os.dup(2)
    with path.open("ab") as file:
        _redirect(file.fileno())
    try:
        yield
    finally:
        _redirect(before)
        os.close(before)


def _redirect(descriptor: int) -> None:
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
