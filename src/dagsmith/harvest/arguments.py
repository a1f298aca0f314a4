"""Merges the `__init__` methods of a class along its `**kwargs` chain."""

import ast
import json
from collections.abc import Collection, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from dagsmith.harvest.branches import last_name
from dagsmith.harvest.constants import NotConstantError, evaluate
from dagsmith.harvest.initializers import Initializer, Parameter, own_initializer
from dagsmith.harvest.narrowing import narrowed
from dagsmith.harvest.resolver import Ancestor, Resolver
from dagsmith.harvest.shapes import ANY, ShapeReader, shapes_of_default
from dagsmith.harvest.symbols import Class, Expression, External
from dagsmith.registry.signatures import Argument


class Accepted(Struct):
    """What a call to some `__init__` may pass."""

    arguments: dict[str, Argument] = field(default_factory=dict)
    open: bool = False
    positional: Sequence[str] = ()
    initializers: list[Initializer] = field(default_factory=list)  # all that run, bar the core ones
    handed_up: list[tuple[str, ast.expr]] = field(default_factory=list)  # a parent's argument, its value

    @property
    def discards_unknown_keys(self) -> bool:
        """It takes them only because some `__init__` never looks at its `**kwargs`."""
        keeping = [each for each in self.initializers if _keeps_unknown_keys(each)]
        return bool(keeping) and all(each.nodes and not any(map(each.is_kwargs, each.nodes)) for each in keeping)


class ArgumentMerger:
    def __init__(self, resolver: Resolver, core_bases: Collection[Class]) -> None:
        self._resolver = resolver
        self._core_bases = core_bases
        self._shapes = ShapeReader(resolver)
        self._initializers: dict[Class, Initializer | None] = {}
        self._declared: dict[Parameter, Argument] = {}

    def accepted_by(self, cls: Class) -> Accepted:
        return self._accepted(self._resolver.resolution_order(cls))

    def _accepted(self, order: Sequence[Ancestor]) -> Accepted:
        for position, cls in enumerate(order):
            if isinstance(cls, External):
                return self._past_unknown_base(order[position + 1 :])
            if cls not in self._initializers:
                self._initializers[cls] = own_initializer(self._resolver, cls)
            if initializer := self._initializers[cls]:
                return self._merge(cls, initializer, order[position + 1 :])
        return Accepted()

    def _past_unknown_base(self, rest: Sequence[Ancestor]) -> Accepted:
        """A base that can't be read may take any argument, and may supply any to those after it."""
        accepted = self._accepted(rest)
        arguments = {name: _supplied(each) for name, each in accepted.arguments.items()}
        return replace(accepted, arguments=arguments, open=True, positional=())

    def _merge(self, cls: Class, initializer: Initializer, rest: Sequence[Ancestor]) -> Accepted:
        is_core = cls in self._core_bases
        accepted = Accepted(positional=initializer.positional, initializers=[] if is_core else [initializer])
        inherited = self._inherit(cls, initializer, rest, accepted)
        own = {each.name: self._argument(each) for each in initializer.parameters}
        own |= {} if is_core else narrowed(self._resolver, cls, initializer, own)
        for key in initializer.read_keys:
            if key not in inherited and not key.startswith("_"):
                own.setdefault(key, Argument(key, ANY))
        merged = own | {name: each for name, each in inherited.items() if name not in own}
        accepted.arguments = dict(sorted(merged.items(), key=lambda item: item[1].core))
        # BaseOperator takes **kwargs only to refuse them.
        accepted.open = not is_core and (accepted.open or _keeps_unknown_keys(initializer))
        return accepted

    def _inherit(
        self, cls: Class, initializer: Initializer, rest: Sequence[Ancestor], accepted: Accepted
    ) -> dict[str, Argument]:
        """The parents' arguments that `**kwargs` can reach. Notes in `accepted` what the parents do."""
        inherited: dict[str, Argument] = {}
        supplied = initializer.supplied_keys | initializer.removed_keys
        for call in initializer.parent_calls:
            parent = self._accepted(self._order_for(cls, call, rest))
            passed = _passed_by(call, parent.positional)
            supplied |= passed.keys()
            accepted.initializers += parent.initializers
            accepted.handed_up += [*passed.items(), *parent.handed_up]
            if _forwards_kwargs(initializer, call):
                accepted.open |= parent.open
                taken = passed.keys() - initializer.removed_keys
                inherited |= {name: each for name, each in parent.arguments.items() if name not in taken}
        unsure = _supplies_unknown_keys(initializer)
        return {name: _supplied(each) if unsure or name in supplied else each for name, each in inherited.items()}

    def _order_for(self, cls: Class, call: ast.Call, rest: Sequence[Ancestor]) -> Sequence[Ancestor]:
        """The classes searched by `super().__init__`, `super(Class, self).__init__` or `Class.__init__`."""
        match call.func:
            case ast.Attribute(value=ast.Call(args=[named, _]) as receiver) if last_name(receiver) == "super":
                skipped = self._resolver.resolve(Expression(cls.module, named))
                return rest[rest.index(skipped) + 1 :] if skipped in rest else rest
            case ast.Attribute(value=ast.Name() | ast.Attribute() as named):
                parent = self._resolver.resolve(Expression(cls.module, named))
                return rest[rest.index(parent) :] if parent in rest else [External("")]
        return rest

    def _argument(self, parameter: Parameter) -> Argument:
        if parameter not in self._declared:
            self._declared[parameter] = self._describe(parameter)
        return self._declared[parameter]

    def _describe(self, parameter: Parameter) -> Argument:
        owner = parameter.owner
        default = self._default_of(parameter)
        if parameter.annotation:
            shapes = self._shapes.read(Expression(owner.module, parameter.annotation, owner))
        else:
            shapes = shapes_of_default(default and json.loads(default))
        is_core = owner in self._core_bases
        return Argument(parameter.name, shapes, parameter.default is None, default, core=is_core)

    def _default_of(self, parameter: Parameter) -> str | None:
        if parameter.default is None:
            return None
        default = Expression(parameter.owner.module, parameter.default, parameter.owner)
        try:
            return json.dumps(evaluate(self._resolver, default), allow_nan=False)
        except (NotConstantError, TypeError, ValueError):
            return None


