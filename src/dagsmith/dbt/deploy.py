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

from dagsmith.dbt.manifest import DbtError, Manifest
from dagsmith.dbt.project import (
    FOLDERS,
    PACKAGES_KEY,
    PROJECT_FILE,
    files_in,
    folder_names,
    ignore_rules,
    read_text,
    read_yaml,
)
from dagsmith.diagnostics import Report, Severity, Span, rule
from dagsmith.diagnostics.credentials import find_credentials
from dagsmith.diagnostics.suggest import closest, listed
from dagsmith.diagnostics.text import shown_path
from dagsmith.jinja.tags import has_jinja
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
    has_profile: bool = False

    @property
    def visible_files(self) -> int:
        """How many files must be in `folder` on a worker. Some tools do not upload hidden or empty ones."""
        inside = (path for path, content in self.files.items() if content and path.startswith(f"{self.folder}/"))
        return sum("/." not in path for path in inside)


def deploy_project(
    project: Path,
    manifest: Manifest,
    profiles_dir: str,
    trusted: Sequence[Path],
    dag_id: str,
    files: Files,
    report: Report,
    span: Span,
) -> Copy:
    """Return a project's copy for one DAG. Its links may lead only into the `trusted` folders, or to a package."""
    folders = (project, *_packages(project, files))
    sources = {path: _read(path, files) for each in folders for path in _project_files(each, manifest, trusted, files)}
    # dbt runs without the lists of packages, in which a Git address may hold a token.
    sources = {path: data for path, data in sources.items() if not (path.name in _PACKAGE_FILES and _has_secret(data))}
    if (profile := _profile(project, profiles_dir, files, report, span)) is not None:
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
    return Copy(f"{root}/{relative(project, top)}".removesuffix("/."), copies, profile is not None)


def check_profile(project: Path, profiles_dir: str, profile: str, target: str, files: Files) -> None:
    """Raise DbtError if the profiles.yml that will be deployed lacks their profile or target, or would lose data."""
    if not (path := _profile_path(project, profiles_dir)) or _secret_in(path, files):
        return

    def chosen(key: str, name: str, among: object, is_written: bool) -> dict[Any, Any]:
        known = {str(each): value for each, value in among.items()} if isinstance(among, dict) else {}
        if is_written and known and name not in known and "{" not in "".join((name, *known)):
            advice = f"did you mean `{near}`?" if (near := closest(name, known)) else f"use {listed(known)}"
            elsewhere = "; or set `profiles_dir` to the absolute folder of the workers' own profile"
            raise DbtError(f"{shown_path(path)} has no {key} `{name}`", advice + ("" if near else elsewhere), key)
        return found if isinstance(found := known.get(name), dict) else {}

    name = profile or str(read_yaml(project / PROJECT_FILE, files).get("profile"))
    targets = chosen("profile", name, read_yaml(path, files), bool(profile))
    name = target or str(targets.get("target", "default"))
    output = chosen("target", name, targets.get("outputs"), bool(target))
    if output.get("type") == "duckdb" and re.fullmatch(r"[^/~:{][^:{]*", str(output.get("path") or "")):
        message = (
            f"the target `{name}` in {shown_path(path)} has a relative `path`, "
            "so its database would be in the project's deployed copy, which each edit replaces"
        )
        advice = "write an absolute `path` there, such as `/data/shop.duckdb`, or choose another `target`"
        raise DbtError(message, advice, "target" if target else "project")


def project_flags(project: Path, files: Files) -> Mapping[str, Any]:
    flags = read_yaml(project / PROJECT_FILE, files).get("flags")
    return flags if isinstance(flags, dict) else {}


def _project_files(project: Path, manifest: Manifest, trusted: Sequence[Path], files: Files) -> Iterator[Path]:
    """Yield the files of a project or a package, without the packages that it has installed."""
    if not files.is_file(project / PROJECT_FILE):
        raise DbtError(
            f"{shown_path(project)} has no {PROJECT_FILE}", "name the folder that holds that file", "project"
        )
    settings = read_yaml(project / PROJECT_FILE, files)
    nodes = [*manifest.graph.values(), *manifest.disabled_nodes]
    named = {(each.package_name, each.original_file_path) for each in nodes}
    named |= {(each.package_name, each.original_file_path) for each in manifest.macros.values()}
    named |= {(package, name) for each in nodes for package, _, name in [(each.patch_path or "").partition("://")]}
    own = sorted(name.replace("\\", "/") for package, name in named if package == settings.get("name"))
    paths, is_ignored = [absolute(project / name) for name in (*_TOP_FILES, *own)], ignore_rules(project, files)
    made_by_dbt = (project / "target", project / "logs", *_folders(project, PACKAGES_KEY, settings))
    for key in (each for each in FOLDERS if each != PACKAGES_KEY):
        for folder in _folders(project, key, settings):
            found = list(files_in(folder, files))
            unwanted = {*made_by_dbt, *(each.parent for each in found if each.name == "pyvenv.cfg")} - {folder}
            paths += (
                path
                for path in found
                if path.suffix.lower() in _SUFFIXES and not path.name.startswith(".") and path.name != _PROFILES
                if COPIES_FOLDER not in path.parts[len(folder.parts) :] and unwanted.isdisjoint(path.parents)
                if not is_ignored(path)
            )
    for path in filter(files.is_file, dict.fromkeys(paths)):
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


def _profile_path(project: Path, profiles_dir: str) -> Path | None:
    """Return where profiles.yml would be in the repository, or None if it is on the workers."""
    return (
        None
        if profiles_dir.startswith("/") or has_jinja(profiles_dir)
        else absolute(project / profiles_dir / _PROFILES)
    )


def _profile(project: Path, chosen: str, files: Files, report: Report, span: Span) -> bytes | None:
    """Return the profiles.yml to deploy. A finding points at the spec, so that it shows no line of this file."""
    if not ((path := _profile_path(project, chosen)) and files.is_file(path)):
        if path and chosen:
            advice = "name the folder that holds it; write an absolute path for a folder on the workers"
            raise DbtError(f"there is no file {shown_path(path)}", advice, "profiles_dir")
        return None
    if not (place := _secret_in(path, files)):
        return _read(path, files)
    message = f"{shown_path(path)} holds a secret {place}, so it is not deployed"
    advice = (
        "delete the secret, or write `{{ env_var('DBT_ENV_SECRET_NAME') }}` in its place, within quotes, "
        "and set that variable in `env`; "
        "or keep a profile on the workers, and set `profiles_dir` to its absolute folder"
    )
    report.add(DBT_PROFILE_SECRET, span, message, advice, severity=Severity.ERROR if chosen else Severity.WARNING)
    return None


def _secret_in(path: Path, files: Files) -> str:
    """Return the words for where a profile has a secret, or "" if it has none."""
    if key := next(_secret_keys(read_yaml(path, files), set()), None):
        return f"under `{key}`"
    text = read_text(path, files)
    starts = [each.span.start for each in find_credentials(text)]
    return f"on line {len(text[: min(starts) + 1].splitlines())}" if starts else ""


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
