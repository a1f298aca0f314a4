import pytest
from lsprotocol import types

pytestmark = pytest.mark.asyncio(loop_scope="session")

HEAD = "dag: {dag_id: %s}\ndefault_args: {project_id: acme}\ntasks:\n"
MARTS = (
    HEAD % "marts"
    + """\
  - {task_id: sums, operator: BigQueryInsertJobOperator, sql: sql/sums.sql, destination_dataset_table: mart.sums}
  - task_id: copy
    operator: BigQueryInsertJobOperator
    sql: |
      INSERT INTO mart.copy
      SELECT * FROM ${VAR__RAW__VAR}.users
"""
)
FILES = {
    "dagsmith.yaml": "specs: [specs]\nvariables: {VAR__RAW__VAR: raw}\n",
    "specs/raw.yaml": HEAD % "raw"
    + """\
  - {task_id: orders, operator: BigQueryInsertJobOperator, sql: SELECT 1 AS id, destination_dataset_table: raw.orders}
  - task_id: load_${each.t}
    for_each: {t: [users, shops]}
    operator: BigQueryInsertJobOperator
    sql: sql/${each.t}.sql
    destination_dataset_table: raw.${each.t}
""",
    "specs/marts.yaml": MARTS,
    "sql/sums.sql": "SELECT id FROM raw.orders\n",
    "sql/users.sql": "SELECT 1 AS id\n",
    "sql/shops.sql": "SELECT 1 AS id\n",
}
ORDERS = [("specs/raw.yaml", 3, "orders")]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("raw.ord§ers", ORDERS),
        ("`ac§me.raw.orders`", ORDERS),
        ("`acme`.`raw`.`orders§` AS o", ORDERS),
        ("{{ 'raw' }}.§orders", ORDERS),
        ("other.ord§ers", []),
        ("raw.orders AS o WHERE o.ord§ers", []),
    ],
)
async def test_from_unsaved_sql_to_the_task_in_another_dag(editor, name, expected):
    editor.write(FILES)
    assert await editor.definition("sql/sums.sql", f"SELECT 1\nFROM {name}\n") == expected


async def test_from_inline_sql_and_an_argument(editor):
    editor.write(FILES)
    found = await editor.definition("specs/marts.yaml", MARTS.replace(".users", ".us§ers"))
    assert found == [("specs/raw.yaml", 4, "load_${each.t}"), ("sql/users.sql", 0, "")]
    found = await editor.definition("specs/marts.yaml", MARTS.replace("mart.sums", "raw.§orders"))
    assert found == [("specs/marts.yaml", 3, "sums"), *ORDERS]


async def test_hover_and_references(editor):
    editor.write(FILES)
    sql = "SELECT id FROM raw.§orders\n"
    shown = "`acme.raw.orders`\n\nWritten by `raw: orders`\n\nRead by `marts: sums`"
    assert await editor.hover("sql/sums.sql", sql) == shown
    params = types.ReferenceParams(types.ReferenceContext(True), **editor.type("sql/sums.sql", sql))
    found = [(editor.name(each.uri), each.range) for each in await editor.client.text_document_references_async(params)]
    assert [(name, editor.marked(name, span)) for name, span in found] == [
        ("specs/raw.yaml", "raw.orders"),
        ("sql/sums.sql", "raw.orders"),
    ]


async def test_a_finding_in_the_only_open_file_comes_and_goes(editor):
    editor.write(FILES)
    editor.type("sql/sums.sql", "SELECT id\nFROM raw.orders\nWHERE (id > 1\n")
    assert [each.range.start.line for each in await editor.diagnostics("sql/sums.sql")] == [2]
    editor.type("sql/sums.sql", "SELECT id\nFROM raw.orders\nWHERE (id > 1)\n")
    assert not await editor.errors("sql/sums.sql")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("settings.yaml", "- {name: a, retries: %s}\n"),
        ("settings.json", '[{"name": "a", "retries": "%s"}]'),
        ("settings.csv", "name,retries\na,%s\n"),
    ],
)
async def test_a_mistake_in_a_data_file_is_marked_there(editor, name, text):
    task = """\
  - {task_id: "${each.t.name}", operator: EmptyOperator, retries: "${each.t.retries}", for_each: {t: {$file: %s}}}
"""
    editor.write({"dagsmith.yaml": "specs: [specs]", "specs/a.yaml": HEAD % "a" + task % name, name: text % 1})
    editor.type(name, text % "many")
    assert [marked.strip('"') for _, marked in await editor.errors(name)] == ["many"]
    editor.type(name, text % 2)
    assert await editor.diagnostics(name) == []


async def test_data_with_the_keys_of_a_spec_is_no_spec(editor):
    spec = (
        "dag: {dag_id: a}\nvariables: {VAR__S__VAR: {$file: more.yaml}}\ntasks: [{task_id: a, operator: EmptyOperator}]"
    )
    editor.write({"dagsmith.yaml": "specs: [specs]", "specs/a.yaml": spec, "more.yaml": "default_args: {retries: 1}\n"})
    editor.type("more.yaml")
    assert await editor.diagnostics("more.yaml") == []
    assert not await editor.complete("more.yaml", "default_args: {retries: 1}\n§")


async def test_a_sql_file_shows_what_only_another_dag_reveals(editor):
    editor.write(FILES)
    replacing = FILES["specs/raw.yaml"].replace("raw.orders}", "raw.orders, write_disposition: WRITE_TRUNCATE}")
    editor.write({"specs/raw.yaml": replacing})
    editor.type("sql/sums.sql", "SELECT idd FROM raw.orders\n")
    assert "idd" in [editor.marked("sql/sums.sql", each.range) for each in await editor.diagnostics("sql/sums.sql")]
    editor.type("specs/raw.yaml", replacing.replace("AS id", "AS idd"))
    await editor.diagnostics("sql/sums.sql", until=lambda found: not any("idd" in each.message for each in found))
