"""The small sections: `metadata`, `configurations`, `gcp`, `operators` and `user_defined_filters`."""

import re

from msgspec.structs import replace

from dagsmith.build.template_files import COMPOSER_DAGS, TemplateFiles
from dagsmith.diagnostics.suggest import closest, quoted
from dagsmith.model.values import Call, Import, Items, Key, Literal, Spread, Text, Value, is_given, items_of
from dagsmith.registry.classes import KnownClass
from dagsmith.schemas.builtins import task_form
from dagsmith.schemas.form import section_form
from dagsmith.schemas.readers.base import Reading
from dagsmith.schemas.readers.scalars import CALLABLE
from dagsmith.schemas.readers.specials import special_key
from dagsmith.schemas.sections import LONGEST_TAG, GcpSection
from dagsmith.source.nodes import Entry, Mapping, Node, Scalar, Sequence, is_null
from dagsmith.source.shapes import UNKNOWN_FIELD, as_mapping, as_scalar


def read_metadata(spec: Mapping, reading: Reading) -> dict[str, Value]:
    section = as_mapping(spec.get("metadata"), "`metadata`", reading.report)
    return {name: Text(_one_line(value), span=value.span) for name, (_, value) in section.entries.items()}


def _one_line(node: Node) -> str:
    if isinstance(node, Sequence):
        return ", ".join(map(_one_line, node.items))
    if isinstance(node, Mapping):
        return ", ".join(f"{name}: {_one_line(value)}" for name, (_, value) in node.entries.items())
    return "?" if not isinstance(node, Scalar) else "" if is_null(node) else node.text


def read_base_path(spec: Mapping, reading: Reading) -> Text | None:
    section = as_mapping(spec.get("configurations"), "`configurations`", reading.report)
    for name, (key, _) in section.without("base_path").entries.items():
        if closest(name, ["base_path"], 0.84):
            message = f"{quoted(name)} would be ignored"
            reading.report.unknown(UNKNOWN_FIELD, key.span, message, name, ["base_path"], "rename it")
    if "base_path" not in section.entries:
        gcp = spec.get("gcp")
        return Text(COMPOSER_DAGS) if isinstance(gcp, Mapping) and gcp.entries else None
    path = as_scalar(section.get("base_path"), "a folder", reading.report)
    return Text(path.text, span=path.span) if path and path.text.strip() else None


def read_gcp(spec: Mapping, reading: Reading) -> dict[str, Value]:
    section = as_mapping(spec.get("gcp"), "`gcp`", reading.report)
    form = section_form("`gcp`", GcpSection)
    given = form.given(section.entries, reading.report)
    values = form.fill(form.defaults | given, section.span, reading).model.written()
    return {
        name: value if isinstance(value, Literal) else replace(value, constant=name.upper())
        for name, value in values.items()
        if is_given(value)
    }


def with_tag(tags: Value | None, tag: str, source: Value, reading: Reading) -> Value:
    if len(tag) > LONGEST_TAG:
        reading.refuse(source, f"this makes a tag of more than {LONGEST_TAG} characters", "shorten it")
    written = (Spread(tags),) if isinstance(tags, Import | Call) else items_of(tags)
    return Items(written if Text(tag) in written else (*written, Text(tag)))


def doc_from_file(doc: Value, files: TemplateFiles) -> Value:
    """Airflow opens a `doc_md` that ends in `.md` from its own working folder, so the text is put in here."""
    if not isinstance(doc, Text) or not doc.text.endswith(".md"):
        return doc
    text = doc.text
    if re.fullmatch(r"[\w.][\w./-]*", text):
        text = files.text_of(text, doc.span, doc.span.folder) or ""
    elif re.fullmatch(r"/[\w./-]+", text):
        return doc
    return replace(doc, text=text + "\n" if text.endswith(".md") else text)


def read_operators(spec: Mapping, reading: Reading) -> dict[KnownClass, dict[str, Entry]]:
    """Defaults by class. Their values are read here too, so that a wrong one shows before any task uses it."""
    by_class: dict[KnownClass, dict[str, Entry]] = {}
    for name, (key, value) in as_mapping(spec.get("operators"), "`operators`", reading.report).entries.items():
        known = reading.registry.resolve(name, key.span, reading.report)
        if known and known.kind not in ("operator", "sensor"):
            reading.refuse(key, f"`{name}` is not an operator", "remove it")
        elif known:
            form = task_form(known, reading.registry)
            entries = form.gather(as_mapping(value, f"`{name}`", reading.report).entries, reading.report)
            for field in entries.keys() & form.settings.keys():
                form.settings[field].read(entries[field].value, replace(reading, find_output=lambda _name: None))
            by_class[known] = by_class.get(known, {}) | entries
    return by_class


def read_filters(spec: Mapping, reading: Reading) -> dict[Key, Value]:
    section = as_mapping(spec.get("user_defined_filters"), "`user_defined_filters`", reading.report)
    if kind := special_key(section):
        reading.refuse(
            section, f"`{kind}` cannot stand for all the filters", "write `name: package.module.function` for each"
        )
        return {}
    return {name: CALLABLE.read(entry.value, reading) for name, entry in section.entries.items()}
