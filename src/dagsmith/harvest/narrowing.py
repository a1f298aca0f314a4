"""Types that are narrower than their annotations: by what `__init__` does, or by what the tool needs."""

import ast
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from dagsmith.harvest.initializers import Initializer, text_of
from dagsmith.harvest.resolver import Resolver
from dagsmith.harvest.shapes import ShapeReader
from dagsmith.harvest.symbols import Class, Expression
from dagsmith.registry.signatures import Argument, Shape

# Annotated as lists or maps of anything, and handed to a command line or an API that takes only text.
_TEXT_ITEMS = {
    "SparkSubmitOperator": ("application_args", "env_vars"),
    "KubernetesPodOperator": ("labels", "annotations", "node_selector"),
    "SSHOperator": ("environment",),
}


def with_text_items(argument: Argument, lineage: Collection[Class]) -> Argument:
    if not any(argument.name in _TEXT_ITEMS.get(each.name, ()) for each in lineage):
        return argument
    shapes = (
        replace(each, items=(Shape("str"),)) if each.kind in ("list", "dict") else each for each in argument.shapes
    )
    return replace(argument, shapes=tuple(shapes))


def narrowed(resolver: Resolver, cls: Class, initializer: Initializer, own: dict[str, Argument]) -> dict[str, Argument]:
    """The text arguments that `__init__` holds to a closed set. Where it only may, the enum joins the text."""
    texts = {name for name, each in own.items() if any(shape.kind in ("str", "any") for shape in each.shapes)}
    changed = {}
    closed = dict(filter(None, map(_refused_unless_among, initializer.statements)))
    always = [each.value for each in initializer.statements if isinstance(each, ast.Assign | ast.AnnAssign)]
    for name, call, enum in _enum_calls(resolver, cls, initializer, texts):
        if call in always and enum.values:
            closed[name] = enum.values
        elif enum not in own[name].shapes:
            changed[name] = replace(own[name], shapes=(*own[name].shapes, enum))
    for name in texts.intersection(closed):
        others = (each for each in own[name].shapes if each.kind not in ("str", "any", "enum", "choice"))
        changed[name] = replace(own[name], shapes=(Shape("choice", choices=closed[name]), *others))
    return {name: each for name, each in changed.items() if not _is_reassigned(name, initializer)}


def _is_reassigned(name: str, initializer: Initializer) -> bool:
    names = (each for each in initializer.nodes if isinstance(each, ast.Name))
    return any(each.id == name and isinstance(each.ctx, ast.Store) for each in names)


def _refused_unless_among(statement: ast.stmt) -> tuple[str, tuple[str, ...]] | None:
    """Of `if name not in ("a", "b"): raise`, the name and the words."""
    match statement:
        case ast.If(
            test=ast.Compare(
                left=ast.Name(id=name),
                ops=[ast.NotIn()],
                comparators=[ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items)],
            ),
            body=[ast.Raise()],
        ) if all(map(text_of, items)):
            return name, tuple(filter(None, map(text_of, items)))
    return None


def _enum_calls(
    resolver: Resolver, cls: Class, initializer: Initializer, names: Collection[str]
) -> Iterator[tuple[str, ast.Call, Shape]]:
    for node in initializer.nodes:
        match node:
            case ast.Call(func=ast.Name(id=called), args=[ast.Name(id=name)]) if name in names and called[0].isupper():
                callee = Expression(cls.module, node.func)
                found = resolver.resolve(callee)
                # With `_missing_`, an enum may take any text.
                if isinstance(found, Class) and resolver.is_enum(found) and not resolver.definer(found, "_missing_"):
                    yield name, node, ShapeReader(resolver).read(callee)[0]
