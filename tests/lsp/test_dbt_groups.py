"""A group with `dbt` in the editor."""

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="session")
SPEC = """\
dag: {dag_id: a}
tasks:
  - {group_id: %s, dbt: {manifest: m.json, deployed_at: /dbt}}
  - {task_id: export, operator: EmptyOperator, depends_on: %s.orders}
"""


async def test_renaming_the_group_follows_to_the_names_of_its_models(editor):
    assert await editor.rename("a.yaml", SPEC % ("mar§ts", "marts"), "shop") == {"a.yaml": SPEC % ("shop", "shop")}


async def test_its_keys_are_completed(editor):
    assert "task_per" in await editor.complete("a.yaml", "dag: {dag_id: a}\ntasks:\n  - group_id: m\n    dbt:\n      §")
