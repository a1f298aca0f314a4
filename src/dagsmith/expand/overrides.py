"""A variable that is meant to override another but is misspelt, and so leaves the old value in place."""

from collections.abc import Iterable

from msgspec.structs import replace

from dagsmith.diagnostics import Note, Severity, rule
from dagsmith.diagnostics.suggest import certain, closest, is_only_a_slip
from dagsmith.expand.layers import Layer
from dagsmith.expand.variables import UNDEFINED_REFERENCE, Variables, core_of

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
    weaker: dict[str, str] = {}  # the used ones whose value comes from a layer so far
    declared: set[str] = set()
    for layer in layers:
        entries = layer.variables.entries
        unused = [name for name in entries if name not in declared and name not in variables.used]
        for name in unused if len(unused) * len(weaker) <= _MOST_COMPARISONS else ():
            if (core := certain(core_of(name), weaker)) and is_only_a_slip(core_of(name), core):
                meant = weaker[core]
                message, advice = f"nothing here uses `{name}`", f"did you mean `{meant}`?"
                notes = [Note("this value stays", variables.written[meant].key.span)]
                span = entries[name].key.span
                variables.report.add(MISSED_OVERRIDE, span, message, advice, notes=notes, suggestion=meant)
        declared |= entries.keys()
        for name in variables.used & entries.keys() - variables.given.keys():
            if name in variables.written and variables.written[name].value.span == entries[name].value.span:
                weaker[core_of(name)] = name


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
