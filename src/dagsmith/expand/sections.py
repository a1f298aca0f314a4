"""Every section but `tasks`: each layer's is substituted and spelt alike, and then they merge."""

from functools import reduce
from pathlib import Path

from msgspec.structs import replace

from dagsmith.diagnostics import Note, Report
from dagsmith.expand.layers import EMPTY, Layer, merge_all, unshadowed
from dagsmith.expand.variables import Scope
from dagsmith.registry.classes import Registry
from dagsmith.source.files import relative
from dagsmith.source.nodes import Entry, Mapping, Node, Scalar, Sequence, entry, is_null
from dagsmith.source.shapes import CONFLICTING_FIELDS

_ALSO_IN_DAG = ("default_args", "user_defined_macros", "user_defined_filters")
_SEARCH_PATHS = (("dag", "template_searchpath"), ("configurations", "base_path"))


def merged_sections(layers: tuple[Layer, ...], scope: Scope, registry: Registry, folder: Path) -> Mapping:
    """The layers come weakest first, and the last is the environment's."""
    ready: list[Mapping] = []  # strongest first
    spellings: dict[object, str] = {}
    for layer in reversed(layers):
        live = reduce(unshadowed, ready, layer.sections)
        sections = _lifted(scope.mapping(live, 0), scope.report)
        ready.append(_with_one_name_a_class(sections, registry, spellings))
    return _with_paths_from(folder, merge_all((_unset_by(ready[0]), *reversed(ready)), ()))


def _unset_by(environment: Mapping) -> Mapping:
    """Something for each null in its `dag` to remove, so that it means the same for specs that lack the key."""
    dag = environment.get("dag")
    if not isinstance(dag, Mapping):
        return EMPTY
    return Mapping(entry("dag", dag.without(*filter(dag.get, dag.entries))), dag.span)


def _with_one_name_a_class(sections: Mapping, registry: Registry, spellings: dict[object, str]) -> Mapping:
    """A class's defaults merge across layers, however each layer names it."""
    operators = sections.get("operators")
    if not isinstance(operators, Mapping):
        return sections
    entries: dict[str, Entry] = {}
    for name, (key, value) in operators.entries.items():
        known = registry.resolve(name, key.span, Report())
        shared = spellings.setdefault((known.module, known.name), name) if known else name
        spelt = name if shared in entries or shared in operators.entries else shared
        entries[spelt] = Entry(replace(key, text=spelt), value)
    section = sections.entries["operators"]._replace(value=Mapping(entries, operators.span))
    return Mapping(sections.entries | {"operators": section}, sections.span)


def _with_paths_from(folder: Path, sections: Mapping) -> Mapping:
    """A folder in the project file or a defaults file is relative to that file, and from here on to the spec."""
    entries = dict(sections.entries)
    for name, field in _SEARCH_PATHS:
        section = sections.get(name)
        if isinstance(section, Mapping) and section.get(field):
            key, value = section.entries[field]
            moved = Mapping(section.entries | {field: Entry(key, _rebased(value, folder))}, section.span)
            entries[name] = entries[name]._replace(value=moved)
    return Mapping(entries, sections.span)


def _rebased(node: Node, folder: Path) -> Node:
    if isinstance(node, Sequence):
        return Sequence([_rebased(item, folder) for item in node.items], node.span)
    if not isinstance(node, Scalar) or is_null(node) or node.text[:1] in ("", "/"):
        return node
    start = node.span.folder
    if start == folder or not start.is_absolute():
        return node
    return replace(node, text=relative(start / node.text, folder))


def _lifted(sections: Mapping, report: Report) -> Mapping:
    """Airflow's DAG takes these as arguments, so they may also stand inside `dag`."""
    dag = sections.get("dag")
    if not isinstance(dag, Mapping) or dag.entries.keys().isdisjoint(_ALSO_IN_DAG):
        return sections
    entries = sections.entries | {"dag": sections.entries["dag"]._replace(value=dag.without(*_ALSO_IN_DAG))}
    for name in filter(dag.get, _ALSO_IN_DAG):
        if sections.get(name):
            span, notes = dag.entries[name].key.span, [Note("also set here", sections.entries[name].key.span)]
            advice = "move these keys to the section"
            report.add(CONFLICTING_FIELDS, span, f"`{name}` is set twice", advice, notes=notes)
        entries[name] = dag.entries[name]
    return Mapping(entries, sections.span)
