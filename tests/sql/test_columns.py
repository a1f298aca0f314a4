"""Columns that a task names, and that nothing upstream makes."""

import json
import re
from pathlib import Path

import pytest

import dagsmith

_, *SECTIONS = re.split(r"(?m)^\[(\w+)\]\n", Path(__file__).with_name("columns.txt").read_text())
QUERIES = {dialect: text.strip().split("\n") for dialect, text in zip(SECTIONS[::2], SECTIONS[1::2], strict=True)}
JOB = {"operator": "BigQueryInsertJobOperator"}
BUILD = "CREATE OR REPLACE TABLE mart.orders AS SELECT id, amount AS total FROM raw.orders"
REPLACES = {"destination_dataset_table": "mart.orders", "write_disposition": "WRITE_TRUNCATE"}
LOAD = {
    "operator": "GCSToBigQueryOperator",
    "bucket": "landing",
    "source_objects": ["orders.csv"],
    "destination_project_dataset_table": "mart.orders",
    "schema_fields": [{"name": "id", "type": "STRING"}],
    "write_disposition": "WRITE_TRUNCATE",
}
PYTHON = {"operator": "PythonOperator", "python_callable": "os.getcwd"}


def spec(dag_id, *tasks):
    """The tasks run in order. One that is text is a BigQuery job."""
    tasks = [
        {"task_id": f"t{at}", **JOB, **({"sql": each} if isinstance(each, str) else each)}
        for at, each in enumerate(tasks)
    ]
    for at, task in enumerate(tasks[1:]):
        task.setdefault("depends_on", f"t{at}")
    return json.dumps({"dag": {"dag_id": dag_id}, "gcp": {"project_id": "acme-prod"}, "tasks": tasks}, indent=1)


def unknown_columns(project, files, rule="unknown-column"):
    project.write(files)
    found = dagsmith.compile_paths(["."], dagsmith.Options()).diagnostics
    assert not [each.message for each in found if each.is_error]
    return [each for each in found if each.rule.name == rule]


@pytest.mark.parametrize("dialect", QUERIES)
def test_marked_columns_and_no_others_are_reported(project, dialect):
    kind = {"operator": "SQLExecuteQueryOperator", "conn_id": "db", "sql_dialect": dialect}
    files = {
        "orders.sql": "CREATE TABLE mart.orders AS SELECT id, amount AS total, o.info, items, day FROM raw.orders o",
        "people.sql": "CREATE VIEW mart.people AS SELECT id, name FROM raw.people"
        if dialect == "databricks"
        else "CREATE TABLE mart.people (id INT, name TEXT, PRIMARY KEY (id))",
        **{f"{at}.sql": re.sub("[«»]", "", query) for at, query in enumerate(QUERIES[dialect])},
    }
    tasks = [{**(JOB if dialect == "bigquery" else kind), "sql": name} for name in files]
    for task in tasks[2:]:
        task["depends_on"] = "t1"
    for each in reversed(unknown_columns(project, {**files, "orders.yaml": spec("orders", *tasks)})):
        text, span = files[name := each.span.file.path.name], each.span
        files[name] = f"{text[: span.start]}«{span.text}»{text[span.end :]}"
    assert list(files.values())[2:] == QUERIES[dialect]


