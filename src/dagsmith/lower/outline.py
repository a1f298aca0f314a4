"""Read the `tasks` lists as a tree of ids. This comes before any argument is read, since one can name another task."""

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from msgspec import Struct, field

from dagsmith.diagnostics import Note, Report, Span, rule
from dagsmith.diagnostics.suggest import obvious_match, quoted
from dagsmith.registry.classes import UNKNOWN_OPERATOR, KnownClass, Registry
from dagsmith.registry.signatures import split_path
from dagsmith.spec.decorators import DECORATORS, resolve_decorator
from dagsmith.spec.grammar import MAKERS, MAPPING_KEYS, is_dbt_group, is_group_class
from dagsmith.syntax.nodes import BOOLEAN_WORDS, Mapping, Node, Scalar, text_at
from dagsmith.syntax.shapes import CONFLICTING_FIELDS, MISSING_FIELD, UNKNOWN_FIELD, as_items, as_scalar, mismatch

if TYPE_CHECKING:
    from dagsmith.lower.dbt import DbtGroup

INVALID_ID = rule.error(
    "invalid-id",
    """An id holds letters, digits, `_`, `-` and `.`, and has at most 250 characters with its groups' prefixes.
    A group's has no `.` and at most 200. A DAG's has no `..`, and must fit a file name.""",
    bad="tasks: [{task_id: load orders, operator: EmptyOperator}]",
    good="tasks: [{task_id: load_orders, operator: EmptyOperator}]",
)
INVALID_MAPPING = rule.error(
    "invalid-mapping",
    """`expand` maps arguments over lists, and `expand_kwargs` over a list of maps; either takes a whole `$output`.
    A key is mapped or fixed, not both. What the scheduler reads, such as `retries` or `pool`, cannot be mapped,
    and Airflow makes at most 1,024 instances. A mapped group holds no mapped task or group, and each `$item` in it
    is one of the group's names.""",
    bad="tasks: [{task_id: greet, operator: BashOperator, expand: {bash_command: echo hello}}]",
    good="tasks: [{task_id: greet, operator: BashOperator, expand: {bash_command: [echo hello, echo bye]}}]",
)
DUPLICATE_ID = rule.error(
    "duplicate-id",
    "Tasks and groups share one set of ids in a DAG.",
    bad="tasks: [{task_id: load, operator: EmptyOperator}, {task_id: load, operator: EmptyOperator}]",
    good="tasks: [{task_id: load, operator: EmptyOperator}]",
)

_LONGEST = {"DAG": 250, "task": 250, "group": 200}
_FORBIDDEN = {"DAG": r"[^\w.-]|\.\.|^\.$", "task": r"[^\w.-]", "group": r"[^\w-]"}


def check_id(kind: str, name: str, span: Span, report: Report, prefix: str = "") -> bool:
    length = len(name.encode() if kind == "DAG" else prefix + name)
    if not (name.isascii() and name.isidentifier()) and (found := re.search(_FORBIDDEN[kind], name)):
        fixed = re.sub(f"(?:{_FORBIDDEN[kind]})+", "_", name).strip("_") or "main"
        what = "white space" if found[0].isspace() else f"`{found[0]}`"
        report.add(INVALID_ID, span, f"a {kind}'s id may not hold {what}", f"use an id such as {quoted(fixed)}")
    elif not name:
        report.add(INVALID_ID, span, f"a {kind}'s id may not be empty", "give it a name")
    elif length > _LONGEST[kind]:
        unit = "bytes" if kind == "DAG" else "characters, with its groups' prefixes" if prefix else "characters"
        report.add(INVALID_ID, span, f"this id has {length} {unit}", f"shorten it to {_LONGEST[kind]}")
    else:
        return True
    return False


class TakenIds(Struct):
    report: Report
    places: dict[str, Span] = field(default_factory=dict)

    def take(self, full_id: str, span: Span) -> bool:
        first = self.places.get(full_id)
        if first is None:
            self.places[full_id] = span
            return True
        repeated = first.place == span.place
        advice = (
            "put a `${each...}` value in the id, and list each item once" if repeated else "give one of them another id"
        )
        if repeated and any(note.item for note in span.via) and "${each." in span.text:
            advice = "rename one of the two items, or add a `${each...}` value that tells them apart to the id"
        notes = first.via if repeated else [Note("first used here", first)]
        self.report.add(DUPLICATE_ID, span, f"the id `{full_id}` is used twice", advice, notes=notes)
        return False


