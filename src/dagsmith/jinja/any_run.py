"""Renders Jinja as far as every run agrees, and tells where each part of the result was written.

The evaluator never sees a template's fixed text: a numbered placeholder stands for each piece of it. The numbers
in the result then lead back to the source, and templates that differ only in their fixed text are evaluated once.
"""

import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from datetime import datetime
from enum import Enum, auto
from functools import cached_property
from typing import Any, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from dagsmith.jinja.environment import deployed_text, settings_of
from dagsmith.jinja.results import shared_params
from dagsmith.jinja.tags import may_open_files, pieces_of
from dagsmith.jinja.unknown import CLOSE, OPEN, placeholder
from dagsmith.model.dag import ITEM_MACRO, Dag, Task
from dagsmith.model.values import Text, Value
from dagsmith.regex import regex

Job = TypeVar("Job")
Result = TypeVar("Result")

_MOST_SECONDS = 1.0  # for one template
_MOST_REMEMBERED = 50_000
_FAILED = placeholder("a template that fails")  # which other checks report
_PLACEHOLDER = regex(f"{OPEN}([^{CLOSE}]*){CLOSE}")
_NUMBERED = regex(r"#(\d+)#(.*)")
_READS_ITS_IDS = regex(r"\b(?:task|dag)_id\b")
_BLOCKS = ("if", "for", "else", "endif", "endfor", "break", "continue")
_evaluated: dict[Hashable, str] = {}  # in any DAG, so that the tags that a project repeats cost nothing


class Kind(Enum):
    FIXED = auto()
    PRINTED = auto()  # a known value
    UNKNOWN = auto()  # its text is the Jinja that gives it
    BLOCK = auto()  # a tag such as `if` or `endfor` that only a run can decide. Its text is that word.


class Part(Struct, frozen=True, gc=False):
    kind: Kind
    text: str
    start: int  # of the fixed text or the tag, in its template
    end: int
    file: str = ""  # that template's key in `Dag.sources`, if it is an included one


