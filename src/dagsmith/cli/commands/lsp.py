import click

from dagsmith.cli import options as shared
from dagsmith.driver.options import Options


@click.command("lsp")
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # editors' clients add it unasked
@shared.reads_specs
def command(options: Options) -> None:
    """Run the language server, on standard input and output."""
    from dagsmith.lsp.server import Server

    Server(options).start_io()
