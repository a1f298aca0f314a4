"""The special values: `$import`, `$call`, `$output`, `$env` and `$literal`."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from dagsmith.diagnostics import Report
from dagsmith.diagnostics.suggest import certain, quoted
from dagsmith.model.values import Call, Env, Import, Invalid, Output, Text, Value
from dagsmith.registry.paths import split_path
from dagsmith.source.nodes import Mapping, Scalar, Sequence
from dagsmith.source.shapes import UNKNOWN_FIELD, as_scalar, only_keys

if TYPE_CHECKING:
    from dagsmith.schemas.readers.base import Reader, Reading

SPECIAL_KEYS = {
    "$import": (),
    "$call": ("$args",),
    "$output": ("key",),
    "$env": ("default",),
    "$literal": (),
}
"""Each with the keys that may stand beside it."""


def special_key(node: Mapping) -> str | None:
    for key in node.entries:
        if key in SPECIAL_KEYS:
            return key
    return None


def data_key(key: str) -> str:
    """`$$import` is the key `$import` as data."""
    return key[1:] if key.startswith("$$") and _meant(key[1:].lstrip("$")) else key


def _meant(word: str) -> str | None:
    key = f"${word}"
    return key if key in SPECIAL_KEYS else certain(key, SPECIAL_KEYS)


def is_near_miss(node: Mapping, report: Report) -> bool:
    for name, (key, _) in node.entries.items():
        if name[:1] == "$" and name[:2] != "$$" and (meant := _meant(name[1:])):
            advice = f"did you mean `{meant}`? As plain data, write `${name}`"
            report.unknown(UNKNOWN_FIELD, key.span, f"`{name}` is not a special value", name, [meant], advice)
            return True
    return False


def read_special(kind: str, node: Mapping, reader: "Reader", reading: "Reading") -> Value:
    if kind != "$call":
        node = only_keys(node, (kind, *SPECIAL_KEYS[kind]), f"`{kind}`", reading.report)
    text = as_scalar(node.entries[kind].value, f"text after `{kind}`", reading.report)
    if text is None:
        return Invalid(span=node.span)
    if kind == "$literal":
        return reader.from_literal(Text(text.text, verbatim=True, span=text.span), node, reading)
    if kind == "$env":
        if not re.fullmatch(r"[^\s=$\0]+", text.text):
            return reading.refuse(
                text, f"{quoted(text.text)} is not a variable's name", "write it bare, as in `REGION`"
            )
        default = node.entries.get("default")
        return reader.from_env(Env(text.text, span=node.span), default.value if default else None, reading)
    if kind == "$output":
        key = as_scalar(node.get("key"), "text for `key`", reading.report)
        task = reading.find_output(text) if reading.find_output else None
        if reading.find_output is None:
            return reading.refuse(
                node, "only a task's own argument can take an `$output`", "move it to the task"
            )
        return Output(task, key.text if key else None, span=node.span) if task else Invalid(span=node.span)
    imported = read_import(text, reading)
    return _call(imported, node, reading) if kind == "$call" and isinstance(imported, Import) else imported


def read_import(node: Scalar, reading: "Reading") -> Value:
    """Airflow's own names are imported from where the target keeps them."""
    path = split_path(node.text)
    if path is None:
        advice = "write where Python imports it from, as in `package.module.function`"
        return reading.refuse(node, f"expected a dotted path, found {quoted(node.text)}", advice)
    module, attribute = path
    name, dot, rest = attribute.partition(".")
    if module.partition(".")[0] == "airflow":
        known = reading.registry.at(module, name, "util")
        module, name = reading.target.own_path(known.module, known.name)
        if module.startswith(reading.target.absent_modules):
            return reading.refuse(
                node, f"{reading.target} has no module `{module}`", f"write its path in {reading.target}"
            )
    return Import(module, name + dot + rest, span=node.span)


def _call(callee: Import, node: Mapping, reading: "Reading") -> Value:
    from dagsmith.schemas.form import class_form  # which needs the readers, as they need this
    from dagsmith.schemas.model import Model
    from dagsmith.schemas.readers.containers import DATA

    written = node.get("$args")
    args = tuple(
        DATA.read(each, reading)
        for each in (written.items if isinstance(written, Sequence) else [written] if written else [])
    )
    keywords = node.without("$call", "$args")
    for name, (key, _) in keywords.entries.items():
        if name.startswith("$"):
            reading.report.unknown(
                UNKNOWN_FIELD, key.span, f"`$call` has no `{name}`", name, ["$args"], "remove it"
            )
            return Invalid(span=node.span)
    signature = reading.registry.catalog.find(callee.path)
    if signature is None or signature.kind in ("model", "util"):
        kwargs = {name: DATA.read(entry.value, reading) for name, entry in keywords.entries.items()}
        return Call(callee, args, kwargs, span=node.span)
    form = class_form(signature.name, Model, signature, reading.target)
    given = {name: entry.value for name, entry in form.gather(keywords.entries, reading.report).items()}
    if args:  # the catalog does not say which arguments they stand for
        form = replace(
            form, settings={name: replace(each, required=False) for name, each in form.settings.items()}
        )
    return Call(callee, args, form.fill(dict(given), callee.span, reading).others, signature, span=node.span)
