"""Other tests trust the harness to notice a bad DAG. These show that it does, on DAGs written by hand."""

import textwrap
from datetime import UTC, datetime, timedelta

import pytest
from support.real_airflow import AirflowError

HEADER = """\
from datetime import datetime, timedelta
from airflow.providers.google.cloud.operators.gcs import GCSDeleteObjectsOperator
from airflow.providers.google.cloud.transfers.gcs_to_gcs import GCSToGCSOperator
from {core} import DAG
from {standard}.operators.bash import BashOperator
from {standard}.operators.python import PythonOperator
from {standard}.sensors.python import PythonSensor

with DAG("demo", schedule=None, start_date=datetime(2026, 1, 1), {arguments}) as dag:
"""
PACKAGES = {
    3: {"core": "airflow.sdk", "standard": "airflow.providers.standard"},
    2: {"core": "airflow", "standard": "airflow"},
}


@pytest.fixture
def write_dag(airflow, project):
    def write(body, arguments=""):
        header = HEADER.format(arguments=arguments, **PACKAGES[airflow.major])
        project.write({"dags/demo.py": header + textwrap.indent(textwrap.dedent(body), "    ")})
        return project.dags

    return write


def test_load_gives_the_graph_and_leaves_no_trace(airflow, write_dag):
    dags = write_dag("BashOperator(task_id='a', bash_command='') >> BashOperator(task_id='b', bash_command='')")
    loaded = airflow.load(dags)
    assert (loaded.errors, loaded.warnings) == ([], [])
    assert loaded.dags["demo"].task_ids == {"a", "b"}
    assert loaded.dags["demo"].edges == {("a", "b")}
    assert [file.name for file in dags.iterdir()] == ["demo.py"]


def test_a_broken_import_is_reported(airflow, write_dag):
    dags = write_dag("import dagsmith")
    loaded = airflow.load(dags)
    assert "ModuleNotFoundError" in loaded.import_errors["demo.py"]
    assert len(loaded.errors) == 1
    with pytest.raises(AirflowError, match=r"demo\.py does not import"):
        airflow.evaluate(dags, ["1"])


def test_a_dag_that_does_not_serialize_is_reported(airflow, write_dag):
    dags = write_dag("""
        class Odd(BashOperator):
            template_fields = ("execution_timeout",)

        Odd(task_id="odd", bash_command="true")
    """)
    loaded = airflow.load(dags)
    assert loaded.import_errors == {}
    assert "does not serialize" in loaded.errors[0]


def test_a_deprecated_import_is_reported(airflow, write_dag):
    old = {3: "bash import BashOperator", 2: "dummy import DummyOperator"}[airflow.major]
    assert "deprecated" in " ".join(airflow.load(write_dag(f"from airflow.operators.{old}")).warnings)


def test_evaluate_gives_plain_values(airflow, write_dag):
    dags = write_dag("BashOperator(task_id='a', bash_command='{{ params.n }} {{ ds }}')", "params={'n': 1}")
    expected = {
        "dag.start_date": datetime(2026, 1, 1, tzinfo=UTC),
        "task('a').retry_delay": timedelta(minutes=5),
        "task('a').trigger_rule": "all_success",
        "rendered('a', params={'n': 2}).bash_command": "2 2026-01-02",
        "rendered('a', logical_date=datetime(2026, 3, 4, tzinfo=UTC)).bash_command": "1 2026-03-04",
        "rendered('a').bash_command": "1 2026-01-02",
    }
    assert airflow.evaluate(dags, expected) == list(expected.values())
    with pytest.raises(AirflowError, match=r"dag\.nope raised AttributeError"):
        airflow.evaluate(dags, ["dag.nope"])


