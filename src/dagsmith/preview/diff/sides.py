"""The two sides of a comparison. Whole projects are compiled, so that a moved spec and a waiting DAG are seen."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dagsmith.diagnostics import Diagnostic, Report
from dagsmith.diagnostics.diagnostic import in_reading_order
from dagsmith.driver.compile import compile_paths
from dagsmith.driver.discovery import Targets
from dagsmith.driver.options import Options
from dagsmith.driver.spec import CompiledSpec
from dagsmith.driver.workspace import Workspaces
from dagsmith.expand.project import PROJECT_FILES
from dagsmith.model.dag import Dag
from dagsmith.source.files import Files


class Side(Struct, frozen=True, dict=True):
    specs: list[CompiledSpec]
    chosen: set[Path]  # the specs among the targets
    faults: list[Diagnostic]  # errors that may have hidden any spec

    @cached_property
    def broken(self) -> list[CompiledSpec]:
        return [spec for spec in self.specs if not spec.sound]

    @property
    def secrets(self) -> set[str]:
        return {secret for spec in self.specs for secret in spec.secrets}

    def may_hide(self, dag: Dag, other: "Side") -> list[CompiledSpec]:
        """The specs with errors that might make a DAG of the other side."""
        there = {spec.path for spec in other.specs}
        return [
            spec
            for spec in self.broken
            if spec.path == dag.spec
            or any(each.id == dag.id for each in spec.dags)
            or (spec.path not in there and not (spec.dags and all(each.id for each in spec.dags)))
        ]


def errors_of(spec: CompiledSpec) -> list[Diagnostic]:
    found = (*spec.workspace.report.diagnostics, *spec.report.diagnostics)
    return in_reading_order(each for each in found if each.is_error)


def compile_sides(targets: Sequence[Path], options: Options, old: Files, new: Files) -> tuple[Side, Side]:
    """With no target, it takes the working folder's project."""
    folders = [*targets] or [Path.cwd()]
    found = (Workspaces(options, files).nearest(each, PROJECT_FILES) for files in (old, new) for each in folders)
    roots = list(dict.fromkeys(each.parent for each in found if each))
    return _side(targets or roots, roots, options, old), _side(targets or roots, roots, options, new)


def _side(targets: Sequence[Path], roots: list[Path], options: Options, files: Files) -> Side:
    def present(paths: Sequence[Path]) -> tuple[Path, ...]:
        return tuple(path for path in paths if files.is_file(path) or files.is_folder(path))

    workspaces = Workspaces(options, files)
    projects = [root for root in roots if workspaces.of(root).project.root == root]
    chosen = Targets(present(targets), options.pattern).find(workspaces, Report())
    if not (paths := present([*projects, *targets])):
        return Side([], set(), [])
    compilation = compile_paths(paths, replace(options, pattern=None), files)
    reports = (compilation.report, *(each.report for each in compilation.workspaces))
    faults = [
        each for report in reports for each in report.diagnostics if each.is_error and each.rule.name != "no-specs"
    ]
    places = set(map(files.real, chosen))
    return Side(compilation.specs, {spec.path for spec in compilation.specs if files.real(spec.path) in places}, faults)
