"""A dbt project of 500 models, 5 seeds and 1,000 tests, as a spec and as a DAG file that uses Cosmos."""

import random

import yaml

SEEDS, LAYERS, MODELS_IN_A_LAYER = 5, 10, 50
MODELS = LAYERS * MODELS_IN_A_LAYER
_COLUMNS = [{"name": "id", "data_tests": ["unique", "not_null"]}]
_SPEC = """\
dag: {dag_id: warehouse, schedule: "0 6 * * *", start_date: 2026-01-01}
tasks:
  - group_id: dbt
    dbt: {project: warehouse, target: prod}
"""
_COSMOS_DAG = """\
from datetime import datetime

from airflow.sdk import DAG
from cosmos import DbtTaskGroup, LoadMode, ProfileConfig, ProjectConfig, RenderConfig, TestBehavior

with DAG("warehouse", schedule="0 6 * * *", start_date=datetime(2026, 1, 1)):
    DbtTaskGroup(
        group_id="dbt",
        project_config=ProjectConfig("{project}", manifest_path="{project}/target/manifest.json"),
        profile_config=ProfileConfig("warehouse", "prod", profiles_yml_filepath="{project}/profiles.yml"),
        render_config=RenderConfig(load_method=LoadMode.DBT_MANIFEST, test_behavior=TestBehavior.{test_behavior}),
    )
"""


def write_project(folder):
    """Each model reads two of the layer before it, and has two tests. Returns the spec, which is beside the folder."""
    choose = random.Random(0)
    before = [f"seed_{number}" for number in range(SEEDS)]
    output = {"type": "duckdb", "path": str(folder.absolute() / "warehouse.duckdb")}
    profile = {"target": "prod", "outputs": {"prod": output}}
    files = {
        "dbt_project.yml": "name: warehouse\nprofile: warehouse\n",
        "profiles.yml": yaml.safe_dump({"warehouse": profile}),
        **{f"seeds/{name}.csv": "id,amount\n1,5\n2,7\n" for name in before},
    }
    for layer in range(LAYERS):
        names = [f"model_{layer}_{number}" for number in range(MODELS_IN_A_LAYER)]
        for name in names:
            left, right = (f"{{{{ ref('{parent}') }}}}" for parent in choose.sample(before, 2))
            query = f"select id, a.amount + b.amount as amount\nfrom {left} as a\njoin {right} as b using (id)\n"
            files[f"models/layer_{layer}/{name}.sql"] = query
        described = [{"name": name, "columns": _COLUMNS} for name in names]
        files[f"models/layer_{layer}/schema.yml"] = yaml.safe_dump({"version": 2, "models": described})
        before = names
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    spec = folder.with_suffix(".yaml")
    spec.write_text(_SPEC)
    return spec


def write_cosmos_dag(folder, project, test_behavior):
    folder.mkdir()
    (folder / "warehouse.py").write_text(_COSMOS_DAG.format(project=project, test_behavior=test_behavior))
    return folder
