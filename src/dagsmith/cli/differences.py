"""What `diff` prints, as text or as Markdown. All that an author wrote goes through `name` or `diff`."""

import re
import sys
import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from dagsmith.cli import console
from dagsmith.diagnostics.secrets import mask
from dagsmith.diagnostics.suggest import counted
from dagsmith.diagnostics.text import printable, shown_path
from dagsmith.model.dag import Dag
from dagsmith.preview.diff.changes import Change, Section, apart, together
from dagsmith.preview.diff.comparison import Comparison, Obstacle
from dagsmith.preview.diff.facts import schedule_text
from dagsmith.preview.diff.hazards import Hazard

_MOST_NAMES, _MOST_SUBJECTS = 6, 3
_SIGNS = {"added": "+", "removed": "-", "renamed": "~", "changed": "~", "hazard": "!", "error": "?"}
_ROLES = {"+": "good", "-": "error", "!": "warning", "@": "hint"}


class Plain(Struct, frozen=True):
    secrets: Collection[str]

    def name(self, text: str) -> str:
        return printable(mask(text, self.secrets))

    def heading(self, text: str) -> str:
        return self._painted(text, "message")

    def roll(self, names: Sequence[str]) -> str:
        line = ", ".join(map(self.name, names))
        return textwrap.indent(textwrap.fill(line, 100, break_long_words=False, break_on_hyphens=False), "  ")

    def item(self, verb: str, text: str) -> str:
        word = "renamed " * (verb == "renamed")  # it shares its sign with `changed`
        return f"  {self._painted(_SIGNS[verb], _ROLES.get(_SIGNS[verb]))} {word}{text}"

    def diff(self, lines: Iterable[str]) -> str:
        return "\n".join(f"      {self._painted(printable(line), _ROLES.get(line[:1]))}" for line in lines)

    def _painted(self, text: str, role: str | None) -> str:
        return console.paint(text, role) if role and sys.stdout.isatty() else text


class Markdown(Plain, frozen=True):
    def name(self, text: str) -> str:
        text = super().name(text) or " "
        ticks, gap = _ticks(text, 1), " " * ("`" in text)
        return f"{ticks}{gap}{text}{gap}{ticks}"

    def heading(self, text: str) -> str:
        return f"### {text}\n"

    def roll(self, names: Sequence[str]) -> str:
        return ", ".join(map(self.name, names)) + "\n"

    def item(self, verb: str, text: str) -> str:
        return f"- {text}" if verb in ("hazard", "error", "changed") else f"- **{verb}** {text}"

    def diff(self, lines: Iterable[str]) -> str:
        text = "\n".join(map(printable, lines))
        return textwrap.indent(f"{_ticks(text, 3)}diff\n{text}\n{_ticks(text, 3)}", "  ", lambda _line: True)


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def report(comparison: Comparison, revision: str, style: Plain, *, grouped: bool) -> str:
    dags = [
        style.item(verb, _dag(name, dag, style))
        for verb, found in (("added", comparison.added), ("removed", comparison.removed))
        for name, dag in found.items()
    ]
    obstacles = [style.item("error", _obstacle(each, revision, style)) for each in comparison.obstacles]
    titled = {"Not compared": obstacles, "DAGs added or removed": dags}
    blocks = list(_hazards(comparison.hazards, style))
    blocks += ([style.heading(title), *lines] for title, lines in titled.items() if lines)
    for changes in (comparison.changed, comparison.contents):
        blocks += (list(_section(each, style)) for each in (together if grouped else apart)(changes))
    return "\n\n".join(map("\n".join, [[_summary(comparison, revision, style)], *blocks]))


def _hazards(hazards: Mapping[Hazard, list[str]], style: Plain) -> Iterator[list[str]]:
    """A long list of DAGs stands once, above all that they have in common."""
    few: list[str] = []
    many: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for hazard, dags in hazards.items():
        words = hazard.words.format(*map(style.name, hazard.names))
        if len(dags) > _MOST_NAMES:
            many[tuple(dags)].append(style.item("hazard", words))
        else:
            few.append(style.item("hazard", f"{_names(dags, style)}: {words}"))
    if few:
        yield [style.heading("Take care"), *few]
    for names, lines in many.items():
        yield [style.heading(f"Take care in {len(names)} DAGs"), style.roll(names), *lines]


def _summary(comparison: Comparison, revision: str, style: Plain) -> str:
    numbers = {verb: len(getattr(comparison, verb)) for verb in ("changed", "added", "removed")}
    said = [f"{counted(number, 'DAG')} {verb}" for verb, number in numbers.items() if number]
    if comparison.obstacles:
        broken = {spec for each in comparison.obstacles for spec in each.specs}
        said.append(f"{counted(len(broken), 'spec') if broken else 'specs'} not compared")
    if not said:
        return f"Since {style.name(revision)}: no change in {counted(comparison.unchanged, 'DAG')}"
    said += [f"{counted(comparison.unchanged, 'DAG')} unchanged"] if comparison.unchanged else []
    return f"Since {style.name(revision)}: {', '.join(said)}"


def _names(names: Sequence[str], style: Plain, most: int = _MOST_NAMES) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(style.name, names[:most])) + more


def _dag(name: str, dag: Dag, style: Plain) -> str:
    return f"{style.name(name)}: {counted(len(dag.tasks), 'task')}, {style.name(schedule_text(dag.schedule))}"


def _obstacle(obstacle: Obstacle, revision: str, style: Plain) -> str:
    side = f"at {style.name(revision)}" if obstacle.at_revision else "in the working tree"
    span = obstacle.error.span
    place = f"{shown_path(span.file.path)}:{span.line}: " if span else ""
    specs = _names(obstacle.specs, style) or "the project"
    return f"{specs}: an error {side}: {style.name(place + obstacle.error.message)}"


def _section(section: Section, style: Plain) -> Iterator[str]:
    if len(section.dags) > _MOST_NAMES:
        yield from (style.heading(f"In {len(section.dags)} DAGs"), style.roll(section.dags))
    else:
        yield style.heading(f"In {_names(section.dags, style)}")
    for change in section.changes:
        yield style.item(change.verb, _change(change, style))
        if change.edit and change.edit.lines:
            yield style.diff(change.edit.lines)


def _change(change: Change, style: Plain) -> str:
    example = f" (as in {style.name(change.example)}; the others are alike)" if change.example else ""
    return _what_changed(change, style) + example


def _what_changed(change: Change, style: Plain) -> str:
    names = _names(change.subjects, style, _MOST_SUBJECTS)
    subject = f"{change.noun}{'s' * (len(change.subjects) > 1)} {names}"
    if change.edit is None or change.verb == "added":
        return f"{subject} ({style.name(change.detail)})" if change.detail else subject
    text = f"{subject}: {style.name(change.detail)}" if change.subjects else style.name(change.detail)
    if not change.edit.lines:
        old, new = ("(not set)" if each is None else style.name(each) for each in (change.edit.old, change.edit.new))
        text += f": {old} -> {new}"
    return text + " (a secret changed)" * change.edit.is_secret
