"""The checks of features that few DAGs have. Each module is imported only for a DAG that has its feature."""

from dagsmith.checks import dag_check
from dagsmith.diagnostics import Report
from dagsmith.model.dag import Dag


@dag_check
def rare_features_are_sound(dag: Dag, report: Report) -> None:
    if "deadline" in dag.arguments:
        from dagsmith.checks.on_demand.deadlines import check_deadlines

        check_deadlines(dag, report)
    if dag.tasks_of("HITLOperator"):
        from dagsmith.checks.on_demand.human_tasks import check_human_tasks

        check_human_tasks(dag, report)
    if any(group.mapping for group in dag.groups.values()):
        from dagsmith.checks.on_demand.mapped_groups import check_mapped_groups

        check_mapped_groups(dag, report)
    if _may_share_a_table(dag):
        from dagsmith.checks.on_demand.table_order import check_table_order

        check_table_order(dag, report)


def _may_share_a_table(dag: Dag) -> bool:
    """Whether one task writes a table whose name another task uses."""
    users: dict[str, set[str]] = {}
    written = []
    for task in dag.tasks.values():
        for use in task.tables.uses:
            sharing = users.setdefault(use.table.short_name, set())
            sharing.add(task.id)
            written += [sharing] if use.access.is_write else []
    return any(len(sharing) > 1 for sharing in written)
