"""The shell script with which a task runs dbt, and the operator's arguments that start it.

All the tasks of a group have the same script, apart from the last line, which selects the task's nodes. The script is
plain POSIX shell, because an image may have no bash. It uses no `env`, which so stays the user's.
"""

import math
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from dagsmith.dbt.deploy import Copy
from dagsmith.dbt.manifest import DbtError
from dagsmith.jinja import tags
from dagsmith.model.helpers import dbt_var
from dagsmith.model.values import Entries, Invalid, Items, Key, Literal, Text, Value, entries_of, is_true, items_of

_LONGEST_SCRIPT = 120_000  # bytes. Linux refuses an argument over 128 KiB, and Jinja may add some.
_NO_SUCH_NODE = "NoNodesForSelectionCriteria"
_OPTIONS = ("profiles_dir", "profile", "target")
_NEXT_LINE = " \\\n    "

_WAIT_FOR_FILES = """\
# The project has {count} files, which may arrive after the DAG does.
if [ "$(find -L . -type f ! -name '.*' | wc -l)" -lt {count} ]; then
  echo "The dbt project has not fully reached this worker yet." >&2; exit 1
fi
"""
_COUNT_BUILT = (
    """ --write-json; built=$(tr , '\\n' <"$work/target/run_results.json" """
    """| grep -cE '"unique_id": ?"(model|seed|snapshot|function)[.]' || true); [ "$built" -ge {count} ] """
    """|| {{ echo "dbt built $built nodes, not {count}. Run dbt parse and generate the DAG again." >&2; exit 1; }}"""
)
# In msgpack, unprintable bytes part the texts, and a long text starts with one more byte, which is its length.
_OWN_PARSE = """\
# A parse holds the paths of its seeds, so take the project's own only if it was made in this folder.
[ -s "$parse" ] || { LC_ALL=C tr -cs ' -~' '\\n' <target/partial_parse.msgpack | awk '
  { sub("^./", "/") }
  key == "project_root" && $0 == ENVIRON["PWD"] { here = 1 }
  key == "root_path" && index($0 "/", ENVIRON["PWD"] "/") != 1 { moved = 1 }
  { key = $0 }
  END { exit !here || moved }' && cat target/partial_parse.msgpack >"$parse"; } 2>/dev/null || true
"""
_SCRIPT = """\
set -eu
cd {folder}
{checks}{variables}work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'kill $!; wait; exit 1' INT TERM

# Tasks share dbt's parse of the project, in a folder that only this user can open.
cache="${{TMPDIR:-/tmp}}/dbt-parses-$(id -u)"
mkdir -p -m 700 "$cache" && [ -O "$cache" ] && [ ! -L "$cache" ] || cache=$work
shared="$cache/$(printf '%s ' {key} | cksum | tr ' ' -).msgpack"
parse="$work/target/partial_parse.msgpack"
mkdir "$work/target"
[ -r "$shared" ] && cat "$shared" >"$parse" || true
{own_parse}
dbt_build() {{
  {command} "$@" &
  wait $! && status=0 || status=1
  mv -f "$parse" "$shared" 2>/dev/null || true
  find "$cache" -name '*.msgpack' -mmin +180 -delete 2>/dev/null || true
  return $status
}}
"""


def dbt_script(settings: Mapping[str, Value], copy: Copy | None, flags: Mapping[str, Any] | None = None) -> str:
    """Return the part of the script that a group's tasks share.

    `settings` are the keys of `dbt:`. `copy` is the deployed project, or None if it is at `deployed_at`. `flags` are
    those of dbt_project.yml.
    """
    variables = {name: _word(settings[name], name) for name in _OPTIONS if _is_set(settings.get(name))}
    if copy and copy.has_profile:  # or the worker's DBT_PROFILES_DIR would win
        variables["profiles_dir"] = "."
    if entries := entries_of(settings.get("vars")):
        variables["vars"] = f"'{_yaml(Entries(entries))}'"
    executable = _word(settings["executable"], "executable") if _is_set(settings.get("executable")) else "dbt"
    lines = [
        f'{executable} build --project-dir "$PWD" --target-path "$work/target" --log-path "$work/logs"',
        " ".join(("--no-use-colors", *(f'--{name.replace("_", "-")} "${name}"' for name in variables))),
        _fail_on_missing_nodes(flags or {}),
    ]
    if is_true(refresh := settings.get("full_refresh")):
        lines.append("--full-refresh")
    elif isinstance(refresh, Text):  # dbt reads true or false from this variable
        lines.insert(0, f"DBT_FULL_REFRESH={_word(refresh, 'full_refresh')}")
    return _SCRIPT.format(
        folder=f'"{{{{ dag.folder }}}}"/{_quoted(copy.folder)}'
        if copy
        else _word(settings["deployed_at"], "deployed_at"),
        checks=_WAIT_FOR_FILES.format(count=copy.visible_files) if copy else "",
        own_parse="" if copy else _OWN_PARSE,
        variables="".join(f"{name}={word}\n" for name, word in variables.items()),
        key=" ".join(f'"${name}"' for name in ("PWD", *variables)),  # a change to any of them voids the parse
        command=_NEXT_LINE.join(filter(None, lines)),
    )


