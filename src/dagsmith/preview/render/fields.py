"""One field of one task instance, rendered."""

import traceback
from collections.abc import Mapping
from datetime import timedelta
from functools import cached_property, lru_cache

from jinja2 import TemplateNotFound, UndefinedError
from jinja2.exceptions import SecurityError
from msgspec import Struct

from dagsmith.diagnostics import Span
from dagsmith.diagnostics.span import NOWHERE
from dagsmith.model.dag import Dag, Template
from dagsmith.model.values import Call, Entries, Import, Items, Literal, Text, Value, is_true, parts
from dagsmith.preview.display import Data, data_as_line, unmasked_data
from dagsmith.preview.included import names_a_file
from dagsmith.preview.render.context import context_of
from dagsmith.preview.render.instances import Instance, ItemOf
from dagsmith.preview.render.run import Run
from dagsmith.preview.render.sandbox import FILE_PREFIX, NativeSandbox, Sandbox
from dagsmith.preview.render.unknown import Undecided, placeholder

LONGEST_TEXT = 10 * 1024 * 1024
_SMALLER = "check its loops and repetitions"


class Failed(Exception):
    def __init__(self, message: str, span: Span, advice: str) -> None:
        super().__init__(message, span, advice)
        self.message, self.span, self.advice = message, span, advice


@lru_cache(maxsize=2)
def _sandbox(dag: Dag, native: bool) -> Sandbox:
    return NativeSandbox(dag) if native else Sandbox(dag)


class Renderer(Struct, frozen=True, dict=True):
    dag: Dag
    instance: Instance
    run: Run
    conf: Mapping[str, object]

    @cached_property
    def _context(self) -> dict[str, object]:
        return context_of(self.dag, self.instance, self.run, self.conf)

    def rendered(self, value: Value) -> Data:
        """Raises `Failed`."""
        match value:
            case Text():
                return self._text(value)
            case Literal():
                return unmasked_data(value)
            case Items(items):
                return list(map(self.rendered, items))
            case Entries(entries):
                return {str(key): self.rendered(each) for key, each in entries.items()}
            case ItemOf(source):
                return placeholder(f"an item of {data_as_line(unmasked_data(source))}")
            case Call(Import() as callee, (), keywords) if self._holds_template(value):
                inside = {
                    name: self.rendered(each) if self._holds_template(each) else unmasked_data(each)
                    for name, each in keywords.items()
                }
                return {"$call": callee.path, **inside}
        return placeholder(data_as_line(unmasked_data(value)))

    def _holds_template(self, value: Value) -> bool:
        """Some classes render fields of the objects that they are given."""
        spans = [each.span for each in self.instance.task.templates]
        return any(isinstance(part, Text) and part.span in spans for part in parts(value))

    def _text(self, value: Text) -> Data:
        task, setting = self.instance.task, "render_template_as_native_obj"
        try:
            sandbox = _sandbox(self.dag, is_true(task.get(setting) or self.dag.arguments.get(setting)))
            load = sandbox.get_template if names_a_file(value, task, self.dag) else sandbox.from_string
            result = load(value.text).render(self._context)
            if len(str(result)) > LONGEST_TEXT:
                raise MemoryError
            return _plain(result)
        except Undecided:
            return placeholder(value.as_written)
        except TemplateNotFound as absent:  # which `validate` has warned of
            return placeholder(f"needs {absent.name}, which is not on this machine")
        except Exception as problem:  # a template can raise anything
            message, advice = _explained(problem)
            raise Failed(message, self._place(problem, value), advice) from None

    def _place(self, problem: Exception, value: Text) -> Span:
        """Jinja puts the templates' own lines in the traceback."""
        for frame in reversed(traceback.extract_tb(problem.__traceback__)):
            if frame.filename.startswith(FILE_PREFIX) and (
                file := self.dag.sources.get(frame.filename.removeprefix(FILE_PREFIX))
            ):
                return Template(file.text, file.whole, "").place(frame.lineno or 1)
            if frame.filename == "<template>" and value.span != NOWHERE:
                return Template(value.as_written, value.span, "").place(frame.lineno or 1)
        return value.span if value.span != NOWHERE else self.instance.task.span


def _explained(problem: Exception) -> tuple[str, str]:
    if isinstance(problem, MemoryError):
        return "its result is too large", _SMALLER
    if isinstance(problem, SecurityError):
        return str(problem), "a template is rendered in Jinja's sandbox; use public attributes only"
    if isinstance(problem, UndefinedError):
        return str(problem), "correct the name, give it a `default`, or supply it with `--param`"
    return f"{type(problem).__name__}: {problem}", "correct the template; Airflow would fail the task here"


def _plain(result: object) -> Data:
    """Native rendering can give any object."""
    if isinstance(result, dict):
        return {str(key): _plain(each) for key, each in result.items()}
    if isinstance(result, list | tuple | set):
        return list(map(_plain, sorted(result, key=str) if isinstance(result, set) else result))
    if isinstance(result, timedelta):
        return unmasked_data(Literal(result))
    return result if result is None or isinstance(result, bool | int | float) else "".join(str(result))
