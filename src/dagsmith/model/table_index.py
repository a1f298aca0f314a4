"""Find the uses of a table among those of many tasks, without comparing each name with all the others."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Generic, TypeVar

from dagsmith.model.tables import ANY_TEXT, Table, TableUse, parts_match

User = TypeVar("User")


class TableIndex(Generic[User]):
    """Takes pairs of a user and its uses. A user is whatever the caller wants back, such as a task or its id."""

    def __init__(self, users: Iterable[tuple[User, Iterable[TableUse]]]) -> None:
        self._entries = [(user, use) for user, uses in users for use in uses]
        self._places: dict[Table, list[int]] = defaultdict(list)
        for place, (_, use) in enumerate(self._entries):
            self._places[use.table].append(place)
        self._names = _Names()
        for table in self._places:
            if table.is_named:
                self._names.add(table)

    def uses_of(self, table: Table) -> list[tuple[User, TableUse]]:
        """Return each use whose table `matches` this one, with its user, in the order in which they were given."""
        alike = self._names.alike(table.parts) if table.is_named else ()
        places = sorted(place for each in alike if table.matches(each) for place in self._places[each])
        return [self._entries[place] for place in places]


class _Names:
    """A tree of names in lower case, which branches at their last part first."""

    def __init__(self) -> None:
        self.tables: list[Table] = []  # those whose names have no more parts
        self.branches: dict[str, _Names] = defaultdict(_Names)
        self.patterns: dict[str, set[str]] = defaultdict(set)  # the branches with `ANY_TEXT`, by the text before it

    def add(self, table: Table) -> None:
        names = self
        for part in map(str.lower, reversed(table.parts)):
            if ANY_TEXT in part:
                names.patterns[part.partition(ANY_TEXT)[0]].add(part)
            names = names.branches[part]
        names.tables.append(table)

    def alike(self, parts: tuple[str, ...]) -> Iterator[Table]:
        yield from self.tables
        for branch in self._matching(parts[-1].lower()) if parts else self.branches:
            yield from self.branches[branch].alike(parts[:-1])

    def _matching(self, part: str) -> Iterator[str]:
        start, is_pattern, _ = part.partition(ANY_TEXT)
        found = {part} & self.branches.keys()
        for length in range(len(start) + 1) if self.patterns else ():
            found.update(self.patterns.get(start[:length], ()))
        if is_pattern:
            first, last = (bisect_left(self._sorted, each) for each in (start, start + "\U0010ffff"))
            found.update(self._sorted[first:last])
        return (each for each in found if parts_match(each, part))

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.branches)
