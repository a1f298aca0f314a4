"""Dotted paths to Python objects."""

from keyword import iskeyword


def is_identifier(text: str) -> bool:
    return text.isidentifier() and not iskeyword(text) and text != "__debug__"


def split_path(path: str) -> tuple[str, str] | None:
    """The module and the attribute path, or None if this is no dotted path.

    The module ends at a `:`, else before the first capitalised part, else before the last part.
    """
    module, colon, attribute = path.strip().partition(":")
    if not colon:
        parts = module.split(".")
        end = next((at for at, part in enumerate(parts) if at and part[:1].isupper()), len(parts) - 1)
        module, attribute = ".".join(parts[:end]), ".".join(parts[end:])
    return (module, attribute) if all(map(is_identifier, f"{module}.{attribute}".split("."))) else None
