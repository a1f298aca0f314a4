"""What `read_sql` finds in a text: its tables and its syntax problems."""

from pathlib import Path
from random import Random

import pytest

from dagsmith.model.tables import Access
from dagsmith.sql.reading import UNKNOWN_PART, read_sql

SIGNS = {Access.READ: "", Access.REPLACE: "=", Access.CHANGE: "+", Access.CREATE: "?", Access.DROP: "-"}
SIGNS |= {Access.SHAPE: "~", Access.MOVE: ">", Access.DELETE: "/", Access.PARTITION: "^"}
SIGNS |= {Access.UPDATE: "+", Access.MARK: "!"}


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


@pytest.mark.parametrize(("dialect", "sql"), list(cases("valid.txt")))
def test_valid_sql_draws_nothing(dialect, sql, caplog):
    assert read_sql(sql, dialect).problems == read_sql(sql, "").problems == ()
    assert not caplog.records


@pytest.mark.parametrize(("dialect", "line"), list(cases("mistakes.txt")))
def test_a_mistake_is_one_problem_at_its_place(dialect, line):
    marked, _, expected = line.rpartition(" => ")
    kind, _, text = expected.partition(": ")
    [problem] = read_sql(marked.replace("»", ""), dialect).problems
    assert (problem.start, problem.is_certain) == (marked.index("»"), kind == "error")
    assert text in f"{problem.message}; {problem.advice}"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT " + "(" * 5000 + "1" + ")" * 5000,
        "SELECT " + "ARRAY[" * 40 + "1" + "]" * 40 + " FROM a" + " JOIN b" * 40 + " ON",
        "SELECT 1" + ", 1" * 200_000,
        "DROP TABLE a;" * 100_000,
        "SELECT 1 FROM a" + ", a" * 2000,
    ],
    ids=["deep", "ambiguous", "long", "many", "wide"],
)
def test_what_would_take_too_long_is_left_unread(sql):
    reading = read_sql(f"DELETE FROM first; {sql}", "postgres")
    assert (reading.mentions[0].parts, reading.complete, reading.problems) == (("first",), False, ())


def test_a_lost_quote_is_shown_where_the_pairs_go_wrong():
    sql = "SELECT 'a',\n  'b,\n  'c',\n  'd'\nFROM t"
    assert [each.start for each in read_sql(sql, "postgres").problems] == [sql.index("'b")]


def test_damaged_sql_never_raises_and_its_problems_lie_in_the_text():
    random = Random(0)
    for dialect, sql in cases("valid.txt"):
        for _ in range(3):
            at = random.randrange(len(sql))
            damaged = sql[:at] + random.choice(["", *"\0;(,'%ß", " END "]) + sql[at + random.randrange(9) :]
            assert all(0 <= each.start < each.end <= len(damaged) for each in read_sql(damaged, dialect).problems)


@pytest.mark.parametrize("first", ["TRUNCATE d.t", "DROP TABLE d.t", "CREATE TABLE d.t (a INT)", "USE SCHEMA d"])
@pytest.mark.parametrize("dialect", ["snowflake", ""])
def test_a_statement_after_a_missing_semicolon_is_still_read(first, dialect):
    reading = read_sql(f"{first}\nINSERT INTO d.t SELECT a FROM d.source", dialect)
    assert [each.parts[-1] for each in reading.mentions if each.access is Access.READ] == ["source"]
    assert [each.start for each in reading.problems] == ([len(first) + 1] if dialect else [])


@pytest.mark.parametrize(
    ("sql", "may_be_a_mistake"),
    [("SELECT a b c FROM s.t", True), ("SELECT 'a FROM s.t", True), ("CALL s.p()", False), ("SELECT s.f()", False)],
)
def test_only_a_gap_in_the_syntax_may_be_a_mistake(sql, may_be_a_mistake):
    assert read_sql(sql, "postgres").gap.may_be_a_mistake is may_be_a_mistake
