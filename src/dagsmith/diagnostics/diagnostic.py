"""Diagnostics, and the report that the stages add them to."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from dagsmith.diagnostics.rule import Rule, Severity
from dagsmith.diagnostics.span import Note, Span
from dagsmith.diagnostics.suggest import Guesses, is_only_a_typo


class Edit(NamedTuple):
    span: Span
    text: str


class Problem(NamedTuple):
    """A message and its help, for a caller to report under its own rule and place."""

    message: str
    help: str


class UserError(Exception):
    """A command cannot go on, for a reason that is not in a spec. The command line prints the message, and exits."""


class Diagnostic(Struct, frozen=True):
    rule: Rule
    severity: Severity
    message: str
    span: Span | None
    help: str
    notes: tuple[Note, ...] = ()
    fix: Edit | None = None  # only where the fix is certain
    aside: str = ""  # such as the provider version that it was checked against
    suggestion: str = ""  # what was probably meant in place of some of the marked text
    left_out: int = 0  # how many more findings of its rule were dropped, because there were too many

    @property
    def is_error(self) -> bool:
        return self.severity is Severity.ERROR

    @property
    def remarks(self) -> list[str]:
        """The lines that are printed after `note:`."""
        dropped = f"{self.left_out:,} more like this are left out; fix or silence these to see them"
        return [text for text in (self.aside, dropped if self.left_out else "") if text]

    @property
    def needs_strict(self) -> bool:
        """Whether it is shown only to those who ask for `--strict`."""
        return self.rule.strict_only and not self.is_error


class Report(Struct, eq=False):
    diagnostics: list[Diagnostic] = field(default_factory=list)
    guesses: Guesses = field(default_factory=Guesses)
    wants_hints: bool = True  # if not, a check may save itself the work of finding them

    def extend(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics += diagnostics

    def add(
        self,
        rule: Rule,
        span: Span | None,
        message: str,
        help: str,
        *,
        notes: Iterable[Note] = (),
        fix: Edit | None = None,
        severity: Severity | None = None,
        aside: str = "",
        suggestion: str | None = None,
    ) -> None:
        # Where a reference got its value matters only if the reference is part of what is marked.
        via = span.via if span else ()
        if span and via and "${" not in span.text:
            via = tuple(note for note in via if not note.source)
        trail, severity = (*notes, *via), severity or rule.severity
        self.extend([Diagnostic(rule, severity, message, span, help, trail, fix, aside, suggestion or "")])

    def unknown(
        self,
        rule: Rule,
        span: Span,
        message: str,
        word: str,
        known: Collection[str],
        otherwise: str,
        *,
        severity: Severity | None = None,
        aside: str = "",
        fixable: bool = True,
        chosen: Collection[str] = (),
    ) -> str | None:
        """Report a word that is not among the known ones, and return the one that was probably meant.

        `chosen` are the known words that users made up. Those are only suggested: beside a macro `country`, the word
        `county` may be a typo, or another macro that its author forgot to define.
        """
        sure, meant = self.guesses.of(word, known)
        fixable = fixable and rule.fixable and sure not in chosen
        # Short of an error, the word may be right as it is.
        fixable = fixable and (severity or rule.severity) is Severity.ERROR and span.text.count(word) == 1
        fix = Edit(span.find(word), sure) if sure and fixable and is_only_a_typo(word, sure) else None
        advice = f"did you mean `{meant}`?" if meant else otherwise
        self.add(rule, span, message, advice, fix=fix, severity=severity, aside=aside, suggestion=meant)
        return meant

    @property
    def failed(self) -> bool:
        return any(diagnostic.is_error for diagnostic in self.diagnostics)


def in_reading_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Sort by place, and keep each mistake once, however many DAGs or tasks it reaches."""
    merged: dict[tuple[str, int, str, str], Diagnostic] = {}
    notes: dict[tuple[str, int, str, str], dict[object, Note]] = {}
    for diagnostic in diagnostics:
        key = identity(diagnostic)
        if key not in merged or diagnostic.is_error > merged[key].is_error:
            merged[key] = diagnostic
        elif diagnostic.left_out > merged[key].left_out:
            merged[key] = replace(merged[key], left_out=diagnostic.left_out)
        notes.setdefault(key, {}).update(((_place(n.span), n.item and n.label), n) for n in diagnostic.notes)
    return [replace(merged[key], notes=tuple(notes[key].values())) for key in sorted(merged)]


def identity(diagnostic: Diagnostic) -> tuple[str, int, str, str]:
    """Return a key that is the same for every repeat of one mistake."""
    return (*_place(diagnostic.span), diagnostic.rule.name, diagnostic.message)


def _place(span: Span | None) -> tuple[str, int]:
    return (str(span.file.path), span.start) if span else ("", 0)


MOST_OF_A_RULE = 100
_Kind = tuple[str, Severity]


class CappedReport(Report):
    """Keeps every error, and the first 100 warnings and hints of each rule. The last of those counts the rest.

    Each rule keeps some, so a rule that the project makes an error still fails. Silenced ones take no place.
    """

    is_silenced: Callable[[Diagnostic], bool] = lambda _: False
    _kept: Counter[_Kind] = field(default_factory=Counter)
    _last: dict[_Kind, int] = field(default_factory=dict)  # where in `diagnostics`
    _room: dict[int, int] = field(default_factory=dict)  # for each finding seen, how many more repeats are kept

    def extend(self, diagnostics: Iterable[Diagnostic]) -> None:
        for each in diagnostics:
            if each.is_error:
                self.diagnostics.append(each)
            elif not self.is_silenced(each):
                self._add_if_room(each)

    def _add_if_room(self, each: Diagnostic) -> None:
        kind, key = (each.rule.name, each.severity), hash(identity(each))
        if key in self._room:  # as from a loop; a repeat can only add a note
            if self._room[key]:
                self._room[key] -= 1
                self.diagnostics.append(each)
        elif self._kept[kind] < MOST_OF_A_RULE or each.fix:
            self._kept[kind] += 1
            self._last[kind], self._room[key] = len(self.diagnostics), MOST_OF_A_RULE
            self.diagnostics.append(each)
        else:
            self._room[key] = 0
            last = self.diagnostics[self._last[kind]]
            self.diagnostics[self._last[kind]] = replace(last, left_out=last.left_out + 1 + each.left_out)


def capped(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Return the diagnostics that a `CappedReport` would keep."""
    report = CappedReport()
    report.extend(diagnostics)
    return report.diagnostics
