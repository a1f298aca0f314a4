"""Options that several commands share, and what the shell suggests for them after a tab.

`dagsmith --help` imports this module, so the compiler is imported only inside its functions.
"""

import functools
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from dagsmith.driver.options import Options
from dagsmith.registry.targets import VERSIONS

if TYPE_CHECKING:
    from dagsmith.driver.workspace import Workspace

F = TypeVar("F", bound=Callable[..., Any])
VERBOSITY = "dagsmith.verbosity"

PATH = click.Path(path_type=Path)
FILE = click.Path(path_type=Path, dir_okay=False)
FOLDER = click.Path(path_type=Path, file_okay=False)
EXISTING_FOLDER = click.Path(path_type=Path, file_okay=False, exists=True)
SPECS = click.Path(path_type=Path, readable=False)  # the compiler reports one that cannot be read


def verbosity(command: F) -> F:
    def remember(context: click.Context, parameter: click.Parameter, given: bool) -> None:
        level = 1 if parameter.name == "verbose" else -1
        if given and context.meta.setdefault(VERBOSITY, level) != level:
            context.fail("-v and -q exclude each other.")

    flag = functools.partial(click.option, is_flag=True, expose_value=False, callback=remember)
    command = flag("-q", "--quiet", help="Print only results and what fails.")(command)
    return flag("-v", "--verbose", help="Also name each file that is looked at.")(command)


def _regex(_context: click.Context, _parameter: click.Parameter, pattern: str | None) -> str | None:
    try:
        re.compile(pattern or "")
    except (re.error, OverflowError, RecursionError) as problem:
        raise click.BadParameter(f"not a regular expression: {problem}") from problem
    return pattern


airflow = click.option(
    "--airflow",
    type=click.Choice(VERSIONS),
    metavar="VERSION",
    help=f"The Airflow version to compile for: {', '.join(VERSIONS)}.  [default: the project's, or 3]",
)
output_file = click.option("-o", "--output", type=FILE, help="Write to this file.")
fail_fast = click.option("-x", "--fail-fast", is_flag=True, help="Stop at the first spec that has an error.")
output_dir = click.option(
    "-o",
    "--output-dir",
    type=PATH,
    help="The folder of DAG files, where SQL files are also looked for.  [default: the project's, or dags]",
)


def _targets(context: click.Context, _parameter: click.Parameter, paths: tuple[Path, ...]) -> tuple[Path, ...]:
    if not paths and not context.resilient_parsing:
        from dagsmith.expand.project import PROJECT_FILES

        if not any((folder / name).is_file() for folder in (Path.cwd(), *Path.cwd().parents) for name in PROJECT_FILES):
            context.fail("Name a spec or a folder of specs, or run this inside a project.")
    return paths


def _variables(_context: click.Context, _parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for name, equals, value in (pair.partition("=") for pair in pairs):
        from dagsmith.expand.variables import NAME, proper_name

        if not (equals and NAME.fullmatch(name)):
            raise click.BadParameter(f"write it as {proper_name(name)}=VALUE")
        if value.encode(errors="replace").decode() != value:
            raise click.BadParameter(f"the value of {name} is not UTF-8")
    return {name: value for name, _, value in (pair.partition("=") for pair in pairs)}


def _params(_context: click.Context, _parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all(pair.find("=") > 0 for pair in pairs):
        raise click.BadParameter("write it as NAME=VALUE")
    return remembering_secrets({name: value for name, _, value in (pair.partition("=") for pair in pairs)})


def remembering_secrets(given: dict[str, str]) -> dict[str, str]:
    """Return the named values, and have the console mask any secret among them."""
    from dagsmith.diagnostics.secrets import remember, secrets_among

    remember(secrets_among(given))
    return given


partition_key = click.option(
    "--partition-key",
    metavar="KEY",
    help="The partition of a partitioned DAG's run.  [default: the one that a cron schedule gives the run]",
)
params = click.option("--param", "params", metavar="NAME=VALUE", multiple=True, callback=_params, help="Set a param.")
targets = click.argument("targets", metavar="[TARGET]...", nargs=-1, callback=_targets, type=SPECS)


def reads_specs(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of every command that compiles, and pass them on as `options`."""

    @click.option("-p", "--pattern", metavar="REGEX", callback=_regex, help="Only specs whose file name matches.")
    @airflow
    @click.option(
        "--env", metavar="NAME", shell_complete=complete_environments, help="One of the project's environments."
    )
    @click.option(
        "--var", "variables", metavar="NAME=VALUE", multiple=True, callback=_variables, help="Set a variable."
    )
    @click.option("--no-cache", is_flag=True, help="Neither read nor write the cache of earlier results.")
    @verbosity
    @functools.wraps(command)
    def with_options(no_cache: bool, **given: Any) -> None:
        given.setdefault("hints", False)
        chosen = {name: given.pop(name) for name in Options.__struct_fields__ if name in given}
        command(options=Options(**chosen, cache=not no_cache), **given)

    return with_options


# Tab completion. In a broken project it suggests less, and prints nothing.


def complete_rules(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from dagsmith.driver.rules import all_rules

    return _starting(typed, all_rules())


def complete_classes(context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    listing = _workspace(context, Path.cwd()).registry.listing()
    return _starting(typed, (name for entry in listing for name in (entry.name, *entry.aliases)))


def complete_environments(context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    # With an option still open, click has not yet passed the other words to `targets`.
    targets = (Path(each).absolute() for each in context.params.get("targets") or context.args)
    folder = next((each for each in targets if each.exists()), Path.cwd())
    return _starting(typed, _workspace(context, folder).project.environments)


def _workspace(context: click.Context, folder: Path) -> "Workspace":
    from dagsmith.driver.workspace import Workspaces
    from dagsmith.syntax.files import Files

    return Workspaces(Options(airflow=context.params.get("airflow")), Files()).of(folder)


def _starting(typed: str, words: Iterable[str]) -> list[str]:
    return sorted({word for word in words if word.startswith(typed) and word.isprintable()})