KNOWN = {
    "a destination": [{"sql": "SELECT id FROM raw.orders", **REPLACES}],
    "a load": [LOAD],
    "a star": [
        "CREATE TABLE mart.a AS SELECT 1 AS id, 2 AS amount",
        {"sql": "SELECT * EXCEPT (amount) FROM mart.a", **REPLACES},
    ],
    "rows changed": [BUILD, "TRUNCATE TABLE mart.orders", "INSERT mart.orders SELECT * FROM raw.late"],
    "another column added": [BUILD, "ALTER TABLE mart.orders ADD COLUMN tax INT64"],
    "dropped at once": [
        "CREATE TABLE mart.orders (id INT64, amount INT64); ALTER TABLE mart.orders DROP COLUMN amount"
    ],
    "then granted and counted": [
        f"{BUILD}; GRANT viewer ON TABLE mart.orders TO 'user:a@example.com'; SELECT COUNT(*) FROM mart.orders"
    ],
    "in a selected dataset": ["SET @@dataset_id = 'mart'; " + BUILD.replace("mart.", "")],
    "Python before": [PYTHON, BUILD],
}
MAY_BE_WIDER = {
    "an append": [{"sql": "SELECT id FROM raw.orders", **REPLACES, "write_disposition": "WRITE_APPEND"}],
    "its schema is kept": [
        {"sql": "SELECT id FROM raw.orders", **REPLACES, "write_disposition": "WRITE_TRUNCATE_DATA"}
    ],
    "a partition": [
        {"sql": "SELECT id FROM raw.orders", **REPLACES, "destination_dataset_table": "mart.orders$20260101"}
    ],
    "it may exist": ["CREATE TABLE IF NOT EXISTS mart.orders (id INT64)"],
    "an unknown star": ["CREATE TABLE mart.orders AS SELECT * FROM raw.orders"],
    "made once": ["IF TRUE THEN CREATE TABLE mart.orders (id INT64); END IF"],
    "a copy": ["CREATE TABLE mart.orders LIKE raw.orders"],
    "built from itself": ["CREATE OR REPLACE TABLE mart.orders AS SELECT amount AS total FROM mart.orders"],
    "a second writer": [BUILD, "CREATE OR REPLACE TABLE mart.orders AS SELECT 1 AS amount"],
    "a wider append": [BUILD, {"sql": "SELECT 1 AS amount", **REPLACES, "write_disposition": "WRITE_APPEND"}],
    "added": [BUILD, "ALTER TABLE mart.orders ADD COLUMN amount INT64"],
    "renamed": [BUILD, "ALTER TABLE mart.orders RENAME COLUMN total TO amount"],
    "swapped in": [BUILD, "ALTER TABLE mart.fresh RENAME TO orders"],
    "Python between": [BUILD, PYTHON],
    "dynamic SQL": [f"{BUILD}; CALL lib.add_columns()"],
    "a listed write": [BUILD, {**PYTHON, "writes": ["mart.orders"]}],
    "a load of Parquet": [{**LOAD, "source_format": "PARQUET"}],
    "a load that appends": [{**LOAD, "write_disposition": "WRITE_APPEND"}],
    "another project": [BUILD.replace("mart", "other.mart")],
    "an unknown dataset": [BUILD.replace("mart", "{{ var.value.dataset }}")],
}


@pytest.mark.parametrize("case", [*KNOWN, *MAY_BE_WIDER])
def test_only_a_table_that_cannot_be_wider_is_checked(project, case):
    text = spec("orders", *(KNOWN | MAY_BE_WIDER)[case], "SELECT amount FROM mart.orders")
    assert [each.span.text for each in unknown_columns(project, {"orders.yaml": text})] == ["amount"] * (case in KNOWN)


def test_the_message_names_the_builder_in_another_dag_also_from_the_cache(project):
    project.write(
        {
            "build.yaml": spec("build", BUILD),
            "report.yaml": spec("report", "report.sql"),
            "report.sql": "SELECT\n  {% include 'parts.sql' %},\n  amount\nFROM mart.orders\n",
            "parts.sql": "id,\ntotl",
        }
    )
    first, second = (project.cli("validate", ".").output for _ in range(2))
    assert first == second
    assert "the task `t0` of the DAG `build` builds `acme-prod.mart.orders` with no column `amount`" in first
    for part in (
        "report.sql:3:3",
        "the column is now `total`",
        "parts.sql:2:1",
        "did you mean `total`?",
        "build.yaml:",
    ):
        assert part in first


