"""Slips that would otherwise reach Airflow or BigQuery, or get no useful advice."""

from support.spec_tables import assert_reported, dag, meanings, refusals, task

test_meaning = meanings(
    (
        task("BigQueryCheckOperator", "sql: SELECT 1, labels: {day: 'on-{{ ts }}', team: '{{ \"a_b\" }}'}"),
        "r().labels['day'], r().labels['team']",
        ("on-2026-01-02t0600000000", "a_b"),
    )
)

test_refusal = refusals(
    (dag("§retries: 2"), "unknown-field", "default_args"), ("default_args: {§catchup: true}", "unknown-field", "`dag`")
)


def test_a_file_whose_name_has_a_space_is_not_sent_as_the_query(project):
    project.write({"specs/my load.sql": "SELECT 1"})
    assert_reported(project, task("BigQueryCheckOperator", "sql: §my load.sql"), "invalid-file-name")
