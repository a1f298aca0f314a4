"""Finds and parses the modules under some import roots."""

import ast
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from dagsmith.harvest.symbols import Module


def is_standard_library(module: str) -> bool:
    top = module.partition(".")[0]
    return top in sys.stdlib_module_names or top == "typing_extensions"


class Sources:
    def __init__(self, roots: Sequence[Path]) -> None:
        self._roots = roots
        self.unreadable: set[str] = set()

    def read(self, name: str) -> Module | None:
        for place in self._places(name):
            for file in (place / "__init__.py", place.with_name(f"{place.name}.py")):
                if file.is_file():
                    return self._parse(name, file)
        return Module(name, None) if self.exists(name) else None

    def exists(self, name: str) -> bool:
        places = self._places(name)
        return any(place.is_dir() or place.with_name(f"{place.name}.py").is_file() for place in places)

    def modules_under(self, package: str) -> list[str]:
        """The module of this name and, if it is a package, all those inside it."""
        inside = {name for place in self._places(package) for name in modules_in(place, package)}
        return sorted({package, *inside})

    def _places(self, name: str) -> list[Path]:
        parts = name.split(".")
        if not all(part.isidentifier() for part in parts):
            return []
        return [root.joinpath(*parts) for root in self._roots]

    def _parse(self, name: str, file: Path) -> Module | None:
        try:
            with warnings.catch_warnings(action="ignore"):  # such as bad escapes in other people's strings
                return Module(name, file, ast.parse(file.read_bytes()).body)
        except (OSError, SyntaxError, ValueError, RecursionError):
            self.unreadable.add(name)
            return None


def modules_in(folder: Path, package: str = "") -> Iterator[str]:
    """The names of the modules in a folder, which is an import root unless `package` names it."""
    for file in folder.rglob("*.py"):
        parts = file.relative_to(folder).with_suffix("").parts
        if all(part.isidentifier() for part in parts):
            name = ".".join(part for part in (package, *parts) if part not in ("", "__init__"))
            if name:
                yield name
