"""Collects the files of a dbt project that go into the output folder with its DAG.

Only the kinds of file that dbt reads are taken, from the folders that dbt_project.yml names. The copy's folder is named
after its contents, so an edit makes a new copy and never changes the one that a running task reads.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from dagsmith.dbt.manifest import DbtError
from dagsmith.dbt.project import FOLDERS, PACKAGES_KEY, PROJECT_FILE, files_in, folder_names, read_yaml
from dagsmith.diagnostics import Report, Severity, Span, rule
from dagsmith.diagnostics.credentials import find_credentials
from dagsmith.diagnostics.text import shown_path
from dagsmith.model.dag import COPIES_FOLDER
from dagsmith.syntax.files import Files, absolute, relative
from dagsmith.syntax.limits import LARGEST_MANIFEST

DBT_PROFILE_SECRET = rule.warning(
    "dbt-profile-secret",
    """A dbt project's profiles.yml is deployed with the DAG only if it holds no secret. Read each secret with
    `env_var`, and give the tasks that variable in `env`. Or keep a profile on the workers, and name its folder by an
    absolute `profiles_dir`. This is an error if `profiles_dir` names the file's folder.""",
)

_PROFILES = "profiles.yml"
_PACKAGE_LISTS = ("packages.yml", "dependencies.yml")
_PACKAGE_FILES = (*_PACKAGE_LISTS, "package-lock.yml")
_TOP_FILES = (PROJECT_FILE, *_PACKAGE_FILES, "selectors.yml", "catalogs.yml", "vars.yml", ".dbtignore")
_SUFFIXES = (".sql", ".py", ".yml", ".yaml", ".md", ".csv", ".parquet", ".jinja", ".jinja2", ".j2")
_IGNORE_ALL = b"# These are dbt's files, not DAGs. The line suits both glob and regexp syntax.\n[!.]*\n"
_SECRET_KEY = (
    r"(?i)(?:^|[_.-])(?:pass(?:word|phrase)?|pwd|secret|token|(?:private|api|secret|secret_access|account)_?key)$"
)
_FROM_ENVIRONMENT = r"""\{\{\s*env_var\(\s*(['"])[^'"]*\1\s*(?:,\s*(?:''|""|[nN]one)\s*)?\)[\w\s|]*\}\}"""


class Copy(Struct, frozen=True):
    folder: str  # the one with dbt_project.yml, from the output folder
    files: Mapping[str, bytes]  # by path in the output folder
    has_chosen_profile: bool = False  # its profiles.yml is the one from `profiles_dir`

    @property
    def visible_files(self) -> int:
        """How many files must be in `folder` on a worker. Some tools do not upload hidden or empty ones."""
        inside = (path for path, content in self.files.items() if content and path.startswith(f"{self.folder}/"))
        return sum("/." not in path for path in inside)


def deploy_project(
    project: Path, profiles: Path | None, trusted: Sequence[Path], dag_id: str, files: Files, report: Report, span: Span
) -> Copy:
    """Return a project's copy for one DAG. Its links may lead only into the `trusted` folders, or to a package."""
    sources = {path: _read(path, files) for path in _project_files(project, trusted, files, report)}
    for package in _packages(project, files):
        sources |= {path: _read(path, files) for path in _project_files(package, trusted, files, report)}
    # dbt runs without the lists of packages, in which a Git address may hold a token.
    sources = {path: data for path, data in sources.items() if not (path.name in _PACKAGE_FILES and _has_secret(data))}
    if (profile := _profile(project, profiles, files, report, span)) is not None:
        sources[project / _PROFILES] = profile
    top = Path(os.path.commonpath([project, *sources]))  # above the project if it has, say, `macro-paths: [../macros]`
    named = {path.relative_to(top).as_posix(): content for path, content in sorted(sources.items())}
    hashed = hashlib.sha256()
    for name, content in named.items():
        hashed.update(os.fsencode(name) + hashlib.sha256(content.replace(b"\r\n", b"\n")).digest())
    if any(name.endswith(".py") for name in named):
        named = {".airflowignore": _IGNORE_ALL, **named}  # first, so that it is written before any model
    root = f"{COPIES_FOLDER}/{dag_id}/dbt-{hashed.hexdigest()[:12]}"
    copies = {f"{root}/{name}": content for name, content in named.items()}
    return Copy(f"{root}/{relative(project, top)}".removesuffix("/."), copies, profiles is not None)


def project_flags(project: Path, files: Files) -> Mapping[str, Any]:
    flags = read_yaml(project / PROJECT_FILE, files).get("flags")
    return flags if isinstance(flags, dict) else {}


