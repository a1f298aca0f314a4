"""Encodes a signature as the record that `dagsmith.registry` decodes."""

import json

from dagsmith.registry.catalog import Json
from dagsmith.registry.decoding import CORE_FLAG, REQUIRED_FLAG, TEMPLATED_FLAG
from dagsmith.registry.signatures import Argument, Shape, Signature


def encode(signature: Signature, base: Signature | None) -> Json:
    """Leaves out empty fields, and the arguments that are just as `base` has them."""
    shared = base.arguments if base else {}
    optional = {
        "base": base.name if base else None,
        "without": [name for name in shared if name not in signature.arguments],
        "template_fields": list(signature.template_fields),
        "template_ext": list(signature.template_ext),
        "ancestors": list(signature.ancestors),
        "open": signature.open,
        "abstract": signature.abstract,
        "lacks": signature.lacks,
        "positional": list(signature.positional),
        "spellings": dict(signature.spellings),
    }
    own = [each for name, each in signature.arguments.items() if shared.get(name) != each]
    return {
        "kind": signature.kind,
        "package": signature.package,
        "arguments": [_argument_row(each) for each in own],
        **_without_empty(optional),
        **({} if signature.deprecated is None else {"deprecated": signature.deprecated}),
    }


def _argument_row(argument: Argument) -> list[object]:
    flags = REQUIRED_FLAG * argument.required + TEMPLATED_FLAG * argument.templated + CORE_FLAG * argument.core
    default = [] if argument.default is None else [json.loads(argument.default)]
    return [argument.name, [_shape(each) for each in argument.shapes], flags, *default]


def _shape(shape: Shape) -> str | Json:
    details = {
        "items": [_shape(each) for each in shape.items],
        "choices": list(shape.choices),
        "path": shape.path,
        "values": list(shape.values),
    }
    return {"kind": shape.kind, **_without_empty(details)} if any(details.values()) else shape.kind


def _without_empty(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}
