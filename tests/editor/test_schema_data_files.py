"""The schema takes `$file`, `$glob`, inner lists and a template of one task."""

import dagsmith

from .checking import complaints_about

SPEC = """
for_each: {$file: none.yaml, default: {n: [1]}}
variables: {$file: none.yaml, default: {VAR__A__VAR: {$glob: "*.sql", default: []}}}
dag: {dag_id: d, tags: [a, [b]], schedule: {$file: none.yaml, default: null}}
default_args: &empty {$file: none.yaml, default: {}}
operators: {BashOperator: *empty}
tasks:
  - {use: step, task_id: a, with: *empty, retries: "${each.n.tries:-7}", bash_command: pwd}
  - &none {$file: none.yaml, default: []}
  - {task_id: b, operator: KubernetesPodOperator, image: x, arguments: [x, [y], *none], depends_on: [[a], *none]}
  - {task_id: "${each.m.key}", operator: EmptyOperator, for_each: {m: {c: 1}}, when: {$file: none.yaml, default: true}}
  - {group_id: g, operator: TaskGroup, tasks: {$file: none.yaml, default: [{task_id: d, operator: EmptyOperator}]}}
dependencies: *none
"""
STEP = "tasks: [{task_id: t, operator: BashOperator, bash_command: ls}]"


def test_every_form_is_accepted_and_a_wrong_key_is_not(project):
    project.write({"dagsmith.yaml": "", "templates/step.yaml": STEP, "s.yaml": SPEC})
    assert [each.message for each in dagsmith.compile_paths().diagnostics if each.is_error] == []
    assert complaints_about(project.path / "s.yaml", 3) == []
    project.write({"s.yaml": SPEC.replace("default: {}", "defualt: {}")})
    assert complaints_about(project.path / "s.yaml", 3)
