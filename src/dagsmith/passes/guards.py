"""Keep a task that deletes, moves or mirrors from reaching more than its author meant.

What is known at compile time is refused here. Jinja gets a filter on each part that it substitutes. Any other
value is checked by a `pre_execute` hook.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial

from msgspec import Struct, field
from msgspec.structs import replace

from dagsmith.diagnostics import Note, Report, Span, rule
from dagsmith.jinja.tags import blank_tags, fixed_start, has_jinja, includes
from dagsmith.model.dag import Dag, Expansion, Task
from dagsmith.model.deletes import Deleter, Switch, deleter_of
from dagsmith.model.helpers import copy_guard, never_empty, never_empty_values, prefix_guard
from dagsmith.model.values import (
    Call,
    Entries,
    Env,
    Helper,
    Import,
    Invalid,
    Items,
    Key,
    Literal,
    Text,
    Value,
    entries_of,
    is_given,
    is_known,
    items_of,
    map_items,
    parts,
)
from dagsmith.regex import regex

EMPTY_PREFIX = rule.error(
    "empty-prefix",
    """An empty prefix matches every object, so a delete, a move or a mirror would empty the bucket. An empty
    `${...}` in a prefix is refused too, because the task would reach the folder above the one that was meant. A
    part that is known only at run time is checked then, and the task fails before it touches anything.""",
    bad='tasks: [{task_id: clean, operator: GCSDeleteObjectsOperator, bucket_name: acme, prefix: ""}]',
    good="tasks: [{task_id: clean, operator: GCSDeleteObjectsOperator, bucket_name: acme, prefix: tmp/}]",
)

Arguments = Mapping[Key, Value]
_ANY_TEXT = regex(r"\b(?:params|var|conf|xcom_pull|item)\b")  # what a template may get any text from
_RUN_DATE = regex(r"\b(?:(?:ds|ts)(?:_nodash)?|(?:logical|execution)_date|data_interval_\w+)\b")


def add_guards(dag: Dag, report: Report) -> Dag:
    return dag.with_tasks(lambda task: guard_task(task, report))


def guard_task(task: Task, report: Report) -> Task:
    """Return the task with the guards that it needs."""
    deleter = deleter_of(task)
    if deleter is None:
        return task
    guard = _Guard(task, deleter, report)
    task = replace(guard.apply(), filters=(*task.filters, *guard.filters))
    return _with_hook(task, copy_guard, {}) if _has_unseen_sources(task) else task


class _Guard(Struct):
    task: Task
    deleter: Deleter
    report: Report
    filters: list[str] = field(default_factory=list)
    # For the hook: arguments that must have a value, and those that are checked only if they are set.
    required: dict[str, None] = field(default_factory=dict)
    if_set: dict[str, None] = field(default_factory=dict)
    unless: str = ""
    joined: list[Value] = field(default_factory=list)  # environment variables that a `$call` makes part of a path

    def apply(self) -> Task:
        task, mapping = self.task, self.task.mapping
        instances = self._instances()
        deleting = [each for each in instances if self._may_delete(each)]
        if not deleting and not _has_run_time_rows(task):
            return task
        together = (deleting or instances)[0]
        fixed = self._guarded(dict(task.arguments.items()), together)
        if mapping:
            lists = {name: self._guarded_list(name, each, together) for name, each in mapping.lists.items()}
            mapping = Expansion(lists, mapping.rows and map_items(mapping.rows, self._guarded_row))
        if _has_run_time_rows(task):
            self.if_set |= dict.fromkeys((*self.deleter.selectors, *self.deleter.others))
        task = replace(task, arguments={str(name): value for name, value in fixed.items()}, mapping=mapping)
        needs_hook = (self.required or self.if_set) and not self.deleter.has_partitions
        return _with_hook(task, prefix_guard, self._hook_options(instances)) if needs_hook else task

    def _instances(self) -> list[Arguments]:
        """Return the arguments of each written row. Under `expand` there is one row, which holds the whole lists."""
        task, mapping = self.task, self.task.mapping or Expansion()
        shared: dict[Key, Value] = dict({**task.arguments, **mapping.lists}.items())
        return [{**shared, **entries_of(row)} for row in items_of(mapping.rows)] or [shared]

    def _may_delete(self, arguments: Arguments) -> bool:
        return not self.deleter.switches or any(
            state is not False for switch in self.deleter.switches for state in self._states(switch, arguments)
        )

    def _states(self, switch: Switch, arguments: Arguments) -> list[bool | None]:
        """Return whether the switch is on, for each value that it is mapped over, or None where only a run can tell."""
        name, *keys = switch.argument.split(".")
        if (value := arguments.get(name)) is None:
            return [self._default_state(name, switch)]
        is_mapped = self.task.mapping is not None and name in self.task.mapping.lists
        return [_state(each, keys, switch.word) for each in (items_of(value) if is_mapped else (value,))]

    def _default_state(self, name: str, switch: Switch) -> bool | None:
        """Return the state of a switch that is not written. A subclass may change its default, or set it itself."""
        signature = self.task.signature
        if signature is None or (name not in signature.arguments and signature.open):
            return False
        if name not in signature.arguments:
            return None
        return (signature.arguments[name].default or "").strip('"').lower() == (switch.word or "true")

    def _guarded_row(self, row: Value) -> Value:
        arguments: dict[Key, Value] = dict((*self.task.arguments.items(), *entries_of(row).items()))
        if not (isinstance(row, Entries) and self._may_delete(arguments)):
            return row
        return replace(row, entries=self._guarded(row.entries, arguments))

    def _guarded_list(self, name: str, values: Value, together: Arguments) -> Value:
        return map_items(values, lambda each: self._guarded({name: each}, together)[name])

    def _guarded(self, own: Arguments, together: Arguments) -> Arguments:
        """Guard these arguments. `together` also has those that the task gets from elsewhere."""
        result: Value = Entries(own)
        for argument in (*self.deleter.selectors, *self.deleter.others):
            result = self._descend(result, argument.split("."), (), partial(self._checked, argument, together))
        if _may_be_null(own.get(self.deleter.exact_names)):  # the class would then list the whole bucket
            self.unless = self.deleter.exact_names
            self.required |= dict.fromkeys(self.deleter.selectors)
        return entries_of(result)

    def _descend(
        self, value: Value, keys: list[str], path: tuple[str, ...], change: Callable[[str, Value], Value]
    ) -> Value:
        if not keys:
            return change(".".join(path), value)
        if isinstance(value, Entries) and (key := _key_like(keys[0], value)):
            inner = self._descend(value.entries[key], keys[1:], (*path, key), change)
            return replace(value, entries={**value.entries, key: inner})
        if not isinstance(value, Entries) and _needs_a_run(value):
            self.if_set[".".join((*path, *keys))] = None
        return value

    def _checked(self, argument: str, together: Arguments, path: str, value: Value) -> Value:
        if self.deleter.has_partitions:
            return self._with_guarded_partition(value)
        selects = argument in self.deleter.selectors
        if not is_given(value):  # as if it were left out
            has_alternative = self.deleter.needs_a_selector or is_given(together.get(self.deleter.exact_names))
            if selects and not has_alternative:
                self._refuse_empty_references(value, path)
            return value
        if not self._refuse_empty_references(value, path) and selects:
            for each in filter(is_given, self._with_items(value)):
                self._refuse_written_empty(each, path, is_narrowed=is_given(together.get(self.deleter.pattern)))
        if not is_known(value) or any(includes(each.text) for each in parts(value) if isinstance(each, Text)):
            name = path.partition(".")[0]
            is_everywhere = all(is_given(each.get(name)) for each in self._instances())
            (self.required if is_everywhere else self.if_set)[path] = None
        self.joined += (each for call in parts(value) for each in _joined_by(call) if isinstance(each, Env))
        return map_items(value, self._with_filters) if self._is_rendered(path) else value

    def _with_items(self, value: Value) -> list[Value]:
        if self.task.group_mapping is None:
            return [value]
        from dagsmith.jinja.written_items import values_with_items

        return values_with_items(value, self.task.group_mapping)

    def _refuse_empty_references(self, value: Value, path: str) -> bool:
        found = [(each.span, note) for each in parts(value) if (note := _empty_reference(each.span))]
        for span, note in found:
            name = note.label.split("`")[1]
            message = (
                f"`{name}` is empty, which leaves a gap in `{path}`, so the task could delete or move the wrong files"
            )
            advice = "give it a value; if this part is optional, put the whole path in one variable"
            self.report.add(EMPTY_PREFIX, span.find(f"${{{name}}}"), message, advice, notes=[note])
        return bool(found)

    def _refuse_written_empty(self, value: Value, path: str, *, is_narrowed: bool) -> None:
        for each in items_of(value) or (value,):
            text = each.as_written.strip() if isinstance(each, Text) else None
            is_root = self.deleter.has_folders and text is not None and not text.strip("/.")
            if is_root or (text == "" and not is_narrowed) or each == Items(()) or not is_given(each):
                message = f"this `{path}` selects everything, and the task deletes files"
                self.report.add(EMPTY_PREFIX, each.span, message, self.deleter.advice)

    def _is_rendered(self, path: str) -> bool:
        known = self.task.signature.arguments.get(path.partition(".")[0]) if self.task.signature else None
        return known is None or known.templated

    def _with_filters(self, value: Value) -> Value:
        if isinstance(value, Env) and value.default:
            return replace(value, default=map_items(value.default, self._with_filters))
        if isinstance(value, Call) and _joined_by(value):
            return replace(value, args=tuple(map(self._with_filters, value.args)))
        if not isinstance(value, Text) or value.verbatim or not has_jinja(value.as_written):
            return value
        from dagsmith.jinja.guarded_paths import guarded_jinja  # it imports Jinja, which is slow

        text = guarded_jinja(value.text)
        # Nothing is substituted, and yet it may come out empty.
        if never_empty.__name__ not in text and not fixed_start(text).strip():
            text = f"{{% filter {never_empty.__name__} %}}{text}{{% endfilter %}}"
        return self._rewritten(value, text)

    def _with_guarded_partition(self, table: Value) -> Value:
        if not (isinstance(table, Text) and _needs_a_run(table) and (at := blank_tags(table.text).find("$") + 1)):
            return table
        partition = table.text[at:]
        if _RUN_DATE.search(partition) and not _ANY_TEXT.search(partition):
            return table
        from dagsmith.jinja.guarded_paths import guarded_jinja

        return self._rewritten(table, guarded_jinja(table.text, after="$"))

    def _rewritten(self, value: Text, text: str) -> Text:
        if text != value.text:
            self.filters += (each.__name__ for each in (never_empty, never_empty_values) if each.__name__ in text)
        return replace(value, text=text, original=value.as_written)

    def _hook_options(self, instances: list[Arguments]) -> dict[str, Value]:
        switches = self.deleter.switches
        always_deletes = not _has_run_time_rows(self.task) and all(
            any(all(self._states(switch, each)) for switch in switches) for each in instances
        )
        lists = {
            "fields": list(self.required),
            "if_set": [name for name in self.if_set if name not in self.required],
            "when": [] if always_deletes else [switch.argument for switch in switches],
        }
        options: dict[str, Value] = {key: Items(tuple(map(Text, names))) for key, names in lists.items() if names}
        options |= {"parts": Items(tuple(self.joined))} if self.joined else {}
        return options | ({"unless": Text(self.unless)} if self.unless else {})


def _state(value: Value, keys: list[str], word: str) -> bool | None:
    if isinstance(value, Invalid):
        return False
    if keys and isinstance(value, Entries):
        key = _key_like(keys[0], value)
        return _state(value.entries[key], keys[1:], word) if key else False
    if _needs_a_run(value):
        return None
    if isinstance(value, Text):
        return value.as_written.lower() == word if word else bool(value.as_written)
    return isinstance(value, Literal) and bool(value.value)


def _key_like(name: str, within: Entries) -> str | None:
    """Find a key in either spelling, since Google's APIs take `includePrefixes` and `include_prefixes` alike."""
    return next(filter(within.entries.__contains__, _spellings(name)), None)


