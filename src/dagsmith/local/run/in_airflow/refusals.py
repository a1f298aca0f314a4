"""Where the BigQuery emulator would report success, and do something other than BigQuery does."""

import re
from typing import Any

from .jobs import bare_sql, is_legacy_sql, tables_written


def why_refused(operator: Any) -> str:
    if partitions := [name for name in tables_written(operator) if "$" in name]:
        return f"the emulator loses rows that are written to a partition, as in `{partitions[0]}`"
    if is_legacy_sql(operator):
        return "BigQuery would read this as legacy SQL, and the emulator would not"
    if re.search(r",\s*,", bare_sql(operator)):
        return "the SQL has two commas in a row, which BigQuery rejects and the emulator accepts"
    return ""
