"""dbt's selection methods: which nodes `tag:daily` or `path:models/marts` names, before `+` and tests add more."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import accumulate
from typing import Any

from dagsmith.dbt.manifest import DbtError, Manifest, Node
from dagsmith.diagnostics.suggest import closest, listed

_NAMED_KINDS = ("source", "exposure", "metric", "semantic_model", "saved_query", "unit_test")
_WITHOUT_CONFIG = ("exposure", "metric", "semantic_model", "saved_query", "unit_test", "function")
_WITHOUT_GROUP = ("source", "exposure", "semantic_model", "saved_query", "unit_test", "function")
_RUN_TIME_METHODS = ("state", "result", "source_status")
_KINDS = ("model", "seed", "snapshot", "test", "analysis", "operation", "function", *_NAMED_KINDS)
FIXED_WORDS = {  # dbt's own values, which are no slip even if the project has no such node
    "resource_type": _KINDS,
    "test_type": ("data", "unit", "generic", "schema", "singular"),
    "access": ("private", "protected", "public"),
    "version": ("latest", "prerelease", "old", "none"),
    "config.materialized": ("view", "table", "incremental", "ephemeral", "materialized_view", "snapshot", "seed"),
    "config.severity": ("warn", "error"),
}
_WILDCARDS = frozenset("*?[]")


def _is_versioned(node: Node) -> bool:
    return node.resource_type == "model" and node.version is not None


def _short_name(node: Node) -> str:
    return "".join(node.fqn[-2:-1] if _is_versioned(node) else node.fqn[-1:])


def _fqn_labels(node: Node) -> list[str]:
    """`shop.marts.orders` answers to `orders`, and to each start of its name, with or without the package."""
    if node.resource_type == "source":
        return []
    parts = ".".join(node.fqn).split(".")
    return [_short_name(node), *accumulate(parts, "{}.{}".format), *accumulate(parts[1:], "{}.{}".format)]


def _path_labels(node: Node) -> list[str]:
    parts = node.original_file_path.replace("\\", "/").split("/")
    described_in = [node.patch_path.replace("\\", "/").rpartition("://")[2]] if node.patch_path else []
    return [*accumulate(parts, "{}/{}".format), *described_in]


def _file_labels(node: Node) -> list[str]:
    name = node.original_file_path.replace("\\", "/").rpartition("/")[2]
    return [name, name.rpartition(".")[0]]


def _tag_labels(node: Node) -> list[str]:
    tags = (node.config.get("tags") if node.resource_type == "unit_test" else node.tags) or []
    return [tags] if isinstance(tags, str) else tags


def _test_type_labels(node: Node) -> list[str]:
    if node.resource_type == "test":
        return ["data", "generic", "schema"] if node.test_metadata else ["data", "singular"]
    return ["unit"] if node.is_test else []


def _version_labels(node: Node) -> list[str]:
    if not _is_versioned(node):
        return ["none"] if node.resource_type == "model" else []
    own, latest = str(node.version), str(node.latest_version)
    try:
        is_older = float(own) < float(latest)
    except ValueError:
        is_older = own < latest
    return ["latest" if own == latest else "old" if is_older else "prerelease"]


def _config_labels(node: Node, keys: list[str]) -> list[str]:
    value: Any = None if node.resource_type in _WITHOUT_CONFIG else node.config
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    values = value if isinstance(value, list) else [value]
    return [_config_text(str(each), keys) for each in values if isinstance(each, str | bool)]


def _config_text(text: str, keys: list[str]) -> str:
    return text.lower() if keys == ["severity"] or text.lower() in ("true", "false") else text


# The values of each method that a node answers to.
_LABELS: dict[str, Callable[[Node], Iterable[str | None]]] = {
    "fqn": _fqn_labels,
    "path": _path_labels,
    "file": _file_labels,
    "tag": _tag_labels,
    "package": lambda node: [node.package_name],
    "group": lambda node: [node.config.get("group")] if node.resource_type not in _WITHOUT_GROUP else [],
    "access": lambda node: [node.access] if node.resource_type == "model" else [],
    "resource_type": lambda node: [node.resource_type],
    "version": _version_labels,
    "test_type": _test_type_labels,
    "test_name": lambda node: [node.test_metadata.name if node.test_metadata else _unit_test_name(node)],
}
_TAKE_WILDCARDS = ("file", "tag", "package", "group", "test_name")


def _unit_test_name(node: Node) -> str | None:
    return node.name if node.resource_type == "unit_test" else None


def _labels(method: str, node: Node) -> Iterable[str | None]:
    name, *keys = method.split(".")
    if name == "config":
        return _config_labels(node, keys)
    if name in _NAMED_KINDS:
        own = ".".join(filter(None, (node.source_name, node.name)))
        return [own, node.source_name] if node.resource_type == name else []
    return _LABELS[name](node)


class Matcher:
    """Finds nodes through an index for each method, so that a list of 500 names does not scan the project 500 times."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._indexes: dict[str, dict[str, set[str]]] = {}

    @cached_property
    def sources(self) -> set[str]:
        return set(self._manifest.sources)

    def matches(self, method: str, value: str) -> set[str]:
        name, *keys = method.split(".")
        index = self._index(method)
        if name == "fqn":
            return index.get(value, set()) | self._by_version_or_pattern(value)
        if name in _NAMED_KINDS:
            return {each for each in set().union(*index.values()) if _is_named(self._manifest.graph[each], value)}
        if name == "config":
            value = _config_text(value, keys)
        if (name, value) == ("package", "this"):
            value = self._manifest.metadata.project_name or value
        if name == "path" and _WILDCARDS.isdisjoint(value):
            labels = list(self._own_paths & {posixpath.normpath(value)})
        elif name == "path":
            folders = {path.rpartition("/")[0] for path in self._own_paths} if value.endswith(("/", "**")) else None
            labels = [path for path in folders or self._own_paths if is_globbed(path, value)]
        elif name in _TAKE_WILDCARDS and not _WILDCARDS.isdisjoint(value):
            labels = [label for label in index if fnmatchcase(label, value)]
        else:
            labels = [value]
        return set().union(*(index.get(label, ()) for label in labels))

    def advice(self, method: str, value: str, in_place: Callable[[str], str]) -> str:
        """Return the fix for a value that matches nothing. `in_place` puts a guess in the rest of the selection."""
        if any(value in _labels(method, node) for node in self._manifest.disabled_nodes):
            return "it is disabled in this manifest; if another target enables it, run `dbt parse` with that `--target`"
        if method == "fqn" and (other := next((each for each in ("tag", "source") if value in self._index(each)), "")):
            return f"did you mean `{in_place(f'{other}:{value}')}`?"
        known = sorted(self._index(method))
        if guess := closest(value, known):
            return f"did you mean `{in_place(guess if method == 'fqn' else f'{method}:{guess}')}`?"
        if known and method not in ("fqn", "path", "file"):
            return f"`{method}:` can be {listed(known)}"
        return "check it with `dbt ls`; if it is new, run `dbt parse` to bring the manifest up to date"

    def _index(self, method: str) -> dict[str, set[str]]:
        if method not in self._indexes:
            _check_method(method.partition(".")[0])
            index = self._indexes[method] = defaultdict(set)
            for unique_id, node in self._manifest.graph.items():
                for label in filter(None, _labels(method, node)):
                    index[label].add(unique_id)
        return self._indexes[method]

    def _by_version_or_pattern(self, value: str) -> set[str]:
        last_two = "_".join(value.split(".")[-2:])  # `dim.v2` may be written `dim_v2`, after any package
        found = {node.unique_id for node in self._versioned if "_".join(node.fqn[-2:]) == last_two}
        if _WILDCARDS.isdisjoint(value):
            return found
        for unique_id, node in self._manifest.graph.items():
            names = (".".join(node.fqn), ".".join(node.fqn[1:]), _short_name(node) * ("." not in value))
            if unique_id not in self.sources and any(name and fnmatchcase(name, value) for name in names):
                found.add(unique_id)
        return found

    @cached_property
    def _versioned(self) -> list[Node]:
        return list(filter(_is_versioned, self._manifest.graph.values()))

    @cached_property
    def _own_paths(self) -> set[str]:
        """dbt looks for a path in the project's own folder, and then takes the nodes of any package that have it."""
        nodes = [*self._manifest.graph.values(), *self._manifest.disabled_nodes]
        own = self._manifest.metadata.project_name
        return {path for node in nodes if own in (None, node.package_name) for path in _path_labels(node)}


