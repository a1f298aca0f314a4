"""Writes a harvested document as JSON that diffs well: one class to a line."""

import json
from pathlib import Path

from dagsmith.registry.catalog import INDEX_FILE, MODELS_FILE, Json


def document_text(document: Json) -> str:
    """The whole document as the text of one file."""
    return _spread(document, depth=2) + "\n"


def shipped_files(document: Json) -> dict[str, str]:
    """An index, a file for each package and one for the models, by file name."""
    modules: Json = {}
    records: Json = {}
    for path, record in document["classes"].items():
        module, _, name = path.rpartition(".")
        package = record["package"]
        modules.setdefault(package, {}).setdefault(module, {})[name] = record["kind"]
        unindexed = {key: value for key, value in record.items() if key not in ("kind", "package")}
        records.setdefault(package, {})[path] = unindexed
    header = {key: value for key, value in document.items() if key not in ("classes", "models", "unreadable")}
    files = {f"{package}.json": _spread(classes, depth=1) + "\n" for package, classes in records.items()}
    files[MODELS_FILE] = _spread(document["models"], depth=1) + "\n"
    return {INDEX_FILE: _spread({**header, "modules": modules}, depth=3) + "\n", **files}


def write_shipped(document: Json, folder: Path) -> None:
    files = shipped_files(document)
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8", newline="\n")
    for file in folder.glob("*.json"):
        if file.name not in files:
            file.unlink()


def _spread(value: object, depth: int, indent: str = "") -> str:
    """JSON with a line for each key of the outer `depth` levels."""
    if depth == 0 or not isinstance(value, dict) or not value:
        return json.dumps(value, separators=(",", ":"))
    inner = indent + " "
    lines = (f"{inner}{json.dumps(key)}: {_spread(item, depth - 1, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
