"""Telling which of the tasks and DAGs that came are those that went, under another id."""

from collections import defaultdict
from collections.abc import Hashable, Mapping

from dagsmith.model.dag import Dag
from dagsmith.preview.diff.facts import Facts, canonical, maker_name, task_facts


def renamed_tasks(old: Dag, new: Dag, old_facts: Mapping[str, Facts], new_facts: Mapping[str, Facts]) -> dict[str, str]:
    """Those that are alike in all else; then those of one class between the same neighbours."""
    went = {id: _content(facts) for id, facts in old_facts.items() if id not in new_facts}
    came = {id: _content(facts) for id, facts in new_facts.items() if id not in old_facts}
    alike = _matched(went, came)
    return alike | _matched(
        _places(old, went.keys() - alike.keys(), alike), _places(new, came.keys() - alike.values(), {})
    )


def renamed_dags(went: Mapping[str, Dag], came: Mapping[str, Dag]) -> dict[str, str]:
    """Those with the same tasks."""
    if not (went and came):
        return {}
    return _matched(*({name: _tasks(dag) for name, dag in side.items()} for side in (went, came)))


def _matched(went: Mapping[str, Hashable], came: Mapping[str, Hashable]) -> dict[str, str]:
    """The ids that are alone with their key on each side."""
    by_key: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, keys in enumerate((went, came)):
        for id, key in keys.items():
            by_key[key][side].append(id)
    return {old[0]: new[0] for old, new in by_key.values() if len(old) == len(new) == 1}


def _content(facts: Facts) -> str:
    return canonical({name: fact.data for name, fact in facts.items()})


def _tasks(dag: Dag) -> Hashable:
    return frozenset((id, _content(task_facts(task, dag))) for id, task in dag.tasks.items())


def _places(dag: Dag, ids: set[str], renamed: Mapping[str, str]) -> dict[str, Hashable]:
    """Of those tasks that have a neighbour."""
    around: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for up, down in dag.edges:
        for id, side, other in ((up, "before", down), (down, "after", up)):
            if id in ids:
                around[id].add((side, renamed.get(other, other)))
    return {id: (maker_name(dag.tasks[id]), frozenset(each)) for id, each in around.items()}
