"""When two names are one table."""

import random

import pytest

from dagsmith.diagnostics.span import NOWHERE
from dagsmith.model.table_index import TableIndex
from dagsmith.model.tables import Access, Table, TableUse


def table(text):
    name, _, database = text.partition("@")
    return Table(tuple(name.split(".")), database)


@pytest.mark.parametrize(
    ("one", "other", "verdict"),
    [
        ("mart.orders@bigquery", "acme.mart.orders@bigquery", "surely"),
        ("mart.orders", "mart.orders@db", "surely"),
        ("MART.ORDERS", "mart.orders@db", "surely"),
        ("mart.Orders@db", "mart.orders@db", "maybe"),
        ("orders@db", "orders@db", "surely"),
        ("orders@db", "mart.orders@db", "maybe"),
        ("raw.orders_*", "raw.orders_*", "maybe"),
        ("raw.orders_*", "raw.orders_20260101", "maybe"),
        ("raw.orders_*", "raw.orders_2026*", "maybe"),
        ("*.mart.orders", "acme.mart.orders", "maybe"),
        ("shop.mart.orders@loader", "shop.mart.orders@reporter", "maybe"),
        ("mart.orders@*", "mart.orders@*", "maybe"),
        ("mart.orders@shop", "mart.orders@archive", "no"),
        ("shop.mart.orders@db", "shop.mart.orders@bigquery", "no"),
        ("acme.mart.orders", "other.mart.orders", "no"),
        ("mart.Orders@bigquery", "mart.orders@bigquery", "no"),
        ("raw.orders_*", "raw.orders", "no"),
        ("raw.[ab]*", "raw.a", "no"),
        ("raw.*", "raw.orders", "no"),
        ("*.*_*", "*.*_*", "no"),
    ],
)
def test_two_names(one, other, verdict):
    for a, b in ((table(one), table(other)), (table(other), table(one))):
        assert (a.matches(b), a.is_surely(b)) == (verdict != "no", verdict == "surely")


def test_the_index_finds_what_comparing_every_pair_finds():
    pick = random.Random(1)
    words = ["a", "A", "ab", "b", "a*", "ab*", "*b", "a*b", "*", "a_1"]
    tables = [
        Table(tuple(pick.choices(words, k=pick.randint(1, 3))), pick.choice(["", "bigquery", "x", "y"]))
        for _ in range(150)
    ]
    index = TableIndex((at, [TableUse(each, Access.READ, NOWHERE)]) for at, each in enumerate(tables))
    for wanted in tables:
        assert [at for at, _ in index.uses_of(wanted)] == [at for at, each in enumerate(tables) if each.matches(wanted)]
