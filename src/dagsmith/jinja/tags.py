"""Finds the tags in a Jinja template, and the files that it includes.

Jinja's own lexer and parser do the reading. Text with no `{{`, `{%` or `{#` never needs their slow import.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import groupby
from typing import TYPE_CHECKING

from msgspec import Struct

from dagsmith.jinja.environment import environment_for, parse
from dagsmith.regex import regex

if TYPE_CHECKING:
    from jinja2 import nodes

OPENING = regex(r"\{[{%#]")
_NEXT_PRINT = regex(r"(?:[^{]++|\{(?![{%#]))*+(\{\{[^-].*?[^-]\}\})", re.DOTALL)  # that strips no space beside it
_OPENS_A_FILE = regex(r"\{%[-+]?\s*(?:include|import|from|extends)\b")
_REST_OF_LINE = regex(r"\S[^\r\n]*")


def has_jinja(text: str) -> bool:
    return "{" in text and OPENING.search(text) is not None


def fixed_start(text: str) -> str:
    """Return the text before the first tag."""
    return OPENING.split(text, maxsplit=1)[0]


class Token(Struct, frozen=True, gc=False):
    kind: str  # the lexer's: `name`, `string`, `operator` and so on
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Piece(Struct, frozen=True, gc=False):
    """One whole tag, or the fixed text between two tags."""

    kind: str  # `data`, `variable`, `block`, `comment`, `raw`, or `broken` for what the lexer cannot read
    start: int
    end: int
    tokens: tuple[Token, ...] = ()  # between the delimiters, without white space

    def code(self, text: str) -> str:
        """Return `a | b` for `{{- a | b }}`."""
        return text[self.tokens[0].start : self.tokens[-1].end] if self.tokens else ""

    def moved(self, by: int) -> "Piece":
        tokens = tuple([Token(each.kind, each.text, each.start + by) for each in self.tokens])
        return Piece(self.kind, self.start + by, self.end + by, tokens)


@lru_cache(maxsize=4096)
def pieces_of(text: str) -> tuple[Piece, ...]:
    """Split a Jinja template. Text that Jinja drops, such as the space before `{%-`, is in no piece."""
    if not has_jinja(text):
        return (Piece("data", 0, len(text)),)
    # Many templates have the same few tags in different text, so a tag that is whole by itself is lexed by itself.
    pieces: list[Piece] = []
    at = 0
    while (found := _NEXT_PRINT.match(text, at)) and (tag := _lexed(found[1])):
        start, end = found.span(1)
        if tag[0].kind != "variable" or tag[0].end != end - start:
            break
        pieces += [Piece("data", at, start), tag[0].moved(start)] if start > at else [tag[0].moved(start)]
        at = end
    if has_jinja(rest := text[at:]):
        return (*pieces, *[each.moved(at) for each in _lexed(rest)])
    end = len(text) - rest.endswith(("\n", "\r"))  # Jinja drops the last line break
    return (*pieces, Piece("data", at, end)) if end > at else tuple(pieces)


@lru_cache(maxsize=1024)
def _lexed(text: str) -> tuple[Piece, ...]:
    pieces: list[Piece] = []
    tag: list[Token] = []
    for token in _tokens(text):
        if token.kind in ("data", "raw_begin", "raw_end"):
            pieces.append(Piece(token.kind.partition("_")[0], token.start, token.end))
        elif token.kind.endswith("_end"):
            code = tuple(each for each in tag[1:] if each.kind not in ("whitespace", "comment"))
            pieces.append(Piece(token.kind.removesuffix("_end"), tag[0].start, token.end, code))
            tag = []
        else:
            tag.append(token)
    if tag and (last_closing := max(text.rfind("}}"), text.rfind("%}"))) > tag[0].start:
        pieces.append(Piece("broken", tag[0].start, last_closing + 2))
    return tuple(pieces)


def _tokens(text: str) -> Iterator[Token]:
    """Yield the lexer's tokens with their places, up to the first one that it cannot read."""
    from jinja2 import TemplateSyntaxError

    # The lexer would shorten `\r\n`, and the places after it would be wrong.
    same_length, at = text.replace("\r\n", " \n").replace("\r", "\n"), 0
    try:
        for _, kind, token in environment_for(text).lex(same_length):
            start = same_length.index(token, at)
            at = start + len(token)
            yield Token(kind, text[start:at], start)
    except TemplateSyntaxError:
        return


def blank_tags(text: str, filler: str = "x") -> str:
    """Return the text with each tag overwritten, at the same length: `a/{{ b }}` gives `a/xxxxxxx`."""
    if not has_jinja(text):
        return text
    parts, at = [], 0
    for piece in pieces_of(text):
        if piece.kind != "data":
            length = len(text[piece.start : piece.end].rstrip())  # `-}}` takes the white space after it
            parts += [text[at : piece.start], filler * length]
            at = piece.start + length
    return "".join(parts) + text[at:]