def _check_method(name: str) -> None:
    known = sorted([*_LABELS, *_NAMED_KINDS, "config"])
    if name in _RUN_TIME_METHODS:
        message = f"`{name}:` depends on an earlier run of dbt, but a DAG's tasks are fixed when it is generated"
        raise DbtError(message, "select by name, path or tag, or run that dbt command in a BashOperator")
    if name not in known:
        guess = closest(name, [*known, *_RUN_TIME_METHODS])
        advice = f"did you mean `{guess}:`?" if guess else f"use {listed(known, most=20)}"
        raise DbtError(f"`{name}:` is not a selection method that DagSmith knows", advice)


def _is_named(node: Node, value: str) -> bool:
    """A source is named by `source`, `source.table` or `package.source.table`, and the rest by `[package.]name`."""
    names = [node.package_name, *filter(None, [node.source_name]), node.name]
    patterns = [value, "*"] if node.source_name and "." not in value else value.split(".")
    return len(patterns) <= len(names) and all(map(fnmatchcase, reversed(names), reversed(patterns)))


def is_globbed(path: str, pattern: str) -> bool:
    parts = path.split("/")
    ends = {0}  # how many parts of the path the pattern can have used so far
    for each in (part for part in pattern.split("/") if part not in ("", ".")):
        if each == "**":
            ends = set(range(min(ends, default=len(parts) + 1), len(parts) + 1))
        else:
            ends = {end + 1 for end in ends if end < len(parts) and fnmatchcase(parts[end], each)}
    return len(parts) in ends
