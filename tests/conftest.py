import os

import pytest
from hypothesis import settings
from support.environments import MAJORS, AirflowPython, ensure_environment, isolated_environ
from support.project import Project

# The same examples on every run and machine, however busy it is.
settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.hookimpl(tryfirst=True)  # before -m selects by mark
def pytest_collection_modifyitems(items):
    for item in items:
        if "airflow_python" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.airflow)


@pytest.fixture(scope="session", params=MAJORS, ids="airflow{}".format)
def airflow_python(request, tmp_path_factory):
    python = ensure_environment(request.param)
    home = tmp_path_factory.mktemp(f"airflow{request.param}-home")
    return AirflowPython(request.param, python, isolated_environ(python, home))


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("DAGSMITH_")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)
