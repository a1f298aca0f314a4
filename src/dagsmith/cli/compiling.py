"""Compiling a batch from the command line, with a progress bar on a terminal."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path

import click

from dagsmith.cli import console
from dagsmith.driver.batch import LARGE_BATCH
from dagsmith.driver.compile import Compilation, compile_paths
from dagsmith.driver.options import Options
from dagsmith.driver.spec import Keep
from dagsmith.source.files import Files


def compile_batch(
    targets: tuple[Path, ...], options: Options, keep: Keep, files: Files | None = None
) -> Compilation:
    is_watched = sys.stderr.isatty() and console.verbosity() >= 0 and not os.environ.get("NO_COLOR")
    with ExitStack() as stack:
        bars = []

        def advance(done: int, total: int) -> None:
            if total >= LARGE_BATCH and done == 1:
                bar = click.progressbar(range(total), label="Compiling", show_pos=True, file=sys.stderr)
                bars.append(stack.enter_context(bar))
            for each in bars:
                each.update(1)

        return compile_paths(targets, options, files, keep=keep, progress=advance if is_watched else None)
