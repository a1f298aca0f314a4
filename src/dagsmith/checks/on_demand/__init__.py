"""The checks of features that few DAGs have. Each module is imported only for a DAG that has its feature."""

from collections.abc import Sequence

from dagsmith.checks import Reports, dag_check, project_check
from dagsmith.checks.summary import Summary
from dagsmith.diagnostics import Report
from dagsmith.model.dag import Dag


@project_check
def columns_are_made(summaries: Sequence[Summary], reports: Reports) -> None:
    if any(summary.knows_columns for summary in summaries):
        from dagsmith.checks.on_demand.columns import check_columns

        check_columns(summaries, reports)


@project_check
def tables_are_spelt_alike(summaries: Sequence[Summary], reports: Reports) -> None:
    if any(summary.near_misses for summary in summaries):
        from dagsmith.checks.on_demand.table_names import check_table_names

        check_table_names(summaries, reports)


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


def tasks_in_races(dag: Dag) -> set[str]:
    """Return the tasks that a warning about the order of a table's uses names."""
    if not _may_share_a_table(dag):
        return set()
    from dagsmith.checks.on_demand.table_order import races

    return {step.task.id for pair in races(dag) for step in pair}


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
