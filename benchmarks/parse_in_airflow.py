"""Runs inside Airflow 3: the seconds that DagBag takes over a folder, once everything is imported."""

import importlib
import sys
import time

from airflow.dag_processing.dagbag import DagBag

folder, expected, *modules = sys.argv[1:]
for module in modules:
    importlib.import_module(module)
start = time.perf_counter()
bag = DagBag(folder)
seconds = time.perf_counter() - start
if bag.import_errors or sum(len(dag.tasks) for dag in bag.dags.values()) != int(expected):
    sys.exit(f"the DAGs did not all load: {bag.import_errors}")
print(seconds)
