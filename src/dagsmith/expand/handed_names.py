"""A task's name that is handed to a template keeps the meaning that it had where it was typed.

Where one of the template's own tasks would capture it, it gets a `../` for each group between it and the use.
"""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dagsmith.diagnostics import Span
from dagsmith.source.nodes import Entry, Mapping, Node, Scalar, Sequence, descendants, items_of

OUTWARD = "../"
_Place = tuple[Path, int]


def uncaptured(body: Mapping, given: Node) -> Mapping:
    """`body` is the unrolled template, and `given` the `with` of its use."""
    ids = [(id.text, member) for member in _members(body) if isinstance(id := _id(member), Scalar)]
    names = [id for id, _ in ids]
    texts = (each for each in descendants(given) if isinstance(each, Scalar))
    clashing = [each for each in texts if each.text.startswith(OUTWARD) or _may_name(each.text, names)]
    if not clashing:
        return body
    # Tasks that are handed over too were typed beside the name, so it may well mean them.
    handed = {_typed_at(each.span) for each in descendants(given) if isinstance(each, Mapping)}
    beside = [id for id, member in ids if _typed_at(member.span) in handed]
    places = {_typed_at(each.span): each.text.count(OUTWARD) for each in clashing if not _may_name(each.text, beside)}
    return _Anchorer(places).member(body, 0)


def _members(group: Mapping) -> Iterator[Mapping]:
    for member in items_of(group.get("tasks")):
        if isinstance(member, Mapping):
            yield member
            yield from _members(member)


def _id(member: Mapping) -> Node | None:
    return member.get("task_id") or member.get("group_id")


def _may_name(text: str, ids: list[str]) -> bool:
    name = text.strip()
    first = name.partition(".")[0]
    if name in ids or first in ids:
        return True
    return ("*" in first or "?" in first) and " " not in first and any(fnmatchcase(id, first) for id in ids)


def _typed_at(span: Span) -> _Place:
    return next((_typed_at(note.span) for note in span.via if note.origin), (span.file.path, span.start))


class _Anchorer(Struct, frozen=True):
    places: dict[_Place, int]  # each name, with how many `../` it was handed over with

    def member(self, member: Mapping, depth: int) -> Mapping:
        entries = self._mapping(member.without("tasks"), depth, ("depends_on",)).entries
        if isinstance(tasks := member.get("tasks"), Sequence):
            inner = [self.member(each, depth + 1) if isinstance(each, Mapping) else each for each in tasks.items]
            entries["tasks"] = Entry(member.entries["tasks"].key, Sequence(inner, tasks.span))
        return Mapping(member.entries | entries, member.span)

    def _mapping(self, node: Mapping, depth: int, naming: tuple[str, ...]) -> Mapping:
        entries = {
            name: Entry(key, self._names(value, depth) if name in naming else self._value(value, depth, name))
            for name, (key, value) in node.entries.items()
        }
        return Mapping(entries, node.span)

    def _value(self, node: Node, depth: int, key: str = "") -> Node:
        if isinstance(node, Sequence):
            return Sequence([self._value(item, depth) for item in node.items], node.span)
        if isinstance(node, Mapping):
            return self._mapping(node, depth, ("setups",) if key == "as_teardown" else ("$output",))
        return node

    def _names(self, node: Node, depth: int) -> Node:
        if isinstance(node, Sequence):
            return Sequence([self._names(item, depth) for item in node.items], node.span)
        if not isinstance(node, Scalar) or _typed_at(node.span) not in self.places:
            return node
        name = node.text.rpartition(OUTWARD)[2].strip()
        return replace(node, text=OUTWARD * (depth + self.places[_typed_at(node.span)]) + name)
