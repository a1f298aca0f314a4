"""Read `expand` and `expand_kwargs`, which map a task or a group over lists.

An operator is read as a whole task for each written item, so every item gets the checks and rewrites of an unmapped
task. `passes.mapping` later finds the arguments that differ between those instances.
"""

import math
import re
from collections.abc import Collection, Iterable
from functools import partial
from itertools import product

from msgspec.structs import replace

from dagsmith.diagnostics import Note, Report, Span, rule
from dagsmith.diagnostics.suggest import listed, quoted
from dagsmith.lower.dependencies import Dependencies
from dagsmith.lower.outline import INVALID_MAPPING, Member
from dagsmith.lower.task import TaskReader, item_as_jinja
from dagsmith.model import helpers
from dagsmith.model.dag import ITEM_MACRO, Expansion, Group, Task, WrittenMapping
from dagsmith.model.values import (
    PLAIN_BUILTINS,
    Call,
    Entries,
    Import,
    Invalid,
    Item,
    Items,
    Literal,
    Output,
    Text,
    Value,
    entries_of,
    is_given,
    is_known,
    parts,
)
from dagsmith.registry.signatures import Signature, is_identifier
from dagsmith.spec import task as models
from dagsmith.spec.grammar import MAPPING_KEYS
from dagsmith.spec.readers import DATA, DATA_MAP, ListOf
from dagsmith.spec.reading import Reader, Reading
from dagsmith.spec.special_keys import special_key
from dagsmith.syntax.limits import MOST_INSTANCES
from dagsmith.syntax.nodes import Broken, Entry, Mapping, Node, Scalar, Sequence
from dagsmith.syntax.shapes import as_mapping, describe

_WITH_A_CLASS = """
    tasks:
      - group_id: each
        operator: TaskGroup
        expand: {table: [orders, users]}
        tasks: [{group_id: load, operator: steps.Load, table: %s}]
    # file: plugins/steps.py
    from airflow.sdk import TaskGroup
    from airflow.providers.standard.operators.bash import BashOperator

    class Load(TaskGroup):
        def __init__(self, table: str, **kwargs):
            super().__init__(**kwargs)
            BashOperator(task_id="run", bash_command=f"load {table}", task_group=self)
    """
ITEM_IN_CONSTRUCTOR = rule.warning(
    "item-in-constructor",
    """A group's class is called once, when Airflow loads the DAG, so an `$item` reaches it as a placeholder. It becomes
    the item's value only if the class passes it, unchanged, to a template field of a task.""",
    bad=_WITH_A_CLASS % "{$item: table}",
    good=_WITH_A_CLASS % "\"{{ item('table') }}\"",
)


class _ListReader:
    """What the mapping of a task and that of a group have in common."""

    reading: Reading

    def _entry(self, member: Member) -> Entry:
        first, *others = (member.written.entries[key] for key in MAPPING_KEYS if key in member.written.entries)
        kind = "group" if member.is_group else "task"
        if others:
            self._refuse(others[0].key.span, f"a {kind} has `expand` or `expand_kwargs`, not both", "keep one")
        if self.reading.has_item:
            advice = f"repeat this {kind} with `for_each`, or give the outer group's `expand` this list too"
            self._refuse(first.key.span, f"Airflow cannot map a {kind} inside a mapped group", advice)
        return first

    def _data_list(self, node: Node, reader: Reader) -> Value:
        source = self._source(node)
        return Items(tuple(reader.read(item, self.reading) for item in source)) if isinstance(source, list) else source

    def _source(self, node: Node) -> list[Node] | Value:
        """Return the items of a written list, or the value that gives a list when Airflow runs."""
        if isinstance(node, Sequence):
            return node.items
        is_special = isinstance(node, Broken) or (isinstance(node, Mapping) and special_key(node))
        value = DATA.read(node, self.reading) if is_special else None
        if isinstance(value, Output) and value.key:
            message = "Airflow maps only over a task's whole output"
            return self._refuse(node.span, message, "return the list itself, and remove `key`")
        if isinstance(value, Output | Import | Call | Invalid) or (value and self.reading.has_item):
            return value
        message = f"only a list can be mapped over, not {describe(node)}"
        return self._refuse(node.span, message, "write `[a, b]`, or an `$output`")

    def _keys(self, node: Node, what: str) -> Mapping:
        mapping = as_mapping(node, what, self.reading.report)
        if not mapping.entries and (isinstance(node, Mapping) or not self.reading.report.failed):
            self._refuse(node.span, f"{what} has nothing to map", "name an argument and its values")
        return mapping

    def _within_limit(self, count: int, node: Node) -> bool:
        if count > MOST_INSTANCES:
            advice = f"map over batches; Airflow allows {MOST_INSTANCES:,}"
            self._refuse(node.span, f"this makes {count:,} instances", advice)
        return count <= MOST_INSTANCES

    def _refuse(self, span: Span, message: str, advice: str, notes: Iterable[Note] = ()) -> Invalid:
        self.reading.report.add(INVALID_MAPPING, span, message, advice, notes=notes)
        return Invalid(span=span)


