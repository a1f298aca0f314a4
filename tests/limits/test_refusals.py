"""Past each limit there is one clear error, and nothing is written."""

import gc
from pathlib import Path

import pytest

from dagsmith.syntax import limits

from .past import PAST
from .shapes import bash, spec, write


@pytest.fixture(autouse=True)
def few_collections():
    """As in the program. With the whole suite's objects in memory, they would take most of the time."""
    gc.disable()
    yield
    gc.enable()


@pytest.mark.slow
@pytest.mark.parametrize("name", PAST)
def test_a_spec_past_a_limit_is_refused(project, name):
    message, files = PAST[name]
    write(project, files())
    done = project.cli("generate", "spec.yaml")
    assert done.exit_code == 1
    assert any(line.startswith("error[") and message in line for line in done.stderr.splitlines()), done.stderr[:999]
    assert done.stderr.count("error[") <= limits.MOST_ERRORS + 1
    assert not project.dags.exists()


def test_warnings_do_not_stop_the_checks(project):
    write(project, spec([bash(f"sync --password hunter{n}xyz", f"t{n}") for n in range(limits.MOST_ERRORS + 1)]))
    done = project.cli("validate", "spec.yaml")
    assert (done.exit_code, "too-many-errors" not in done.output) == (0, True)
    assert "hunter" not in done.stderr


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text()
    stated = {name: value for name, value in vars(limits).items() if isinstance(value, int)}
    for size in ("LARGEST_FILE", "LARGEST_MANIFEST"):
        assert f"| {stated.pop(size) >> 20} MiB |" in page
    assert [name for name, value in stated.items() if f"| {value:,} |" not in page] == []
