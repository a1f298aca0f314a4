"""How sensors wait."""

from dagsmith.checks import dag_check
from dagsmith.diagnostics import Report, rule
from dagsmith.model.dag import Dag
from dagsmith.model.values import is_given, is_true, seconds_of, text_of

_FILE = "tasks: [{task_id: wait_for_file, operator: FileSensor, filepath: /data/in.csv, %s}]"
_EXTERNAL = "tasks: [{task_id: wait_for_raw, operator: ExternalTaskSensor, external_dag_id: raw, timeout: 5m%s}]"
_HTTP = "tasks: [{task_id: wait_for_api, operator: HttpSensor, endpoint: /ready, timeout: 5m%s}]"

LONE_MAX_WAIT = rule.warning(
    "lone-max-wait",
    "`max_wait` caps the growing gap of `exponential_backoff`. It does not limit the wait; `timeout` does.",
    bad=_FILE % "timeout: 5m, max_wait: 2m",
    good=_FILE % "timeout: 5m, max_wait: 2m, exponential_backoff: true",
)
LONG_POKE = rule.hint(
    "long-poke",
    "In `poke` mode a sensor holds a worker slot for as long as it waits. This is for waits over ten minutes.",
    bad=_FILE % "timeout: 6h",
    good=_FILE % "timeout: 6h, mode: reschedule",
)
IGNORED_CHECK_EXISTENCE = rule.hint(
    "ignored-check-existence",
    "Airflow 3 ignores `check_existence`: a wait on a DAG that does not exist runs until its time-out.",
    bad=_EXTERNAL % ", check_existence: true",
    good=_EXTERNAL % "",
)
NO_FAILED_STATES = rule.hint(
    "no-failed-states",
    "Unless told otherwise, ExternalTaskSensor keeps waiting for a run that has already failed.",
    bad=_EXTERNAL % "",
    good=_EXTERNAL % ", failed_states: [failed]",
)
HTTP_SENSOR_FAILS_FAST = rule.hint(
    "http-sensor-fails-fast",
    "HttpSensor keeps waiting only on a 404. A 503 from a service that is starting fails it.",
    bad=_HTTP % "",
    good=_HTTP % ", response_error_codes_allowlist: [404, 503]",
)

_LONG_WAIT, _RESCHEDULING_PAYS = 600, 60


@dag_check
def sensors_wait_well(dag: Dag, report: Report) -> None:
    for task in (task for task in dag.tasks.values() if task.is_sensor):
        given = task.arguments
        if is_given(given.get("max_wait")) and not is_true(given.get("exponential_backoff")):
            message = "`max_wait` does nothing without `exponential_backoff`"
            report.add(LONE_MAX_WAIT, given["max_wait"].span, message, "set `exponential_backoff: true`, or remove it")
        holds_worker = text_of(given.get("mode")) != "reschedule" and not is_true(given.get("deferrable"))
        is_slow = (seconds_of(given.get("poke_interval")) or _RESCHEDULING_PAYS) >= _RESCHEDULING_PAYS
        if holds_worker and is_slow and (seconds_of(given.get("timeout")) or 0) > _LONG_WAIT:
            report.add(LONG_POKE, task.span, "this sensor holds a worker through a long wait", "set `mode: reschedule`")
        if task.is_a("HttpSensor") and "response_error_codes_allowlist" not in given:
            advice = "to wait through others too, set `response_error_codes_allowlist: [404, 503]`"
            report.add(HTTP_SENSOR_FAILS_FAST, task.span, "any HTTP error but 404 fails this sensor", advice)


@dag_check
def external_waits_end_early(dag: Dag, report: Report) -> None:
    for task in dag.tasks_of("ExternalTaskSensor"):
        check = task.arguments.get("check_existence")
        if check and check.span.is_written and is_true(check) and not dag.target.checks_existence:
            report.add(IGNORED_CHECK_EXISTENCE, check.span, f"{dag.target} ignores `check_existence`", "remove it")
        if task.arguments.keys().isdisjoint(("failed_states", "allowed_states")):
            message = "this sensor keeps waiting if the other run fails"
            report.add(NO_FAILED_STATES, task.span, message, "set `failed_states: [failed]`")