def test_render_uses_the_real_context(airflow, write_dag):
    dags = write_dag("""
        def bash(task_id, command):
            return BashOperator(task_id=task_id, bash_command=command)

        source = bash("macro", "{{ macros.ds_add(ds, 1) }} {{ data_interval_end.hour }}")
        bash("absent", "{{ var.value.get('x', 'none') }} {{ ti.xcom_pull('macro') }}")
        bash("variable", "{{ var.value.x }}")
        bash("typo", "{{ dss }}")
        BashOperator.partial(task_id="literal", cwd="{{ ds }}").expand(bash_command=["one", "two"])
        BashOperator.partial(task_id="late").expand(bash_command=source.output)
    """)
    rendered = airflow.render(dags)
    commands = {task_id: fields["bash_command"] for (_, task_id), fields in rendered.fields.items()}
    assert commands == {"macro": "2026-01-03 6", "absent": "none None", "literal": "one"}
    assert rendered.fields["demo", "literal"]["cwd"] == "2026-01-02"
    assert rendered.errors.keys() == {("demo", "variable"), ("demo", "typo")}
    assert "'dss' is undefined" in rendered.errors["demo", "typo"]
    assert rendered.skipped == {("demo", "late")}
    assert airflow.render(dags, env={"AIRFLOW_VAR_X": "set"}).errors.keys() == {("demo", "typo")}
    if airflow.major == 3:
        assert "'ds' is undefined" in airflow.render(dags, dated=False).errors["demo", "macro"]


def test_run_reports_states_results_and_callbacks(airflow, project, write_dag):
    project.write({"lib/jobs.py": "def greet(ti, params): ti.xcom_push('n', [1]); return params['who']"})
    body = """
        from jobs import greet

        pokes = iter([False, True])
        PythonSensor(task_id="wait", python_callable=lambda: next(pokes), poke_interval=600)
        PythonOperator.partial(task_id="each", python_callable=lambda n: 6 // n, retries=3).expand(
            op_args=[[2], [0]]
        )
        (
            PythonOperator(task_id="greet", python_callable=greet)
            >> BashOperator(task_id="fail", bash_command="false", retries=3, on_failure_callback=alert)
            >> BashOperator(task_id="after", bash_command="true")
        )
    """
    alert = "alert = lambda context: print('task', 'alerted')"
    arguments = "params={'who': ''}, on_failure_callback=lambda context: print('DAG', 'alerted')"
    dags = write_dag(alert + textwrap.dedent(body), arguments)
    run = airflow.run(dags, "demo", conf={"who": "Ada"}, lib=project.path / "lib")
    assert run.state == "failed"
    assert run.states == {
        "wait": "success",
        "greet": "success",
        "fail": "failed",
        "after": "upstream_failed",
        "each": "failed",
        ("each", 0): "success",
        ("each", 1): "failed",
    }
    assert run.xcoms["greet"] == {"return_value": "Ada", "n": [1]}
    assert run.returns["each", 0] == 3
    assert "task alerted" in run.log
    assert "DAG alerted" in run.log


def test_each_run_has_a_database_of_its_own(airflow, write_dag):
    dags = write_dag("""
        def count():
            from airflow.models import Variable

            Variable.set("runs", Variable.get("runs", "") + "x")
            return Variable.get("runs")

        PythonOperator(task_id="count", python_callable=count)
    """)
    assert [airflow.run(dags, "demo").returns["count"] for _ in range(2)] == ["x", "x"]


def test_a_hang_is_cut_short(airflow, write_dag):
    dags = write_dag("pass")
    with pytest.raises(AirflowError, match="timed out"):
        airflow.evaluate(dags, ["__import__('time').sleep(600)"], timeout=0.5)
    assert airflow.evaluate(dags, ["dag.dag_id"]) == ["demo"]


def test_remote_hosts_are_refused(airflow, write_dag):
    # Only the audit event is raised: even with a broken guard, no socket is opened.
    with pytest.raises(AirflowError, match="only loopback"):
        airflow.evaluate(write_dag("pass"), ["__import__('sys').audit('socket.connect', None, ('far', 1))"])


def test_gcs_operators_work_on_the_emulator(airflow, write_dag, fake_gcs):
    fake_gcs.put("lake", {"in/a.csv": "1,2", "tmp/b.csv": "3,4", "keep.csv": "5,6"})
    dags = write_dag("""
        GCSDeleteObjectsOperator(task_id="delete", bucket_name="lake", prefix="tmp/")
        GCSToGCSOperator(
            task_id="move", source_bucket="lake", source_object="in/", destination_object="out/",
            destination_bucket="lake", move_object=True,
        )
    """)
    assert airflow.run(dags, "demo", env=fake_gcs.env).states == {"delete": "success", "move": "success"}
    assert fake_gcs.list("lake") == ["keep.csv", "out/a.csv"]
    assert fake_gcs.read("lake", "out/a.csv") == "1,2"
