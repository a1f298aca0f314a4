"""Compare a git revision with the working tree.

Whole projects are compiled, so that a spec that was moved is not taken for a new one.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from dagsmith.diagnostics import Diagnostic, Report
from dagsmith.diagnostics.diagnostic import in_reading_order
from dagsmith.diagnostics.suggest import closest, listed
from dagsmith.diagnostics.text import shown_path
from dagsmith.driver.compile import compile_paths
from dagsmith.driver.discovery import NO_SPECS, Targets
from dagsmith.driver.options import Options
from dagsmith.driver.spec import CompiledSpec
from dagsmith.driver.workspace import Workspace, Workspaces
from dagsmith.expand.project import PROJECT_FILES
from dagsmith.model.dag import Dag
from dagsmith.preview.diff.changes import Change, Pair, contents_of, renamed_dags
from dagsmith.preview.diff.code import Code, CodePair
from dagsmith.preview.diff.git import Repository, Revision
from dagsmith.preview.diff.hazards import Hazard, Neighbours, of_catchup, of_renaming
from dagsmith.preview.diff.tables import TableChanges
from dagsmith.preview.lineage.flow import Flow
from dagsmith.syntax.files import Files, absolute


class Obstacle(NamedTuple):
    """An error that keeps specs from being compared."""

    at_revision: bool
    error: Diagnostic
    specs: list[str]


class Comparison(Struct):
    """What `diff` found. DAGs are named by their ids, with the project's folder where two projects share an id."""

    added: dict[str, Dag] = field(default_factory=dict)
    removed: dict[str, Dag] = field(default_factory=dict)
    changed: dict[str, list[Change]] = field(default_factory=dict)
    unchanged: int = 0
    contents: dict[str, list[Change]] = field(default_factory=dict)  # the tasks and edges of each added DAG
    hazards: dict[Hazard, list[str]] = field(default_factory=lambda: defaultdict(list))
    obstacles: list[Obstacle] = field(default_factory=list)
    errors: list[Diagnostic] = field(default_factory=list)  # in the working tree, or on the command line
    found_specs: bool = True
    is_behind: bool = False  # the revision has commits that HEAD lacks
    estimated: Sequence[str] = ()  # the DAGs whose dbt manifest is not in the revision


def compare(revision: str, targets: Sequence[Path], options: Options) -> Comparison:
    """Raise `GitError` if the repository or the revision cannot be read."""
    paths, disk = list(map(absolute, targets)), Files()
    repository = Repository.around(paths[0] if paths else Path.cwd())
    commit = repository.commit(revision)
    with closing(Revision(repository, commit)) as files:
        if errors := _missing(paths, files, disk):
            return Comparison(errors=errors, found_specs=False)
        old, new = _compile_sides(paths, options, files, disk)
        comparison = _compare_sides(old, new)
    if not (old.chosen or new.chosen or new.faults):
        report, message = Report(), "no target was given, and neither side has a project with specs here"
        if paths:
            message = f"neither side has a spec in {listed(map(shown_path, paths))}"
        report.add(NO_SPECS, None, message, "name a spec or a folder of specs")
        return Comparison(errors=report.diagnostics, found_specs=False)
    dags = (dag for dag, spec in old.spec_of.items() if spec.path in old.chosen)
    comparison.estimated = [dag.id for dag in dags if any(g.dbt and g.dbt.is_estimate for g in dag.groups.values())]
    return replace(comparison, is_behind=repository.merge_base(commit) not in (commit, None))


def _missing(paths: list[Path], *sides: Files) -> list[Diagnostic]:
    report = Report()
    for path in (path for path in paths if not any(each.is_file(path) or each.is_folder(path) for each in sides)):
        meant = closest(path.name, [name for each in sides for name in each.names_in(path.parent)])
        advice = f"did you mean `{shown_path(path.parent / meant)}`?" if meant else "name a spec or a folder of specs"
        report.add(NO_SPECS, None, f"`{shown_path(path)}` exists on neither side", advice)
    return report.diagnostics


class _Side(Struct, frozen=True, dict=True):
    """The compiled specs of the revision, or of the working tree."""

    at_revision: bool
    specs: list[CompiledSpec] = []
    chosen: set[Path] = set()  # the specs among the targets
    faults: list[Diagnostic] = []  # errors that may have hidden any spec

    @cached_property
    def broken(self) -> list[CompiledSpec]:
        return [spec for spec in self.specs if not spec.is_valid]

    @cached_property
    def in_the_way(self) -> list[CompiledSpec]:
        """The broken specs to report: those among the targets, and those that `may_hide` adds."""
        return [spec for spec in self.broken if spec.path in self.chosen]

    @cached_property
    def spec_of(self) -> dict[Dag, CompiledSpec]:
        """The DAGs that can be compared, because their specs have no errors."""
        return {dag: spec for spec in self.specs if spec.is_valid for dag in spec.dags}

    def named_dags(self, shared_ids: set[str]) -> dict[str, Dag]:
        named = {}
        for dag, spec in self.spec_of.items():
            home = shown_path(spec.workspace.project.root or spec.path.parent)
            named[f"{dag.id} ({home})" if dag.id in shared_ids else dag.id] = dag
        return named

    def may_hide(self, dag: Dag, other: "_Side") -> bool:
        """Return whether an error may be why this side lacks a DAG of the other. Note the specs that might make it."""
        there = {spec.path for spec in other.specs}
        suspects = [
            spec
            for spec in self.broken
            if spec.path == dag.spec
            or any(each.id == dag.id for each in spec.dags)
            or (spec.path not in there and not (spec.dags and all(each.id for each in spec.dags)))
        ]
        self.in_the_way.extend(suspects)
        return bool(suspects or self.faults)

    def obstacles(self) -> list[Obstacle]:
        """Return the first error of each spec in the way. An error that many specs share is listed once."""
        found: dict[object, Obstacle] = {}
        firsts = [(_errors_of(spec)[0], [shown_path(spec.path)]) for spec in dict.fromkeys(self.in_the_way)]
        for error, specs in (*firsts, *((each, []) for each in self.faults[:1])):
            key = error.rule.name, error.span and (error.span.file.path, error.span.start)
            found.setdefault(key, Obstacle(self.at_revision, error, [])).specs.extend(specs)
        return list(found.values())


