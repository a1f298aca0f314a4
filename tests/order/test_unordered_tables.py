"""The warnings about two tasks that use one table in no fixed order."""

import pytest

from .specs import branch, build, compiled, copy, empty, sql
from .test_inferred_edges import MERGE, READER, SENSOR, WRITER

READ, WRITES = ["unordered-read"], ["unordered-writes"]
CASES = {
    "a reader": ([WRITER, READER], READ),
    "one finding for a reader and a table": (
        [WRITER, copy("x", "y", "t"), sql("r", "SELECT 1 FROM s.t, s.t AS u")],
        READ,
    ),
    "a reader and a drop": ([sql("drop", "DROP TABLE s.t"), READER], READ),
    "a reader that waits for one of two": ([WRITER, copy("x", "y", "t"), READER | {"depends_on": "w"}], READ),
    "a backup": ([READER, WRITER | {"depends_on": "r"}], []),
    "two lanes": ([WRITER, READER | {"depends_on": "w"}, copy("x", "y", "t"), copy("z", "t", "z", depends_on="x")], []),
    "a view's definition": ([WRITER, sql("v", "CREATE VIEW s.v AS SELECT * FROM s.t")], []),
    "a materialized view's": ([WRITER, sql("v", "CREATE MATERIALIZED VIEW s.v AS SELECT * FROM s.t")], READ),
    "a view's reader": (
        [WRITER, sql("v", "CREATE VIEW s.v AS SELECT * FROM s.t"), copy("r", "v", "x", depends_on="v")],
        READ,
    ),
    "a sensor": ([WRITER, SENSOR], []),
    "an alert": ([empty("a"), READER | {"depends_on": "a", "trigger_rule": "one_failed"}, WRITER], []),
    "two overwrites": ([build("a", "x", "t"), build("b", "y", "t")], WRITES),
    "three overwrites": ([build("a", "x", "t"), build("b", "y", "t"), build("c", "y", "t")], WRITES * 2),
    "an append and a truncate": ([WRITER, sql("x", "TRUNCATE TABLE s.t")], WRITES),
    "one partition": ([build("a", "x", "t$20260101"), build("b", "y", "t$20260101")], WRITES),
    "two partitions": ([build("a", "x", "t$20260101"), build("b", "y", "t$20260102")], []),
    "partitions of a run": ([build("a", "x", "t${{ ds_nodash }}"), build("b", "y", "t${{ var.value.day }}")], []),
    "names of a run": ([build("a", "x", "t_{{ var.value.a }}"), build("b", "y", "t_{{ var.value.b }}")], []),
    "two appends": ([WRITER, copy("x", "y", "t")], []),
    "two merges": ([sql("a", MERGE), sql("b", MERGE)], []),
    "two connections": ([WRITER, READER | {"conn_id": "other"}], []),
    "two paths of a branch": (
        [
            branch("p"),
            build("a", "x", "t", depends_on="p"),
            empty("m", depends_on="p"),
            build("b", "y", "t", depends_on="m"),
        ],
        [],
    ),
    "a dependency that was not read": ([WRITER, READER | {"depends_on": "nothing"}], []),
}


def unordered(project, *tasks, **sections):
    return [each for each in compiled(project, *tasks, **sections).diagnostics if each.rule.name in READ + WRITES]


@pytest.mark.parametrize("name", CASES)
def test_the_findings(project, name):
    tasks, rules = CASES[name]
    assert [each.rule.name for each in unordered(project, *tasks)] == rules


def test_the_finding_is_at_the_name_in_the_file(project):
    project.write({"r.sql": "-- reads s.t\nSELECT t.id\nFROM s.t_old\nJOIN s.t USING (id)\n"})
    (found,) = unordered(project, WRITER, sql("r", "r.sql"))
    assert (found.span.file.path.name, found.span.line, found.notes[0].span.text) == ("r.sql", 4, "s.t")
    assert found.help == "give `r` `depends_on: w`, or set `infer_dependencies: true`"


def test_an_edge_that_is_not_inferred_is_explained(project):
    reader = READER | {"depends_on": "m", "trigger_rule": "one_success"}
    (found,) = unordered(project, WRITER, empty("m"), reader, infer_dependencies=True)
    assert "would change what the trigger rule of `r` means" in found.help
