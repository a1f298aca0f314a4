"""The arguments of a `$call`, read by the callee's signature where that is known."""

from msgspec.structs import replace

from dagsmith.model.values import Call, Import, Invalid, Value
from dagsmith.registry.signatures import Signature
from dagsmith.schemas.form import class_form
from dagsmith.schemas.model import Model
from dagsmith.schemas.objects import is_absent_timetable, read_model
from dagsmith.schemas.readers.base import Reading
from dagsmith.schemas.readers.containers import DATA
from dagsmith.source.nodes import Mapping, items_of
from dagsmith.source.shapes import UNKNOWN_FIELD


def read_call(callee: Import, node: Mapping, reading: Reading) -> Value:
    keywords = node.without("$call", "$args")
    for name, (key, _) in keywords.entries.items():
        if name.startswith("$"):
            message = f"`$call` has no `{name}`"
            reading.report.unknown(UNKNOWN_FIELD, key.span, message, name, ["$args"], "remove it")
            return Invalid(span=node.span)
    catalog = reading.registry.catalog
    signature = catalog.find(callee.path)
    if not signature and (model := catalog.model(callee.module, callee.attribute)):
        return read_model(callee, model, node, reading)
    if is_absent_timetable(callee, reading):
        return Invalid(span=node.span)
    args = tuple(DATA.read(each, reading) for each in items_of(node.get("$args")))
    if signature and signature.kind not in ("model", "util"):
        kwargs = _checked(keywords, signature, callee, reading, partly=bool(args))
        return Call(callee, args, kwargs, signature, span=node.span)
    kwargs = {name: DATA.read(each.value, reading) for name, each in keywords.entries.items()}
    return Call(callee, args, kwargs, span=node.span)


def _checked(
    keywords: Mapping, signature: Signature, callee: Import, reading: Reading, *, partly: bool
) -> dict[str, Value]:
    """The catalog does not say which arguments positional ones stand for, so with those none is required."""
    form = class_form(signature.name, Model, signature, reading.target)
    given = form.given(keywords.entries, reading.report)
    if partly:
        optional = {name: replace(each, required=False) for name, each in form.settings.items()}
        form = replace(form, settings=optional)
    return form.fill(given, callee.span, reading).others
