"""When a DAG runs."""

from dataclasses import dataclass
from functools import cache

from dagsmith.model.values import Value

PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
KEYWORDS = {"@once": "Once", "@continuous": "Again as soon as a run ends"}


@dataclass(frozen=True, slots=True)
class Schedule(Value):
    """With no field set, the DAG runs only when it is triggered."""

    cron: str = ""  # or one of PRESETS
    keyword: str = ""  # one of KEYWORDS
    data_interval: bool = False  # a run is dated at the start of the period that just ended

    @property
    def is_manual(self) -> bool:
        return not (self.cron or self.keyword)

    def in_words(self, timezone: str) -> str:
        if self.cron:
            return f"{_describe(PRESETS.get(self.cron, self.cron))} ({timezone})"
        return KEYWORDS.get(self.keyword, "Only when triggered")


@cache
def _describe(cron: str) -> str:
    from cron_descriptor import FormatError, MissingFieldError, Options, get_description

    fields = cron.split()
    both_days = fields[2] not in "*?" and fields[4] not in "*?"  # cron means either; the library says both
    if len(fields) == 5 and not both_days:
        try:
            words = get_description(cron, Options(use_24hour_time_format=True, locale_code="en_US"))
        except (FormatError, MissingFieldError):
            pass
        else:
            return f"{words} every day" if fields[2:] == ["*"] * 3 and fields[1].isdigit() else words
    return f"On the cron schedule {cron}"
