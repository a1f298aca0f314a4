"""The rule that `render` reports. It is declared here for `explain` to find."""

from dagsmith.diagnostics import rule

RENDER_FAILED = rule.error(
    "render-failed",
    """`dagsmith render` found that a template raises an error for this date and these params, as it would in
    Airflow, or that it goes beyond the sandbox's limits on access, time or size.""",
)
