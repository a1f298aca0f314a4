"""Evaluates the Jinja of a task instance for one run, with limits on time, memory and size."""

import os
import re
import signal
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, TypeVar

from jinja2 import TemplateNotFound, TemplateSyntaxError, UndefinedError
from jinja2.exceptions import SecurityError
from msgspec import Struct

from dagsmith.diagnostics import Span
from dagsmith.diagnostics.span import NOWHERE
from dagsmith.jinja.context import Instance, context_of
from dagsmith.jinja.environment import settings_of
from dagsmith.jinja.sandbox import FILE_PREFIX, NativeSandbox, NoMember, Sandbox
from dagsmith.jinja.unknown import Undecided, Unknown, placeholder
from dagsmith.model.calendar import Run
from dagsmith.model.dag import Dag, JinjaTemplate
from dagsmith.model.values import Text, items_of, text_of

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Job = TypeVar("Job")
Result = TypeVar("Result")

MOST_SECONDS = 5.0  # for one job
MOST_MEMORY = 2 * 1024**3
LONGEST_TEXT = 10 * 1024 * 1024


class Fault(Enum):
    """What a failure comes from."""

    CODE = auto()  # the Jinja itself, such as a method that does not exist
    VALUE = auto()  # a value, which may be another in another run
    KEY = auto()  # a key or an index that its map or list lacks
    LIMIT = auto()  # our sandbox, or Jinja that does not compile


class Failed(Exception):
    """A Jinja template raised an error, as it would in Airflow, or went past a limit."""

    owner = ""  # in words, what lacks `word`
    members: tuple[str, ...] = ()  # what it has instead
    file, line = "", 1  # the file is a key of `Dag.sources`
    in_doubt = False  # inside an `if` or a `for` that only a run can decide

    def __init__(self, message: str, span: Span, advice: str, fault: Fault = Fault.LIMIT, word: str = "") -> None:
        super().__init__(message, span, advice, fault, word)
        self.message, self.span, self.advice, self.fault, self.word = message, span, advice, fault, word


@lru_cache(maxsize=2)
def _sandbox(dag: Dag, native: bool, takes_any_name: bool) -> Sandbox:
    return (NativeSandbox if native else Sandbox)(dag, takes_any_name)


class Evaluator(Struct, frozen=True, dict=True):
    """Unless a template is plain, use it inside `bounded`, since Jinja's sandbox limits neither time nor memory."""

    dag: Dag
    instance: Instance
    run: Run
    conf: Mapping[str, object]
    names: dict[str, object] | None = None  # in place of the run's own context. Any other name is then unknown.
    as_text: bool = False  # even if the DAG renders natively

    @cached_property
    def _context(self) -> dict[str, object]:
        return self.names or context_of(self.dag, self.instance, self.run, self.conf)

    def evaluate(self, value: Text) -> object:
        """Return what the task gets for a text, with placeholders for what only the run can know. Raises `Failed`."""
        native = not self.as_text and self.dag.renders_natively(self.instance.task)
        sandbox = _sandbox(self.dag, native, self.names is not None)
        sandbox.undecided_blocks = 0
        try:
            load = sandbox.get_template if self._names_a_file(value.text) else sandbox.compiled
            result = load(value.text).render(self._context)
            if len(str(result)) > LONGEST_TEXT:
                raise MemoryError
            return result
        except Undecided:
            return placeholder(value.as_written)
        except TemplateNotFound as absent:  # which `validate` has warned of
            return placeholder(f"needs {absent.name}, which is not on this machine")
        except Exception as problem:  # a template can raise anything
            if isinstance(problem, TemplateSyntaxError) and settings_of(self.dag).may_allow(problem.message or ""):
                return placeholder(value.as_written)
            file, line = _where(problem)
            failure = self._explained(problem, self._place(file, line, value))
            failure.file, failure.line, failure.in_doubt = file, line or 1, sandbox.undecided_blocks > 0
            raise failure from None

    def _names_a_file(self, text: str) -> bool:
        task = self.instance.task
        if task.signature is None:
            return text in self.dag.sources
        written = tuple(filter(None, map(text_of, items_of(task.arguments.get("templates_exts")))))
        return text.endswith(written or task.signature.template_ext)

    def _place(self, name: str, line: int | None, value: Text) -> Span:
        if file := self.dag.sources.get(name):
            return JinjaTemplate(file.text, file.whole, "").place(line or 1)
        if value.span == NOWHERE:
            return self.instance.task.span
        return JinjaTemplate(value.as_written, value.span, "").place(line) if line else value.span

    def _explained(self, problem: Exception, span: Span) -> Failed:
        if isinstance(problem, MemoryError):
            return Failed("its result is too large", span, "check its loops and repetitions")
        if isinstance(problem, SecurityError):
            return Failed(str(problem), span, "a template is rendered in Jinja's sandbox; use public attributes only")
        if isinstance(problem, AttributeError) and problem.name:
            return self._lacking(problem.obj, problem.name, span)
        if isinstance(problem, NoMember):
            return self._lacking(problem.owner, problem.key, span)
        if isinstance(problem, UndefinedError):
            return _undefined(str(problem), span)
        message = re.sub(r" at 0x\w+", "", f"{type(problem).__name__}: {problem}")
        if "Timezone" in type(problem).__name__ or "ZoneInfo" in type(problem).__name__:
            advice = "name a zone of the IANA database, such as `America/New_York`"
            return Failed(f"there is no time zone `{problem}`", span, advice, Fault.VALUE, str(problem))
        fault = Fault.CODE if isinstance(problem, TypeError) and "NoneType" not in message else Fault.VALUE
        if isinstance(problem, TemplateSyntaxError | SyntaxError | OverflowError | RecursionError):
            fault = Fault.LIMIT
        return Failed(message, span, "correct the template; Airflow would fail the task here", fault)

    def _lacking(self, owner: object, key: object, span: Span) -> Failed:
        word = str(key)
        name = next((name for kind, name in _TYPE_NAMES.items() if isinstance(owner, kind)), type(owner).__name__)
        is_key = isinstance(owner, Mapping) or not isinstance(key, str)
        fault = Fault.VALUE if owner is None else Fault.KEY if is_key else Fault.CODE
        advice = "correct the name, or give it a `default`"
        failure = Failed(f"{name} has no `{word}`", span, advice, fault, word)
        dag_run = self._context["dag_run"]
        failure.owner = "conf" if isinstance(dag_run, Unknown) and owner is dag_run.known["conf"] else name
        names = owner if isinstance(owner, Mapping) else dir(owner)
        failure.members = tuple(each for each in names if isinstance(each, str) and not each.startswith("_"))
        return failure


