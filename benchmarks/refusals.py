"""Measures what it costs to refuse each spec that passes a limit: `python benchmarks/refusals.py`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

from limits.past import PAST

MOST_SECONDS, MOST_MEGABYTES = 2, 1024


def refusal(files):
    """Processor time, so that a busy machine matters less, and the peak of memory."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in ({"spec.yaml": files} if isinstance(files, str) else files).items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        command = [sys.executable, "-m", "dagsmith", "generate", "spec.yaml"]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 1
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


if __name__ == "__main__":
    refusal("")  # Python writes its bytecode
    for name, (_, files) in PAST.items():
        seconds, megabytes = refusal(files())
        verdict = "met" if seconds <= MOST_SECONDS and megabytes <= MOST_MEGABYTES else "MISSED"
        print(f"{name:32} {seconds:5.2f} s {megabytes:5.0f} MB  {verdict}", flush=True)