@lru_cache(maxsize=4096)
def skeleton(text: str) -> str:
    """Return the template with its fixed text cut short, on the same lines: `a/b/{{ c }}.csv` gives `x{{ c }}x`."""
    parts, at = [], 0
    for piece in pieces_of(text):
        if piece.kind == "data":
            parts += [text[at : piece.start], _REST_OF_LINE.sub("x", text[piece.start : piece.end])]
            at = piece.end
    return "".join(parts) + text[at:]


def sole_expression(text: str) -> str | None:
    """Return `x` if the text is nothing but `{{ x }}`."""
    if not (text.startswith("{{") and text.endswith("}}")):
        return None
    match pieces_of(text):
        case [Piece("variable") as tag]:
            return tag.code(text) or None
    return None


def tree_of(text: str) -> "nodes.Template | None":
    """Return the syntax tree, or None for a broken template, which the checks report."""
    from jinja2 import TemplateSyntaxError

    try:
        return parse(text)
    except (TemplateSyntaxError, RecursionError, ValueError):  # the last is for a number with too many digits
        return None


def sole_node(text: str) -> "nodes.Node | None":
    """Return the parsed `x` if the text is nothing but `{{ x }}`."""
    tree = tree_of(text) if sole_expression(text) else None
    return next(tree.body[0].iter_child_nodes()) if tree else None


@lru_cache(maxsize=1024)
def piped(text: str, filters: tuple[str, ...], native: bool) -> str:
    """Return a Jinja template whose result passes through filters. Under native rendering, text then stays text."""
    text = text.removesuffix("\n")  # Jinja drops it, but only at the very end
    pipe = " | ".join((*filters, "pprint") if native else filters)
    if expression := sole_expression(text):
        operand = f"({expression})" if _needs_brackets(text) else expression
        return f"{{{{ {operand} | {pipe} }}}}" if filters else f"{{{{ ({operand} ~ '') | {pipe} }}}}"
    if native:  # the colon keeps native rendering from reading the block as a number
        return f"{{% set text %}}:{text}{{% endset %}}{{{{ text[1:] | {pipe} }}}}"
    return f"{{% filter {pipe} %}}{text}{{% endfilter %}}"


def _needs_brackets(text: str) -> bool:
    """Return True unless a filter after the text's one expression plainly applies to all of it."""
    from jinja2 import nodes

    node = sole_node(text)
    while isinstance(node, nodes.Filter):
        node = node.node
    is_number = isinstance(node, nodes.Const) and not isinstance(node.value, str)
    return not (is_number or isinstance(node, nodes.Name | nodes.Getattr | nodes.Getitem | nodes.Call))


class Include(Struct, frozen=True):
    """An `include`, `import`, `from` or `extends` tag."""

    names: tuple[str, ...]  # the first that exists is used; empty if the name is computed
    line: int
    optional: bool


def may_open_files(text: str) -> bool:
    return "{%" in text and _OPENS_A_FILE.search(text) is not None


def includes(text: str) -> list[Include]:
    """Return the tags that name another file. A broken template has none."""
    if not may_open_files(text) or (tree := tree_of(skeleton(text))) is None:
        return []
    from jinja2 import nodes

    return list(map(include_of, tree.find_all((nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends))))


def include_of(tag: "nodes.Node") -> Include:
    from jinja2 import nodes

    target = tag.template  # type: ignore[attr-defined]
    choices = target.items if isinstance(target, nodes.List | nodes.Tuple) else [target]
    fixed = tuple(str(choice.value) for choice in choices if isinstance(choice, nodes.Const))
    return Include(fixed if len(fixed) == len(choices) else (), tag.lineno, getattr(tag, "ignore_missing", False))


def with_includes_renamed(text: str, names: Mapping[str, str]) -> str:
    """Return the Jinja template with other file names in its tags. Comments and raw blocks stay as they are."""
    if all(old == new for old, new in names.items()):
        return text
    text = re.sub(r"\r\n?", "\n", text)
    for start, end in reversed(list(_file_name_places(text))):
        name = includes(f"{{% include {text[start:end]} %}}")[0].names[0]
        if names.get(name, name) != name:
            text = text[:start] + repr(names[name]) + text[end:]
    return text


def _file_name_places(text: str) -> Iterator[tuple[int, int]]:
    for tag in pieces_of(text):
        if tag.kind == "block" and tag.tokens and tag.tokens[0].text in ("include", "import", "from", "extends"):
            # Jinja joins adjacent strings into one name.
            runs = (list(run) for kind, run in groupby(tag.tokens, lambda token: token.kind) if kind == "string")
            yield from ((run[0].start, run[-1].end) for run in runs)
