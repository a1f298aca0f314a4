"""A parsed spec to the plain sections that describe its DAG."""

from dagsmith.diagnostics import Report
from dagsmith.expand.variables import Scope, Variables
from dagsmith.source.nodes import Mapping, Node
from dagsmith.source.shapes import as_mapping, only_keys

SECTIONS = (
    "variables",
    "configurations",
    "metadata",
    "dag",
    "gcp",
    "default_args",
    "user_defined_macros",
    "tasks",
    "dependencies",
)


def expand_spec(root: Node, report: Report) -> list[Mapping]:
    """One mapping for each DAG of the spec."""
    spec = as_mapping(root, "a spec", report)
    if report.failed and not spec.entries:
        return []
    spec = spec.without(*(name for name in spec.entries if name.startswith("x-")))
    spec = only_keys(spec, SECTIONS, "a spec", report)
    variables = Variables(as_mapping(spec.get("variables"), "`variables`", report).entries, report)
    scope = Scope(variables)
    sections = {
        name: entry._replace(value=scope.substitute(entry.value))
        for name, entry in spec.without("variables").entries.items()
    }
    variables.check_unused()
    return [Mapping(sections, spec.span)]
