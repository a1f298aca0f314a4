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


@project_check
def tables_of_other_dags_are_awaited(summaries: Sequence[Summary], reports: Reports) -> None:
    wanted = [each for each in summaries if each.read_names and reports(each).wants_hints]
    written = {name for each in summaries for name in each.written_names} if wanted else set()
    if readers := {each for each in wanted if written.intersection(each.read_names).difference(each.written_names)}:
        from dagsmith.checks.on_demand.table_waits import check_table_waits

        check_table_waits(readers, summaries, reports)


@project_check
def links_between_dags_work(summaries: Sequence[Summary], reports: Reports) -> None:
    if any(summary.links or summary.outlets for summary in summaries):
        from dagsmith.checks.on_demand import deadlocks, triggered_runs, waits

        deadlocks.waits_form_no_cycle(summaries, reports)
        triggered_runs.triggers_avoid_scheduled_runs(summaries, reports)
        triggered_runs.runs_come_to_an_end(summaries, reports)
        waits.links_fit_the_other_dag(summaries, reports)
        waits.linked_dags_are_spelt_right(summaries, reports)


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
    if dag.tasks_of("BaseSensorOperator"):
        from dagsmith.checks.on_demand.late_sensors import sensors_come_before_readers

        sensors_come_before_readers(dag, report)
    if dag.tasks_of("TriggerDagRunOperator"):
        from dagsmith.checks.on_demand import triggered_runs

        triggered_runs.triggers_ask_for_new_runs(dag, report)
        triggered_runs.run_ids_are_not_reserved(dag, report)
        triggered_runs.run_ids_have_allowed_characters(dag, report)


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
