"""Dynamic mapping: `expand` and `expand_kwargs`.

A literal item is read and lowered as a whole task, so that it gets every check and every rewrite of an unmapped
one. What differs between the items is then mapped, and the rest is the partial.
"""

import math
from collections.abc import Iterable
from collections.abc import Mapping as Map
from dataclasses import dataclass, replace
from itertools import product
from typing import Protocol

from dagsmith.build.outline import Member
from dagsmith.build.templates import TemplatePass
from dagsmith.diagnostics import Note, Span, rule
from dagsmith.model.dag import Expansion, Task
from dagsmith.model.values import Call, Entries, Import, Invalid, Items, Key, Output, Value, is_given
from dagsmith.schemas import task as models
from dagsmith.schemas.form import Form, Given
from dagsmith.schemas.readers.base import Reading
from dagsmith.schemas.readers.containers import DATA, DATA_MAP
from dagsmith.schemas.readers.specials import special_key
from dagsmith.source.nodes import Broken, Entry, Mapping, Node, Sequence
from dagsmith.source.shapes import as_mapping, describe

INVALID_MAPPING = rule.error(
    "invalid-mapping",
    """`expand` maps arguments over lists, and `expand_kwargs` over a list of maps; either takes a whole `$output`.
    A key is mapped or fixed, not both. What the scheduler reads, such as `retries` or `pool`, cannot be mapped,
    and Airflow makes at most 1,024 instances.""",
    bad="tasks: [{task_id: greet, operator: BashOperator, expand: {bash_command: echo hello}}]",
    good="tasks: [{task_id: greet, operator: BashOperator, expand: {bash_command: [echo hello, echo bye]}}]",
)

MAPPING_KEYS = ("expand", "expand_kwargs")
_MOST_INSTANCES = 1024


class Lower(Protocol):
    def __call__(self, mapped: Given, reading: Reading, *, more_at_run_time: bool = False) -> Task: ...


