import pytest
import yaml


@pytest.fixture
def resolve(project):
    """Writes a project's files, and gives each DAG's resolved spec as plain data."""

    def resolved(files, *arguments):
        project.write({"dagsmith.yaml": "", **files})
        done = project.cli("resolve", *arguments)
        assert done.exit_code == 0, done.stderr
        return list(yaml.safe_load_all(done.stdout))

    return resolved
