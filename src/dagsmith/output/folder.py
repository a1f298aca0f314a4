"""Writes generated files to the output folder, without ever replacing a file that is somebody else's.

The folder's manifest records where each file came from. `Planner` compares the new files with the manifest and the
disk, and then makes the changes.
"""

import hashlib
import json
import os
import stat
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import Protocol

from msgspec import Struct, field
from msgspec.structs import replace

from dagsmith.diagnostics import Report, Severity, Span, rule
from dagsmith.diagnostics.suggest import listed
from dagsmith.diagnostics.text import shown_path
from dagsmith.model.dag import COPIES_FOLDER
from dagsmith.syntax.files import absolute, contents, real, refuse_special, relative

MANIFEST_FILE = ".dagsmith-manifest.json"
MANIFEST_VERSION = 1
IGNORE_FILE = ".airflowignore"
STAGED_FILES = ".dagsmith-*.tmp"  # names that Airflow does not parse

OUTPUT_CONFLICT = rule.error(
    "output-conflict",
    """`generate` replaces a file only if the output folder's manifest says that it wrote that file, as it is now,
    from the same spec and for the same environment. Anything else may be somebody's work, or what production runs.
    `--force` overwrites it.""",
)
OUTPUT_FAILED = rule.error(
    "output-failed",
    """The output folder or its manifest could not be read or written. Each DAG there is either the old one with its
    old files or the new one with its new files, and the next run finishes the work.""",
)

NAME_THE_PROJECT = "set `name` in dagsmith.yaml, so that DagSmith can tell this project's DAGs from others"


class Record(Struct, frozen=True):
    """What the manifest says about one file."""

    spec: str  # relative to the output folder
    dag_id: str
    digests: tuple[str, ...]  # old and new during a write, so that the file is still ours after an interruption
    envs: tuple[str, ...]  # each environment that generated these bytes; "" stands for no `--env`
    project: str = ""  # its name, if it has one

    def may_be_from(self, project: str) -> bool:
        return self.project in ("", project)


Manifest = dict[str, Record]
"""A record for each generated file, keyed by its path in the output folder."""