def _supplied(argument: Argument) -> Argument:
    """The argument once a subclass may fill it in, which also makes its default unknown."""
    if argument.core and argument.required:  # the caller always names the task
        return argument
    return replace(argument, required=False, default=None)


def _passed_by(call: ast.Call, positional: Sequence[str]) -> dict[str, ast.expr]:
    values = [each for each in call.args if not isinstance(each, ast.Starred) and not _is_self(each)]
    named = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    return dict(zip(positional, values, strict=False)) | named


def _is_self(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and node.id == "self"


def _unpacked_in(call: ast.Call) -> list[ast.expr]:
    return [keyword.value for keyword in call.keywords if keyword.arg is None]


def _forwards_kwargs(initializer: Initializer, call: ast.Call) -> bool:
    """Any dict that is unpacked counts, since it may be a copy of `kwargs`."""
    return initializer.kwargs is not None and bool(_unpacked_in(call))


def _supplies_unknown_keys(initializer: Initializer) -> bool:
    unpacked = (each for call in initializer.parent_calls for each in _unpacked_in(call))
    return initializer.supplies_unknown_keys or not all(map(initializer.is_kwargs, unpacked))


def _keeps_unknown_keys(initializer: Initializer) -> bool:
    """Whether a key can stay here, and so never meet a parent that would refuse it."""
    if initializer.kwargs is None:
        return False
    unpacked = (each for call in initializer.parent_calls for each in _unpacked_in(call))
    return initializer.removes_unknown_keys or not any(map(initializer.is_kwargs, unpacked))
