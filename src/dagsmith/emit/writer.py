"""Carrying out a plan while a scheduler reads the folder."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from dagsmith.emit import manifest
from dagsmith.emit.plan import Plan

_STAGED = ".dagsmith-{}.tmp"  # a name that Airflow does not parse


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes two runs on one folder take turns. Windows has no lock on a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # nor do some network and bucket mounts
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def carry_out(plan: Plan, *, prune: bool) -> None:
    """All new content is on disk before the first file is replaced, so a full disk changes nothing."""
    removed = set(plan.leftovers if prune else ())
    final = {path: record for path, record in plan.after.items() if path not in removed}
    interim = plan.before | plan.after
    for path in plan.writes.keys() & plan.before.keys():
        interim[path] = replace(interim[path], digests=(*plan.before[path].digests, *interim[path].digests))
    templates_first = sorted(plan.writes.items(), key=lambda write: "/" not in write[0])
    steps = [(manifest.NAME, manifest.dump(interim)), *templates_first] if plan.writes else []
    last = [(manifest.NAME, manifest.dump(final))] if final != (interim if steps else plan.before) else []
    _discard_staged(plan.folder)
    try:
        staged = [_stage(plan.folder, number, *step) for number, step in enumerate(steps + last)]
        for source, target in staged[: len(steps)]:
            source.replace(target)
        for path in sorted(removed, key=lambda path: "/" in path):
            _remove(plan.folder, path)
        for source, target in staged[len(steps) :]:
            source.replace(target)
    finally:
        _discard_staged(plan.folder)


def _stage(folder: Path, number: int, path: str, content: bytes) -> tuple[Path, Path]:
    source, target = folder / _STAGED.format(number), folder / path
    with source.open("xb") as stream:
        stream.write(content)
    if "/" in path:
        target.parent.mkdir(parents=True, exist_ok=True)
    return source, target


def _discard_staged(folder: Path) -> None:
    for path in folder.glob(_STAGED.format("*")):
        path.unlink(missing_ok=True)


def _remove(folder: Path, path: str) -> None:
    (folder / path).unlink(missing_ok=True)
    with suppress(OSError):  # stops at the first folder that is not empty
        for parent in Path(path).parents[:-1]:
            (folder / parent).rmdir()
