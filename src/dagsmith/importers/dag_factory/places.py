"""Finds, among the user's files, those that a DAG names by a path of the machine that it ran on."""

import ast
import warnings
from contextlib import suppress
from pathlib import Path, PurePosixPath

from msgspec import Struct

from dagsmith.source.files import Files, real

_IMPORT_ROOTS = ("dags", "plugins")


class Places(Struct, frozen=True):
    """It looks nowhere but below these folders, whatever a file names."""

    folders: tuple[Path, ...]  # nearest first
    files: Files

    def find(self, name: str) -> Path | None:
        return next((path for folder in self.folders if self._holds(path := folder / name)), None)

    def find_deployed(self, path: str) -> Path | None:
        """By the longest ending of its path that exists here."""
        steps = [step for step in PurePosixPath(path).parts if step.strip("/")][-20:]
        return next(filter(None, (self.find("/".join(steps[at:])) for at in range(len(steps)))), None)

    def find_template(self, search_path: list[str], name: str) -> Path | None:
        return self.find(name) or next(
            filter(None, (self.find_deployed(f"{each}/{name}") for each in search_path)), None
        )

    def definition(self, path: str, file: str = "") -> ast.stmt | None:
        """The `def` or `class` at a dotted path, or of that name in a file. The file is parsed, never run."""
        module, _, name = path.rpartition(".")
        stem = module.replace(".", "/")
        candidates = (f"{root}{stem}{end}" for root in ("", "plugins/") for end in (".py", "/__init__.py"))
        source = self.find_deployed(file) if file else next(filter(None, map(self.find, candidates)), None)
        with (
            suppress(OSError, ValueError, SyntaxError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            body = ast.parse(self.files.read_bytes(source)).body if source else []
            return next((each for each in reversed(body) if getattr(each, "name", None) == name), None)
        return None

    def _holds(self, path: Path) -> bool:
        return self.files.is_file(path) and any(real(path).is_relative_to(real(each)) for each in self.folders)


def likely_module(file: str) -> str:
    steps = PurePosixPath(file.removesuffix(".py")).parts
    start = max((at + 1 for at, step in enumerate(steps[:-1]) if step in _IMPORT_ROOTS), default=len(steps) - 1)
    return ".".join(steps[start:]) or "module"
