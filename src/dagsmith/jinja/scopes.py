"""Finds which names a Jinja template sets itself, and which it needs from outside.

The scopes are those of Jinja's own compiler, which we run without writing any code. We add only the order of events:
a name counts as set where some way through the template has set it. In
`{% if a %}{% set x = 1 %}{% endif %}{{ x }}` it is set, and in `{% for x in a %}{% endfor %}{{ x }}` it is not.
"""

from enum import Enum, auto
from typing import Any

from jinja2 import Environment, nodes
from jinja2.compiler import CodeGenerator, Frame, MacroRef
from jinja2.idtracking import VAR_LOAD_PARAMETER, VAR_LOAD_RESOLVE, VAR_LOAD_UNDEFINED, Symbols
from msgspec import Struct

from dagsmith.jinja.tags import include_of


class Origin(Enum):
    TEMPLATE = auto()
    OUTSIDE = auto()  # the run's context, the DAG's macros, or a template that includes this one
    SET_LATER = auto()  # by an enclosing scope, which hides the value from outside even before that


class IncludedFile(Struct, frozen=True):
    names: tuple[str, ...]  # the first that exists is used
    passed: set[str] | None  # the template's own names that the file sees; None if it does not even see the context
    is_parent: bool = False  # the tag is `extends`


class Scopes(CodeGenerator):
    """Raises `jinja2.TemplateSyntaxError` for a tree that Jinja parses but cannot compile."""

    def __init__(self, tree: nodes.Template, environment: Environment) -> None:
        super().__init__(environment, None, None, optimized=False)
        self.origins: dict[int, Origin] = {}  # by the `id` of each node that reads a name
        self.assigned: set[str] = set()  # in any scope
        self.files: list[IncludedFile] = []
        self._stored: set[tuple[Symbols, str]] = set()  # so far
        self._top_level: set[str] = set()
        self._around_blocks: dict[str | None, set[str]] = {}
        self._macro_level = -1  # of the scope that defines the macro that we are in
        self._in_loop = False
        self.visit_Template(tree)

    def _origin(self, name: str, frame: Frame) -> Origin:
        scope: Symbols | None = frame.symbols
        while scope:
            how = scope.loads[scope.refs[name]][0] if name in scope.refs else None
            # A macro can be called after any `set` of the scopes around it.
            is_set_for_macro = scope.level <= self._macro_level and name in scope.stores
            if how == VAR_LOAD_PARAMETER or (scope, name) in self._stored or is_set_for_macro:
                return Origin.TEMPLATE
            if how == VAR_LOAD_UNDEFINED:
                return Origin.SET_LATER
            scope = None if how == VAR_LOAD_RESOLVE else scope.parent
        return Origin.TEMPLATE if name in self._around(frame) else Origin.OUTSIDE

    def _around(self, frame: Frame) -> set[str]:
        """Return the names that a `{% block %}` gets from the rest of the template."""
        return self._top_level | self._around_blocks.get(frame.block, set()) if frame.block else set()

    def _set_names(self, frame: Frame) -> set[str]:
        own = {name for name in frame.symbols.dump_stores() if self._origin(name, frame) is Origin.TEMPLATE}
        return own | self._around(frame)

    def _read(self, expression: nodes.Node, frame: Frame) -> None:
        for each in (expression, *expression.find_all((nodes.Name, nodes.NSRef))):
            if isinstance(each, nodes.NSRef) or (isinstance(each, nodes.Name) and each.ctx == "load"):
                self.origins[id(each)] = self._origin(each.name, frame)

    def _store(self, frame: Frame, *names: str) -> None:
        self._stored.update((frame.symbols, name) for name in names)

    def _assign(self, target: nodes.Node, frame: Frame) -> None:
        self._read(target, frame)
        self._store(frame, *(each.name for each in (target, *target.find_all(nodes.Name)) if type(each) is nodes.Name))

    # Expressions are only read. The compiler would compute constant ones, such as `9 ** 9 ** 9`, and refuse the
    # DAG's own filters.

    def write(self, x: str) -> None:
        pass

    def pull_dependencies(self, nodes: Any) -> None:
        pass

    def visit(self, node: nodes.Node, *args: Any, **keywords: Any) -> None:
        if isinstance(node, nodes.Expr | nodes.Output):
            self._read(node, *args)
        else:
            super().visit(node, *args, **keywords)

    def visit_Call(self, node: nodes.Expr, frame: Frame, forward_caller: bool = False) -> None:
        self._read(node, frame)

    visit_Filter = visit_Call

    def visit_EvalContextModifier(self, node: nodes.EvalContextModifier, frame: Frame) -> None:
        for option in node.options:
            self._read(option, frame)

    # The tags that set names.

    def enter_frame(self, frame: Frame) -> None:
        self.assigned |= frame.symbols.stores
        if frame.rootlevel:
            self._top_level = frame.symbols.stores

    def visit_Assign(self, node: nodes.Assign, frame: Frame) -> None:
        self._read(node.node, frame)
        self._assign(node.target, frame)

    def visit_AssignBlock(self, node: nodes.AssignBlock, frame: Frame) -> None:
        super().visit_AssignBlock(node, frame)
        self._assign(node.target, frame)

    def visit_If(self, node: nodes.If, frame: Frame) -> None:
        before, after = self._stored, set()
        inside = frame.soft()
        inside.symbols = frame.symbols  # not a copy, since `_stored` tells scopes apart by identity
        for branch in (node, *node.elif_):
            self._read(branch.test, frame)
        for body in (node.body, *(branch.body for branch in node.elif_), node.else_):
            self._stored = set(before)
            self.blockvisit(body, inside)
            after |= self._stored
        self._stored = after

    def macro_body(self, node: nodes.Macro | nodes.CallBlock, frame: Frame) -> tuple[Frame, MacroRef]:
        outer = self._macro_level, self._in_loop
        self._in_loop = False
        if isinstance(node, nodes.Macro):
            self._store(frame, node.name)
            self._macro_level = frame.symbols.level
        body = super().macro_body(node, frame)
        self._macro_level, self._in_loop = outer
        return body

    # The tags that pass names on.

    def visit_Block(self, node: nodes.Block, frame: Frame) -> None:
        self._around_blocks[node.name] = self._set_names(frame) if node.scoped else self._around(frame)

    def visit_Include(self, node: nodes.Include | nodes.Import | nodes.FromImport, frame: Frame) -> None:
        self._read(node, frame)
        self.files.append(IncludedFile(include_of(node).names, self._set_names(frame) if node.with_context else None))

    def visit_Import(self, node: nodes.Import, frame: Frame) -> None:
        self.visit_Include(node, frame)
        self._store(frame, node.target)

    def visit_FromImport(self, node: nodes.FromImport, frame: Frame) -> None:
        self.visit_Include(node, frame)
        self._store(frame, *(name if isinstance(name, str) else name[1] for name in node.names))

    def visit_Extends(self, node: nodes.Extends, frame: Frame) -> None:
        super().visit_Extends(node, frame)
        self.files.append(IncludedFile(include_of(node).names, self._top_level, is_parent=True))

    # Jinja leaves a `break` outside a loop for Python to refuse.

    def blockvisit(self, nodes: Any, frame: Frame) -> None:
        outer = self._in_loop
        self._in_loop |= frame.loop_frame
        super().blockvisit(nodes, frame)
        self._in_loop = outer

    def visit_Break(self, node: nodes.Break | nodes.Continue, frame: Frame) -> None:
        if not self._in_loop:
            self.fail(f"`{{% {type(node).__name__.lower()} %}}` is outside a loop", node.lineno)

    visit_Continue = visit_Break
