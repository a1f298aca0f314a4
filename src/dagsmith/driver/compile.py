"""Specs to DAGs and diagnostics."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from dagsmith.build.dag import build_dag
from dagsmith.build.template_files import Places
from dagsmith.checks import check_dag, check_project
from dagsmith.diagnostics import Diagnostic, Report
from dagsmith.diagnostics.diagnostic import in_reading_order
from dagsmith.driver.discovery import Targets
from dagsmith.driver.options import Options
from dagsmith.expand.spec import expand_spec
from dagsmith.model.dag import Dag
from dagsmith.model.summary import Summary
from dagsmith.registry.catalog import shipped_catalog
from dagsmith.registry.classes import Registry, extra_registries
from dagsmith.registry.registry_file import CLASSES_KEY, LABELS_KEY
from dagsmith.registry.targets import TARGETS
from dagsmith.schemas.bigquery.labels import check_finops_labels
from dagsmith.source.files import Files, absolute
from dagsmith.source.limits import TooLarge
from dagsmith.source.nodes import Mapping
from dagsmith.source.parse import parse


@dataclass
class CompiledSpec:
    places: Places
    report: Report = field(default_factory=Report)
    text: str = ""
    expanded: list[Mapping] = field(default_factory=list)
    dags: list[Dag] = field(default_factory=list)  # with placeholders, unless the spec is sound

    @property
    def path(self) -> Path:
        return self.places.spec

    @property
    def sound(self) -> bool:
        return not self.report.failed


@dataclass(frozen=True)
class Compilation:
    targets: Targets
    output_dir: Path
    specs: list[CompiledSpec]
    report: Report  # what belongs to no one spec
    complete: bool = True  # every spec among the targets was compiled

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        reports = (self.report, *(spec.report for spec in self.specs))
        return in_reading_order(each for report in reports for each in report.diagnostics)

    @property
    def dags(self) -> list[Dag]:
        """Those of the specs that have no error."""
        return [dag for spec in self.specs if spec.sound for dag in spec.dags]

    @property
    def ok(self) -> bool:
        return not any(diagnostic.is_error for diagnostic in self.diagnostics)


def load_registry(options: Options, files: Files, report: Report) -> Registry:
    target = TARGETS[options.airflow or 3]
    registry = Registry.load(target, shipped_catalog(target.major), extra_registries(), files, report)
    check_finops_labels(registry, report)
    return registry


def compile_paths(
    paths: Iterable[str | Path], options: Options | None = None, files: Files | None = None
) -> Compilation:
    """Compiles the specs among the given files and folders. Writes nothing, and raises for no input."""
    options, files, report = options or Options(), files or Files(), Report()
    targets = Targets(tuple(map(absolute, paths)), options.pattern)
    output = absolute(options.output_dir or "dags")
    registry = load_registry(options, files, report)
    if report.failed:
        return Compilation(targets, output, [], report, complete=False)
    found = targets.find(extra_registries(), files, report)
    specs: list[CompiledSpec] = []
    for path in found:
        if spec := _compile_spec(Places(path, output), registry, files):
            specs.append(spec)
            if options.fail_fast and not spec.sound:
                break
    owners = {Summary.of(dag): spec.report for spec in specs for dag in spec.dags if dag.id}
    check_project(list(owners), owners.__getitem__)
    return Compilation(
        targets, output, specs, report, complete=not options.fail_fast or all(each.sound for each in specs)
    )


def _compile_spec(places: Places, registry: Registry, files: Files) -> CompiledSpec | None:
    """None for a registry that lies among the specs."""
    spec = CompiledSpec(places)
    file = files.read(places.spec, spec.report)
    if file is None:
        return spec
    spec.text = file.text
    root = parse(file, spec.report)
    if isinstance(root, Mapping) and root.entries and root.entries.keys() <= {CLASSES_KEY, LABELS_KEY}:
        return None
    try:
        spec.expanded = expand_spec(root, spec.report)
        for expanded in spec.expanded:
            spec.dags.append(build_dag(expanded, places, registry, files, spec.report))
            check_dag(spec.dags[-1], spec.report)
    except TooLarge as problem:
        problem.report_to(spec.report)
    return spec
