"""Which branches of the source run under one Airflow version."""

import ast
import re
from collections.abc import Iterator, Sequence

Version = tuple[int, ...]

_VERSION_FLAG = re.compile(r"AIRFLOW_V_(\d+(?:_\d+)*)_PLUS")


def parse_version(text: str) -> Version:
    return tuple(int(number) for number in re.findall(r"\d+", text)[:3])


def last_name(node: ast.AST) -> str:
    """The `c` of `c`, `a.b.c`, `a.c(...)` or `c[...]`."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Call(func=inner) | ast.Subscript(value=inner):
            return last_name(inner)
    return ""


def decide(test: ast.expr, version: Version) -> bool | None:
    """The value of a condition at run time, or None if the source doesn't tell."""
    match test:
        case ast.Name() | ast.Attribute():
            if flag := _VERSION_FLAG.fullmatch(last_name(test)):
                return version >= parse_version(flag[1])
            return False if last_name(test) == "TYPE_CHECKING" else None
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            value = decide(operand, version)
            return None if value is None else not value
        case ast.BoolOp(op=operator, values=operands):
            decisive = isinstance(operator, ast.Or)
            values = {decide(operand, version) for operand in operands}
            if decisive in values:
                return decisive
            return None if None in values else not decisive
    return None


def live_statements(body: Sequence[ast.stmt], version: Version) -> Iterator[ast.stmt]:
    """The statements of a block, with each decidable `if` replaced by the branch that runs."""
    for statement in body:
        if isinstance(statement, ast.If) and (taken := decide(statement.test, version)) is not None:
            yield from live_statements(statement.body if taken else statement.orelse, version)
        else:
            yield statement


def live_nodes(node: ast.AST, version: Version) -> Iterator[ast.AST]:
    """Like `ast.walk`, but in source order and without the branches that never run."""
    if isinstance(node, ast.If) and decide(node.test, version) is not None:
        children: Iterator[ast.AST] = live_statements([node], version)
    else:
        yield node
        children = ast.iter_child_nodes(node)
    for child in children:
        yield from live_nodes(child, version)
