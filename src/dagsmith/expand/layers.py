"""Layers of variables and defaults, and how they merge."""

from collections.abc import Iterable
from dataclasses import dataclass

from dagsmith.diagnostics import Report
from dagsmith.diagnostics.span import NOWHERE
from dagsmith.schemas.builtins import field_spellings
from dagsmith.schemas.readers.specials import special_key
from dagsmith.source.nodes import Entry, Mapping, Node, Scalar, Sequence, is_null
from dagsmith.source.shapes import as_mapping, only_keys

SECTIONS = (
    *("for_each", "variables", "configurations", "metadata", "dag", "gcp", "default_args", "operators"),
    *("user_defined_macros", "user_defined_filters", "tasks", "dependencies"),
)
LAYER_SECTIONS = tuple(name for name in SECTIONS if name not in ("for_each", "tasks", "dependencies"))
EMPTY = Mapping({}, NOWHERE)

_HOLD_FIELDS = {("dag",), ("gcp",), ("default_args",), ("dag", "default_args")}


@dataclass(frozen=True)
class Layer:
    variables: Mapping
    sections: Mapping

    @classmethod
    def read(cls, holder: Mapping, key: str, report: Report) -> "Layer":
        """From a map's `variables`, and its `defaults` or `overrides`."""
        sections = only_keys(
            as_mapping(holder.get(key), f"`{key}`", report), LAYER_SECTIONS, f"`{key}`", report
        )
        variables = (as_mapping(each.get("variables"), "`variables`", report) for each in (sections, holder))
        return cls(merge_all(variables), sections.without("variables"))


def merge_all(layers: Iterable[Mapping], path: tuple[str, ...] = ("variables",)) -> Mapping:
    """Weakest first. Maps merge, lists replace, tags add up, and null removes what a weaker layer set."""
    merged = EMPTY
    for layer in layers:
        merged = _merge_maps(merged, layer, path) if merged.entries else layer
    return merged


def _merge_maps(weaker: Mapping, stronger: Mapping, path: tuple[str, ...]) -> Mapping:
    holds_fields = path in _HOLD_FIELDS or (len(path) == 2 and path[0] == "operators")
    spellings = field_spellings() if holds_fields else {}
    below = {spellings.get(name, name): name for name in weaker.entries}
    entries = dict(weaker.entries)
    for name, entry in stronger.entries.items():
        same = name if name in weaker.entries else below.get(spellings.get(name, name))
        is_blank_section = not path and isinstance(entry.value, Scalar) and not entry.value.text
        if same is None or same not in entries:
            entries[name] = entry
        elif is_null(entry.value) and not is_blank_section:
            del entries[same]
        elif not is_blank_section:
            value = _merge(weaker.entries[same].value, entry.value, (*path, name))
            if same != name:
                del entries[same]
            entries[name] = Entry(entry.key, value)
    return Mapping(entries, stronger.span if stronger.span.end else weaker.span)


def _merge(weaker: Node, stronger: Node, path: tuple[str, ...]) -> Node:
    if (
        path == ("dag", "tags")
        and isinstance(weaker, Scalar | Sequence)
        and isinstance(stronger, Scalar | Sequence)
    ):
        tags = [
            tag
            for node in (weaker, stronger)
            for tag in (node.items if isinstance(node, Sequence) else [node])
        ]
        distinct = {tag.text if isinstance(tag, Scalar) else id(tag): tag for tag in tags if not is_null(tag)}
        return Sequence(list(distinct.values()), stronger.span)
    is_one_value = path in (("dag", "schedule"), ("dag", "schedule_interval"))
    if isinstance(weaker, Mapping) and isinstance(stronger, Mapping) and not is_one_value:
        return (
            stronger if special_key(weaker) or special_key(stronger) else _merge_maps(weaker, stronger, path)
        )
    return stronger
