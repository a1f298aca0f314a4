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
