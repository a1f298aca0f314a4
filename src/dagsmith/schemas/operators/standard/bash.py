from typing import Annotated

from dagsmith.model.values import Value
from dagsmith.schemas.model import Setting
from dagsmith.schemas.readers.containers import ListOf, MapOf
from dagsmith.schemas.readers.scalars import BOOLEAN, INTEGER, NAME, TEXT
from dagsmith.schemas.task import Task


class BashOperator(Task):
    """Runs a shell command. Only the last command's exit status counts, unless you `set -e`."""

    example = "{bash_command: ls}"

    bash_command: Annotated[Value, Setting(NAME, "The command, or the relative path of a `.sh` file.")]
    env: Annotated[Value | None, Setting(MapOf(TEXT), "Replaces the worker's environment. Values become text.")] = None
    append_env: Annotated[Value | None, Setting(BOOLEAN, "Add `env` to the environment instead.")] = None
    output_encoding: Annotated[Value | None, Setting(NAME, "The encoding of what it prints.")] = None
    skip_on_exit_code: Annotated[
        Value | None, Setting(ListOf(INTEGER, or_single=True), "Exit statuses that skip the task.")
    ] = None
    cwd: Annotated[Value | None, Setting(NAME, "The working folder; a temporary one if unset.")] = None
