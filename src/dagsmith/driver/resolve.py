"""Specs after all expansion, as YAML."""

from dagsmith.diagnostics.text import printable, shown_path
from dagsmith.driver.compile import Compilation
from dagsmith.expand.variables import escape
from dagsmith.source.dump import dump


def resolved_text(compilation: Compilation) -> str:
    """A document for each DAG of the specs that have no error."""
    return "---\n".join(
        f"# Resolved from {printable(shown_path(spec.path))}\n{dump(expanded, escape)}"
        for spec in compilation.specs
        if spec.sound
        for expanded in spec.expanded
    )