class Renderer(Struct, dict=True):
    """Renders the templates of one DAG."""

    dag: Dag
    _waiting: dict[Hashable, tuple[str, Task, Mapping[Any, Value]]] = field(default_factory=dict)
    _given_up: set[Hashable] = field(default_factory=set)
    is_waiting: bool = False  # some part that was asked for in this job is not evaluated yet

    def __post_init__(self) -> None:
        if len(_evaluated) > _MOST_REMEMBERED:
            _evaluated.clear()

    def each(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        """Do some work that calls `parts`. Most Jinja needs a child process, so one evaluates it for all the jobs."""
        results, again = [], {}
        for at, job in enumerate(jobs):
            self.is_waiting = False
            results.append(work(job))
            if self.is_waiting:
                again[at] = job
        if again:
            self._evaluate_waiting()
            for at, result in zip(again, self.each(work, again.values()), strict=True):
                results[at] = result
        return results

    def parts(self, text: str, task: Task, items: Mapping[Any, Value]) -> list[Part]:
        """Render a template for a task, with one instance's items if its group is mapped."""
        pieces, parts = pieces_of(text), []
        is_broken = not pieces or text[pieces[-1].end :].strip()
        if "{%" in text or is_broken:
            return self._parts_in(self._result(_numbered(text, ""), task, items), text, 0, len(text))
        for piece in pieces:
            if piece.kind == "data":
                parts.append(Part(Kind.FIXED, text[piece.start : piece.end], piece.start, piece.end))
            elif piece.kind != "comment":  # alone, a tag is the same in many more templates
                tag = text[piece.start : piece.end].rstrip()
                parts += self._parts_in(self._result(tag, task, items), text, piece.start, piece.start + len(tag))
        return parts

    def _parts_in(self, result: str, text: str, start: int, end: int) -> list[Part]:
        parts, file = [], ""
        for at, found in enumerate(_PLACEHOLDER.split(result)):
            if at % 2 == 0:
                parts += [Part(Kind.PRINTED, found, start, end, file)] if found else []
            elif numbered := _NUMBERED.fullmatch(found):
                number, file = numbered.groups()
                source = deployed_text(self.dag, file) or "" if file else text
                piece, *later = pieces_of(source)[int(number) : int(number) + 4]
                fixed = source[piece.start : piece.end]
                first = piece.end - len(fixed.lstrip())
                parts.append(Part(Kind.FIXED, fixed.strip(), first, first + len(fixed.strip()), file))
                tag = next((each for each in later if each.kind == "variable"), piece)  # which prints what follows
                start, end = tag.start, tag.end
            elif (word := found.partition(" ")[0]) in _BLOCKS:
                parts.append(Part(Kind.BLOCK, word, start, end, file))
            else:
                parts.append(Part(Kind.UNKNOWN, found, start, end, file))
        return parts

    def _result(self, text: str, task: Task, items: Mapping[Any, Value]) -> str:
        key = self._inputs(text, task, items)
        if (result := _evaluated.get(key)) is not None:
            return result
        from dagsmith.jinja.facts import facts_of

        if (facts := facts_of(text, settings_of(self.dag))).is_plain:
            _evaluated[key] = _FAILED if facts.error else self._evaluate((text, task, items))
        elif key not in self._given_up and hasattr(os, "fork"):
            self._waiting[key], self.is_waiting = (text, task, items), True
        return _evaluated.get(key, _FAILED)

    def _inputs(self, text: str, task: Task, items: Mapping[Any, Value]) -> Hashable:
        """Return all that the result depends on."""
        files = tuple(each.text for each in task.templates if each.in_file) if may_open_files(text) else ()
        read = "".join((text, *files))
        return (
            (text, files, self._settings),
            "params" in read and self._params(task),
            ITEM_MACRO in read and repr((items, task.group_mapping is None)),
            "_id" in read and _READS_ITS_IDS.search(read) and (self.dag.id, task.id),
        )

    def _params(self, task: Task) -> Hashable:
        own = repr((task.defaults.get("params"), task.arguments.get("params")))
        return self._shared_params, own, self.dag.params_of(self.dag.tasks[task.id]) is None

    @cached_property
    def _shared_params(self) -> str:
        return repr(shared_params(self.dag))

    @cached_property
    def _settings(self) -> str:
        own = (self.dag.arguments.get(f"user_defined_{each}") for each in ("macros", "filters"))
        return repr((self.dag.target.minor, settings_of(self.dag), *own))

    @cached_property
    def _with_numbered_files(self) -> Dag:
        files = {name: _numbered(deployed_text(self.dag, name) or "", name) for name in self.dag.sources}
        return replace(self.dag, files=files)

    def _evaluate(self, job: tuple[str, Task, Mapping[Any, Value]]) -> str:
        from dagsmith.jinja.context import Instance, context_of_any_run
        from dagsmith.jinja.evaluation import Evaluator, Failed
        from dagsmith.model.calendar import Run

        text, task, items = job
        instance = Instance(task, task.arguments, items=items)
        dag = self._with_numbered_files if "{%" in text else self.dag
        evaluator = Evaluator(dag, instance, Run(datetime.min, None), {}, context_of_any_run(self.dag, instance), True)
        try:
            return str(evaluator.evaluate(Text(text)))
        except Failed:
            return _FAILED

    def _evaluate_waiting(self) -> None:
        from dagsmith.jinja.evaluation import bounded

        results = bounded(self._evaluate, list(self._waiting.values()), _MOST_SECONDS)
        _evaluated.update(zip(self._waiting, list(results), strict=False))
        self._given_up |= self._waiting.keys() - _evaluated.keys()
        self._waiting.clear()


def _numbered(text: str, file: str) -> str:
    """Put placeholders for the fixed text. The space around it stays, for `{%-` and `| trim` to remove."""
    parts, at = [], 0
    for number, piece in enumerate(pieces_of(text)):
        if piece.kind == "data" and (core := text[piece.start : piece.end].strip()):
            start = text.index(core, piece.start)
            parts += [text[at:start], f"{OPEN}#{number}#{file}{CLOSE}"]
            at = start + len(core)
    return "".join(parts) + text[at:]
