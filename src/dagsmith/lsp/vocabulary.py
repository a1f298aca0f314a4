"""The keys that the compiler reads by hand, and that no model describes."""

from collections.abc import Iterable

from dagsmith.expand.inputs import INPUT_TYPES
from dagsmith.lsp.fields import BOOLEANS, Field
from dagsmith.model.schedule import PRESETS
from dagsmith.registry.targets import TARGETS
from dagsmith.schemas.taskflow import DECORATORS

_DOCS = {
    "for_each": "Repeats this for each item of a list, which `${each.name}` then stands for.",
    "variables": "Values for `${VAR__NAME__VAR}`.",
    "configurations": "`base_path`, and values for anchors.",
    "metadata": "Shown in the generated file's docstring.",
    "dag": "The arguments of Airflow's `DAG`.",
    "gcp": "Settings for every Google task.",
    "default_args": "Defaults for the tasks.",
    "operators": "Defaults for the tasks of one class.",
    "user_defined_macros": "Values for `{{ name }}`.",
    "user_defined_filters": "Jinja filters, each a dotted path.",
    "tasks": "The tasks and groups.",
    "dependencies": "Lines such as `extract >> [load, check]`.",
    "task_id": "The task's name.",
    "group_id": "The group's name, which prefixes the ids of its tasks.",
    "operator": "A class, by its name or its dotted path.",
    "decorator": "A TaskFlow decorator, in place of `operator`.",
    "factory": "A function that makes the task, in place of `operator`.",
    "use": "A template, whose tasks become a group.",
    "with": "The template's inputs.",
    "when": "`false` leaves this out, and joins what came before it to what came after.",
    "depends_on": "The tasks and groups that come before it.",
    "kwargs": "Arguments that reach the class unchecked.",
    "expand": "Maps the task over a list for each of these arguments.",
    "expand_kwargs": "Maps the task over rows of arguments.",
    "as_setup": "Makes it a setup task.",
    "as_teardown": "Makes it a teardown task.",
    "setups": "The setup tasks that it undoes.",
    "inputs": "What a use of this template gives under `with`.",
    "base_path": "The first folder of the template search path.",
    "every": "A duration, such as `15m`.",
    "assets": "The assets whose updates start a run.",
    "airflow": "The major version to compile for.",
    "specs": "What a command with no targets works on.",
    "output_dir": "Where the DAG files go.",
    "requirements": "Packages that no spec shows.",
    "registry": "Files that name your own classes.",
    "templates": "The folders of templates.",
    "defaults": "Sections that every spec below this file inherits.",
    "environments": "What `--env` chooses from.",
    "overrides": "Sections that win over the specs' own.",
    "checks": "Rules to ignore, and rules to treat as errors.",
    "$import": "An imported name.",
    "$call": "A call of a class or function.",
    "$output": "A task's XCom. It also puts that task upstream.",
    "$env": "An environment variable, read where the DAG is parsed.",
    "$literal": "Text that Airflow neither renders nor opens as a file.",
}
_CHOICES = {
    **dict.fromkeys(("when", "as_setup", "as_teardown", "on_failure_fail_dagrun"), BOOLEANS),
    "decorator": tuple(DECORATORS),
    "type": tuple(INPUT_TYPES),
    "airflow": tuple(map(str, TARGETS)),
    "cron": tuple(PRESETS),
}


def plain_fields(names: Iterable[str], *, required: bool = False, common: bool = False) -> list[Field]:
    return [
        Field(name, _DOCS.get(name, ""), required=required, common=common, choices=_CHOICES.get(name, ()))
        for name in names
    ]
