"""What every schema here is made of. It is draft 7, which all editors read."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct, field

from dagsmith.json_schema.patterns import REFERENCE, any_case

Schema = dict[str, Any]

DRAFT = "http://json-schema.org/draft-07/schema#"
SCALARS = ("string", "number", "boolean", "null")


class Definitions(Struct):
    by_name: dict[str, Schema] = field(default_factory=dict)

    def define(self, name: str, schema: Schema) -> Schema:
        self.by_name[name] = schema
        return ref(name)

    def shared(self, schema: Schema) -> Schema:
        """Stores equal schemas once, named by their content."""
        return self.define(hashlib.sha256(json.dumps(schema).encode()).hexdigest()[:10], schema)


def ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def described(description: str, schema: Schema) -> Schema:
    """Of a key. Draft 7 ignores what stands beside a `$ref`.

    yaml-language-server completes a key with its colon only if it has `type`, `items` or `anyOf`.
    """
    body = schema if schema.keys() & {"type", "items", "anyOf"} else {"anyOf": [schema]}
    return {**body, "description": description} if description else body


def refused(message: str) -> Schema:
    """Fails on any scalar. Editors show an `errorMessage` for `type`, and not for `not`."""
    return {"type": "array", "errorMessage": message}


def suggesting(words: Iterable[str | bool]) -> Schema:
    """Completion reads every branch, and hover only one that matches: so it does not list all the words."""
    return {"anyOf": [{}, {"examples": list(words), "not": {}}]}


def one_of(words: Iterable[str], also: Iterable[str] = ()) -> Schema:
    """A closed set, in any letter case."""
    words = list(words)
    return {
        "pattern": f"{any_case([*words, *also])}|{REFERENCE}",
        "patternErrorMessage": f"Expected one of: {', '.join(words)}.",
        **suggesting(words),
    }


def section(**keywords: Any) -> Schema:
    """A map, which may be left empty or come from a variable."""
    return {
        "type": ["object", "null", "string", "array"],
        "maxItems": 0,
        "pattern": f"^$|{REFERENCE}",
        "patternErrorMessage": "Expected a map.",
        **keywords,
    }


def closed(properties: Mapping[str, Schema], others: str = REFERENCE) -> Schema:
    """A section with these keys, and those that match the pattern."""
    return section(properties=dict(properties), patternProperties={others: {}}, additionalProperties=False)


def texts(item: Schema | None = None) -> Schema:
    """A list of scalars, or one of them."""
    return {"items": {"type": list(SCALARS), **(item or {})}, "maxProperties": 0, **(item or {})}