def task_arguments(class_name: str, script: str, selection: Sequence[str], must_build: int = 0) -> dict[str, object]:
    """Return the arguments with which an operator runs `dbt build` with the arguments `selection`.

    The task fails if dbt builds fewer nodes than `must_build`, since `path:` does not notice that a model is gone.
    """
    script += " ".join(("dbt_build", *map(_quoted, selection)))
    if must_build:
        script += _COUNT_BUILT.format(count=must_build)
    if len(script.encode(errors="replace")) > _LONGEST_SCRIPT:
        message = "one task would select so many models and tests that its command is too long to start"
        raise DbtError(message, "split them between folders or groups, or use `task_per: model`", "task_per")
    by_class: dict[str, dict[str, object]] = {
        "BashOperator": {"bash_command": script, "append_env": True},
        "KubernetesPodOperator": {"cmds": ["sh", "-c"], "arguments": [script]},
        "DockerOperator": {"entrypoint": ["sh", "-c"], "command": [script]},
    }
    return {**by_class[class_name], "skip_on_exit_code": None}


def worker_packages(class_name: str, settings: Mapping[str, Value], adapter: str | None) -> tuple[str, ...]:
    """Return what must be installed beside Airflow: nothing if dbt is in an image or in an environment of its own."""
    if class_name != "BashOperator" or _is_set(settings.get("executable")):
        return ()
    return ("dbt-core", f"dbt-{adapter}") if adapter else ("dbt-core",)


def _fail_on_missing_nodes(flags: Mapping[str, Any]) -> str:
    """Return the option that fails a task whose model is gone. It replaces the project's own, so it repeats those."""
    if flags.get("warn_error") is True:  # every warning fails, and dbt refuses both options together
        return ""
    own = flags.get("warn_error_options")
    options: dict[Key, Value] = {"error": Items((Text(_NO_SUCH_NODE),))}
    for written, names in own.items() if isinstance(own, dict) else ():
        key = {"include": "error", "exclude": "warn"}.get(written, str(written))
        if isinstance(names, str):  # `all`
            options[key] = Text(names)
        elif isinstance(names, list):
            others = (Text(str(each)) for each in names if each != _NO_SUCH_NODE)
            options[key] = Items((*items_of(options.get(key)), *others))
    return f"--warn-error-options '{_yaml(Entries(options))}'"


def _is_set(value: Value | None) -> bool:
    return value is not None and not isinstance(value, Literal)


def _quoted(text: str) -> str:
    """Quote fixed text for the shell. The empty quotes hide `{{` from Jinja, and `$(NAME)` from Kubernetes."""
    return re.sub(r"[{$]", r"\g<0>''", shlex.quote(text))


def _word(value: Value, key: str) -> str:
    """Return what becomes one word of the shell, whatever its Jinja gives."""
    text = _text(value, key)
    return _filtered(text, "string | quote") if _is_jinja(text) else _quoted(text.text)


def _yaml(value: Value, depth: int = 0) -> str:
    """Return a value as YAML on one line, which can stand between the shell's single quotes."""
    if isinstance(value, Entries):
        keys = (Text(key, verbatim=True) if isinstance(key, str) else Literal(key) for key in value.entries)
        pairs = zip(keys, value.entries.values(), strict=True)
        return f"{{{', '.join(f'{_yaml(key)}: {_yaml(each, depth + 1)}' for key, each in pairs)}}}"
    if isinstance(value, Items):
        return f"[{', '.join(_yaml(each, depth + 1) for each in value.items)}]"
    if isinstance(value, Literal):
        return _yaml_scalar(value.value)
    if _is_jinja(text := _text(value, "vars")):
        # dbt renders a var that is text, but not the texts inside a list or a map.
        return _filtered(text, "dbt_var" if depth == 1 else "dbt_var(false)")
    return dbt_var(text.text, is_rendered=False)


def _yaml_scalar(value: object) -> str:
    if isinstance(value, float):  # dbt reads YAML 1.1, in which `1e+20` and `inf` are text
        word = repr(value)
        return re.sub(r"^(-?\d+)e", r"\1.0e", word) if math.isfinite(value) else re.sub("inf|nan", r".\g<0>", word)
    return "null" if value is None else str(value).lower() if isinstance(value, int) else dbt_var(value)


def _text(value: Value, key: str) -> Text:
    if not isinstance(value, Text | Invalid):
        advice = "use Jinja, as in `{{ var.value.name }}` or `{{ ti.xcom_pull('task') }}`"
        raise DbtError(f"`{key}` becomes part of a command, so it cannot hold this special value", advice, key)
    return value if isinstance(value, Text) else Text("")


def _is_jinja(value: Text) -> bool:
    return not value.verbatim and tags.has_jinja(value.text)


def _filtered(value: Text, filters: str) -> str:
    if tags.sole_expression(value.text):
        return tags.piped(value.text, (filters,), native=False)
    # The colon keeps native rendering from reading the block as a number.
    return f"{{% set text %}}:{value.text}{{% endset %}}{{{{ text[1:] | {filters} }}}}"
