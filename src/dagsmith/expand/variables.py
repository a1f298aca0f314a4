"""Replacing `${...}` references, on nodes and never in a file's text."""

import re
from dataclasses import dataclass, field, replace

from dagsmith.diagnostics import Note, Report, Span, rule
from dagsmith.diagnostics.suggest import quoted
from dagsmith.source.limits import DEEPEST_NESTING, MOST_CHARACTERS, MOST_NODES, TooLarge
from dagsmith.source.nodes import BOOLEAN_WORDS, Broken, Entry, Mapping, Node, Scalar, Sequence
from dagsmith.source.parse import add_entry
from dagsmith.source.shapes import INVALID_VALUE, as_scalar, describe

VARIABLE_NAME = rule.error(
    "variable-name",
    "A variable's name has the form `VAR__NAME__VAR`, so that a reference is never taken for the shell's.",
    bad="variables: {bucket: acme-landing}",
    good="variables: {VAR__BUCKET__VAR: acme-landing}",
)
UNDEFINED_REFERENCE = rule.error(
    "undefined-reference",
    "A `${...}` names something that is not defined here. Write `$${...}` if the text itself is meant.",
    bad="""
    variables: {VAR__TEAM__VAR: data}
    default_args: {owner: "${VAR__TAEM__VAR}"}
    """,
    good="""
    variables: {VAR__TEAM__VAR: data}
    default_args: {owner: "${VAR__TEAM__VAR}"}
    """,
)
VARIABLE_LOOP = rule.error(
    "variable-loop",
    "Variables may use each other in any order, but none may depend on itself.",
    bad='variables: {VAR__A__VAR: "${VAR__B__VAR}", VAR__B__VAR: "${VAR__A__VAR}"}',
    good='variables: {VAR__A__VAR: "${VAR__B__VAR}", VAR__B__VAR: orders}',
)

NAME = re.compile(r"VAR__[A-Z0-9_]+__VAR")
# Wider than NAME, so that a reference with a slip in it is reported and not left to the shell.
REFERENCE = re.compile(r"\$(\$?)\{( *(?i:VAR_[\w-]*__VAR|VAR__[\w-]*_VAR) *)\}")
_LONGEST_CHAIN = 60


def escape(text: str) -> str:
    """The text that substitution turns back into `text`."""
    return REFERENCE.sub(lambda found: "$" + found[0], text)


def proper_name(name: str) -> str:
    core = re.sub(r"^VAR_+|_+VAR$", "", re.sub(r"[^A-Z0-9]", "_", name.upper()))
    return f"VAR__{core}__VAR"


@dataclass
class Budget:
    """What one spec may still expand to."""

    nodes: int = MOST_NODES
    characters: int = MOST_CHARACTERS

    def spend(self, span: Span, nodes: int = 0, characters: int = 0) -> None:
        self.nodes -= nodes
        self.characters -= characters
        if self.nodes < 0:
            raise TooLarge(span, f"this spec expands to more than {MOST_NODES:,} values")
        if self.characters < 0:
            raise TooLarge(span, f"this spec expands to more than {MOST_CHARACTERS:,} characters")


@dataclass
class Variables:
    """A spec's variables, each resolved when it is first used."""

    written: dict[str, Entry]
    report: Report
    budget: Budget = field(default_factory=Budget)
    resolved: dict[str, Node] = field(default_factory=dict)
    resolving: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        for name, (key, _) in self.written.items():
            if not NAME.fullmatch(name):
                message = f"{quoted(name)} is not a variable's name"
                self.report.add(VARIABLE_NAME, key.span, message, f"name it `{proper_name(name)}`")
                self.resolved[name] = self.resolved[proper_name(name)] = Broken(key.span)

    def check_unused(self) -> None:
        for name, (key, _) in self.written.items():
            self.value(name, key.span, 0)

    def value(self, name: str, used_at: Span, depth: int) -> Node:
        if name in self.resolved:
            return self.resolved[name]
        if name not in self.written:
            message, advice = f"the variable `{name}` is not defined", "define it under `variables`"
            self.report.unknown(UNDEFINED_REFERENCE, used_at, message, name, self.written, advice)
            return Broken(used_at)
        if name in self.resolving:
            loop = " -> ".join([*self.resolving[self.resolving.index(name) :], name])
            self.report.add(
                VARIABLE_LOOP, used_at, f"variables form a loop: {loop}", "give one a plain value"
            )
            return Broken(used_at)
        if len(self.resolving) >= _LONGEST_CHAIN:
            raise TooLarge(used_at, f"variables refer to each other more than {_LONGEST_CHAIN} deep")
        self.resolving.append(name)
        self.resolved[name] = Scope(self).substitute(self.written[name].value, depth)
        self.resolving.pop()
        return self.resolved[name]


