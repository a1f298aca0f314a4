"""Moves what the source shared, and Airflow's defaults, from the specs to their folders' defaults."""

from collections import Counter

from msgspec.structs import replace

from dagsmith.importers.draft import Field, Scope, Value
from dagsmith.importers.writing.spec import Setting, Spec

Settings = dict[Setting, Field]
_TAGS = ("dag", "tags")
_SCHEDULE = ("dag", "schedule")  # replaced whole, and none once a null has removed it
_DATES = ("start_date", "end_date")


def share(specs: list[Spec]) -> dict[Scope, Settings]:
    """The defaults of each folder that has any. Each spec keeps only what differs from them."""
    folders = sorted({spec.draft.folder[:depth] for spec in specs for depth in range(len(spec.draft.folder) + 1)})
    layers: dict[Scope, Settings] = {}
    for folder in folders:
        below = [spec for spec in specs if spec.draft.folder[: len(folder)] == folder]
        layers[folder] = _differing(_common(folder, below), _inherited(folder, layers))
    for spec in specs:
        inherited = _inherited(spec.draft.folder, layers)
        needless = {key for key in spec.needless if key not in inherited or key[1] == "data_interval"}
        spec.settings = {key: each for key, each in _differing(spec.settings, inherited).items() if key not in needless}
    return {folder: layer for folder, layer in layers.items() if layer}


def _inherited(folder: Scope, layers: dict[Scope, Settings]) -> Settings:
    inherited: Settings = {}
    for depth in range(len(folder) + 1):
        for key, each in layers.get(folder[:depth], {}).items():
            added = key == _TAGS and key in inherited
            inherited[key] = replace(each, value=inherited[key].value + each.value) if added else each
    return inherited


def _differing(settings: Settings, inherited: Settings) -> Settings:
    own = {
        key: each
        for key, each in settings.items()
        if key not in inherited or not _same(each.value, inherited[key].value)
    }
    if _TAGS in own and _TAGS in inherited:
        tags = own.pop(_TAGS)
        more = [tag for tag in tags.value if tag not in inherited[_TAGS].value]
        own |= {_TAGS: replace(tags, value=more)} if more else {}
    return own


def _common(folder: Scope, specs: list[Spec]) -> Settings:
    offers: dict[Setting, list[Field]] = {}
    for spec in specs:
        for key, each in spec.settings.items():
            if each.scope is not None and folder[: len(each.scope)] == each.scope and key not in spec.needless:
                offers.setdefault(key, []).append(each)
    common = {}
    for key, fields in offers.items():
        counts = Counter(repr(each.value) for each in fields)
        best = max(fields, key=lambda each: counts[repr(each.value)])
        if all(_can_inherit(spec, key, best.value) for spec in specs):
            common[key] = best
    return common


def _can_inherit(spec: Spec, key: Setting, value: Value) -> bool:
    if key[1] in _DATES and all((section, key[1]) in spec.settings for section in ("dag", "default_args")):
        return False  # a layer's date in one section replaces a weaker layer's in the other
    if key not in spec.settings:
        return spec.is_indifferent_to(key)
    own = spec.settings[key].value
    if key == _TAGS:
        return isinstance(own, list) and isinstance(value, list) and all(tag in own for tag in value)
    return key == _SCHEDULE or _same(own, value) or _replaces(own, value)


def _replaces(own: Value, weaker: Value) -> bool:
    """Between layers, maps merge and a null removes."""
    if isinstance(own, dict) and isinstance(weaker, dict):
        return all(key in own and _replaces(own[key], each) for key, each in weaker.items())
    return own is not None


def _same(one: Value, other: Value) -> bool:
    return repr(one) == repr(other)  # to `==`, 1 is True