@cache
def _spellings(name: str) -> tuple[str, str]:
    return name, re.sub(r"(?<=[a-z\d])[A-Z]", lambda letter: f"_{letter[0].lower()}", name)


def _needs_a_run(value: Value) -> bool:
    """Whether only a run knows the value."""
    return has_jinja(value.as_written) and not value.verbatim if isinstance(value, Text) else not is_known(value)


def _joined_by(value: Value) -> tuple[Value, ...]:
    """Return the parts that a call such as `os.path.join` joins. What other functions do is not known."""
    if isinstance(value, Call) and isinstance(value.callee, Import):
        return value.args if value.callee.path.endswith((".join", ".format")) else ()
    return ()


def _may_be_null(value: Value | None) -> bool:
    if isinstance(value, Text):
        return _needs_a_run(value) and not fixed_start(value.as_written)
    return value is not None and not isinstance(value, Items) and _needs_a_run(value)


def _has_run_time_rows(task: Task) -> bool:
    rows = task.mapping.rows if task.mapping else None
    return rows is not None and not (isinstance(rows, Items) and all(isinstance(each, Entries) for each in rows.items))


def _empty_reference(span: Span) -> Note | None:
    """Return the `${...}` that put nothing into this text, also by way of other variables."""
    found = None
    while note := next((each for each in span.via if each.lacks_a_part), None):
        found, span = note, note.span
    return found


