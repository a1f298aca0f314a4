"""Finds out whether a manifest still describes its dbt project.

It goes by what files hold, because their times mean nothing after a checkout. A manifest has no checksum of a YAML
file. The partial-parse file beside it does, and without that we can only look for what the YAML adds.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from dagsmith.dbt.manifest import Checksum, DbtError, Manifest, read_manifest
from dagsmith.dbt.project import PACKAGES_KEY, PROJECT_FILE, files_in, folder_names, ignore_rules, read_text, read_yaml
from dagsmith.diagnostics.text import shown_path
from dagsmith.syntax.files import Files, Recorded, absolute, is_yaml

# For each key of dbt_project.yml: its kinds of file, and what a file must hold for dbt to record it.
_RECORDED = {
    "model-paths": ((".sql", ".py"), ""),
    "seed-paths": ((".csv",), ""),
    "test-paths": ((".sql",), ""),
    "snapshot-paths": ((".sql",), r"\{%-?\s*snapshot\s"),
    "macro-paths": ((".sql",), r"\{%-?\s*(?:macro|test|materialization)\s"),
}
_NOT_CODE = r"(?s)\{#.*?#\}|\{%[-+]?\s*raw\b.*?endraw"


class _Made(Struct):
    created_at: float = 0


class _ParsedFile(Struct):
    checksum: Checksum


class _State(Struct):
    vars_hash: Checksum
    project_hashes: dict[str, Checksum]


class _PartialParse(Struct):
    nodes: dict[str, _Made]
    sources: dict[str, _Made]
    files: dict[str, _ParsedFile]  # by `package://path`
    state_check: _State


_CHECKED: dict[tuple[Path, Path], Recorded[list[str]]] = {}


def check_manifest(path: Path, project: Path, files: Files, command: str = "dbt parse") -> None:
    """Raise DbtError if the manifest at `path` is another project's, or is older than the project's files."""
    manifest = read_manifest(path, files, command)
    advice = f"run `{command}` in {shown_path(project)}"
    name, made_for = str(read_yaml(project / PROJECT_FILE, files).get("name", "")), manifest.metadata.project_name
    if made_for and name.isidentifier() and name != made_for:
        raise DbtError(f"{shown_path(path)} is the manifest of the dbt project `{made_for}`, not of `{name}`", advice)
    if changes := files.once(_CHECKED, (path, project), lambda: _changes(manifest, path, project, files)):
        more = f" (and {len(changes) - 1} more)" if len(changes) > 1 else ""
        raise DbtError(f"the dbt manifest is out of date: {changes[0]}{more}", advice)


def current_selectors(manifest: Manifest, project: Path, files: Files) -> dict[str, Any]:
    """Return the selectors in `selectors.yml`. The manifest's copy loses details, so it only stands in for Jinja."""
    written = {str(each.get("name")): each for each in _maps(read_yaml(project / "selectors.yml", files), "selectors")}
    for name, selector in written.items():
        rendered = manifest.selectors.get(name, {})
        selector |= {key: rendered.get(key) for key, value in selector.items() if re.search(r"\{[{%]", str(value))}
    return written


def other_target(path: Path, project: Path | None, target: str, files: Files) -> str | None:
    """Return the target that the manifest was made for, if that is known and is not `target`."""
    manifest = read_manifest(path, files)
    if not (parsed := _partial_parse(manifest, path, files)):
        return None
    name, profile, targets = "", None, ["", "dev", "ci", "test", "staging", "prod"]
    if project:
        with suppress(DbtError, TypeError):
            name = str(read_yaml(project / PROJECT_FILE, files).get("profile"))
            profile = read_yaml(project / "profiles.yml", files).get(name)
            targets += map(str, _at(profile, "outputs"))
    # dbt keeps only a hash of its vars, profile, target and version, so try the likely names.
    for named, given in product(("", name), targets):
        if _sha256(f"{{}}\0{named}\0{given}\0{manifest.metadata.dbt_version}") == parsed.state_check.vars_hash.checksum:
            used = str(given or _at(profile, "target") or target)
            return used if used != target and "{" not in used else None
    return None