_TYPE_NAMES = {
    str: "text",
    date: "this date",
    timedelta: "this duration",
    Mapping: "this map",
    list: "this list",
    int: "this number",
    type(None): "None",
}


def _undefined(message: str, span: Span) -> Failed:
    """Explain an undefined name. One that the template itself should have given is a mistake in every run."""
    if found := re.search(r"does not export the requested name '(\w+)'", message):
        advice = "import a name that the file defines"
        return Failed(f"the imported file has no `{found[1]}`", span, advice, Fault.CODE, found[1])
    if found := re.fullmatch(r"parameter '(\w+)' was not provided", message):
        advice = "pass it in the call, or give it a default in the macro"
        return Failed(f"this macro is called without its argument `{found[1]}`", span, advice, Fault.CODE, found[1])
    found = re.fullmatch(r"'(\w+)' is undefined", message)
    advice = "correct the name, set it before it is used, or give it a `default`"
    return Failed(message, span, advice, Fault.VALUE, found[1] if found else "")


def _where(problem: Exception) -> tuple[str, int | None]:
    """Return the file and the line that failed, which Jinja puts in the traceback."""
    for frame in reversed(traceback.extract_tb(problem.__traceback__)):
        if frame.filename.startswith(FILE_PREFIX):
            return frame.filename.removeprefix(FILE_PREFIX), frame.lineno
        if frame.filename == "<template>":
            return "", frame.lineno
    return "", None


def bounded(work: Callable[[Job], Result], jobs: Sequence[Job], seconds: float | None = None) -> Iterator[Result]:
    """Yield each job's result from a child process. The results end early if a job takes too long, or kills it."""
    from multiprocessing.connection import Pipe

    reader, writer = Pipe(duplex=False)
    if (child := os.fork()) == 0:  # `multiprocessing` refuses to start one from a pool's worker
        try:
            reader.close()
            _serve(work, jobs, writer, seconds or MOST_SECONDS)
        finally:
            os._exit(0)
    writer.close()
    try:
        with suppress(EOFError):
            for _ in jobs:
                yield reader.recv()
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        reader.close()


def _serve(work: Callable[[Job], Result], jobs: Sequence[Job], writer: "Connection", seconds: float) -> None:
    import resource  # which Windows lacks

    # The timer's default action ends the process, even inside one long operation or after its parent has gone.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with suppress(ValueError):  # there is a lower limit already
        resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    for job in jobs:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        writer.send(work(job))
