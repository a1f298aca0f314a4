"""However a run ends, the status says so and no process is left. Airflow 2 starts sooner, and is enough here."""

import signal
from pathlib import Path

import psutil
import pytest

from .runner import finished, wait_for

pytestmark = pytest.mark.airflow

# A child that leaves its session, ignores SIGTERM and is orphaned.
STRAY = "(trap '' TERM; setsid sleep 600 >/dev/null 2>&1 & echo $! > stray.tmp); echo $$ $HOME >> stray.tmp"


def write(project, then):
    command = f"{STRAY}; mv stray.tmp stray; {then}"
    task = f'{{task_id: work, operator: BashOperator, cwd: ., bash_command: "{command}"}}'
    project.write({"a.yaml": f"dag: {{dag_id: a, start_date: 2026-01-01}}\ntasks: [{task}]"})


def leftovers(project):
    *ids, home = (project.path / "stray").read_text().split()
    return [each for each in ids if psutil.pid_exists(int(each))] + [home] * Path(home).exists()


def test_success_ends_background_children(project, runner):
    write(project, "true")
    ran = runner.run("a.yaml", "--yes", major=2)
    assert (ran.status, ran.states, leftovers(project)) == (0, {"work": "success"}, [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda each: each.name)
def test_a_signal_leaves_nothing(project, runner, number):
    write(project, "sleep 600")
    process = runner.start("a.yaml", "--yes", major=2)
    wait_for(lambda: (project.path / "stray").exists() or process.poll() is not None)
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    ran = finished(process)
    assert (ran.status, ran.states, leftovers(project)) == (128 + number, {"work": "stopped"}, [])
    assert "| Running command" in ran.out
    assert [each for each in family if each.is_running()] == []


def test_even_sigkill_leaves_no_process(project, runner):
    write(project, "sleep 600")
    process = runner.start("a.yaml", "--yes", major=2, env={"TMPDIR": str(project.path)})
    wait_for(lambda: (project.path / "stray").exists() or process.poll() is not None)
    process.kill()
    finished(process)
    wait_for(lambda: not any(each.isdigit() for each in leftovers(project)))


def test_a_timeout_stops_the_run(project, runner):
    write(project, "sleep 600")
    ran = runner.run("a.yaml", "--yes", "--timeout", 1, major=2)
    assert ran.status == 1
    assert "stopped after 1 seconds" in ran.err
    assert [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(project.path)] == [
        psutil.Process()
    ]


def test_a_task_that_kills_airflow_is_named(project, runner):
    write(project, "echo last words; sleep 0.5; kill -9 $PPID")
    ran = runner.run("a.yaml", "--yes", major=2)
    assert (ran.status, ran.states, leftovers(project)) == (1, {"work": "stopped"}, [])
    assert "ended before the run did" in ran.err


def test_a_task_that_can_never_start_fails_the_run(project, runner):
    spec = """
        dag: {dag_id: a, start_date: 2026-01-01}
        tasks:
          - {task_id: work, operator: BashOperator, bash_command: "true"}
          - {task_id: later, operator: EmptyOperator, start_date: 2026-06-01}
          - {task_id: last, operator: EmptyOperator, depends_on: later}
    """
    project.write({"a.yaml": spec})
    ran = runner.run("a.yaml", "--yes", "--date", "2026-02-01", major=2)
    assert (ran.status, ran.states) == (1, {"work": "success", "later": "not run", "last": "blocked"})
    assert "waits for `later`" in ran.notes["last"]


def test_a_date_before_the_start_fails(project, runner, airflow_python):
    write(project, "true")
    ran = runner.run("a.yaml", "--yes", "--date", "2025-06-01", major=airflow_python.major)
    assert (ran.status, ran.states) == (1, {"work": "not run"})
    assert "start_date 2026-01-01" in ran.notes["work"]
    assert "no task ran" in ran.err
