"""Reading registry files: the bundled one, and a team's own."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from dagsmith.diagnostics import Report, Span
from dagsmith.diagnostics.suggest import listed, quoted
from dagsmith.registry.paths import split_path
from dagsmith.source.files import Files
from dagsmith.source.nodes import Entry, Mapping
from dagsmith.source.parse import parse
from dagsmith.source.shapes import INVALID_VALUE, MISSING_FIELD, as_mapping, as_scalar, as_scalars, only_keys

BUNDLED = Path(__file__).parent.parent / "configs" / "airflow_registry.yaml"
CLASSES_KEY, LABELS_KEY = "airflow_class_registry", "finops_labels"
ORIGINS = ("standard", "third_party", "custom")
TYPES = ("operator", "sensor", "util", "model")
REQUIRED_KEYS = ("module", "class", "type")
ENTRY_KEYS = (*REQUIRED_KEYS, "alias")


class Registered(Struct, frozen=True):
    name: str
    module: str
    attribute: str
    type: str
    origin: str
    aliases: tuple[str, ...] = ()

    @property
    def path(self) -> str:
        return f"{self.module}.{self.attribute}"


class RegistryFile(Struct, frozen=True):
    classes: list[tuple[Registered, Span]]
    labels: dict[str, Entry]


def read_registry(path: Path, files: Files, report: Report, named_at: Span | None = None) -> RegistryFile:
    file = files.read(path, report, named_at)
    root = as_mapping(parse(file, report) if file else None, "a registry", report)
    root = only_keys(root, (CLASSES_KEY, LABELS_KEY), "a registry", report)
    if file and not root.entries and not report.failed:
        report.add(MISSING_FIELD, file.start, "this registry is empty", f"add `{CLASSES_KEY}` or `{LABELS_KEY}`")
    sections = as_mapping(root.get(CLASSES_KEY), f"`{CLASSES_KEY}`", report)
    classes = _classes(only_keys(sections, ORIGINS, f"`{CLASSES_KEY}`", report), path == BUNDLED, report)
    return RegistryFile(list(classes), as_mapping(root.get(LABELS_KEY), f"`{LABELS_KEY}`", report).entries)


def _classes(sections: Mapping, bundled: bool, report: Report) -> Iterator[tuple[Registered, Span]]:
    for origin in sections.entries:
        for entry in as_mapping(sections.get(origin), f"`{origin}`", report).entries.values():
            if registered := _class(entry, origin if bundled else "custom", report):
                yield registered, entry.key.span


def _class(entry: Entry, origin: str, report: Report) -> Registered | None:
    name = entry.key.text
    fields = as_mapping(entry.value, f"`{name}`", report)
    fields = only_keys(fields, ENTRY_KEYS, "a registry entry", report)
    if missing := [key for key in REQUIRED_KEYS if fields.get(key) is None]:
        advice = "an entry has `module`, `class` and `type`"
        report.add(MISSING_FIELD, entry.key.span, f"`{name}` needs {listed(missing, 'and')}", advice)
    module, attribute, kind = (as_scalar(fields.get(key), f"text for `{key}`", report) for key in REQUIRED_KEYS)
    if not (module and attribute and kind):
        return None
    if (kind_name := kind.text.strip().lower()) not in TYPES:
        message = f"{quoted(kind.text)} is not a type of class"
        report.unknown(INVALID_VALUE, kind.span, message, kind.text, TYPES, f"use {listed(TYPES)}")
    path = split_path(f"{module.text}:{attribute.text}")
    if path is None:
        message = f"Python cannot import {quoted(attribute.text)} from {quoted(module.text)}"
        report.add(INVALID_VALUE, module.span, message, "write `module: package.module` and `class: Name`")
        return None
    aliases = tuple(alias.text for alias in as_scalars(fields.get("alias"), "`alias`", report))
    return Registered(name, *path, kind_name, origin, aliases)
