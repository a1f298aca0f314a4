"""Reading the parts of a catalog's record. Each raises ValueError or KeyError for a malformed one."""

import json
from typing import Any, get_args

from dagsmith.registry.signatures import Argument, Shape, ShapeKind

REQUIRED_FLAG, TEMPLATED_FLAG, CORE_FLAG = "r", "t", "c"
_SHAPE_KINDS = frozenset(get_args(ShapeKind))


def decode_argument(row: object) -> Argument:
    if not isinstance(row, list) or len(row) not in (3, 4):
        raise ValueError("an argument is not a list of name, shapes, flags and default")
    name, shapes, flags, *default = row
    return Argument(
        name=expect(name, str),
        shapes=_decode_shapes(shapes),
        required=REQUIRED_FLAG in expect(flags, str),
        default=json.dumps(default[0]) if default else None,
        templated=TEMPLATED_FLAG in flags,
        core=CORE_FLAG in flags,
    )


def _decode_shapes(shapes: object) -> tuple[Shape, ...]:
    return tuple(_decode_shape(shape) for shape in expect(shapes, list))


def _decode_shape(shape: object) -> Shape:
    fields = {"kind": shape} if isinstance(shape, str) else expect(shape, dict)
    kind: Any = fields["kind"]
    if kind not in _SHAPE_KINDS:
        raise ValueError(f"'{kind}' is not a kind of type")
    return Shape(
        kind=kind,
        items=_decode_shapes(fields.get("items", [])),
        choices=texts(fields.get("choices", [])),
        path=expect(fields.get("path", ""), str),
        values=texts(fields.get("values", [])),
    )


def texts(value: object) -> tuple[str, ...]:
    return tuple(expect(item, str) for item in expect(value, list))


def text_mapping(value: object) -> dict[str, str]:
    return {key: expect(item, str) for key, item in expect(value, dict).items()}


def expect(value: object, kind: type) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"expected a {kind.__name__}, found {value!r:.40}")
    return value
