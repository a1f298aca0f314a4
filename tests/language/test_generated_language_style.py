"""Files that use outputs, mapping, decorators, special values and assets pass ruff."""

import subprocess
import sys

import pytest
from support.spec_tables import files_of, generate
from test_dynamic_runs import MAPPING, ROLES_AND_CALLBACKS, TASKFLOW
from test_special_values import FROM_ENV, POD

CLEAN_UP = """
dag:
  dag_id: demo
  start_date: 2026-01-01
  schedule: {cron: 0 6 * * *, assets: {any: ["s3://a/b", {all: ["s3://a/c", "s3://a/d"]}]}}
tasks:
  - {task_id: clean, operator: GCSDeleteObjectsOperator, bucket_name: b, prefix: {$env: PREFIX}}
  - {task_id: query, operator: BigQueryInsertJobOperator, expand: {sql: [SELECT 1, SELECT 2]}, outlets: "s3://a/e"}
dependencies: [query >> "done" >> clean]
"""


@pytest.mark.parametrize("major", [3, 2])
def test_ruff_finds_nothing(project, major):
    specs = [MAPPING, TASKFLOW, ROLES_AND_CALLBACKS, FROM_ENV, POD, CLEAN_UP]
    for number, spec in enumerate(specs):
        project.write(files_of(spec.replace("dag_id: demo", "dag_id: DAG_ID"), f"d{number}", f"specs/{number}"))
    rules = ["--select", "E4,E7,E9,F,I,AIR", *(["--ignore", "AIR3"] if major == 2 else [])]
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", *rules]
    done = subprocess.run([*command, generate(project, airflow=major)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
