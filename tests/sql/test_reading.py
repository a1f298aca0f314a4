"""What `read_sql` finds in a text: its tables and its syntax problems."""

from pathlib import Path

import pytest

from dagsmith.model.tables import Access
from dagsmith.sql.reading import UNKNOWN_PART, read_sql

SIGNS = {Access.READ: "", Access.REPLACE: "=", Access.CHANGE: "+", Access.CREATE: "?", Access.DROP: "-"}


def cases(name):
    dialect = ""
    for line in Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            dialect = line.strip("[]")
        elif line and not line.startswith("#"):
            yield dialect, line.replace("UNKNOWN", UNKNOWN_PART)


@pytest.mark.parametrize(("dialect", "line"), list(cases("tables.txt")))
def test_tables(dialect, line):
    sql, _, expected = line.rpartition(" =>")
    reading = read_sql(sql, dialect)
    found = [
        SIGNS[each.access] + ".".join(each.parts) + (each.partition and f"${each.partition}")
        for each in reading.mentions
    ]
    assert found + ([] if reading.complete else ["..."]) == expected.split()
    assert not reading.problems
