"""Values that are sound YAML, but not what their author meant. Each check looks at how the value was typed."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache, reduce
from itertools import pairwise

from dagsmith.checks import dag_check
from dagsmith.checks.folded_comments import COMMAND_LINE
from dagsmith.checks.jinja_uses import names_of, rendered
from dagsmith.checks.unrendered import MAY_HOLD_JINJA, UNREPLACED_REFERENCE
from dagsmith.diagnostics import Report, Span, rule
from dagsmith.diagnostics.suggest import quoted
from dagsmith.model.dag import Dag, JinjaTemplate, Task
from dagsmith.model.values import Call, Entries, Items, Literal, Text, Value, entries_of, items_of, parts

MISREAD_VALUE = rule.warning(
    "misread-value",
    """YAML accepts this, but reads it as something other than it seems. `None` is text, `{limit:5}` is a key with no
    value, and `a, b` is one item. If the text itself is meant, put it in quotes.""",
    bad="user_defined_macros: {limit: None}",
    good="user_defined_macros: {limit: null}",
)
_INDENTED = """
    tasks:
      - task_id: clean
        operator: BashOperator
        bash_command: clean {{ params.table }}
        params:
          table: orders
        %strigger_rule: all_done
    """
INDENTED_KEY = rule.warning(
    "indented-key",
    "A key of a task or of the DAG is indented too far. It becomes part of the value above it, and has no effect.",
    bad=_INDENTED % "  ",
    good=_INDENTED % "",
)

_IF_MEANT = "if the text is meant, put it in quotes"
# Patterns for the start of a text as it was typed, with any quotes. They stay uncompiled until a text needs them.
_MISREAD_TEXTS = (
    (r"None$", "YAML reads `None` as text", f"write `null`; {_IF_MEANT}"),
    (r"""f(["']).*\{.*\1$""", "YAML has no f-strings", "remove the `f`, and use Jinja, as in `{{ ds }}`"),
    (r"""r(["']).*\1$""", "YAML has no raw strings", "remove the `r`, and use single quotes"),
    (r"Variable\.get\(.*\)$", "this Python is only text here", f"write `{{{{ var.value.NAME }}}}`; {_IF_MEANT}"),
    (r"os\.(?:environ|getenv)\b.*[\])]$", "this Python is only text here", f"write `{{$env: NAME}}`; {_IF_MEANT}"),
    (
        r"(?:(?:datetime|pendulum|date)\.[\w.]+\(|(?:datetime|days_ago)\(\d|timedelta\().*\)$",
        "this Python is only text here",
        f"use Jinja, as in `{{{{ ds }}}}`, or `$call`; {_IF_MEANT}",
    ),
    (r'\("[^"]*"(?:, ?"[^"]*")+\)$', "YAML has no tuples, so this is text", f"write `[...]`; {_IF_MEANT}"),
    (r"[\w./-]+,$", "the comma is part of this value", f"remove it; {_IF_MEANT}"),
    (
        r""""(?:[A-Z]:\\[abefnrtv]\w|(?:[^\\]|\\[^b])*+\\b)""",
        "in double quotes, YAML turns `\\b`, `\\n` or `\\t` into a control character",
        "use single quotes",
    ),
    (
        r"(?:>-?\s+)?\S*/\S*(?:[/?&]\r?\n\s*\w|\r?\n\s*[?&]\w)\S*(?:\s*\n\s*\S+)*\s*$",
        "YAML joins these lines with a space, which becomes part of the address",
        "write it on one line",
    ),
)
_JOINED_ITEM = r"""(?is)(?!["'|>&!]|.*\bselect\b)(?:.*?\n\s*(- \S)|[\w-]+\s*\n\s*(-\w{3,})$)"""
_NAMES = r"[\w./*:-]+(?:, ?[\w./*:-]+)+"
_TAKES_NAMES = ("keys", "bucket_key", "_objects", "_ids", "_states")
_OUTPUT = r"\$\{?outputs?[.:] ?([\w.-]+)\}?|([\w.-]+)\.output"


@dag_check
def values_are_read_as_meant(dag: Dag, report: Report) -> None:
    for text in dag.parts_of_kind(Text):
        if not text.verbatim and _may_be_misread(text.text):
            _check_text(text, dag, report)
    for items in dag.parts_of_kind(Items):
        _check_items(items, report)
    for entries in dag.parts_of_kind(Entries):
        for key, value in entries.entries.items():
            if isinstance(value, Literal):
                _check_entry(str(key), value, entries.span, report)


