"""`dagsmith generate` writes the DAG files, and says what it did to each."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import click
from msgspec import Struct

from dagsmith.cli import console
from dagsmith.cli import options as shared
from dagsmith.cli.compiling import compile_batch
from dagsmith.diagnostics import Report
from dagsmith.diagnostics.suggest import counted
from dagsmith.diagnostics.text import shown_path
from dagsmith.driver.generate import generate_all
from dagsmith.driver.options import Options
from dagsmith.driver.spec import Keep
from dagsmith.output.folder import Plan, dbt_copy_of
from dagsmith.syntax.files import Files


@click.command("generate")
@shared.targets
@shared.output_dir
@click.option("--dry-run", is_flag=True, help="Say what would change, and write nothing.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if the output is stale.")
@click.option("--prune", is_flag=True, help="Remove generated files that no spec produces any more.")
@click.option(
    "--force",
    is_flag=True,
    help="Overwrite files that were edited, were not generated here, or are another environment's. "
    "With --prune, also remove DAGs that another environment, or a spec outside the targets, may need.",
)
@click.option("--no-format", is_flag=True, help="Skip formatting by ruff.")
@click.option(
    "--watch", "keep_watching", is_flag=True, help="Generate again whenever a spec, or a file that one uses, changes."
)
@shared.fail_fast
@shared.reads_specs
def command(targets: tuple[Path, ...], options: Options, keep_watching: bool, **flags: bool) -> None:
    """Write a DAG file for each spec.

    A spec that has an error does not stop the others, and keeps its last good output.
    """
    generation = _Generation(targets, options, **flags)
    if keep_watching:
        from dagsmith.driver.rounds import watch

        with suppress(KeyboardInterrupt):
            for files in watch():
                generation.run(files)
                console.status("Watching for changes; Ctrl-C stops.")
    elif not generation.run():
        raise SystemExit(1)


class _Generation(Struct, frozen=True):
    targets: tuple[Path, ...]
    options: Options
    dry_run: bool
    check: bool
    prune: bool
    force: bool
    no_format: bool

    @property
    def writes(self) -> bool:
        return not (self.dry_run or self.check)

    def run(self, files: Files | None = None) -> bool:
        """Generate once, print what happened, and return whether all went well."""
        keep = Keep.CODE if self.no_format else Keep.FORMATTED_CODE
        compilation, report = compile_batch(self.targets, self.options, keep, files), Report()
        diagnostics = compilation.of_severity(console.severities())
        console.show(diagnostics)
        how = {"write": self.writes, "formatted": not self.no_format, "force": self.force, "prune": self.prune}
        plans = generate_all(compilation, self.options, report, **how)
        console.show(report.diagnostics)
        totals = sum(map(self._show_plan, plans), Counter[str]())
        counts = [f"{counted(number, 'file')} {what}" for what, number in totals.items()]
        counts += console.tally([*diagnostics, *report.diagnostics])
        console.status(f"{counted(len(compilation.specs), 'spec')}: {', '.join(counts) or 'nothing to do'}")
        stale = self.check and any(plan.writes or plan.superseded or plan.leftovers for plan in plans)
        return compilation.ok and not report.failed and not stale

    def _show_plan(self, plan: Plan) -> Counter[str]:
        """Print a line for each file, and return how many were written, unchanged and so on."""

        def shown(path: str) -> str:
            return shown_path(plan.folder / path)

        def lines(paths: Iterable[str]) -> Iterable[str]:
            """The copy of a dbt project gets one line, however many files it has."""
            return dict.fromkeys(dbt_copy_of(path) or path for path in paths)

        level = console.ALWAYS if self.check else console.USUAL
        for path in plan.unchanged if console.verbosity() >= console.VERBOSE else ():
            console.outcome(f"unchanged {shown(path)}", console.VERBOSE)
        for path in lines(plan.writes):
            console.outcome(
                f"{'wrote' if self.writes else 'stale' if self.check else 'would write'} {shown(path)}", level
            )
        pruned = plan.leftovers if self.prune and not self.check else []
        for path in lines((*plan.superseded, *pruned)):
            if self.writes and (plan.folder / path).is_dir():
                console.outcome(f"kept {shown(path)}, with only the files that were not generated", level)
            else:
                console.outcome(f"{'removed' if self.writes else 'would remove'} {shown(path)}", level)
        for path in () if pruned else lines(plan.leftovers):
            console.status(f"left over: no spec produces {shown(path)} any more; --prune removes it", level)
        for path, reason in plan.kept.items():
            console.status(f"kept {shown(path)}: {reason}", console.ALWAYS if self.prune else level)
        counts = Counter({"written" if self.writes else "to write": len(plan.writes), "unchanged": len(plan.unchanged)})
        counts["removed" if self.writes else "to remove"] = len(plan.superseded)
        counts["removed" if self.prune and self.writes else "left over"] += len(plan.leftovers)
        return counts
