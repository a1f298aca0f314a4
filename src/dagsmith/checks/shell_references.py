"""`${NAME}` where no shell will ever see it."""

import re

from dagsmith.checks import dag_check
from dagsmith.diagnostics import Report, rule
from dagsmith.expand.variables import proper_name
from dagsmith.model.dag import Dag
from dagsmith.model.jinja import blank_tags
from dagsmith.model.values import Text, Value

_EXAMPLE = """
    variables: {VAR__BUCKET__VAR: acme}
    tasks: [{task_id: list_files, operator: GCSListObjectsOperator, bucket: "%s"}]
    """
UNREPLACED_REFERENCE = rule.warning(
    "unreplaced-reference",
    "`${NAME}` is left for a shell, so in the name of a bucket, a project, a dataset or a table it stays as typed.",
    bad=_EXAMPLE % "${BUCKET}",
    good=_EXAMPLE % "${VAR__BUCKET__VAR}",
)

_NAMES = {"bucket", "bucket_name", "source_bucket", "destination_bucket", "project_id", "dataset_id", "table_id"}
_SHELL_REFERENCE = re.compile(r"\$\{(\w+)\}")


@dag_check
def names_hold_no_shell_references(dag: Dag, report: Report) -> None:
    for task in dag.tasks.values():
        if task.signature is None:  # a class that we do not know may expand them itself
            continue
        mapped = task.mapping.items() if task.mapping else ()
        for field, value in (*task.arguments.items(), *mapped):
            if field in _NAMES:
                _check(value, report)


def _check(name: Value, report: Report) -> None:
    if not isinstance(name, Text) or "${" not in name.text or name.verbatim:
        return
    if found := _SHELL_REFERENCE.search(blank_tags(name.as_written)):
        advice = f"use a variable, as in `${{{proper_name(found[1])}}}`, or `$env` for the whole value"
        report.add(UNREPLACED_REFERENCE, name.span, f"nothing replaces `{found[0]}` here", advice)
