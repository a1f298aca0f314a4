"""The cache on disk of each spec's findings, summaries and generated code. docs/cli.md describes it for users.

An entry is one file, named after the spec's path, the working folder and the options. It lists every question that
the compiler asked about files, and is used only if all the answers are still the same. Whenever something goes wrong
here, the spec is simply compiled.
"""

import hashlib
import importlib
import io
import os
import pickle
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone
from enum import Enum
from functools import cache, partial
from operator import attrgetter
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import Struct, msgpack
from msgspec.structs import replace

from dagsmith import __version__
from dagsmith.checks.summary import Deferred
from dagsmith.diagnostics import Report, SourceFile, Span
from dagsmith.diagnostics.secrets import masked
from dagsmith.driver.options import Options
from dagsmith.driver.spec import CompiledSpec, Keep
from dagsmith.driver.workspace import Workspaces
from dagsmith.registry.classes import extra_registries
from dagsmith.registry.targets import AIRFLOW_3
from dagsmith.syntax.files import UNREADABLE_FILE, FileAnswers, contents, paths_read, was_read

_CHECKSUM_SIZE = hashlib.sha256().digest_size
_ABOVE_THE_DRIVER = ("cli", "lsp", "local", "cases", "importers", "json_schema", "preview")  # these decide no result


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "dagsmith"


class _Entry(Struct, array_like=True):
    kept: str  # the name of a member of `Keep`
    answers: FileAnswers
    sources: list[str]  # the paths of the files that the results point into
    results: bytes  # pickled


_decode_entry = msgpack.Decoder(_Entry).decode


class Cache(Struct, frozen=True):
    workspaces: Workspaces
    folder: str
    settings: bytes  # everything that decides a result, other than files and our own code

    @classmethod
    def open(cls, workspaces: Workspaces) -> "Cache | None":
        """Return the cache, or None if it is off or cannot be used. `--var` turns it off, as it may pass a secret."""
        options = workspaces.options
        if not options.cache or options.variables:
            return None
        try:
            folder, identity = _todays_folder()
            options = replace(options, pattern=None, fail_fast=False, hints=False)  # these change no stored result
            return cls(workspaces, str(folder), ascii((identity, Path.cwd(), options, extra_registries())).encode())
        except (OSError, RuntimeError):  # RuntimeError means that the user has no home folder
            return None

    def load(self, path: Path, keep: Keep) -> CompiledSpec | None:
        """Return the compiled spec, or None if its entry is missing, damaged or out of date."""
        name, key = self._locate(path)
        try:
            content = contents(name)
        except OSError:
            return None
        if content[:_CHECKSUM_SIZE] != hashlib.sha256(key + (data := content[_CHECKSUM_SIZE:])).digest():
            return None
        entry, files = _decode_entry(data), self.workspaces.files
        own = files.read(path, Report())  # first, since `confirms` would have to make this Path again
        if keep not in (Keep[entry.kept], Keep.FINDINGS) or not files.confirms(entry.answers):
            return None
        files.asked.update(entry.answers)
        spec = CompiledSpec(path, self.workspaces.of(path.parent), kept=keep, answers=entry.answers)
        sources = [own if each == str(path) else files.read(Path(each), spec.report) for each in entry.sources]
        results = _unpickle(entry.results, [path, *sources])
        spec.report.diagnostics, spec.file, secrets, spec.summaries, generated = results
        spec.secrets = {span.text for span in secrets}
        spec.generated = [] if keep is Keep.FINDINGS else generated
        return spec

    def store(self, spec: CompiledSpec) -> None:
        """Write the spec's entry, unless it would show a secret, or values that no generated file will hold."""
        if spec.summaries and any(each.is_error for each in spec.workspace.policy.apply(spec.report.diagnostics)):
            return
        name, key = self._locate(spec.path)
        with suppress(pickle.PicklingError, TypeError, OSError, UnicodeError, RecursionError):
            pickler = _Pickler(results := io.BytesIO(), spec)
            pickler.dump((spec.report.diagnostics, spec.file, _spans_of_secrets(spec), spec.summaries, spec.generated))
            sources = [str(file.path) for file in pickler.sources]
            data = msgpack.encode(_Entry(spec.kept.name, spec.answers, sources, results.getvalue()))
            if not (spec.is_registry or _shows_a_secret(data, spec)):
                # If two runs write at once, or one is killed, the checksum fails and the entry is ignored.
                Path(name).write_bytes(hashlib.sha256(key + data).digest() + data)

    def _locate(self, spec: Path) -> tuple[str, bytes]:
        """Return the entry's file and the key of its checksum, which is different for each version of DagSmith."""
        name = hashlib.sha256(self.settings + os.fsencode(spec)).hexdigest()
        return f"{self.folder}/{name}", _PROGRAM + name.encode()


def _todays_folder() -> tuple[Path, object]:
    """Return the folder of entries, and an identity that no copy of that folder has.

    Some checks look ahead from today, so each day has its own folder. The folders of other days are removed, which
    keeps the cache small.
    """
    folder = cache_folder() / f"compiled-{date.today()}"
    with suppress(FileExistsError):
        folder.mkdir(0o700, parents=True)
        import shutil

        for old in set(folder.parent.glob("compiled-????-??-??")) - {folder}:
            shutil.rmtree(old, ignore_errors=True)
    status = folder.lstat()
    if sys.platform != "win32" and (status.st_uid, stat.S_IMODE(status.st_mode) & 0o077) != (os.geteuid(), 0):
        raise PermissionError("other users could read or write it")
    # Nobody can choose a file's inode and change time, so entries that came in an archive or a clone are not found.
    marker = folder / "created"
    with suppress(FileExistsError):
        marker.touch(exist_ok=False)
    status = marker.lstat()
    return folder, (status.st_ino, status.st_ctime_ns)


