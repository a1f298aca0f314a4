"""The statement that makes one task."""

from dagsmith.emit.expressions import Expressions
from dagsmith.model.dag import Expansion, Role, Task
from dagsmith.model.values import Entries, Items, Text, Value, is_given

INDENT = "    "
_ROLES = {
    Role.WORK: "",
    Role.SETUP: ".as_setup()",
    Role.TEARDOWN: ".as_teardown()",
    Role.DECISIVE_TEARDOWN: ".as_teardown(on_failure_fail_dagrun=True)",
}


def call_lines(head: str, arguments: list[str], tail: str = "") -> list[str]:
    if len(arguments) == 1:
        return [f"{head}({arguments[0]}){tail}"]
    return [f"{head}(", *[f"{INDENT}{argument}," for argument in arguments], f"){tail}"]


def task_lines(task: Task, code: Expressions) -> list[str]:
    assert task.callee
    variable = code.variables[task.id]
    head = f"{variable} = {code.of(task.callee)}"
    arguments, tail = {"task_id": Text(task.name), **task.arguments}, ""
    if task.maker == "decorator":
        if not task.signature:  # only Airflow's own decorators are known to take the function as a keyword
            tail = f"({code.of(arguments.pop('python_callable'))})"
        args, kwargs = (arguments.pop(name, None) for name in ("op_args", "op_kwargs"))
        given = ", ".join((*_positional(args, code, variable), *_keywords(kwargs, code, variable)))
        if given or not task.mapping:
            tail += f"{'.partial' if task.mapping else ''}({given})"
    elif task.mapping:
        head += ".partial"
    if task.mapping:
        tail += _expansion(task.mapping, code, variable, lenient=task.maker != "decorator")
    return call_lines(head, code.keywords(arguments, variable), tail + _ROLES[task.role])


def _positional(args: Value | None, code: Expressions, owner: str) -> list[str]:
    if isinstance(args, Items):
        return [code.of(each, f"argument_{owner}") for each in args.items]
    return [f"*{code.of(args)}"] if args and is_given(args) else []


def _keywords(kwargs: Value | None, code: Expressions, owner: str) -> list[str]:
    if isinstance(kwargs, Entries):
        return code.keywords({str(name): each for name, each in kwargs.entries.items()}, owner)
    return [f"**{code.of(kwargs)}"] if kwargs and is_given(kwargs) else []


def _expansion(mapping: Expansion, code: Expressions, owner: str, *, lenient: bool) -> str:
    if mapping.rows is None:
        return f".expand({', '.join(code.keywords(mapping.lists, owner))})"
    # Rows that come at run time may set what the partial has only as a default.
    overrides = lenient and not isinstance(mapping.rows, Items)
    return f".expand_kwargs({code.of(mapping.rows, f'text_{owner}')}{', strict=False' if overrides else ''})"