class Mapper(TaskReader, _ListReader):
    """Reads a task that has `expand` or `expand_kwargs`."""

    def mapped(self, member: Member) -> Task:
        key, node = self._entry(member)
        expand = member.written.entries.get("expand")
        if member.maker == "factory":
            self._refuse(key.span, "what a factory makes cannot be mapped", "repeat it with `for_each`")
            return self.read({})
        if member.maker == "decorator":
            return self._function(node, has_lists=expand is not None)
        fields, instances = self._operator_lists(node) if expand else self._operator_rows(node)
        names = [*fields.lists, *(name for name, _ in fields.items())]
        written = WrittenMapping(fields, node.span, {name: self._argument_of(name) for name in names}, tuple(instances))
        fixed = {name: value for name, value in instances[0].fields.items() if name not in written.arguments}
        return replace(instances[0], fields=fixed, mapping=fields, written_mapping=written)

    def _function(self, node: Node, *, has_lists: bool) -> Task:
        """Map a TaskFlow function. Its items are plain data, so the task is read only once."""
        task = self.read({})
        if has_lists:
            entries = self._keys(node, "`expand`").entries
            mapping = Expansion({name: self._data_list(entry.value, DATA) for name, entry in entries.items()})
            mapped = {name: entry.key.span for name, entry in entries.items()}
        else:
            mapping = Expansion(rows=self._data_list(node, DATA_MAP))
            mapped = {name: value.span for name, value in mapping.items()}
        self._check_call(task, mapped)
        self._within_limit(math.prod(len(each.items) for each in mapping.sources() if isinstance(each, Items)), node)
        return replace(task, mapping=mapping)

    def _check_call(self, task: Task, mapped: dict[str, Span]) -> None:
        if (positional := task.arguments.get("op_args")) and is_given(positional):
            self._refuse(positional.span, "a mapped function takes no positional arguments", "pass them in `op_kwargs`")
        fixed = entries_of(task.arguments.get("op_kwargs"))
        for name, span in ({str(key): each.span for key, each in fixed.items()} | mapped).items():
            if name in mapped and name in fixed:
                self._refuse(span, f"`{name}` is both mapped and in `op_kwargs`", "keep one of the two")
            elif name in self.reading.target.context.reserved:
                message = (
                    f"Airflow refuses `{name}` as an argument of a mapped function, since its context has that name"
                )
                self._refuse(span, message, "rename the function's argument")

    def _operator_lists(self, node: Node) -> tuple[Expansion, list[Task]]:
        sources = {name: self._source(value) for name, value in self._mappable(node, "`expand`").items()}
        lists = {name: each for name, each in sources.items() if isinstance(each, list)}
        at_run_time = {
            name: self._run_time_list(name, each) for name, each in sources.items() if isinstance(each, Value)
        }
        items: dict[str, dict[int, Value]] = {name: {} for name in lists}
        instances = []
        if self._within_limit(math.prod(map(len, lists.values())), node):
            for places in product(*(range(len(each)) for each in lists.values())):
                place_of = dict(zip(lists, places, strict=True))
                instances.append(self.read({**{name: lists[name][at] for name, at in place_of.items()}, **at_run_time}))
                for name, at in place_of.items():
                    items[name][at] = instances[-1].fields[name]
        fields = Expansion({name: at_run_time.get(name) or Items(tuple(items[name].values())) for name in sources})
        return fields, instances or [self.read({**dict.fromkeys(lists, Invalid()), **at_run_time})]

    def _run_time_list(self, name: str, source: Value) -> Value:
        if (argument := self._argument_of(name)) != name and not isinstance(source, Invalid):
            message = f"`{name}` becomes part of `{argument}` at compile time, so it cannot come from a run-time list"
            return self._refuse(source.span, message, f"map `{argument}` itself, and have the list hold whole ones")
        return source

    def _operator_rows(self, node: Node) -> tuple[Expansion, list[Task]]:
        source = self._source(node)
        if not (isinstance(source, list) and source and self._within_limit(len(source), node)):
            fields = Expansion(rows=Items(()) if isinstance(source, list) else source)
            return fields, [self.read({}, more_at_run_time=True)]
        rows = [self._mappable(item, "an item of `expand_kwargs`") for item in source]
        instances = [self.read(dict(row), more_at_run_time=not row) for row in rows]
        read = (Entries({name: each.fields[name] for name in row}) for row, each in zip(rows, instances, strict=True))
        return Expansion(rows=Items(tuple(read))), instances

    def _mappable(self, node: Node, what: str) -> dict[str, Node]:
        """Return the entries by their fields' names, and report those that cannot be mapped."""
        mappable = {}
        for name, (key, value) in self.form.gather(self._keys(node, what).entries, self.reading.report).items():
            if fixed := self.written.get(name) or self.unchecked.get(name):
                notes = [Note("fixed here", fixed.span)]
                self._refuse(key.span, f"`{name}` is both mapped and fixed", "keep one of the two", notes)
            elif self._is_same_for_all(name):
                advice = "set it on the task, or use `for_each`"
                self._refuse(key.span, f"`{name}` is the same for every instance", advice)
            else:
                mappable[name] = value
        return mappable

    def _is_same_for_all(self, name: str) -> bool:
        """Whether the scheduler or DagSmith reads this field, once for the whole task."""
        if name in models.TABLE_FIELDS:
            return self.form.settings[name].ours
        if name == "mode":
            return issubclass(self.form.model, models.SensorFields)
        return name != "params" and name in self.reading.registry.catalog.core("BaseOperator").arguments

    def _argument_of(self, name: str) -> str:
        setting = self.form.settings.get(name)
        return self.form.model.lowered_into if setting and setting.ours else name


