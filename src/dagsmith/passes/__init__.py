"""The changes that turn a `Dag` as its author wrote it into the one that Airflow is given.

Each pass is a function that takes a whole `Dag` and returns a new one. A pass that adds edges calls
`Graph.with_edges`, and they are then emitted and checked like any others.
"""

from dagsmith.diagnostics import Report
from dagsmith.lower.graph import report_cycles
from dagsmith.model.dag import Dag
from dagsmith.passes.files import TemplateFiles, attach_files
from dagsmith.passes.guards import add_guards
from dagsmith.passes.json_text import send_maps_as_json
from dagsmith.passes.labels import add_finops_labels
from dagsmith.passes.mapping import join_instances
from dagsmith.passes.opened_files import deploy_opened_files
from dagsmith.passes.tables import find_tables
from dagsmith.passes.templates import declare_filters, prepare_jinja
from dagsmith.python.team import TeamCode
from dagsmith.registry.classes import Registry
from dagsmith.syntax.files import Places


def run_passes(written: Dag, places: Places, registry: Registry, code: TeamCode, report: Report) -> Dag:
    template_files = TemplateFiles.of(written, places, code.files, report)
    # Until `join_instances`, a mapped operator's arguments are in its instances: see `Task.with_instances`.
    dag = add_finops_labels(written, registry, report)
    if "deadline" in dag.arguments:
        from dagsmith.passes.deadlines import build_deadlines

        dag = build_deadlines(dag, registry.catalog, code, report)
    dag = send_maps_as_json(dag, report)
    dag = deploy_opened_files(dag, template_files)
    dag = prepare_jinja(dag, template_files)
    dag = attach_files(dag, template_files)
    dag = join_instances(dag, report)
    if any(group.mapping for group in written.groups.values()):
        from dagsmith.passes.items import declare_item_macro

        dag = declare_item_macro(dag, report)
    dag = find_tables(dag, report)
    if dag.graph.inferring:
        from dagsmith.passes.inference import infer_dependencies

        dag = infer_dependencies(dag, report)
    dag = add_guards(dag, report)
    dag = declare_filters(dag)
    if dag.graph is not written.graph and not written.graph.has_cycle:
        report_cycles(dag.edges, report)
    return dag
