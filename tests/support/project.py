"""A user's folder of specs, and the command line run inside it."""

import textwrap
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner


@dataclass(frozen=True)
class Project:
    path: Path

    @property
    def dags(self):
        return self.path / "dags"

    def write(self, files):
        """Writes {relative path: content}. Text is dedented; bytes are written as they are."""
        for name, content in files.items():
            file = self.path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())

    def cli(self, *args, env=None):
        """Runs `dagsmith ARGS` in this process. The result has `exit_code`, `stdout` and `stderr`."""
        from dagsmith.cli import main  # here, so that a broken command line fails only its own tests

        arguments = [str(arg) for arg in args]
        return CliRunner().invoke(main, arguments, env=env, catch_exceptions=False, prog_name="dagsmith")
