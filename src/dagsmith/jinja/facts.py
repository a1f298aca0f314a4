"""What a Jinja template names: values, filters, tests, other tasks and other files. Nothing is evaluated.

This module imports jinja2, which is slow, so import it only once there is a template to read.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.lexer import Token, TokenStream
from jinja2.parser import Parser
from msgspec import Struct, field
from msgspec.structs import replace

from dagsmith.jinja.environment import ANY_DAG, Settings, environment_for
from dagsmith.jinja.scopes import IncludedFile, Origin, Scopes
from dagsmith.jinja.tags import skeleton
from dagsmith.model.dag import JinjaTemplate
from dagsmith.registry.members import OWNERS
from dagsmith.syntax.limits import DEEPEST_JINJA, DEEPEST_JINJA_LOOPS

# The filters that take the name of a filter or a test, with the position of that argument.
_NAMES_ANOTHER = {"map": 0, "select": 0, "reject": 0, "selectattr": 1, "rejectattr": 1}
_ALLOW_UNDEFINED = ("default", "d", "defined", "undefined")


class Use(Struct, frozen=True):
    """A name with the attributes and constant keys that follow it, as in `params.region`."""

    path: tuple[str, ...]
    line: int
    by_key: bool = False  # the first step is `['key']`, not `.key`
    called: bool = False
    printed: bool = False  # it is the whole of a `{{ }}`
    arguments: tuple[int, tuple[str, ...]] | None = None  # of the call: how many by position, and which by name
    filter: str = ""  # the filter or test that is applied to it
    fallback: bool = False  # on the right of an `or`
    conditional: bool = False  # in a branch, a loop or a macro's default, so perhaps never evaluated
    macro: str = ""  # the outermost macro that holds it
    set_later: bool = False  # undefined here whatever the context holds; see `Origin.SET_LATER`
    number: int | None = None  # which of the template's `name` tokens it starts at


class Named(NamedTuple):
    name: str
    line: int


class Facts(Struct):
    error: Named | None = None  # Jinja's message
    has_statements: bool = False
    is_plain: bool = True  # evaluating it would show nothing that its names do not
    uses: list[Use] = field(default_factory=list)  # of names that the template has not set at that point
    own_uses: list[Use] = field(default_factory=list)  # of the others
    assigned: set[str] = field(default_factory=set)  # in any scope
    files: list[IncludedFile] = field(default_factory=list)
    guarded: set[tuple[str, ...]] = field(default_factory=set)  # paths that the template allows to be absent
    tested: set[tuple[str, ...]] = field(default_factory=set)  # paths that some condition looks at
    filters: list[Named] = field(default_factory=list)
    tests: list[Named] = field(default_factory=list)
    pulls: list[Named] = field(default_factory=list)  # tasks of the same run whose XCom it reads
    pulls_of_no_task: list[int] = field(default_factory=list)  # the lines of the pulls that name no task


@lru_cache(maxsize=4096)
def facts_of(text: str, settings: Settings = ANY_DAG) -> Facts:
    # Many templates differ only in their fixed text. Nothing depends on that, except the offset in an error message.
    facts = _parsed_facts(skeleton(text), settings)
    return _parsed_facts(text, settings) if facts.error else facts


@lru_cache(maxsize=4096)
def _parsed_facts(text: str, settings: Settings) -> Facts:
    facts = Facts()
    try:
        parser = _Parser(environment_for(text, settings), text)
        tree = parser.parse()
        uses = list(_visit(tree, None, _Place(), facts))
        # Only a statement can set a name or open a file, and most templates have none.
        has_statements = not all(isinstance(each, nodes.Output) for each in tree.body)
        scopes = Scopes(tree, parser.environment) if has_statements else None
    except TemplateSyntaxError as problem:
        return Facts(Named(problem.message or "invalid syntax", problem.lineno))
    except (RecursionError, ValueError):
        return Facts(Named("it is nested too deeply, or holds a number that is too long", 1))
    for name, use in uses:
        origin = scopes.origins.get(id(name), Origin.TEMPLATE) if scopes else Origin.OUTSIDE
        found = facts.own_uses if origin is Origin.TEMPLATE else facts.uses
        found.append(replace(use, set_later=origin is Origin.SET_LATER, number=parser.numbers.get(id(name))))
    facts.has_statements = has_statements
    facts.is_plain = not has_statements and all(
        _is_plain(part) for each in tree.body for part in each.iter_child_nodes()
    )
    if scopes:
        facts.assigned, facts.files = scopes.assigned, scopes.files
    return facts


def _is_plain(node: nodes.Node) -> bool:
    """Return True for fixed text, a name, a member that a table lists, and what only a run knows."""
    if isinstance(node, nodes.TemplateData | nodes.Const | nodes.Name):
        return True
    if isinstance(node, nodes.Call):
        given = (each.value if isinstance(each, nodes.Keyword) else each for each in node.iter_child_nodes(("node",)))
        return _path(node.node)[1:] == ("xcom_pull",) and all(isinstance(each, nodes.Const) for each in given)
    path = _path(node)
    return bool(path) and (path[0] in ("var", "conn") or (len(path) == 2 and path[0] in ("params", *OWNERS)))


class _Parser(Parser):
    """Notes which token each name came from. Jinja's nodes know only their line."""

    def __init__(self, environment: Environment, source: str) -> None:
        super().__init__(environment, "")
        self.numbers: dict[int, int] = {}  # by the `id` of the node
        self._names: list[Token] = []
        self.stream = TokenStream(self._tokens(source), None, None)

    def _tokens(self, source: str) -> Iterator[Token]:
        for token in self.environment.lexer.wrap(self.environment.lex(source)):
            if token.type == "name":
                self._names.append(token)
            yield token

    def parse_primary(self, *args: Any, **options: Any) -> nodes.Expr:
        token, number = self.stream.current, len(self._names) - 1
        while token.type == "name" and self._names[number] is not token:  # the parser has looked ahead
            number -= 1
        node = super().parse_primary(*args, **options)
        if token.type == "name":
            self.numbers[id(node)] = number
        return node


