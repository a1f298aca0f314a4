"""The keys of BigQuery's API, and the arguments that a task passes to it as they are."""

import json
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path

from dagsmith.spec.keys import ANYTHING, Key, Keys, Misspellings, ValueType

# By class and argument, the API's name for the map that it holds.
API_ARGUMENTS = {
    "BigQueryInsertJobOperator": {"configuration": "JobConfiguration"},
    "BigQueryCheckOperator": {"query_params": "QueryParameter"},
    "GCSToBigQueryOperator": {
        "schema_fields": "TableFieldSchema",
        "time_partitioning": "TimePartitioning",
        "range_partitioning": "RangePartitioning",
    },
}
# These fields become part of one of those arguments, and are checked there.
API_FIELDS = {
    "BigQueryInsertJobOperator": {
        "query_params": "QueryParameter",
        "time_partitioning": "TimePartitioning",
        "range_partitioning": "RangePartitioning",
    }
}


@cache
def api_maps() -> Mapping[str, Mapping[str, str]]:
    """Return each kind of map with its keys, and for each key the kind of map that it holds, if any."""
    maps: Mapping[str, Mapping[str, str]] = json.loads(
        (Path(__file__).parent.parent / "configs" / "bigquery_keys.json").read_bytes()
    )
    return maps


class ApiMap(ValueType):
    """One of the API's maps, or a list of them. It may have other keys too, since the API grows."""

    def __init__(self, name: str, reader: ValueType = ANYTHING) -> None:
        self.name = name
        self.title = f"BigQuery's `{name}`"
        self.reader = reader  # of the argument, if this map is a whole argument
        self.expected = reader.expected
        self.item = self

    @cached_property
    def keys(self) -> Keys:  # type: ignore[override]
        """These are made on first use, because a map may hold more of its own kind."""
        return {name: Key(api_map(inner) if inner else ANYTHING) for name, inner in api_maps()[self.name].items()}

    @property
    def misspellings(self) -> Misspellings:
        return Misspellings(self.keys, shortest=4)


@cache
def api_map(name: str, reader: ValueType = ANYTHING) -> ApiMap:
    return ApiMap(name, reader)
