"""Functions that a generated file carries along. They may use nothing but Python's builtins."""


def bigquery_label(value: object) -> str:
    """Make any value a valid BigQuery label."""
    allowed = "abcdefghijklmnopqrstuvwxyz0123456789_-"
    text = str(value).lower().replace(".", "-")
    return "".join(char for char in text if char in allowed)[:63]


def narrower_than(prefix: object, fixed_start: str) -> object:
    """Fail the task if a prefix would select more objects than was meant."""
    for each in prefix if isinstance(prefix, list) and prefix else [prefix or ""]:
        rest = str(each).strip().removeprefix(fixed_start.strip()).strip()
        if not rest.strip("/") or rest.startswith("*"):
            raise ValueError(f"Refusing to touch every object under {each!r}")
    return prefix


def prefix_guard(then=None):  # type: ignore[no-untyped-def]
    """Make a hook that checks a prefix which is known only when the task runs."""

    def check(context):  # type: ignore[no-untyped-def]
        task = context["task"]
        if getattr(task, "move_object", False):
            narrower_than(task.source_objects or task.source_object, "")
        elif hasattr(task, "prefix") and task.objects is None:
            narrower_than(task.prefix, "")
        return then and then(context)

    return check


def as_boolean(text: str) -> bool:
    """Read an environment variable as a switch."""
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


NAMES = tuple(name for name in globals() if not name.startswith("_"))
