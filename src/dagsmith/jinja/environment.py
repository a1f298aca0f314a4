"""The Jinja environment that Airflow sets up for a DAG. The checks parse with it, and the sandbox evaluates with it.

Importing jinja2 is slow, so this module does it only when an environment is needed.
"""

import posixpath
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from dagsmith.model.dag import Dag
from dagsmith.model.values import Entries, Import, Items, Literal, Value, is_given, text_of

if TYPE_CHECKING:
    from jinja2 import Environment, nodes


class Extension(Struct, frozen=True):
    class_name: str  # its other name in `jinja2.ext`
    tags: tuple[str, ...]


EXTENSIONS = {
    "jinja2.ext.do": Extension("ExprStmtExtension", ("do",)),
    "jinja2.ext.loopcontrols": Extension("LoopControlExtension", ("break", "continue")),
    "jinja2.ext.i18n": Extension("InternationalizationExtension", ("trans",)),
    "jinja2.ext.debug": Extension("DebugExtension", ("debug",)),
}
_SWITCHES = ("trim_blocks", "lstrip_blocks", "keep_trailing_newline", "autoescape")
_UNDEFINED_CLASSES = ("Undefined", "ChainableUndefined", "DebugUndefined", "StrictUndefined")
_ALL_OPTIONS = "jinja_environment_kwargs"


class Settings(NamedTuple):
    """A DAG's `jinja_environment_kwargs` and `template_undefined`. The defaults are Airflow's."""

    extensions: tuple[str, ...] = ("jinja2.ext.do",)
    undefined: str = "StrictUndefined"
    options: tuple[tuple[str, object], ...] = ()
    ignored: tuple[str, ...] = ()  # the options that we cannot follow, such as those that name the author's code

    @property
    def has_unknown_extensions(self) -> bool:
        """True if the DAG may have tags, filters and tests that we do not know."""
        return "extensions" in self.ignored or _ALL_OPTIONS in self.ignored

    @property
    def is_strict(self) -> bool:
        """True if an undefined name is sure to fail the task."""
        return self.undefined == "StrictUndefined" and not {"undefined", _ALL_OPTIONS} & {*self.ignored}

    def may_allow(self, syntax_error: str) -> bool:
        """Return True if the error is about a tag that an unknown extension may provide."""
        return self.has_unknown_extensions and "unknown tag" in syntax_error

    def keywords(self) -> dict[str, Any]:
        """Return the arguments for `jinja2.Environment`."""
        import jinja2

        return {"extensions": self.extensions, "undefined": getattr(jinja2, self.undefined), **dict(self.options)}


# For code that reads Jinja without a DAG at hand. The checks refuse a tag whose extension the DAG does not list.
ANY_DAG = Settings(tuple(EXTENSIONS))


def _by_name(value: Value | None) -> dict[str, Value] | None:
    """Return a map's entries, or None if the map is not written out, as for an `$import`."""
    if isinstance(value, Entries):
        return {str(name): each for name, each in value.entries.items()}
    return None if is_given(value) else {}


def user_defined(dag: Dag, kind: str) -> dict[str, Value] | None:
    """Return the DAG's own `macros` or `filters`, or None if they are not known at compile time."""
    return _by_name(dag.arguments.get(f"user_defined_{kind}"))


def settings_of(dag: Dag) -> Settings:
    settings, given = Settings(), _by_name(dag.arguments.get(_ALL_OPTIONS))
    if given is None:
        settings, given = ANY_DAG._replace(ignored=(_ALL_OPTIONS,)), {}
    if (undefined := dag.arguments.get("template_undefined")) and is_given(undefined):
        given.setdefault("undefined", undefined)
    for name, value in given.items():
        settings = _with_option(settings, name, value)
    return settings


def _with_option(settings: Settings, name: str, value: Value) -> Settings:
    ignoring = settings._replace(ignored=(*settings.ignored, name))
    match name, value:
        case "extensions", Items(items):  # the list replaces Airflow's, so it can turn `do` off
            known = tuple(filter(None, map(_known_extension, items)))
            return (settings if len(known) == len(items) else ignoring)._replace(extensions=known)
        case "extensions", _:
            return ignoring._replace(extensions=tuple(EXTENSIONS))
        case "undefined", Import(module, attribute) if module.startswith("jinja2") and attribute in _UNDEFINED_CLASSES:
            return settings._replace(undefined=attribute)
        case "newline_sequence", _ if text_of(value) in ("\n", "\r\n", "\r"):
            return settings._replace(options=(*settings.options, (name, text_of(value))))
        case _, Literal(switch) if name in _SWITCHES:
            return settings._replace(options=(*settings.options, (name, bool(switch))))
    return ignoring


def _known_extension(value: Value) -> str | None:
    path = (value.path if isinstance(value, Import) else text_of(value) or "").replace(":", ".")
    return next((name for name, each in EXTENSIONS.items() if path in (name, f"jinja2.ext.{each.class_name}")), None)


def deployed_text(dag: Dag, name: str) -> str | None:
    """Return the text that Airflow finds under a name. In a copy, includes may have been renamed."""
    name = posixpath.normpath(name)
    if name not in dag.sources:
        return None
    return dag.files.get(name, dag.sources[name].text)


@lru_cache(maxsize=16)
def environment(settings: Settings = ANY_DAG) -> "Environment":
    from jinja2 import Environment

    return Environment(**settings.keywords())


def environment_for(text: str, settings: Settings = ANY_DAG) -> "Environment":
    """Return an environment that can parse a text. Extensions are slow to import, and only `{% ... %}` needs one."""
    return environment(settings if "{%" in text else settings._replace(extensions=()))


@lru_cache(maxsize=4096)
def parse(text: str) -> "nodes.Template":
    """Return the syntax tree, which callers share and must not change. Raises `jinja2.TemplateSyntaxError`."""
    return environment_for(text).parse(text)
