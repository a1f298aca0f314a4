"""Whether a class is one to use: not deprecated, and not merely a base."""

import ast
import re
from collections.abc import Collection, Iterator

from dagsmith.harvest.branches import last_name, live_statements
from dagsmith.harvest.initializers import text_of
from dagsmith.harvest.resolver import Resolver
from dagsmith.harvest.symbols import Class, Function
from dagsmith.registry.signatures import ClassKind

_CLASS_NAME = re.compile(r"\b[A-Z]\w*(?:Operator|Sensor|Notifier)\w*")
_DEPRECATION_CATEGORY = re.compile(r"Deprecat|RemovedIn")
_ENTRY_POINTS = {"operator": ("execute", "aexecute"), "sensor": ("poke", "execute")}


def successor_of(resolver: Resolver, cls: Class) -> str | None:
    """None if the class is current; else the name of the class to use, or "" if none is given."""
    notice = next(_deprecation_notices(resolver, cls), None)
    if notice is None:
        return None
    stated = [each.value for each in getattr(notice, "keywords", []) if each.arg == "use_instead"]
    texts = (text_of(node) for part in stated or [notice] for node in ast.walk(part) if isinstance(node, ast.expr))
    names = _CLASS_NAME.findall(" ".join(filter(None, texts)))
    return next((name for name in names if name != cls.name), "")


def _deprecation_notices(resolver: Resolver, cls: Class) -> Iterator[ast.expr]:
    decorators, statements = list(cls.node.decorator_list), list(cls.module.body)
    initializer = resolver.member(cls, "__init__")
    if isinstance(initializer, Function) and resolver.definer(cls, "__init__") == cls:
        decorators += initializer.node.decorator_list
        statements = initializer.node.body + statements
    yield from (decorator for decorator in decorators if last_name(decorator) == "deprecated")
    for statement in live_statements(statements, resolver.version):
        match statement:
            case ast.Expr(value=ast.Call(args=arguments, keywords=keywords) as call):
                named = map(last_name, [*arguments, *(keyword.value for keyword in keywords)])
                if last_name(call) == "warn" and any(map(_DEPRECATION_CATEGORY.search, named)):
                    yield call


def is_abstract(resolver: Resolver, cls: Class, kind: ClassKind, framework: Collection[Class]) -> bool:
    """`framework` holds Airflow's own bases, whose `execute` and `poke` do no work."""
    lineage = resolver.lineage(cls)
    if kind in ("util", "model") or resolver.has_unread_base(cls):
        return False  # a base that can't be read may implement anything
    definitions = {
        name: bindings[-1].target for each in reversed(lineage) for name, bindings in resolver.members(each).items()
    }
    lacks = missing_entry_point(resolver, cls, kind, framework)
    return bool(lacks) or any(map(_is_abstract_method, definitions.values()))


def missing_entry_point(resolver: Resolver, cls: Class, kind: ClassKind, framework: Collection[Class]) -> str:
    """The method that the class would have to define to do any work; empty if it has one, or may have."""
    if kind not in _ENTRY_POINTS or resolver.has_unread_base(cls):
        return ""
    definers = (resolver.definer(cls, name) for name in _ENTRY_POINTS[kind])
    return _ENTRY_POINTS[kind][0] if all(each is None or each in framework for each in definers) else ""


def _is_abstract_method(definition: object) -> bool:
    is_method = isinstance(definition, ast.FunctionDef | ast.AsyncFunctionDef)
    return is_method and "abstractmethod" in map(last_name, getattr(definition, "decorator_list", []))