class _Place(Struct, frozen=True):
    """Where in the tree a node is."""

    depth: int = 0
    loops: int = 0
    fallback: bool = False
    conditional: bool = False
    macro: str = ""


def _visit(node: nodes.Node, parent: nodes.Node | None, at: _Place, facts: Facts) -> Iterator[tuple[nodes.Node, Use]]:
    """Yield each use with the node of its first name, and note the other facts."""
    if isinstance(node, nodes.TemplateData):
        return
    if path := _path(node):
        yield _use(node, path, parent, at)
        return
    _note(node, facts)
    # Past these limits a template parses, but the Python that Jinja makes of it may not compile.
    depth, loops = at.depth + 1, at.loops + isinstance(node, nodes.For)
    if loops > DEEPEST_JINJA_LOOPS:
        raise TemplateSyntaxError(f"its loops nest more than {DEEPEST_JINJA_LOOPS} deep", node.lineno)
    if depth > DEEPEST_JINJA:
        raise TemplateSyntaxError(f"it nests more than {DEEPEST_JINJA} deep", node.lineno or 1)
    macro = at.macro or (node.name if isinstance(node, nodes.Macro) else "")
    for child in node.iter_child_nodes():
        fallback = at.fallback or (isinstance(node, nodes.Or) and child is node.right)
        conditional = at.conditional or _may_skip(node, child)
        yield from _visit(child, node, _Place(depth, loops, fallback, conditional, macro), facts)


def _may_skip(node: nodes.Node, child: nodes.Node) -> bool:
    match node:
        case nodes.If(test=first) | nodes.CondExpr(test=first) | nodes.For(iter=first):
            return child is not first
        case nodes.Or(left=first) | nodes.And(left=first):
            return child is not first
    return isinstance(node, nodes.Macro) and isinstance(child, nodes.Expr)


def _path(node: nodes.Node | None) -> tuple[str, ...]:
    """Return `("params", "a", "b")` for `params.a['b']`, and `()` for anything that is not such a path."""
    steps: list[str] = []
    while isinstance(node, nodes.Getattr | nodes.Getitem):
        if (step := node.attr if isinstance(node, nodes.Getattr) else _text(node.arg)) is None:
            return ()
        steps.append(step)
        node = node.node
    if isinstance(node, nodes.NSRef) or (isinstance(node, nodes.Name) and node.ctx == "load"):
        return (node.name, *reversed(steps))
    return ()


def _use(node: nodes.Node, path: tuple[str, ...], parent: nodes.Node | None, at: _Place) -> tuple[nodes.Node, Use]:
    name, by_key = node, False
    while isinstance(name, nodes.Getattr | nodes.Getitem):
        name, by_key = name.node, isinstance(name, nodes.Getitem)
    use = Use(path, name.lineno, by_key, fallback=at.fallback, conditional=at.conditional, macro=at.macro)
    if isinstance(parent, nodes.Call) and parent.node is node:
        written = (len(parent.args), tuple(keyword.key for keyword in parent.kwargs))
        use = replace(use, called=True, arguments=None if parent.dyn_args or parent.dyn_kwargs else written)
    elif isinstance(parent, nodes.Filter | nodes.Test) and parent.node is node:
        use = replace(use, filter=parent.name)
    elif isinstance(parent, nodes.Output):
        use = replace(use, printed=True)
    return name, use


def _text(node: nodes.Node | None) -> str | None:
    return node.value if isinstance(node, nodes.Const) and isinstance(node.value, str) else None


