"""What dbt_project.yml says, and which files dbt sees in the folders that it names."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from dagsmith.dbt.manifest import DbtError
from dagsmith.dbt.methods import is_globbed
from dagsmith.diagnostics.text import shown_path
from dagsmith.syntax.files import Files, relative

PROJECT_FILE, PACKAGES_KEY = "dbt_project.yml", "packages-install-path"
FOLDERS = {f"{kind}-paths": f"{kind}s" for kind in ("model", "seed", "snapshot", "test", "macro", "function")}
FOLDERS |= {"analysis-paths": "analyses", "docs-paths": "", PACKAGES_KEY: "dbt_packages"}  # each with its default
_OLD_KEYS = {"model-paths": "source-paths", "seed-paths": "data-paths"}


def read_yaml(path: Path, files: Files) -> dict[str, Any]:
    """Return the map in one of dbt's YAML files, or an empty one if there is no such file."""
    try:
        data = yaml.load(read_text(path, files), yaml.CSafeLoader)
    except (yaml.YAMLError, ValueError, RecursionError):  # their messages quote the file, which may hold a secret
        raise DbtError(f"{shown_path(path)} is not valid YAML", "`dbt parse` shows the mistake", "project") from None
    return data if isinstance(data, dict) else {}


def read_text(path: Path, files: Files, *, exact: bool = False) -> str:
    with suppress(OSError, ValueError):
        text = files.read_large(path).decode(errors="replace")
        return text if exact else text.replace("\r\n", "\n")
    return ""


def folder_names(settings: dict[str, Any], key: str) -> list[str]:
    written = settings.get(key, settings.get(_OLD_KEYS.get(key, key)))
    names = written if isinstance(written, list) and key != PACKAGES_KEY else [written or FOLDERS[key]]
    return [str(each) for each in names if each]


def files_in(folder: Path, files: Files) -> Iterator[Path]:
    """Yield the files below a folder. Like dbt, it enters hidden subfolders, but not linked ones."""
    for name in files.names_in(folder):
        if not files.is_folder(path := folder / name):
            yield path
        elif name != ".git" and files.real(path) == files.real(folder) / name:
            yield from files_in(path, files)


def ignore_rules(project: Path, files: Files) -> Callable[[Path], bool]:
    """Return a test of whether the project's .dbtignore hides a file. The last line that matches decides."""
    rules = []
    for line in map(str.strip, read_text(project / ".dbtignore", files).splitlines()):
        if line[:1] not in "#":
            rule = line.removeprefix("!").replace("\\", "").replace("[^", "[!")
            start, end = "" if "/" in rule.rstrip("/") else "**/", "*/**" if rule.endswith("/") else "/**"
            rules.append((start + rule + end, line[0] != "!"))
    return lambda path: next((hides for glob, hides in rules[::-1] if is_globbed(relative(path, project), glob)), False)
