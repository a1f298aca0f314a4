"""A team's own classes and labels, from DAGSMITH_EXTRA_REGISTRY."""

import json
import os

import pytest
from support.spec_tables import assert_reported, errors_in, file, files_of, meanings, task

VARIABLE = "DAGSMITH_EXTRA_REGISTRY"
ENV = {VARIABLE: os.pathsep.join(["classes.yaml", "labels.yaml"])}
FILES = {
    "classes.yaml": """
        airflow_class_registry:
          custom:
            Sync: {module: acme_sync, class: SyncOperator, type: operator, alias: OldSync}
            Ready: {module: acme_sync, class: ReadySensor, type: sensor}
            Helper: {module: acme_sync, class: Helper, type: util}
          third_party:
            Shell: {module: airflow.operators.bash, class: BashOperator, type: operator}
    """,
    "labels.yaml": "finops_labels: {team: data, run_id: null, instance_name: 'Env.{{ ds }}'}",
    "lib/acme_sync.py": """
        try:
            from airflow.sdk import BaseOperator, BaseSensorOperator
        except ImportError:
            from airflow.sensors.base import BaseOperator, BaseSensorOperator

        class SyncOperator(BaseOperator):
            template_fields = ("table",)
            template_ext = (".sql",)

            def __init__(self, table=None, **kwargs):
                super().__init__(**kwargs)
                self.table = table

        class ReadySensor(BaseSensorOperator):
            pass
    """,
}

test_registered_class_means = meanings(
    (task("Sync", "table: [1, a], retry_delay: 2m"), "t.table, t.retry_delay.seconds", [[1, "a"], 120]),
    (task("OldSync"), "t.task_type, t.retries", ["SyncOperator", 3]),
    (task("Sync", "table: q.sql") + file("q.sql", "SELECT 1"), "r().table", "SELECT 1"),
    ("default_args: {table: a}\n" + task("Sync"), "t.table", "a"),
    ("gcp: {project_id: p}\n" + task("Sync"), "hasattr(t, 'project_id')", False),
    (task("Ready", "timeout: 1h, mode: Reschedule"), "int(t.timeout), t.mode", [3600, "reschedule"]),
    (task("Shell", "bash_command: x, env: {A: 1}"), "t.env", {"A": "1"}),
    (
        task("BigQueryCheckOperator", "sql: SELECT 1"),
        "[r().labels.get(key) for key in ('team', 'run_id', 'task_id', 'instance_name')]",
        ["data", None, "t", "env-2026-01-02"],
    ),
    files=FILES,
    env=ENV,
)


@pytest.fixture
def registered(project, monkeypatch):
    project.write(FILES)
    monkeypatch.setenv(VARIABLE, ENV[VARIABLE])
    return project


@pytest.mark.parametrize(
    "row",
    [
        (task("§Synk"), "unknown-operator", "Sync"),
        (task("§Helper"), "unknown-operator"),
        (task("Sync", "retries: §many"), "invalid-value"),
        ("tasks: [{task_id: §t, operator: Ready}]", "missing-field"),
        (task("Ready", "timeout: 5, mode: §later"), "invalid-value"),
        (task("Shell", "bash_command: x, §apend_env: true"), "unknown-field", "append_env"),
    ],
)
def test_a_registered_class_is_checked(registered, row):
    assert_reported(registered, *row)


def test_entries_join_custom(registered):
    entries = json.loads(registered.cli("list", "--origin", "custom", "--json").stdout)
    assert {entry["name"] for entry in entries} == {"Sync", "Ready", "Helper", "Shell"}


def test_a_registry_among_the_specs_is_no_spec(registered):
    registered.write(files_of(task("Sync")))
    assert errors_in(".") == []


def entry(fields):
    return f"airflow_class_registry:\n  custom:\n    Sync: {{{fields}}}"


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        (None, "unreadable-file"),
        ("", "missing-field"),
        ("a: b: c", "yaml-syntax"),
        ("[a]", "invalid-value"),
        ("airflow_class_registy: {}", "unknown-field"),
        ("airflow_class_registry: {Sync: {module: a, class: B, type: operator}}", "unknown-field"),
        (entry("module: a, type: operator"), "missing-field"),
        (entry("module: a, class: B, type: gadget"), "invalid-value"),
        (entry("module: a b, class: B, type: operator"), "invalid-value"),
        (entry("module: a, class: B, type: operator, alais: C"), "unknown-field"),
        ("finops_labels: {Team: a}", "invalid-label"),
        ("finops_labels: {team: [a]}", "invalid-value"),
    ],
)
def test_a_bad_registry_is_an_error(project, monkeypatch, text, rule):
    project.write(files_of("") | ({} if text is None else {"team.yaml": text}))
    monkeypatch.setenv(VARIABLE, "team.yaml")
    assert [each.rule.name for each in errors_in("specs")] == [rule]
    for command in (["generate", "specs"], ["list"]):
        result = project.cli(*command)
        assert (result.exit_code, project.dags.exists()) == (1, False)
        assert "team.yaml" in result.stderr
