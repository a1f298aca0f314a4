"""A DAG's dependencies: as they were written, and as edges between tasks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from dagsmith.diagnostics import Span

Edge = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Link:
    """One `>>` or `<<` of a dependency line, between the ids of tasks or groups."""

    left: tuple[str, ...]
    right: tuple[str, ...]
    span: Span
    backwards: bool = False
    label: str = ""

    def pairs(self) -> Iterator[Edge]:
        """Upstream first."""
        return ((b, a) if self.backwards else (a, b) for a in self.left for b in self.right)


Chain = tuple[Link, ...]


@dataclass(frozen=True)
class Graph:
    chains: Mapping[str, tuple[Chain, ...]]  # by the id of the group at whose end they are wired
    edges: Mapping[Edge, Span]  # between tasks
    complete: bool  # false if a dependency could not be read

    @cached_property
    def below(self) -> Mapping[str, list[str]]:
        return _neighbours(iter(self.edges))

    @cached_property
    def above(self) -> Mapping[str, list[str]]:
        return _neighbours((down, up) for up, down in self.edges)

    def before(self, id: str) -> Iterator[str]:
        """Every task upstream of one, nearest first."""
        return _reach(id, self.above)

    def after(self, id: str) -> Iterator[str]:
        return _reach(id, self.below)


def _neighbours(edges: Iterator[Edge]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for one, other in edges:
        found.setdefault(one, []).append(other)
    return found


def _reach(start: str, neighbours: Mapping[str, list[str]]) -> Iterator[str]:
    queue, seen = [start], set()
    for id in queue:
        for other in neighbours.get(id, ()):
            if other not in seen:
                seen.add(other)
                queue.append(other)
                yield other