# The group's function has each item as a parameter. Airflow's own call, or the code inside, needs these names.
_TAKEN_NAMES = ("self", "tg_factory", "dag", *PLAIN_BUILTINS, *helpers.NAMES)


def check_item_name(name: str, span: Span, report: Report) -> None:
    if name in _TAKEN_NAMES or not (name.isascii() and is_identifier(name)):
        message = f"{quoted(name)} cannot name an item, which becomes a parameter of a Python function"
        meant = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
        fixed = meant if meant != name and is_identifier(meant) else f"my_{meant}"
        report.add(INVALID_MAPPING, span, message, f"use a name such as `{fixed}`")


def report_unknown_item(name: str, span: Span, known: Collection[str], report: Report) -> None:
    message, (first, dot, keys) = f"this group has no item {quoted(name)}", name.partition(".")
    if dot and first in known:
        advice = f"""for one key of the item, write `"{{{{ {ITEM_MACRO}('{first}').{keys} }}}}"`"""
        report.add(INVALID_MAPPING, span, message, advice)
    else:
        report.unknown(INVALID_MAPPING, span, message, name, known, f"use {listed(known)}")


def check_items_of_constructor(arguments: dict[str, Value], signature: Signature, report: Report) -> None:
    """Warn of an `$item` for a parameter of a group's class whose annotation says that it needs the value itself."""
    for name, item in arguments.items():
        kinds = {each.kind for each in signature.arguments[name].shapes} if name in signature.arguments else set()
        if isinstance(item, Item) and kinds and kinds.isdisjoint(("any", "object")):
            message = f"`{name}` gets a placeholder when the DAG is loaded, not the item's value"
            advice = (
                f"""if the class puts it in a task's text, write `"{{{{ {ITEM_MACRO}('{item.name}') }}}}"`; """
                "if it needs the value itself, repeat the group with `for_each`"
            )
            report.add(ITEM_IN_CONSTRUCTOR, item.span, message, advice)


