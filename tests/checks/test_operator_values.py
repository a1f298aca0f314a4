"""Everyday mistakes in the values of providers' classes.

Each line of operator_mistakes.txt is a task: its class, and its fields with `§` between them. `«valid¦mistake»` marks
the one change that breaks it. A line without that mark is unusual but valid.
"""

import re
import subprocess
from pathlib import Path

import pytest
from support.spec_tables import refusals, task

import dagsmith
from dagsmith.checks import values

from .specs import SCHEDULED, findings

ROOT = Path(__file__).parents[2]
LINES = Path(__file__).with_name("operator_mistakes.txt").read_text(encoding="utf-8").splitlines()
MISTAKES = [line for line in LINES if "«" in line]


def reported(project, lines, side, airflow=3):
    """The lines whose spec draws an error or a warning, with the messages."""
    for number, line in enumerate(lines):
        operator, fields = re.sub("«(.*?)¦(.*?)»", rf"\{side}", line).split(" ", 1)
        fields = [f"operator: {operator}", *fields.split(" § "), *["timeout: 5m"] * operator.endswith("Sensor")]
        text = SCHEDULED.replace("DAG_ID", f"d{number}") + "tasks:\n- task_id: t\n"
        text += "".join(f"  {each}\n" for each in fields)
        project.write({f"specs/{number}.yaml": text.encode()})
    found = {}
    for each in dagsmith.compile_paths(["specs"], dagsmith.Options(airflow=airflow)).diagnostics:
        if each.severity != "hint" and each.rule.name != "missing-metadata":
            found.setdefault(lines[int(each.span.file.path.stem)], []).append(each.message)
    return found


@pytest.mark.parametrize("airflow", [2, 3])
def test_valid_tasks_draw_nothing(project, airflow):
    assert reported(project, LINES, 1, airflow) == {}


def test_each_mistake_is_reported_and_each_rule_is_used(project, monkeypatch):
    used, report = set(), values._report
    monkeypatch.setattr(values, "_report", lambda rule, *others: (used.add(rule), report(rule, *others)))
    found = {}
    for line in MISTAKES:  # one at a time, so that no other process compiles them
        found |= reported(project, [line], 2)
    assert [line for line in MISTAKES if line not in found] == []
    assert [rule for table in values._TABLES for rule in values.rules_in(table) if rule not in used] == []


test_places = refusals(
    (task("KubernetesPodOperator", "image: a, cmds: [§python run.py]"), "refused-value", "[python, run.py]"),
    (task("GlueJobOperator", "job_name: a, run_job_kwargs: {§timeout: 2}"), "unknown-request-key", "`Timeout`"),
    (task("GlueJobOperator", "job_name: a, script_args: {--rows: §5}"), "refused-value", "quotes"),
    (task("S3ListOperator", "expand: {bucket: [lake, §'s3://lake']}"), "impossible-name"),
    (task("SQLExecuteQueryOperator", "conn_id: a, sql: 'CALL a(§%(b)s)', params: {b: 1}"), "sql-placeholder", "params"),
)


@pytest.mark.parametrize(
    "part",
    [
        "default_args: {ssh_conn_id: edge}\n" + task("SSHOperator", "command: ls"),
        "default_args: {bucket: 'gs://lake/in', image: A}\n"
        + task("S3KeySensor", "bucket_key: 's3://a/b', timeout: 1"),
        task("SSHOperator", "command: ls, expand_kwargs: [{ssh_conn_id: a}, {ssh_conn_id: b}]"),
        task("SSHOperator", "command: ls, expand: {ssh_conn_id: {$import: jobs.HOSTS}}"),
        task("KubernetesPodOperator", "image: a, labels: {a: 'b {{- run_id[:4] }}'}"),
    ],
)
def test_what_may_be_right_is_accepted(project, part):
    assert [each for each in findings(project, part) if "value" in each or "name" in each] == []


def test_the_recorded_requests_are_those_of_the_clients(airflow_python):
    if airflow_python.minor != "3.3":
        pytest.skip("they are recorded from the newest clients")
    script = "import harvest_request_maps as t; print(all(p.read_text() == text for p, text in t.harvest().items()))"
    done = subprocess.run(
        [airflow_python.python, "-B", "-c", script], cwd=ROOT / "tools", capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == "True"
