"""Turns Airflow's values into ones that an interpreter without Airflow can unpickle."""

from collections.abc import Iterator, KeysView, Mapping, Set, ValuesView
from datetime import date, datetime, timedelta
from enum import Enum


def plain(value):
    """The value in built-in types; the repr of whatever has no such form."""
    match value:
        case Enum():
            return plain(value.value)
        case None | bool():
            return value
        case datetime():
            return datetime.fromisoformat(value.isoformat())
        case date():
            return date.fromordinal(value.toordinal())
        case timedelta():
            return timedelta(seconds=value.total_seconds())
        case Mapping():
            return {plain(key): plain(item) for key, item in value.items()}
        case list() | KeysView() | ValuesView() | Iterator():
            return [plain(item) for item in value]
        case tuple():
            return tuple(plain(item) for item in value)
        case Set():
            return {plain(item) for item in value}
    for kind in (str, bytes, int, float):
        if isinstance(value, kind):
            return kind(value)
    return repr(value)
