"""Layers of variables and defaults, and how they merge."""

from collections.abc import Iterable

from msgspec import Struct

from dagsmith.diagnostics import Report
from dagsmith.diagnostics.span import NOWHERE
from dagsmith.schemas.builtins import field_spellings
from dagsmith.schemas.readers.specials import special_key
from dagsmith.source.nodes import Entry, Mapping, Node, Scalar, Sequence, is_null, items_of
from dagsmith.source.shapes import as_mapping, only_keys

SECTIONS = (
    *("for_each", "variables", "configurations", "metadata", "dag", "gcp", "default_args", "operators"),
    *("user_defined_macros", "user_defined_filters", "tasks", "dependencies"),
)
LAYER_SECTIONS = tuple(name for name in SECTIONS if name not in ("for_each", "tasks", "dependencies"))
EMPTY = Mapping({}, NOWHERE)

_HOLD_FIELDS = {("dag",), ("gcp",), ("default_args",), ("dag", "default_args")}
_SCHEDULES = {("dag", "schedule"), ("dag", "schedule_interval")}
_TAGS = ("dag", "tags")
# It stays until the last layer, so that a second null removes too.
_REMOVED = Scalar("null", NOWHERE, plain=True)


class Layer(Struct, frozen=True):
    variables: Mapping
    sections: Mapping

    @classmethod
    def read(cls, holder: Mapping, key: str, report: Report) -> "Layer":
        """From a map's `variables`, and its `defaults` or `overrides`."""
        sections = only_keys(as_mapping(holder.get(key), f"`{key}`", report), LAYER_SECTIONS, f"`{key}`", report)
        variables = (as_mapping(each.get("variables"), "`variables`", report) for each in (sections, holder))
        return cls(merge_all(variables), sections.without("variables"))


def merge_all(layers: Iterable[Mapping], path: tuple[str, ...] = ("variables",)) -> Mapping:
    """Weakest first. Maps merge, lists replace, tags add up, and null removes what a weaker layer set."""
    merged = EMPTY
    for layer in layers:
        merged = _merge_maps(merged, layer, path) if merged.entries else layer
    return _without_removed(merged)


def unshadowed(weaker: Mapping, stronger: Mapping, path: tuple[str, ...] = ()) -> Mapping:
    """The weaker layer with a placeholder for each value that the stronger one replaces.

    A default that nothing takes may then refer to a variable that this spec does not have.
    """
    entries = dict(weaker.entries)
    for name in entries.keys() & stronger.entries.keys():
        (key, value), winner, inner = entries[name], stronger.entries[name].value, (*path, name)
        if isinstance(value, Mapping) and isinstance(winner, Mapping):
            entries[name] = Entry(key, unshadowed(value, winner, inner))
        elif path and inner != _TAGS and not isinstance(winner, Mapping):
            entries[name] = Entry(key, Scalar("", value.span))
    return Mapping(entries, weaker.span)


def _merge_maps(weaker: Mapping, stronger: Mapping, path: tuple[str, ...]) -> Mapping:
    holds_fields = path in _HOLD_FIELDS or (len(path) == 2 and path[0] == "operators")
    spellings = field_spellings() if holds_fields else {}
    below = {spellings.get(name, name): name for name in weaker.entries}
    entries = dict(weaker.entries if path else _without_moved_dates(weaker, stronger).entries)
    for name, (key, value) in stronger.entries.items():
        same = name if name in entries else below.get(spellings.get(name, name), name)
        is_blank_section = not path and isinstance(value, Scalar) and not value.text
        if same not in entries:
            entries[name] = Entry(key, value)
        elif not is_blank_section:
            old = entries[same] if same == name else entries.pop(same)
            entries[name] = Entry(key, _merge(old.value, value, (*path, name)))
    return Mapping(entries, stronger.span if stronger.span.is_written else weaker.span)


def _merge(weaker: Node, stronger: Node, path: tuple[str, ...]) -> Node:
    if is_null(stronger):
        return _REMOVED
    if path == _TAGS and isinstance(weaker, Scalar | Sequence) and isinstance(stronger, Scalar | Sequence):
        tags = (tag for tag in (*items_of(weaker), *items_of(stronger)) if not is_null(tag))
        distinct = {tag.text if isinstance(tag, Scalar) else id(tag): tag for tag in tags}
        return Sequence(list(distinct.values()), stronger.span)
    if not isinstance(weaker, Mapping) or not isinstance(stronger, Mapping):
        return stronger
    is_one_value = path in _SCHEDULES or special_key(weaker) or special_key(stronger)
    return stronger if is_one_value else _merge_maps(weaker, stronger, path)


def _without_moved_dates(weaker: Mapping, stronger: Mapping) -> Mapping:
    """A DAG's dates may stand in either section, and the stronger layer's win wherever they stand."""
    entries = dict(weaker.entries)
    for here, there in (("dag", "default_args"), ("default_args", "dag")):
        old, new = weaker.get(here), stronger.get(there)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            moved = filter(new.get, ("start_date", "end_date"))
            entries[here] = entries[here]._replace(value=old.without(*moved))
    return Mapping(entries, weaker.span)


def _without_removed(merged: Mapping) -> Mapping:
    entries = {
        name: Entry(key, _without_removed(value) if isinstance(value, Mapping) else value)
        for name, (key, value) in merged.entries.items()
        if value is not _REMOVED
    }
    return Mapping(entries, merged.span)
