"""What differs between Airflow 3 and 2."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import airflow

_IS_2 = airflow.__version__.startswith("2.")

dag_module: Any = import_module("airflow.models.dag" if _IS_2 else "airflow.sdk.definitions.dag")
XCom: Any = getattr(import_module("airflow.models.xcom"), "BaseXCom" if _IS_2 else "XComModel")
RUN_MAKER = (
    (dag_module, "_get_or_create_dagrun") if _IS_2 else (import_module("airflow.models.dagrun"), "get_or_create_dagrun")
)
DATE_ARGUMENT = "execution_date" if _IS_2 else "logical_date"
BaseOperator: Any = import_module("airflow.models.baseoperator" if _IS_2 else "airflow.sdk").BaseOperator
MappedOperator: Any = import_module(
    "airflow.models.mappedoperator" if _IS_2 else "airflow.sdk.definitions.mappedoperator"
).MappedOperator


def listener_managers() -> list[Any]:
    names = ["airflow.listeners.listener", *([] if _IS_2 else ["airflow.sdk.listener"])]
    return [import_module(name).get_listener_manager() for name in names if find_spec(name)]
