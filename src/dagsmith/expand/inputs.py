"""A template's inputs, and the values that a use gives them."""

from dataclasses import dataclass, replace

from dagsmith.diagnostics import Note, Report, Span, rule
from dagsmith.diagnostics.suggest import listed, quoted
from dagsmith.expand.variables import Scope
from dagsmith.schemas.readers.scalars import number_in
from dagsmith.schemas.readers.specials import special_key
from dagsmith.source.nodes import BOOLEAN_WORDS, Broken, Entry, Mapping, Node, Scalar, Sequence, is_null
from dagsmith.source.shapes import (
    INVALID_VALUE,
    MISSING_FIELD,
    as_mapping,
    as_scalar,
    as_scalars,
    describe,
    only_keys,
)

INVALID_INPUT = rule.error(
    "invalid-input",
    "A use of a template gives each input that has no default, gives no other, and gives each a value of its type.",
    bad="""
    tasks: [{use: step, group_id: orders, with: {tries: many}}]
    # file: templates/step.yaml
    inputs: {tries: {type: integer}}
    tasks: [{task_id: load, operator: EmptyOperator, retries: "${inputs.tries}"}]
    # file: dagsmith.yaml
    """,
    good="""
    tasks: [{use: step, group_id: orders, with: {tries: 2}}]
    # file: templates/step.yaml
    inputs: {tries: {type: integer}}
    tasks: [{task_id: load, operator: EmptyOperator, retries: "${inputs.tries}"}]
    # file: dagsmith.yaml
    """,
)

INPUT_KEYS = ("type", "description", "default", "enum", "values")
INPUT_TYPES = {
    "string": "text",
    "integer": "an integer",
    "number": "a number",
    "boolean": "a boolean",
    "list": "a list",
    "map": "a map",
    "enum": "one of its words",
}


@dataclass(frozen=True)
class Input:
    name: str
    span: Span
    type: str  # empty if any value will do
    choices: tuple[str, ...]
    default: Node | None
    description: str

    def typed(self, given: Node, report: Report) -> Node:
        """The value in the spelling that makes it read as this type wherever it is used."""
        is_optional = self.default is not None and is_null(self.default)
        if isinstance(given, Broken) or (is_null(given) and is_optional):
            return given
        if isinstance(given, Mapping) and special_key(given) and not self.choices:
            return given  # its type is known only where Airflow runs
        notes = [Note("declared here", self.span)] if given.span.file != self.span.file else []
        value = self._converted(given)
        if value is None:
            message = f"`{self.name}` takes {INPUT_TYPES[self.type]}, not {describe(given)}"
            report.add(INVALID_INPUT, given.span, message, f"give it {INPUT_TYPES[self.type]}", notes=notes)
        elif self.choices and not (isinstance(value, Scalar) and value.text in self.choices):
            message, word = (
                f"`{self.name}` cannot be {describe(given)}",
                given.text if isinstance(given, Scalar) else "",
            )
            report.unknown(
                INVALID_INPUT, given.span, message, word, self.choices, f"use {listed(self.choices)}"
            )
        else:
            return value
        return Broken(given.span)

    def _converted(self, given: Node) -> Node | None:
        if not self.type or isinstance(
            given, Sequence if self.type == "list" else Mapping if self.type == "map" else ()
        ):
            return given
        if not isinstance(given, Scalar) or is_null(given) or self.type in ("list", "map"):
            return None
        folded = given.text.strip().lower()
        if self.type == "boolean":
            return (
                Scalar(str(BOOLEAN_WORDS[folded]).lower(), given.span, True)
                if folded in BOOLEAN_WORDS
                else None
            )
        if self.type in ("integer", "number"):
            number = number_in(folded)
            if number is None or (self.type == "integer" and number % 1):
                return None
            return Scalar(str(int(number) if self.type == "integer" else number), given.span, plain=True)
        spelt = (
            given.text
            if given.text in self.choices
            else {each.lower(): each for each in self.choices}.get(folded)
        )
        return Scalar(spelt or given.text, given.span)


def read_input(entry: Entry, report: Report) -> Input:
    name, written = entry.key.text, entry.value
    if isinstance(written, Scalar) and not is_null(written):
        written = Mapping({"type": Entry(entry.key, written)}, written.span)
    fields = only_keys(as_mapping(written, f"`{name}`", report), INPUT_KEYS, "an input", report)
    choices = tuple(
        each.text for each in as_scalars(fields.get("enum") or fields.get("values"), "`enum`", report)
    )
    kind = as_scalar(fields.get("type"), "a type's name", report)
    type_name = kind.text.strip().lower() if kind else "enum" if choices else ""
    if kind and type_name not in INPUT_TYPES:
        message = f"{quoted(kind.text)} is not a type"
        report.unknown(
            INVALID_VALUE, kind.span, message, kind.text, INPUT_TYPES, f"use {listed(INPUT_TYPES)}"
        )
        type_name = ""
    if type_name == "enum" and not choices:
        report.add(
            MISSING_FIELD, entry.key.span, f"`{name}` has no words to choose from", "add `enum: [a, b]`"
        )
    default, description = fields.entries.get("default"), as_scalar(fields.get("description"), "text", report)
    return Input(
        name,
        entry.key.span,
        type_name,
        choices,
        default.value if default else None,
        description.text if description else "",
    )


def bind(inputs: dict[str, Input], given: Mapping, use: Scalar, scope: Scope) -> dict[str, Node]:
    """The value of every input. `given` is already substituted; a default may use the inputs before it."""
    values: dict[str, Node] = {}
    for name, (key, value) in given.entries.items():
        if name in inputs:
            values[name] = inputs[name].typed(value, scope.report)
        else:
            message, advice = (
                f"`{use.text}` has no input {quoted(name)}",
                f"it takes {listed(inputs, 'and') or 'none'}",
            )
            free = [each for each in inputs if each not in given.entries]
            if meant := scope.report.unknown(INVALID_INPUT, key.span, message, name, free, advice):
                values[meant] = Broken(value.span)
    for name, each in inputs.items():
        if name not in values and each.default is not None:
            values[name] = each.typed(
                replace(scope, each={}, inputs=values).substitute(each.default), scope.report
            )
        elif name not in values:
            message, notes = f"`{use.text}` needs the input `{name}`", [Note("declared here", each.span)]
            scope.report.add(INVALID_INPUT, use.span, message, f"add `{name}: ...` under `with`", notes=notes)
            values[name] = Broken(use.span)
    return values