def test_columns_in_arguments(project):
    build = {**LOAD, "cluster_fields": ["id", "shop"], "time_partitioning": {"type": "DAY", "field": "day"}}
    rules = {"null_check": {"equal_to": 0}}
    check = {
        "operator": "BigQueryColumnCheckOperator",
        "table": "mart.orders",
        "column_mapping": {"id": rules, "tax": rules},
    }
    found = unknown_columns(project, {"orders.yaml": spec("orders", build, check)})
    assert [each.span.text for each in found] == ["shop", "day", "tax"]


PEOPLE = "CREATE OR REPLACE TABLE mart.people AS SELECT 1 AS id, 'a' AS name"
BOTH = "mart.orders o JOIN mart.people p"
# The name that the last query repeats, then the tasks after BUILD and PEOPLE. The last query's result is stored.
STARS = [
    ("total", "SELECT *, 1 AS TOTAL FROM mart.orders"),
    ("id", f"SELECT * FROM {BOTH} ON o.id = p.id"),
    ("id", f"SELECT o.*, p.* FROM {BOTH} USING (id)"),
    ("id", f"SELECT *, o.id FROM {BOTH} USING (id)"),
    ("total", "WITH c AS (SELECT *, 1 AS total FROM mart.orders) SELECT * FROM c"),
    ("a", "SELECT 2 AS a, * FROM (SELECT 1 AS a)"),
    ("a", "SELECT * FROM (SELECT 1 AS a, 2 AS a)"),
    ("total", "CREATE VIEW mart.v AS SELECT * FROM mart.orders", "SELECT *, 1 AS total FROM mart.v"),
    ("total", "DELETE mart.orders WHERE id = 1", "SELECT *, 1 AS total FROM mart.orders"),
    ("", f"SELECT * FROM {BOTH} USING (id)"),
    ("", f"SELECT * EXCEPT (id), o.id FROM {BOTH} ON o.id = p.id"),
    ("", f"SELECT o.*, p.* EXCEPT (ID) FROM {BOTH} ON o.id = p.id"),
    ("", "SELECT * FROM (SELECT 1 AS a) JOIN (SELECT 1 AS a) USING (a)"),
    ("", "SELECT * EXCEPT (a) FROM (SELECT 1 AS a, 2 AS a, 3 AS b)"),
    ("", "SELECT name FROM (SELECT *, 1 AS id FROM mart.people)"),
    ("", "SELECT * REPLACE (1 AS total) FROM mart.orders"),
    ("", "SELECT *, 1 AS total FROM raw.orders"),
    ("", "SELECT * EXCEPT ({{ var.value.old }}), 1 AS total FROM mart.orders"),
    ("", "SELECT * FROM mart.orders UNION ALL SELECT * FROM mart.people"),
    ("", "SELECT * FROM mart.orders FULL UNION ALL BY NAME SELECT * FROM mart.people"),
    ("", "SELECT *, 1 AS b FROM (SELECT 1 AS a, 2 AS b INNER UNION ALL BY NAME SELECT 3 AS a)"),
    ("", "CREATE VIEW mart.v (a, b) AS SELECT id, total FROM mart.orders", "SELECT *, 1 AS total FROM mart.v"),
    ("", "ALTER TABLE mart.orders DROP COLUMN total", "SELECT *, 1 AS total FROM mart.orders"),
    ("", "CREATE OR REPLACE TABLE mart.orders AS SELECT 1 AS id", "SELECT *, 1 AS total FROM mart.orders"),
    ("", PYTHON, "SELECT *, 1 AS total FROM mart.orders"),
]


@pytest.mark.parametrize("case", STARS, ids=range(len(STARS)))
def test_a_column_that_a_star_repeats(project, case):
    name, *between, query = case
    last = {"sql": query, **REPLACES, "destination_dataset_table": "mart.result"}
    found = unknown_columns(project, {"a.yaml": spec("a", BUILD, PEOPLE, *between, last)}, "duplicate-column")
    assert [each.message.rpartition(" ")[2] for each in found] == [f"`{name}`"] * bool(name)


