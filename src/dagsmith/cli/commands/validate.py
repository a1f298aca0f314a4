from pathlib import Path

import click

from dagsmith.cli import options as shared
from dagsmith.driver.options import Options


@click.command("validate")
@shared.targets
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--hints", is_flag=True, help="Also show advice.")
@shared.output_dir
@shared.reads_specs
def command(targets: tuple[Path, ...], options: Options, strict: bool, hints: bool) -> None:
    """Check specs, and write nothing."""
    from dagsmith.cli import console
    from dagsmith.diagnostics import Severity
    from dagsmith.diagnostics.suggest import counted
    from dagsmith.diagnostics.text import shown_path
    from dagsmith.driver.compile import compile_paths

    compilation = compile_paths(targets, options)
    diagnostics = console.shown(compilation.diagnostics, hints=hints, strict=strict)
    console.show(diagnostics)
    for spec in compilation.specs:
        console.status(f"checked {shown_path(spec.path)}", 1)
    console.outcome(
        f"{counted(len(compilation.specs), 'spec')}: {', '.join(console.tally(diagnostics)) or 'no problems'}"
    )
    if not compilation.ok or (strict and any(each.severity is Severity.WARNING for each in diagnostics)):
        raise SystemExit(1)
