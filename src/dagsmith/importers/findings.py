"""What an import has to tell. These are not a spec's rules, so `explain` and `checks` do not know them."""

from dagsmith.diagnostics import Rule, Severity

NOT_CARRIED = Rule(
    "not-carried", Severity.ERROR, "A spec cannot say this. It is marked, and fails until it is fixed."
)
IGNORED = Rule("was-ignored", Severity.WARNING, "This had no effect, so the spec leaves it out.")
MISREAD = Rule("was-misread", Severity.WARNING, "This did something other than what it seems to say.")
CHECK = Rule("to-check", Severity.WARNING, "This depends on something that the files do not show.")
CHANGED = Rule("changed", Severity.HINT, "The spec says this in another way, to the same effect.")
