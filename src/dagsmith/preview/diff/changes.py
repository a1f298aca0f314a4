"""The changes to one DAG, and like changes to many, put together."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from dagsmith.model.dag import Dag, Group, Task
from dagsmith.model.graph import Edge
from dagsmith.model.values import Entries
from dagsmith.preview.diff.edits import Edit, addition_of, edit_of, kind_of
from dagsmith.preview.diff.facts import Facts, dag_facts, group_facts, maker_name, task_facts
from dagsmith.preview.diff.renames import renamed_tasks
from dagsmith.preview.finops import without_finops


class Change(Struct, frozen=True):
    verb: str  # added, removed, renamed or changed
    noun: str  # task, group, edge or DAG
    subjects: tuple[str, ...]  # none for the DAG itself
    detail: str = ""  # the field that changed, or a task's class
    edit: Edit | None = None
    kind: Hashable = None  # what like changes have in common
    example: str = ""  # whose edit is shown, if the others' differ in their details


class Section(Struct, frozen=True):
    dags: tuple[str, ...]
    changes: list[Change]


class Pair(Struct, frozen=True, dict=True):
    old: Dag
    new: Dag

    @cached_property
    def _tasks(self) -> tuple[dict[str, Facts], ...]:
        return tuple({id: task_facts(task, dag) for id, task in dag.tasks.items()} for dag in (self.old, self.new))

    @cached_property
    def renamed(self) -> dict[str, str]:
        return renamed_tasks(self.old, self.new, *self._tasks)

    def changes(self, secrets: Collection[str]) -> Iterator[Change]:
        yield from _edited("DAG", (), dag_facts(self.old), dag_facts(self.new), secrets)
        yield from self._tasks_that_came_or_went(secrets)
        old, new = self._tasks
        former = {id: id for id in old} | {now: before for before, now in self.renamed.items()}
        for id in (id for id in new if id in former):
            yield from _edited("task", (id,), old[former[id]], new[id], secrets)
        yield from self._groups(secrets)
        yield from self._edges()

    def _tasks_that_came_or_went(self, secrets: Collection[str]) -> Iterator[Change]:
        for old, new in self.renamed.items():
            written = self.old.tasks[old].span.text, self.new.tasks[new].span.text
            yield Change("renamed", "task", (f"{old} -> {new}",), kind=written)
        moved = {*self.renamed, *self.renamed.values()}
        for id, task in self.old.tasks.items():
            if id not in self.new.tasks and id not in moved:
                yield Change("removed", "task", (id,), maker_name(task), kind=task.span.text)
        for id, task in self.new.tasks.items():
            if id not in self.old.tasks and id not in moved:
                yield _added(task, self.new, secrets)

    def _groups(self, secrets: Collection[str]) -> Iterator[Change]:
        old, new = (
            {each.id: each for each in dag.root.members() if isinstance(each, Group)} for dag in (self.old, self.new)
        )
        for id, group in (old | new).items():
            if id in old and id in new:
                yield from _edited("group", (id,), group_facts(old[id]), group_facts(group), secrets)
            else:
                yield Change("added" if id in new else "removed", "group", (id,), kind=group.span.text)

    def _edges(self) -> Iterator[Change]:
        old = {(self.renamed.get(up, up), self.renamed.get(down, down)): (up, down) for up, down in self.old.edges}
        went = [edge for now, edge in old.items() if now not in self.new.edges]
        came = [edge for edge in self.new.edges if edge not in old]
        for verb, dag, edges in (("removed", self.old, went), ("added", self.new, came)):
            yield from (_of_edge(verb, edge, dag) for edge in edges)


def contents_of(dag: Dag, secrets: Collection[str]) -> Iterator[Change]:
    """What a new DAG brings."""
    yield from (_added(task, dag, secrets) for task in dag.tasks.values())
    yield from (_of_edge("added", edge, dag) for edge in dag.edges)


def _added(task: Task, dag: Dag, secrets: Collection[str]) -> Change:
    own = {name: without_finops(value) for name, value in task.arguments.items()}
    own = {name: value for name, value in own.items() if value != Entries({})}
    facts = task_facts(replace(task, arguments=own), dag)
    edit = addition_of({name: fact for name, fact in facts.items() if name != task.maker}, secrets)
    # A loop or a template makes like tasks of one text. Others are alike only if their values are.
    origin = (task.span.file.path, task.span.start) if task.span.via else edit
    return Change("added", "task", (task.id,), maker_name(task), edit, (task.span.text, origin))


def _of_edge(verb: str, edge: Edge, dag: Dag) -> Change:
    return Change(verb, "edge", (" >> ".join(edge),), kind=tuple(dag.tasks[id].span.text for id in edge))


def _edited(noun: str, subjects: tuple[str, ...], old: Facts, new: Facts, secrets: Collection[str]) -> Iterator[Change]:
    for name in old | new:
        if (before := old.get(name)) != (after := new.get(name)):
            yield Change("changed", noun, subjects, name, edit_of(name, before, after, secrets), kind_of(before, after))


def apart(changes: Mapping[str, Collection[Change]]) -> list[Section]:
    return [Section((dag,), list(own)) for dag, own in changes.items() if own]


def together(changes: Mapping[str, Iterable[Change]]) -> list[Section]:
    """Each kind of change once, under the DAGs that have it. The widest come first."""
    kinds: dict[Hashable, list[tuple[str, Change]]] = defaultdict(list)
    for dag, own in changes.items():
        for each in own:
            kinds[each.verb, each.noun, each.detail, each.kind].append((dag, each))
    sections: dict[tuple[str, ...], list[Change]] = defaultdict(list)
    for alike in kinds.values():
        sections[tuple(dict.fromkeys(dag for dag, _ in alike))].append(_merged(alike))
    return [Section(dags, sections[dags]) for dags in sorted(sections, key=lambda dags: (-len(dags), dags))]


def _merged(alike: list[tuple[str, Change]]) -> Change:
    dag, first = alike[0]
    subjects = tuple(dict.fromkeys(subject for _, each in alike for subject in each.subjects))
    differ = any(each.edit != first.edit for _, each in alike)
    return replace(first, subjects=subjects, example=" / ".join((dag, *first.subjects)) if differ else "")