def _note(node: nodes.Node, facts: Facts) -> None:
    if isinstance(node, nodes.If | nodes.CondExpr):
        facts.tested.update(filter(None, map(_path, (node.test, *node.test.find_all(nodes.Expr)))))
    elif isinstance(node, nodes.FromImport):  # a macro that is imported under another name is surely used
        facts.own_uses += [Use(name[:1], node.lineno) for name in node.names if isinstance(name, tuple)]
    elif isinstance(node, nodes.Filter | nodes.Test):
        (facts.filters if isinstance(node, nodes.Filter) else facts.tests).append(Named(node.name, node.lineno))
        for argument in node.args[_NAMES_ANOTHER[node.name] :][:1] if node.name in _NAMES_ANOTHER else ():
            if name := _text(argument):
                (facts.filters if node.name == "map" else facts.tests).append(Named(name, argument.lineno))
        if node.name in _ALLOW_UNDEFINED and (path := _path(node.node)):
            facts.guarded.add(path)
    elif isinstance(node, nodes.Compare) and node.ops[0].op in ("in", "notin"):
        if (key := _text(node.expr)) and (path := _path(node.ops[0].expr)):
            facts.guarded.add((*path, key))
    elif isinstance(node, nodes.Call) and (callee := _path(node.node)):
        if callee[-1] == "get" and node.args and (key := _text(node.args[0])):
            facts.guarded.add((*callee[:-1], key))
        elif callee in (("ti", "xcom_pull"), ("task_instance", "xcom_pull")):
            _note_pull(node, facts)


def _note_pull(call: nodes.Call, facts: Facts) -> None:
    given = dict(zip(("task_ids", "dag_id", "key", "include_prior_dates"), call.args, strict=False))
    given |= {keyword.key: keyword.value for keyword in call.kwargs}
    ids, is_spelt_out = given.get("task_ids"), not (call.dyn_args or call.dyn_kwargs)
    names_no_task = ids is None or (isinstance(ids, nodes.Const) and ids.value is None)
    # With `include_prior_dates`, a task can mean its own XCom of an earlier run.
    if names_no_task and is_spelt_out and _is_off(given.get("include_prior_dates")):
        facts.pulls_of_no_task.append(call.node.lineno)
    if all(_is_off(given.get(name)) for name in ("dag_id", "run_id", "include_prior_dates")):
        for each in ids.items if isinstance(ids, nodes.List | nodes.Tuple) else [ids]:
            if each and (name := _text(each)):
                facts.pulls.append(Named(name, each.lineno))


def _is_off(argument: nodes.Node | None) -> bool:
    return argument is None or (isinstance(argument, nodes.Const) and not argument.value)


class Inherited(Struct):
    """What a file gets from the Jinja templates that include, import or extend it."""

    names: set[str]
    has_context: bool  # false for a file that is only imported, without `with context`


def inherited_by(templates: Sequence[JinjaTemplate], facts: Sequence[Facts]) -> list[Inherited]:
    """Return what each Jinja template of one task inherits. A file that is included twice gets the names of both."""
    links = [link for at, each in enumerate(facts) for file in each.files for link in _links(at, file, templates)]
    included = {target for _, target, _ in links}
    found = [Inherited(set(), at not in included) for at in range(len(templates))]
    changed = bool(links)
    while changed:
        before = [(len(each.names), each.has_context) for each in found]
        for source, target, file in links:
            if file.passed is not None:
                found[target].names |= found[source].names | file.passed
                found[target].has_context |= found[source].has_context
            if file.is_parent:  # the child's blocks run inside the parent
                found[source].names |= facts[target].assigned | (found[target].names - facts[source].assigned)
        changed = before != [(len(each.names), each.has_context) for each in found]
    return found


def _links(source: int, file: IncludedFile, templates: Sequence[JinjaTemplate]) -> list[tuple[int, int, IncludedFile]]:
    """Find the templates that a tag names, by the ending of their paths."""
    endings = tuple("/" + re.sub(r"^(\.\./)+", "", posixpath.normpath(name)) for name in file.names)
    paths = {at: str(each.span.file.path) for at, each in enumerate(templates) if each.in_file and at != source}
    targets = {at: path for at, path in paths.items() if f"/{path}".endswith(endings)}
    if len(set(targets.values())) > 1:  # we cannot tell which is meant, so none is denied the context
        file = replace(file, passed=file.passed or set())
    return [(source, target, file) for target in targets]


def macros_in_use(facts: Sequence[Facts]) -> set[str]:
    """Return a set that holds each macro that these templates may call, and `""` for the code outside any macro."""
    uses = [use for each in facts for use in (*each.uses, *each.own_uses)]
    found = {""}
    while more := {name for use in uses if use.macro in found for name in use.path[:2]} - found:
        found |= more
    return found
