"""Parses YAML into nodes. It builds them from PyYAML's events, because PyYAML's builders crash on deep nesting."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct, field

from dagsmith.diagnostics import Note, Report, Severity, SourceFile, Span, rule
from dagsmith.diagnostics.suggest import quoted
from dagsmith.syntax import mistakes
from dagsmith.syntax.files import Files
from dagsmith.syntax.limits import DEEPEST_NESTING, MOST_CHARACTERS, MOST_NODES, TooLarge, check_depth, within_limits
from dagsmith.syntax.mistakes import QUOTE_IT, YAML_SYNTAX
from dagsmith.syntax.nodes import Broken, Entry, Mapping, Node, Scalar, Sequence, items_of
from dagsmith.syntax.shapes import as_mapping, mismatch

DUPLICATE_KEY = rule.error(
    "duplicate-key",
    "Most YAML readers keep the last of two equal keys and say nothing, which loses the first.",
    bad="""
    default_args:
      retries: 1
      retries: 5
    """,
    good="""
    default_args:
      retries: 5
    """,
)

_CORE_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {_CORE_TAG + name for name in ("int", "float", "bool", "null")}
_KNOWN_TAGS = _TYPED_TAGS | {_CORE_TAG + name for name in ("str", "map", "seq", "timestamp")}
_CURLY_QUOTES = "\u2018\u2019\u201c\u201d"


class Dialect(Struct, frozen=True):
    """How to read tags and repeated keys in another tool's YAML. In a spec, both are errors."""

    tagged: Callable[[str, Node], Node]  # returns what replaces a node that has this tag
    repeated: Callable[[Entry, Entry], Entry]  # returns what replaces two entries with one key


def parse(file: SourceFile, report: Report, dialect: Dialect | None = None) -> Node:
    """Return the file's one document. An empty file gives a null, and a file that is not YAML gives `Broken`."""
    with within_limits(report) as bounded:
        builder = _Builder(file, bounded, dialect)
        try:
            root = builder.build()
        except yaml.YAMLError as problem:
            if not builder.has_odd_character:  # which is the likely cause
                mistakes.report_syntax_error(problem, file, builder.read_to, report)
        else:
            if not builder.has_odd_character:  # with one, the tree is not what its author sees
                return root
    return Broken(file.start)


def read_mapping(path: Path, what: str, files: Files, report: Report) -> Mapping:
    """Return a file's top-level map, without the `x-` keys that hold anchors."""
    file = files.read(path, report)
    return without_anchors(as_mapping(parse(file, report) if file else None, what, report))


def without_anchors(root: Mapping) -> Mapping:
    return root.without(*(name for name in root.entries if name.startswith("x-")))


def add_entry(entries: dict[str, Entry], entry: Entry, report: Report) -> None:
    if (first := entries.get(entry.key.text)) is None:
        entries[entry.key.text] = entry
    else:
        message, notes = (f"the key {quoted(entry.key.text)} is repeated", [Note("first written here", first.key.span)])
        report.add(DUPLICATE_KEY, entry.key.span, message, "keep one of the two", notes=notes)


def _characters(node: Node) -> int:
    if isinstance(node, Mapping):
        return sum(len(name) + _characters(value) for name, (_, value) in node.entries.items())
    if isinstance(node, Sequence):
        return sum(map(_characters, node.items))
    return len(node.text) if isinstance(node, Scalar) else 0


class _Open(Struct):
    """A list or map whose end has not been read yet."""

    event: Any
    nodes_before: int
    children: list[Node] = field(default_factory=list)
    height: int = 0