@dataclass(frozen=True)
class Scope:
    """What references mean at one place of a spec."""

    variables: Variables

    @property
    def report(self) -> Report:
        return self.variables.report

    def substitute(self, node: Node, depth: int = 0) -> Node:
        if isinstance(node, Scalar):
            return self._scalar(node, depth) if "${" in node.text else node
        _check_depth(node, depth)
        if isinstance(node, Sequence):
            return Sequence([self.substitute(item, depth + 1) for item in node.items], node.span)
        if isinstance(node, Mapping):
            entries: dict[str, Entry] = {}
            for key, value in node.entries.values():
                if (
                    name := as_scalar(self.substitute(key), "text for a key", self.report)
                    if "${" in key.text
                    else key
                ):
                    add_entry(entries, name, self.substitute(value, depth + 1), self.report)
            return Mapping(entries, node.span)
        return node

    def _scalar(self, scalar: Scalar, depth: int) -> Node:
        whole = REFERENCE.fullmatch(scalar.text)
        if whole and not whole[1]:
            return self._whole(scalar, whole[2], depth)
        parts: list[str | None] = []
        done = 0
        for found in REFERENCE.finditer(scalar.text):
            parts += [scalar.text[done : found.start()], self._part(scalar, found, depth)]
            done = found.end()
        if not parts:
            return scalar
        if None in parts:
            return Broken(scalar.span)
        return Scalar("".join(filter(None, parts)) + scalar.text[done:], scalar.span)

    def _whole(self, scalar: Scalar, name: str, depth: int) -> Node:
        value = self.variables.value(name, scalar.span, depth)
        if not isinstance(value, Scalar):
            return self._placed(value, Note(f"`{name}` is used here", scalar.span), depth)
        self.variables.budget.spend(scalar.span, characters=len(value.text))
        span = scalar.span.through(Note(f"`{name}` is set here", value.span))
        if scalar.plain:
            return replace(value, span=span)
        is_boolean = value.quoted_boolean or (value.plain and value.text.lower() in BOOLEAN_WORDS)
        return Scalar(value.text, span, quoted_boolean=is_boolean)

    def _part(self, scalar: Scalar, found: re.Match[str], depth: int) -> str | None:
        if found[1]:
            return found[0][1:]
        span = scalar.span.narrow(scalar.text, *found.span())
        value = self.variables.value(found[2], span, depth)
        if isinstance(value, Scalar):
            self.variables.budget.spend(span, characters=len(value.text))
            return value.text
        if not isinstance(value, Broken):
            message = f"`{found[2]}` is {describe(value)}, which cannot be part of a text"
            self.report.add(INVALID_VALUE, span, message, "use it as a whole value, or make it text")
        return None

    def _placed(self, node: Node, note: Note, depth: int) -> Node:
        """A copy of a value, for one more place where it is used."""
        _check_depth(node, depth)
        self.variables.budget.spend(note.span, 1, len(node.text) if isinstance(node, Scalar) else 0)
        span = node.span.through(note)
        if isinstance(node, Sequence):
            return Sequence([self._placed(item, note, depth + 1) for item in node.items], span)
        if isinstance(node, Mapping):
            entries = {
                name: Entry(replace(key, span=key.span.through(note)), self._placed(value, note, depth + 1))
                for name, (key, value) in node.entries.items()
            }
            return Mapping(entries, span)
        return replace(node, span=span)


def _check_depth(node: Node, depth: int) -> None:
    if depth > DEEPEST_NESTING:
        raise TooLarge(node.span, f"lists and maps nest more than {DEEPEST_NESTING} deep")