@dataclass(frozen=True)
class Mapper:
    form: Form[models.Task]
    reading: Reading
    fixed: Given
    lower: Lower
    templates: TemplatePass

    def mapped(self, member: Member) -> Task:
        expand, expand_kwargs = (member.written.entries.get(key) for key in MAPPING_KEYS)
        key, node = expand or expand_kwargs or Entry(*member.written.entries["task_id"])
        if expand and expand_kwargs:
            self._refuse(
                expand_kwargs.key.span, "a task has `expand` or `expand_kwargs`, not both", "keep one"
            )
        if member.maker == "factory":
            self._refuse(key.span, "what a factory makes cannot be mapped", "repeat it with `for_each`")
            return self.lower({}, self.reading)
        if member.maker == "decorator":
            return self._function(node, is_expand=expand is not None)
        return self._expand(node) if expand else self._expand_kwargs(node)

    def _refuse(self, span: Span, message: str, advice: str, notes: Iterable[Note] = ()) -> Invalid:
        self.reading.report.add(INVALID_MAPPING, span, message, advice, notes=notes)
        return Invalid(span=span)

    def _source(self, node: Node) -> list[Node] | Value:
        """The items of a list, or the value that gives them when Airflow runs."""
        if isinstance(node, Sequence):
            return node.items
        value = (
            DATA.read(node, self.reading)
            if isinstance(node, Broken) or (isinstance(node, Mapping) and special_key(node))
            else None
        )
        if isinstance(value, Output) and value.key:
            return self._refuse(
                node.span,
                "Airflow maps only over a task's whole output",
                "return the list itself, and remove `key`",
            )
        if isinstance(value, Output | Import | Call | Invalid):
            return value
        return self._refuse(
            node.span,
            f"only a list can be mapped over, not {describe(node)}",
            "write `[a, b]`, or an `$output`",
        )

    def _within_limit(self, count: int, span: Span) -> bool:
        if count > _MOST_INSTANCES:
            self._refuse(
                span,
                f"this makes {count:,} instances",
                f"map over batches; Airflow allows {_MOST_INSTANCES:,}",
            )
        return count <= _MOST_INSTANCES

    def _keys(self, node: Node, what: str) -> Mapping:
        mapping = as_mapping(node, what, self.reading.report)
        if not mapping.entries and (isinstance(node, Mapping) or not self.reading.report.failed):
            self._refuse(node.span, f"{what} has nothing to map", "name an argument and its values")
        return mapping

    def _mappable(self, node: Node, what: str) -> dict[str, Node]:
        base = self.reading.registry.catalog.core("BaseOperator").arguments
        mappable = {}
        for name, (key, value) in self.form.gather(
            self._keys(node, what).entries, self.reading.report
        ).items():
            if name in self.fixed:
                notes = [Note("fixed here", self.fixed[name].span)]
                self._refuse(key.span, f"`{name}` is both mapped and fixed", "keep one of the two", notes)
            elif (name == "mode" and "timeout" in self.form.required) or (name in base and name != "params"):
                self._refuse(
                    key.span,
                    f"`{name}` is the same for every instance",
                    "set it on the task, or use `for_each`",
                )
            else:
                mappable[name] = value
        return mappable

    def _argument_of(self, name: str) -> str:
        setting = self.form.settings.get(name)
        return self.form.model.lowered_into if setting and setting.ours else name

    def _expand(self, node: Node) -> Task:
        sources = {name: self._source(value) for name, value in self._mappable(node, "`expand`").items()}
        lists = {name: each for name, each in sources.items() if isinstance(each, list)}
        late = {name: self._late(name, each) for name, each in sources.items() if not isinstance(each, list)}
        count = math.prod(map(len, lists.values()))
        if (
            not self._within_limit(count, node.span) or not count
        ):  # with no item, only the partial is left to read
            task = self.lower({**dict.fromkeys(lists, Invalid()), **late}, self.reading)
            return _with(
                task,
                [task],
                Expansion({self._argument_of(name): late.get(name, Items(())) for name in sources}),
            )
        combinations = list(product(*(range(len(each)) for each in lists.values())))
        variants = [
            self.lower(
                {name: lists[name][at] for name, at in zip(lists, places, strict=True)} | late, self.reading
            )
            for places in combinations
        ]
        changing = [name for name in _changing(variants, map(self._argument_of, lists)) if name not in late]
        if len(changing) == 1:
            mapped = {changing[0]: Items(tuple(_value(each, changing[0]) for each in variants))}
        elif set(changing) == lists.keys():
            mapped = {name: _along(axis, name, combinations, variants) for axis, name in enumerate(lists)}
        elif not late:
            return _with(variants[0], variants, Expansion(rows=_rows(variants, changing)), changing)
        else:
            mapped = {}
            self._refuse(
                node.span, "these lists cannot be mapped together with a run-time one", "use `expand_kwargs`"
            )
        order = dict.fromkeys((*map(self._argument_of, sources), *mapped))
        return _with(
            variants[0],
            variants,
            Expansion({name: each for name in order if (each := late.get(name) or mapped.get(name))}),
        )

    def _late(self, name: str, source: Value) -> Value:
        if (argument := self._argument_of(name)) != name and not isinstance(source, Invalid):
            message = f"`{name}` becomes part of `{argument}` at compile time, so it cannot come from a run-time list"
            return self._refuse(
                source.span, message, f"map `{argument}` itself, and have the list hold whole ones"
            )
        return source

    def _expand_kwargs(self, node: Node) -> Task:
        source = self._source(node)
        if not isinstance(source, list) or not source or not self._within_limit(len(source), node.span):
            task = self.lower({}, self.reading, more_at_run_time=True)
            return _with(task, [task], Expansion(rows=Items(()) if isinstance(source, list) else source))
        rows = [self._mappable(item, "an item of `expand_kwargs`") for item in source]
        variants = [self.lower(dict(row), self.reading, more_at_run_time=not row) for row in rows]
        changing = _changing(variants, (self._argument_of(name) for row in rows for name in row))
        return _with(variants[0], variants, Expansion(rows=_rows(variants, changing)), changing)

    def _function(self, node: Node, *, is_expand: bool) -> Task:
        """For TaskFlow, the keys are the function's arguments."""
        task = self.lower({}, self.reading)
        entries = self._keys(node, "`expand`").entries if is_expand else {}
        sources = (
            {name: self._source(entry.value) for name, entry in entries.items()}
            if is_expand
            else {"": self._source(node)}
        )
        self._within_limit(
            math.prod(len(each) for each in sources.values() if isinstance(each, list)), node.span
        )
        reader = DATA if is_expand else DATA_MAP
        values: dict[Key, Value] = {
            name: Items(tuple(reader.read(item, self.reading) for item in each))
            if isinstance(each, list)
            else each
            for name, each in sources.items()
        }
        passed = self.templates.apply(
            replace(task, arguments={"op_kwargs": Entries(values)}), is_builtin=False
        )
        lists = passed.arguments["op_kwargs"]
        assert isinstance(lists, Entries)
        expansion = (
            Expansion({str(name): each for name, each in lists.entries.items()})
            if is_expand
            else Expansion(rows=lists.entries[""])
        )
        self._check_call(
            task, expansion, {name: entry.key.span for name, entry in entries.items()}, node.span
        )
        return replace(task, mapping=expansion, templates=(*task.templates, *passed.templates))

    def _check_call(self, task: Task, expansion: Expansion, keys: Map[str, Span], span: Span) -> None:
        if is_given(positional := task.arguments.get("op_args")) and positional:
            self._refuse(
                positional.span, "a mapped function takes no positional arguments", "pass them in `op_kwargs`"
            )
        kwargs = task.arguments.get("op_kwargs")
        fixed = kwargs.entries if isinstance(kwargs, Entries) else {}
        rows = expansion.rows.items if isinstance(expansion.rows, Items) else ()
        for name in {
            *keys,
            *(key for row in rows if isinstance(row, Entries) for key in row.entries),
        } & fixed.keys():
            self._refuse(
                keys.get(str(name), span),
                f"`{name}` is both mapped and in `op_kwargs`",
                "keep one of the two",
            )
        context = self.reading.target.context
        for name in context.reserved.intersection(map(str, (*keys, *fixed))):
            message = f"Airflow refuses `{name}` as an argument of a mapped function, since its context has that name"
            self._refuse(keys.get(name) or fixed[name].span, message, "rename the function's argument")


