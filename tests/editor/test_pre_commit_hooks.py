"""The hooks, in real pre-commit."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from docs.pages import ROOT

pytestmark = pytest.mark.slow
HOOKS = ROOT / ".pre-commit-hooks.yaml"
FILES = {
    "dagsmith.yaml": "specs: [specs]\n",
    "specs/a.yaml": "dag: {dag_id: a}\ntasks: [{use: load}]\n",
    "templates/load.yaml": "tasks: [{task_id: t, operator: BigQueryCheckOperator, sql: q.sql}]\n",
    "templates/q.sql": "SELECT 1\n",
}


def git(*arguments, cwd=None):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    subprocess.run(["git", *identity, *arguments], cwd=cwd, check=True, capture_output=True)


def commit(folder):
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Everything"]):
        git(*arguments, cwd=folder)


@pytest.fixture
def verdicts(project, tmp_path_factory):
    """Stages changes to a committed project, and gives what pre-commit says of each hook."""
    project.write(FILES)
    assert project.cli("generate").exit_code == 0
    commit(project.path)
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PRE_COMMIT_HOME": str(tmp_path_factory.mktemp("pre-commit")),
        "PIP_CONSTRAINT": str(ROOT / "requirements/dev.txt"),
        "PIP_COMPILE": "0",
        "VIRTUALENV_NO_PERIODIC_UPDATE": "1",
    }

    def run(changes, *arguments):
        project.write({name: text for name, text in changes.items() if text})
        for name in (name for name, text in changes.items() if not text):
            Path(name).unlink()
        git("add", ".")
        command = [sys.executable, "-m", "pre_commit", *arguments]
        output = subprocess.run(command, env=env, capture_output=True, text=True).stdout
        print(output)
        said = dict(re.findall(r"^dagsmith (\w+).*?(\w+)$", output, re.MULTILINE))
        return [said.get("validate"), said.get("generate")]

    return run


def test_the_hooks_install_and_run(verdicts, tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", HOOKS.name):
        shutil.copy(ROOT / name, source)
    commit(source)
    assert verdicts({"templates/q.sql": "SELECT 2\n"}, "try-repo", str(source)) == ["Passed", "Failed"]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"compose.yaml": "services: !mine {}\n"}, ["Passed", "Passed"]),
        ({"templates/q.sql": None}, ["Failed", "Failed"]),
    ],
)
def test_what_they_notice(verdicts, tmp_path_factory, changes, expected):
    """The same hooks on the installed command, since `try-repo` installs anew each time."""
    hooks = [hook | {"language": "system"} for hook in yaml.safe_load(HOOKS.read_text())]
    config = tmp_path_factory.mktemp("config") / "config.yaml"
    config.write_text(json.dumps({"repos": [{"repo": "local", "hooks": hooks}]}))
    assert verdicts(changes, "run", "--config", str(config)) == expected
