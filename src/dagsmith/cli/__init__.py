"""The command line. Nothing else prints."""

import importlib
import os
import pkgutil

import click

from dagsmith import __version__
from dagsmith.cli import commands
from dagsmith.cli.options import verbosity


class _Commands(click.Group):
    """Each module of `cli.commands` is a command, found by its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.rstrip("_") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module in pkgutil.iter_modules(commands.__path__):
            if module.name.rstrip("_") == cmd_name:
                command: click.Command = importlib.import_module(f"{commands.__name__}.{module.name}").command
                return command
        return None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not ctx.resilient_parsing and self.get_command(ctx, args[0]) is None:
            from dagsmith.diagnostics.suggest import closest

            if meant := closest(args[0], self.list_commands(ctx), 0.6):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {meant!r}?")
        return super().resolve_command(ctx, args)


@click.group("dagsmith", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="dagsmith", message="%(prog)s %(version)s")
@verbosity
def main() -> None:
    """Compile YAML specs into plain Airflow DAG files."""
    try:
        os.getcwd()  # noqa: PTH109 - `--help` does without pathlib
    except FileNotFoundError:
        raise click.ClickException("the working folder no longer exists; `cd` to one that does") from None
