"""Fields that several BigQuery operators share."""

import re
from typing import Annotated

from dagsmith.diagnostics.suggest import quoted
from dagsmith.model.jinja import blank_tags
from dagsmith.model.values import Text, Value
from dagsmith.schemas.model import Setting
from dagsmith.schemas.readers.base import Reading
from dagsmith.schemas.readers.scalars import BOOLEAN, Choice

WRITE_DISPOSITION = Choice(
    "a write disposition", ("WRITE_TRUNCATE", "WRITE_APPEND", "WRITE_EMPTY", "WRITE_TRUNCATE_DATA")
)
CREATE_DISPOSITION = Choice("a create disposition", ("CREATE_IF_NEEDED", "CREATE_NEVER"))
SQL_DOC = "The query, or the relative path of a `.sql` file."
LABELS_DOC = "The job's labels, over the FinOps ones."

IncludeFinops = Annotated[
    Value | None, Setting(BOOLEAN, "Add the FinOps labels.", default="true", nullable=False, ours=True)
]

# A project may be scoped by a domain, as in `example.com:project`.
_TABLE = re.compile(r"\s*(?:((?:[\w-]+(?:\.[\w-]+)+:)?[\w-]+)[.:])?(\w+)\.([^.:`/]*[^.:`/\s])\s*")


def table_parts(name: Text, reading: Reading) -> tuple[Text | None, Text, Text] | None:
    """Project, dataset and table. A dot inside Jinja separates nothing."""
    found = _TABLE.fullmatch(blank_tags(name.text))
    if found is None or ("{%" in name.text and not _blocks_are_whole(name.text, found)):
        advice = "write `project.dataset.table` or `dataset.table`, with no backticks and the dots outside Jinja"
        reading.refuse(name, f"{quoted(name.text)} is not a table's name", advice)
        return None
    project, dataset, table = (
        Text(name.text[slice(*found.span(group))], stays_text=True, span=name.span) for group in (1, 2, 3)
    )
    return project if found[1] else None, dataset, table


def _blocks_are_whole(text: str, found: re.Match[str]) -> bool:
    parts = (text[slice(*found.span(group))] for group in (1, 2, 3))
    return all(len(re.findall(r"\{%-?\s*if\b", part)) == part.count("endif") for part in parts)
