from pathlib import Path

import click

from dagsmith.cli import options as shared
from dagsmith.driver.options import Options


@click.command("diff")
@click.argument("revision", metavar="REV")
@click.argument("targets", metavar="[TARGET]...", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option(
    "--format", "form", type=click.Choice(["text", "markdown"]), default="text", help="Markdown suits a pull request."
)
@click.option("--ungrouped", is_flag=True, help="Show each DAG's changes apart, even where they are alike.")
@shared.output_dir
@shared.reads_specs
def command(revision: str, targets: tuple[Path, ...], options: Options, form: str, ungrouped: bool) -> None:
    """Show what changes in Airflow since a git revision.

    It compares REV with the working tree, and changes neither. For a pull request, give `main...`: the
    commit at which this branch left main.
    """
    from dagsmith.cli import console
    from dagsmith.cli.differences import Markdown, Plain, report
    from dagsmith.diagnostics.text import printable
    from dagsmith.preview.diff.comparison import compare
    from dagsmith.preview.diff.git import GitError

    try:
        comparison = compare(revision, targets, options)
    except GitError as problem:
        raise click.ClickException(printable(str(problem))) from None
    console.show(comparison.errors)
    if comparison.found_specs:
        style = (Markdown if form == "markdown" else Plain)(comparison.secrets)
        console.result(report(comparison, revision, style, grouped=not ungrouped))
    if comparison.is_behind:
        console.status(
            f"note: {revision} has commits that this branch lacks, and they show as undone; "
            f"`{revision}...` leaves them out"
        )
    if comparison.errors:
        raise SystemExit(1)
