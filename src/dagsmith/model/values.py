"""An argument's value: a small tree, each part with the place where it was written."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import datetime, time, timedelta
from typing import Literal as OneOf

from dagsmith.diagnostics import Span
from dagsmith.diagnostics.span import NOWHERE
from dagsmith.registry.signatures import Signature

Key = str | int | float | bool | None


@dataclass(frozen=True, slots=True)
class Value:
    _: KW_ONLY
    span: Span = field(default=NOWHERE, compare=False, repr=False)
    constant: str = field(default="", compare=False, repr=False)  # a name for it at the top of the file


@dataclass(frozen=True, slots=True)
class Invalid(Value):
    """Stands where an error was already reported."""


@dataclass(frozen=True, slots=True)
class Literal(Value):
    value: bool | int | float | timedelta | datetime | time | None


@dataclass(frozen=True, slots=True)
class Text(Value):
    text: str
    filters: tuple[str, ...] = ()  # Jinja filters for the rendered text to pass through
    # Even where native rendering would read a number in it.
    stays_text: bool = field(default=False, compare=False)
    verbatim: bool = False  # from `$literal`: neither Jinja nor a file's name
    # If `text` was rewritten for Airflow.
    original: str | None = field(default=None, compare=False, repr=False)

    @property
    def as_written(self) -> str:
        return self.text if self.original is None else self.original


@dataclass(frozen=True, slots=True)
class Items(Value):
    items: tuple[Value, ...]
    kind: OneOf["list", "set", "tuple"] = "list"


@dataclass(frozen=True, slots=True)
class Entries(Value):
    entries: Mapping[Key, Value]
    base: "Entries | None" = field(default=None, compare=False)  # a constant that `entries` extends


@dataclass(frozen=True, slots=True)
class Import(Value):
    module: str
    attribute: str  # may be dotted

    @property
    def path(self) -> str:
        return f"{self.module}.{self.attribute}"


@dataclass(frozen=True, slots=True)
class Call(Value):
    callee: Value
    args: tuple[Value, ...] = ()
    kwargs: Mapping[str, Value] = field(default_factory=dict)
    # If the catalog has the class.
    signature: Signature | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Output(Value):
    task: str  # its id
    key: str | None = None


@dataclass(frozen=True, slots=True)
class Env(Value):
    name: str
    default: Value | None = None


@dataclass(frozen=True, slots=True)
class Spread(Value):
    """In a list: the items of another."""

    inner: Value


@dataclass(frozen=True, slots=True)
class Helper(Value):
    """A function of `model.helpers`, copied into the generated file."""

    function: Callable[..., object]


@dataclass(frozen=True, slots=True)
class BesideDag(Value):
    """A folder, relative to the generated file wherever that is deployed."""

    path: str


def parts(*values: Value) -> list[Value]:
    """The values and every value inside them, outermost first."""
    found = list(values)
    for value in found:
        if isinstance(value, _LEAVES):
            continue
        if isinstance(value, Entries):
            found += value.entries.values()
        elif isinstance(value, Items):
            found += value.items
        elif isinstance(value, Call):
            found += (value.callee, *value.args, *value.kwargs.values())
        elif isinstance(value, Spread):
            found.append(value.inner)
        elif isinstance(value, Env) and value.default:
            found.append(value.default)
    return found


_LEAVES = (Text, Literal, Import)


def map_items(value: Value, change: Callable[[Value], Value]) -> Value:
    """Changes each item of a list, or else the value itself."""
    if isinstance(value, Items):
        return replace(value, items=tuple(map(change, value.items)))
    return change(value)


def items_of(value: Value | None) -> tuple[Value, ...]:
    return value.items if isinstance(value, Items) else (value,) if is_given(value) and value else ()


def is_given(value: Value | None) -> bool:
    """Written, and not null."""
    return value is not None and not (isinstance(value, Literal) and value.value is None)


def is_true(value: Value | None) -> bool:
    return isinstance(value, Literal) and value.value is True


def entries_of(value: Value | None) -> Mapping[Key, Value]:
    """Empty for anything but a map that is written out."""
    return value.entries if isinstance(value, Entries) else {}


def is_known(value: Value) -> bool:
    """Nothing in it waits for Airflow to run the file or the task."""
    return not any(isinstance(part, Import | Call | Output | Env) for part in parts(value))


def text_of(value: Value | None) -> str | None:
    return value.text if isinstance(value, Text) else None


def number_of(value: Value | None) -> float | None:
    return value.value if isinstance(value, Literal) and isinstance(value.value, int | float) else None


def moment_of(value: Value | None) -> datetime | None:
    return value.value if isinstance(value, Literal) and isinstance(value.value, datetime) else None


def seconds_of(value: Value | None) -> float | None:
    held = value.value if isinstance(value, Literal) else None
    if isinstance(held, timedelta):
        return held.total_seconds()
    return held if isinstance(held, int | float) else None


class NotData(Exception):
    """The value is not known until Airflow runs the file, or is invalid."""


def data_of(value: Value) -> object:
    """The plain Python object that a value stands for."""
    if isinstance(value, Text):
        return value.text
    if isinstance(value, Literal):
        return value.value
    if isinstance(value, Items):
        return [data_of(item) for item in value.items]
    if isinstance(value, Entries):
        return {key: data_of(item) for key, item in value.entries.items()}
    raise NotData
