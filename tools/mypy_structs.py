"""A plugin for mypy, which by itself lets msgspec's `replace` take any keyword."""

from collections.abc import Callable

from mypy.nodes import Var
from mypy.plugin import FunctionContext, Plugin
from mypy.types import Instance, Type, flatten_nested_unions, get_proper_types


def _check_keywords(call: FunctionContext) -> Type:
    for struct in get_proper_types(flatten_nested_unions(call.arg_types[0])):
        for name in filter(None, call.arg_names[1]):
            if isinstance(struct, Instance) and not _has_field(struct, name):
                call.api.fail(f'"{struct.type.name}" has no field "{name}"', call.context)
    return call.default_return_type


def _has_field(struct: Instance, name: str) -> bool:
    member = struct.type.get(name)
    return member is not None and isinstance(member.node, Var) and not member.node.is_classvar


class Structs(Plugin):
    def get_function_hook(self, fullname: str) -> Callable[[FunctionContext], Type] | None:
        return _check_keywords if fullname == "msgspec.structs.replace" else None


def plugin(_version: str) -> type[Plugin]:
    return Structs
