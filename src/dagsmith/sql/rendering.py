"""Render a query as every run would send it, and find where each part of the result was written."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from dagsmith.diagnostics import Span
from dagsmith.jinja.any_run import Kind, Part, Renderer
from dagsmith.jinja.environment import deployed_text
from dagsmith.jinja.results import merged_params, shared_params
from dagsmith.jinja.tags import has_jinja
from dagsmith.model.dag import Dag, Task
from dagsmith.model.tables import ANY_TEXT
from dagsmith.model.values import Key, Text, Value
from dagsmith.regex import regex
from dagsmith.sql.queries import Query
from dagsmith.sql.tokens import UNKNOWN_PART, comments_and_strings

MOST_WAYS = 32  # through the `if` and `else` of one query
_LONGEST_SQL = 2_000_000
_FILE_NAME = regex(r"\s*\S+\.[sh]ql\s*", re.IGNORECASE)
_BEFORE_A_PARTITION = regex(r"(?:\A|[.:`])[\w-]+\$\w*\Z")
_DATE = regex(
    r"(?!.*\b(?:params|var|conn|conf|xcom_pull|item|if|or)\b)\(*(?:dag_run\.|macros\.)?"
    r"(?:(?:[a-z]+_)?[dt]s(?:_\w+)?|\w+_date|data_interval_\w+|prev_\w+_success|run_after|datetime)\b"
)
_WORD = regex(r"\w+|\S")


class RenderedSql(Struct, frozen=True, dict=True):
    """One way through a query's Jinja."""

    text: str
    parts: list[Part]
    starts: list[int]  # of each part, in `text`
    template: str
    query: Query
    task: Task
    dag: Dag

    def span(self, start: int, end: int) -> Span:
        """Return where `text[start:end]` was written. What a tag printed is shown at that tag."""
        at = max(bisect_right(self.starts, start) - 1, 0)
        part, shift = self.parts[at], self.parts[at].start - self.starts[at]
        start, end = (start + shift, min(end + shift, part.end)) if part.kind is Kind.FIXED else (part.start, part.end)
        if part.file:
            return _place(self.dag.sources[part.file].whole, deployed_text(self.dag, part.file) or "", start, end)
        return _place(self.query.span, self.template, start, end)

    def is_written_around(self, start: int, end: int) -> bool:
        """Whether some text and the words on both sides of it are one piece of fixed text."""
        before, after = len(self.text[:start].rstrip()) - 1, len(self.text) - len(self.text[end:].lstrip())
        first, last = (max(bisect_right(self.starts, each) - 1, 0) for each in (before, after))
        part = self.parts[first]
        ends_early = after == len(self.text) and (part.file or self.template[part.end :].strip())
        return first == last and part.kind is Kind.FIXED and not ends_early

    @cached_property
    def code(self) -> str:
        """The text at the same length, with spaces for comments and quoted parts, and `\\0` for what is unknown."""
        text, kept, at = self.text.replace(UNKNOWN_PART, "\0" * len(UNKNOWN_PART)), [], 0
        for each in comments_and_strings(text, self.query.dialect):
            kept += [text[at : each.start()], " " * len(each[0])]
            at = each.end()
        return "".join(kept) + text[at:]

    @cached_property
    def has_open_blocks(self) -> bool:
        """Whether a run decides one of its `if` or `for` tags."""
        return any(part.kind is Kind.BLOCK for part in self.parts)

    @cached_property
    def may_differ(self) -> bool:
        """Whether a run may send SQL of another shape. A date, or a value inside quotes or a name, cannot do that."""
        quoted = [each.span() for each in comments_and_strings(self.text, self.query.dialect) if not each["unclosed"]]
        for part, start, end in zip(self.parts, self.starts, (*self.starts[1:], len(self.text)), strict=True):
            if part.kind is Kind.UNKNOWN and not _DATE.match(part.text):
                is_in_a_name = {self.text[start - 1 : start], self.text[end : end + 1]} & {*"._$"}
                if not (is_in_a_name or any(first < start < last for first, last in quoted)):
                    return True
        return self.has_open_blocks or self._reads_a_blank_param()

    def _reads_a_blank_param(self) -> bool:
        """Whoever triggers a run is meant to fill that in."""
        from dagsmith.jinja.context import default_of

        params = merged_params((*shared_params(self.dag), self.task.get("params"))).entries
        blank = [str(name) for name, each in params.items() if _is_blank(default_of(each, ""))]
        return any(name in each.text and "params" in each.text for each in self.task.templates for name in blank)


def _is_blank(default: object) -> bool:
    return default is None or (isinstance(default, str | list | dict) and not default)