class Member(Struct, eq=False):
    """A task or a group whose id and class are known, and whose other fields are not read yet."""

    id: str
    name: str
    span: Span
    written: Mapping
    is_group: bool = False
    maker: str = "operator"  # one of MAKERS
    known: KnownClass | None = None
    children: list["Member"] = field(default_factory=list)
    left_out: bool = False  # by `when`, or because all that it holds is
    named: bool = True  # if not, its id was refused, and it is read only for its other errors
    is_dbt: bool = False  # it is a group with `dbt`, and has no children if that is left out or has an error
    dbt: "DbtGroup | None" = None

    @property
    def is_mapped(self) -> bool:
        return not self.written.entries.keys().isdisjoint(MAPPING_KEYS)

    @property
    def has_group_class(self) -> bool:
        return self.known is not None and is_group_class(self.known, self.written.entries)

    @property
    def fills_itself(self) -> bool:
        """Whether it is a group whose class makes all its tasks. A class that was not found may do so too."""
        entries = self.written.entries
        is_refused = self.is_group and self.known is None and "operator" in entries and not self.left_out
        return (self.has_group_class or is_refused) and "tasks" not in entries and not self.is_dbt

    def members(self) -> Iterator["Member"]:
        for child in self.children:
            if child.named:
                yield child
                yield from child.members()