def _project_files(project: Path, trusted: Sequence[Path], files: Files, report: Report) -> Iterator[Path]:
    """Yield the files of a project or a package, without the packages that it has installed."""
    if not files.is_file(project / PROJECT_FILE):
        raise DbtError(
            f"{shown_path(project)} has no {PROJECT_FILE}", "name the folder that holds that file", "project"
        )
    settings = read_yaml(project / PROJECT_FILE, files)
    paths = [project / name for name in _TOP_FILES]
    made_by_dbt = (project / "target", project / "logs", *_folders(project, PACKAGES_KEY, settings))
    for key in (each for each in FOLDERS if each != PACKAGES_KEY):
        for folder in _folders(project, key, settings):
            found = list(files_in(folder, files, report))
            unwanted = {*made_by_dbt, *(each.parent for each in found if each.name == "pyvenv.cfg")} - {folder}
            paths += (
                path
                for path in found
                if path.suffix.lower() in _SUFFIXES and not path.name.startswith(".") and path.name != _PROFILES
                if COPIES_FOLDER not in path.parts[len(folder.parts) :] and unwanted.isdisjoint(path.parents)
            )
    for path in filter(files.is_file, paths):
        if not files.is_inside(path, project, *trusted):
            advice = "move it into the project, or install it as a local package with `dbt deps`"
            raise DbtError(f"cannot deploy {shown_path(path)}, which is outside the project", advice, "project")
        yield path


def _folders(project: Path, key: str, settings: dict[str, Any]) -> list[Path]:
    names = folder_names(settings, key)
    if any("{" in name or name.startswith("/") for name in names):
        message = (
            f"`{key}` in {shown_path(project / PROJECT_FILE)} is not a fixed, relative path, so it cannot be deployed"
        )
        raise DbtError(message, "write a plain path, or deploy the project yourself and set `deployed_at`", "project")
    return [absolute(project / name) for name in names]


def _packages(project: Path, files: Files) -> list[Path]:
    """Return the installed packages. Like dbt, it only counts them against those that the project lists."""
    (folder,) = _folders(project, PACKAGES_KEY, read_yaml(project / PROJECT_FILE, files))
    installed = [folder / name for name in files.names_in(folder) if files.is_file(folder / name / PROJECT_FILE)]

    def count(name: str) -> int:
        listed = read_yaml(project / name, files).get("packages")
        return len(listed) if isinstance(listed, list) else 0

    # The list may name one package twice, and the lock file does not.
    wanted = max(map(count, _PACKAGE_LISTS)) and (count("package-lock.yml") or 1)
    if len(installed) < wanted:
        message = f"the project's packages are deployed with it, but they are not all in {shown_path(folder)}"
        raise DbtError(message, f"run `dbt deps` in {shown_path(project)}", "project")
    return installed


def _profile(project: Path, chosen: Path | None, files: Files, report: Report, span: Span) -> bytes | None:
    """Return the profiles.yml to deploy. A finding points at the spec, so that it shows no line of this file."""
    path = (chosen or project) / _PROFILES
    if not files.is_file(path):
        if chosen:
            advice = "name the folder that holds it; write an absolute path for a folder on the workers"
            raise DbtError(f"there is no file {shown_path(path)}", advice, "profiles_dir")
        return None
    content = _read(path, files)
    key = next(_secret_keys(read_yaml(path, files), set()), None)
    if key is None and not _has_secret(content):
        return content
    message = f"{shown_path(path)} holds a secret{f' under `{key}`' if key else ''}, so it is not deployed"
    advice = (
        "write `\"{{ env_var('DBT_ENV_SECRET_PASSWORD') }}\"` in its place and set that variable in `env`; "
        "or keep a profile on the workers, and set `profiles_dir` to its absolute folder"
    )
    report.add(DBT_PROFILE_SECRET, span, message, advice, severity=Severity.ERROR if chosen else Severity.WARNING)
    return None


def _has_secret(content: bytes) -> bool:
    return bool(find_credentials(content.decode(errors="replace")))


def _secret_keys(data: object, seen: set[int]) -> Iterator[str]:
    """Yield each key that is meant for a secret and has a value of its own, even one as weak as `postgres`."""
    if not isinstance(data, dict | list) or id(data) in seen:
        return
    seen.add(id(data))
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield from _secret_keys(value, seen)
        text = "" if value is None or isinstance(value, dict | list | bool) else str(value)
        if (found := re.search(_SECRET_KEY, str(key))) and re.sub(_FROM_ENVIRONMENT, "", text).strip():
            yield found[0].lstrip("_.-")


def _read(path: Path, files: Files) -> bytes:
    try:
        content = files.read_large(path)
    except (OSError, ValueError) as error:
        problem = str(getattr(error, "strerror", error))
    else:
        if len(content) <= LARGEST_MANIFEST and "\\" not in path.as_posix():
            return content
        problem = "it is too large" if len(content) > LARGEST_MANIFEST else "its name has a backslash"
    raise DbtError(f"cannot deploy {shown_path(path)}: {problem}", "fix that, or move it out of the project", "project")
