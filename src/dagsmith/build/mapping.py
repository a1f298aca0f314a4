"""Dynamic mapping: `expand` and `expand_kwargs`.

A literal item is read and lowered as a whole task, so that it gets every check and every rewrite of an unmapped
one. What differs between the items is then mapped, and the rest is the partial.
"""

import math
from collections.abc import Iterable
from itertools import product
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from dagsmith.build.mapped_function import over_lists, over_rows
from dagsmith.build.mapping_sources import read_keys, read_source, refuse, within_limit
from dagsmith.build.outline import Member
from dagsmith.build.templates import TemplatePass
from dagsmith.diagnostics import Note, Report
from dagsmith.model.dag import Expansion, Task
from dagsmith.model.values import Entries, Invalid, Items, Value
from dagsmith.schemas import task as models
from dagsmith.schemas.form import Form, Given
from dagsmith.schemas.readers.base import Reading
from dagsmith.source.nodes import Node

MAPPING_KEYS = ("expand", "expand_kwargs")
Variants = dict[tuple[int, ...], Task]  # by the place of its item in each list


class Lower(Protocol):
    def __call__(self, mapped: Given, reading: Reading, *, more_at_run_time: bool = False) -> Task: ...


class Mapper(Struct, frozen=True):
    form: Form[models.Task]
    reading: Reading
    fixed: Given
    lower: Lower
    templates: TemplatePass

    @property
    def report(self) -> Report:
        return self.reading.report

    def mapped(self, member: Member) -> Task:
        expand, expand_kwargs = (member.written.entries.get(key) for key in MAPPING_KEYS)
        key, node = expand or member.written.entries["expand_kwargs"]
        if expand and expand_kwargs:
            message = "a task has `expand` or `expand_kwargs`, not both"
            refuse(self.report, expand_kwargs.key.span, message, "keep one")
        if member.maker == "factory":
            refuse(self.report, key.span, "what a factory makes cannot be mapped", "repeat it with `for_each`")
            return self.lower({}, self.reading)
        if member.maker == "decorator":
            over = over_lists if expand else over_rows
            return over(self.lower({}, self.reading), node, self.reading, self.templates)
        return self._expand(node) if expand else self._expand_kwargs(node)

    def _mappable(self, node: Node, what: str) -> dict[str, Node]:
        entries = self.form.gather(read_keys(node, what, self.report).entries, self.report)
        mappable = {}
        for name, (key, value) in entries.items():
            if name in self.fixed:
                notes = [Note("fixed here", self.fixed[name].span)]
                refuse(self.report, key.span, f"`{name}` is both mapped and fixed", "keep one of the two", notes)
            elif self._is_read_by_scheduler(name):
                advice = "set it on the task, or use `for_each`"
                refuse(self.report, key.span, f"`{name}` is the same for every instance", advice)
            else:
                mappable[name] = value
        return mappable

    def _is_read_by_scheduler(self, name: str) -> bool:
        if name == "mode":
            return issubclass(self.form.model, models.Sensor)
        return name != "params" and name in self.reading.registry.catalog.core("BaseOperator").arguments

    def _argument_of(self, name: str) -> str:
        setting = self.form.settings.get(name)
        return self.form.model.lowered_into if setting and setting.ours else name

    def _expand(self, node: Node) -> Task:
        written = self._mappable(node, "`expand`")
        sources = {name: read_source(value, self.reading) for name, value in written.items()}
        lists = {name: each for name, each in sources.items() if isinstance(each, list)}
        late = {name: self._late(name, each) for name, each in sources.items() if not isinstance(each, list)}
        count = math.prod(map(len, lists.values()))
        if not (count and within_limit(count, node.span, self.report)):  # only the partial is left to read
            task = self.lower({**dict.fromkeys(lists, Invalid()), **late}, self.reading)
            empty = {self._argument_of(name): late.get(name, Items(())) for name in sources}
            return _with([task], Expansion(empty))
        by_places = self._variants(lists, late)
        variants = list(by_places.values())
        changing = [name for name in _changing(variants, map(self._argument_of, lists)) if name not in late]
        mapped = _as_lists(by_places, list(lists), changing)
        if mapped is None and not late:
            return _with(variants, Expansion(rows=_rows(variants, changing)), changing)
        if mapped is None:
            message = "these lists cannot be mapped together with a run-time one"
            refuse(self.report, node.span, message, "use `expand_kwargs`")
        every = {**(mapped or {}), **late}
        order = (*map(self._argument_of, sources), *every)
        return _with(variants, Expansion({name: every[name] for name in order if name in every}))

    def _variants(self, lists: dict[str, list[Node]], late: dict[str, Value]) -> Variants:
        variants = {}
        for places in product(*(range(len(each)) for each in lists.values())):
            items: Given = {name: lists[name][at] for name, at in zip(lists, places, strict=True)}
            variants[places] = self.lower(items | late, self.reading)
        return variants

    def _late(self, name: str, source: Value) -> Value:
        if (argument := self._argument_of(name)) != name and not isinstance(source, Invalid):
            message = f"`{name}` becomes part of `{argument}` at compile time, so it cannot come from a run-time list"
            advice = f"map `{argument}` itself, and have the list hold whole ones"
            return refuse(self.report, source.span, message, advice)
        return source

    def _expand_kwargs(self, node: Node) -> Task:
        source = read_source(node, self.reading)
        if not (isinstance(source, list) and source and within_limit(len(source), node.span, self.report)):
            task = self.lower({}, self.reading, more_at_run_time=True)
            return _with([task], Expansion(rows=Items(()) if isinstance(source, list) else source))
        rows = [self._mappable(item, "an item of `expand_kwargs`") for item in source]
        variants = [self.lower(dict(row), self.reading, more_at_run_time=not row) for row in rows]
        changing = _changing(variants, (self._argument_of(name) for row in rows for name in row))
        return _with(variants, Expansion(rows=_rows(variants, changing)), changing)


def _changing(variants: list[Task], named: Iterable[str]) -> list[str]:
    every = dict.fromkeys(name for each in variants for name in each.arguments)
    differing = (
        name for name in every if any(each.arguments.get(name) != variants[0].arguments.get(name) for each in variants)
    )
    return [name for name in dict.fromkeys((*named, *differing)) if name in every]


def _as_lists(variants: Variants, axes: list[str], changing: list[str]) -> dict[str, Value] | None:
    """Lists whose product gives these variants, if there are such."""
    if not all(name in each.arguments for name in changing for each in variants.values()):
        return None
    if len(changing) == 1:
        return {changing[0]: Items(tuple(each.arguments[changing[0]] for each in variants.values()))}
    if set(changing) != set(axes):
        return None
    lists: dict[str, Value] = {}
    for axis, name in enumerate(axes):
        by_place = {places[axis]: each.arguments[name] for places, each in variants.items()}
        if any(each.arguments[name] != by_place[places[axis]] for places, each in variants.items()):
            return None  # how its item is lowered depends on the item of another list
        lists[name] = Items(tuple(by_place.values()))
    return lists


def _rows(variants: list[Task], names: list[str]) -> Items:
    return Items(
        tuple(Entries({name: each.arguments[name] for name in names if name in each.arguments}) for each in variants)
    )


def _with(variants: list[Task], expansion: Expansion, in_rows: Iterable[str] = ()) -> Task:
    task, mapped = variants[0], {*expansion.lists, *in_rows}
    arguments = {name: value for name, value in task.arguments.items() if name not in mapped}
    templates = {(each.text, each.span.place): each for variant in variants for each in variant.templates}
    return replace(task, arguments=arguments, mapping=expansion, templates=tuple(templates.values()))
