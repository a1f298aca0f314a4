"""Finds every place that names a task or a group, and works out which one it means."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dagsmith.diagnostics import Report, SourceFile, Span
from dagsmith.lower.dependencies import Names, Word, words_of
from dagsmith.lower.outline import Member, Outliner, TakenIds
from dagsmith.lsp.places import places
from dagsmith.registry.classes import Registry
from dagsmith.syntax.nodes import Mapping, Node, Scalar, descendants, items_of, map_under, text_at

SENSED_FIELDS = ("external_task_id", "external_task_ids", "external_task_group_id")
FOLLOWED_FIELDS = ("follow_task_ids_if_true", "follow_task_ids_if_false")

_PULL = re.compile(r"xcom_pull\(((?:[^()]|\([^()]*\))*+)\)")
_PULLED = re.compile(r"""(?:\A|\btask_ids\s*=)\s*([\[(][^\])]*|[\\'"]+[^\\'"]*)""")
_OF_DAG = re.compile(r"""\bdag_id\s*=\s*(?:[\\'"]+([\w.-]+)|(?!dag\.dag_id|None)(\S))""")
_STRING = re.compile(r"""['"]([\w.-]+)(?=[\\'"]|\Z)""")


class Mention(NamedTuple):
    word: Word
    id: str
    dag: str = ""  # the id of another DAG, or empty for the DAG that it is written in


def names_of(expanded: Mapping, registry: Registry) -> Names:
    """Return the tasks and groups of an expanded spec, ready to be looked up by name."""
    report = Report()
    return Names(Outliner(registry, report, TakenIds(report)).root(expanded, expanded.span), report, False)


def mentions(names: Names) -> Iterator[Mention]:
    """Yield the mentions in one DAG's YAML, including the ids themselves. SQL and script files are not searched."""
    for member in names.members.values():
        if member.id:
            yield Mention(Word(member.name, Scalar(member.name, member.span), 0), member.id)
            yield from _dependencies_of(member, names)
        for line in _scalars(member.written.get("dependencies")):
            for word in (word for word in words_of(line) if word.is_name):
                yield from (Mention(word, id) for id in names.find(word, member.id))
    yield from mentions_by_full_id(names.members[""].written)


def _dependencies_of(member: Member, names: Names) -> Iterator[Mention]:
    own = member.written.without("tasks")
    outputs = (node.get("$output") for node in descendants(own) if isinstance(node, Mapping))
    for node in (own.get("depends_on"), map_under(own, "as_teardown").get("setups"), *outputs):
        for word in map(_whole, _scalars(node)):
            yield from (Mention(word, id) for id in names.find_outward(word, member.id))


def mentions_by_full_id(root: Node) -> Iterator[Mention]:
    """Yield the mentions in sensors, branches and XCom pulls, which use full ids wherever they stand."""
    for place in (each for each in places(root) if not each.is_key):
        if place.field in FOLLOWED_FIELDS:
            yield Mention(_whole(place.scalar), place.scalar.text)
        elif place.field in SENSED_FIELDS and (dag := text_at(place.task, "external_dag_id")):
            yield Mention(_whole(place.scalar), place.scalar.text, dag)
        else:
            yield from _pulls(place.scalar)


def pulls_in(file: SourceFile) -> Iterator[Mention]:
    return _pulls(Scalar(file.text, file.whole))


def _pulls(scalar: Scalar) -> Iterator[Mention]:
    for call in _PULL.finditer(scalar.text):
        tasks, dag = _PULLED.search(call[1]), _OF_DAG.search(call[1])
        for name in _STRING.finditer(tasks[1]) if tasks else ():
            start = call.start(1) + (tasks.start(1) if tasks else 0) + name.start(1)
            yield Mention(Word(name[1], scalar, start), name[1], dag[1] or "?" if dag else "")


def _scalars(node: Node | None) -> list[Scalar]:
    return [each for each in items_of(node) if isinstance(each, Scalar)]


def _whole(scalar: Scalar) -> Word:
    return Word(scalar.text.strip(), scalar, len(scalar.text) - len(scalar.text.lstrip()))


def members_named(mention: Mention, names: Names) -> Iterator[tuple[Member, Span]]:
    """Yield what each part of a name means, with its span: `staging.orders` names a task and a group.

    A pattern such as `load_*` yields nothing.
    """
    word, rest = mention.word, mention.word.text
    for id in (mention.id, *reversed(names.ancestors[mention.id][1:])) if mention.id in names.members else ():
        member = names.members[id]
        if member.is_dbt and f".{(group := rest.rpartition('.')[0])}".endswith(f".{member.name}"):
            rest = group  # the last part is a model
        if f".{rest}".endswith(f".{member.name}"):
            start = word.start + len(rest) - len(member.name)
            yield member, word.line.span.narrow(word.line.text, start, start + len(member.name))
            rest = rest.removesuffix(member.name).removesuffix(".")
        elif id == mention.id:
            return
