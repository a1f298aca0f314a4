"""The small sections: `metadata`, `configurations` and `gcp`."""

import re
from dataclasses import replace

from dagsmith.build.template_files import COMPOSER_DAGS, TemplateFiles
from dagsmith.diagnostics.suggest import closest, quoted
from dagsmith.model.values import Items, Text, Value, is_given, items_of
from dagsmith.schemas.form import Given, section_form
from dagsmith.schemas.readers.base import Reading
from dagsmith.schemas.readers.scalars import TEXT
from dagsmith.schemas.sections import LONGEST_TAG, GcpSection
from dagsmith.source.nodes import Mapping, Node, Scalar, Sequence, is_null
from dagsmith.source.shapes import UNKNOWN_FIELD, as_mapping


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
    node = section.get("base_path")
    path = TEXT.read(node, reading) if node else None
    return path if isinstance(path, Text) and path.text.strip() else None


def read_gcp(spec: Mapping, reading: Reading) -> dict[str, Value]:
    section = as_mapping(spec.get("gcp"), "`gcp`", reading.report)
    form = section_form("`gcp`", GcpSection)
    given: Given = {name: entry.value for name, entry in form.gather(section.entries, reading.report).items()}
    values = form.fill(form.defaults | given, section.span, reading).model.written()
    return {
        name: replace(value, constant=name.upper()) if isinstance(value, Text) else value
        for name, value in values.items()
        if is_given(value)
    }


def with_tag(tags: Value | None, tag: str, source: Value, reading: Reading) -> Value:
    if len(tag) > LONGEST_TAG:
        reading.refuse(source, f"this makes a tag of more than {LONGEST_TAG} characters", "shorten it")
    written = items_of(tags)
    return Items(written if Text(tag) in written else (*written, Text(tag)))


def doc_from_file(doc: Value, files: TemplateFiles) -> Value:
    """Airflow opens a `doc_md` that ends in `.md` from its own working folder, so the text is put in here."""
    if not isinstance(doc, Text) or not doc.text.endswith(".md"):
        return doc
    text = doc.text
    if re.fullmatch(r"[\w.][\w./-]*", text):
        text = files.text_of(text, doc.span, doc.span.file.path.parent) or ""
    elif re.fullmatch(r"/[\w./-]+", text):
        return doc
    return replace(doc, text=text + "\n" if text.endswith(".md") else text)
