"""A fixtures folder: `gcs/BUCKET/OBJECT` and `bigquery/[PROJECT.]DATASET/TABLE.csv`."""

from collections.abc import Iterator
from pathlib import Path

from dagsmith.diagnostics.text import shown_path
from dagsmith.local.run import CannotRun
from dagsmith.local.run.fixture_tables import check_table
from dagsmith.model.dag import Dag
from dagsmith.model.jinja import has_jinja
from dagsmith.model.values import text_of
from dagsmith.registry.catalog import Json

_LAYOUT = "fixtures are `gcs/BUCKET/OBJECT` and `bigquery/[PROJECT.]DATASET/TABLE.csv`"
_SCHEMA = ".schema.json"
_ANY_PROJECT = "local-project"


def usual_fixtures(dag: Dag, root: Path) -> Path | None:
    return next(filter(Path.is_dir, (dag.spec.parent / "fixtures", root / "fixtures")), None)


def seeds_of(folder: Path | None, dag: Dag) -> Json:
    """What the emulators start with."""
    project = _project_of(dag)
    parts = {each.name: each for each in _folders(folder, loose_files=True)} if folder else {}
    if strangers := sorted(parts.keys() - {"gcs", "bigquery"}):
        raise _misplaced(parts[strangers[0]])
    buckets, datasets = (_folders(parts[name]) if name in parts else [] for name in ("gcs", "bigquery"))
    tables: Json = {}
    for each in datasets:
        tables.setdefault(each.name if "." in each.name else f"{project}.{each.name}", {}).update(_tables(each))
    return {
        "project": project,
        "buckets": {each.name: dict(_objects(each, each)) for each in buckets},
        "datasets": tables,
    }


def _project_of(dag: Dag) -> str:
    named = (text_of(task.get("project_id")) for task in dag.tasks.values())
    return next((each for each in named if each and not has_jinja(each)), _ANY_PROJECT)


def _objects(folder: Path, bucket: Path) -> Iterator[tuple[str, str]]:
    for each in _visible(folder):
        if each.is_dir():
            yield from _objects(each, bucket)
        else:
            yield each.relative_to(bucket).as_posix(), str(each.absolute())


def _tables(dataset: Path) -> Json:
    tables: dict[str, dict[str, Path]] = {}
    for file in _visible(dataset):
        name, dot, ending = file.name.partition(".")
        if dot + ending not in (".csv", _SCHEMA) or not file.is_file():
            raise _misplaced(file)
        tables.setdefault(name, {})["rows" if ending == "csv" else "schema"] = file.absolute()
    for files in tables.values():
        check_table(files.get("rows"), files.get("schema"))
    return {name: {kind: str(file) for kind, file in files.items()} for name, files in tables.items()}


def _folders(folder: Path, *, loose_files: bool = False) -> list[Path]:
    for each in _visible(folder):
        if not each.is_dir() and (not loose_files or each.suffix == ".csv"):
            raise _misplaced(each)
    return list(filter(Path.is_dir, _visible(folder)))


def _visible(folder: Path) -> list[Path]:
    return sorted(each for each in folder.iterdir() if not each.name.startswith("."))


def _misplaced(path: Path) -> CannotRun:
    return CannotRun(f"{shown_path(path)} is out of place: {_LAYOUT}")
