"""Leaving out the FinOps labels, which are the same on every task."""

from msgspec.structs import replace

from dagsmith.model.values import Entries, Value


def without_finops(value: Value) -> Value:
    if not isinstance(value, Entries):
        return value
    common = value.entries if value.constant == "FINOPS_LABELS" else value.base.entries if value.base else {}
    own = {key: (each, without_finops(each)) for key, each in value.entries.items() if common.get(key) != each}
    return replace(value, entries={key: new for key, (old, new) in own.items() if new == old or new != Entries({})})
