"""The names that a module or a class body binds."""

import ast
from collections.abc import Callable, Iterator, Sequence

from dagsmith.harvest.branches import Version, last_name, live_statements
from dagsmith.harvest.symbols import Binding, Import, Module

Bindings = dict[str, list[Binding]]


class Binder:
    def __init__(self, module: Module, version: Version, can_import: Callable[[Import], bool]) -> None:
        self._module = module
        self._version = version
        self._can_import = can_import

    def bind_module(self) -> None:
        self.bind(self._module.body, self._module.bindings)
        for statement in self._module.body:
            if isinstance(statement, ast.If) and last_name(statement.test) == "TYPE_CHECKING":
                self.bind(statement.body, self._module.typing_bindings)

    def bind(self, body: Sequence[ast.stmt], into: Bindings) -> None:
        for statement in live_statements(body, self._version):
            if isinstance(statement, ast.If):
                # Either may run; the first branch is bound last, so that it wins.
                self.bind([*statement.orelse, *statement.body], into)
            elif isinstance(statement, ast.Try):
                self.bind(self._branch_of(statement), into)
            elif isinstance(statement, ast.With):
                self.bind(statement.body, into)
            else:
                self._bind_simple(statement, into)

    def _branch_of(self, attempt: ast.Try) -> list[ast.stmt]:
        imports = [target for statement in attempt.body for _, target in self._imports(statement)]
        if not attempt.handlers or all(map(self._can_import, imports)):
            return [*attempt.body, *attempt.orelse]
        # A handler often only raises, and then the names that failed are still the best description.
        return [*attempt.body, *attempt.handlers[0].body]

    def _bind_simple(self, statement: ast.stmt, into: Bindings) -> None:
        line = statement.end_lineno or statement.lineno
        for name, target in self._imports(statement):
            if name == "*":
                self._module.star_imports.append(target.module)
            else:
                into.setdefault(name, []).append(Binding(line, target))
        if isinstance(statement, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            into.setdefault(statement.name, []).append(Binding(line, statement))
        for name, value in _assignments(statement):
            into.setdefault(name, []).append(Binding(line, value))

    def _imports(self, statement: ast.stmt) -> Iterator[tuple[str, Import]]:
        if isinstance(statement, ast.Import):
            for alias in statement.names:
                top = alias.name.partition(".")[0]
                yield alias.asname or top, Import(alias.name if alias.asname else top)
        elif isinstance(statement, ast.ImportFrom):
            source = self._module.absolute("." * statement.level + (statement.module or ""))
            for alias in statement.names:
                yield alias.asname or alias.name, Import(source, alias.name)


def _assignments(statement: ast.stmt) -> list[tuple[str, ast.expr]]:
    match statement:
        case ast.Assign(targets=targets, value=value):
            return [(target.id, value) for target in targets if isinstance(target, ast.Name)]
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
            return [(name, value)]
        case ast.AugAssign(target=ast.Name(id=name) as target, op=operator, value=value):
            return [(name, ast.copy_location(ast.BinOp(target, operator, value), statement))]
    return []


def lazy_imports(module: Module, name: str) -> Iterator[Import]:
    """Where Airflow's module-level `__getattr__` tables would look for a name, in order."""
    for table in ("_RENAME_MAP", "_IMPORT_MAP", "_MODULE_MAP", "__lazy_imports"):
        match table, literal_table(module, table).get(name):
            case "_RENAME_MAP", (str(new_module), str(old_module), str(old_name)):
                yield from (Import(new_module, name), Import(old_module, old_name))
            case "__lazy_imports", (str(source), str(attribute), *_):
                yield Import(module.absolute(source), attribute)
            case _, str() | tuple() as sources:
                for source in [sources] if isinstance(sources, str) else sources:
                    yield Import(module.absolute(source), "" if table == "_MODULE_MAP" else name)


def literal_table(module: Module, name: str) -> dict[str, object]:
    """The entries of a module-level dict that are written as literals."""
    table: dict[str, object] = {}
    for binding in module.bindings.get(name, []):
        if isinstance(binding.target, ast.Dict):
            for key, value in zip(binding.target.keys, binding.target.values, strict=True):
                if isinstance(key, ast.Constant) and isinstance(key.value, str):
                    table[key.value] = _literal(value)
    return table


def _literal(node: ast.expr) -> object:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return None