def digest(content: bytes) -> str:
    """Return a digest that stays the same when Git changes the line endings."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n") if b"\r" in content else content).hexdigest()[:32]


def read_manifest(folder: Path) -> Manifest:
    """Return the folder's manifest, or an empty one. Raises ValueError if there is one that cannot be used."""
    try:
        refuse_special(folder / MANIFEST_FILE)
        document = json.loads((folder / MANIFEST_FILE).read_bytes())
        if document["version"] > MANIFEST_VERSION:
            raise ValueError("a newer DagSmith wrote it")
        return {_checked_path(path): _record(**fields) for path, fields in document["files"].items()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (KeyError, TypeError, AttributeError, RecursionError, UnicodeError, json.JSONDecodeError) as problem:
        raise ValueError("it is damaged, perhaps by a merge") from problem


def _record(spec: object, dag_id: object, digests: list[object], env: object = "", project: object = "") -> Record:
    envs = env if isinstance(env, list) and env else [env]
    return Record(str(spec), str(dag_id), tuple(map(str, digests)), tuple(map(str, envs)), str(project))


def _checked_path(path: str) -> str:
    parts = set(path.split("/")) - {"", "."}
    if not parts or path.startswith("/") or ".." in parts or "\0" in path or "\\" in path:
        raise ValueError(f"it lists a path outside the folder, {path!r}")
    return path


@lru_cache(maxsize=8192)  # a write makes two manifests that differ in few lines
def _line(path: str, record: Record) -> str:
    env = record.envs if len(record.envs) > 1 else record.envs[0]
    optional = {name: value for name, value in (("env", env), ("project", record.project)) if value}
    fields = {"spec": record.spec, "dag_id": record.dag_id, "digests": record.digests, **optional}
    return f"    {json.dumps(path)}: {json.dumps(fields)}"


def manifest_bytes(manifest: Manifest) -> bytes:
    """Return the manifest as JSON with one line for each file, so that changes to different DAGs merge."""
    files = ",\n".join(_line(path, manifest[path]) for path in sorted(manifest))
    return f'{{\n  "version": {MANIFEST_VERSION},\n  "files": {{\n{files}\n  }}\n}}\n'.encode()


class DagFiles(Struct, frozen=True):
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


class Modules(Struct, frozen=True):
    """The files of one project's `python_path`. Its DAGs share them, so their records have no DAG id."""

    project_file: Path
    project: str
    files: Mapping[str, bytes]  # by path in the output folder
    may_prune: bool  # false if a DAG that this run did not write may need an old module
    misfit: Path | None = None  # a spec that does not fit these modules, so that its old DAG may not either
    plugins: Collection[str] = ()  # the names in `plugins`, which Airflow imports without the output folder


class Plan(Struct):
    """What a run will write to and remove from one output folder, and the manifest before and after."""

    folder: Path
    before: Manifest
    after: Manifest
    writes: dict[str, bytes] = field(default_factory=dict)
    unchanged: list[str] = field(default_factory=list)
    superseded: list[str] = field(default_factory=list)  # copies that only an earlier version of a DAG used
    leftovers: list[str] = field(default_factory=list)  # the files of DAGs that are no longer made
    kept: dict[str, str] = field(default_factory=dict)  # DAG files that only look left over, each with the reason


class Leftover(Struct, frozen=True):
    """A DAG in the manifest that this run was expected to generate, and did not."""

    reason_to_keep: str = ""  # empty if it can be pruned
    other_envs: tuple[str, ...] = ()  # the other environments that still generate it


class Run(Protocol):
    """What the planner needs to know about the specs that the manifest names. `driver.generate` implements it."""

    def has_compiled(self, spec: Path) -> bool: ...

    def owns_folder_alone(self, spec: Path) -> bool: ...

    def leftover(self, spec: Path, record: Record) -> Leftover | None: ...


class _Obstacle(Struct, frozen=True):
    """The reason why a DAG cannot be written."""

    path: str
    problem: str
    advice: str
    stops_all: bool = False  # the folder is another environment's, so a new DAG does not belong there either


class Planner(Struct, frozen=True, dict=True):
    folder: Path
    report: Report
    force: bool
    run: Run
    modules: Sequence[Modules] = ()
    _relative_folders: dict[str, str] = field(default_factory=dict)  # from the output folder to each folder of specs

    def write(self, generated: Sequence[DagFiles], *, prune: bool) -> Plan:
        """Make a plan and carry it out. A folder that would stay empty is not created."""
        if not generated and not self.folder.exists():
            return replace(self, modules=()).plan(generated)
        with _locked(self.folder):
            plan = self.plan(generated)
            _carry_out(plan, prune=prune)
        return plan

    def report_failure(self, problem: OSError) -> None:
        reason = "it is not a folder" if isinstance(problem, FileExistsError) else problem.strerror or str(problem)
        advice = "fix that and run again; each DAG there still has the files that belong to it"
        place = Path(problem.filename2 or problem.filename or self.folder)
        place = self.folder if place.match(STAGED_FILES) else place
        self.report.add(OUTPUT_FAILED, None, f"cannot write to {shown_path(place)}: {reason}", advice)

    def plan(self, generated: Sequence[DagFiles]) -> Plan:
        before = self._manifest()
        plan = Plan(self.folder, before, self._with_moved_specs(before, generated))
        by_dag: dict[str, Manifest] = defaultdict(dict)
        for path, record in plan.after.items():
            by_dag[record.dag_id][path] = record
        by_dag.pop("", None)
        taken = {path for each in generated for path in each.files}
        if not all(self._plan_modules(each, taken, plan) for each in self.modules):
            return Plan(self.folder, before, before)  # the new DAGs would run with the wrong code
        obstacles = [each for new in generated if (each := self._plan_dag(new, by_dag.pop(new.dag_id, {}), plan))]
        if any(each.stops_all for each in obstacles):
            return Plan(self.folder, before, before)
        for dag_id, records in by_dag.items():
            self._plan_leftover(f"{dag_id}.py", records, plan, has_conflicts=bool(obstacles))
        if obstacles or plan.kept:  # an old DAG stays, and may import an old module
            plan.leftovers = [path for path in plan.leftovers if plan.after[path].dag_id]
        self._keep_imported_packages(plan)
        return plan

    def _keep_imported_packages(self, plan: Plan) -> None:
        """Keep the old modules while a file that stays imports a package that has left `python_path` altogether.

        The checks cannot tell such a package from an installed one. Only the manifest shows that it was the team's.
        """
        old = {path for path in plan.leftovers if not plan.after[path].dag_id}
        if not old:
            return
        from dagsmith.python.imports import packages_needed

        staying = sorted(path for path in plan.after.keys() - plan.leftovers if path.endswith(".py"))
        gone = {_package_of(path) for path in old if path.endswith(".py")}
        gone -= {_package_of(path) for path in staying if not plan.after[path].dag_id}
        gone -= {_package_of(name) for each in self.modules for name in each.plugins}
        users: dict[str, list[str]] = defaultdict(list)
        for path in staying if gone else ():
            for name in gone & packages_needed(plan.writes.get(path) or self._content(path) or b""):
                users[name].append(shown_path(self.folder / path))
        for name, paths in sorted(users.items()):
            message = f"`{name}` is no longer in `python_path`, but is still imported by {listed(paths, 'and')}"
            if self.force:
                advice = "once its copy is pruned, it must be installed wherever Airflow runs"
                self.report.add(OUTPUT_CONFLICT, None, message, advice, severity=Severity.WARNING)
                continue
            advice = "restore it, or use its new name; if Airflow now has it installed, run once with --prune --force"
            self.report.add(OUTPUT_CONFLICT, None, f"{message}, so its deployed copy is kept", advice)
            plan.leftovers = [path for path in plan.leftovers if path not in old]

    def _plan_modules(self, modules: Modules, taken: set[str], plan: Plan) -> bool:
        """Plan a project's Python, or report why it cannot be written. `taken` are the paths of this run's DAGs."""
        spec = self._recorded_path(modules.project_file)
        ours = {
            path: record
            for path, record in plan.after.items()
            if not record.dag_id and record.may_be_from(modules.project) and (record.project or record.spec == spec)
        }
        for path, content in modules.files.items():
            old, record = self._content(path), ours.get(path)
            is_same = old is not None and digest(old) == digest(content)
            is_as_written = old is not None and record is not None and digest(old) in record.digests
            is_foreign = not (is_same or is_as_written) and os.path.lexists(self.folder / path)
            if is_foreign and PurePosixPath(path).name == IGNORE_FILE:
                self._keep_ignore_file(path, content, old or b"")
                plan.after.pop(path, None)
                continue
            if is_same and not record and path in plan.after and path not in taken:
                continue  # another project deploys the same file
            if obstacle := self._module_obstacle(modules, path, taken, plan, is_foreign, is_same):
                message = f"{shown_path(self.folder / obstacle.path)} {obstacle.problem}, so nothing was written"
                self.report.add(OUTPUT_CONFLICT, None, message, obstacle.advice)
                return False
            plan.after[path] = Record(spec, "", (digest(content),), ("",), modules.project)
            if is_same:
                plan.unchanged.append(path)
            else:
                plan.writes[path] = content
        for path in sorted(ours.keys() - modules.files.keys()):
            if not self._is_as_written(path, ours[path]):  # gone, or now somebody else's
                del plan.after[path]
            elif modules.may_prune and path not in taken:
                plan.leftovers.append(path)
        return True

    def _module_obstacle(
        self, modules: Modules, path: str, taken: set[str], plan: Plan, is_foreign: bool, is_same: bool
    ) -> _Obstacle | None:
        if path in taken or plan.writes.get(path, modules.files[path]) != modules.files[path]:
            return _Obstacle(path, "would be written twice, once from `python_path`", "rename that module")
        if (blocked := self._blocked([path])) or self.force:
            return blocked
        if is_foreign:
            problem = "was edited, or is not this project's" if path in plan.before else "was not generated here"
            return _Obstacle(path, problem, "move what you need of it into `python_path`; --force overwrites it")
        if modules.misfit and not is_same and path in plan.before and path.endswith(".py"):
            problem = f"has changed, and {shown_path(modules.misfit)} does not fit the new code"
            return _Obstacle(path, problem, "correct that spec, or deploy the code anyway with --force")
        if path.endswith(f"/{IGNORE_FILE}") and not is_same:
            inside = (relative(each, self.folder) for each in sorted((self.folder / path).parent.rglob("*.py")))
            if other := next((each for each in inside if each not in modules.files and each not in plan.before), None):
                problem = "is in a package of `python_path`, where Airflow would no longer look for DAGs"
                return _Obstacle(other, problem, "move the file away, or rename the package; --force goes ahead")
        return None

    def _keep_ignore_file(self, path: str, wanted: bytes, present: bytes) -> None:
        """Leave somebody's own `.airflowignore` as it is, and say which lines it lacks."""
        lines = [line for line in wanted.decode().splitlines() if not line.startswith("#")]
        if lacking := [line for line in lines if line.encode() not in present.splitlines()]:
            message = f"{shown_path(self.folder / path)} is your own, and may let Airflow parse your modules as DAGs"
            advice = f"add the lines {listed(lacking, 'and', most=len(lacking))}"
            self.report.add(OUTPUT_CONFLICT, None, message, advice, severity=Severity.WARNING)

    def _plan_leftover(self, module: str, records: Manifest, plan: Plan, *, has_conflicts: bool) -> None:
        """Decide whether a DAG that this run did not make is left over. Its copies stay or go with it."""
        record = records.get(module) or next(iter(records.values()))
        leftover = self.run.leftover(self._spec_path(record), record)
        if leftover is None:
            return
        exists = os.path.lexists(self.folder / module)
        reason = leftover.reason_to_keep or (has_conflicts and "this run has conflicts; resolve them first")
        if exists and reason:
            plan.kept[module] = reason
        elif exists and leftover.other_envs:
            plan.after |= {path: replace(each, envs=leftover.other_envs) for path, each in records.items()}
        else:
            is_taken_over = exists and not self._is_as_written(module, record)
            for path, each in records.items():
                if not is_taken_over and self._is_as_written(path, each):
                    plan.leftovers.append(path)
                else:  # gone, or now somebody else's
                    del plan.after[path]

    def _with_moved_specs(self, before: Manifest, generated: Sequence[DagFiles]) -> Manifest:
        """Follow a renamed folder of specs. The records of its deleted specs move too, so they can be pruned."""
        moves: dict[tuple[str, str], str] = {}
        for dag_files in generated:
            record = before.get(dag_files.module)
            now = self._recorded_path(dag_files.spec)
            if record and record.may_be_from(dag_files.project) and record.spec != now:
                old, new = PurePosixPath(record.spec), PurePosixPath(now)
                while old.name == new.name and is_gone(absolute(self._real_folder / (old := old.parent))):
                    moves[dag_files.project, f"{old}/"] = f"{(new := new.parent)}/"
        moved = dict(before)
        for (project, old_start), new_start in moves.items():
            for path, record in before.items():
                if record.may_be_from(project) and record.spec.startswith(old_start):
                    moved[path] = replace(record, spec=new_start + record.spec.removeprefix(old_start))
        return moved

    @cached_property
    def _real_folder(self) -> Path:
        return real(self.folder)

    def _recorded_path(self, spec: Path) -> str:
        """Return a spec's path as the manifest records it, relative to the output folder."""
        folder, _, name = spec.as_posix().rpartition("/")
        if folder not in self._relative_folders:
            self._relative_folders[folder] = relative(real(spec.parent), self._real_folder)
        return f"{self._relative_folders[folder]}/{name}".removeprefix("./")

    def _manifest(self) -> Manifest:
        try:
            return read_manifest(self.folder)
        except ValueError as problem:
            if self.force:
                return {}
            raise OSError(f"cannot use {MANIFEST_FILE}: {problem}; restore it, or start anew with --force") from problem

    def _plan_dag(self, dag_files: DagFiles, records: Manifest, plan: Plan) -> _Obstacle | None:
        """Plan the files of one DAG, or report why they cannot be written. `records` are its previous files."""
        present = {path: self._content(path) for path in {**records, **dag_files.files}}
        same = {
            path
            for path, content in dag_files.files.items()
            if (old := present[path]) is not None and (old == content or digest(old) == digest(content))
        }
        earlier = plan.before.get(dag_files.module) if present[dag_files.module] is not None else None
        obstacle = self._blocked(path for path in dag_files.files if present[path] is None)
        if earlier and not (obstacle or self.force):
            obstacle = self._other_owner(dag_files, earlier, dag_files.module in same)
        if not (obstacle or self.force):
            obstacle = self._hand_written(dag_files, records, present, same)
        if obstacle:
            message = f"{shown_path(self.folder / obstacle.path)} {obstacle.problem}"
            self.report.add(OUTPUT_CONFLICT, dag_files.span, message, obstacle.advice)
            return obstacle
        spec = self._recorded_path(dag_files.spec)
        envs = tuple(sorted({dag_files.env, *(earlier.envs if earlier and not self.force else ())}))
        for path, content in dag_files.files.items():
            plan.after[path] = Record(spec, dag_files.dag_id, (digest(content),), envs, dag_files.project)
            if path in same:
                plan.unchanged.append(path)
            else:
                plan.writes[path] = content
        for path in (each for each in records if each not in dag_files.files):
            if present[path] is not None and dbt_copy_of(path):
                plan.leftovers.append(path)  # dbt may still be reading it, for as long as its task runs
                continue
            del plan.after[path]
            if present[path] is not None:
                plan.superseded.append(path)
        return None

    def _blocked(self, paths: Iterable[str]) -> _Obstacle | None:
        """Return an obstacle that even `--force` does not overcome."""
        for path in paths:
            if not self._is_inside(path):
                return _Obstacle(path, "is behind a link that leads out of the output folder", "remove the link")
            if (self.folder / path).is_dir() and not (self.folder / path).is_symlink():
                return _Obstacle(path, "is a folder", "move it away, or rename the DAG")
        return None

    def _other_owner(self, dag_files: DagFiles, record: Record, is_same: bool) -> _Obstacle | None:
        """Return an obstacle if the existing DAG file came from another project, spec or environment."""
        path = dag_files.module
        if not record.may_be_from(dag_files.project):
            advice = "rename the DAG, or overwrite it with --force"
            return _Obstacle(path, f"belongs to the project `{record.project}`", advice)
        spec = dag_files.spec if record.spec == self._recorded_path(dag_files.spec) else self._spec_path(record)
        if spec is not dag_files.spec and real(spec) != real(dag_files.spec) and not self.run.has_compiled(spec):
            problem = f"was generated from {shown_path(spec)}"
            if spec.exists():
                return _Obstacle(path, problem, "rename one of the DAGs, or overwrite it with --force")
            is_renamed = spec.name != dag_files.spec.name
            if is_renamed and not record.project and not self.run.owns_folder_alone(dag_files.spec):
                advice = f"if you renamed that spec, generate once with --force; also {NAME_THE_PROJECT}"
                return _Obstacle(path, f"{problem}, which may be another project's spec", advice)
        if not is_same and (others := [env for env in record.envs if env != dag_files.env]):
            advice = (
                "give each environment its own `output_dir` in dagsmith.yaml, or its own folder with -o; "
                "to switch this folder to another environment, generate once with --force"
            )
            then, now = describe_envs(others), describe_envs([dag_files.env])
            problem = f"was generated {then}, and this run was started {now}"
            return _Obstacle(path, f"{problem}, so nothing is written to this folder", advice, stops_all=True)
        return None

    def _hand_written(
        self, dag_files: DagFiles, records: Manifest, present: Mapping[str, bytes | None], same: set[str]
    ) -> _Obstacle | None:
        """Return an obstacle if somebody wrote or edited one of the files.

        An edit to an old copy of an SQL file counts too, because the new DAG would run without it.
        """
        for path, content in present.items():
            record = records.get(path)
            if path in same or (record and content is not None and digest(content) in record.digests):
                continue
            if content is None and not (path in dag_files.files and os.path.lexists(self.folder / path)):
                continue
            if record:
                advice = "move the edit into the spec or the file that it names, then overwrite it with --force"
                return _Obstacle(path, "was edited after it was generated", advice)
            advice = "rename the DAG or move the file away; --force overwrites it"
            return _Obstacle(path, "exists, and was not generated here", advice)
        return None

    def _is_as_written(self, path: str, record: Record) -> bool:
        content = self._content(path)
        return content is not None and digest(content) in record.digests

    def _spec_path(self, record: Record) -> Path:
        return absolute(self._real_folder / record.spec)

    def _is_inside(self, path: str) -> bool:
        return "/" not in path or real((self.folder / path).parent).is_relative_to(self._real_folder)

    def _content(self, path: str) -> bytes | None:
        """Return a file's bytes, or None for anything but a plain file inside the folder."""
        target = f"{self.folder}/{path}"  # making a Path takes longer than reading the file
        try:
            is_plain = stat.S_ISREG(os.lstat(target).st_mode)
        except (OSError, ValueError):  # writing there reports what is wrong
            return None
        return contents(target) if is_plain and self._is_inside(path) else None


def dbt_copy_of(path: str) -> str:
    """Return the copy of a dbt project that a path of the output folder is in, or ""."""
    parts = path.split("/", 3)
    return "/".join(parts[:3]) if len(parts) > 3 and parts[0] == COPIES_FOLDER and parts[2].startswith("dbt-") else ""


def _package_of(path: str) -> str:
    return path.partition("/")[0].removesuffix(".py")


def describe_envs(envs: Sequence[str]) -> str:
    return " and ".join(f"with `--env {env}`" if env else "with no `--env`" for env in envs)


def is_gone(path: Path) -> bool:
    """Return whether the path does not exist. A path that merely cannot be reached is not gone."""
    try:
        path.lstat()
    except (OSError, ValueError) as problem:
        return isinstance(problem, FileNotFoundError | NotADirectoryError)
    return False


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Make two runs on one folder take turns. This does nothing on Windows, which cannot lock a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network and bucket mounts have no locks either
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def _carry_out(plan: Plan, *, prune: bool) -> None:
    """Make the changes of a plan, in an order that is safe while a scheduler reads the folder.

    All new content is on disk before the first file is replaced, so a full disk changes nothing. A changed SQL or
    script file gets a new name, so replacing the DAG file is the one step that switches a DAG to its new files. The new
    files are put in place before that step, and the old ones are removed after it.
    """
    removed = {*plan.superseded, *(plan.leftovers if prune else ())}
    final = {path: record for path, record in plan.after.items() if path not in removed}
    # While the files change, the manifest accepts the old and the new content, and each file keeps its old owner.
    interim = plan.after | plan.before
    for path in plan.writes.keys() & plan.before.keys():
        digests = dict.fromkeys((*plan.before[path].digests, *plan.after[path].digests))
        interim[path] = replace(interim[path], digests=tuple(digests))
    copies_first = sorted(plan.writes.items(), key=lambda write: "/" not in write[0])
    steps = [(MANIFEST_FILE, manifest_bytes(interim)), *copies_first] if plan.writes else []
    last = [(MANIFEST_FILE, manifest_bytes(final))] if final != (interim if steps else plan.before) else []
    _discard_staged(plan.folder)
    try:
        staged = [_stage(plan.folder, number, *step) for number, step in enumerate(steps + last)]
        for source, target in staged[: len(steps)]:
            if target.parent != plan.folder:
                target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
        for path in sorted(removed, key=lambda path: "/" in path):
            (plan.folder / path).unlink(missing_ok=True)
        _remove_empty_folders(plan.folder, interim.keys() - final.keys())
        for source, target in staged[len(steps) :]:
            source.replace(target)
    except BaseException:
        with suppress(OSError):  # the first failure is the one to report
            _discard_staged(plan.folder)
        raise


def _stage(folder: Path, number: int, path: str, content: bytes) -> tuple[Path, Path]:
    source, target = folder / STAGED_FILES.replace("*", str(number)), folder / path
    with source.open("xb") as stream:
        stream.write(content)
    return source, target


def _discard_staged(folder: Path) -> None:
    for path in folder.glob(STAGED_FILES):
        path.unlink(missing_ok=True)


def _remove_empty_folders(folder: Path, above: Iterable[str]) -> None:
    parents = {folder / parent for path in above for parent in Path(path).parents[:-1]}
    for parent in sorted(parents, reverse=True):
        if real(parent).is_relative_to(real(folder)):
            with suppress(OSError):  # it is not empty
                parent.rmdir()
