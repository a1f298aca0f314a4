"""Which dbt nodes each task runs, in what order, and the arguments with which `dbt build` takes exactly those nodes.

The order is that of one `dbt build`: a node waits for its parents, and for each test whose parents are all among its
ancestors. A test therefore joins the step of one parent only if that step already comes after its other parents.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate, pairwise, product
from operator import and_
from pathlib import PurePosixPath

from msgspec import Struct

from dagsmith.dbt.manifest import DbtError, Manifest, Node
from dagsmith.dbt.selection import BUILT, Combination, Selection

_LONGEST_NAME = 100  # which leaves room for the groups' ids in Airflow's 250
_LONGEST_TEST_NAME = 60
_MOST_NAMED = 10  # dbt scans its project for each word, so a step with more models looks for a shorter selection
# dbt splits a selection at spaces and commas and has no quoting, so only a pattern can match them.
_ESCAPES = [
    str.maketrans({" ": space, ",": comma} | {each: f"[{each}]" for each in "*?[+"})
    for space, comma in (("?", "?"), ("[!!-~]", "[+--]"))
]


class Step(Struct, frozen=True):
    """One task. `nodes` has what it builds and then its tests, and `before` the names of the steps just before it."""

    name: str
    nodes: tuple[Node, ...]
    before: tuple[str, ...]
    selection: tuple[str, ...]
    # How many nodes dbt must build, if `selection` does not name each and so would not miss one that has vanished.
    must_build: int = 0


class Asked(Struct, frozen=True):
    """The user's own selection, which may be the shortest way to write a large step's."""

    select: Sequence[str] = ()
    exclude: Sequence[str] = ()
    selector: str = ""
    indirect: str = "eager"


class _Place(Struct, frozen=True, order=True):
    """A step before it has a name. When two want the same name, the one that sorts first gets it."""

    is_from_package: bool
    rank: int
    names: tuple[str, ...]  # the best first
    identity: str


def plan(manifest: Manifest, selected: Collection[str], task_per: str, asked: Asked | None = None) -> list[Step]:
    """Return the steps, each after those that it waits for, or raise DbtError."""
    build = _Build(manifest, selected)
    if not build.before:
        message = "this selects only ephemeral models, or unit tests without their models, so dbt would run nothing"
        raise DbtError(message, "select a model that dbt builds", "select")
    places = {"model": build.by_model, "folder": build.by_folder, "project": build.by_project}[task_per]()
    members: dict[_Place, list[Node]] = defaultdict(list)
    for node in sorted(map(manifest.graph.__getitem__, build.before), key=lambda each: (each.is_test, each.unique_id)):
        members[places[node.unique_id]].append(node)
    # Unselected nodes keep their claim to a name, so that a change of selection renames nothing.
    names = _names(set(places.values()))
    order = _Order(build.between({each: names[place] for each, place in places.items()}, build.before))
    nodes = {names[place]: tuple(each) for place, each in members.items()}
    writer = _SelectionWriter(manifest, build.before, asked or Asked())
    return [
        Step(name, nodes[name], tuple(order.last(order.parents[name])), *writer.write(nodes[name]))
        for name in order.sequence
    ]


def waits(manifest: Manifest, selected: Collection[str]) -> dict[str, set[str]]:
    """Return the nearest nodes and tests that each node waits for in one `dbt build`."""
    return _Build(manifest, selected).before


class _Order:
    """What comes before what in a graph with no cycle. A set of its members is a number with a bit for each."""

    def __init__(self, parents: Mapping[str, Collection[str]]) -> None:
        self.parents = parents
        self.sequence = list(
            TopologicalSorter({each: sorted(parents[each]) for each in sorted(parents)}).static_order()
        )
        self.bit = {each: 1 << place for place, each in enumerate(self.sequence)}
        self.below = dict.fromkeys(self.sequence, 0)
        for each in reversed(self.sequence):
            for parent in parents[each]:
                self.below[parent] |= self.below[each] | self.bit[each]

    def bits(self, members: Iterable[str]) -> int:
        return sum(self.bit[each] for each in set(members))

    def first(self, bits: int) -> Iterator[str]:
        """Yield the members that come after no other member."""
        while bits:
            yield (each := self.sequence[(bits & -bits).bit_length() - 1])
            bits &= ~(self.below[each] | self.bit[each])

    def last(self, members: Collection[str]) -> list[str]:
        """Return the members that come before no other member."""
        bits = self.bits(members)
        return sorted(each for each in set(members) if not self.below[each] & bits)


class _Build:
    """The graph of one `dbt build`, and the ways to divide it."""

    def __init__(self, manifest: Manifest, selected: Collection[str]) -> None:
        self.manifest, self.graph = manifest, manifest.graph
        self.root = manifest.metadata.project_name
        parents = {each: self.graph.keys() & node.parents for each, node in self.graph.items()}
        try:
            self.order = _Order({each: parents[each] for each, node in self.graph.items() if not node.is_test})
        except CycleError as cycle:
            circle = " -> ".join(self.graph[each].name for each in cycle.args[1])
            raise DbtError(f"the dbt models form a cycle: {circle}", "remove one of these `ref`s") from None
        chosen = [self.graph[each] for each in sorted(selected)]
        # dbt runs a unit test just before its model, and not at all without it.
        unit_tests = (node for node in chosen if node.resource_type == "unit_test" and node.parents)
        self.model_of = {node.unique_id: node.parents[0] for node in unit_tests if node.parents[0] in selected}
        unit_tested = set(self.model_of.values())
        self.built = {node.unique_id for node in chosen if not node.is_test and not node.is_ephemeral} | unit_tested
        self.tests = [node for node in chosen if node.resource_type == "test"]

        blockable = self.order.bits(self.order.bit.keys() & manifest.nodes.keys())  # which leaves out functions
        for test in self.tests:
            if below := [self.order.below[each] for each in parents[test.unique_id]]:
                for blocked in self.order.first(reduce(and_, below, blockable)):
                    parents[blocked].add(test.unique_id)
        running = self.built | {test.unique_id for test in self.tests}
        nearest: dict[str, set[str]] = {}
        for each in TopologicalSorter(parents).static_order():
            nearest[each] = set().union(*({one} if one in running else nearest[one] for one in parents[each]))
        # For each node that runs, the nearest ones that it waits for, through any that are ephemeral or unselected.
        self.before = {each: nearest[each] for each in sorted(running | self.model_of.keys())}

    def between(self, step_of: Mapping[str, str], nodes: Collection[str]) -> dict[str, set[str]]:
        """Return the steps that each step waits for, on account of these nodes."""
        steps: dict[str, set[str]] = defaultdict(set)
        for each in nodes:
            steps[step_of[each]] |= {step_of[other] for other in self.before[each] if other in nodes} - {step_of[each]}
        return steps

    def by_project(self) -> dict[str, _Place]:
        return dict.fromkeys(self.before, _Place(False, 0, ("build",), ""))

    def by_model(self) -> dict[str, _Place]:
        runnable = (node for node in self.graph.values() if node.resource_type in BUILT and not node.is_ephemeral)
        places = {node.unique_id: self._own_place(node) for node in runnable if not node.is_test}
        places |= {each: self._test_place([self.graph[each]]) for each in self.built - places.keys()}
        for test in (node for node in self.graph.values() if node.resource_type == "test"):
            parents = sorted(self.graph.keys() & test.parents)
            last, *others = self.order.last(parents) or [""]
            # A failing test does not stop a function, but a failing step would.
            children = self.manifest.children.get(last, ())
            if not others and last in self.built and self.manifest.functions.keys().isdisjoint(children):
                places[test.unique_id] = places[last]
            elif test.test_metadata and parents:  # a generic test's own name is long, and changes with its arguments
                places[test.unique_id] = self._test_place([self.graph[each] for each in parents])
            else:
                places[test.unique_id] = self._own_place(test)
        return places | {test: places[model] for test, model in self.model_of.items()}

    def _own_place(self, node: Node) -> _Place:
        name, is_foreign = _label(node), self._is_foreign(node)
        longer = f"{node.package_name}__{name}" if is_foreign else _label(node, "__")
        return _Place(is_foreign, 2 if node.is_test else int(_legal(name) != node.name), (name, longer), node.unique_id)

    def _test_place(self, parents: list[Node]) -> _Place:
        name = "_".join(sorted(map(_label, parents)))[:_LONGEST_TEST_NAME]
        identity = " ".join(node.unique_id for node in parents)
        return _Place(any(map(self._is_foreign, parents)), 3, (f"{name}_tests",), identity)

    def _is_foreign(self, node: Node) -> bool:
        return self.root not in (None, node.package_name)

    def by_folder(self) -> dict[str, _Place]:
        places = {each: self._folder_place(self.graph[each]) for each in self.built}
        folder_of = {each: place.identity for each, place in places.items()}
        folders = {place.identity: place for place in places.values()}
        try:
            order = _Order(self.between(folder_of, self.built))
        except CycleError as cycle:
            raise self._cycle_error(cycle.args[1], folder_of) from None
        waiting: dict[str, list[str]] = defaultdict(list)
        for each, earlier in self.before.items():
            for other in earlier:
                waiting[other].append(each)
        for test in self.tests:
            above = order.last(_folders_reached(test.unique_id, self.before, folder_of))
            below = sorted(order.first(order.bits(_folders_reached(test.unique_id, waiting, folder_of))))
            if len(above) == 1:
                places[test.unique_id] = folders[above[0]]
            elif len(below) == 1 and self.built.issuperset(waiting[test.unique_id]):
                places[test.unique_id] = folders[below[0]]  # where dbt itself skips just what the test blocks
            else:
                after, before = ([folders[each].names[0] for each in side] for side in (above, below))
                name = "_".join([*after, "tests_before" if before else "tests", *before])
                places[test.unique_id] = _Place(True, 3, (name,), f"{above} {below}")
        return places | {test: places[model] for test, model in self.model_of.items()}

    def _folder_place(self, node: Node) -> _Place:
        if self._is_foreign(node):
            return _Place(True, 0, (node.package_name, f"{node.package_name}_package"), f"package {node.package_name}")
        folder = _top_folder(node)
        return _Place(False, int(_legal(folder.name) != folder.name), (folder.name, str(folder)), str(folder))

    def _cycle_error(self, cycle: list[str], folder_of: Mapping[str, str]) -> DbtError:
        edges = ((one, each) for each in sorted(self.built) for one in sorted(self.before[each] & self.built))
        example = {(folder_of[one], folder_of[each]): (self.graph[one], self.graph[each]) for one, each in edges}
        needs = ", and ".join(
            f"`{_label(child)}` in {later} needs `{_label(parent)}` in {earlier}"
            for earlier, later in pairwise(cycle)
            for parent, child in [example[earlier, later]]
        )
        advice = "move one of these to another folder, or use `task_per: model` or `task_per: project`"
        return DbtError(f"the folders' tasks would wait for each other: {needs}", advice, "task_per")


def _folders_reached(test: str, neighbours: Mapping[str, Collection[str]], folder_of: Mapping[str, str]) -> set[str]:
    """Return the folders of the nearest built nodes in one direction, passing through other tests."""
    level, seen = {test}, set[str]()
    while level:
        level = {other for each in level if each not in folder_of for other in neighbours.get(each, ())} - seen
        seen |= level
    return {folder_of[each] for each in seen if each in folder_of}


def _path(node: Node) -> PurePosixPath:
    return PurePosixPath(node.original_file_path.replace("\\", "/"))


def _top_folder(node: Node) -> PurePosixPath:
    """Return `models/marts` for every model under it, and `seeds` for every seed."""
    folders = _path(node).parent.parts
    if node.resource_type != "model":
        return PurePosixPath(*folders[:1])
    depth = len(node.fqn) - (2 if node.version is None else 3)  # below `model-paths`, which the manifest does not have
    return PurePosixPath(*folders[: len(folders) - depth + 1])


def _label(node: Node, separator: str = "_") -> str:
    version = "" if node.version is None or node.is_test else f"v{node.version}"
    return separator.join(filter(None, (node.source_name, node.name, version)))


def _legal(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)[:_LONGEST_NAME] or "models"


def _names(places: Collection[_Place]) -> dict[_Place, str]:
    """Give each step the best of its names that is free. The project's own steps choose before any package's."""
    owners: dict[str, _Place] = {}
    for place in sorted(places):
        names = [_legal(name) for name in place.names]
        unique = f"{names[0]}_{hashlib.sha256(place.identity.encode()).hexdigest()[:8]}"
        owners[next((name for name in names if name not in owners), unique)] = place
    return {place: name for name, place in owners.items()}


class _SelectionWriter:
    """Tries ways to write a step's selection, and keeps only one that gives exactly the step's nodes."""

    def __init__(self, manifest: Manifest, running: Collection[str], asked: Asked) -> None:
        self.graph, self.root = manifest.graph, manifest.metadata.project_name
        self.running, self.asked = running, asked
        self.selection = Selection(manifest, "empty", lambda problem: None)
        # Selecting a source or an ephemeral model does nothing, so it does no harm.
        self.idle = {
            each
            for each, node in self.graph.items()
            if node.resource_type not in BUILT or (node.is_ephemeral and each not in running)
        }

    def write(self, nodes: Sequence[Node]) -> tuple[tuple[str, ...], int]:
        """Return a step's `selection` and `must_build`."""
        wanted = {node.unique_id for node in nodes}
        built = [node for node in nodes if not node.is_test and not node.is_ephemeral]
        if len(built) > _MOST_NAMED:
            shortest: tuple[str, ...] = ()
            for found in filter(None, self._broad(built, wanted)):
                if len(shortest := min(shortest or found, found, key=len)) <= _MOST_NAMED:
                    break
            if 0 < len(shortest) < len(built):
                return shortest, len(built)
        for mode in ("cautious", "empty") if any(not node.is_test for node in nodes) else ("empty",):
            if named := self._completed([], [], mode, wanted):
                return named, 0
        message = f"dbt has no way to select `{nodes[0].name}` and its tests apart from other nodes"
        raise DbtError(message, "give it or its tests another name, or use `task_per: project`", "task_per")

    def _broad(self, built: list[Node], wanted: set[str]) -> Iterator[tuple[str, ...] | None]:
        """Yield selections that start from the step's folders or package, and from what the user wrote."""
        asked, package = self.asked, f"package:{built[0].package_name}"
        if is_whole := len(wanted) == len(self.running):
            scopes = [""]
        else:
            path = f"path:{_top_folder(built[0])}".translate(_ESCAPES[0])
            scopes = [package] if built[0].package_name != self.root else [path, f"{path},{package}"]
        if is_whole and asked.selector:
            yield ("--selector", asked.selector, "--indirect-selection", asked.indirect)
        select, exclude = (" ".join(each).split() for each in (asked.select, asked.exclude))
        starts = [([scope or "fqn:*"], exclude) for scope in scopes]
        if 0 < len(select) <= _MOST_NAMED:
            starts[:0] = [([f"{word},{scope}".rstrip(",") for word in select], exclude) for scope in scopes]
        for mode, start in product(dict.fromkeys((asked.indirect, "cautious", "empty")), starts):
            # A word that matches nothing would fail the task.
            words, excluded = ([word for word in each if self._taken([word], [], mode)] for each in start)
            if len(self._taken(words, excluded, mode) ^ wanted) < len(wanted):
                yield self._completed(words, excluded, mode, wanted)

    def _completed(self, words: list[str], excluded: list[str], mode: str, wanted: set[str]) -> tuple[str, ...] | None:
        """Add words for what is missing and exclude what is too much. Return None if that is not exact."""
        taken = self._taken(words, excluded, mode)
        for is_test in (False, True):  # models first, since they bring their tests
            if missing := sorted(each for each in wanted - taken if self.graph[each].is_test == is_test):
                words += dict.fromkeys(self._word(self.graph[each], wanted) for each in missing)
                taken = self._taken(words, excluded, mode)
        if extra := taken - wanted:
            excluded += dict.fromkeys(self._word(self.graph[each], extra) for each in sorted(extra))
            taken = self._taken(words, excluded, mode)
        exclusion = ("--exclude", *excluded) if excluded else ()
        return ("--select", *words, *exclusion, "--indirect-selection", mode) if taken == wanted else None

    def _taken(self, words: list[str], excluded: list[str], mode: str) -> set[str]:
        self.selection.indirect = mode
        tree = Combination(set.difference, [self.selection.read(words), self.selection.read(excluded)])
        return self.selection.of(tree)[0] - self.idle

    def _word(self, node: Node, others: set[str]) -> str:
        """Return the plainest word that selects the node, and at most some tests among `others`."""
        for word in self._words(node):
            taken = self._taken([word], [], "empty")
            if node.unique_id in taken and all(
                each in others and self.graph[each].is_test for each in taken - {node.unique_id}
            ):
                break
        return word

    def _words(self, node: Node) -> Iterator[str]:
        """A name also selects a folder of that name, other versions, and other packages' nodes, so narrow it down."""
        name = _label(node, ".")
        if re.fullmatch(r"\w+(\.v\w+)?", name):
            yield name
            yield f"{name},resource_type:{node.resource_type}"
            yield f"{name},package:{node.package_name}"
        for escapes in _ESCAPES:
            terms = [f"fqn:{'.'.join(node.fqn)}", f"file:{_path(node).name}", f"resource_type:{node.resource_type}"]
            terms = [term.translate(escapes) for term in (*terms, f"package:{node.package_name}")]
            # Two generic tests can have one name, and differ only in what they test.
            for parent in map(self.graph.__getitem__, sorted(self.graph.keys() & node.parents) if node.is_test else ()):
                method = "source" if parent.source_name else "fqn"
                terms.append(f"{method}:{_label(parent, '.')}".translate(escapes) + "+1")
            yield from accumulate(terms, "{},{}".format)
