"""The only way in which the compiler reads files.

`Files` records each question that it is asked, such as "is load.sql a file?" or "what are its bytes?", with a digest
of the answer. To learn whether an earlier result is still right, the cache, `--watch` and the language server all ask
that result's questions again.
"""

import codecs
import errno
import hashlib
import math
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import Struct

from dagsmith.diagnostics import Diagnostic, Note, Report, SourceFile, Span, rule
from dagsmith.diagnostics.text import shown_path
from dagsmith.syntax.limits import LARGEST_FILE, LARGEST_MANIFEST

_READ_SIZE = 64 * 1024  # kept small, because a read allocates all that it asks for

UNREADABLE_FILE = rule.error(
    "unreadable-file", "A file must be readable, saved as UTF-8 (a byte order mark is fine), and at most 10 MiB."
)
MISSING_FILE = rule.error(
    "missing-file",
    """Airflow loads a DAG whose SQL or script file is missing, and the task fails when it runs. Files are looked
    for beside the spec, at the project's root, in the output folder and on the search path. If the spec names a
    search path that this machine lacks, a missing file is only a warning.""",
    bad="""
    tasks: [{task_id: check, operator: BigQueryCheckOperator, sql: sql/chek.sql}]
    # file: sql/check.sql
    SELECT true
    """,
    good="""
    tasks: [{task_id: check, operator: BigQueryCheckOperator, sql: sql/check.sql}]
    # file: sql/check.sql
    SELECT true
    """,
)
INVALID_FILE_NAME = rule.error(
    "invalid-file-name",
    """A template file is named by a fixed, relative path that stays inside the project, so that it can be checked
    and deployed with the DAG. Airflow does not render a file's name.""",
    bad='tasks: [{task_id: check, operator: BigQueryCheckOperator, sql: "sql/{{ ds }}.sql"}]',
    good="""tasks: [{task_id: check, operator: BigQueryCheckOperator, sql: "SELECT '{{ ds }}' > '2026'"}]""",
)


class Places(Struct, frozen=True):
    spec: Path
    output: Path
    project: Path | None = None

    @property
    def trusted(self) -> list[Path]:
        """The folders whose files may be copied into the output folder."""
        return [self.output, *([self.project] if self.project else [Path.cwd(), self.spec.parent])]

    def near(self, beside: Path, *, output: bool = True) -> list[Path]:
        """Return the folders in which a file is looked for, in order. Its name was typed in the folder `beside`."""
        return list(
            dict.fromkeys(filter(None, (beside, self.spec.parent, self.project, self.output if output else None)))
        )


def absolute(path: str | Path) -> Path:
    """Return the path made absolute and without `..`. Links are not followed."""
    return Path(os.path.normpath(Path(path).absolute()))


def real(path: Path) -> Path:
    """Return the path with all links followed. Unlike `Path.resolve`, this does not raise on a loop of links."""
    return path if "\0" in str(path) else Path(os.path.realpath(path))


def relative(path: Path, start: Path) -> str:
    return Path(os.path.relpath(path, start)).as_posix()


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def is_special(path: Path) -> bool:
    """Return whether the path is a pipe, a socket or a device."""
    try:
        return stat.S_IFMT(path.stat().st_mode) not in (stat.S_IFREG, stat.S_IFDIR)
    except (OSError, ValueError):
        return False


def refuse_special(path: Path) -> None:
    """Raise OSError for a pipe, a socket or a device, because reading one may never end."""
    if is_special(path):
        raise OSError(errno.EINVAL, f"{path.name} is not a regular file", str(path))


def contents(path: str | Path, limit: float = math.inf) -> bytes:
    """Return a file's bytes, stopping once they pass the limit. For a small file this is quicker than `open`."""
    handle = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        parts: list[bytes] = []
        while limit >= 0 and (part := os.read(handle, int(min(_READ_SIZE, limit + 1)))):
            parts.append(part)
            limit -= len(part)
        return b"".join(parts)
    finally:
        os.close(handle)


def _stamp(path: str) -> object:
    """Return a value that changes whenever the file does."""
    try:
        status = os.stat(path)  # noqa: PTH116 - a Path for each of a thousand files takes longer than the call
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


K = TypeVar("K")
V = TypeVar("V")

FileAnswers = dict[str, bytes]
"""A digest of the answer to each question. A question is a method and a path, such as `is_file:/specs/load.sql`."""


