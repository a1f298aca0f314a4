"""The tutorial's last step, which needs Airflow."""

from .pages import ROOT, blocks
from .reader import Reader


def test_the_tutorial_dag_runs_as_described(airflow, project, monkeypatch):
    reader = Reader(project, monkeypatch)
    for block in blocks((ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")):
        reader.follow(block)
    assert project.cli("generate", "specs", "--airflow", airflow.major).exit_code == 0
    run = airflow.run(project.dags, "daily_sales", lib=project.path / "lib")
    succeeded = dict.fromkeys(("count_sales", "choose", "publish", "done"), "success")
    assert run.states == succeeded | {"nothing_to_publish": "skipped"}
