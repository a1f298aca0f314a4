"""`infer_dependencies`."""

import random
from pathlib import Path

import pytest
from editor.checking import complaints_about

import dagsmith

from .specs import branch, build, compiled, copy, edges_of, empty, group, spec, sql

MERGE = "MERGE INTO s.t USING (SELECT MAX(id) AS id FROM s.t) AS n ON t.id = n.id WHEN MATCHED THEN DELETE"
STAGING = [
    copy("read", "t", "out"),
    copy("load", "raw", "t"),
    sql("truncate", "TRUNCATE TABLE s.t"),
    sql("create", "CREATE TABLE IF NOT EXISTS s.t (id INT)"),
]
SENSOR = {"task_id": "wait", "operator": "SqlSensor", "conn_id": "db", "sql": "SELECT 1 FROM s.t", "timeout": "5m"}
WRITER, READER = copy("w", "raw", "t"), copy("r", "t", "out")

CASES = {
    "no redundant edge": (
        [copy("a", "raw", "a"), copy("b", "a", "b"), sql("c", "SELECT * FROM s.a, s.b")],
        "a>b b>c",
    ),
    "a written path is enough": ([WRITER, empty("m", depends_on="w"), READER | {"depends_on": "m"}], "w>m m>r"),
    "a written edge wins": ([READER, WRITER | {"depends_on": "r"}], "r>w"),
    "a task reads what it writes": ([READER, copy("again", "t", "t"), WRITER], "w>again again>r"),
    "two merges": ([sql("a", MERGE), sql("b", MERGE), READER], "a>r b>r"),
    "a staging table": ([*STAGING, sql("drop", "DROP TABLE s.t")], "create>truncate truncate>load load>read"),
    "a teardown drops last": ([WRITER, READER, sql("drop", "DROP TABLE s.t", as_teardown=True)], "w>r r>drop"),
    "a task drops and makes": ([sql("w", "DROP TABLE IF EXISTS s.t; CREATE TABLE s.t (id INT)"), READER], "w>r"),
    "a task makes and drops": ([sql("w", "CREATE TABLE s.t (id INT); DROP TABLE s.t"), READER], ""),
    "a sensor": ([READER, SENSOR], "wait>r"),
    "nothing follows a teardown": ([WRITER | {"as_teardown": True}, READER], ""),
    "a setup": ([WRITER | {"as_setup": True}, READER, copy("x", "t", "x", trigger_rule="all_done")], "w>r"),
    "a rule with written edges": (
        [WRITER, empty("m"), READER | {"depends_on": "m", "trigger_rule": "one_success"}],
        "m>r",
    ),
    "a rule with no written edge": ([WRITER, READER | {"trigger_rule": "one_success"}], "w>r"),
    "a failure must reach the reader": (
        [WRITER, copy("m", "t", "m", trigger_rule="all_done"), sql("r", "SELECT * FROM s.t, s.m")],
        "w>m m>r w>r",
    ),
    "a writer that runs after a failure": (
        [empty("a"), empty("b", depends_on="a", trigger_rule="one_failed"), WRITER | {"depends_on": "b"}, READER],
        "a>b b>w",
    ),
    "an alert with no edge": ([WRITER | {"trigger_rule": "one_failed"}, READER], ""),
    "two paths of a branch": ([branch("p"), WRITER | {"depends_on": "p"}, READER | {"depends_on": "p"}], "p>w p>r"),
    "a task that is left out": ([WRITER | {"when": False}, READER, copy("x", "out", "x")], "r>x"),
    "two connections": ([WRITER | {"conn_id": "other"}, READER], ""),
    "a group that turns it off": ([WRITER, group("g", READER, infer_dependencies=False), copy("x", "t", "x")], "w>x"),
    "a wildcard": ([build("w", "raw", "t_{{ ds_nodash }}"), build("r", "t_*", "out")], "w>r"),
    "a wildcard closes no cycle": ([build("a", "t_*", "u"), build("b", "u", "t_all")], "a>b"),
    "a mapped task": (
        [
            {**empty("w"), "operator": "SQLExecuteQueryOperator", "conn_id": "db", "expand": {"sql": [WRITER["sql"]]}},
            READER,
        ],
        "w>r",
    ),
    "partitions": ([build("a", "x", "t$20260101"), build("b", "t", "u"), build("c", "x", "t$20260102")], "a>b c>b"),
    "declared tables": ([empty("w", writes=["s.t"]), READER], "w>r"),
}


@pytest.mark.parametrize("name", CASES)
def test_the_edges(project, name):
    tasks, edges = CASES[name]
    (dag,) = compiled(project, *tasks, infer_dependencies=True).dags
    assert edges_of(dag) == set(edges.split())


def test_it_is_set_in_defaults_or_on_a_group(project):
    tasks = [group("g", WRITER, READER, infer_dependencies=True), copy("x", "t", "x")]
    assert edges_of(compiled(project, *tasks).dags[0]) == {"g.w>g.r"}
    project.write({"dagsmith.yaml": "defaults: {infer_dependencies: true}"})
    assert edges_of(compiled(project, *tasks).dags[0]) == {"g.w>g.r", "g.w>x"}
    assert edges_of(compiled(project, WRITER, READER, infer_dependencies=False).dags[0]) == set()