class _Builder:
    def __init__(self, file: SourceFile, report: Report, dialect: Dialect | None) -> None:
        self.file = file
        self.dialect = dialect
        self.report = report
        self.stack = [_Open(None, 0)]
        self.nodes = 0  # with every alias counted as what it stands for
        self.repeated = 0  # the characters that aliases stand for
        self.anchors: dict[str, tuple[Node, int, int]] = {}  # the node, its size and its height
        comments = mistakes.COMMENT_AFTER_VALUE.finditer(file.text) if "#" in file.text else ()
        self.comments = {each.start(): each for each in comments}
        self.has_odd_character = False
        self.read_to = 0

    def build(self) -> Node:
        handlers = {
            yaml.ScalarEvent: self._scalar,
            yaml.MappingStartEvent: self._open,
            yaml.SequenceStartEvent: self._open,
            yaml.MappingEndEvent: self._close,
            yaml.SequenceEndEvent: self._close,
            yaml.AliasEvent: self._alias,
        }
        for event in iter(yaml.CSafeLoader(self.file.text).get_event, None):
            if handler := handlers.get(type(event)):
                handler(event)
        documents = [node for node in self.stack[0].children if node.span.end > node.span.start]
        if len(documents) > 1:
            message = "a second YAML document starts here"
            self.report.add(YAML_SYNTAX, documents[1].span, message, "give each document a file of its own")
        return documents[0] if documents else Scalar("", self.file.start, plain=True)

    def _span(self, event: Any) -> Span:
        return Span(self.file, event.start_mark.index, event.end_mark.index)

    def _scalar(self, event: Any) -> None:
        self.nodes += 1
        if self.nodes > MOST_NODES:
            self._check_size(event, 0)
        self.read_to = end = event.end_mark.index
        text, plain, span = event.value, not event.style, Span(self.file, event.start_mark.index, end)
        if plain and (end in self.comments or not text.isascii()):
            self._check_unquoted(Scalar(text, span, plain))
        if event.tag is None and event.anchor is None:
            self.stack[-1].children.append(Scalar(text, span, plain))
        else:
            self._finish(Scalar(text, span, plain if event.tag is None else event.tag in _TYPED_TAGS), event, 1, 0)

    def _check_unquoted(self, scalar: Scalar) -> None:
        """Report the mistakes that YAML accepts, but reads as something other than what was meant."""
        maps = [each for each in self.stack if isinstance(each.event, yaml.MappingStartEvent)]
        is_key = bool(maps) and maps[-1] is self.stack[-1] and len(maps[-1].children) % 2 == 0
        find_odd = mistakes.odd_character_in_key if is_key else mistakes.odd_character_in_value
        if not scalar.text.isascii() and (odd := find_odd(scalar.span)):
            self.has_odd_character = True
            mistakes.report_odd_character(odd, self.report)
        elif scalar.text.startswith(tuple(_CURLY_QUOTES)) and scalar.text.endswith(tuple(_CURLY_QUOTES)):
            name = mistakes.name_of(scalar.text[0])
            message = f"YAML does not take {name} for a quote, so it is part of the text"
            self.report.add(YAML_SYNTAX, scalar.span, message, 'retype both quotes as `"`', severity=Severity.WARNING)
        elif maps and not is_key and (comment := self.comments.get(scalar.span.end)):
            key = maps[-1].children[-1] if maps[-1].children else None
            name = key.text if isinstance(key, Scalar) else ""
            mistakes.check_comment(name, scalar, comment, self.report, may_refuse=self.dialect is None)

    def _open(self, event: Any) -> None:
        self._check_size(event, 1)
        self.stack.append(_Open(event, self.nodes))

    def _close(self, event: Any) -> None:
        opened = self.stack.pop()
        children, start = opened.children, opened.event.start_mark.index
        end = event.end_mark.index if opened.event.flow_style else children[-1].span.end
        span = Span(self.file, start, max(start + 1, end))
        is_list = isinstance(event, yaml.SequenceEndEvent)
        node = Sequence(children, span) if is_list else self._mapping(children, span)
        self.nodes += 1
        self._finish(node, opened.event, self.nodes - opened.nodes_before, opened.height + 1)
        self._check_size(event, 0)

    def _finish(self, node: Node, event: Any, size: int, height: int) -> None:
        if event.tag is not None and event.tag not in _KNOWN_TAGS:
            node = self._tagged(event.tag.replace(_CORE_TAG, "!!"), node)
        if event.anchor:
            self.anchors[event.anchor] = node, size, height
        self._append(node, height)

    def _tagged(self, tag: str, node: Node) -> Node:
        if self.dialect:
            return self.dialect.tagged(tag, node)
        message = f"YAML reads {quoted(tag)} as a tag, and specs have none"
        self.report.add(YAML_SYNTAX, node.span, message, f"remove it, or {QUOTE_IT}")
        return Broken(node.span)

    def _append(self, node: Node, height: int) -> None:
        parent = self.stack[-1]
        parent.children.append(node)
        if height > parent.height:
            parent.height = height

    def _alias(self, event: Any) -> None:
        if event.anchor not in self.anchors:
            span, message = self._span(event), f"no anchor `&{event.anchor}` is complete above this line"
            advice = f"define the anchor first; if the `*` is text, {QUOTE_IT}"
            self.report.unknown(YAML_SYNTAX, span, message, event.anchor, self.anchors, advice)
            self._append(Broken(span), 0)
            return
        node, size, height = self.anchors[event.anchor]
        self.nodes += size
        self._check_size(event, height)
        self.repeated += _characters(node)
        if self.repeated > MOST_CHARACTERS:
            message = f"this file's aliases stand for more than {MOST_CHARACTERS:,} characters"
            raise TooLarge(self._span(event), message)
        self._append(node, height)

    def _check_size(self, event: Any, height: int) -> None:
        if (depth := len(self.stack) - 1 + height) > DEEPEST_NESTING:
            check_depth(self._span(event), depth)
        if self.nodes > MOST_NODES:
            raise TooLarge(self._span(event), f"this file holds more than {MOST_NODES:,} values")

    def _mapping(self, children: list[Node], span: Span) -> Node:
        entries: dict[str, Entry] = {}
        rest = iter(children)
        for key in rest:
            value = next(rest)
            if isinstance(key, Scalar):
                if key.text not in entries:
                    entries[key.text] = Entry(key, value)
                elif self.dialect:
                    entries[key.text] = self.dialect.repeated(entries[key.text], Entry(key, value))
                else:
                    add_entry(entries, Entry(key, value), self.report)
            elif not isinstance(key, Broken):
                message = "YAML reads `{{ ... }}` as a map" if span.text[:2] == "{{" else "a key must be text"
                self.report.add(YAML_SYNTAX, span, message, QUOTE_IT)
                return Broken(span)
        if "<<" in entries and entries["<<"].key.plain:
            return self._merged(entries.pop("<<").value, entries, span)
        return Mapping(entries, span)

    def _merged(self, sources: Node, own: dict[str, Entry], span: Span) -> Node:
        entries: dict[str, Entry] = {}
        for source in items_of(sources):
            if not isinstance(source, Mapping):
                mismatch(source, "a map to merge", "write `<<: *anchor`, with the anchor on a map", self.report)
                return Broken(span)
            entries |= {name: entry for name, entry in source.entries.items() if name not in entries}
        return Mapping(entries | own, span)
