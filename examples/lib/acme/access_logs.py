"""For access_log_report. Reads the common log format."""

import re
from collections import Counter
from pathlib import Path

_REQUEST = re.compile(r'"[A-Z]+ (?P<path>[^ ?]+)[^"]*" (?P<status>\d{3}) ')


def most_common(field, top, params):
    with Path(params["log_file"]).open(encoding="utf-8", errors="replace") as lines:
        counts = Counter(found[field] for line in lines if (found := _REQUEST.search(line)))
    return dict(counts.most_common(top))


def summarise(ti):
    pages = ti.xcom_pull(task_ids="count.pages")
    statuses = ti.xcom_pull(task_ids="count.statuses")
    return {
        "requests": sum(statuses.values()),
        "server_errors": sum(count for status, count in statuses.items() if status.startswith("5")),
        "busiest_page": max(pages, key=pages.get, default=None),
    }
