"""A variable that is meant to override another but is misspelt, and so leaves the old value in place."""

from collections.abc import Iterable

from msgspec.structs import replace

from dagsmith.diagnostics import Note, Severity, rule
from dagsmith.diagnostics.suggest import certain, closest, is_only_a_slip
from dagsmith.expand.layers import Layer
from dagsmith.expand.variables import UNDEFINED_REFERENCE, Variables, core_of
from dagsmith.source.nodes import Scalar

MISSED_OVERRIDE = rule.warning(
    "missed-override",
    """An environment, a folder or a spec sets a variable that this DAG does not use, one letter away from one that
    it does. If it was meant to override that one, the DAG still has the old value.""",
    bad="""
    variables: {VAR__ONWER__VAR: finance}
    default_args: {owner: "${VAR__OWNER__VAR}"}
    # file: dagsmith.yaml
    variables: {VAR__OWNER__VAR: data}
    """,
    good="""
    variables: {VAR__OWNER__VAR: finance}
    default_args: {owner: "${VAR__OWNER__VAR}"}
    # file: dagsmith.yaml
    variables: {VAR__OWNER__VAR: data}
    """,
)

_MOST_COMPARISONS = 25_000


def check_layers(layers: Iterable[Layer], variables: Variables) -> None:
    """`layers` come weakest first. An unused variable that resembles nothing may be for another spec."""
    weaker: list[str] = []  # the used ones whose value comes from a layer so far
    declared: set[str] = set()
    for layer in layers:
        entries = layer.variables.entries
        unused = [key for name, (key, _) in entries.items() if name not in declared and name not in variables.used]
        if 0 < len(unused) * len(weaker) <= _MOST_COMPARISONS:
            _report_slips(unused, weaker, variables)
        declared |= entries.keys()
        for name in variables.used & entries.keys() - variables.given.keys():
            if name in variables.written and variables.written[name].value.span == entries[name].value.span:
                weaker.append(name)


def _report_slips(unused: list[Scalar], weaker: list[str], variables: Variables) -> None:
    by_core = {core_of(name): name for name in weaker}
    for key in unused:
        typed = core_of(key.text)
        if (core := certain(typed, by_core)) and is_only_a_slip(typed, core):
            meant = by_core[core]
            message, advice = f"nothing here uses `{key.text}`", f"did you mean `{meant}`?"
            notes = [Note("this value stays", variables.written[meant].key.span)]
            variables.report.add(MISSED_OVERRIDE, key.span, message, advice, notes=notes, suggestion=meant)


def check_given(variables: Variables) -> None:
    """For `--var`. One that resembles nothing may be meant for another spec."""
    given = variables.given
    if not given:
        return
    settable = {core_of(name): name for name in variables.written if name not in given}
    for name in sorted(given.keys() - variables.written.keys() - variables.used):
        if meant := closest(core_of(name), settable, 0.8):
            message, advice = f"nothing uses `{name}`", f"did you mean `{settable[meant]}`?"
            span = replace(given[name].span, start=0, end=len(name))
            variables.report.add(UNDEFINED_REFERENCE, span, message, advice, severity=Severity.WARNING)
