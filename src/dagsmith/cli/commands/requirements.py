from pathlib import Path

import click

from dagsmith.cli import options as shared
from dagsmith.driver.options import Options


@click.command("requirements")
@shared.targets
@shared.output_dir
@shared.reads_specs
def command(targets: tuple[Path, ...], options: Options) -> None:
    """Print the packages that the DAGs need, as a requirements file."""
    from dagsmith.cli import console
    from dagsmith.cli.compiling import sound_compilation
    from dagsmith.local.requirements import MixedCatalogs, requirements_text

    try:
        console.result(requirements_text(sound_compilation(targets, options)), end="")
    except MixedCatalogs as problem:
        raise click.ClickException(str(problem)) from problem
