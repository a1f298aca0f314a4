"""Deploy the files that a task opens by their path: a pod's template, or a script that a command runs.

A task runs in some other folder, so a relative path finds nothing. It becomes the path of the file's copy.
"""

import re
import shlex
from functools import partial

from msgspec.structs import replace

from dagsmith.diagnostics import Severity
from dagsmith.diagnostics.suggest import quoted
from dagsmith.jinja.tags import has_jinja
from dagsmith.model.dag import Dag, Task
from dagsmith.model.values import Text, Value, is_given
from dagsmith.passes.files import TemplateFiles
from dagsmith.regex import regex
from dagsmith.syntax.files import MISSING_FILE
from dagsmith.syntax.shapes import INVALID_VALUE

_SHELLS = ("BashOperator", "BashSensor")
_CLASSES = frozenset((*_SHELLS, "KubernetesPodOperator", "KubernetesResourceBaseOperator"))
_ARGUMENTS = frozenset(("bash_command", "pod_template_file", "job_template_file", "yaml_conf_file"))
_DAG_FOLDER = "{{ dag.folder }}"
_RELATIVE = r"[\w.][\w./-]*"
# Only the first command counts, since a later one may follow a `cd` or run a file that an earlier one wrote.
_RUNS_SCRIPT = regex(
    rf"\s*(?P<program>(?:bash|sh|source|\.|python3?)(?: +-[eux]+)* +)?"
    rf"(?P<name>{_RELATIVE}\.(?:sh|bash|py))(?=[\s;&|]|$)"
)
_AIRFLOWS_JINJA = r"\{\{-? *(ds|ts|params|var|conn|macros|ti|dag_run|logical_date|data_interval)(\b|_)"


def deploy_opened_files(dag: Dag, files: TemplateFiles) -> Dag:
    return dag.with_tasks_of(_CLASSES, partial(_with_copies, files=files))


def _with_copies(task: Task, files: TemplateFiles) -> Task:
    changed: dict[str, Value] = {}
    for name in filter(_ARGUMENTS.__contains__, task.arguments):
        value, argument = task.arguments[name], task.signature and task.signature.arguments.get(name)
        if isinstance(value, Text) and not value.verbatim and argument and argument.templated:
            text = _command(task, value, files) if name == "bash_command" else _path(value, files)
            if text:
                changed[name] = replace(value, text=text, original=value.as_written)
    return replace(task, arguments={**task.arguments, **changed}) if changed else task


def _path(value: Text, files: TemplateFiles) -> str | None:
    if has_jinja(value.text) or not re.fullmatch(_RELATIVE, value.text):
        return None
    advice = "put it in the project to have it deployed, or write its absolute path on the worker"
    copy = _deployed(value.text, value, files, advice)
    return copy and f"{_DAG_FOLDER}/{copy}"


def _command(task: Task, value: Text, files: TemplateFiles) -> str | None:
    found = _RUNS_SCRIPT.match(value.text)
    if not found or is_given(task.get("cwd")) or not (task.signature and task.signature.name in _SHELLS):
        return None
    name, program = found["name"], found["program"]
    if value.text == name and name.endswith(task.signature.template_ext):
        return None  # Airflow loads it as a template
    if "/" not in name and not files.find(name, files.folder_of(value)):
        return None  # it may be on the worker's PATH
    copy = _deployed(name, value, files, "put it in the project to have it deployed, or set `cwd` to its folder")
    if copy is None:
        return None
    script = files.sources[copy].text
    if re.search(_AIRFLOWS_JINJA, script):
        message = f"Airflow does not render the Jinja in {quoted(name)}, because the command runs it as a program"
        advice = "pass the values as arguments or in `env`, or give a BashOperator the script's name alone"
        files.report.add(INVALID_VALUE, value.span, message, advice, severity=Severity.WARNING)
    return f'{program or _interpreter(name, script)}"{_DAG_FOLDER}/{copy}"{value.text[found.end() :]}'


def _interpreter(name: str, script: str) -> str:
    """Return the program that runs a script. The copy cannot run by itself, as a bucket keeps no file modes."""
    first_line = script.partition("\n")[0]
    if first_line.startswith("#!") and first_line[2:].strip() and not has_jinja(first_line):
        return f"{shlex.join(first_line[2:].split())} "
    return "python " if name.endswith(".py") else "bash "


def _deployed(name: str, value: Text, files: TemplateFiles, advice: str) -> str | None:
    copy = files.deploy(name, value.span, files.folder_of(value))
    if not files.find(name, files.folder_of(value)):
        meant = files.similar_to(name, files.folder_of(value))
        message, advice = f"there is no file {quoted(name)}", f"did you mean `{meant}`?" if meant else advice
        files.report.add(MISSING_FILE, value.span, message, advice, severity=Severity.WARNING, suggestion=meant)
    return copy
