"""Models and forms.

A model is a class that declares fields, each with its reader and its help. A form joins a model to the signature of an
Airflow class, and so knows every key that one map of a spec may hold.
"""

from abc import ABC
from collections.abc import Callable, Collection, Mapping
from functools import cache, cached_property, lru_cache, partial
from typing import ClassVar, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from dagsmith.diagnostics import Note, Report, Severity, Span
from dagsmith.diagnostics.span import NOWHERE
from dagsmith.diagnostics.suggest import listed, obvious_match, quoted
from dagsmith.model.values import Invalid, Literal, Value, is_known
from dagsmith.registry.catalog import CORE_NAMES
from dagsmith.registry.signatures import Argument, Signature
from dagsmith.registry.successors import replacement_for_argument
from dagsmith.registry.targets import Target
from dagsmith.registry.versions import advice_for_argument
from dagsmith.spec.by_signature import reader_for
from dagsmith.spec.readers import DATA
from dagsmith.spec.reading import Reader, Reading
from dagsmith.syntax import nodes
from dagsmith.syntax.nodes import Broken, Entry, Node, Scalar, is_null
from dagsmith.syntax.shapes import CONFLICTING_FIELDS, MISSING_FIELD, UNKNOWN_FIELD


class Setting(Struct, frozen=True):
    """Declares one field of a model, as in `retries = Setting(COUNT, "How often it is tried again.")`."""

    reader: Reader
    doc: str = ""
    aliases: tuple[str, ...] = ()
    default: str | None = None  # as a spec would write it; only where it is not Airflow's own
    required: bool = False
    nullable: bool = True
    takes_none: bool = False  # even though it is required
    erasing: str = ""  # the value that erases data, which a shared file may not force on a spec
    ours: bool = False  # not an argument of the Airflow class
    templated: bool = False  # if it is ours: it ends up in an argument that Airflow renders
    may_be_special: bool = False  # if it is ours: it may be a special value such as `$env`

    def __get__(self, model: "Model | None", owner: type) -> Value | None:
        """A model keeps the values that were given in its own attributes, so any other field reads as None."""
        return None

    def read(self, given: Node | Value, reading: Reading) -> Value:
        if isinstance(given, Value):
            return given
        if self.nullable and is_null(given):
            return Literal(None, span=given.span)
        value = self.reader.read(given, reading)
        if self.ours and not self.templated and not self.may_be_special and not is_known(value):
            return reading.refuse(value, "this must be known at compile time", "write it out, or use a variable")
        return value


class Required(Setting, frozen=True):
    """Declares a field that must be given, and so is never None."""

    required: bool = True

    def __get__(self, model: "Model | None", owner: type) -> Value:
        return Invalid()


class Model(ABC):  # noqa: B024  (without a metaclass, mypy takes these classes for unhashable)
    """The values of one map. A subclass declares each field with a `Setting`, and reads it as an attribute."""

    # If an operator declares one of these fields itself, it may mean something else, so its signature decides.
    shared_fields: ClassVar[tuple[str, ...]] = ()
    # Arguments that the class takes only in some cases, and never needs.
    withheld: ClassVar[tuple[str, ...]] = ()

    def __init__(self, given: Mapping[str, Node | Value], reading: Reading) -> None:
        """Read each given field. This never raises: a reader reports a mistake, and returns an `Invalid`."""
        fields = _fields_among(type(self), tuple(given))
        vars(self).update({name: setting.read(given[name], reading) for name, setting in fields})

    def written(self, *but: str) -> dict[str, Value]:
        return {name: value for name, value in vars(self).items() if name not in but} if but else dict(vars(self))


@cache
def settings_of(model: type[Model]) -> Mapping[str, Setting]:
    """Return a model's fields, with those of its bases first."""
    attributes = (pair for base in reversed(model.__mro__) for pair in vars(base).items())
    return {name: each for name, each in attributes if isinstance(each, Setting)}


@lru_cache(maxsize=1024)
def _fields_among(model: type[Model], names: tuple[str, ...]) -> list[tuple[str, Setting]]:
    """Return these fields in the model's order."""
    return [(name, setting) for name, setting in settings_of(model).items() if name in names]


M = TypeVar("M", bound=Model, covariant=True)
Given = dict[str, Node | Value]

_SET_BY_THE_COMPILER = ("dag", "task_group", "parent_group", "task_id", "group_id", "timetable", "full_filepath")
_CONNECTION_SPELLINGS = ("gcp_conn_id", "google_cloud_conn_id")
_UNCHECKED = Setting(DATA)
NEVER_MISSPELT = ("reads", "writes")  # `writer` and `ready` are one letter away, and are words too
SURELY_MISSPELT = 6  # from this length up, a word one letter from a field is not another word


class Filled(Struct, Generic[M], frozen=True):
    model: M
    others: dict[str, Value]  # the arguments that the model has no field for


