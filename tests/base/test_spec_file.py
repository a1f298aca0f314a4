"""The file as a whole: YAML mistakes, sections, ids, and all errors at once."""

import pytest
from support.spec_tables import dag, errors_in, files_of, refusals, task

import dagsmith

BASH = "tasks:\n  - task_id: t\n    operator: BashOperator\n"


def named(task_id):
    return f"tasks: [{{task_id: {task_id}, operator: EmptyOperator}}]"


def grouped(group_id, task_id="t"):
    return f"tasks: [{{operator: TaskGroup, group_id: {group_id}, {named(task_id)}}}]"


test_yaml_is_refused = refusals(
    ("default_args:\n§\towner: a", "yaml-syntax", "spaces"),
    (BASH + "    bash_command: echo a§: b", "yaml-syntax", "quot"),
    (BASH + "    bash_command: §{{ ds }}", "yaml-syntax", "quot"),
    ("dag:\n  dag_id: a\n  schedule: §@daily", "yaml-syntax", "quot"),
    ("x-a: &common {}\ndefault_args: §*comon", "yaml-syntax", "common"),
    ("x-a: &a [§*a]", "yaml-syntax"),
    ("default_args: {owner: §!env USER}", "yaml-syntax"),
    ("default_args: {owner: §!!python/name:os.getcwd ''}", "yaml-syntax"),
    (dag("") + task("EmptyOperator") + "---\n§a: b", "yaml-syntax"),
    ("default_args: {owner: a, §owner: b}", "duplicate-key"),
    ("metadata: {}\n§metadata: {}", "duplicate-key"),
    ("default_args: {<<: §text}", "invalid-value"),
    ("\ufeff\ndefault_args: {owner: '日本😀', §retrys: 1}", "unknown-field", "retries"),
    ("metadata: {}\r\n\r\ndefault_args:\r\n  §retrys: 1\r\n", "unknown-field", "retries"),
)

test_section_is_refused = refusals(
    ("§default_arg: {}", "unknown-field", "default_args"),
    ("§notes: hello", "unknown-field"),
    ("§dag: {description: a}", "missing-field"),
    ("§tasks: []", "missing-field"),
    ("dag: §orders", "invalid-value"),
    ("tasks: [§extract]", "invalid-value"),
    ("tasks: [{§task_id: t}]", "missing-field", "operator"),
    ("tasks: [{§operator: EmptyOperator}]", "missing-field", "task_id"),
    (task("§BashOperater", "bash_command: a"), "unknown-operator", "BashOperator"),
    (dag("§catch_up: true"), "unknown-field", "catchup"),
    ("gcp: {§projectid: a}", "unknown-field", "project_id"),
    ("configurations: {§basepath: /a}", "unknown-field", "base_path"),
    ("user_defined_macros: §[a]", "invalid-value"),
)

test_id_is_refused = refusals(
    *[(f"dag: {{dag_id: §{id}}}", "invalid-id") for id in ("a b", "../up", "/abs", "a..b", ".", "d" * 251)],
    *[(named(f"§{id}"), "invalid-id") for id in ("a b", "a/b", "''", '"a\\n"', "t" * 251)],
    *[(grouped(f"§{id}"), "invalid-id") for id in ("a.b", "a b", "g" * 201)],
    (named("§load orders"), "invalid-id", "load_orders"),
    (grouped("g" * 200, "§" + "t" * 50), "invalid-id"),
    (named("a")[:-1] + ", {task_id: §a, operator: EmptyOperator}]", "duplicate-id"),
    (grouped("g")[:-1] + ", {task_id: §g, operator: EmptyOperator}]", "duplicate-id"),
    (grouped("g")[:-1] + ", {task_id: §g.t, operator: EmptyOperator}]", "duplicate-id"),
)

BOMB = "x-0: &a0 [a, a]\n" + "".join(f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("content", "rules"),
    [
        pytest.param(b"", {"missing-field"}, id="empty"),
        pytest.param(b"- a\n", {"not-a-spec"}, id="list"),
        pytest.param(b"dag: caf\xe9\n", {"unreadable-file"}, id="latin-1"),
        pytest.param("dag: {}".encode("utf-16"), {"unreadable-file"}, id="utf-16"),
        pytest.param(b"dag: a\0b", {"yaml-syntax"}, id="nul"),
        pytest.param(b"dag: 'open", {"yaml-syntax"}, id="open quote"),
        pytest.param(b"dag: " + b"[" * 500 + b"]" * 500, {"too-large"}, id="deep"),
        pytest.param(BOMB.encode(), {"too-large"}, id="aliases that double"),
    ],
)
def test_a_file_that_is_no_spec_is_refused_with_a_place(project, content, rules):
    project.write({"spec.yaml": content})
    errors = errors_in("spec.yaml")
    assert {each.rule.name for each in errors} == rules
    assert {each.span.file.path.name for each in errors} == {"spec.yaml"}


def test_every_error_is_reported_once_in_reading_order(project):
    spec = """\
        dag: {dag_id: a, schedule: sometimes}
        default_args: {retries: many}
        tasks:
          - {task_id: a, operator: Nope}
          - {task_id: b, operator: BashOperator, bash_comand: x}
          - {task_id: c, operator: BigQueryCheckOperator, sql: gone.sql}
          - {task_id: d, operator: EmptyOperator, owner: "${VAR__X__VAR}"}
        dependencies:
          - a >> b >> c >> e
          - c >> d >> c
    """
    project.write({"spec.yaml": spec})
    assert [(each.span.line, each.rule.name) for each in errors_in("spec.yaml")] == [
        (1, "invalid-schedule"),
        (2, "invalid-value"),
        (4, "unknown-operator"),
        (5, "unknown-field"),
        (6, "missing-file"),
        (7, "undefined-reference"),
        (9, "unknown-task"),
        (10, "cycle"),
    ]


@pytest.mark.parametrize(("other", "severity"), [("orders", "error"), ("Orders", "warning")])
def test_two_specs_may_not_share_an_output_file(project, other, severity):
    project.write(files_of("", "orders", "specs/a") | files_of("", other, "specs/b"))
    diagnostics = dagsmith.compile_paths(["specs"]).diagnostics
    assert [each.severity for each in diagnostics if each.rule.name == "duplicate-dag-id"] == [severity] * 2
