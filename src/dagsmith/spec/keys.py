"""The parts that the grammar is made of.

The grammar is a tree. A `ValueType` says what a value may be. If the value is a map, the type has `Key`s, and each key
has a type again. Every `Reader` is a `ValueType`, and so are the classes here, for values that a stage takes apart.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Generic, TypeVar

from msgspec import Struct

from dagsmith.registry.classes import Registry
from dagsmith.registry.targets import Target


class ValueType:
    """What a value may be. By itself, it allows anything."""

    expected = ""  # completes the message "expected ..."
    title = ""  # names a map with keys of its own, as in "a schedule"
    keys: "Keys" = {}  # noqa: RUF012  (it is never changed)
    item: "ValueType | None" = None  # of a list
    value: "ValueType | None" = None  # of a map whose keys the author chooses
    words: Collection[str] = ()  # to suggest, if they are the same on every Airflow

    def suggestions(self, target: Target) -> Collection[str]:
        """Return the words that an editor should suggest for this value."""
        return self.item.suggestions(target) if self.item and self.item is not self else self.words

    def resolved(self, context: "Context", written: Mapping[str, str]) -> "ValueType":
        """Return the type as it is in one project. If the value is a map, `written` has the text of its entries."""
        return self

    def under(self, name: str, context: "Context") -> "ValueType | None":
        """Return the type of the value under one key of this map."""
        proper = self.name_for(name)
        return self.keys[proper].takes if proper else self.value

    def name_for(self, written: str) -> str | None:
        """Return the proper name of a key that may be written by an alias."""
        return next((name for name, key in self.keys.items() if written in (name, *key.aliases)), None)


T = TypeVar("T", bound=ValueType, covariant=True)


class Key(Struct, Generic[T], frozen=True):
    """One key of a map: the type of its value, and its help."""

    takes: T
    doc: str = ""
    required: bool = False
    default: str | None = None
    aliases: tuple[str, ...] = ()
    suggests_aliases: bool = False  # they are as usual as the name, like `mountPath` and `mount_path`
    templated: bool = False  # Airflow renders Jinja in it
    common: bool = False  # it is not particular to this map, so an editor suggests it last
    hidden: bool = False  # it is accepted, but never suggested
    declared: str = ""  # the type in a class's signature, or of a task template's input


Keys = Mapping[str, Key[ValueType]]
ANYTHING = ValueType()


class Context(Struct, frozen=True, eq=False):
    """The parts of the grammar that differ between projects."""

    registry: Registry
    templates: Collection[str] = ()  # the names of the task templates
    inputs_of: Callable[[str], Keys] = lambda _template: {}
    rules: Collection[str] = ()  # those that a project may silence


class Depends(ValueType):
    """A type that is known only once the project is."""

    def __init__(self, make: Callable[[Context], ValueType]) -> None:
        self.make = make

    def resolved(self, context: Context, written: Mapping[str, str]) -> ValueType:
        return self.make(context)


class Word(ValueType):
    """One piece of text. If `exact` is set, it must be one of the words; otherwise they are suggestions."""

    def __init__(self, expected: str = "text", words: Collection[str] = (), *, exact: bool = False) -> None:
        self.expected = expected
        self.words = words
        self.exact = exact


class Several(ValueType):
    """A list. A single scalar counts as a list of one."""

    item: ValueType

    def __init__(self, item: ValueType, expected: str = "a list") -> None:
        self.item = item
        self.expected = expected


class Misspellings(Struct, frozen=True):
    """The keys that an open map refuses all the same: those one letter away from one of `names`."""

    names: Collection[str]
    shortest: int  # a shorter key may well be another word
    among_fields: bool = False  # a plural, or a field of some other class, is no misspelling


class Section(ValueType):
    """A map, which may be left empty or come from a variable.

    It refuses a key that is not among `keys`, unless `value` gives a type for such keys.
    """

    expected = "a map"

    def __init__(
        self,
        title: str,
        keys: Keys | None = None,
        value: ValueType | None = None,
        *,
        misspellings: Misspellings | None = None,
        short_form: ValueType | None = None,  # the scalar that may stand in place of the map
    ) -> None:
        self.title = title
        self.keys = keys or {}
        self.value = value
        self.misspellings = misspellings
        self.short_form = short_form
        if short_form:
            self.expected = f"{short_form.expected}, or a map"

    def suggestions(self, target: Target) -> Collection[str]:
        return self.short_form.suggestions(target) if self.short_form else ()
