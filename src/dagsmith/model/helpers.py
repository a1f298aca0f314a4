"""Functions that a generated file carries along. They may use only Python's builtins and each other."""


def bigquery_label(value: object, distinct: bool = False) -> str:
    """Make any value a valid BigQuery label. A hash keeps similar values apart."""
    from hashlib import sha256

    allowed = "abcdefghijklmnopqrstuvwxyz0123456789_-"
    text = str(value).lower().replace(".", "-")
    label = "".join(char for char in text if char in allowed)
    if distinct or len(label) > 63:
        return f"{label[:54]}-{sha256(str(value).encode()).hexdigest()[:8]}"
    return label


def deadline_callback(function, awaited, plain, kwargs=None):  # type: ignore[no-untyped-def]
    """Run a deadline's callback in the triggerer if it can be awaited, and otherwise on a worker."""
    from inspect import iscoroutinefunction

    notify = getattr(function, "async_notify", function)
    is_stub = getattr(notify, "__qualname__", "") == "BaseNotifier.async_notify"
    return (awaited if iscoroutinefunction(notify) and not is_stub else plain)(function, kwargs)


def never_empty(value: object, name: str = "a part of the path") -> object:
    """Fail the task if a value would widen the path that it deletes or moves."""
    for each in value if isinstance(value, (list, tuple)) and value else [value]:
        if each in (None, [], (), {}) or not "".join(str(each).split()).strip("/.*"):
            raise ValueError(f"Refusing to touch any file, because {name} is {each!r}")
    return value


def never_empty_values(value: object, name: str = "a part of the path") -> object:
    """Copy a map for a format string. An empty value fails the task only if the format uses it."""
    from collections.abc import Mapping

    class Empty:
        def __repr__(self) -> str:
            return str(never_empty(value, name))

    if isinstance(value, Mapping):
        return {key: never_empty_values(each, key) for key, each in value.items()}
    try:
        return never_empty(value)
    except ValueError:
        return Empty()


def prefix_guard(first=None, *, fields=(), if_set=(), parts=(), when=(), unless=""):  # type: ignore[no-untyped-def]
    """Make a hook that fails the task if a path is empty when the task is about to run."""

    def read(task: object, path: str) -> object:
        name, *keys = path.split(".")
        value = getattr(task, name, None)
        for key in keys:
            value = (value or {}).get(key)
        return value

    def check(context):  # type: ignore[no-untyped-def]
        if first:
            first(context)
        # On Airflow 3.0, context["task"] is the task before it was rendered.
        task = context["ti"].task if "ti" in context else context["task"]
        if when and not any(read(task, switch) for switch in when):
            return
        if unless and (read(task, unless) or read(task, unless) in ([], "")):
            return  # it deletes exactly these names
        for part in parts:
            never_empty(part)
        for field in (*fields, *if_set):
            if field in fields or read(task, field) is not None:
                never_empty(read(task, field), field)

    return check


def copy_guard(first=None):  # type: ignore[no-untyped-def]
    """Make a hook that fails a copy whose sources would lose a file or turn off a filter."""

    def check(context):  # type: ignore[no-untyped-def]
        if first:
            first(context)
        # On Airflow 3.0, context["task"] is the task before it was rendered.
        task = context["ti"].task if "ti" in context else context["task"]
        taken = {}  # type: ignore[var-annotated]
        for source in map(str, task.source_objects or [task.source_object]):
            name, target = source.rpartition("/")[2], task.destination_object
            if "*" in source:
                if task.match_glob or task.exact_match or task.source_object_required:
                    raise ValueError(f"The * in {source!r} would turn off this task's filters")
            elif target and name and (target.endswith("/") or "." in name):
                target += name if target.endswith("/") else ""
                if taken.setdefault(target, source) != source:
                    raise ValueError(f"{taken[target]!r} and {source!r} would both become {target!r}")

    return check


def as_boolean(text: str) -> bool:
    """Read text such as "true" or "off" as a boolean."""
    word = text.strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError(f"Expected true or false, found {text!r}")
    return word in ("true", "yes", "on", "1")


