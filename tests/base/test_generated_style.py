"""A generated file is one that a careful engineer could have written."""

import os
import subprocess
import sys

import pytest
from support.every_builtin import EVERY_BUILTIN, FILES
from support.spec_tables import dag, files_of, generate, task

ODD_IDS = ", ".join(f"{{task_id: {id}, operator: EmptyOperator}}" for id in ("l", "class", "a-b", "a_b", "DAG"))
CALLABLES = "[acme.B.f, acme.a.f, acme.a10.g, acme.a9.g, acme.a.Z, acme.a.AB, json.dumps, acme.a.datetime]"
SPECS = {
    "everything": EVERY_BUILTIN,
    "smallest": "",
    "odd_ids": f"tasks: [{ODD_IDS}]\ndependencies: [l >> class >> a-b >> a_b >> DAG]",
    "imports": task("EmptyOperator", f"on_failure_callback: {CALLABLES}"),
    "native": dag("render_template_as_native_obj: true") + task("BigQueryCheckOperator", "sql: SELECT 1"),
    "unused_gcp": "gcp: {project_id: p, location: EU}",
}


@pytest.fixture
def specs(project):
    for name, part in SPECS.items():
        project.write(files_of(part, name, f"specs/{name}"))
    project.write({name.replace("specs", "specs/everything"): text for name, text in FILES.items()})
    return project


def ruff(*arguments):
    command = [sys.executable, "-m", "ruff", *arguments, "--isolated", "--no-cache", "dags"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("major", [3, 2])
def test_ruff_finds_nothing_to_change(specs, major):
    assert len(list(generate(specs, airflow=major).glob("*.py"))) == len(SPECS)
    migration = ["--ignore", "AIR3"] if major == 2 else []
    for done in (ruff("check", "--select", "E4,E7,E9,F,I,AIR", *migration), ruff("format", "--diff")):
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("flags", [[], ["--no-format"]], ids=["formatted", "unformatted"])
def test_every_built_in_loads_and_renders_with_no_warning(airflow, project, flags):
    project.write(files_of(EVERY_BUILTIN) | FILES)
    loaded = airflow.load(generate(project, *flags, airflow=airflow.major))
    assert (loaded.errors, loaded.warnings) == ([], [])
    assert len({*loaded.dags["demo"].task_ids}) == 14
    assert airflow.render(project.dags).errors == {}


def test_the_file_reads_as_the_spec_does(specs):
    code = (generate(specs) / "everything.py").read_text()
    assert "specs/everything/spec.yaml" in code.split('"""')[1]
    assert code.count("with DAG(") == code.count("with TaskGroup(") == code.count("composer_env_name") == 1
    assert "notify = BashOperator(" in code
    assert "next_task << notify << report << archive" in code
    assert "Monday through Friday" in code
    assert "import dagsmith" not in code


def test_the_bytes_do_not_depend_on_the_machine(specs):
    generate(specs)
    for seed, zone in (("1", "Asia/Tokyo"), ("2", "America/Lima")):
        env = os.environ | {"PYTHONHASHSEED": seed, "TZ": zone, "LC_ALL": "C", "PYTHONUTF8": "0"}
        command = [sys.executable, "-m", "dagsmith", "generate", "specs", "--check", "-q"]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
