"""A new Airflow database. Migrating takes seconds, so a blank one is kept and copied."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path


def prepare_database(blank: Path, database: Path) -> None:
    if blank.exists():
        shutil.copyfile(blank, database)
        return
    subprocess.run([sys.executable, "-m", "airflow", "db", "migrate"], cwd=database.parent, check=True)
    with suppress(OSError, sqlite3.Error):  # a cache that cannot be written only costs time
        _keep(database, blank)


def _keep(database: Path, blank: Path) -> None:
    blank.parent.mkdir(parents=True, exist_ok=True)
    staged = blank.with_suffix(f".{os.getpid()}.part")
    with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(staged)) as copy:
        source.backup(copy)
    staged.replace(blank)
