"""Finds the modules outside Airflow that may define operators."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from dagsmith.harvest.environment import Environment
from dagsmith.harvest.sources import is_standard_library

_IMPORTS_AIRFLOW = re.compile(rb"(?:from|import) airflow\b")
_DEFINES_CLASS = re.compile(rb"^\s*class \w+\s*\(", re.MULTILINE)
_NOT_DEPLOYED = ("tests", "test", "build", "node_modules")
_HEAD_BYTES = 8192  # imports come first, and the cloud SDKs are too large to read whole


def team_modules(environment: Environment, folders: Sequence[Path]) -> list[str]:
    """Those of the distributions that import Airflow, and those that no distribution owns."""
    roots = {*environment.roots, *folders}
    by_owner: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for root in roots:
        for name, file in _modules(str(root), (), set(map(str, roots))):
            by_owner[environment.owners.get(file, "")][file] = name
    return sorted(
        name
        for owner, modules in by_owner.items()
        if not owner or any(_IMPORTS_AIRFLOW.search(_read(file, _HEAD_BYTES)) for file in modules)
        for file, name in modules.items()
        # A DAG file only imports classes; were it read, the catalog would change with every DAG.
        if file.endswith("__init__.py") or _DEFINES_CLASS.search(_read(file))
    )


def _modules(folder: str, package: tuple[str, ...], roots: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each module's name and file. A root inside another is left to itself, so that no class has two names."""
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return
    for entry in entries:
        name = entry.name.removesuffix(".py")
        if not name.isidentifier() or _is_passed_over(name, package):
            continue
        if name != entry.name:
            yield ".".join(package if name == "__init__" and package else (*package, name)), entry.path
        elif entry.path not in roots and entry.is_dir(follow_symlinks=not package):
            yield from _modules(entry.path, (*package, name), roots)


def _is_passed_over(name: str, package: tuple[str, ...]) -> bool:
    if package:
        return name in ("tests", "__pycache__")
    return name == "airflow" or name in _NOT_DEPLOYED or is_standard_library(name)


def _read(file: str, size: int = -1) -> bytes:
    try:
        with Path(file).open("rb") as stream:
            return stream.read(size)
    except OSError:
        return b""
