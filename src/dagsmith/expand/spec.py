"""A parsed spec to the plain sections of each DAG that it makes."""

from collections.abc import Mapping as Map
from dataclasses import dataclass, replace

from dagsmith.diagnostics import Note, Report, rule
from dagsmith.expand.layers import SECTIONS, Layer, merge_all
from dagsmith.expand.loops import repetitions
from dagsmith.expand.tasks import Unroller
from dagsmith.expand.templates import Library
from dagsmith.expand.variables import Scope, Variables
from dagsmith.source.limits import Budget
from dagsmith.source.nodes import Entry, Mapping, Scalar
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
    expanded = []
    for loop in repetitions(spec, Scope(Variables(written, report, budget, around.given), report)) or ():
        variables = Variables(written, report, budget, around.given, loop.each)
        scope = replace(loop, variables=variables)
        sections = merge_all((_lifted(scope.mapping(layer.sections, 0), report) for layer in layers), ())
        entries = dict(sections.entries)
        if tasks := spec.entries.get("tasks"):
            entries["tasks"] = Entry(tasks.key, Unroller(around.library, scope).tasks(tasks.value))
        for name, (key, _) in own.variables.entries.items():  # an unused one can still be wrong
            if name in written:
                variables.value(name, key.span, 0, report)
        expanded.append(Mapping({name: entries[name] for name in SECTIONS if name in entries}, spec.span))
    return expanded


def _lifted(sections: Mapping, report: Report) -> Mapping:
    """Airflow's DAG takes these as arguments, so they may also stand inside `dag`."""
    dag = sections.get("dag")
    if not isinstance(dag, Mapping) or dag.entries.keys().isdisjoint(_ALSO_IN_DAG):
        return sections
    entries = sections.entries | {"dag": sections.entries["dag"]._replace(value=dag.without(*_ALSO_IN_DAG))}
    for name in filter(dag.get, _ALSO_IN_DAG):
        if sections.get(name):
            span, notes = dag.entries[name].key.span, [Note("also set here", sections.entries[name].key.span)]
            report.add(
                CONFLICTING_FIELDS,
                span,
                f"`{name}` is set twice",
                "move these keys to the section",
                notes=notes,
            )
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
