"""Deciding what to write to the output folder and what to remove from it, before anything is touched."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from msgspec import Struct, field
from msgspec.structs import replace

from dagsmith.diagnostics import Report, Span, rule
from dagsmith.diagnostics.text import shown_path
from dagsmith.emit import manifest
from dagsmith.emit.manifest import Manifest, Record, digest
from dagsmith.source.files import absolute, real, relative

OUTPUT_CONFLICT = rule.error(
    "output-conflict",
    """`generate` replaces a file only if the output folder's manifest says that it wrote that file, as it is now,
    from the same spec. Anything else may be somebody's work. `--force` overwrites it.""",
)
OUTPUT_FAILED = rule.error(
    "output-failed",
    "The output folder or its manifest could not be read or written. The files that were there are whole.",
)


class Product(Struct, frozen=True):
    """The files of one DAG, which are written together or not at all."""

    spec: Path
    dag_id: str
    span: Span
    files: Mapping[str, bytes]  # by path in the output folder
    env: str = ""
    project: str = ""

    @property
    def module(self) -> str:
        return f"{self.dag_id}.py"


class Plan(Struct):
    folder: Path
    before: Manifest
    after: Manifest
    writes: dict[str, bytes] = field(default_factory=dict)
    unchanged: list[str] = field(default_factory=list)
    leftovers: list[str] = field(default_factory=list)  # ours, and no longer made


class Planner(Struct, frozen=True, dict=True):
    folder: Path
    report: Report
    force: bool
    speaks_for: Callable[[Path, Record | None], bool]  # whether this run knows what a spec makes of a file
    _ways: dict[Path, str] = field(default_factory=dict)  # from the output folder to each folder of specs

    def plan(self, products: Sequence[Product]) -> Plan:
        before = self._manifest()
        plan = Plan(self.folder, before, self._following_moves(before, products))
        refused = {product.spec for product in products if not self._add(product, plan)}
        made = {path for product in products for path in product.files}
        for path, record in list(plan.after.items()):
            if path in made or (spec := self._spec_of(record)) in refused or not self.speaks_for(spec, record):
                continue
            content = self._content(path)
            if content is not None and digest(content) in record.digests:
                plan.leftovers.append(path)
            else:  # gone, or now somebody else's
                del plan.after[path]
        return plan

    def _following_moves(self, before: Manifest, products: Sequence[Product]) -> Manifest:
        """When a folder of specs is renamed, the records of its deleted specs move with it, to be pruned there."""
        moves: dict[str, str] = {}
        for product in products:
            record = before.get(product.module)
            if (
                record
                and record.project in ("", product.project)
                and record.spec != (now := self._name_of(product.spec))
            ):
                old, new = PurePosixPath(record.spec), PurePosixPath(now)
                while old.name == new.name and is_gone(absolute(self._real_folder / (old := old.parent))):
                    moves[f"{old}/"] = f"{(new := new.parent)}/"
        moved = dict(before)
        for old_start, new_start in moves.items():
            for path, record in before.items():
                if record.spec.startswith(old_start):
                    moved[path] = replace(record, spec=new_start + record.spec.removeprefix(old_start))
        return moved

    @cached_property
    def _real_folder(self) -> Path:
        return real(self.folder)

    def _name_of(self, spec: Path) -> str:
        if (folder := spec.parent) not in self._ways:
            self._ways[folder] = relative(real(folder), self._real_folder)
        return f"{self._ways[folder]}/{spec.name}".removeprefix("./")

    def _manifest(self) -> Manifest:
        try:
            return manifest.load(self.folder)
        except ValueError as problem:
            if self.force:
                return {}
            raise OSError(f"cannot use {manifest.NAME}: {problem}; restore it, or start anew with --force") from problem

    def _add(self, product: Product, plan: Plan) -> bool:
        present = {path: self._content(path) for path in product.files}
        for path, content in product.files.items():
            if obstacle := self._obstacle(path, present[path], content, product, plan.before.get(path)):
                message = f"{shown_path(self.folder / path)} {obstacle[0]}"
                self.report.add(OUTPUT_CONFLICT, product.span, message, obstacle[1])
                return False
        spec = self._name_of(product.spec)
        for path, content in product.files.items():
            plan.after[path] = Record(spec, product.dag_id, (digest(content),), product.env, product.project)
            if (old := present[path]) is not None and digest(old) == digest(content):
                plan.unchanged.append(path)
            else:
                plan.writes[path] = content
        return True

    def _obstacle(
        self, path: str, old: bytes | None, new: bytes, product: Product, record: Record | None
    ) -> tuple[str, str] | None:
        target = self.folder / path
        if not self._is_inside(path):
            return "is behind a link that leads out of the output folder", "remove the link"
        if not os.path.lexists(target):
            return None
        if target.is_dir() and not target.is_symlink():
            return "is a folder", "move it away, or rename the DAG"
        if self.force:
            return None
        if record and record.project not in ("", product.project):
            return (f"belongs to the project `{record.project}`", "rename the DAG, or overwrite it with --force")
        owner = self._spec_of(record) if record else product.spec
        if (
            owner != product.spec
            and real(owner) != real(product.spec)
            and owner.exists()
            and not self.speaks_for(owner, None)
        ):
            return (f"was generated from {shown_path(owner)}", "rename one of the DAGs, or overwrite it with --force")
        if old is not None and digest(old) in (digest(new), *(record.digests if record else ())):
            return None
        if record:
            return ("was edited after it was generated", "move the edit into the spec, then overwrite it with --force")
        return ("exists, and was not generated here", "rename the DAG or move the file away; --force overwrites it")

    def _spec_of(self, record: Record) -> Path:
        return absolute(self._real_folder / record.spec)

    def _is_inside(self, path: str) -> bool:
        return "/" not in path or real((self.folder / path).parent).is_relative_to(self._real_folder)

    def _content(self, path: str) -> bytes | None:
        """None for anything but a plain file inside the folder."""
        target = self.folder / path
        return target.read_bytes() if target.is_file() and not target.is_symlink() and self._is_inside(path) else None


def is_gone(path: Path) -> bool:
    """Not merely out of reach."""
    try:
        path.lstat()
    except (OSError, ValueError) as problem:
        return isinstance(problem, FileNotFoundError | NotADirectoryError)
    return False
