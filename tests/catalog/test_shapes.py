"""How annotations become shapes."""

import pytest

from dagsmith.registry.signatures import Shape

TYPES = """
import datetime as dt, enum
from collections.abc import Callable, Container, Mapping, MutableMapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Optional, TypeVar, Union
if TYPE_CHECKING:
    from absent.models import Pod
    Callback = Callable[[int], None]
Tree = Union[int, list["Tree"]]
T = TypeVar("T")
class ArgNotSet: ...
class Settings(MutableMapping[str, Any]): ...
class Job:
    class State(str, enum.Enum):
        _ignore_ = ()
        UP = "up"
        DOWN = "down"
        def flip(self): ...
"""


def shapes(miniature, parameter):
    source = f"{TYPES}\nclass Op(BaseOperator):\n    def __init__(self, {parameter}): ..."
    return miniature.signature(source).arguments["a"].shapes


def spelled(alternatives):
    return "|".join(each.kind + (f"[{spelled(each.items)}]" if each.items else "") for each in alternatives)


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        ("a: str | None", "str|none"),
        ("a: Optional[dt.timedelta]", "timedelta|none"),
        ("a: 'Union[dt.datetime, dt.date, dt.time]'", "datetime|date|time"),
        ("a: Sequence[str | int] | Container", "list[str|int]|list"),
        ("a: Mapping[str, list[bool]]", "dict[list[bool]]"),
        ("a: dict[str, Any]", "dict"),
        ("a: tuple[float, ...] | set[int]", "tuple[float]|set[int]"),
        ("a: Callback | list[Callback]", "callable|list[callable]"),
        ("a: Literal['x', 1, None]", "choice|int|none"),
        ("a: str | ArgNotSet", "str"),
        ("a: Settings", "dict|object"),
        ("a: Tree", "int|list"),
        ("a: T", "any"),
        ("a: Undefined", "any"),
        ("a: 'not a type'", "any"),
        ("a=True", "bool|any"),
        ("a=''", "str|any"),
        ("a=None", "any"),
        ("a", "any"),
    ],
)
def test_kinds(miniature, parameter, expected):
    assert spelled(shapes(miniature, parameter)) == expected


def test_details(miniature):
    assert shapes(miniature, "a: Literal['x', 'y'] | Job.State | Pod") == (
        Shape("choice", choices=("x", "y")),
        Shape("enum", choices=("UP", "DOWN"), path="ours:Job.State", values=("up", "down")),
        Shape("object", path="absent.models:Pod"),
    )
