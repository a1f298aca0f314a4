"""The arguments of a `$call`, read by the callee's signature where that is known."""

from dataclasses import replace

from dagsmith.model.values import Call, Import, Invalid, Value
from dagsmith.registry.signatures import Signature
from dagsmith.schemas.form import Given, class_form
from dagsmith.schemas.model import Model
from dagsmith.schemas.readers.base import Reader, Reading
from dagsmith.schemas.readers.containers import DATA, ListOf
from dagsmith.schemas.readers.times import DATE, DURATION, POSITIVE_DURATION, TIME_ZONE
from dagsmith.source.nodes import Mapping, Node, Sequence
from dagsmith.source.shapes import UNKNOWN_FIELD

# The catalog has no timetables. These are the arguments of Airflow's own that plain data cannot stand for.
_OF_TIMETABLES: dict[str, Reader] = {
    "timezone": TIME_ZONE,
    "interval": DURATION,
    "delta": POSITIVE_DURATION,
    "event_dates": ListOf(DATE),
}
_FIRST_POSITIONAL = {
    "DeltaTriggerTimetable": "delta",
    "DeltaDataIntervalTimetable": "delta",
    "EventsTimetable": "event_dates",
}


def read_call(callee: Import, node: Mapping, reading: Reading) -> Value:
    keywords = node.without("$call", "$args")
    for name, (key, _) in keywords.entries.items():
        if name.startswith("$"):
            message = f"`$call` has no `{name}`"
            reading.report.unknown(UNKNOWN_FIELD, key.span, message, name, ["$args"], "remove it")
            return Invalid(span=node.span)
    is_timetable = callee.module.startswith("airflow.") and callee.attribute.endswith("Timetable")
    readers = _OF_TIMETABLES if is_timetable else {}
    args = _positional(
        node.get("$args"), readers.get(_FIRST_POSITIONAL.get(callee.attribute, ""), DATA), reading
    )
    signature = reading.registry.catalog.find(callee.path)
    if signature and signature.kind not in ("model", "util"):
        kwargs = _checked(keywords, signature, callee, reading, partly=bool(args))
        return Call(callee, args, kwargs, signature, span=node.span)
    kwargs = {
        name: readers.get(name, DATA).read(each.value, reading) for name, each in keywords.entries.items()
    }
    return Call(callee, args, kwargs, span=node.span)


def _positional(written: Node | None, first: Reader, reading: Reading) -> tuple[Value, ...]:
    nodes = written.items if isinstance(written, Sequence) else [written] if written else []
    return tuple((DATA if place else first).read(each, reading) for place, each in enumerate(nodes))


def _checked(
    keywords: Mapping, signature: Signature, callee: Import, reading: Reading, *, partly: bool
) -> dict[str, Value]:
    """The catalog does not say which arguments positional ones stand for, so with those none is required."""
    form = class_form(signature.name, Model, signature, reading.target)
    given: Given = {
        name: entry.value for name, entry in form.gather(keywords.entries, reading.report).items()
    }
    if partly:
        optional = {name: replace(each, required=False) for name, each in form.settings.items()}
        form = replace(form, settings=optional)
    return form.fill(given, callee.span, reading).others