class Outliner(Struct):
    registry: Registry
    report: Report
    ids: TakenIds
    complete: bool = True  # false once something could not be named
    read_dbt: "Callable[[Member], DbtGroup | None]" = lambda _group: None

    def root(self, spec: Mapping, span: Span) -> Member:
        root = Member("", "", span, spec, is_group=True)
        self._fill(root, "")
        if root.left_out:
            self._report_empty(root, "every task of this spec is left out")
        return root

    def _fill(self, group: Member, prefix: str) -> None:
        items = as_items(group.dbt.tasks if group.dbt else group.written.get("tasks"), "`tasks`", self.report)
        if not items and not group.left_out:
            self._report_empty(group, f"this {'group' if group.id else 'spec'} has no tasks")
        children = [self._member(item, prefix) for item in items if not _is_empty_loop(item)]
        # Two `when`s may choose between tasks of one id; the id then means the one that is kept.
        by_id = {child.id: child for child in children if child and child.left_out}
        by_id |= {child.id: child for child in children if child and not child.left_out}
        group.children = [child for child in children if child and (not child.left_out or by_id[child.id] is child)]
        group.left_out |= bool(items) and all(child and child.left_out for child in children)

    def _report_empty(self, group: Member, message: str) -> None:
        entry = group.written.entries.get("tasks")
        advice = "add one under `tasks`, as in `- {task_id: start, operator: EmptyOperator}`"
        self.report.add(MISSING_FIELD, entry.key.span if entry else group.span, message, advice)
        self.complete = False

    def _member(self, item: Node, prefix: str) -> Member | None:
        if not isinstance(item, Mapping):
            mismatch(item, "a task", "write a map with `task_id` and `operator`", self.report)
            self.complete = False
            return None
        member = Member("?", "?", _start(item), self._with_meant_keys(item), left_out="when" in item.entries)
        entries = member.written.entries
        member.is_dbt = "dbt" in entries and is_dbt_group({key: text_at(member.written, key) for key in entries})
        if not member.left_out and not member.is_dbt:
            self._find_class(member)
        member.is_group = (
            member.is_dbt
            or member.has_group_class
            or (member.known.name == "TaskGroup" if member.known else "tasks" in entries or "group_id" in entries)
        )
        if member.is_group and "task_id" in entries and "group_id" not in entries:
            member.written = self._renamed(member.written, "task_id", "group_id")
        if name := self._required(member, "group_id" if member.is_group else "task_id"):
            member.id, member.name, member.span = prefix + name.text, name.text, name.span
        member.named = name is not None and self._claim(member, prefix)
        self.complete &= member.named
        if member.is_dbt and not member.left_out:
            member.dbt = self.read_dbt(member)
            self.complete &= member.dbt is not None
        if member.dbt or (member.is_group and not member.is_dbt and not member.fills_itself):
            flag = member.written.get("prefix_group_id")
            prefixes = not isinstance(flag, Scalar) or BOOLEAN_WORDS.get(flag.text.strip().lower(), True)
            inner = self if member.named else Outliner(self.registry, self.report, TakenIds(self.report))
            inner._fill(member, f"{member.id}." if prefixes else "")
        return member

    def _with_meant_keys(self, item: Mapping) -> Mapping:
        for keys in (("task_id", "group_id"), (*MAKERS, "dbt") if "group_id" in item.entries else MAKERS):
            for key in item.entries if item.entries.keys().isdisjoint(keys) else ():
                if meant := obvious_match(key, keys) or ("dbt" in keys and key in ("dtb", "DBT") and "dbt"):
                    item = self._renamed(item, key, meant)
                    break
        return item

    def _renamed(self, item: Mapping, key: str, meant: str) -> Mapping:
        entry, message = item.entries[key], f"`{key}` is not a field here"
        self.report.unknown(UNKNOWN_FIELD, entry.key.span, message, key, [meant], f"write `{meant}`")
        return Mapping({meant: entry, **item.without(key).entries}, item.span)

    def _find_class(self, member: Member) -> None:
        member.maker, *others = [key for key in MAKERS if key in member.written.entries] or ["operator"]
        if others:
            first, second = (member.written.entries[key].key.span for key in (member.maker, others[0]))
            message = f"`{others[0]}` stands in place of `{member.maker}`"
            self.report.add(CONFLICTING_FIELDS, second, message, "keep one of them", notes=[Note("and this", first)])
        elif (name := self._required(member, member.maker)) is None:
            return
        elif member.maker == "operator" and self._is_bare_group_class(bare := name.text.strip()):
            advice = f"write its dotted path, as in `{'cosmos' if bare == 'DbtTaskGroup' else 'acme.groups'}.{bare}`"
            self.report.add(UNKNOWN_OPERATOR, name.span, f"no class is named `{bare}`", advice)
        elif (
            member.maker == "operator" and bare.removeprefix("@") in DECORATORS and bare not in self.registry.registered
        ):
            advice = f"write `decorator: {bare.removeprefix('@')}`"
            self.report.add(UNKNOWN_OPERATOR, name.span, f"`{bare}` is a decorator, not a class", advice)
        elif member.maker == "operator":
            member.known = self.registry.resolve(name.text.strip(), name.span, self.report)
        elif member.maker == "decorator":
            member.known = resolve_decorator(name, self.registry, self.report)
        elif path := split_path(name.text):
            member.known = KnownClass(*path, "operator")
        else:
            mismatch(name, "a dotted path", "write it as in `package.module.function`", self.report)

    def _is_bare_group_class(self, name: str) -> bool:
        is_bare = name.isidentifier() and name.endswith("TaskGroup") and name != "TaskGroup"
        return is_bare and name not in self.registry.registered and not self.registry.catalog.paths(name)

    def _required(self, member: Member, key: str) -> Scalar | None:
        entries = member.written.entries
        if key in entries:
            return as_scalar(entries[key].value, f"text for `{key}`", self.report)
        if key == "operator" and "with" in entries:
            advice = "to use a template, name it with `use`"
        elif key == "operator":
            advice = "add `operator: TaskGroup`" if "tasks" in entries else "add it, as in `operator: BashOperator`"
        else:
            advice = f"add `{key}: ...` to name it"
        self.report.add(MISSING_FIELD, member.span, f"this task needs `{key}`", advice)
        return None

    def _claim(self, member: Member, prefix: str) -> bool:
        kind, prefix = ("group", "") if member.is_group else ("task", prefix)
        if not check_id(kind, member.name, member.span, self.report, prefix):
            return False
        target = self.registry.target
        is_nested_group = member.is_group and member.id != member.name and not member.left_out
        if is_nested_group and target.group_names_are_global and member.name in self.ids.places:
            message = f"on {target} a nested group cannot have the name of the earlier `{member.name}`"
            notes = [Note("that one", self.ids.places[member.name])]
            self.report.add(DUPLICATE_ID, member.span, message, "rename one of them", notes=notes)
        joins = (f"{member.id}.{side}_join_id" for side in ("upstream", "downstream") if member.is_group)
        return member.left_out or all(self.ids.take(each, member.span) for each in (member.id, *joins))


def _is_empty_loop(item: Node) -> bool:
    return isinstance(item, Mapping) and list(item.entries) == ["when"]


def _start(item: Mapping) -> Span:
    """Return the place of the item's first key, which is on the line where the item starts."""
    first = next(iter(item.entries.values()), None)
    return first.key.span if first and item.span.start <= first.key.span.start else item.span
