"""The real dag-factory, in folders of its own: 1.1 for Airflow 3, and 0.23 for Airflow 2."""

from .add_ons import ensure_add_on

NO_TELEMETRY = {"DO_NOT_TRACK": "1", "SCARF_NO_ANALYTICS": "true", "AIRFLOW__DAG_FACTORY__ENABLE_TELEMETRY": "False"}


def ensure_dag_factory(major):
    """The folder to put on the path of that Airflow's Python. Start it with `NO_TELEMETRY` too."""
    return ensure_add_on("dag-factory", major)