class Form(Struct, Generic[M], frozen=True, eq=False, dict=True):
    title: str
    model: type[M]
    settings: Mapping[str, Setting]
    aliases: Mapping[str, str]
    open: bool = False  # the class's arguments are not all known, so other keys pass through
    advice: str = ""  # for an unknown key that resembles nothing
    checked_against: str = ""
    chosen: tuple[str, ...] = ()  # the arguments of a team's own class
    upgrade_advice: Callable[[str], str | None] = lambda _key: None  # for a key that a newer version has
    replacement: Callable[[str], str | None] = lambda _key: None  # for a key that was removed

    def refuses_as_too_new(self, key: Scalar, report: Report) -> bool:
        """Report a key that only a newer Airflow has. An open class may have it too, so there it only warns."""
        advice = self.upgrade_advice(key.text)
        if advice and self.open:
            message = f"{quoted(key.text)} is not a field of every task on this Airflow"
            advice += ". If the class does take it, put it under the task's `kwargs`"
            report.add(UNKNOWN_FIELD, key.span, message, advice, severity=Severity.WARNING)
        elif advice:
            message = f"{self.title} has no field {quoted(key.text)}"
            report.add(UNKNOWN_FIELD, key.span, message, advice, aside=self.checked_against)
        return advice is not None and not self.open

    def name_for(self, key: str) -> str | None:
        return self.aliases.get(key) or (key if key in self.settings else None)

    @cached_property
    def defaults(self) -> Given:
        return {
            name: Scalar(setting.default, NOWHERE, plain=True)
            for name, setting in self.settings.items()
            if setting.default is not None
        }

    @cached_property
    def required(self) -> list[str]:
        return [name for name, setting in self.settings.items() if setting.required]

    @cached_property
    def _modelled(self) -> frozenset[str]:
        """Return the fields that the model reads, without those that the class declares in its own way."""
        fields = settings_of(self.model).items()
        return frozenset(name for name, own in fields if self.settings.get(name, _UNCHECKED).reader is own.reader)

    def gather(self, entries: Mapping[str, Entry], report: Report, also: Collection[str] = ()) -> dict[str, Entry]:
        """Return the entries by field name, and report unknown keys. `also` holds more keys to suggest."""
        gathered: dict[str, Entry] = {}
        misspelt: dict[str, Entry] = {}
        for key, entry in entries.items():
            name = self.name_for(key)
            if name is None and not self.open:
                if meant := self._report_unknown(entry, report, also, entries):
                    misspelt[self.name_for(meant) or meant] = Entry(entry.key, Broken(entry.value.span))
            elif name is None and self.refuses(entry, report, also):
                continue
            elif first := gathered.get(name or key):
                message = f"`{key}` and `{first.key.text}` are the same field"
                notes = [Note("also set here", first.key.span)]
                report.add(CONFLICTING_FIELDS, entry.key.span, message, "keep one of the two", notes=notes)
            else:
                gathered[name or key] = entry
        for name, entry in misspelt.items():
            gathered.setdefault(name, entry)
        return gathered

    def given(self, entries: Mapping[str, Entry], report: Report) -> Given:
        """Return the values by field name, ready for `fill`, and report unknown keys."""
        return {name: entry.value for name, entry in self.gather(entries, report).items()}

    def taken(self, entries: Mapping[str, Entry], report: Report) -> dict[str, Entry]:
        """Return the entries that this form has a field for, and ignore the rest. This is for `default_args`."""
        return self.gather({key: entry for key, entry in entries.items() if self.name_for(key)}, report)

    def refuses(self, entry: Entry, report: Report, also: Collection[str] = ()) -> bool:
        """Report an open form's unknown key if it is one letter from a field. Return whether that is an error."""
        if self.refuses_as_too_new(entry.key, report):
            return True
        key, known = entry.key.text, [name for name in (*self.settings, *also) if name not in NEVER_MISSPELT]
        meant = obvious_match(key, known)
        if meant is None or key.removesuffix("s") == meant.removesuffix("s"):
            return False
        severity = Severity.ERROR if len(key) >= SURELY_MISSPELT else Severity.WARNING
        message = f"{quoted(key)} is one letter from `{meant}`"
        advice = f"did you mean `{meant}`? If the class does take it, put it under the task's `kwargs`"
        report.add(UNKNOWN_FIELD, entry.key.span, message, advice, severity=severity, suggestion=meant)
        return severity is Severity.ERROR

    def _report_unknown(
        self, entry: Entry, report: Report, also: Collection[str], present: Mapping[str, Entry]
    ) -> str | None:
        if self.refuses_as_too_new(entry.key, report):
            return None
        key, advice = entry.key.text, self.advice
        if is_null(entry.value) and not entry.key.span.file.text.startswith(":", entry.key.span.end):
            advice = "inside `{...}` a comma ends a value; put the value before this in quotes"
        elif holder := self._map_above(entry, present):
            advice = f"if it belongs to `{holder}`, indent it further than `{holder}`; otherwise, {advice}"
        known = [each for each in (*self.settings, *self.aliases, *also) if each not in present]
        message = f"{self.title} has no field {quoted(key)}"
        if replacement := self.replacement(key):
            advice, known = replacement, []
        return report.unknown(
            UNKNOWN_FIELD, entry.key.span, message, key, known, advice, aside=self.checked_against, chosen=self.chosen
        )

    def _map_above(self, entry: Entry, entries: Mapping[str, Entry]) -> str | None:
        """Return the field above an unknown key, if more indentation would make the key one of that field's entries."""
        at = entry.key.span
        fields = (each for name, each in entries.items() if self.name_for(name) and each.key.span.file is at.file)
        earlier = (each for each in fields if each.key.span.start < at.start)
        last = max(earlier, key=lambda each: each.key.span.start, default=None)
        if last is None or last.key.span.column != at.column:
            return None
        value = last.value
        is_open = not value.span.text or (isinstance(value, nodes.Mapping) and not value.span.text.startswith("{"))
        return last.key.text if is_open else None

    def fill(self, given: Given, span: Span, reading: Reading, *, partly: bool = False) -> Filled[M]:
        """Read every value. A missing field is reported at `span`, unless `partly` says that it may come later."""
        if missing := self._missing(given, span, Report() if partly else reading.report):
            given = given | missing
        modelled, others = {}, {}
        for name, each in given.items():
            setting = self.settings.get(name, _UNCHECKED)
            if not setting.nullable and not isinstance(each, Value) and is_null(each):
                each = reading.refuse(each, f"`{name}` may not be null", "give it a value, or remove it")
            if name in self._modelled:
                modelled[name] = each
            else:
                others[name] = setting.read(each, reading)
        return Filled(self.model(modelled, reading), others)

    def _missing(self, given: Given, span: Span, report: Report) -> Given:
        missing: Given = {}
        for name in self.required:
            each = given.get(name)
            if each is None or (not isinstance(each, Value) and is_null(each) and not self.settings[name].takes_none):
                doc = self.settings[name].doc
                advice = f"add `{name}: ...`" + (f": {doc[0].lower()}{doc[1:].rstrip('.')}" if doc else "")
                message = f"{self.title} needs `{name}`"
                report.add(MISSING_FIELD, each.span if each else span, message, advice, aside=self.checked_against)
                missing[name] = Invalid(span=span)
        return missing


