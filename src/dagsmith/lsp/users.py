"""The specs that draw on a template, a defaults file or an SQL file: it is checked through them."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from dagsmith.diagnostics import Diagnostic, Report
from dagsmith.lsp.kinds import Kind
from dagsmith.lsp.page import Page
from dagsmith.lsp.places import place_at
from dagsmith.source.files import is_yaml

STAND_IN = "dagsmith-stand-in.yaml"
_WHATEVER_THE_SPEC = {
    *("yaml-syntax", "duplicate-key", "unknown-field", "unknown-operator", "invalid-value", "conflicting-fields"),
    *("dependency-syntax", "invalid-id", "duplicate-id", "cycle", "template-loop", "unknown-template"),
    *("invalid-input", "invalid-schedule", "invalid-param", "invalid-asset", "template-syntax", "variable-name"),
    *("variable-loop", "secret-in-spec", "unknown-rule", "invalid-file-name", "unreadable-file"),
}


def users_of(page: Page, paths: Collection[Path]) -> list[Path]:
    """Found by name, so a few of them may mean another file."""
    library, files = page.workspace.library, page.workspaces.files
    carriers = {path: name for name, found in library.paths.items() for path in found}
    carriers |= {other: other.name for path in paths if not is_yaml(path) for other in _fellows(page, path)}
    texts = {path: file.text for path in carriers if (file := files.read(path, Report()))}
    names = [carriers.get(path, path.name) for path in paths]
    for name in names:
        names += {carriers[path] for path, text in texts.items() if _names(text, name)}.difference(names)
    return [spec.path for spec in page.specs if any(_names(spec.text, name) for name in names)]


def _fellows(page: Page, included: Path) -> Iterator[Path]:
    """The files that may include it in turn: those of its kind, beside it or in the folder above."""
    for folder in included.parents[:2]:
        yield from (
            folder / name for name in page.workspaces.files.names_in(folder) if name.endswith(included.suffix or "/")
        )


def _names(text: str, name: str) -> bool:
    return name in text and re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text) is not None


def stand_in(page: Page) -> dict[Path, str]:
    """A spec that uses the file, for when none does yet. An input that it leaves out draws no further errors."""
    task: dict[str, str] = {"task_id": "start", "operator": "EmptyOperator"}
    folder, library = page.path.parent, page.workspace.library
    if page.kind is Kind.TEMPLATE:
        name = next((name for name, paths in library.paths.items() if page.path in paths), "")
        task, folder = {"use": name, "group_id": "used"}, page.workspace.project.root or folder
    return {
        folder / STAND_IN: json.dumps({"dag": {"dag_id": "dagsmith-stand-in"}, "tasks": [task]}, ensure_ascii=False)
    }


def holds_for_any_spec(found: Diagnostic, page: Page) -> bool:
    """A real spec may define the variable, the task or the default that the stand-in lacks."""
    if found.span is None or found.rule.name in _WHATEVER_THE_SPEC:
        return True
    if found.rule.name == "undefined-reference":
        return "variable" not in found.message and page.kind is Kind.TEMPLATE
    if found.rule.name == "missing-field":
        return page.kind is Kind.TEMPLATE and not re.search("`(timeout|project_id)`", found.message)
    place = place_at(page.root, found.span.start)
    return found.rule.name == "unknown-task" and place is not None and place.field == "dependencies"
