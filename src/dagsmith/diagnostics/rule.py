"""A rule: one kind of finding, with the text that explains it."""

from enum import StrEnum
from inspect import cleandoc
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    HINT = "hint"


class Rule(Struct, frozen=True):
    """`bad` and `good` are parts of a spec; a `# file: PATH` line starts another file.

    A rule that no spec can trigger, such as one about the output folder, has no examples.
    """

    name: str
    severity: Severity
    why: str
    examples: tuple[str, str] = ("", "")  # `bad` and `good`, still indented: few runs need them
    strict_only: bool = False  # a house rule, which only `validate --strict` reports
    fixable: bool = False  # its words are Airflow's or ours, not the user's, so `--fix` may correct a typo in one

    @property
    def bad(self) -> str:
        return cleandoc(self.examples[0])

    @property
    def good(self) -> str:
        return cleandoc(self.examples[1])

    def __reduce__(self) -> tuple[object, ...]:
        return _same_rule, astuple(self)


def _same_rule(name: str, *fields: Any) -> Rule:
    """Unpickle a rule as this process's own object, so that `is` still compares rules."""
    return DECLARED.get(name) or Rule(name, *fields)


DECLARED: dict[str, Rule] = {}
"""The rules of every module imported so far."""


def _declare(name: str, severity: Severity, why: str, bad: str, good: str, **flags: bool) -> Rule:
    if name in DECLARED:
        raise ValueError(f"two rules are named {name}")
    DECLARED[name] = Rule(name, severity, " ".join(why.split()), (bad, good), **flags)
    return DECLARED[name]


def error(name: str, why: str, *, bad: str = "", good: str = "", fixable: bool = False) -> Rule:
    return _declare(name, Severity.ERROR, why, bad, good, fixable=fixable)


def warning(
    name: str, why: str, *, bad: str = "", good: str = "", strict_only: bool = False, fixable: bool = False
) -> Rule:
    note = " Only `validate --strict` reports this, unless the project makes it an error." if strict_only else ""
    return _declare(name, Severity.WARNING, why + note, bad, good, strict_only=strict_only, fixable=fixable)


def hint(name: str, why: str, *, bad: str = "", good: str = "") -> Rule:
    return _declare(name, Severity.HINT, why, bad, good)
