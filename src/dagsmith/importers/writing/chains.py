"""Edges to dependency lines."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product

Operand = tuple[str, ...]


def chains(edges: Iterable[tuple[str, str]]) -> list[list[Operand]]:
    """Lines that hold each edge once: names with the same upstream are bracketed, and links are joined."""
    above: dict[str, list[str]] = defaultdict(list)
    for up, down in edges:
        above[down].append(up)
    links: dict[frozenset[str], tuple[Operand, list[str]]] = {}
    for down, ups in above.items():
        links.setdefault(frozenset(ups), (tuple(ups), []))[1].append(down)
    ends = {frozenset(downs) for _, downs in links.values()}
    lines = []
    for start in sorted(links, key=ends.__contains__):  # a link that continues another starts no line
        line: list[Operand] = []
        while link := links.pop(start, None):
            line[-1:] = [line[-1] if line else link[0], tuple(link[1])]
            start = frozenset(link[1])
        lines += [line] if line else []
    return lines


def first_edge(line: list[Operand]) -> tuple[str, str]:
    return next(product(line[0], line[1]))


def line_text(line: list[Operand]) -> str:
    return " >> ".join(names[0] if len(names) == 1 else f"[{', '.join(names)}]" for names in line)
