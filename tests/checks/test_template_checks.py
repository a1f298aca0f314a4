"""What the checks of templates let pass, what they refuse, and where they point."""

import pytest
from support.spec_tables import assert_reported, dag, file, meanings, quoted, refusals, task

from .specs import SCHEDULED, bash, findings

SOUND = {
    "{{ nope | default('a') }}{{ params.nope | default('b') }}": "ab",
    "{% if nope is defined %}{{ nope.a }}{% endif %}{{ params.get('nope', 1) }}": "1",
    "{% if 'nope' in params %}{{ params.nope }}{% endif %}{{ params['region'] }}": "eu",
    "{% for a, b in params.items() %}{{ a }}{{ loop.index }}{% endfor %}": "region1",
    "{% macro m(a) %}{{ a }}{{ varargs[0] }}{% endmacro %}{{ m(1, 2) }}": "12",
    "{% set n = namespace(a=1) %}{% set n.a = 2 %}{% with b = 3 %}{{ n.a }}{{ b }}{% endwith %}": "23",
    "{% set ds = logical_date %}{{ ds.year }}": "2026",
    "{% raw %}{{ .Names }}{% endraw %}{# {{ nope }} #}": "{{ .Names }}",
    "{{ (dag_run.logical_date or dag_run.run_after) | ds }} {{ ds.replace('-', '')[:4] }}": "2026-01-02 2026",
    "{{ macros.ds_add(days=1, ds=ds) }} {{ macros.ds_add(*[ds, 2]) }}": "2026-01-03 2026-01-04",
    "{{ macros.dateutil.relativedelta.relativedelta(months=1).months }}{{ macros.json.dumps(1) }}": "11",
    "{{ var.value.get('nope', 'a') }}{% do [].append(1) %}": "a",
    "{{ ti.xcom_pull(task_ids='other', dag_id='elsewhere') if false }}.": ".",
}
test_what_works_is_accepted = meanings(
    *((bash(quoted(text)), "r().bash_command", result) for text, result in SOUND.items()),
    (
        bash("""a{% if nope is defined %}{% include 'b.sh' %}{% endif %}""") + file("b.sh", "{{ nope }}"),
        "r().bash_command",
        "a",
    ),
)

test_what_fails_is_refused_at_its_word = refusals(
    (bash("|\n      echo runid\n      echo {{ run_id }} runid {{ §runid }}"), "unknown-name", "run_id"),
    (bash("|  # runid\n      echo {{ ds }}\n\n      echo {{\n        §runid }}"), "unknown-name"),
    (bash(">\n      echo runid\n      and {{ §runid }}\n      more"), "unknown-name"),
    (bash("echo runid\n      and {{ §runid }}"), "unknown-name"),
    (bash(r'"echo \"runid\"\n\t{{ §runid }}"'), "unknown-name"),
    (bash("'echo {{ ''runid'' ~ §runid }}'"), "unknown-name"),
    (bash("echo {{ dict(runid=§runid) }}"), "unknown-name"),
    (bash("echo é😀 {% raw %}{{ runid }}{% endraw %}{# {{ runid }}#}{{ §runid }}"), "unknown-name"),
    (bash("|\n      echo\n      echo {{ §runid }}").replace("\n", "\r\n"), "unknown-name"),
    (bash("a.sh") + file("a.sh", "echo runid\r\n\r\n  {{ §runid }}\r\n"), "unknown-name"),
    (bash("a.sh") + file("a.sh", "{% include 'b.sh' %}") + file("b.sh", "\n{{ ds | §nope }}"), "unknown-filter"),
    (
        "tasks: [{use: step, group_id: g}]"
        + file("dagsmith.yaml", "")
        + file("templates/step.yaml", task("BashOperator", "bash_command: a.sh"))
        + file("templates/a.sh", "echo\n{{ §runid }}"),
        "unknown-name",
    ),
    (bash("echo {{ ds }} {{ params['§regoin'] }}"), "undeclared-param", "region"),
    (bash("echo {{ ds is §nope }}"), "unknown-filter"),
    (bash("echo {{ 'uper' | §uper }}"), "unknown-filter", "upper"),
    (bash("echo {{ macros.§ds_ad(ds, 1) }}"), "unknown-name", "ds_add"),
    (bash("echo {{ macros.datetime.§nope() }}"), "unknown-name"),
    (bash("echo {{ dag_run.§get_task_instances() }}"), "unknown-name"),
    (bash("echo {{ §dag_run.execution_date }}"), "removed-name", "dag_run.logical_date"),
    (bash("echo {{ ds.§year }}"), "date-is-text", "logical_date.year"),
    (bash("echo {{ §ds | ds_nodash }}"), "date-is-text"),
    (bash("echo {{ macros.§ds_add(ds) }}"), "macro-call", "ds, days"),
    (bash("echo nope {{ ti.xcom_pull('§nope') }}"), "xcom-from-unknown-task"),
    (bash("|\n      echo\n      echo $§{#list}"), "template-syntax", "raw"),
    (task("BigQueryCheckOperator", "sql: SELECT 1, location: 'a§{{ ds }}'"), "not-rendered"),
)

ON_ASSETS = dag("schedule: {assets: [a]}")
NOTIFIER = "{$call: airflow.providers.slack.notifications.slack.SlackNotifier, text: '%s'}"


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        (bash("a {{ ds }}", ON_ASSETS), ["error[no-logical-date]"]),
        (bash("a {{ ds if dag_run.run_type == 'manual' }}", ON_ASSETS), ["warning[no-logical-date]"]),
        (bash("a {{ ds if dag_run.logical_date }}", ON_ASSETS), []),
        (bash("a {{ params.day if dag_run.conf }}"), ["warning[undeclared-param]"]),
        (bash("a {{ params.day }}", dag("")), ["warning[undeclared-param]"]),
        (bash("a {{ ti.xcom_pull('t', key='k') }}"), []),
        (task("EmptyOperator", "on_failure_callback: " + NOTIFIER % "{{ channel }} {{ exception }}"), []),
        (task("EmptyOperator", "on_failure_callback: " + NOTIFIER % "{{ nope }}"), ["error[unknown-name]"]),
        (task("acme.Own", "query: '{{ nope }}'"), ["warning[unknown-name]"]),
        (task("EmptyOperator", "doc_md: 'Uses {{ ds }}'"), []),
    ],
)
def test_severity_follows_certainty(project, part, expected):
    assert findings(project, part) == expected


def test_a_name_from_a_variable_is_reported_at_its_use(project):
    part = "variables: {VAR__A__VAR: '{{ runid }}'}\n" + bash("§echo runid ${VAR__A__VAR}", SCHEDULED)
    assert_reported(project, part, "unknown-name")
