"""Runs inside Airflow 3: imports all that Cosmos would import on first use, so that none of it counts as parsing."""

import cosmos.airflow.task_group
import cosmos.config
import cosmos.operators.local  # noqa: F401
from airflow.sdk import ObjectStoragePath

# Cosmos opens the manifest this way, which loads every provider's file systems and plugins.
with ObjectStoragePath(__file__).open() as file:
    file.read()