def _has_unseen_sources(task: Task) -> bool:
    """Whether a copy's sources could, in a run, do what `checks.copies` refuses when it is written out."""
    if not task.is_a("GCSToGCSOperator"):
        return False

    def is_set(*names: str) -> bool:
        return any(is_given(each) and each != Literal(False) for name in names for each in task.every(name))

    def is_free(value: Value) -> bool:
        templates = (each.as_written for each in items_of(value) if isinstance(each, Text) and _needs_a_run(each))
        return any(map(_ANY_TEXT.search, templates)) or not is_known(value)

    lists = [each for each in task.every("source_objects") if len(items_of(each)) > 1 or not isinstance(each, Items)]
    if is_set("destination_object") and any(map(is_free, lists)):
        return True
    sources = (*task.every("source_object"), *task.every("source_objects"))
    return is_set("match_glob", "exact_match", "source_object_required") and any(map(is_free, sources))


def _with_hook(task: Task, hook: Callable[..., object], options: Mapping[str, Value]) -> Task:
    """Add a `pre_execute` hook. The task's own hook runs first, since it may change the arguments that are checked."""
    call = Call(Helper(hook), items_of(task.arguments.get("pre_execute") or task.get("pre_execute")), options)
    return replace(task, arguments={**task.arguments, "pre_execute": call})
