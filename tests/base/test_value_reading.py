"""How each kind of field reads what was typed, and the aliases of fields."""

from datetime import UTC, datetime, timedelta

from support.spec_tables import dag, meanings, refusals, task


def empty(fields):
    return task("EmptyOperator", fields)


def data(value):
    return f"user_defined_macros:\n  x: {value}"


def starting(date, zone="UTC"):
    return f"dag:\n  dag_id: DAG_ID\n  timezone: {zone}\n  start_date: {date}"


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


X = "dag.user_defined_macros['x']"
WAIT = "external_dag_id: up, timeout: 60, "

test_value_arrives = meanings(
    *[(empty(f"owner: {text}"), "t.owner", text) for text in ("1.10", "007", "no", "0x1F", "2026-01-02")],
    ("tasks: [{task_id: 007, operator: EmptyOperator}]", "dag.task_ids", ["007"]),
    ("metadata: {version: 1.10, squad: no}", "'1.10' in code and 'no' in code.split('squad', 1)[-1]", True),
    *[(empty(f"depends_on_past: {word}"), "t.depends_on_past", True) for word in ("YES", "'On'", "tRuE")],
    *[(empty(f"do_xcom_push: {word}"), "t.do_xcom_push", False) for word in ("'false'", "No", "OFF")],
    (empty("retries: '5', priority_weight: -2"), "t.retries, t.priority_weight", [5, -2]),
    (empty("retries: 010"), "t.retries", 10),
    (empty("retry_delay: 90s"), "t.retry_delay", timedelta(seconds=90)),
    (empty("retry_delay: '1.5'"), "t.retry_delay", timedelta(seconds=1.5)),
    (empty("execution_timeout: 1 day 2 hours"), "t.execution_timeout", timedelta(hours=26)),
    (empty("max_retry_delay: 1h30m"), "t.max_retry_delay", timedelta(minutes=90)),
    (starting("2026-03-04"), "dag.start_date", utc(2026, 3, 4)),
    (starting("'2026-03-04T05:06:07.25'"), "dag.start_date", utc(2026, 3, 4, 5, 6, 7, 250000)),
    (starting("2026-07-04 06:00", "Europe/Berlin"), "dag.start_date", utc(2026, 7, 4, 4)),
    (starting("2026-01-04T06:00:00Z", "Asia/Tokyo"), "dag.start_date", utc(2026, 1, 4, 6)),
    (starting("2026-01-04 06:00:00-03:30", "Asia/Tokyo"), "dag.timezone.name", "Asia/Tokyo"),
    # Each of these is 02:30 on the night when Berlin has that hour twice.
    (starting("2026-10-25T00:30:00Z", "Europe/Berlin"), "dag.start_date", utc(2026, 10, 25, 0, 30)),
    (starting("2026-10-25T01:30:00Z", "Europe/Berlin"), "dag.start_date", utc(2026, 10, 25, 1, 30)),
    (dag("timezone: Asia/Tokyo") + empty("end_date: 2027-01-02"), "t.end_date", utc(2027, 1, 1, 15)),
    (dag("tags: finance"), "list(dag.tags)", ["finance"]),
    (dag("tags: [2026, no]"), "sorted(dag.tags)", ["2026", "no"]),
    (empty("trigger_rule: ' All_Done '"), "t.trigger_rule", "all_done"),
    (empty("trigger_rule: none_failed_or_skipped"), "t.trigger_rule", "none_failed_min_one_success"),
    (task("ExternalTaskSensor", WAIT + "mode: RESCHEDULE"), "t.mode", "reschedule"),
    (task("PythonOperator", "python_callable: json.dumps"), "t.python_callable.__name__", "dumps"),
    (data("[1, -1.5, 1e3, 0x10, true, False, ~, '1']"), X, [1, -1.5, 1000.0, 16, True, False, None, "1"]),
    (data("[2026-01-02, 6:30, 010, 1_000, 'yes', y]"), X, ["2026-01-02", "6:30", "010", "1_000", "yes", "y"]),
    (data("[.inf, -.inf, 12345678901234567890]"), X, [float("inf"), -float("inf"), 12345678901234567890]),
    (data("{a: {b: [{}, []]}, on: 1}"), X, {"a": {"b": [{}, []]}, "on": 1}),
    (data("!!str 12"), X, "12"),
    (data("os.getcwd"), X, "os.getcwd"),
    ("x-base: &b {owner: a, retries: 7}\n" + empty("<<: *b, owner: b"), "t.owner, t.retries", ["b", 7]),
    ("x-a: &a {owner: a}\nx-b: &b {owner: b}\n" + empty("<<: [*a, *b]"), "t.owner", "a"),
    ("configurations: {team: &team sales}\n" + empty("owner: *team"), "t.owner", "sales"),
    ("variables:\nmetadata:\ngcp: {}\ndefault_args:\ndependencies: []", "t.retries, list(dag.tags)", [3, []]),
    ("\ufeffdefault_args:\r\n  owner: é\r\n", "t.owner", "é"),
    ("default_args: {retry_delay_seconds: 7}", "t.retry_delay", timedelta(seconds=7)),
    ("default_args: {retry_delay_seconds: 7}\n" + empty("retry_delay: 9"), "t.retry_delay.seconds", 9),
    ("default_args: {retry_delay: 7}\n" + empty("retry_delay_seconds: 9"), "t.retry_delay.seconds", 9),
    (empty("sla_seconds: 600"), "t.sla", timedelta(minutes=10), 2),
    (task("ExternalTaskSensor", WAIT + "execution_delta_seconds: -60"), "t.execution_delta.days", -1),
)

