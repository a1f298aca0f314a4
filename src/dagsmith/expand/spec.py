"""Expands a parsed spec into the plain sections of each DAG that it makes: no variables, loops or `use` remain."""

from collections.abc import Mapping as Map
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from dagsmith.diagnostics import Report, rule
from dagsmith.diagnostics.suggest import closest, listed
from dagsmith.expand.layers import Layer, check_command_line_variables, check_overrides, merge_all, merged_sections
from dagsmith.expand.tasks import TaskExpander, loop_scopes
from dagsmith.expand.templates import TaskTemplates
from dagsmith.expand.variables import DataFiles, Scope, Variables, reads_data
from dagsmith.registry.classes import Registry
from dagsmith.spec.form import settings_of
from dagsmith.spec.grammar import MAKERS, SECTIONS, TASK_KEYS
from dagsmith.spec.sections import DagSection
from dagsmith.syntax.limits import MOST_DAGS, MOST_INHERITED, Budget, TooLarge
from dagsmith.syntax.nodes import Entry, Mapping, Node, Scalar, Sequence, descendants
from dagsmith.syntax.shapes import as_mapping, only_keys

SECTION_ORDER = rule.hint(
    "section-order",
    f"Specs are quicker to read when their sections come in one order: {', '.join([*SECTIONS][1:])}.",
    bad="""
    tasks: [{task_id: start, operator: EmptyOperator}]
    default_args: {owner: data}
    """,
    good="""
    default_args: {owner: data}
    tasks: [{task_id: start, operator: EmptyOperator}]
    """,
)


class SharedSettings(Struct, frozen=True):
    """Everything that a spec takes from its project, its folders and the command line."""

    weaker: tuple[Layer, ...]  # the project's, then its folders', nearest last
    environment: Layer
    given: Map[str, Scalar]  # the values of --var
    task_templates: TaskTemplates
    registry: Registry
    data: DataFiles


def expand_spec(spec: Mapping, shared: SharedSettings, report: Report) -> list[Mapping]:
    """Return the sections of each DAG. A spec makes several DAGs if it has a `for_each` of its own."""
    spec = only_keys(spec, SECTIONS, "a spec", report, lambda key: _where_it_belongs(key, spec, shared.registry))
    _check_order(spec, report)
    variables = as_mapping(spec.get("variables"), "`variables`", report)
    own = Layer(variables, spec.without("for_each", "variables", "tasks"))
    layers = (*shared.weaker, own, shared.environment)
    budget = Budget()
    if any(reads_data(layer.variables) for layer in layers):
        from dagsmith.expand.data import variables_in

        plain = merge_all(layer.variables for layer in layers if not reads_data(layer.variables)).entries
        first = Scope(Variables(plain, report, budget, shared.given, data=shared.data), report)
        layers = tuple(replace(layer, variables=variables_in(layer.variables, first)) for layer in layers)
    written = merge_all(layer.variables for layer in layers).entries

    def variables_with(each: Map[str, Node]) -> Variables:
        return Variables(written, report, budget, shared.given, each, shared.data)

    loops = loop_scopes(spec, Scope(variables_with({}), report), MOST_DAGS) or ()
    budget.spend(spec.span, len(loops) * len(written))  # each DAG has its own variables
    scopes = (replace(loop, variables=variables_with(loop.each)) for loop in loops)
    dags = [_one_dag(spec, layers, shared, scope) for scope in scopes]
    if shared.data.defaulted:
        from dagsmith.expand.data import check_unread_keys

        check_unread_keys(shared.data, report)
    return dags


def _where_it_belongs(key: str, spec: Mapping, registry: Registry) -> str:
    """Return the advice for a key of the DAG or of a task that stands among the sections."""
    if key in registry.catalog.core("DAG").arguments or key in settings_of(DagSection):
        return "move it under `dag:`, and indent it"
    if key in MAKERS or key in TASK_KEYS:
        return "it is a key of a task, so indent it like the other keys of its task under `tasks:`"
    if key in registry.catalog.core("BaseOperator").arguments:
        also = " or `metadata:`" if key in SECTIONS["metadata"].takes.keys else ""
        return f"indent it like the other keys of its task; for every task, put it under `default_args:`{also}"
    if ("tasks", key) in pairwise(spec.entries) and not closest(key, SECTIONS):
        return f"if it belongs to the task above, indent it like that task's keys; a spec has {listed(SECTIONS)}"
    return ""


def _one_dag(spec: Mapping, layers: tuple[Layer, ...], shared: SharedSettings, scope: Scope) -> Mapping:
    entries = dict(merged_sections(layers, scope, shared.registry, spec.span.folder).entries)
    if tasks := spec.entries.get("tasks"):
        entries["tasks"] = Entry(tasks.key, TaskExpander(shared.task_templates, scope).tasks(tasks.value))
    check_overrides(layers, scope.variables)
    for name, (key, _) in scope.variables.written.items():
        if key.span.file is spec.span.file:  # resolve the spec's unused variables too, to report their mistakes
            scope.variables.value(name, key.span, 0, scope.report)
    check_command_line_variables(scope.variables)
    sections = Mapping({name: entries[name] for name in SECTIONS if name in entries}, spec.span)
    return scope.with_items_named(sections)


def _check_order(spec: Mapping, report: Report) -> None:
    order, names = list(SECTIONS), [name for name in spec.entries if name not in ("for_each", "infer_dependencies")]
    for at, name in enumerate(names):
        if later := next((each for each in names[:at] if order.index(each) > order.index(name)), None):
            span = spec.entries[name].key.span
            report.add(SECTION_ORDER, span, f"`{name}` usually comes before `{later}`", f"move it above `{later}`")
            return


def check_inherited(dags: list[Mapping]) -> None:
    """Raise TooLarge if copying the defaults into every task would make too many values."""
    total = 0
    for dag in dags:
        section = dag.get("dag")
        params = section.get("params") if isinstance(section, Mapping) else None
        total += _inherited_count(dag, _size(params) + _size(dag.get("operators")))
        if total > MOST_INHERITED:
            message = f"this spec's tasks inherit more than {MOST_INHERITED:,} values in all"
            raise TooLarge(dag.entries["tasks"].key.span, message)


def _inherited_count(group: Mapping, from_above: int) -> int:
    members, each = group.get("tasks"), from_above + _size(group.get("default_args"))
    if not isinstance(members, Sequence):
        return 0
    groups = [item for item in members.items if isinstance(item, Mapping) and "tasks" in item.entries]
    return each * len(members.items) + sum(_inherited_count(inner, each) for inner in groups)


def _size(node: Node | None) -> int:
    return sum(1 for _ in descendants(node)) if node else 0
