"""Callbacks."""

import logging

log = logging.getLogger(__name__)


def log_failure(context):
    """Writes one line that a log-based alert can match."""
    ti = context["ti"]
    log.error("pipeline_failure dag=%s task=%s run=%s", ti.dag_id, ti.task_id, ti.run_id)