@cache
def section_form(title: str, model: type[M]) -> Form[M]:
    settings = settings_of(model)
    return Form(title, model, settings, _aliases(settings), advice=f"use {listed(settings)}")


@cache
def class_form(title: str, model: type[M], signature: Signature, target: Target, *, open: bool = False) -> Form[M]:
    """Return the form of a class. It has the signature's arguments, and reads them as the model says where it can."""
    is_core = signature.name in CORE_NAMES
    left_out = {*_SET_BY_THE_COMPILER, *model.withheld, *([] if signature.kind == "util" else ["default_args"])}
    settings = {name: setting for name, setting in settings_of(model).items() if setting.ours}
    for name, argument in signature.arguments.items():
        if name not in left_out:
            settings[name] = _setting_for(replace(argument, core=True) if is_core else argument, model)
    renamed = {old: new for old, new in target.renamed.items() if new in settings}
    aliases = _aliases(settings) | renamed | _connection_aliases(signature, settings)
    settings = {name: setting for name, setting in settings.items() if name not in aliases}
    advice = f"`dagsmith list {signature.name}` shows what it takes"
    source = f"{signature.package} {signature.version}" if signature.package else "your own class"
    against = f"checked against {source}"
    is_own = not signature.module.startswith(("airflow.", "kubernetes."))
    chosen = tuple(name for name, argument in signature.arguments.items() if is_own and not argument.core)

    if chosen and not signature.package:  # `list` may not know the class
        besides = "" if signature.kind == "util" else "besides the fields of every task, "
        advice = f"{besides}it takes {listed(chosen)}"

    def upgrade_advice(key: str) -> str | None:
        return None if key in left_out else advice_for_argument(signature, key, target)

    is_open, replacement = open or signature.open, partial(replacement_for_argument, signature, fields=settings)
    return Form(title, model, settings, aliases, is_open, advice, against, chosen, upgrade_advice, replacement)


def _setting_for(argument: Argument, model: type[Model]) -> Setting:
    nullable = not argument.core or any(shape.kind in ("none", "any") for shape in argument.shapes)
    setting = settings_of(model).get(argument.name)
    if setting is None or (argument.name in model.shared_fields and not argument.core):
        takes_none = any(shape.kind == "none" for shape in argument.shapes)
        return Setting(reader_for(argument), required=argument.required, takes_none=takes_none, nullable=nullable)
    return setting if nullable else replace(setting, nullable=False)


def _connection_aliases(signature: Signature, settings: Mapping[str, Setting]) -> dict[str, str]:
    """Let a Google class take either spelling of its connection, whichever one it declares."""
    declared = [name for name in _CONNECTION_SPELLINGS if name in settings]
    if len(declared) != 1 or not is_google(signature):
        return {}
    return {name: declared[0] for name in _CONNECTION_SPELLINGS if name not in declared}


@cache
def is_google(signature: Signature) -> bool:
    return any(path.startswith("airflow.providers.google.") for path in (signature.path, *signature.ancestors))


def _aliases(settings: Mapping[str, Setting]) -> dict[str, str]:
    return {alias: name for name, setting in settings.items() for alias in setting.aliases}