@lru_cache(maxsize=256)  # most texts come from defaults, or are the same in many tasks
def _may_be_misread(text: str) -> bool:
    """A quick test that most texts fail."""
    if text.endswith(("None", ",", ")", "]")) or text.startswith(("f'", 'f"', "r'", 'r"')) or text[1:2] == ":":
        return True
    may_be_an_address = "/" in text and ("/ " in text or (" " in text and ("?" in text or "&" in text)))
    return may_be_an_address or "\b" in text or "output" in text


def _check_text(text: Text, dag: Dag, report: Report) -> None:
    typed = text.span.text
    if found := next((row for row in _MISREAD_TEXTS if re.match(row[0], typed)), None):
        report.add(MISREAD_VALUE, text.span, *found[1:])
    elif output := re.fullmatch(_OUTPUT, text.text):
        task = output[1] or output[2]
        if task in dag.tasks and (output[1] or typed == text.text):
            advice = f"write `{{$output: {task}}}`; if the text is meant, use `$literal`"
            report.add(MISREAD_VALUE, text.span, f"this is text, and not the output of `{task}`", advice)


def _check_items(items: Items, report: Report) -> None:
    texts = [each for each in items.items if isinstance(each, Text) and not each.verbatim]
    for text in texts:
        typed = text.span.text
        if "\n" in typed and (joined := re.match(_JOINED_ITEM, typed)):
            start = text.span.start + joined.start(joined.lastindex or 0)
            message = "YAML reads this line as more text of the item above"
            span = Span(text.span.file, start, start + 1, text.span.via)
            report.add(MISREAD_VALUE, span, message, "put its `-` under the one above, with a space after it")
        elif "," in typed and text.span.place == items.span.place and not re.match(r"-\S*$", typed):
            _check_one_item(text, report)
    for first, second in pairwise(texts):
        is_split = second.span.start == first.span.end + 1 and first.span.text.startswith("--") and "=" in first.text
        if is_split and second.span.text[:1].isalnum():
            message = "inside `[...]`, YAML ends an item at this comma"
            report.add(MISREAD_VALUE, first.span, message, "put the whole option in quotes, or a space after the comma")


def _check_one_item(text: Text, report: Report) -> None:
    """Check a text that stands where a list can."""
    if re.fullmatch(rf"""{_NAMES}|["']\[[^{{]*\]["']""", text.span.text):
        items = ", ".join(each.strip() for each in text.text.strip("[]").split(","))
        advice = f"write {quoted(f'[{items}]')}; for one item, put it in quotes inside the brackets"
        report.add(MISREAD_VALUE, text.span, "this is one text, and not a list", advice)


def _check_entry(key: str, value: Literal, holder: Span, report: Report) -> None:
    if value.value is None and not value.span.text and holder.text.startswith("{"):
        if found := re.search(rf"[{{,]\s*({re.escape(key)})\s*[,}}]", holder.text):
            advice = "write `key: value`, with a space after the colon, and put a value that has a comma in quotes"
            span = holder.narrow(holder.text, *found.span(1))
            report.add(MISREAD_VALUE, span, f"YAML reads {quoted(key)} as a key with no value", advice)
    elif _loses_digits(value) and re.search(rf"(?i){_NAMES_A_RELEASE}", key):
        _report_number(value, report)


_NAMES_A_RELEASE = r"(?<!con)(?<!in)version|(?:\b|_)(?:tag|ver|release|revision|commit|sha)$"


def _loses_digits(value: Literal) -> bool:
    """True for `1.10`, which becomes 1.1, and for a hash such as `12e4567`."""
    return isinstance(value.value, float) and re.fullmatch(r"\d+\.\d+0|\d+e\d+", value.span.text) is not None


def _report_number(value: Literal, report: Report) -> None:
    report.add(MISREAD_VALUE, value.span, f"YAML reads this as the number {value.value}", "put it in quotes")


