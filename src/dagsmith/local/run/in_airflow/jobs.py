"""What a rendered BigQuery or Cloud Storage operator is about to do."""

from __future__ import annotations

import re
from typing import Any

_COMMENT_OR_STRING = re.compile(
    r"""(?P<name>`[^`]*`)|(?P<comment>--[^\n]*|#[^\n]*|/\*.*?\*/)|(?P<quote>'''|\"\"\"|'|")(?:\\.|.)*?(?P=quote)""",
    re.DOTALL,
)
_CREATED = re.compile(
    r"\bCREATE\s+(?:\w+\s+){0,3}?(?:TABLE|VIEW|FUNCTION|PROCEDURE)\s+(?:IF\s+NOT\s+EXISTS\s+)?([\w.`-]+)", re.I
)


def _configuration(operator: Any) -> Any:
    configuration = getattr(operator, "configuration", None)
    return configuration if isinstance(configuration, dict) else {}


def _sql(operator: Any) -> str:
    return str(_configuration(operator).get("query", {}).get("query") or getattr(operator, "sql", ""))


def bare_sql(operator: Any) -> str:
    """Without comments, and with its strings emptied."""
    return _COMMENT_OR_STRING.sub(lambda found: found["name"] or (" " if found["comment"] else "''"), _sql(operator))


def is_legacy_sql(operator: Any) -> bool:
    if "query" in _configuration(operator):
        return str(_configuration(operator)["query"].get("useLegacySql", True)).lower() == "true"
    return bool(_sql(operator) and operator.use_legacy_sql)


def tables_written(operator: Any) -> list[str]:
    """As `[project.]dataset.table`."""
    jobs = (each for each in _configuration(operator).values() if isinstance(each, dict))
    references = (job["destinationTable"] for job in jobs if "destinationTable" in job)
    names = [
        *(
            ".".join(str(each[key]) for key in ("projectId", "datasetId", "tableId") if key in each)
            for each in references
        ),
        *_CREATED.findall(bare_sql(operator)),
        getattr(operator, "destination_project_dataset_table", ""),
    ]
    return [name.replace("`", "").replace(":", ".") for name in names if "." in name]


def buckets_written(operator: Any) -> list[str]:
    extract = _configuration(operator).get("extract", {})
    exports = _sql(operator) if re.search(r"\bEXPORT\s+DATA\b", bare_sql(operator), re.I) else ""
    uris = f"{extract} {exports} {getattr(operator, 'destination_cloud_storage_uris', '')}"
    return list(filter(None, [*re.findall(r"gs://([\w.-]+)", uris), getattr(operator, "destination_bucket", "")]))
