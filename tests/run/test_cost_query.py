"""The manual's query for the cost of each task, on sample jobs in the DuckDB of the emulators."""

import json
import re
import subprocess

import pytest
import sqlglot
from support.environments import ROOT

from dagsmith.local.venvs import built_emulators

from .runner import _SHARED

# Each job has its labels, the TiB that it billed, its slot hours, its age in days and its parent.
JOBS = """
    CREATE TABLE jobs AS
    SELECT labels, tib * 2 ** 40 AS total_bytes_billed, hours * 3600000 AS total_slot_ms,
        now() - to_days(age) AS creation_time, parent_job_id
    FROM (VALUES
        ([{key: 'task_id', value: 'build'}, {key: 'dag_id', value: 'mart'}], 1, 2, 1, NULL),
        ([{key: 'dag_id', value: 'mart'}, {key: 'task_id', value: 'build'}], 3, 1, 29, NULL),
        ([{key: 'dag_id', value: 'mart'}, {key: 'task_id', value: 'build'}], 3, 1, 29, 'the script above'),
        ([{key: 'dag_id', value: 'mart'}, {key: 'task_id', value: 'build'}], 9, 9, 31, NULL),
        ([{key: 'dag_id', value: 'web'}, {key: 'task_id', value: 'build'}], 2, 1, 1, NULL),
        ([{key: 'dag_id', value: 'mart'}, {key: 'task_id', value: 'export'}], NULL, 5, 1, NULL),
        ([], 1, 0, 1, NULL)
    ) AS job(labels, tib, hours, age, parent_job_id)
"""
RUN = """
import duckdb, json, sys
duckdb.execute("SET autoinstall_known_extensions = false")
duckdb.execute(sys.argv[1])
print(json.dumps(duckdb.execute(sys.argv[2]).fetchall()))
"""


@pytest.mark.slow
def test_the_cost_query_sums_each_tasks_jobs(emulators, monkeypatch):
    for name, value in (_SHARED | emulators).items():
        monkeypatch.setenv(name, value)
    page = (ROOT / "docs" / "google-cloud.md").read_text(encoding="utf-8")
    query = sqlglot.parse_one(re.search(r"(?s)```sql\n(.*?)```", page)[1], "bigquery")
    query.find(sqlglot.exp.Table).replace(sqlglot.table("jobs"))
    command = [built_emulators(print).python, "-c", RUN, JOBS, query.sql("duckdb")]
    assert json.loads(subprocess.check_output(command)) == [
        ["mart", "build", 2, 25, 3],
        ["web", "build", 1, 12.5, 1],
        [None, None, 1, 6.25, 0],
        ["mart", "export", 1, 0, 5],
    ]
