"""Which nodes `dbt build` takes for a `--select`, an `--exclude` or a `--selector`.

Text and the definitions of `selectors.yml` are both read into one tree, of `Term`s and `Combination`s.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from dagsmith.dbt.manifest import Checksum, DbtError, Manifest
from dagsmith.dbt.methods import FIXED_WORDS, Matcher
from dagsmith.diagnostics.suggest import closest, listed

BUILT = ("model", "seed", "snapshot", "function", "test", "unit_test")
_EVERYTHING = "fqn:* source:*"
_EMPTY_FILE = Checksum("sha256", hashlib.sha256().hexdigest())  # dbt does not build a model that has no text
_WORD = re.compile(r"(@)?(?:(\d{0,9})(\+))?(?:([\w.]+):)?(.*?)(?:(\+)(\d{0,9}))?\Z", re.DOTALL)
_ALL_LEVELS = -1
_NO_OPTIONS = "leave out dbt's options: `select`, `exclude` and `selector` each take only what follows the option"
_COMMAS = "write `a,b` for what is in both, or `a b` for what is in either"


class Term(Struct, frozen=True):
    """One word, such as `2+tag:daily`. `up` and `down` are how many levels of parents and children it adds."""

    method: str
    value: str
    up: int
    down: int
    at: bool
    indirect: str


class Combination(Struct, frozen=True):
    operation: Callable[..., set[str]]
    parts: "list[Term | Combination]"
    indirect: str = "eager"


def selected(
    manifest: Manifest,
    select: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    selector: str | None = None,
    *,
    selectors: Mapping[str, Any] | None = None,
    indirect: str = "eager",
    warn: Callable[[DbtError], object] = lambda problem: None,
) -> set[str]:
    """Return the unique ids of what dbt would build and test, or raise DbtError.

    `selectors` replace the manifest's, and `indirect` is the project's `indirect_selection` flag. `warn` is told of
    each excluded word that matches nothing.
    """
    selection = Selection(manifest, indirect, warn)
    selectors = manifest.selectors if selectors is None else selectors
    if not (select or exclude or selector):
        selector = next((name for name, each in selectors.items() if each.get("default") is True), None)
    if selector:
        try:
            found = selection.of(_definition(selector, selectors, indirect))[0]
        except DbtError as problem:
            context = f"in the selector `{selector}`, " if selector in selectors else ""
            raise DbtError(context + problem.message, problem.help, "selector", selector) from None
    else:
        included = selection.read(select, "select") if select else selection.read(_EVERYTHING)
        found = selection.of(Combination(set.difference, [included, selection.read(exclude or [], "exclude")]))[0]
    nodes = (manifest.graph[unique_id] for unique_id in found)
    if built := {node.unique_id for node in nodes if node.resource_type in BUILT and node.checksum != _EMPTY_FILE}:
        return built
    key = "selector" if selector else "select" if select else "exclude" if exclude else "manifest"
    raise DbtError("this selects no model, seed, snapshot or test", "try the selection with `dbt ls`", key)


def _definition(name: str, selectors: Mapping[str, Any], indirect: str) -> Term | Combination:
    """Return the tree of a selector. It may be as `selectors.yml` has it, or as the manifest does."""
    if name not in selectors:
        guess = closest(name, selectors)
        known = f"use {listed(selectors)}" if selectors else "define it in `selectors.yml`"
        raise DbtError(f"the dbt project has no selector `{name}`", f"did you mean `{guess}`?" if guess else known)
    wholes = [each.get("definition") for each in selectors.values()]

    def tree(written: Any) -> Term | Combination:
        match written:
            case str():
                return _term(written, indirect)
            case {"union": list(items)} | {"intersection": list(items)}:
                # dbt ignores the keys beside this `exclude`, unless the manifest has pasted another selector here.
                excluding = [
                    each for each in items if isinstance(each, dict) and "exclude" in each and each not in wholes
                ]
                parts = [tree(item) for item in items if item not in excluding]
                return without(Combination(set.union if "union" in written else set.intersection, parts), excluding)
            case {"method": "selector", "value": str(other)}:
                return _definition(other, {key: each for key, each in selectors.items() if key != name}, indirect)
            case {"method": str(method), "value": value} if method != "config":  # Fusion's manifest drops its key
                up, down = (_levels(written.get(way), written.get(f"{way}_depth")) for way in ("parents", "children"))
                at, mode = bool(written.get("childrens_parents")), written.get("indirect_selection", indirect)
                return without(Term(method, str(value), up, down, at, mode), [written])
            case dict() if len(written) == 1 and "exclude" not in written:
                return tree(dict(zip(("method", "value"), *written.items(), strict=True)))
        raise ValueError(written)

    def without(whole: Term | Combination, holders: list[Any]) -> Term | Combination:
        lists = (holder.get("exclude") or [] for holder in holders)
        excluded = [tree(item) for each in lists for item in (each if isinstance(each, list) else [each])]
        return Combination(set.difference, [whole, *excluded]) if excluded else whole

    try:
        return tree(selectors[name].get("definition"))
    except (ValueError, TypeError, RecursionError):
        advice = (
            "check it with `dbt ls`. A manifest may hold only part of it, so set `project` and keep Jinja out of it"
        )
        raise DbtError("the definition cannot be read", advice) from None


def _levels(wanted: object, depth: str | int | None) -> int:
    return (int(depth) if depth else _ALL_LEVELS) if wanted else 0


def _term(word: str, indirect: str) -> Term:
    at, up_depth, up, method, value, down, down_depth = next(_WORD.finditer(word)).groups()
    if at and down:
        raise DbtError(f"`{word}` has both `@` and a final `+`", "remove the `+`, since `@` takes the children too")
    guessed = "path" if "/" in value else "file" if value.lower().endswith((".sql", ".py", ".csv")) else "fqn"
    return Term(method or guessed, value, _levels(up, up_depth), _levels(down, down_depth), bool(at), indirect)


class Selection:
    def __init__(self, manifest: Manifest, indirect: str, warn: Callable[[DbtError], object]) -> None:
        self.graph, self.children = manifest.graph, manifest.children
        self.matcher = Matcher(manifest)
        self.indirect, self.warn = indirect, warn

    def read(self, written: str | Sequence[str], key: str = "") -> Combination:
        """Return the tree of a key's text, in which a space means "or" and a comma means "and"."""
        items = [written] if isinstance(written, str) else written
        terms = [[self._checked(w, key, item) for w in phrase.split(",")] for item in items for phrase in item.split()]
        parts = [Combination(set.intersection, list(each), self.indirect) for each in terms]
        return Combination(set.union, list(parts), self.indirect)

    def _checked(self, word: str, key: str, item: str) -> Term:
        def in_place(guess: str) -> str:
            found = next(_WORD.finditer(word))
            mended = word[: found.start(4 if found[4] else 5)] + guess + word[found.end(5) :]
            return "".join(mended if each == word else each for each in re.split("([ ,])", " ".join(item.split())))

        try:
            term = _term(word, self.indirect)
            is_fixed = key == "exclude" and term.value in FIXED_WORDS.get(term.method, ())
            if not key or is_fixed or self.matcher.matches(term.method, term.value):
                return term
        except DbtError as problem:
            raise DbtError(problem.message, problem.help, key, word) from None
        if word:
            advice = self.matcher.advice(term.method, term.value, in_place)
            advice = _NO_OPTIONS if word.startswith("-") else advice
            mistake = DbtError(f"`{word}` matches nothing in the dbt project", advice, key, word)
        else:
            mistake = DbtError("a comma needs a word on each side, with no space", _COMMAS, key, ",")
        if key != "exclude":
            raise mistake
        self.warn(mistake)
        return term

    def of(self, tree: Term | Combination) -> tuple[set[str], set[str]]:
        """Return what is selected, and the same with the tests that still wait for another of their parents."""
        if isinstance(tree, Term):
            return self._of_term(tree)
        if not tree.parts:
            return set(), set()
        sure, possible = (tree.operation(*sets) for sets in zip(*map(self.of, tree.parts), strict=True))
        if tree.indirect in ("cautious", "buildable"):
            ready = sure | self._above(sure) if tree.indirect == "buildable" else sure
            sure |= {each for each in possible if ready.issuperset(self.graph[each].parents)}
        return sure, sure | possible

    def _of_term(self, term: Term) -> tuple[set[str], set[str]]:
        matched = self.matcher.matches(term.method, term.value)
        found = matched | self._above(matched, term.up) | self._below(matched, term.down)
        if term.at:
            family = matched | self._below(matched)
            found |= family | self._above(family)
        if term.indirect == "empty":
            return found, found
        tests = taken = {each for each in self._below(found, 1) if self.graph[each].is_test}
        if term.indirect != "eager":
            ready = found | self._above(found) | self.matcher.sources if term.indirect == "buildable" else found
            taken = {each for each in tests if ready.issuperset(self.graph[each].parents)}
        return found | taken, found | tests

    def _above(self, start: set[str], levels: int = _ALL_LEVELS) -> set[str]:
        return _reached(start, levels, lambda each: filter(self.graph.__contains__, self.graph[each].parents))

    def _below(self, start: set[str], levels: int = _ALL_LEVELS) -> set[str]:
        return _reached(start, levels, self.children.__getitem__)


def _reached(level: set[str], levels: int, neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    reached: set[str] = set()
    while level and levels:
        level = {neighbour for each in level for neighbour in neighbours(each)} - reached
        reached |= level
        levels -= 1
    return reached