class GroupMapper(_ListReader):
    """Reads a group's `expand` or `expand_kwargs`, and knows the names that an `$item` inside it may have."""

    def __init__(self, member: Member, dependencies: Dependencies, reading: Reading) -> None:
        self.dependencies = dependencies
        self.reading = reading.with_outputs(partial(dependencies.output, asker=member, wired_by_airflow=True))
        self.names: dict[str, Span] = {}
        self.written: dict[str, list[Node]] = {}  # the values of each name, where the spec writes them out
        self.is_open = False  # only a run knows the names, so they are those that the tasks use
        key, node = self._entry(member)
        if member.has_group_class:
            advice = "put this group inside a plain TaskGroup, and map that one"
            self._refuse(key.span, "Airflow cannot map a subclass of TaskGroup", advice)
        if suffix := member.written.entries.get("add_suffix_on_collision"):
            self._refuse(suffix.key.span, "Airflow sets this itself on a mapped group", "remove it")
        self.mapping = self._lists(node) if key.text == "expand" else self._rows(node)
        sizes = (len(each.items) for each in self.mapping.sources() if isinstance(each, Items))
        self._within_limit(math.prod(sizes), node)

    def _lists(self, node: Node) -> Expansion:
        entries = self._keys(node, "`expand`").entries
        self.is_open = not entries
        for key, values in entries.values():
            self._declare(key)
            self.written[key.text] = values.items if isinstance(values, Sequence) else []
        return Expansion({name: self._data_list(entry.value, DATA) for name, entry in entries.items()})

    def _rows(self, node: Node) -> Expansion:
        rows = self._data_list(node, DATA_MAP)
        items = node.items if isinstance(node, Sequence) else []
        written = [each for each in items if isinstance(each, Mapping) and not special_key(each)]
        self.is_open = not written
        for key, value in (entry for row in written for entry in row.entries.values()):
            self._declare(key)
            self.written.setdefault(key.text, []).append(value)
        for row in written:
            if missing := [name for name in self.names if name not in row.entries]:
                advice = f"give every row the same keys; `{missing[0]}: null` will do"
                notes = [Note("another row has it", self.names[missing[0]])]
                self._refuse(row.span, f"this row lacks {listed(missing, 'and')}", advice, notes)
        return Expansion(rows=rows)

    def _declare(self, name: Scalar) -> None:
        if name.text not in self.names:
            check_item_name(name.text, name.span, self.reading.report)
            self.names[name.text] = name.span

    def has_item(self, name: Scalar) -> bool:
        if self.is_open:
            self._declare(name)
        elif name.text not in self.names:
            report_unknown_item(name.text, name.span, self.names, self.reading.report)
        return name.text in self.names

    def fit_item(self, item: Item, reader: Reader, reading: Reading) -> Value:
        """Read each written item as the field would, and return what gives the field that value when the task runs."""
        if reader is DATA:
            return item
        quiet = replace(self.reading, report=Report(), find_output=None)
        every = [(node, DATA.read(node, quiet)) for node in self.written.get(item.name, ())]
        plain = [(node, data) for node, data in every if is_given(data) and is_known(data)]
        if quiet.report.failed or not plain:
            return item
        trial = replace(reading, report=Report())
        read = [(data, reader.read(node, trial)) for node, data in plain]
        use = Note("it is used here", item.span)
        reading.report.extend(replace(each, notes=(*each.notes, use)) for each in trial.report.diagnostics)
        are_single = len(plain) == len(every) and all(isinstance(node, Scalar) for node, _ in plain)
        if are_single and isinstance(reader, ListOf) and all(isinstance(value, Items) for _, value in read):
            return Items((self.fit_item(item, reader.item, replace(reading, report=Report())),), span=item.span)
        becomes_text = False
        for data, value in read:
            texts = {each.span.place: each.text for each in parts(value) if isinstance(each, Text)}
            for each in (each for each in parts(data) if isinstance(each, Literal) and each.span.place in texts):
                if are_single and str(each.value) == texts[each.span.place]:
                    becomes_text = True
                else:
                    self._refuse(each.span, "this item goes to a field that takes text", "put it in quotes", [use])
        return item_as_jinja(item) if becomes_text else item

    def mapped(self, group: Group) -> Group:
        """Return the group with its mapping. Call it after reading the tasks."""
        mapping = replace(self.mapping, names=tuple(self.names))
        for task in group.tasks():
            if any(isinstance(each, Item) for each in parts(*task.values())):
                self.dependencies.items_are_taken(mapping.outputs(), task)
        return replace(group.with_tasks(lambda task: replace(task, group_mapping=mapping)), mapping=mapping)
