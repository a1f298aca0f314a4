"""One round of `generate`, and its account of what happened."""

from dataclasses import dataclass
from pathlib import Path

from dagsmith.cli import console
from dagsmith.diagnostics import Report
from dagsmith.diagnostics.suggest import counted
from dagsmith.diagnostics.text import shown_path
from dagsmith.driver.compile import compile_paths
from dagsmith.driver.generate import generate
from dagsmith.driver.options import Options
from dagsmith.emit.plan import Plan


@dataclass(frozen=True)
class Generation:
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

    def run(self) -> bool:
        """Whether all went well."""
        compilation, report = compile_paths(self.targets, self.options), Report()
        console.show(console.shown(compilation.diagnostics))
        plan = generate(
            compilation,
            report,
            write=self.writes,
            formatted=not self.no_format,
            force=self.force,
            prune=self.prune,
        )
        console.show(report.diagnostics)
        counts = self._account(plan) if plan else []
        counts += console.tally(console.shown([*compilation.diagnostics, *report.diagnostics]))
        console.status(f"{counted(len(compilation.specs), 'spec')}: {', '.join(counts) or 'nothing to do'}")
        stale = self.check and plan is not None and bool(plan.writes or plan.leftovers)
        return compilation.ok and not report.failed and not stale

    def _account(self, plan: Plan) -> list[str]:
        def shown(path: str) -> str:
            return shown_path(plan.folder / path)

        level = -1 if self.check else 0
        for path in plan.unchanged:
            console.outcome(f"unchanged {shown(path)}", 1)
        for path in plan.writes:
            console.outcome(
                f"{'wrote' if self.writes else 'stale' if self.check else 'would write'} {shown(path)}", level
            )
        for path in plan.leftovers:
            if self.prune and not self.check:
                console.outcome(f"{'removed' if self.writes else 'would remove'} {shown(path)}")
            else:
                console.status(
                    f"left over: no spec produces {shown(path)} any more; --prune removes it", level
                )
        counts = {
            "written" if self.writes else "to write": plan.writes,
            "unchanged": plan.unchanged,
            "removed" if self.prune and self.writes else "left over": plan.leftovers,
        }
        return [f"{counted(len(paths), 'file')} {what}" for what, paths in counts.items() if paths]