def render_sql(
    query: Query, task: Task, renderer: Renderer, items: Mapping[Key, Value] | None = None
) -> list[RenderedSql]:
    """Return the query once for each branch that only a run can choose, or not at all if it cannot be read."""
    dag, value = renderer.dag, query.value
    if query.file:
        template = deployed_text(dag, value.file) or ""
    elif value.file or _FILE_NAME.fullmatch(query.text):
        return []
    else:  # the text for Airflow has the names by which its includes are found
        template = value.text if "{%" in query.text and not value.verbatim else query.text
    if value.verbatim or not has_jinja(template):
        return [RenderedSql(template, [Part(Kind.FIXED, template, 0, len(template))], [0], template, query, task, dag)]
    parts = renderer.parts(template, task, items or {})
    ways = _ways(iter(parts))[0] if "{%" in template else [parts]
    if renderer.is_waiting or not parts or sum(len(each.text) for each in parts) * len(ways) > _LONGEST_SQL:
        return []
    found = []
    for way in ways:
        texts = _texts(way, UNKNOWN_PART)
        starts = [0, *accumulate(map(len, texts[:-1]))]
        found.append(RenderedSql("".join(texts), way, starts, template, query, task, dag))
    return [] if found[0].text.lstrip().startswith("[") else found  # native rendering makes that a list of queries


def render_name(text: Text, task: Task, renderer: Renderer, items: Mapping[Key, Value]) -> str:
    """Return a table's name, with `ANY_TEXT` for what only a run knows."""
    if text.verbatim or not has_jinja(text.as_written):
        return text.as_written
    parts = renderer.parts(text.as_written, task, items)
    blocks = [at for at, part in enumerate(parts) if part.kind is Kind.BLOCK]
    if blocks:
        parts[blocks[0] : blocks[-1] + 1] = [Part(Kind.UNKNOWN, "", 0, 0)]
    return "".join(_texts(parts, ANY_TEXT))


def _texts(parts: list[Part], unknown: str) -> list[str]:
    texts: list[str] = []
    for at, part in enumerate(parts):
        if part.kind is not Kind.UNKNOWN:
            texts.append("" if part.kind is Kind.BLOCK else part.text)
            continue
        before, after = "".join(each[-200:] for each in texts[-4:]), parts[at + 1].text if at + 1 < len(parts) else ""
        if before.rstrip().endswith((*"=<>(,",)) and after[:1] in " \r\n,);" and _DATE.match(part.text):
            texts.append("0")  # any other value might be a whole subquery here
        elif "$" in before and _BEFORE_A_PARTITION.search(before.replace("*", "x")):
            # A partition is named after its Jinja, so that the same Jinja gives the same partition.
            texts.append(re.sub(r"\W+", "_", part.text.replace("-", " minus ")).strip("_"))
        else:
            texts.append(unknown)
    return texts


def _ways(parts: Iterator[Part]) -> tuple[list[list[Part]], str]:
    """Return a few ways that together take every branch, up to the tag that ends this block, and that tag."""
    ways: list[list[Part]] = [[]]
    for part in parts:
        word = part.text if part.kind is Kind.BLOCK else ""
        if word in ("else", "endif", "endfor"):
            return ways, word
        choices = [[part]]
        if word in ("if", "for"):
            inside, ending = _ways(parts)
            inside += _ways(parts)[0] if ending == "else" else []
            choices = [[part, *each, part] for each in inside[:MOST_WAYS]]
            ways += [ways[-1].copy() for _ in choices[len(ways) :]]
        for at, way in enumerate(ways):
            way += choices[min(at, len(choices) - 1)]
    return ways, ""


def _place(span: Span, value: str, start: int, end: int) -> Span:
    """Return the place of `value[start:end]`. Quotes, indentation and `${...}` make a value differ from its source."""
    if (shift := span.file.text.find(value, span.start, span.end)) >= 0:
        return replace(span, start=start + shift, end=end + shift)
    words = _aligned(value, span.text)
    inside = [each for each in words if each[1] > start and each[0] < max(end, start + 1)] or words[-1:]
    return replace(span, start=span.start + inside[0][2], end=span.start + inside[-1][3]) if inside else span


@lru_cache(maxsize=4)
def _aligned(value: str, source: str) -> list[tuple[int, int, int, int]]:
    """Return the start and end of each word of a value, and then those of what it came from."""
    from difflib import SequenceMatcher

    ours, theirs = list(_WORD.finditer(value)), list(re.finditer(r"\$\{[^}]*\}|\\[nrt]|\w+|\S", source))
    matcher = SequenceMatcher(None, [each[0] for each in ours], [each[0] for each in theirs], len(ours) > 1000)
    words = []
    for change, first, last, start, end in matcher.get_opcodes():
        for at in range(first, last):
            places = (
                [theirs[start + at - first]] if change == "equal" else theirs[min(start, end - 1) : end] or theirs[:1]
            )
            words += [(*ours[at].span(), places[0].start(), places[-1].end())] if places else []
    return words
