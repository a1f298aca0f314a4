"""What Airflow requires around setups, teardowns and mapped tasks."""

from dagsmith.build.mapping_sources import INVALID_MAPPING
from dagsmith.checks import dag_check
from dagsmith.diagnostics import Note, Problem, Report, rule
from dagsmith.model.dag import Dag, Group, Role, Task
from dagsmith.model.values import Literal, Output, Value, entries_of, is_given, parts, text_of

_EXAMPLE = """
    tasks:
      - {task_id: create, operator: EmptyOperator, as_setup: true}
      - {task_id: load, operator: EmptyOperator%s}
    dependencies: [create >> load]
    """
SETUP_TRIGGER_RULE = rule.error(
    "setup-trigger-rule",
    "What follows a setup must wait for its success, and a teardown has a trigger rule of its own.",
    bad=_EXAMPLE % ", trigger_rule: all_done",
    good=_EXAMPLE % "",
)


@dag_check
def roles_keep_their_trigger_rules(dag: Dag, report: Report) -> None:
    for task in dag.tasks.values():
        own = task.arguments.get("trigger_rule")
        if task.role.is_teardown and own and text_of(own) != task.trigger_rule:
            report.add(SETUP_TRIGGER_RULE, own.span, "Airflow replaces a teardown's trigger rule", "remove it")
        if task.role is not Role.SETUP:
            continue
        for after in (dag.tasks[id] for id in dag.graph.below.get(task.id, ())):
            written = after.get("trigger_rule")
            if written and not after.role.is_teardown and after.trigger_rule not in (None, "all_success"):
                message = f"`{after.name}` follows a setup, so its trigger rule must be `all_success`"
                notes = [Note("the setup", task.span)]
                report.add(SETUP_TRIGGER_RULE, written.span, message, "remove it, or put a task between", notes=notes)


@dag_check
def mapped_tasks_can_load(dag: Dag, report: Report) -> None:
    for task in dag.tasks.values():
        if task.mapping is None:
            continue
        if (sla := task.get("sla")) and is_given(sla) and not dag.target.maps_with_sla:
            message, notes = f"on {dag.target} a mapped task cannot have an SLA", [Note("mapped", task.span)]
            report.add(INVALID_MAPPING, sla.span, message, "set `sla: null` on this task", notes=notes)
        for source in task.mapping.sources():
            giver = dag.tasks.get(source.task) if isinstance(source, Output) else None
            if giver and (problem := _gives_no_list(giver)):
                report.add(INVALID_MAPPING, source.span, *problem, notes=[Note("that task", giver.span)])
        outputs = (each for source in task.mapping.sources() for each in parts(source) if isinstance(each, Output))
        if task.trigger_rule == "always" and (output := next(outputs, None)):
            message = "with the trigger rule `always`, this task would not wait for the list that it maps over"
            report.add(INVALID_MAPPING, output.span, message, "use another trigger rule")


@dag_check
def mapped_functions_take_the_defaults(dag: Dag, report: Report) -> None:
    """`default_args` keeps a class's own argument only for the sake of a class that the catalog lacks."""
    if not dag.target.mapped_functions_get_all_defaults:
        return
    groups = [each for each in dag.root.members() if isinstance(each, Group)]
    for scope, arguments in ((dag.root, dag.arguments), *((each, each.arguments) for each in groups)):
        for task in scope.tasks():
            if task.is_mapped_function:
                _check_defaults(task, arguments.get("default_args"), dag, report)


def _check_defaults(task: Task, defaults: Value | None, dag: Dag, report: Report) -> None:
    for name, value in entries_of(defaults).items():
        if task.signature and name not in task.signature.arguments:
            message = f"on {dag.target} a mapped function fails on a default that it does not take"
            advice, notes = f"set `{name}` on the tasks that take it", [Note("mapped", task.span)]
            report.add(INVALID_MAPPING, value.span, message, advice, notes=notes)


def _gives_no_list(task: Task) -> Problem | None:
    if task.get("do_xcom_push") == Literal(False):
        return Problem(f"`{task.name}` pushes no output to map over", "set its `do_xcom_push: true`")
    name = task.signature.name if task.signature and task.maker == "operator" else ""
    if name == "EmptyOperator":
        return Problem(
            f"`{task.name}` does nothing, so it has no output to map over", "name a task that returns a list"
        )
    if name == "BashOperator" and not (task.mapping or task.get("output_processor")):
        message = f"the output of `{task.name}` is a line of text, which cannot be mapped over"
        return Problem(message, "have it print JSON, and give it `output_processor: json.loads`")
    return None