@pytest.mark.parametrize("value", ["maybe", {"$env": "INFER"}, [True]])
def test_it_must_be_a_boolean(project, value):
    (error,) = [each for each in compiled(project, WRITER, infer_dependencies=value).diagnostics if each.is_error]
    assert "`true` or `false`" in error.help


@pytest.mark.slow
@pytest.mark.parametrize(("value", "is_accepted"), [(True, True), ("maybe", False)])
def test_the_schema_has_the_key(project, value, is_accepted):
    for members, sections in (
        ([], {"infer_dependencies": value}),
        ([group("g", empty("b"), infer_dependencies=value)], {}),
    ):
        project.write({"d.yaml": spec(empty("a"), *members, **sections)})
        assert (not complaints_about(project.path / "d.yaml", 3)) == is_accepted


def test_only_a_task_with_no_tables_is_called_isolated(project):
    found = compiled(project, WRITER, READER, copy("x", "y", "z"), empty("lost"), infer_dependencies=True).diagnostics
    assert [each.message for each in found if each.rule.name == "isolated-task"] == ["`lost` has no edge to any task"]


def test_a_cycle_names_its_tables_and_its_fix_works(project):
    tasks = [copy("stage", "orders", "new"), copy("clean", "new", "good"), copy("merge", "good", "orders")]
    found = compiled(project, *tasks, infer_dependencies=True).diagnostics
    (cycle,) = [each for each in found if each.severity != "hint" and each.rule.name != "missing-metadata"]
    assert all(f"`s.{table}`" in cycle.message for table in ("orders", "new", "good"))
    assert (cycle.rule.name, cycle.span.text) == ("cycle", "s.orders")
    assert all(f"`{edge}`" in cycle.help for edge in ("stage >> merge", "clean >> stage", "merge >> clean"))
    (dag,) = compiled(project, *tasks, infer_dependencies=True, dependencies=["stage >> merge"]).dags
    assert edges_of(dag) == {"stage>clean", "clean>merge", "stage>merge"}


DIAMOND = [sql("d", "SELECT * FROM s.b, s.c"), copy("b", "a", "b"), copy("c", "a", "c"), copy("a", "raw", "a")]


def test_the_file_has_chains_and_lists(project):
    compiled(project, *DIAMOND, infer_dependencies=True)
    project.cli("generate", "d.yaml", "-o", "out")
    assert Path("out/d.py").read_text().endswith("\n\n    a >> [b, c] >> d\n")


@pytest.mark.parametrize("format", ["text", "mermaid", "dot", "html"])
def test_the_graph_names_the_table(project, format):
    compiled(project, build("w", "raw", "orders", sql="SELECT 1"), build("r", "orders", "x"), infer_dependencies=True)
    assert '"acme-prod.s.orders"' in project.cli("graph", "d.yaml", "--format", format).stdout


def test_resolve_names_the_table_and_compiles_to_the_same(project):
    tasks = [*DIAMOND, empty("gone", when=False, depends_on="a"), empty("end", depends_on="gone")]
    (dag,) = compiled(project, *tasks, infer_dependencies=True).dags
    resolved = project.cli("resolve", "d.yaml").stdout
    assert "#   a >> b  (s.a)\n" in resolved
    project.write({"d.yaml": resolved})
    (again,) = dagsmith.compile_paths(["d.yaml"]).dags
    assert (edges_of(again), again.graph.inferred) == (edges_of(dag), dag.graph.inferred)


def test_airflow_has_the_same_edges(airflow, project):
    pick = random.Random(2)
    reads = {n: pick.sample(range(n), min(n, 3)) for n in range(30)}
    tasks = [empty(f"t{n}", reads=[f"s.t{each}" for each in reads[n]], writes=[f"s.t{n}"]) for n in reads]
    mapped = group("m", *tasks[10:15], expand={"region": ["eu", "us"]})
    members = [empty("start"), group("g", *tasks[:10], depends_on="start"), mapped, *tasks[:14:-1]]
    project.write({"d.yaml": spec(*members, infer_dependencies=True)})
    assert project.cli("generate", "d.yaml", "-o", "dags", "--airflow", airflow.minor).exit_code == 0
    (dag,) = dagsmith.compile_paths(["d.yaml"]).dags
    edges = "{(t.task_id, each) for t in dags['d'].tasks for each in t.downstream_task_ids}"
    assert airflow.evaluate(project.dags, [edges]) == [set(dag.edges)]
    ids = {task.name: id for id, task in dag.tasks.items()}
    assert all(dag.graph.is_before(ids[f"t{up}"], ids[f"t{n}"]) for n in reads for up in reads[n])
    assert not any(dag.graph.is_before(up, each) for up, down in dag.graph.inferred for each in dag.graph.above[down])
