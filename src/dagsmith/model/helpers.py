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
    words = {"true": True, "yes": True, "on": True, "1": True}
    words |= {"false": False, "no": False, "off": False, "0": False}
    return words[text.strip().lower()]


NAMES = ("bigquery_label", "narrower_than", "prefix_guard", "as_boolean")
