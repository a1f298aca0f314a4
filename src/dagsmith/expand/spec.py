"""A parsed spec to the plain sections of each DAG that it makes."""

from collections.abc import Mapping as Map
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

from dagsmith.diagnostics import Note, Report, rule
from dagsmith.expand.layers import SECTIONS, Layer, merge_all, unshadowed
from dagsmith.expand.loops import repetitions
from dagsmith.expand.tasks import Unroller
from dagsmith.expand.templates import Library
from dagsmith.expand.variables import Scope, Variables
from dagsmith.source.files import relative
from dagsmith.source.limits import Budget
from dagsmith.source.nodes import Entry, Mapping, Node, Scalar, Sequence, is_null
from dagsmith.source.shapes import CONFLICTING_FIELDS, as_mapping, only_keys

SECTION_ORDER = rule.hint(
    "section-order",
    f"Specs are quicker to read when their sections come in one order: {', '.join(SECTIONS[1:])}.",
    bad="""
    tasks: [{task_id: start, operator: EmptyOperator}]
    default_args: {owner: data}
    """,
    good="""
    default_args: {owner: data}
    tasks: [{task_id: start, operator: EmptyOperator}]
    """,
)

_ALSO_IN_DAG = ("default_args", "user_defined_macros", "user_defined_filters")
_SEARCH_PATHS = (("dag", "template_searchpath"), ("configurations", "base_path"))


@dataclass(frozen=True)
class Surroundings:
    """All that a spec takes from around it."""

    weaker: tuple[Layer, ...]  # the project's, then its folders', nearest last
    environment: Layer
    given: Map[str, Scalar]  # --var
    library: Library


def expand_spec(spec: Mapping, around: Surroundings, report: Report) -> list[Mapping]:
    spec = only_keys(spec, SECTIONS, "a spec", report)
    _check_order(spec, report)
    own = Layer(
        as_mapping(spec.get("variables"), "`variables`", report),
        spec.without("for_each", "variables", "tasks"),
    )
    layers = (*around.weaker, own, around.environment)
    written, budget = merge_all(layer.variables for layer in layers).entries, Budget()
    loops = repetitions(spec, Scope(Variables(written, report, budget, around.given), report)) or ()
    scopes = (
        replace(loop, variables=Variables(written, report, budget, around.given, loop.each)) for loop in loops
    )
    return [_one_dag(spec, layers, around.library, scope) for scope in scopes]


def _one_dag(spec: Mapping, layers: tuple[Layer, ...], library: Library, scope: Scope) -> Mapping:
    entries = dict(_with_paths_from(spec.span.folder, _merged_sections(layers, scope)).entries)
    if tasks := spec.entries.get("tasks"):
        entries["tasks"] = Entry(tasks.key, Unroller(library, scope).tasks(tasks.value))
    for name, (key, _) in scope.variables.written.items():
        if key.span.file is spec.span.file:  # an unused one can still be wrong
            scope.variables.value(name, key.span, 0, scope.report)
    scope.variables.check_given()
    return Mapping({name: entries[name] for name in SECTIONS if name in entries}, spec.span)


def _merged_sections(layers: tuple[Layer, ...], scope: Scope) -> Mapping:
    substituted: list[Mapping] = []  # strongest first
    for layer in reversed(layers):
        live = reduce(unshadowed, substituted, layer.sections)
        substituted.append(_lifted(scope.mapping(live, 0), scope.report))
    return merge_all(reversed(substituted), ())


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


def _check_order(spec: Mapping, report: Report) -> None:
    names = [name for name in spec.entries if name != "for_each"]
    for at, name in enumerate(names):
        if later := next((each for each in names[:at] if SECTIONS.index(each) > SECTIONS.index(name)), None):
            span = spec.entries[name].key.span
            report.add(
                SECTION_ORDER, span, f"`{name}` usually comes before `{later}`", f"move it above `{later}`"
            )
            return
