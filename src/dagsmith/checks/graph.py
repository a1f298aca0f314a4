"""Check a DAG's edges: skips that spread too far, and what Airflow requires of setups, teardowns and mapped tasks."""

from heapq import heappop, heappush
from itertools import product

from dagsmith.checks import dag_check
from dagsmith.diagnostics import Note, Problem, Report, rule
from dagsmith.lower.outline import INVALID_MAPPING
from dagsmith.model.dag import IGNORES_RULES, Dag, Role, Task, is_short_circuit, skips_all_downstream
from dagsmith.model.values import Literal, Output, entries_of, is_given, is_true, text_of

_BRANCH = """
    tasks:
      - {task_id: pick, operator: BranchPythonOperator, python_callable: acme.jobs.pick}
      - {task_id: full, operator: EmptyOperator}
      - {task_id: quick, operator: EmptyOperator}
      - {task_id: join, operator: EmptyOperator%s}
    dependencies: ["pick >> [full, quick] >> join"]
    """
SKIPPED_JOIN = rule.warning(
    "skipped-join",
    """A branch skips the paths that it does not take, and by default a task is skipped if any task before it is.
    So the join and all that follows are skipped, and the run is marked a success.""",
    bad=_BRANCH % "",
    good=_BRANCH % ", trigger_rule: none_failed_min_one_success",
)
_SOFT = """
    tasks:
      - {task_id: wait_for_file, operator: FileSensor, filepath: /data/in.csv, timeout: 5m, soft_fail: true}
      - {task_id: load, operator: EmptyOperator%s}
    dependencies: [wait_for_file >> load]
    """
SOFT_FAIL_SKIPS = rule.warning(
    "soft-fail-skips",
    """`soft_fail` does not let the run go on: at the time-out the sensor is skipped, and so is what follows it. If
    that is what you want, silence this rule on that line.""",
    bad=_SOFT % "",
    good=_SOFT % ", trigger_rule: none_failed",
)

_SHORT_CIRCUIT = """
    tasks:
      - {task_id: has_work, operator: ShortCircuitOperator, python_callable: acme.jobs.has_work%s}
      - {task_id: work, operator: EmptyOperator}
      - {task_id: clean_up, operator: EmptyOperator, trigger_rule: all_done}
    dependencies: [has_work >> work >> clean_up]
    """
SHORT_CIRCUIT_SKIPS = rule.warning(
    "short-circuit-skips",
    """By default a short circuit skips every task after it, whatever that task's trigger rule says. So a clean-up
    does not run, and the run is marked a success. If that is what you want, write
    `ignore_downstream_trigger_rules: true`. LatestOnlyOperator does the same to the tasks directly after it.""",
    bad=_SHORT_CIRCUIT % "",
    good=_SHORT_CIRCUIT % ", ignore_downstream_trigger_rules: false",
)

_RUN_AFTER_A_SKIP = ("all_done", "always", "all_skipped")
_SKIPPED_WITH_ANY = ("all_success", "none_skipped")
_SKIPPED_WITH_ALL = ("none_failed_min_one_success", "one_success", "one_done", "all_done_min_one_success")


@dag_check
def joins_survive_branches(dag: Dag, report: Report) -> None:
    branches = [task for task in dag.tasks.values() if task.is_branch and len(dag.graph.below.get(task.id, ())) > 1]
    if not branches or dag.graph.has_cycle:
        return
    for branch in branches:
        for join in _skipped_joins(branch, dag):
            message = f"`{join.name}` joins paths of a branch, so it is skipped whenever one of them is"
            advice = "set `trigger_rule: none_failed_min_one_success`"
            report.add(SKIPPED_JOIN, join.span, message, advice, notes=[Note("the branch", branch.span)])


def _skipped_joins(branch: Task, dag: Dag) -> list[Task]:
    """Return the tasks that are skipped unless the branch takes two or more of its paths."""
    needs: dict[str, set[str]] = {}  # for each task, the paths that the branch must all choose for it to run
    joins, places = [], dag.graph.order
    pending, seen = [(places[branch.id], branch.id)], set()
    while pending:  # in running order, and only through tasks that depend on the choice
        id = heappop(pending)[1]
        task, parents = dag.tasks[id], dag.graph.above.get(id, ())
        inherited = [{id} if parent == branch.id else needs.get(parent, set()) for parent in parents]
        if inherited and task.trigger_rule in _SKIPPED_WITH_ANY:
            needs[id] = set().union(*inherited)
            if len(needs[id]) > 1:
                joins.append(task)
                needs[id] = set()  # fixing this join fixes the tasks after it too
        elif list(parents) == [branch.id] or (inherited and task.trigger_rule in _SKIPPED_WITH_ALL):
            needs[id] = set.intersection(*inherited)
        for after in dag.graph.below.get(id, ()) if id == branch.id or needs.get(id) else ():
            if after not in seen:
                seen.add(after)
                heappush(pending, (places[after], after))
    return joins


@dag_check
def short_circuits_let_clean_ups_run(dag: Dag, report: Report) -> None:
    # A task that sets `ignore_downstream_trigger_rules: true` itself is meant to skip everything.
    skippers = [task for task in dag.tasks.values() if is_short_circuit(task) and not is_true(task.get(IGNORES_RULES))]
    skippers += dag.tasks_of("LatestOnlyOperator")
    pending, seen = [(skipper, skipper.id) for skipper in skippers], set[str]()
    for skipper, parent in pending:
        for task in (dag.tasks[id] for id in dag.graph.below.get(parent, ()) if id not in seen and id in dag.tasks):
            if _rule_would_run(task, skipper, dag):
                seen.add(task.id)
                _report_short_circuit(task, skipper, dag, report)
            elif skips_all_downstream(skipper):
                seen.add(task.id)
                pending.append((skipper, task.id))


