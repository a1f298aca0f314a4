import os
import shutil
from contextlib import chdir

import pytest
from support.project import Project

from . import yaml_server

OWN_FILES = {
    "dagsmith.yaml": "specs: [specs]\nregistry: [registry.yaml]\n",
    "registry.yaml": """
        airflow_class_registry:
          custom:
            WarehouseSync: {module: acme.sync, class: WarehouseSyncOperator, type: operator, alias: AcmeSync}
    """,
    "templates/loads/table.yaml": """
        inputs:
          table: {type: string, description: Name in the raw dataset.}
          tries: {type: integer, default: 2}
          mode: {enum: [full, delta], default: full}
        tasks: [{task_id: load, operator: EmptyOperator}]
    """,
}


@pytest.fixture(scope="session")
def wired(tmp_path_factory):
    """A project with an operator and a template of its own, and its schemas. Tests leave it as it is."""
    project = Project(tmp_path_factory.mktemp("wired"))
    project.write(OWN_FILES)
    with chdir(project.path):
        assert project.cli("schema", "--write").exit_code == 0
    return project


@pytest.fixture(scope="session")
def start_server():
    if not shutil.which("npm") and not os.environ.get("CI"):
        pytest.skip("yaml-language-server needs Node.js and npm")
    yaml_server.install()
    return yaml_server.running


@pytest.fixture(scope="session")
def server(start_server, wired):
    with start_server(wired.path) as started:
        yield started
