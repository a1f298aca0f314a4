"""What a name in a dependency means."""

import re
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase

from msgspec.structs import replace

from dagsmith.build.dependency_line import Word
from dagsmith.build.outline import Member
from dagsmith.diagnostics import Report, rule
from dagsmith.diagnostics.suggest import listed, quoted
from dagsmith.expand.handed_names import OUTWARD
from dagsmith.source.limits import MOST_PATTERN_TRIALS, TooLarge, check_edge_count

UNKNOWN_TASK = rule.error(
    "unknown-task",
    """A name means a task or group of that scope; else a path such as `staging.orders`; else the one nested
    task or group of that name. A group's own lines see only what is inside it; `depends_on` and `$output` look
    from the task's scope outward, and start one group further out for each `../`.""",
    bad="""
    tasks: [{task_id: extract, operator: EmptyOperator}, {task_id: load, operator: EmptyOperator}]
    dependencies: [extrct >> load]
    """,
    good="""
    tasks: [{task_id: extract, operator: EmptyOperator}, {task_id: load, operator: EmptyOperator}]
    dependencies: [extract >> load]
    """,
)

_Meanings = list[tuple[str, str]]  # paths, each with its id


class Names:
    def __init__(self, root: Member, report: Report, complete: bool) -> None:
        self.report = report
        self.complete = complete  # if not, an unknown name may be that of a task that was refused
        self.members = {"": root} | {each.id: each for each in root.members()}
        self.has_groups = any(each.is_group for each in root.children)
        self.ancestors: dict[str, tuple[str, ...]] = {"": ()}  # outermost first
        for group in (root, *root.members()):
            for child in group.children:
                if self.members.get(child.id) is child:
                    self.ancestors[child.id] = (*self.ancestors.get(group.id, ()), group.id)
        self._tables: dict[str, dict[str, _Meanings]] = {}
        self._levels: dict[tuple[str, int], _Meanings] = {}
        self._trials = self._matches = 0

    def find(self, word: Word, scope: str) -> list[str]:
        """The ids that a name or a pattern stands for in a dependency line; none once an error is reported."""
        found = self._meanings(word, scope)
        if len(found) == 1:
            return [found[0][1]]
        if not found and scope and self._meanings(word, ""):
            message = f"`{word.text}` is outside the group `{scope}`, whose lines see only what is inside it"
            self.report.add(UNKNOWN_TASK, word.span, message, "move this line further out, or use `depends_on`")
            return []
        return self._chosen(word, found, scope)

    def find_outward(self, word: Word, asker: str) -> list[str]:
        """As `find`, from a member's own scope outward. Where there is a choice, it does not mean itself."""
        itself = {asker, *self.ancestors[asker]}
        scopes = self.ancestors[asker]
        while word.text.startswith(OUTWARD) and len(scopes) > 1:
            word = replace(word, text=word.text.removeprefix(OUTWARD), start=word.start + len(OUTWARD))
            scopes = scopes[:-1]
        for scope in reversed(scopes):
            if found := [each for each in self._meanings(word, scope) if each[1] not in itself]:
                return self._chosen(word, found, scope)
        return self._chosen(word, [] if _is_pattern(word) else self._meanings(word, ""), "")

    def _chosen(self, word: Word, found: _Meanings, scope: str) -> list[str]:
        if len(found) == 1 or (found and _is_pattern(word)):
            return [id for _, id in found]
        if found:
            advice = f"write {listed(path for path, _ in found)}"
            self.report.add(UNKNOWN_TASK, word.span, f"`{word.text}` names {len(found)} things", advice)
        elif self.complete and _is_pattern(word):
            advice = "a pattern matches the ids of one scope; for a group's, write `group.load_*`"
            self.report.add(UNKNOWN_TASK, word.span, f"nothing matches `{word.text}`", advice)
        elif self.complete:
            known = self._table(scope)
            advice = f"use {listed(known, most=8)}" if known else "check its spelling"
            message = f"no task or group is named {quoted(word.text)}"
            self.report.unknown(UNKNOWN_TASK, word.span, message, word.text, known, advice)
        return []

    def _meanings(self, word: Word, scope: str) -> _Meanings:
        if not _is_pattern(word):
            return self._table(scope).get(word.text, [])
        candidates = self._level(scope, word.text.count("."))
        self._trials += len(candidates)
        if self._trials > MOST_PATTERN_TRIALS:
            message = f"this DAG's patterns are tried against more than {MOST_PATTERN_TRIALS:,} ids in all"
            raise TooLarge(word.span, message)
        clue = max(re.split(r"[*?]|\[.*", word.text), key=len)  # far quicker to look for
        found = [each for each in candidates if clue in each[0] and fnmatchcase(each[0], word.text)]
        self._matches += len(found)
        check_edge_count(self._matches // 2, word.line.span)  # an edge has two ends
        return found

    def _level(self, scope: str, dots: int) -> _Meanings:
        """A `*` stays within one scope: the line's, or that of the group before the pattern's last dot."""
        if (scope, dots) not in self._levels:
            depths = {len(self.ancestors[scope]) + 1 + each for each in (0, dots)}
            self._levels[scope, dots] = [
                (path, member.id) for path, member in self.paths(scope) if len(self.ancestors[member.id]) in depths
            ]
        return self._levels[scope, dots]

    def _table(self, scope: str) -> dict[str, _Meanings]:
        if scope not in self._tables:
            nested, by_path, own = defaultdict(list), defaultdict(list), {}
            for path, member in self.paths(scope):
                nested[member.name].append((path, member.id))
                by_path[path].append((path, member.id))
                if self.ancestors[member.id][-1] == scope:
                    own[member.name] = [(path, member.id)]
            self._tables[scope] = nested | by_path | own
        return self._tables[scope]

    def paths(self, scope: str, prefix: str = "") -> Iterator[tuple[str, Member]]:
        for child in self.members[scope].children:
            if self.members.get(child.id) is child:
                yield prefix + child.name, child
                yield from self.paths(child.id, f"{prefix}{child.name}.")

    def home(self, first: str, second: str) -> str:
        """The innermost group that holds both."""
        above_first, above_second = self.ancestors[first], self.ancestors[second]
        if above_first == above_second:
            return above_first[-1]
        return [one for one, other in zip(above_first, above_second, strict=False) if one == other][-1]


def _is_pattern(word: Word) -> bool:
    return "*" in word.text or "?" in word.text
