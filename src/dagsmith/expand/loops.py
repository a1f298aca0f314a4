"""`for_each`: the combinations that a task, a group or a whole spec is repeated for."""

import math
import re
from collections.abc import Iterator

from msgspec.structs import replace

from dagsmith.diagnostics.suggest import quoted
from dagsmith.expand.variables import Scope
from dagsmith.source.limits import MOST_LOOP_NAMES, MOST_TASKS, TooLarge
from dagsmith.source.nodes import Mapping, Node, Sequence
from dagsmith.source.shapes import INVALID_VALUE, mismatch


def repetitions(item: Mapping, scope: Scope, most: int = MOST_TASKS) -> list[Scope] | None:
    """A scope for each combination, the last name changing fastest. None once an error is reported."""
    if "for_each" not in item.entries:
        return [scope]
    loop = item.entries["for_each"].value
    is_substituted = not isinstance(loop, Mapping)
    loop = scope.substitute(loop) if is_substituted else loop
    if not isinstance(loop, Mapping) or not 0 < len(loop.entries) <= MOST_LOOP_NAMES:
        mismatch(loop, "a map of names to lists", "write it as in `for_each: {table: [orders, users]}`", scope.report)
        return None
    written_out = [len(value.items) for _, value in loop.entries.values() if isinstance(value, Sequence)]
    _check_count(math.prod(written_out), most, loop)
    scopes = [scope]
    for name, (key, value) in loop.entries.items():
        if not re.fullmatch(r"[\w-]+", name):
            scope.report.add(
                INVALID_VALUE, key.span, f"{quoted(name)} cannot name a loop", "use letters, digits and `_`"
            )
            return None
        inner: list[Scope] = []
        for outer in scopes:  # a later list may come from an earlier item
            items = value if is_substituted else outer.substitute(value)
            if not isinstance(items, Sequence):
                mismatch(items, "a list to loop over", "write the items in brackets: `[a, b]`", scope.report)
                return None
            _check_count(len(inner) + len(items.items), most, loop)
            inner += _bound(outer, name, items.items)
        scope.variables.budget.spend(loop.span, len(inner))  # even if a later list is empty
        scopes = inner
    return scopes


def _bound(scope: Scope, name: str, items: list[Node]) -> Iterator[Scope]:
    return (replace(scope, each={**scope.each, name: item}) for item in items)


def _check_count(count: int, most: int, loop: Mapping) -> None:
    if count > most:
        raise TooLarge(loop.span, f"this loop repeats more than {most:,} times")