def as_seconds(text: str) -> float:
    """Read an environment variable as a duration, such as 90 or 1h30m."""
    rest, seconds = text.strip().removeprefix("-"), 0.0
    if not rest[-1:].isalpha():
        return float(text)
    for unit, size in {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}.items():
        amount, found, after = rest.partition(unit)
        if found and amount.strip().replace(".", "", 1).isdecimal():
            rest, seconds = after, seconds + float(amount) * size
    if rest:
        raise ValueError(f"Expected a duration such as 90 or 1h30m, found {text!r}")
    return -seconds if "-" in text else seconds


def as_switch(value: object, or_text: bool = False) -> object:
    """Read a rendered value as a boolean, so that the text "false" is not true."""
    if not isinstance(value, str):
        return None if value is None else bool(value)
    if or_text and value.strip().lower() not in ("true", "false"):
        return value
    return as_boolean(value.strip() or "false")


def as_number(value: object) -> object:
    """Read a rendered value as a number, even text such as "07"."""
    if not isinstance(value, str):
        return value
    return int(value) if value.strip().lstrip("-").isdecimal() else float(value)


def as_map(value: object) -> object:
    """Read JSON text as a map. Native rendering alone cannot, if it holds true, false or null."""
    import contextlib
    import json

    if isinstance(value, str) and value.lstrip().startswith("{"):
        with contextlib.suppress(ValueError):
            return json.loads(value)
    return value


def as_text(value: object) -> object:
    """Read a rendered value as text, unless there is none."""
    return None if value is None else str(value)


def as_list(value: object, of_text: bool = False, or_text: bool = False) -> object:
    """Read a rendered value as a list. One value is a list of one."""
    import ast
    import contextlib
    import json

    for parse in (json.loads, ast.literal_eval):
        if isinstance(value, str) and value.lstrip().startswith("[" if of_text else ("[", "{")):
            with contextlib.suppress(ValueError, SyntaxError, TypeError):
                value = parse(value.strip())
    if value is None or isinstance(value, dict):
        return value
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        return str(value) if or_text else [str(value) if of_text else value]
    if not of_text:
        return list(value)
    return [str(item) if isinstance(item, (int, float)) else item for item in value]


def one_item(value: object) -> object:
    """Fail the task if a list would become the text "['a', 'b']"."""
    if hasattr(value, "__iter__") and not isinstance(value, str):
        raise TypeError("This gives a list, which needs render_template_as_native_obj=True on the DAG")
    return value


def shell_quote(value: object) -> str:
    """Make a value one argument of a shell command, and a list one argument for each item."""
    import shlex

    return shlex.join(map(str, value if isinstance(value, (list, tuple)) else [value]))


def dbt_var(value: object, is_rendered: bool = True) -> str:
    """Quote a value for `--vars`, so that the shell, YAML and dbt's Jinja all take it as text."""
    import re

    text = re.sub(r"\{(?=[{%#])", "{{ '{' }}", str(value)) if is_rendered else str(value)
    special = r"""['"\\${\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]"""
    return '"' + re.sub(special, lambda found: f"\\u{ord(found[0]):04x}", text) + '"'


def item_macro(mapped_items):  # type: ignore[no-untyped-def]
    """Make `{{ item("name") }}`, which is a mapped group's value for the task that is rendered."""
    from jinja2 import pass_context

    @pass_context
    def item(context, name):  # type: ignore[no-untyped-def]
        task = context["ti"].task
        items = mapped_items[task.get_closest_mapped_task_group().group_id]
        return task.render_template(items[name], context.parent)

    return item


def list_of_all(output):  # type: ignore[no-untyped-def]
    """Make the output of a task's instances a list. Airflow gives None for none, and may unwrap one."""

    class Listed(type(output)):  # type: ignore[misc]
        def resolve(self, context, *_, **__):  # type: ignore[no-untyped-def]
            try:
                from airflow.sdk.execution_time.lazy_sequence import LazyXComSequence
            except ImportError:  # Airflow 2
                return list(context["ti"].xcom_pull([self.operator.task_id], key=self.key))
            return list(LazyXComSequence(xcom_arg=self, ti=context["ti"]))

    return Listed(output.operator, output.key)


NAMES = tuple(name for name in globals() if not name.startswith("_"))
FILTERS = {each.__name__: each for each in (as_switch, as_number, as_map, as_text, as_list, one_item)}


# The filters that a spec may use without declaring them.
BUILT_IN_FILTERS = {"quote": shell_quote, "dbt_var": dbt_var}
