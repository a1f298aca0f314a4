"""Small specs for the tests of rules."""

import re

from support.spec_tables import files_of

import dagsmith

SCHEDULED = "dag: {dag_id: DAG_ID, schedule: '@daily', start_date: 2026-01-01, params: {region: eu}}\n"


def bash(command, before=SCHEDULED):
    return f"{before}tasks:\n  - task_id: t\n    operator: BashOperator\n    bash_command: {command}\n"


def write(project, part):
    """Writes a row of `spec_tables`, or a rule's example, as the DAG `orders`."""
    first, *others = re.split(r"^# file: (\S+)$\n?", part, flags=re.MULTILINE)
    if not re.search(r"^dag:", first, re.MULTILINE):  # in its usual place among the sections
        later = r"^(?=gcp:|default_args:|user_defined_|tasks:)|\Z"
        first = re.sub(later, "dag: {dag_id: orders}\n", first.rstrip("\n") + "\n", count=1, flags=re.MULTILINE)
    project.write(files_of(first.rstrip("\n"), "orders", "."))
    for name, text in zip(others[::2], others[1::2], strict=True):
        is_spec = re.search(r"^dag:", text, re.MULTILINE)
        project.write({name: files_of(text, folder=".")["./spec.yaml"] if is_spec else text.encode()})


def diagnostics_of(project, part, target=".", **options):
    write(project, part)
    return dagsmith.compile_paths([target], dagsmith.Options(**options)).diagnostics


def findings(project, part, target=".", **options):
    """Errors and warnings, without the two that every small spec draws."""
    return [
        f"{each.severity}[{each.rule.name}]"
        for each in diagnostics_of(project, part, target, **options)
        if each.severity != "hint" and each.rule.name not in ("missing-metadata", "isolated-task")
    ]
