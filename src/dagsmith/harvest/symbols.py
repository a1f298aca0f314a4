"""The things that a name in source code can stand for."""

import ast
from pathlib import Path

from msgspec import Struct, field

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef


class Import(Struct, frozen=True):
    module: str
    name: str = ""  # empty when the module itself is imported


class Binding(Struct, frozen=True):
    line: int  # where the statement that makes it ends
    target: Import | ast.ClassDef | FunctionNode | ast.expr


class Module(Struct, eq=False):
    name: str
    file: Path | None  # None for a namespace package
    body: list[ast.stmt] = field(default_factory=list)
    bindings: dict[str, list[Binding]] = field(default_factory=dict)
    typing_bindings: dict[str, list[Binding]] = field(default_factory=dict)  # under TYPE_CHECKING
    star_imports: list[str] = field(default_factory=list)

    @property
    def is_package(self) -> bool:
        return self.file is None or self.file.name == "__init__.py"

    def absolute(self, name: str) -> str:
        """The full name of a module that this one imports, perhaps with leading dots."""
        tail = name.lstrip(".")
        level = len(name) - len(tail)
        if not level:
            return name
        parts = self.name.split(".")
        kept = parts[: len(parts) - level + self.is_package]
        return ".".join([*kept, tail] if tail else kept)


class Class(Struct, frozen=True):
    module: Module
    node: ast.ClassDef
    name: str  # `Outer.Inner` if nested

    @property
    def path(self) -> str:
        return f"{self.module.name}.{self.name}"


class Function(Struct, frozen=True):
    module: Module
    node: FunctionNode


class Expression(Struct, frozen=True):
    """An expression, with the place where its names are looked up."""

    module: Module
    node: ast.expr
    owner: Class | None = None  # the class whose body holds it

    def at(self, node: ast.expr) -> "Expression":
        return Expression(self.module, node, self.owner)


class External(Struct, frozen=True):
    """Something whose source is not read: the standard library, or what isn't installed."""

    path: str


Symbol = Module | Class | Function | Expression | External
