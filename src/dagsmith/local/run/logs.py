"""A task's log, without Airflow's bookkeeping."""

import os
import re
from pathlib import Path

_MOST_BYTES = 1_000_000
_RECORDS = (
    re.compile(
        r"\d{4}-\S+Z \[(?P<level>\w+) *\] (?P<text>.*?) *\[[\w.]+\](?P<more> .*?)?? loc=(?P<file>\S+):\d+.*"
    ),
    re.compile(
        r"\[\d{4}-\S+\] \{(?P<file>\S+):\d+\} (?P<level>[A-Z]+) - ?(?P<text>.*)(?P<more>)"
    ),  # Airflow 2
)
_BOOKKEEPERS = {
    *("dag.py", "task_instances.py", "taskinstance.py", "task_runner.py", "supervisor.py", "xcoms.py"),
    *("_client.py", "workday.py", "plugins_manager.py"),
}
_CHATTER = re.compile(
    r"::(?:end)?group::.*|Tmp dir root location: .*|Output:|Task failed with exception"
    r"|Retrieving connection .*|empty cryptography key .*|\w+\.execute cannot be called outside .*"
)
_FRAME = re.compile(r'^  File "[^"\n]*/(?:site-packages/airflow|dagsmith_in_airflow)/.*\n(?:    .*\n)*', re.M)
_EMPTY_TRACEBACK = re.compile(r"^Traceback \(most recent call last\):\n(?!  )", re.M)


def read_log(path: Path) -> str:
    with path.open("rb") as file:
        start = file.seek(max(0, file.seek(0, os.SEEK_END) - _MOST_BYTES))
        lines = file.read().decode(errors="replace").splitlines()
    said = (_message(line) for line in (lines[1:] if start else lines))
    text = "".join(f"{line}\n" for line in said if line is not None)
    return _EMPTY_TRACEBACK.sub("", _FRAME.sub("", text)).rstrip()


def _message(line: str) -> str | None:
    record = next(filter(None, (each.fullmatch(line) for each in _RECORDS)), None)
    if record is None:
        return line
    is_routine = record["level"].lower() in ("debug", "info")
    if _CHATTER.fullmatch(record["text"]) or (is_routine and record["file"] in _BOOKKEEPERS):
        return None
    text = record["text"] + (record["more"] or "")
    return text if is_routine else f"{record['level'].lower()}: {text}"
