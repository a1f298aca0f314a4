"""What Airflow refuses, or gets wrong, in a mapped group."""

from dagsmith.checks.unrendered import NOT_RENDERED, is_for_airflow
from dagsmith.diagnostics import Note, Report
from dagsmith.lower.outline import INVALID_MAPPING
from dagsmith.model.dag import ITEM_MACRO, Dag, Expansion, Group, Task, is_short_circuit
from dagsmith.model.values import Item, Output, Text, items_of, parts

# One more upstream task, which has already succeeded, starts these at once or keeps them from ever running.
_UPSET_BY_A_SUCCESS = ("one_success", "one_done", "all_failed", "all_skipped")


def check_mapped_groups(dag: Dag, report: Report) -> None:
    for group in dag.groups.values():
        if group.mapping:
            _check_lists(group.mapping, dag, report)
            _check_branches_before(group, group.mapping, dag, report)
            for task in group.tasks():
                _check_trigger_rule(task, group, group.mapping, dag, report)
                _check_skipping(task, dag, report)
    _check_returning_outputs(dag, report)


def _check_lists(mapping: Expansion, dag: Dag, report: Report) -> None:
    """Airflow hands a group's items to its tasks as they are."""
    resolved = {id(each) for each in (*mapping.sources(), *items_of(mapping.rows))}
    for part in parts(*mapping.sources()):
        if isinstance(part, Output) and id(part) not in resolved:
            message = "Airflow does not fill in an `$output` inside the list that a group is mapped over"
            report.add(NOT_RENDERED, part.span, message, "map over one task that returns the whole list")
        elif isinstance(part, Text) and not part.verbatim and is_for_airflow(part.text, dag):
            advice = f"move the Jinja to the task's field, as in `{{{{ {ITEM_MACRO}('name') }}}}/{{{{ ds }}}}`"
            report.add(NOT_RENDERED, part.span, "Airflow does not render Jinja in a group's items", advice)


def _check_trigger_rule(task: Task, group: Group, mapping: Expansion, dag: Dag, report: Report) -> None:
    rule, sources = task.trigger_rule, {each.task for each in mapping.outputs()}
    written = task.get("trigger_rule") or task
    if rule == "always" and (sources or task in group.children):
        message, notes = "Airflow refuses the trigger rule `always` in a mapped group", [Note("the group", group.span)]
        report.add(INVALID_MAPPING, written.span, message, "write `all_done`", notes=notes)
    elif rule in _UPSET_BY_A_SUCCESS and sources and not sources.issuperset(dag.graph.above.get(task.id, ())):
        for item in [each for each in parts(*task.values()) if isinstance(each, Item)]:
            message = f"an `$item` puts `{min(sources)}` directly before this task, so `{rule}` would count it too"
            advice = f"""write `"{{{{ {ITEM_MACRO}('{item.name}') }}}}"`, which adds no dependency"""
            report.add(INVALID_MAPPING, item.span, message, advice, notes=[Note("the trigger rule", written.span)])


def _check_skipping(task: Task, dag: Dag, report: Report) -> None:
    if task.id not in dag.graph.below or not (task.is_branch or is_short_circuit(task)):
        return
    advice = "have the first task of each path skip itself: raise AirflowSkipException in Python, or `exit 99` in Bash"
    if not dag.target.skips_in_mapped_groups:
        message = (
            f"from Airflow 3.2, `{task.name}` skips nothing inside a mapped group, so every task after it would run"
        )
        report.add(INVALID_MAPPING, task.span, message, advice)
    elif is_short_circuit(task) and not dag.target.short_circuits_one_instance:
        message = f"on {dag.target}, a short circuit in a mapped group skips the later tasks of every item"
        report.add(INVALID_MAPPING, task.span, message, advice)


def _check_branches_before(group: Group, mapping: Expansion, dag: Dag, report: Report) -> None:
    """Until Airflow 3.2, a branch skips only the tasks that have its own map index."""
    if mapping.outputs() or not dag.target.skips_in_mapped_groups:
        return
    inside = {task.id for task in group.tasks()}
    for (up, down), span in dag.edges.items():
        if down in inside and up not in inside and dag.tasks[up].is_branch:
            message = f"on {dag.target} a branch cannot skip a group that is mapped over a fixed list, so it would run"
            advice = (
                f"put an EmptyOperator between `{up}` and `{group.name}`, and have the branch return that task's id"
            )
            report.add(INVALID_MAPPING, span, message, advice)
            return


def _check_returning_outputs(dag: Dag, report: Report) -> None:
    """A mapped group is made by one call, so it cannot take an output that is made from one of its own."""
    groups = [each for each in dag.groups.values() if each.mapping]
    if dag.graph.has_cycle:
        return
    unit = {each.id: group.id for group in groups for each in group.members()}
    takes: dict[str, dict[str, Output]] = {}
    for member in dag.root.members():
        taker = unit.get(member.id, member.id)
        for output in (each for each in parts(*member.values()) if isinstance(each, Output)):
            if (giver := unit.get(output.task, output.task)) != taker:
                takes.setdefault(taker, {})[giver] = output
    for group in groups:
        for giver, output in takes.get(group.id, {}).items():
            reached = [giver]
            for id in reached:
                reached += [each for each in takes.get(id, ()) if each not in reached]
            if group.id in reached:
                message = (
                    f"`{output.task}` needs an output of `{group.name}`, so that mapped group cannot take its output"
                )
                report.add(INVALID_MAPPING, output.span, message, "move this task to a second mapped group")
