"""A compilation to files in its output folder."""

import re
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dagsmith.build.template_files import Places
from dagsmith.diagnostics import Report
from dagsmith.diagnostics.text import shown_path
from dagsmith.driver.compile import Compilation
from dagsmith.driver.spec import CompiledSpec
from dagsmith.emit.formatter import format_all
from dagsmith.emit.manifest import Record
from dagsmith.emit.module import emit
from dagsmith.emit.plan import OUTPUT_FAILED, Plan, Planner, Product
from dagsmith.emit.writer import carry_out, locked
from dagsmith.source.files import real


def generate(
    compilation: Compilation,
    folder: Path,
    report: Report,
    *,
    write: bool = True,
    formatted: bool = True,
    force: bool = False,
    prune: bool = False,
) -> Plan | None:
    """What was done to one of the output folders, or would be. None if it failed as a whole."""
    planner = Planner(folder, report, force, _Knowledge(compilation).speaks_for)
    try:
        products = products_of(
            [spec for spec in compilation.specs if spec.workspace.output_dir == folder], formatted
        )
        write = write and (bool(products) or folder.exists())
        with locked(folder) if write else nullcontext():
            plan = planner.plan(products)
            if write:
                carry_out(plan, prune=prune)
    except OSError as problem:
        reason = (
            "it is not a folder" if isinstance(problem, FileExistsError) else problem.strerror or str(problem)
        )
        advice = "fix that and run again; the files that were there are whole"
        report.add(OUTPUT_FAILED, None, f"cannot write to {shown_path(folder)}: {reason}", advice)
        return None
    return plan


def products_of(specs: list[CompiledSpec], formatted: bool) -> list[Product]:
    dags = [(spec, dag) for spec in specs if spec.sound for dag in spec.dags]
    sources = [emit(dag, _source_name(spec.places)) for spec, dag in dags]
    return [
        Product(
            spec.path,
            dag.id,
            dag.span,
            {path: text.encode() for path, text in {f"{dag.id}.py": code, **dag.files}.items()},
            spec.workspace.environment.name,
        )
        for (spec, dag), code in zip(dags, format_all(sources) if formatted else sources, strict=True)
    ]


def _source_name(places: Places) -> str:
    """The spec's path from a root that is the same on every machine and from every working folder."""
    for root in [places.project] if places.project else places.output.parents[:2]:
        if root != root.parent and places.spec.is_relative_to(root):
            return places.spec.relative_to(root).as_posix()
    return places.spec.name


@dataclass
class _Knowledge:
    compilation: Compilation

    @cached_property
    def specs(self) -> dict[Path, CompiledSpec]:
        return {real(spec.path.parent) / spec.path.name: spec for spec in self.compilation.specs}

    def speaks_for(self, path: Path, record: Record | None) -> bool:
        """Whether the spec was compiled without error or was deleted, and the file is nobody else's."""
        if spec := self.specs.get(path):
            known = spec.sound and not (record and _is_of_other_environment(record, spec))
        else:
            known = self.compilation.complete and self.compilation.targets.would_find(path) and _is_gone(path)
        broken = (each for each in self.specs.values() if not each.sound)
        return known and not (record and any(_may_make(each, record.dag_id) for each in broken))


def _is_of_other_environment(record: Record, spec: CompiledSpec) -> bool:
    """Environments that share a folder may make different DAGs of one spec."""
    workspace = spec.workspace
    return record.env != workspace.environment.name and record.env in ("", *workspace.project.environments)


def _is_gone(path: Path) -> bool:
    """Not merely out of reach."""
    try:
        path.lstat()
    except OSError as problem:
        return isinstance(problem, FileNotFoundError | NotADirectoryError)
    return False


def _may_make(spec: CompiledSpec, dag_id: str) -> bool:
    mentioned = re.search(rf"""dag_id\W+{re.escape(dag_id)}(?![\w.-])""", spec.text)
    return mentioned is not None or any(dag.id == dag_id for dag in spec.dags)