@dag_check
def numbers_in_names_keep_their_digits(dag: Dag, report: Report) -> None:
    """Find a number that Jinja prints as part of a name, as in `acme/job:{{ params.v }}`. As an amount, it is right."""
    if not any(map(_loses_digits, dag.parts_of_kind(Literal))):
        return
    for each in rendered(dag):
        names = names_of(dag, each.task)
        for use in (use for use in each.facts.uses if use.printed):
            value = reduce(lambda holder, key: entries_of(holder).get(key), use.path[1:], names.get(use.path[0]))
            if isinstance(value, Call):  # a Param
                value = value.kwargs.get("default") or next(iter(value.args), None)
            if isinstance(value, Literal) and _loses_digits(value) and _is_in_a_name(use.path[-1], each.template):
                _report_number(value, report)


def _is_in_a_name(word: str, template: JinjaTemplate) -> bool:
    tag = rf"""\{{\{{[^{{}}]*\b{re.escape(word)}['"\] ]*\}}\}}"""
    # In SQL, `/` and `-` are arithmetic.
    joined = "" if template.argument in ("sql", "configuration") else rf"|\w(?:[:/@-]|==){tag}|{tag}/[a-z]"
    pattern = rf"""(?i)(?:[a-z_]|(?:version|\btag)[ =:'"]+){tag}|{tag}\.\w{joined}"""
    return bool(re.search(pattern, template.text) or re.search(_NAMES_A_RELEASE, template.argument))


_ENVIRONMENTS = ("env", "env_vars", "environment", "headers")
_FREE_MAPS = (*_ENVIRONMENTS, "params", "parameters", "op_kwargs", "templates_dict", "conf", "labels", "data")
_PROGRAMS = ("bash_command", "command", "sql")
# Keys that nobody would choose for data of their own.
_ONLY_OF_A_TASK = {
    "trigger_rule",
    "execution_timeout",
    "depends_on",
    "depends_on_past",
    "pool_slots",
    "priority_weight",
}
_ONLY_OF_A_TASK |= {"on_failure_callback", "on_success_callback", "do_xcom_push", "append_env", "get_logs", "outlets"}
_ONLY_OF_A_TASK |= {"wait_for_completion", "reset_dag_run", "log_response", "response_check", "response_filter"}
_ONLY_OF_A_DAG = {"catchup", "max_active_runs", "max_active_tasks", "dagrun_timeout", "render_template_as_native_obj"}


@dag_check
def fields_hold_what_was_meant(dag: Dag, report: Report) -> None:
    for tag in items_of(dag.arguments.get("tags")):
        if isinstance(tag, Text) and tag.span.text == tag.text and "," in tag.text:
            _check_one_item(tag, report)
    if params := dag.arguments.get("params"):
        _check_last_key("params", params, _ONLY_OF_A_DAG, dag, report)
    for task in dag.tasks.values():
        if task.signature is None:
            continue
        for name in task.own_fields:
            value = task.fields.get(name)
            if isinstance(value, Entries) and name in _FREE_MAPS:
                _check_last_key(name, value, _keys_foreign_to(name, task), dag, report)
                _check_environment(name, value, report)
            elif isinstance(value, Text) and name in _PROGRAMS:
                _check_block(name, value, task.signature.arguments, report)
            elif isinstance(value, Text) and name.endswith(_TAKES_NAMES) and ", " in value.text:
                _check_one_item(value, report)
            elif isinstance(value, Items) and name in COMMAND_LINE:
                for item in value.items:
                    if isinstance(item, Entries) and " " in item.span.text.partition(":")[0].lstrip("{ "):
                        message = "YAML reads this item as a map, because it holds `: `"
                        report.add(MISREAD_VALUE, item.span, message, "put the whole item in quotes")


def _keys_foreign_to(name: str, task: Task) -> Collection[str]:
    """Return the task's keys that would be out of place in one of its maps."""
    arguments = task.signature.arguments if task.signature else {}
    has_function = "python_callable" in task.fields
    last = str(next(reversed(list(entries_of(task.fields[name]))), ""))
    if last in task.own_fields or not (last in arguments or last == "depends_on"):
        return ()
    if name in _ENVIRONMENTS and not any(
        str(key).islower() for key in entries_of(task.fields[name]) if key not in arguments
    ):
        return (last,)
    if name == "op_kwargs":  # the function may well wait for a job, or check a response
        return [key for key in _ONLY_OF_A_TASK if key not in arguments or arguments[key].core]
    is_for_jinja = name == "params" and not has_function
    return _ONLY_OF_A_TASK | ({"retries", "retry_delay", "pool", "conn_id", "autocommit"} if is_for_jinja else set())


