"""What a caller may choose about a compilation."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Options:
    airflow: int | None = None  # 3 if unset
    output_dir: Path | None = None  # ./dags if unset; template files are also looked for there
    pattern: str | None = None  # a regular expression that a spec's file name must contain
    fail_fast: bool = False