def _rule_would_run(task: Task, skipper: Task, dag: Dag) -> bool:
    """Return whether the task's trigger rule alone would run it after the short circuit has skipped its path."""
    name, parents = task.trigger_rule, dag.graph.above[task.id]
    if name in (None, *_SKIPPED_WITH_ANY) or task.role.is_teardown:
        return False
    if name in _RUN_AFTER_A_SKIP:
        return True
    if skipper.id in parents:  # the rule is about the short circuit's own result
        return False
    has_other_path = not all(dag.graph.is_before(skipper.id, each) for each in parents)
    return has_other_path or (name == "none_failed" and len(parents) == 1)


def _report_short_circuit(task: Task, skipper: Task, dag: Dag, report: Report) -> None:
    message = f"when `{skipper.name}` stops the run, it skips `{task.name}` despite `trigger_rule: {task.trigger_rule}`"
    steps = [f"set `{IGNORES_RULES}: false` on `{skipper.name}`"] if skips_all_downstream(skipper) else []
    steps += ["put an EmptyOperator between the two"] if (skipper.id, task.id) in dag.edges else []
    advice = " and ".join(steps)
    if is_short_circuit(skipper):  # LatestOnlyOperator is a branch, and a branch skips teardowns too
        advice += f"; or give `{task.name}` `as_teardown: true` in place of its trigger rule"
    span = (task.arguments.get("trigger_rule") or task).span
    report.add(SHORT_CIRCUIT_SKIPS, span, message, advice, notes=[Note("the short circuit", skipper.span)])


@dag_check
def soft_fail_skips_nothing(dag: Dag, report: Report) -> None:
    for task in dag.tasks.values():
        soft_fail = task.arguments.get("soft_fail")
        if soft_fail is None or not is_true(soft_fail):
            continue
        for id in dag.graph.below.get(task.id, ()):
            after = dag.tasks[id]
            only_parent = len(dag.graph.above[id]) == 1
            if after.trigger_rule in (*_SKIPPED_WITH_ANY, *(_SKIPPED_WITH_ALL if only_parent else ())):
                message = f"if `{task.name}` times out, `{after.name}` is skipped too"
                advice = f"to run it anyway, give `{after.name}` `trigger_rule: none_failed`"
                report.add(SOFT_FAIL_SKIPS, soft_fail.span, message, advice, notes=[Note("skipped", after.span)])
                break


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
        if task.trigger_rule == "always" and (output := next(iter(task.mapping.outputs()), None)):
            message = "with the trigger rule `always`, this task would not wait for the list that it maps over"
            report.add(INVALID_MAPPING, output.span, message, "use another trigger rule")


@dag_check
def mapped_outputs_are_lists(dag: Dag, report: Report) -> None:
    for source in (each for member in dag.root.members() if member.mapping for each in member.mapping.sources()):
        producer = dag.tasks.get(source.task) if isinstance(source, Output) else None
        if producer and (problem := _gives_no_list(producer)):
            report.add(INVALID_MAPPING, source.span, *problem, notes=[Note("that task", producer.span)])


@dag_check
def mapped_functions_take_the_defaults(dag: Dag, report: Report) -> None:
    """Report a default that a mapped function rejects. One can remain for a class that the catalog lacks."""
    if not dag.target.mapped_functions_get_all_defaults:
        return
    for scope, arguments in ((dag.root, dag.arguments), *((each, each.arguments) for each in dag.groups.values())):
        mapped = [task for task in scope.tasks() if task.is_mapped_function]
        for task, (name, value) in product(mapped, entries_of(arguments.get("default_args")).items()):
            if task.signature and name not in task.signature.arguments:
                message = f"on {dag.target} a mapped function fails on a default that it does not take"
                advice, notes = f"set `{name}` on the tasks that take it", [Note("mapped", task.span)]
                report.add(INVALID_MAPPING, value.span, message, advice, notes=notes)


_NO_LIST = ("TriggerDagRunOperator", "ExternalTaskSensor", "FileSensor", "S3KeySensor", "BigQueryInsertJobOperator")


def _gives_no_list(task: Task) -> Problem | None:
    """Return why the task's output cannot be mapped over, if that is certain."""
    if task.get("do_xcom_push") == Literal(False):
        return Problem(f"`{task.name}` pushes no output to map over", "set its `do_xcom_push: true`")
    if task.group_mapping:
        message = f"Airflow cannot map over the results of `{task.name}`, which is inside a mapped group"
        return Problem(message, "pass that `$output` to a task that returns it as a list, and map over that task")
    name = task.class_name if task.maker == "operator" else ""
    if name == "EmptyOperator":
        message = f"`{task.name}` does nothing, so it has no output to map over"
        return Problem(message, "name a task that returns a list")
    if name == "BashOperator" and not (task.mapping or task.get("output_processor")):
        message = f"the output of `{task.name}` is a line of text, which cannot be mapped over"
        return Problem(message, "have it print JSON, and give it `output_processor: json.loads`")
    if name == "HttpOperator" and not (task.mapping or task.get("response_filter") or task.get("pagination_function")):
        message = f"the output of `{task.name}` is the response as text, which cannot be mapped over"
        return Problem(message, "give it a `response_filter` that returns a list")
    if name in _NO_LIST and not task.mapping:
        return Problem(f"{name} returns no list to map over", "name a task that returns a list")
    return None
