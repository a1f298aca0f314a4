"""The hint about a table that another DAG builds."""

import pytest
import yaml

import dagsmith

from .specs import empty, spec
from .test_inferred_edges import READER, SENSOR, WRITER

RULES = ("unawaited-table", "dates-do-not-match", "no-failed-states")
TIMED = {"schedule": "0 5 * * *", "start_date": "2026-01-01"}


def found(project, own, other, *more, **options):
    project.write({f"specs/{at}.yaml": each for at, each in enumerate((own, other, *more))})
    compilation = dagsmith.compile_paths(["specs"], dagsmith.Options(**options))
    assert compilation.ok, compilation.diagnostics
    return [each for each in compilation.diagnostics if each.rule.name in RULES]


@pytest.mark.parametrize("airflow_version", [2, 3])
@pytest.mark.parametrize(
    ("own", "other", "delta"),
    [
        ({"schedule": "30 6 * * *"}, {}, "1h30m"),
        ({}, {}, None),
        ({"schedule": "0 4 * * *"}, {}, "23h"),
        ({"schedule": "0 6 * * 1", "data_interval": False}, {"data_interval": False}, "1h"),
        ({"schedule": "0 6 * * *", "data_interval": False}, {"data_interval": True}, "1d1h"),
        ({"schedule": "30 6 * * *", "data_interval": True}, {"schedule": "@hourly", "data_interval": True}, "-22h30m"),
        ({"schedule": "0 6 * * *", "timezone": "Europe/Paris"}, {"timezone": "Europe/Paris"}, "1h"),
    ],
)
def test_the_sensor_in_the_help_can_be_pasted(project, own, other, delta, airflow_version):
    builder = spec(WRITER, id="raw", dag=TIMED | other)
    (hint,) = found(project, spec(READER, dag=TIMED | own), builder, airflow=airflow_version)
    sensor = yaml.safe_load(hint.help.split("`")[-2])
    assert (sensor.get("execution_delta"), sensor["external_task_ids"]) == (delta, ["w"])
    fixed = spec(sensor, READER | {"depends_on": sensor["task_id"]}, dag=TIMED | own)
    assert found(project, fixed, builder, airflow=airflow_version) == []


@pytest.mark.parametrize("own", [{"schedule": "@hourly"}, {"timezone": "Europe/Paris"}, {"schedule": None}])
def test_where_no_delta_fits_it_offers_an_asset(project, own):
    (hint,) = found(project, spec(READER, dag=TIMED | own), spec(WRITER, id="raw", dag=TIMED))
    assert "under `outlets`" in hint.help


def trigger(dag, **more):
    return {"task_id": f"start_{dag}", "operator": "TriggerDagRunOperator", "trigger_dag_id": dag, **more}


OWN, RAW = spec(READER), spec(WRITER, id="raw")
ON_ASSET = {"schedule": {"assets": ["s3://acme/t"]}, "start_date": "2026-01-01"}
RAW_WITH_OUTLET = spec(WRITER | {"outlets": ["s3://acme/t"]}, id="raw")
CASES = {
    "a trigger": (OWN, spec(WRITER, trigger("d"), id="raw")),
    "the reader starts the builder": (spec(READER, trigger("raw")), RAW),
    "an asset": (spec(READER, dag=ON_ASSET), RAW_WITH_OUTLET),
    "through a third DAG": (OWN, RAW_WITH_OUTLET, spec(trigger("d"), id="mid", dag=ON_ASSET)),
    "a DAG runs both": (OWN, RAW, spec(trigger("raw", wait_for_completion=True), trigger("d"), id="all")),
    "a backfill builds it too": (OWN, spec(WRITER, trigger("d"), id="raw"), spec(WRITER, id="backfill")),
    "a sensor on the table": (spec(SENSOR, READER), RAW),
    "it writes the table too": (spec(WRITER, READER), RAW),
    "another database": (OWN, spec(WRITER | {"conn_id": "other"}, id="raw")),
    "built only once": (OWN, spec(WRITER, id="raw", dag=TIMED | {"schedule": "@once"})),
}


@pytest.mark.parametrize("name", CASES)
def test_no_hint(project, name):
    assert found(project, *CASES[name]) == []


def test_one_hint_for_two_dags_also_from_the_cache(project):
    tables = ["s.a", "s.b"]
    found(project, spec(empty("r", reads=tables)), spec(empty("w", writes=tables), id="raw"))
    first, second = (project.cli("validate", "specs", "--hints", "--format", "json").stdout for _ in range(2))
    assert first == second
    assert first.count("the DAG `raw` builds `s.a` and `s.b`") == 1


def test_a_project_can_make_it_an_error(project):
    project.write({"a.yaml": OWN, "b.yaml": RAW, "dagsmith.yaml": "checks: {error: [unawaited-table]}"})
    assert "error[unawaited-table]" in project.cli("validate").stderr
