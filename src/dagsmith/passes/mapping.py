"""Turn the instances of a mapped operator into `partial(...)` and `expand(...)`.

The arguments that differ between the instances are mapped, and the rest are the partial. They are not always the
fields that the author mapped: a BigQuery job that is mapped over `sql` differs in its `configuration`.
"""

from collections.abc import Iterable, Sequence
from itertools import product

from msgspec.structs import replace

from dagsmith.diagnostics import Report
from dagsmith.lower.outline import INVALID_MAPPING
from dagsmith.model.dag import Dag, Expansion, Task, WrittenMapping
from dagsmith.model.values import Entries, Items, Value


def join_instances(dag: Dag, report: Report) -> Dag:
    return dag.with_tasks(lambda task: _joined(task, task.written_mapping, report) if task.written_mapping else task)


def _joined(task: Task, written: WrittenMapping, report: Report) -> Task:
    instances, rows = written.instances, written.fields.rows
    if rows is None:
        mapping = _expand(written, report)
    elif isinstance(rows, Items) and rows.items:
        mapping = _as_rows(instances, _differing(instances, written.arguments.values()))
    else:
        mapping = written.fields
    mapped = {*mapping.lists, *(name for name, _ in mapping.items())}
    templates = {(each.text, each.span.place): each for instance in instances for each in instance.templates}
    return replace(
        task,
        arguments={name: value for name, value in instances[0].arguments.items() if name not in mapped},
        mapping=mapping,
        templates=tuple(templates.values()),
        filters=tuple(name for instance in instances for name in instance.filters),
    )


def _expand(written: WrittenMapping, report: Report) -> Expansion:
    """Return a list for each argument if that gives the same instances, and otherwise a row for each instance."""
    lists, instances = written.fields.lists, written.instances
    sizes = {name: len(each.items) for name, each in lists.items() if isinstance(each, Items)}
    if not all(sizes.values()):
        return Expansion({written.arguments[name]: each for name, each in lists.items()})
    at_run_time = {name: each for name, each in lists.items() if name not in sizes}
    differing = _differing(instances, (written.arguments[name] for name in sizes))
    names = [name for name in differing if name not in at_run_time]
    mapped = _as_lists(instances, sizes, names)
    if mapped is None and not at_run_time:
        return _as_rows(instances, names)
    if mapped is None:
        message = "these lists cannot be mapped together with a run-time one"
        report.add(INVALID_MAPPING, written.span, message, "use `expand_kwargs`")
    every = {**(mapped or {}), **at_run_time}
    return Expansion({name: every[name] for name in (*written.arguments.values(), *every) if name in every})


def _differing(instances: Sequence[Task], mapped: Iterable[str]) -> list[str]:
    """Return the arguments that the author mapped, and then any others that differ between the instances."""
    every = dict.fromkeys(name for each in instances for name in each.arguments)
    first = instances[0].arguments
    differing = (name for name in every if any(each.arguments.get(name) != first.get(name) for each in instances))
    return [name for name in dict.fromkeys((*mapped, *differing)) if name in every]


def _as_lists(instances: Sequence[Task], sizes: dict[str, int], names: list[str]) -> dict[str, Value] | None:
    """Return a list for each of these arguments, such that their product gives the instances, or None."""
    if not all(name in each.arguments for name in names for each in instances):
        return None
    if len(names) == 1:
        return {names[0]: Items(tuple(each.arguments[names[0]] for each in instances))}
    if set(names) != set(sizes):
        return None
    by_places = dict(zip(product(*map(range, sizes.values())), instances, strict=True))
    lists: dict[str, Value] = {}
    for axis, name in enumerate(sizes):
        items = {places[axis]: each.arguments[name] for places, each in by_places.items()}
        if any(each.arguments[name] != items[places[axis]] for places, each in by_places.items()):
            return None  # what its item becomes depends on the item of another list
        lists[name] = Items(tuple(items.values()))
    return lists


def _as_rows(instances: Sequence[Task], names: list[str]) -> Expansion:
    rows = (Entries({name: each.arguments[name] for name in names if name in each.arguments}) for each in instances)
    return Expansion(rows=Items(tuple(rows)))