def _program() -> bytes:
    """Return a digest that changes with our own files, with Python, and with any installed library's version."""
    libraries: list[str] = []
    for folder in sys.path:
        with suppress(OSError):
            libraries += (name for name in os.listdir(folder) if name.endswith(".dist-info"))  # noqa: PTH208
    own = sorted(_stamps_below(str(Path(__file__).parents[1]), _ABOVE_THE_DRIVER))
    return hashlib.sha256(ascii((__version__, sys.version, sorted(libraries), own)).encode()).digest()


def _stamps_below(folder: str, skipped: tuple[str, ...] = ()) -> Iterator[tuple[str, int, int, int]]:
    """Yield the path, size and change times of every file below a folder."""
    for entry in os.scandir(folder):
        if not entry.is_dir():
            with suppress(OSError):  # an editor's lock file is a link to nothing
                status = entry.stat()
                yield entry.path, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        elif entry.name not in ("__pycache__", *skipped):
            yield from _stamps_below(entry.path)


_PROGRAM = _program()  # computed at the start, because a server may keep running while its files are replaced


def _spans_of_secrets(spec: CompiledSpec) -> list[Span]:
    """Return where each secret is written, so that an entry can store its place and not its text."""
    if not spec.secrets:
        return []
    texts = [file.whole for path in paths_read(spec.answers) if (file := spec.workspace.files.read(path, Report()))]
    spans = [next((each.find(secret) for each in texts if secret in each.text), None) for secret in spec.secrets]
    if None in spans:
        raise pickle.PicklingError("a secret is put together from parts")
    return list(filter(None, spans))


def _shows_a_secret(data: bytes, spec: CompiledSpec) -> bool:
    """Check the messages too: one may quote part of a secret, or a secret in a shared file that failed to load."""
    found = [each for each in spec.report.diagnostics if spec.secrets or (each.span and each.span.file != spec.file)]
    words = attrgetter("message", "help", "suggestion")
    if list(map(words, found)) != list(map(words, masked(found, spec.secrets))):
        return True
    text = data.decode(errors="replace") if spec.secrets else ""
    return any(each in text for each in spec.secrets) or masked(text, spec.secrets, detect=False) != text


class _Pickler(pickle.Pickler):
    """Writes a number in place of each source file, so that an entry holds no copy of a file's text."""

    def __init__(self, stream: io.BytesIO, spec: CompiledSpec) -> None:
        super().__init__(stream)
        self.spec = spec
        self.sources: dict[SourceFile, int] = {}  # numbered from 1; 0 stands for the spec's path

    def persistent_id(self, obj: object) -> int | bytes | None:
        if type(obj) is Deferred:
            inner = _Pickler(packed := io.BytesIO(), self.spec)
            inner.sources = self.sources
            inner.dump(obj.get())
            return packed.getvalue()
        if not (isinstance(obj, SourceFile) and obj.text):
            return 0 if isinstance(obj, Path) and obj == self.spec.path else None
        if obj not in self.sources:
            if not was_read(obj.path, self.spec.answers) or obj != self.spec.workspace.files.read(obj.path, Report()):
                raise pickle.PicklingError("this text cannot be read again from a file")
            self.sources[obj] = len(self.sources) + 1
        return self.sources[obj]

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Enum | ZoneInfo):  # by default they may be rebuilt through `getattr`, which is not allowed
            return type(obj), (obj.value if isinstance(obj, Enum) else obj.key,)
        if hasattr(obj, "__qualname__"):  # a class or a function, which is stored by its name
            _allowed(obj.__module__, obj.__qualname__)
        return NotImplemented


_STANDARD_TYPES = (date, datetime, time, timedelta, timezone, ZoneInfo, type(Path()))
# A Rule, a Target and a Struct with keyword-only fields are each rebuilt by a function.
_BUILDERS = (*_STANDARD_TYPES, *(each.__reduce__()[0] for each in (UNREADABLE_FILE, AIRFLOW_3, Options())))


@cache
def _allowed(module: str, name: str) -> Any:
    """Return a class or function that an entry names. Only those that build plain data are allowed."""
    if module.partition(".")[0] in ("dagsmith", "datetime", "msgspec", "pathlib", "zoneinfo"):
        found = getattr(importlib.import_module(module), name, None)
        if found in _BUILDERS or (isinstance(found, type) and issubclass(found, Struct | Enum | tuple)):
            return found
    raise pickle.PicklingError(f"the cache cannot hold {module}.{name}")


class _Unpickler(pickle.Unpickler):
    find_class = staticmethod(_allowed)

    def __init__(self, data: bytes, numbered: list[object]) -> None:
        super().__init__(io.BytesIO(data))
        self.numbered = numbered

    def persistent_load(self, pid: int | bytes) -> object:
        return self.numbered[pid] if isinstance(pid, int) else Deferred(partial(_unpickle, pid, self.numbered))


def _unpickle(data: bytes, numbered: list[object]) -> Any:
    return _Unpickler(data, numbered).load()