class Recorded(NamedTuple, Generic[V]):
    """A computed value, with the answers about files that it depends on."""

    value: V
    answers: FileAnswers


def paths_in(answers: FileAnswers) -> set[Path]:
    """Return the files that were read or looked for."""
    return {Path(_path_of(question)) for question in answers if question.startswith(("read_bytes:", "is_file:"))}


def paths_read(answers: FileAnswers) -> Iterator[Path]:
    return (Path(_path_of(question)) for question in answers if question.startswith("read_bytes:"))


def was_read(path: Path, answers: FileAnswers) -> bool:
    return f"read_bytes:{path}" in answers


def _path_of(question: str) -> str:
    return question.partition(":")[2]


class Files:
    """Reads the disk, and records every question and its answer.

    A question keeps its first answer until `look_again` is called, so one run sees each file in one state. To read from
    somewhere else, override the methods that answer: `_is_file`, `_read_bytes` and so on.
    """

    working_tree: "Files | None" = None  # set if these are the files of a git revision

    def __init__(self) -> None:
        self.asked: FileAnswers = {}
        self._values: dict[str, Any] = {}
        self._answers: FileAnswers = {}
        self._stamps: dict[str, object] = {}  # of each file that was read, taken just before reading
        self._workers_disagreed = False

    @property
    def touched(self) -> set[Path]:
        """The files that were read or looked for."""
        return paths_in(self.asked)

    def recorded(self, compute: Callable[[], V]) -> Recorded[V]:
        """Call `compute`, and return its value with the answers that it was given."""
        outer, self.asked = self.asked, {}
        try:
            return Recorded(compute(), self.asked)
        finally:
            outer.update(self.asked)
            self.asked = outer

    def once(self, memo: dict[K, Recorded[V]], key: K, compute: Callable[[], V]) -> V:
        """Return `memo[key]`, computing it only if it is missing or its files have changed.

        Its questions count as asked at each use, so whatever uses the value depends on those files too.
        """
        if (known := memo.get(key)) and self.confirms(known.answers):
            self.asked.update(known.answers)
        else:
            known = memo[key] = self.recorded(compute)
        return known.value

    def confirms(self, answers: FileAnswers) -> bool:
        """Return whether all these questions still have these answers."""
        known = self._answers
        if answers.items() <= known.items():
            return True
        changed_or_new = [question for question, answer in answers.items() if known.get(question) != answer]
        return all(self.answer(question) == answers[question] for question in changed_or_new)

    def answer(self, question: str) -> bytes:
        return self._answers.get(question) or self._look_up(question, Path(_path_of(question)))

    def look_again(self, changed: Path | None = None) -> None:
        """Forget the answers about one path. With no path, forget all that may have changed."""
        if changed:
            name = str(changed)
            stale = [question for question in self._answers if _path_of(question) == name]
        else:
            same = {question for question, stamp in self._stamps.items() if stamp == _stamp(_path_of(question))}
            stale = list(self._answers.keys() - same)
        for question in stale:
            del self._answers[question], self._values[question]
            self._stamps.pop(question, None)

    def adopt(self, answers: FileAnswers) -> None:
        """Record the questions of a worker process, which may have seen a file in another state than we did."""
        self._workers_disagreed |= not self.confirms(answers)
        self.asked.update(answers)

    def have_changed(self) -> bool:
        """Return whether any question that was asked has another answer now."""
        self.look_again()
        return self._workers_disagreed or not self.confirms(dict(self.asked))

    def _ask(self, method: str, path: Path) -> Any:
        question = f"{method}:{path}"
        self.asked[question] = self._answers.get(question) or self._look_up(question, path)
        return self._values[question]

    def _look_up(self, question: str, path: Path) -> bytes:
        method, _, name = question.partition(":")
        if reads := method.startswith("read_"):
            self._stamps[question] = _stamp(name)
        try:
            value = getattr(self, f"_{method}")(path)
        except (OSError, ValueError) as problem:
            if not reads:
                raise
            value = problem
        content = b"=" + value if isinstance(value, bytes) else ascii(value).encode()
        self._values[question], self._answers[question] = value, hashlib.sha256(content).digest()
        return self._answers[question]

    def real(self, path: Path) -> Path:
        place: Path = self._ask("real", path)
        return place

    def is_file(self, path: Path) -> bool:
        return bool(self._ask("is_file", path))

    def is_folder(self, path: Path) -> bool:
        return bool(self._ask("is_folder", path))

    def is_inside(self, path: Path, *folders: Path) -> bool:
        return any(self.real(path).is_relative_to(self.real(folder)) for folder in folders)

    def names_in(self, folder: Path) -> list[str]:
        return list(self._ask("names_in", folder))

    def read_bytes(self, path: Path) -> bytes:
        return self._content("read_bytes", path)

    def read_large(self, path: Path) -> bytes:
        """Return the bytes of a file that may pass the usual limit, as a dbt manifest does."""
        start = self.read_bytes(path)
        return self._content("read_large", path) if len(start) == LARGEST_FILE + 1 else start

    def _content(self, method: str, path: Path) -> bytes:
        content: bytes | Exception = self._ask(method, path)
        if isinstance(content, Exception):
            raise content.with_traceback(None)
        return content

    def walk(self, folder: Path, report: Report, *, only_yaml: bool = False) -> list[Path]:
        """Return every file below a folder, in a fixed order, leaving out hidden folders."""
        paths, problems = self._ask("yaml_below" if only_yaml else "all_below", folder)
        report.extend(problems)
        return list(paths)

    def read(self, path: Path, report: Report, named_at: Span | None = None) -> SourceFile | None:
        """Return a file's text, or report why it cannot be read. `named_at` is where a spec names the file."""
        try:
            data = self.read_bytes(path)
        except (OSError, ValueError) as problem:
            message = f"cannot read {shown_path(path)}: {getattr(problem, 'strerror', problem)}"
            report.add(UNREADABLE_FILE, named_at, message, "check the file's path and permissions")
            return None
        if len(data) > LARGEST_FILE:
            report.add(UNREADABLE_FILE, named_at, f"{shown_path(path)} is over 10 MiB", "split the file")
            return None
        try:
            return SourceFile(path, data.removeprefix(codecs.BOM_UTF8).decode())
        except UnicodeDecodeError as problem:
            at = len(problem.object[: problem.start].decode())
            span = Span(SourceFile(path, problem.object.decode(errors="replace")), at, at + 1)
            notes = [Note("named here", named_at)] if named_at else []
            advice = "save it as CSV UTF-8" if path.suffix.lower() == ".csv" else "save it as UTF-8"
            report.add(UNREADABLE_FILE, span, "this file is not UTF-8", advice, notes=notes)
            return None

    def _real(self, path: Path) -> Path:
        """Follow links. The folder is a question of its own, so that it is looked up once for all its files."""
        if path.name in ("", "..") or os.path.islink(path):  # noqa: PTH114 - never raises
            return real(path)
        place: Path = self._ask("real_folder", folder := path.parent)
        return path if str(place) == str(folder) else place / path.name

    def _real_folder(self, folder: Path) -> Path:
        return real(folder)

    def _is_file(self, path: Path) -> bool:
        return os.path.isfile(path)  # noqa: PTH113 - false, not an exception, for any unusable name

    def _is_folder(self, path: Path) -> bool:
        return os.path.isdir(path)  # noqa: PTH112 - as in _is_file

    def _names_in(self, folder: Path) -> list[str]:
        try:
            return sorted(path.name for path in folder.iterdir())
        except (OSError, ValueError):
            return []

    def _read_bytes(self, path: Path) -> bytes:
        refuse_special(path)
        return contents(path, LARGEST_FILE)

    def _read_large(self, path: Path) -> bytes:
        return contents(path, LARGEST_MANIFEST)

    def _all_below(self, folder: Path) -> tuple[list[Path], list[Diagnostic]]:
        report = Report()
        return list(self._walk(folder, report)), report.diagnostics

    def _yaml_below(self, folder: Path) -> tuple[list[Path], list[Diagnostic]]:
        paths, problems = self._all_below(folder)
        return list(filter(is_yaml, paths)), problems

    def _walk(self, folder: Path, report: Report) -> Iterator[Path]:
        def refuse(problem: OSError) -> None:
            message = f"cannot list {shown_path(Path(problem.filename))}: {problem.strerror}"
            report.add(UNREADABLE_FILE, None, message, "check the folder's permissions")

        visited = set()
        for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
            if (place := real(here := Path(parent))) in visited:
                folders.clear()
                continue
            visited.add(place)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            yield from (here / name for name in sorted(names))
