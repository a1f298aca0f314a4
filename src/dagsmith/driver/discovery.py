"""Finding the specs among the targets."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from dagsmith.diagnostics import Report, rule
from dagsmith.diagnostics.suggest import closest, listed
from dagsmith.diagnostics.text import shown_path
from dagsmith.model.dag import COPIES_FOLDER
from dagsmith.source.files import Files, real

NO_SPECS = rule.error(
    "no-specs",
    """A target is a spec, or a folder that is searched to any depth for `.yaml` and `.yml` files. Names that start
    with `_` or `.`, hidden folders, the project file, registries and templates are not specs.""",
)

PROJECT_FILE = "dagsmith.yaml"


@dataclass(frozen=True)
class Targets:
    paths: tuple[Path, ...]
    pattern: str | None = None

    def takes_name(self, path: Path) -> bool:
        hidden = path.name.startswith(("_", ".")) or path.name == PROJECT_FILE
        return not hidden and (self.pattern is None or re.search(self.pattern, path.name) is not None)

    def would_find(self, spec: Path) -> bool:
        """Whether a spec at this path, which may be gone, is in reach of one of the folders."""
        folders = [real(path) for path in self.paths if path.is_dir()]
        inside = (spec.relative_to(folder).parts for folder in folders if spec.is_relative_to(folder))
        return self.takes_name(spec) and any(
            not any(part.startswith(".") for part in parts) for parts in inside
        )

    def find(self, not_specs: Collection[Path], files: Files, report: Report) -> list[Path]:
        found: dict[Path, Path] = {}
        for path in (path for target in self.paths for path in _candidates(target, files, report)):
            if self.takes_name(path):
                found.setdefault(real(path), path)
        excluded = set(map(real, not_specs))
        specs = [path for place, path in found.items() if place not in excluded]
        if not specs and not report.failed:
            matching = f" matching `{self.pattern}`" if self.pattern else ""
            message = f"found no spec{matching} in {listed(map(shown_path, self.paths))}"
            report.add(
                NO_SPECS, None, message, "a spec is a `.yaml` or `.yml` file; `dagsmith init` writes one"
            )
        return specs


def _candidates(target: Path, files: Files, report: Report) -> Iterable[Path]:
    if files.is_folder(target):
        paths = files.walk(target, report)
        return (
            path for path in paths if is_yaml(path) and COPIES_FOLDER not in path.relative_to(target).parts
        )
    if files.is_file(target):
        return [target]
    meant = closest(target.name, files.names_in(target.parent))
    advice = (
        f"did you mean `{shown_path(target.parent / meant)}`?"
        if meant
        else "name a spec or a folder of specs"
    )
    report.add(NO_SPECS, None, f"`{shown_path(target)}` does not exist", advice)
    return []


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")