test_value_is_refused = refusals(
    (empty("depends_on_past: §maybe"), "invalid-value", "true"),
    (empty("depends_on_past: §1"), "invalid-value"),
    *[(empty(f"retries: §{text}"), "invalid-value") for text in ("three", "1.5", "-1", "true", "[1]", "''")],
    *[
        (empty(f"retry_delay: §{text}"), "invalid-value")
        for text in ("5 parsecs", "1h30", "h", "1 month", "'1:30'", "-5", "1h junk", "1e99", ".nan", "''")
    ],
    (dag("dagrun_timeout: §0"), "invalid-value"),
    (starting("§03/04/2026"), "invalid-value", "YYYY-MM-DD"),
    *[(starting(f"§{text}"), "invalid-value") for text in ("2026-02-30", "today", "2026", "2026-01-01 25:00")],
    (starting("2026-01-01", "§Europe/Berln"), "invalid-value", "Europe/Berlin"),
    (starting("2026-01-01", "§Tokyo"), "invalid-value", "Asia/Tokyo"),
    (empty("trigger_rule: §all_sucess"), "invalid-value", "all_success"),
    (empty("owner: §{a: b}"), "invalid-value"),
    *[
        (task("PythonOperator", f"python_callable: §{text}"), "invalid-value")
        for text in ("run", "a.b()", "a..b", "my-jobs.run", "a.class", "'lambda: 1'", "1.5")
    ],
    *[(data(f"§{word}"), "ambiguous-boolean", "quotes") for word in ("yes", "No", "ON", "off")],
    (data("{a: [§no]}"), "ambiguous-boolean", "false"),
    (task("TriggerDagRunOperator", "trigger_dag_id: b, conf: {full: §yes}"), "ambiguous-boolean", "true"),
    (dag("params: {full: §off}"), "ambiguous-boolean"),
)

test_both_spellings_are_refused = refusals(
    *[
        (part, "conflicting-fields")
        for part in (
            dag("schedule: '@daily', §schedule_interval: '@daily'"),
            "gcp: {gcp_conn_id: a, §google_cloud_conn_id: a}",
            "default_args: {retry_delay: 1, §retry_delay_seconds: 1}",
            empty("retry_delay_seconds: 1, §retry_delay: 1"),
            empty("sla: 1, §sla_seconds: 1"),
            task("BigQueryCheckOperator", "sql: SELECT 1, §query: SELECT 2"),
            task("BigQueryCheckOperator", "sql: SELECT 1, gcp_conn_id: a, §google_cloud_conn_id: b"),
            task("ExternalTaskSensor", WAIT + "execution_delta: 1, §execution_delta_seconds: 1"),
            task("TriggerDagRunOperator", "trigger_dag_id: b, execution_date: null, §logical_date: null"),
            task("GCSObjectsWithPrefixExistenceSensor", "bucket: b, prefix: p, poke_interval: 1, §poll_interval: 1"),
        )
    ]
)