def _check_last_key(name: str, value: Value, foreign: Collection[str], dag: Dag, report: Report) -> None:
    key = next(reversed(list(entries_of(value))), None)
    if key not in foreign or not (typed := re.search(rf"\n *({key}):", value.span.text)):
        return
    texts = (value.span.file.text, *(each.text for each in dag.sources.values()))
    if not any(re.search(rf"""[.$({{"'\[]{key}\b(?!:)""", text) for text in texts):  # nothing reads it
        span = value.span.narrow(value.span.text, *typed.span(1))
        message = f"`{key}` is indented under `{name}`, so it is only an entry of that map"
        report.add(
            INDENTED_KEY, span, message, f"indent it like `{name}`; if the entry is meant, put the key in quotes"
        )


def _check_block(name: str, text: Text, keys: Collection[str], report: Report) -> None:
    """Check a command or a query under `|` or `>`, where every character is part of the text."""
    if not (typed := text.span.text).startswith(("|", ">")):
        return
    if ": " in typed and (found := re.search(r"\n *(\w+): .*\s*\Z", typed)) and found[1] in keys:
        message = f"`{found[1]}` is indented under `{name}`, so it is part of that text"
        report.add(INDENTED_KEY, text.span.narrow(typed, *found.span(1)), message, f"indent it like `{name}`")
    elif text.text.startswith(("'", '"')) and re.fullmatch(r"""(?s)("{3}|["'])\s*\w+ (?:(?!\1).)*\1\s*""", text.text):
        message = f"under `{typed[0]}`, the quotes are part of the text"
        report.add(MISREAD_VALUE, text.span.find(text.text[0]), message, "remove the quotes around it")


def _check_environment(name: str, environment: Entries, report: Report) -> None:
    for value in environment.entries.values() if name in _ENVIRONMENTS else ():
        if isinstance(value, Text) and "$" in value.text and not value.verbatim:
            uses = re.finditer(r"\$\{?(\w+)\}?", value.text)
            if found := next((each for each in uses if each[1] in environment.entries), None):
                message = f"nothing replaces `{found[0]}` here, since no shell reads `{name}`"
                advice = "write the value out, or set it in the command with `export`"
                report.add(UNREPLACED_REFERENCE, value.span.find(found[0]), message, advice)


_DATE = r"(?:[dt]s(?:_nodash)?|(?:logical|execution)_date|data_interval_(?:start|end))\b"
# After a word, `${{ ds_nodash }}` names a partition of a BigQuery table.
_DOLLAR = rf"(?<!\\)\$(?:\{{ *({_DATE}|params\.\w+) *\}}|({_DATE})|(?<![^\s/=_'\"]\$)\{{\{{ *({_DATE})[^{{}}]*\}}\}})"


@dag_check
def jinja_has_no_dollar(dag: Dag, report: Report) -> None:
    """Find Airflow's names in the syntax of a shell or of GitHub Actions: `${ds}`, `$ds` and `${{ ds }}`."""
    if not any("$" in each.text for each in dag.parts_of_kind(Text)):
        return
    for task in dag.tasks.values():
        for text, found in _dollars(task):
            name = found[1] or found[2]
            keys = (
                key for each in parts(*task.arguments.values(), *task.defaults.values()) for key in entries_of(each)
            )
            if name and (name in keys or re.search(rf"(?<![\w${{])(?<!\{{ ){name}\b", text.text)):
                continue  # the task or the text itself defines it
            message = f"nothing replaces `{found[0]}`" if name else "Jinja leaves this `$` in front of the date"
            advice = f"write `{{{{ {name} }}}}`" if name else "remove the `$`"
            report.add(UNREPLACED_REFERENCE, text.span.narrow(text.as_written, *found.span()), message, advice)


def _dollars(task: Task) -> Iterator[tuple[Text, re.Match[str]]]:
    # The team's own code may well fill in such a pattern.
    if task.signature and task.signature.package.startswith("apache-airflow") and "python_callable" not in task.fields:
        for text in parts(*(value for name, value in task.fields.items() if name not in MAY_HOLD_JINJA)):
            if isinstance(text, Text) and "$" in text.text and not text.verbatim:
                yield from ((text, found) for found in re.finditer(_DOLLAR, text.as_written))