def _value(task: Task, name: str) -> Value:
    return task.arguments.get(name) or Invalid()


def _changing(variants: list[Task], named: Iterable[str]) -> list[str]:
    every = dict.fromkeys(name for each in variants for name in each.arguments)
    differing = (
        name
        for name in every
        if any(each.arguments.get(name) != variants[0].arguments.get(name) for each in variants)
    )
    return [name for name in dict.fromkeys((*named, *differing)) if name in every]


def _along(axis: int, name: str, combinations: list[tuple[int, ...]], variants: list[Task]) -> Items:
    by_place = {places[axis]: _value(each, name) for places, each in zip(combinations, variants, strict=True)}
    return Items(tuple(by_place.values()))


def _rows(variants: list[Task], names: list[str]) -> Items:
    return Items(
        tuple(
            Entries({name: each.arguments[name] for name in names if name in each.arguments})
            for each in variants
        )
    )


def _with(task: Task, variants: list[Task], expansion: Expansion, in_rows: Iterable[str] = ()) -> Task:
    mapped = {*expansion.lists, *in_rows}
    arguments = {name: value for name, value in task.arguments.items() if name not in mapped}
    templates = {(each.text, each.span[:3]): each for variant in variants for each in variant.templates}
    return replace(task, arguments=arguments, mapping=expansion, templates=tuple(templates.values()))
