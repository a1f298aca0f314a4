"""Imports and loads DAGs in another interpreter, with an Airflow home that is thrown away."""

import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from dagsmith.driver.compile import Compilation
from dagsmith.driver.generate import products_of
from dagsmith.harvest.branches import Version
from dagsmith.local.needs import Need
from dagsmith.local.sync import PLUGINS_FOLDER
from dagsmith.registry.catalog import Json

EXECUTOR_VARIABLE = "AIRFLOW__CORE__EXECUTOR"
_SERIALIZERS = "airflow.serialization.serialized_objects"


class TrialFailed(Exception):
    """The interpreter gave no answer. The message is meant for the user."""


def key_of(need: Need) -> str:
    return f"{need.module}:{need.attribute}"


def try_out(compilation: Compilation, needs: Sequence[Need], python: Path, version: Version, timeout: float) -> Json:
    """The answer of `probe`: the failure of each import, and of each DAG whose imports all work."""
    plugins = (compilation.workspaces[0].project.root or Path.cwd()) / PLUGINS_FOLDER
    with TemporaryDirectory(prefix="dagsmith-doctor-", ignore_cleanup_errors=True) as name:
        home = Path(name)
        dags = _write_dags(compilation, home / "dags")
        for need in needs:
            dags[need.dag_id]["imports"].append(key_of(need))
        request = {
            "loaders": _loaders(version),
            "folders": [str(folder) for folder in (*compilation.output_dirs, plugins)],
            "imports": sorted(set(map(key_of, needs))),
            "dags": dags,
        }
        return _ask(python, request, home, _environ(home, plugins), timeout)


def _write_dags(compilation: Compilation, folder: Path) -> Json:
    """The folder is not importable, so that a DAG's name hides no module."""
    dags = {}
    for product in products_of(compilation.specs, formatted=False):
        for name, content in product.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        dags[product.dag_id] = {"file": str(folder / f"{product.dag_id}.py"), "imports": []}
    return dags


def _loaders(version: Version) -> tuple[str, str]:
    if version >= (3, 2):
        return "airflow.dag_processing.dagbag:DagBag", f"{_SERIALIZERS}:DagSerialization"
    return "airflow.models.dagbag:DagBag", f"{_SERIALIZERS}:SerializedDAG"


def _environ(home: Path, plugins: Path) -> dict[str, str]:
    """Without the user's Airflow settings, which lead to their database, secrets and logs."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if name == EXECUTOR_VARIABLE or not name.startswith(("AIRFLOW__", "AIRFLOW_CONFIG"))
    }
    return kept | {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__DAGS_FOLDER": str(home / "empty"),
        "AIRFLOW__CORE__PLUGINS_FOLDER": str(plugins),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "DO_NOT_TRACK": "1",
    }


def _ask(python: Path, request: Json, home: Path, environ: dict[str, str], timeout: float) -> Json:
    # A script's folder is importable, so it runs from one that holds nothing else.
    probe = shutil.copy(Path(__file__).with_name("probe.py"), home / "dagsmith-probe.py")
    asked, answer, log = home / "request.json", home / "answer.json", home / "probe.log"
    asked.write_text(json.dumps(request), encoding="utf-8")
    try:
        with log.open("wb") as output:
            subprocess.run(
                [python, probe, asked, answer],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environ,
                timeout=timeout,
            )
    except subprocess.TimeoutExpired as problem:
        raise TrialFailed(f"{python} did not finish in {timeout:g} seconds; see --timeout") from problem
    if not answer.exists():
        last = log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
        raise TrialFailed(f"{python} stopped while importing Airflow or a module: {last or 'no message'}")
    result: Json = json.loads(answer.read_bytes())
    return result
