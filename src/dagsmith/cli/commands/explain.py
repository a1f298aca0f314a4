"""`dagsmith explain` says why a rule exists."""

import re
from textwrap import fill, indent

import click

from dagsmith.cli import console
from dagsmith.cli import options as shared
from dagsmith.diagnostics.suggest import closest
from dagsmith.driver.rules import all_rules
from dagsmith.importers.findings import FINDINGS


@click.command("explain")
@click.argument("rule", required=False, shell_complete=shared.complete_rules)
@shared.verbosity
def command(rule: str | None) -> None:
    """Say why a rule exists, with a bad example and its fix.

    With no RULE, list the rules.
    """
    rules = all_rules()
    if rule is None:
        console.table([(each.name, each.severity) for each in rules.values()])
        return
    rules = {**rules, **FINDINGS}
    found = rules.get(re.sub(r"^\w+\[(.*)\]:?$", r"\1", rule.strip()).lower().replace("_", "-"))
    if found is None:
        meant = closest(rule, rules, 0.6)
        advice = f"did you mean {meant}?" if meant else "`dagsmith explain` lists the rules"
        raise click.ClickException(f"no rule is named {rule!r}; {advice}")
    console.result(f"{found.severity}[{found.name}]\n\n{fill(found.why, 100)}")
    if found.bad:
        console.result(f"\nBad:\n\n{indent(found.bad, '    ')}\n\nFixed:\n\n{indent(found.good, '    ')}")
