"""What one class's own `__init__` declares, reads from `**kwargs` and hands to its parents."""

import ast
from collections.abc import Iterator

from msgspec import Struct, field

from dagsmith.harvest.branches import Version, last_name, live_nodes, live_statements
from dagsmith.harvest.resolver import Resolver
from dagsmith.harvest.symbols import Class, FunctionNode

_GENERATING_DECORATORS = ("dataclass", "define", "frozen", "mutable")
_FIELD_FUNCTIONS = ("field", "ib", "attrib")
_COMPUTED = ast.Call(ast.Name("factory"), [], [])  # stands for a default that is made at run time


class Parameter(Struct, frozen=True):
    name: str
    annotation: ast.expr | None
    default: ast.expr | None
    owner: Class
    keyword_only: bool = False  # known only of a generated `__init__`


class Initializer(Struct):
    parameters: list[Parameter]
    positional: list[str] = field(default_factory=list)
    variadic: str | None = None  # the name of its `*` parameter
    statements: list[ast.stmt] = field(default_factory=list)  # the outermost of its body
    nodes: list[ast.AST] = field(default_factory=list)  # everything in its body that can run
    kwargs: str | None = None  # the name of its `**` parameter
    parent_calls: list[ast.Call] = field(default_factory=list)
    read_keys: list[str] = field(default_factory=list)
    removed_keys: set[str] = field(default_factory=set)
    supplied_keys: set[str] = field(default_factory=set)
    removes_unknown_keys: bool = False
    supplies_unknown_keys: bool = False

    def is_kwargs(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id == self.kwargs

    def key_read_by(self, node: ast.AST) -> str | None:
        """The `k` of `kwargs["k"]`, `kwargs.get("k")`, `kwargs.pop("k")` or `"k" in kwargs`."""
        match node:
            case (
                ast.Subscript(value=source, slice=key, ctx=ast.Load() | ast.Del())
                | ast.Call(func=ast.Attribute(value=source, attr="get" | "pop"), args=[key, *_])
                | ast.Compare(left=key, ops=[ast.In() | ast.NotIn()], comparators=[source])
            ) if self.is_kwargs(source):
                return text_of(key)
        return None

    def keys_written_by(self, node: ast.AST) -> list[tuple[str | None, ast.expr]]:
        """The keys that a node puts in `kwargs`, None for an unknown one, each with its value."""
        match node:
            case (
                ast.Assign(targets=[ast.Subscript(value=target, slice=key)], value=value)
                | ast.Call(func=ast.Attribute(value=target, attr="setdefault"), args=[key, value])
            ) if self.is_kwargs(target):
                return [(text_of(key), value)]
            case ast.Call(func=ast.Attribute(value=target, attr="update")) if self.is_kwargs(target):
                named = [(keyword.arg, keyword.value) for keyword in node.keywords]
                return [*named, *((None, value) for value in node.args)]
            case ast.Assign(targets=[target], value=value) | ast.AugAssign(target=target, value=value):
                return [(None, value)] if self.is_kwargs(target) else []
        return []


def text_of(node: ast.expr | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def own_initializer(resolver: Resolver, cls: Class) -> Initializer | None:
    """None if the class inherits its `__init__`."""
    bindings = resolver.members(cls).get("__init__")
    if bindings and isinstance(function := bindings[-1].target, ast.FunctionDef):
        return _written(cls, function, resolver.version)
    if bindings:  # made by an expression, so it may take anything
        return Initializer([], kwargs="kwargs")
    if _has_generated_initializer(cls):
        owners = filter(_has_generated_initializer, reversed(resolver.lineage(cls)))
        fields = {each.name: each for owner in owners for each in _fields(owner, resolver.version)}
        positional = [name for name, each in fields.items() if not each.keyword_only]
        return Initializer(list(fields.values()), positional)
    return None


def _written(cls: Class, function: FunctionNode, version: Version) -> Initializer:
    declared = function.args
    positional = [*declared.posonlyargs, *declared.args]
    padding = [None] * (len(positional) - len(declared.defaults))
    defaults = [*padding, *declared.defaults, *declared.kw_defaults]
    pairs = list(zip([*positional, *declared.kwonlyargs], defaults, strict=True))[1:]
    initializer = Initializer(
        parameters=[Parameter(each.arg, each.annotation, default, cls) for each, default in pairs],
        positional=[each.arg for each in positional[1:]],
        variadic=declared.vararg.arg if declared.vararg else None,
        statements=function.body,
        nodes=[node for statement in function.body for node in live_nodes(statement, version)],
        kwargs=declared.kwarg.arg if declared.kwarg else None,
    )
    for node in initializer.nodes:
        _note_keys(initializer, node)
        _note_removal(initializer, node)
        if isinstance(node, ast.Call) and last_name(node.func) == "__init__":
            initializer.parent_calls.append(node)
    return initializer


def _note_keys(initializer: Initializer, node: ast.AST) -> None:
    if key := initializer.key_read_by(node):
        initializer.read_keys.append(key)
    for key, _ in initializer.keys_written_by(node):
        if key is None:
            initializer.supplies_unknown_keys = True
        else:
            initializer.supplied_keys.add(key)


def _note_removal(initializer: Initializer, node: ast.AST) -> None:
    match node:
        case (
            ast.Subscript(value=source, slice=key, ctx=ast.Del())
            | ast.Call(func=ast.Attribute(value=source, attr="pop"), args=[key, *_])
        ) if initializer.is_kwargs(source):
            if name := text_of(key):
                initializer.removed_keys.add(name)
            else:
                initializer.removes_unknown_keys = True
        case ast.Call(args=arguments, keywords=keywords):
            # A function that is handed the dict itself can take keys out of it.
            handed = [*arguments, *(keyword.value for keyword in keywords if keyword.arg)]
            initializer.removes_unknown_keys |= any(map(initializer.is_kwargs, handed))
        case ast.Name(ctx=ast.Store()) if initializer.is_kwargs(node):
            initializer.removes_unknown_keys = True


def _has_generated_initializer(cls: Class) -> bool:
    return any(
        last_name(decorator) in _GENERATING_DECORATORS and not _opts_out(decorator)
        for decorator in cls.node.decorator_list
    )


def _options(node: ast.expr | None) -> dict[str | None, ast.expr]:
    return {keyword.arg: keyword.value for keyword in node.keywords} if isinstance(node, ast.Call) else {}


def _opts_out(call: ast.expr) -> bool:
    option = _options(call).get("init")
    return isinstance(option, ast.Constant) and option.value is False


def _is_keyword_only(call: ast.expr | None) -> bool:
    option = _options(call).get("kw_only")
    return isinstance(option, ast.Constant) and option.value is True


def _fields(cls: Class, version: Version) -> Iterator[Parameter]:
    """The parameters that attrs or dataclasses make from a class body."""
    for statement in live_statements(cls.node.body, version):
        match statement:
            case ast.AnnAssign(target=ast.Name(id=name), annotation=annotation, value=value):
                by_name = any(map(_is_keyword_only, (value, *cls.node.decorator_list)))
                if last_name(annotation) in ("ClassVar", "KW_ONLY"):
                    continue
                if not isinstance(value, ast.Call) or last_name(value) not in _FIELD_FUNCTIONS:
                    yield Parameter(name, annotation, value, cls, by_name)
                elif not _opts_out(value):
                    alias = text_of(_options(value).get("alias")) or name.lstrip("_")
                    yield Parameter(alias, annotation, _field_default(cls, name, value), cls, by_name)


def _field_default(cls: Class, name: str, call: ast.Call) -> ast.expr | None:
    options = _options(call)
    methods = (each for each in cls.node.body if isinstance(each, ast.FunctionDef))
    decorators = {ast.unparse(decorator) for method in methods for decorator in method.decorator_list}
    if "factory" in options or "default_factory" in options or f"{name}.default" in decorators:
        return _COMPUTED
    return options.get("default")