@pytest.mark.parametrize(
    ("sql", "places"),
    [
        (f"CREATE TABLE mart.a AS /* all */ SELECT * FROM {BOTH} ON TRUE", [40]),
        (f"CREATE VIEW mart.a (a, b, c, d) AS SELECT * FROM {BOTH} ON TRUE", []),
        (f"SELECT * FROM {BOTH} ON TRUE", []),
        (
            "CREATE TEMP TABLE t AS SELECT 1 AS a; CREATE OR REPLACE TEMP TABLE t AS SELECT 1 AS b; "
            "CREATE TABLE mart.a AS SELECT *, 1 AS a FROM t",
            [],
        ),
    ],
)
def test_a_star_is_reported_only_where_its_names_are_stored(project, sql, places):
    found = unknown_columns(project, {"a.yaml": spec("a", BUILD, PEOPLE, "q.sql"), "q.sql": sql}, "duplicate-column")
    assert [each.span.start for each in found] == places


CONDITIONS = [
    "COUNT(*) > 0",
    "SUM(total) > SUM(«amount») AND MIN(orders.«tax») >= MIN(orders.id)",
    "«day» = '{{ ds }}' AND id > {{ var.value.least }}",
    "total < (SELECT MAX(nope) FROM raw.other WHERE kind = id) OR «refund»",
    "EXTRACT(YEAR FROM CURRENT_DATE) > id AND 'amount' IS NOT NULL",
    "{% if params.old %}amount{% else %}total{% endif %} > 0",
    "sum_{{ ds_nodash }} > 0",
    "amount is not a condition",
]


@pytest.mark.parametrize(
    "kind",
    [
        {"operator": "BigQueryTableCheckOperator"},
        {"operator": "SQLTableCheckOperator", "conn_id": "db", "sql_dialect": "postgres"},
        {"operator": "SQLTableCheckOperator", "conn_id": "db"},
    ],
    ids=["bigquery", "postgres", "any"],
)
def test_columns_in_a_table_check(project, kind):
    build = {**kind, "operator": "SQLExecuteQueryOperator", "sql": BUILD} if "conn_id" in kind else BUILD
    checks = {f"c{at}": {"check_statement": re.sub("[«»]", "", each)} for at, each in enumerate(CONDITIONS)}
    check = {**kind, "table": "mart.orders", "checks": checks, "params": {"old": False}}
    unknown = {**check, "table": "raw.other"}
    found = unknown_columns(project, {"orders.yaml": spec("orders", build, check, unknown)})
    assert [each.span.text for each in found] == re.findall("«(.*?)»", "".join(CONDITIONS))


@pytest.mark.parametrize("change", ["DROP COLUMN old", "RENAME COLUMN old TO new"])
def test_a_column_may_be_used_until_its_script_drops_it(project, change):
    before = "CREATE TABLE s.t (id INT, old INT); CREATE INDEX ON s.t (old); UPDATE s.t SET id = old"
    sql = f"{before}; ALTER TABLE s.t {change}; SELECT OLD FROM s.t"
    task = {"operator": "SQLExecuteQueryOperator", "conn_id": "db", "sql_dialect": "postgres", "sql": sql}
    assert [each.span.text for each in unknown_columns(project, {"a.yaml": spec("a", task)})] == ["OLD"]


def test_the_note_is_where_the_table_is_built(project):
    files = {"a.yaml": spec("a", "build.sql", "SELECT amount FROM mart.orders")}
    [found] = unknown_columns(project, {**files, "build.sql": f"DROP TABLE IF EXISTS mart.orders;\n{BUILD}"})
    assert [(each.span.line, each.span.text) for each in found.notes] == [(2, "mart.orders")]
