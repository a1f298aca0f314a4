"""The disk, with the editor's unsaved text laid over it."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from dagsmith.diagnostics import Report
from dagsmith.source.files import Files


class Overlay(Files):
    """`stamps` outlives it, and holds how each path was when it was first looked at."""

    def __init__(self, texts: Mapping[Path, str], stamps: dict[Path, object]) -> None:
        super().__init__()
        self.texts = texts
        self.touched = stamps
        self.used: set[Path] = set()

    def _touch(self, path: Path) -> None:
        self.used.add(path)
        super()._touch(path)

    def is_file(self, path: Path) -> bool:
        return super().is_file(path) or path in self.texts

    def read_bytes(self, path: Path) -> bytes:
        if path not in self.texts:
            return super().read_bytes(path)
        self._touch(path)
        return self.texts[path].encode()

    def walk(self, folder: Path, report: Report) -> Iterator[Path]:
        saved = list(super().walk(folder, report))
        below = {path for path in self.texts if path.is_relative_to(folder)}.difference(saved)
        yield from saved
        yield from sorted(path for path in below if "/." not in f"/{path.relative_to(folder).as_posix()}")

    def changed_on_disk(self) -> list[Path]:
        """Each change is told once."""
        now = Overlay({}, {})
        for path in self.touched:
            now._touch(path)
        changed = [path for path, stamp in now.touched.items() if stamp != self.touched[path]]
        self.touched.update(now.touched)
        return changed
