"""What a name in a dependency means."""

from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase

from dagsmith.build.dependency_line import Word
from dagsmith.diagnostics import Report, rule
from dagsmith.diagnostics.suggest import listed
from dagsmith.model.dag import Group, Task

UNKNOWN_TASK = rule.error(
    "unknown-task",
    """A name means a task or group of that scope; else a path such as `staging.orders`; else the one nested
    task or group of that name. A group's own lines see only what is inside it.""",
    bad="""
    tasks: [{task_id: extract, operator: EmptyOperator}, {task_id: load, operator: EmptyOperator}]
    dependencies: [extrct >> load]
    """,
    good="""
    tasks: [{task_id: extract, operator: EmptyOperator}, {task_id: load, operator: EmptyOperator}]
    dependencies: [extract >> load]
    """,
)

_MOST_SUGGESTIONS = 50  # each one compares a name with every other


class Names:
    def __init__(self, root: Group, report: Report, complete: bool) -> None:
        self.report = report
        self.complete = complete  # if not, an unknown name may be that of a task that was refused
        self.members: dict[str, Task | Group] = {"": root} | {each.id: each for each in root.members()}
        self.ancestors: dict[str, tuple[str, ...]] = {"": ()}  # outermost first
        for group in self.members.values():
            for child in group.children if isinstance(group, Group) else ():
                self.ancestors[child.id] = (*self.ancestors[group.id], group.id)
        self._tables: dict[str, dict[str, list[tuple[str, str]]]] = {}
        self._misses = 0

    def find(self, word: Word, scope: str) -> list[str]:
        """The ids that a name or a pattern stands for; none once an error is reported."""
        if "*" in word.text or "?" in word.text:
            return self._matching(word, scope)
        found = self._table(scope).get(word.text, [])
        if len(found) == 1:
            return [found[0][1]]
        if found:
            advice = f"write {listed(path for path, _ in found)}"
            self.report.add(UNKNOWN_TASK, word.span, f"`{word.text}` names {len(found)} things", advice)
        elif scope and word.text in self._table(""):
            message = f"`{word.text}` is outside the group `{scope}`, whose lines see only what is inside it"
            self.report.add(
                UNKNOWN_TASK, word.span, message, "move this line to the `dependencies` further out"
            )
        elif self.complete:
            self._misses += 1
            known = self._table(scope) if self._misses <= _MOST_SUGGESTIONS else {}
            advice = f"use {listed(self._table(scope), most=8)}" if known else "check its spelling"
            self.report.unknown(
                UNKNOWN_TASK, word.span, f"no task or group is named `{word.text}`", word.text, known, advice
            )
        return []

    def _matching(self, word: Word, scope: str) -> list[str]:
        """A `*` stays within one scope: the line's, or that of the group before the pattern's last dot."""
        dots = word.text.count(".")
        found = [
            member.id
            for path, member in _paths(self.members[scope], "")
            if fnmatchcase(path, word.text)
            and len(self.ancestors[member.id]) - len(self.ancestors[scope]) - 1 in (0, dots)
        ]
        if not found and self.complete:
            advice = "a pattern matches the ids of one scope; for a group's, write `group.load_*`"
            self.report.add(UNKNOWN_TASK, word.span, f"nothing matches `{word.text}`", advice)
        return found

    def _table(self, scope: str) -> dict[str, list[tuple[str, str]]]:
        """Each name that a scope sees, with the paths and ids that it may mean."""
        if scope not in self._tables:
            nested, by_path, own = defaultdict(list), defaultdict(list), {}
            for path, member in _paths(self.members[scope], ""):
                nested[member.name].append((path, member.id))
                by_path[path].append((path, member.id))
                if self.ancestors[member.id][-1] == scope:
                    own[member.name] = [(path, member.id)]
            self._tables[scope] = nested | by_path | own
        return self._tables[scope]

    def home(self, first: str, second: str) -> str:
        """The innermost group that holds both."""
        shared = zip(self.ancestors[first], self.ancestors[second], strict=False)
        return [one for one, other in shared if one == other][-1]


def _paths(group: Task | Group, prefix: str) -> Iterator[tuple[str, Task | Group]]:
    for child in group.children if isinstance(group, Group) else ():
        yield prefix + child.name, child
        yield from _paths(child, f"{prefix}{child.name}.")
