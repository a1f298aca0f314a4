"""What a task's function says of itself, if its source is among the files."""

import ast
from collections.abc import Iterator

from dagsmith.importers.dag_factory.document import TAG, child, entries_of, text_of
from dagsmith.importers.dag_factory.reading import Entries, Reading
from dagsmith.importers.findings import CHECK

_KEYS = ("python_callable", "python_callable_name", "python_callable_file")


def function_of(entries: Entries, reading: Reading) -> ast.FunctionDef | None:
    direct, name, file = (entries[key].value if key in entries else None for key in _KEYS)
    path = text_of(direct) or text_of(child(direct, TAG)).partition(":")[2]
    found = reading.places.definition(text_of(name) if text_of(file) else path, text_of(file))
    return found if isinstance(found, ast.FunctionDef) else None


def report_lost_context(entries: Entries, reading: Reading) -> None:
    """Templates are rewritten for Airflow 3, but the user's code is not."""
    target = reading.registry.target
    if reading.airflow == target.major or (function := function_of(entries, reading)) is None:
        return
    if "op_args" in entries:
        return  # they may fill any parameter
    holders = (entries[key].value for key in ("op_kwargs", "partial", "expand") if key in entries)
    given = {*entries, *(name for each in holders for name in entries_of(each))}
    key = next(entries[each].key for each in _KEYS if each in entries)
    for name in dict.fromkeys(_names_read(function)):
        if name in target.context.absent and name not in given:
            instead = target.context.absent[name]
            message = f"`{function.name}` reads `{name}`, which {target} does not pass"
            advice = "change the function" + (f"; a template would say `{instead}`" if instead else "")
            reading.report.add(CHECK, key.span, message, advice)


def _names_read(function: ast.FunctionDef) -> Iterator[str]:
    """Its parameters, and the keys that it looks up in its `**context`."""
    yield from (each.arg for each in (*function.args.args, *function.args.kwonlyargs))
    context = function.args.kwarg and function.args.kwarg.arg
    for node in ast.walk(function):
        match node:
            case ast.Subscript(ast.Name(holder), ast.Constant(str(key))) | ast.Call(
                ast.Attribute(ast.Name(holder), "get"), [ast.Constant(str(key)), *_]
            ) if holder == context:
                yield key
