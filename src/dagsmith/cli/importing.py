"""Writes an imported project, and tells what needs attention."""

import os
from pathlib import Path

import click

from dagsmith.cli import console
from dagsmith.diagnostics.suggest import counted, listed
from dagsmith.importers.writing.project import PROJECT_FILE, Imported


def write_and_tell(imported: Imported, folder: Path) -> None:
    """All of the project or none, since a spec means something else under other defaults."""
    targets = {folder / name: text for name, text in imported.files.items()}
    new = {path: text for path, text in targets.items() if not _holds(path, text)}
    if taken := [str(path) for path in new if os.path.lexists(path)]:
        raise click.ClickException(
            f"{listed(taken, 'and')} would be overwritten, so nothing was written; name a new folder"
        )
    if (rival := (folder / PROJECT_FILE).with_suffix(".yml")).exists():
        raise click.ClickException(f"`{rival}` is another project's, so nothing was written; name a new folder")
    findings = console.shown(imported.findings, hints=console.verbosity() >= 0, strict=True)
    console.show(findings)
    if not imported.dags:
        raise click.ClickException("no DAG was found to import")
    for path, text in new.items():
        console.write_file(path, text)
        console.outcome(f"wrote {path}")
    console.status(", ".join([f"{counted(imported.dags, 'DAG')} imported", *console.tally(findings)]))
    first = "settle each TODO and NOTE in the files, then " if imported.needs_attention else ""
    console.status(f"Next: {first}dagsmith validate {folder}")


def _holds(path: Path, text: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK) and path.read_bytes() == text.encode()  # noqa: PTH113
