"""`dagsmith lineage` shows what builds a table and what depends on it."""

import json
from pathlib import Path

import click
from msgspec.structs import replace

from dagsmith.cli import console
from dagsmith.cli import options as shared
from dagsmith.cli.compiling import compile_batch, show_checked, stop_on_errors
from dagsmith.diagnostics.suggest import counted, listed
from dagsmith.diagnostics.text import shown_path
from dagsmith.driver.options import Options
from dagsmith.driver.spec import CompiledSpec, Keep
from dagsmith.preview.graph.diagrams import as_mermaid
from dagsmith.preview.lineage import formats
from dagsmith.preview.lineage.flow import DagTask, Flow
from dagsmith.syntax.files import is_yaml

_MOST_NAMES = 3


@click.command("lineage")
@click.argument("table", metavar="TABLE", required=False)
@click.argument("targets", metavar="[TARGET]...", nargs=-1, type=shared.SPECS)
@click.option("--all", "everything", is_flag=True, help="Show every table. Every argument is then a target.")
@click.option("--format", "form", type=click.Choice(["text", "json", "mermaid"]), default="text")
@shared.output_dir
@shared.reads_specs
def command(table: str | None, targets: tuple[Path, ...], options: Options, everything: bool, form: str) -> None:
    """Show what builds a table, and what depends on it.

    TABLE is a name such as `mart.orders`, with or without its project. The answer covers every DAG of the targets.
    """
    if everything and table is not None:
        targets, table = (Path(table), *targets), None
    elif not everything and (not table or table.endswith("/") or (is_yaml(Path(table)) and Path(table).is_file())):
        raise click.UsageError("Name a table first, as in `dagsmith lineage mart.orders`, or give --all.")
    compilation = compile_batch(targets, replace(options, hints=False), Keep.FINDINGS)
    stop_on_errors(compilation)
    show_checked(compilation)
    flow = Flow(dag for spec in compilation.specs for dag in spec.summaries)
    chosen = flow.find(table) if table else None
    tasks = flow.around(chosen) if chosen else flow.tasks
    if form == "json":
        console.document(formats.document_of(tasks), lambda shown: json.dumps(shown, indent=2) + "\n")
    elif form == "mermaid":
        console.document(formats.picture_of(flow, tasks), as_mermaid)
    elif flow.names:
        console.document(formats.rows_of(flow, chosen), formats.as_text)
    else:
        console.result("No task is known to read or write a table.")
    _note_partial(flow)
    _note_left_out(tasks, compilation.others)


def _note_partial(flow: Flow) -> None:
    if names := [f"{task.dag.id}: {task.id}" for task in flow.tasks if task.is_partial]:
        console.status(
            f"note: {counted(len(names), 'task')} may use more tables than DagSmith can see: {_some(names)}. "
            "A task can list them under `reads` and `writes`."
        )


def _note_left_out(tasks: list[DagTask], others: list[CompiledSpec]) -> None:
    """Name the project's specs that are not among the targets, and might add to the answer."""
    rest = Flow(dag for spec in others for dag in spec.summaries)
    writers = (rest.writers(each) for each in {use.table for task in tasks for use in task.tables.uses})
    readers = (rest.readers(each) for each in {use.table for task in tasks for use in task.tables.uses})
    paths = {task.dag.spec for found in (*writers, *readers) for task, _ in found}
    if names := [shown_path(spec.path) for spec in others if spec.path in paths or not spec.is_valid]:
        console.status(f"note: these tables may also be used in {_some(names)}. Name no target to see them all.")


def _some(names: list[str]) -> str:
    return listed(names, "and", len(names) if console.verbosity() >= console.VERBOSE else _MOST_NAMES)
