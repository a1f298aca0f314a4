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