def _partial_parse(manifest: Manifest, path: Path, files: Files) -> _PartialParse | None:
    """Return the partial-parse file, if it comes from the same parse as the manifest."""
    with suppress(OSError, ValueError, RecursionError):
        parsed = msgspec.msgpack.decode(files.read_large(path.with_name("partial_parse.msgpack")), type=_PartialParse)
        times = {unique_id: node.created_at for unique_id, node in (parsed.nodes | parsed.sources).items()}
        if times == {unique_id: node.created_at for unique_id, node in (manifest.nodes | manifest.sources).items()}:
            return parsed
    return None


def _changes(manifest: Manifest, path: Path, project: Path, files: Files) -> list[str]:
    parsed = _partial_parse(manifest, path, files)
    installed = project / folder_names(read_yaml(project / PROJECT_FILE, files), PACKAGES_KEY)[0]
    changes: dict[Path, str] = {}
    for folder in (project, *(installed / name for name in files.names_in(installed))):
        if settings := read_yaml(folder / PROJECT_FILE, files):
            for changed, how in _Package(manifest, parsed, folder, settings, files).changes():
                changes.setdefault(changed, how)
    return [f"{shown_path(changed)} {how}" for changed, how in changes.items()]


class _Package:
    """The project, or one of its installed packages, beside what the manifest says of it."""

    def __init__(
        self, manifest: Manifest, parsed: _PartialParse | None, folder: Path, settings: dict[str, Any], files: Files
    ) -> None:
        self.parsed, self.folder, self.settings, self.files = parsed, folder, settings, files
        self.name = str(settings.get("name"))
        self.is_core = manifest.is_core
        every = manifest.graph | manifest.nodes | manifest.sources | manifest.unit_tests
        self.nodes = [node for node in (*every.values(), *manifest.disabled_nodes) if node.package_name == self.name]
        self.named = {(node.resource_type, f"{node.source_name}.{node.name}".lstrip(".")): node for node in self.nodes}
        self.test_counts = Counter(node.file_key_name for node in self.nodes)
        self.enabled = manifest.graph.keys()
        self.macros: dict[Path, list[str]] = defaultdict(list)
        for macro in manifest.macros.values():
            if macro.package_name == self.name and self.is_core:
                self.macros[self._path(macro.original_file_path)].append(macro.macro_sql.replace("\r\n", "\n"))

    def changes(self) -> Iterator[tuple[Path, str]]:
        if not self.name.isidentifier():
            return
        nodes = {self._path(node.original_file_path): node for node in self.nodes if node.original_file_path}
        recorded = {
            self._path(name): each.checksum
            for name, each in (self.parsed.files if self.parsed else {}).items()
            if name.startswith(f"{self.name}://")
        }
        for path in sorted({*nodes, *self.macros, *filter(is_yaml, recorded)}):
            if not self.files.is_file(path):
                yield path, "is gone"
            elif is_yaml(path):
                if path in recorded and not self._matches(path, recorded[path]):
                    yield path, "has changed"
            elif path in self.macros:
                if not all(macro in read_text(path, self.files) for macro in self.macros[path]):
                    yield path, "has changed"
            elif (self.is_core or nodes[path].resource_type in ("model", "seed")) and not self._matches(
                path, nodes[path].checksum, nodes[path].raw_code
            ):
                yield path, "has changed"
        project_file = self.folder / PROJECT_FILE
        if self.parsed and not self._matches(project_file, self.parsed.state_check.project_hashes.get(self.name)):
            yield project_file, "has changed"
        for key, (suffixes, needed) in _RECORDED.items():
            for path, top in self._found(key):
                if is_yaml(path) and not self.parsed:
                    yield from ((path, how) for how in self._additions(read_yaml(path, self.files)))
                elif path in recorded and path not in self.macros:
                    continue
                elif is_yaml(path):
                    yield path, "is new"
                elif path.suffix in suffixes and path not in nodes and self._is_new(path, key, top, needed):
                    yield path, "has changed" if path in self.macros else "is new"

    def _path(self, name: str) -> Path:
        return absolute(self.folder / name.rpartition("://")[2].replace("\\", "/"))

    def _matches(self, path: Path, checksum: Checksum | str | None, code: str | None = None) -> bool:
        """Return whether a file has this checksum, or had it before git changed its line endings."""
        if not isinstance(checksum, Checksum) or checksum.name != "sha256":  # as for a seed of over 1 MiB
            return True
        exact = read_text(path, self.files, exact=True)
        if _sha256(exact.strip()) == checksum.checksum:
            return True
        text = read_text(path, self.files)
        forms = (exact, text, text.strip(), text.strip().replace("\n", "\r\n"), " ".join(text.split()))
        return checksum.checksum in map(_sha256, forms) or (bool(code) and str(code).split() == text.split())

    def _found(self, key: str) -> Iterator[tuple[Path, str]]:
        """Yield each file that dbt sees in a key's folders, with the first part of its path from that folder."""
        is_ignored = ignore_rules(self.folder, self.files)
        for name in folder_names(self.settings, key):
            for path in files_in(folder := self._path(name), self.files):
                inside = path.parts[len(folder.parts) :]
                may_be_unseen = not self.is_core and any(part[0] == "." for part in inside)
                if not (path.name[0] in ".#~" or may_be_unseen or is_ignored(path)):
                    yield path, inside[0]

    def _is_new(self, path: Path, key: str, top: str, needed: str) -> bool:
        if key == "test-paths" and top in ("generic", "fixtures"):
            return False
        if not self.is_core:
            return key in ("model-paths", "seed-paths") and bool(read_text(path, self.files))
        text = read_text(path, self.files)
        for macro in sorted(self.macros.get(path, ()), key=len, reverse=True):
            text = text.replace(macro, "")
        return bool(re.search(needed, re.sub(_NOT_CODE, "", text)))

    def _additions(self, written: dict[str, Any]) -> Iterator[str]:
        """Yield what a YAML file declares and the manifest lacks. A name that is not plain may be Jinja."""
        for source in _maps(written, "sources"):
            for table in _maps(source, "tables"):
                name = f"{source.get('name')}.{table.get('name')}"
                if "overrides" not in source and "{" not in name and ("source", name) not in self.named:
                    yield f"has a new source, `{name}`"
        for test in _maps(written, "unit_tests"):
            if "{" not in (name := str(test.get("name"))) and ("unit_test", name) not in self.named:
                yield f"has a new unit test, `{name}`"
        for kind in ("model", "seed", "snapshot"):
            for entry in _maps(written, f"{kind}s"):
                node = self.named.get((kind, str(entry.get("name"))))
                if not node or node.version is not None or node.unique_id not in self.enabled:
                    continue
                tags = _at(_at(entry, "config"), "tags") or []
                for tag in map(str, tags if isinstance(tags, list) else [tags]):
                    if "{" not in tag and tag not in (node.tags or ()):
                        yield f"has a new tag on `{node.name}`"
                lists = [each.get("data_tests") or each.get("tests") for each in (entry, *_maps(entry, "columns"))]
                tests = {(at, str(test)) for at, each in enumerate(lists) if isinstance(each, list) for test in each}
                if self.is_core and len(tests) > self.test_counts[f"{kind}s.{node.name}"]:
                    yield f"has a new test of `{node.name}`"


def _at(data: object, key: str) -> Any:
    return data.get(key) if isinstance(data, dict) else None


def _maps(data: dict[str, Any], key: str) -> list[dict[str, Any]]:
    return [each for each in data[key] if isinstance(each, dict)] if isinstance(data.get(key), list) else []


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
