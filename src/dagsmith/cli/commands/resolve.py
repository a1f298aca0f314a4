from pathlib import Path

import click

from dagsmith.cli import options as shared
from dagsmith.driver.options import Options


@click.command("resolve")
@shared.targets
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
@click.option("--origins", is_flag=True, help="Say beside each value where it came from.")
@shared.fail_fast
@shared.reads_specs
def command(targets: tuple[Path, ...], options: Options, output: Path | None, origins: bool) -> None:
    """Show each spec after all expansion.

    What it prints is itself a valid spec; several are separated by `---`.
    """
    from dagsmith.cli import console
    from dagsmith.driver.compile import compile_paths
    from dagsmith.driver.resolve import resolved_text
    from dagsmith.source.files import Files, absolute, real

    files = Files()
    compilation = compile_paths(targets, options, files)
    console.show(each for each in compilation.diagnostics if each.is_error)
    text = resolved_text(compilation, origins=origins, home=absolute(output).parent if output else None)
    if output is None:
        console.result(text, end="")
    elif output.exists() and real(output) in map(real, files.touched):
        raise click.UsageError(f"{output} is one of the inputs; name another file.")
    elif compilation.ok:
        console.write_file(output, text)
    if not compilation.ok:
        raise SystemExit(1)