def _errors_of(spec: CompiledSpec) -> list[Diagnostic]:
    found = (*spec.workspace.report.diagnostics, *spec.report.diagnostics)
    return in_reading_order(each for each in found if each.is_error)


def _compile_sides(targets: Sequence[Path], options: Options, old: Files, new: Files) -> tuple[_Side, _Side]:
    """Compile the targets' projects on both sides. With no target, take the working folder's project."""
    folders = [*targets] or [Path.cwd()]
    found = (Workspaces(options, files).nearest(each, PROJECT_FILES) for files in (old, new) for each in folders)
    roots = list(dict.fromkeys(each.parent for each in found if each))
    return _compile(targets or roots, roots, options, old), _compile(targets or roots, roots, options, new)


def _compile(targets: Sequence[Path], roots: list[Path], options: Options, files: Files) -> _Side:
    def present(paths: Sequence[Path]) -> tuple[Path, ...]:
        return tuple(path for path in paths if files.is_file(path) or files.is_folder(path))

    workspaces, at_revision = Workspaces(options, files), isinstance(files, Revision)
    projects = [root for root in roots if workspaces.of(root).project.root == root]
    places = set(map(files.real, Targets(present(targets), options.pattern).find(workspaces, Report())))
    if not (paths := present([*projects, *targets])):
        return _Side(at_revision)
    compilation = compile_paths(paths, replace(options, pattern=None, hints=False), files)
    reports = (compilation.report, *(each.report for each in compilation.workspaces))
    faults = [each for report in reports for each in report.diagnostics if each.is_error and each.rule is not NO_SPECS]
    chosen = {spec.path for spec in compilation.specs if files.real(spec.path) in places}
    return _Side(at_revision, compilation.specs, chosen, faults)


def _compare_sides(old: _Side, new: _Side) -> Comparison:
    result = Comparison()
    uses = (Counter(dag.id for dag in side.spec_of) for side in (old, new))
    shared_ids = {id for counts in uses for id, number in counts.items() if number > 1}
    neighbours: dict[Path | None, Neighbours] = {}

    def around(spec: CompiledSpec) -> Neighbours:
        root = spec.workspace.project.root
        if root not in neighbours:
            dags = [dag for each in new.specs if _deploy_together(each.workspace, spec.workspace) for dag in each.dags]
            neighbours[root] = Neighbours(dags)
        return neighbours[root]

    @cache
    def tables_in(workspace: Workspace) -> TableChanges:
        unreadable = {spec.path for spec in new.broken if not spec.dags}  # take these to be as they were
        now = [*new.specs, *(spec for spec in old.specs if spec.path in unreadable)]
        sides = ([spec for spec in specs if _deploy_together(spec.workspace, workspace)] for specs in (old.specs, now))
        return TableChanges(*(Flow(dag for spec in specs for dag in spec.summaries) for specs in sides))

    @cache
    def code_of(workspace: Workspace) -> Code:
        return Code(workspace.code, workspace.output_dir)

    def record(name: str, before: Dag | None, after: Dag | None) -> Iterator[Hazard]:
        if before and after:
            pair = Pair(before, after)
            code = CodePair(pair, code_of(old.spec_of[before].workspace), code_of(new.spec_of[after].workspace))
            yield from code.hazards()
            if changes := [*pair.changes(), *code.changes()]:
                result.changed[name] = changes
                yield from around(new.spec_of[after]).of_change(pair)
                yield from tables_in(new.spec_of[after].workspace).hazards(before, after, pair.renamed)
            else:
                result.unchanged += 1
        elif before and not new.may_hide(before, old):
            result.removed[name] = before
            yield from around(old.spec_of[before]).of_removal(before)
            yield from tables_in(old.spec_of[before].workspace).hazards(before, None, {})
        elif after and not old.may_hide(after, new):
            result.added[name] = after
            result.contents[name] = list(contents_of(after))
            yield from of_catchup(None, after)

    old_dags, new_dags = old.named_dags(shared_ids), new.named_dags(shared_ids)
    for name in sorted(old_dags | new_dags):
        before, after = old_dags.get(name), new_dags.get(name)
        if (before and old.spec_of[before].path in old.chosen) or (after and new.spec_of[after].path in new.chosen):
            for hazard in dict.fromkeys(record(name, before, after)):
                result.hazards[hazard].append(name)
    for former, name in renamed_dags(result.removed, result.added).items():  # show only what differs
        result.hazards[of_renaming(result.added[name])].append(former)
        result.contents[name] = list(Pair(result.removed[former], result.added[name]).changes())
    result.obstacles = [*new.obstacles(), *old.obstacles()]
    errors = (*new.faults, *(each for spec in new.in_the_way for each in _errors_of(spec)))
    result.errors = in_reading_order(errors)
    return result


def _deploy_together(ours: Workspace, theirs: Workspace) -> bool:
    return ours.project.root == theirs.project.root or ours.output_dir == theirs.output_dir
