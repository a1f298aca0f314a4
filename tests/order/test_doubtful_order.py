"""With `infer_dependencies`, an edge is right or there is a warning."""

import pytest

import dagsmith

from .specs import build, compiled, copy, edges_of, empty, spec, sql

TWO_CONNECTIONS = "table-on-two-connections"
RULES = (
    "unordered-read",
    "unordered-writes",
    "unknown-tables",
    "misspelt-table",
    TWO_CONNECTIONS,
    "isolated-task",
    "cycle",
)
LOAD, CHECK, READ = (
    copy("load", "raw", "t_new"),
    sql("check", "SELECT 1 FROM s.t_new"),
    sql("read", "SELECT 1 FROM s.t"),
)
STAGED = [READ, CHECK, LOAD, sql("create", "CREATE TABLE s.t_new (LIKE s.t)")]
SWAPPED = "create>load load>check check>swap swap>read"
RENAMES = "ALTER TABLE s.t RENAME TO t_old; ALTER TABLE s.t_new RENAME TO t; DROP TABLE s.t_old"
INSERT, PURGE = copy("insert", "new", "t"), sql("delete", "DELETE FROM s.t WHERE day < '2020-01-01'")
PARTITION = sql("partition", "CREATE TABLE IF NOT EXISTS s.t_1 PARTITION OF s.t FOR VALUES IN (1)")


def swap(text):
    return sql("swap", text, sql_dialect="snowflake")


BUILD, READ_ELSEWHERE = copy("build", "raw", "t"), READ | {"conn_id": "replica"}
TRANSFER = {"operator": "GenericTransfer", "source_conn_id": "replica", "destination_conn_id": "db"}

TABLE = "CREATE TABLE IF NOT EXISTS s.t (id INT)"
VIEW, STORED = "CREATE OR REPLACE VIEW s.v AS SELECT id FROM s.t", "CREATE MATERIALIZED VIEW s.v AS SELECT id FROM s.t"
READ_VIEW, REFRESH = sql("read", "SELECT 1 FROM s.v"), sql("refresh", "REFRESH MATERIALIZED VIEW s.v")
CLONE = sql("clone", "CREATE OR REPLACE TABLE s.t_new CLONE s.t", sql_dialect="snowflake")

ARCHIVE = copy("archive", "t", "old")


def update(change):
    return sql("update", f"UPDATE s.t SET {change}")


CASES = {
    "a watermark": ([ARCHIVE, update("seen = '{{ data_interval_end }}'")], "", "unordered-read"),
    "one by the clock": ([ARCHIVE, update("seen = now() WHERE id = 1")], "", "unordered-read"),
    "a queue": ([ARCHIVE, update("state = 'done' WHERE state = 'new'")], "", "unordered-read"),
    "a watermark in order": ([ARCHIVE, update("seen = now()") | {"depends_on": "archive"}], "archive>update"),
    "a watermark and a check": ([READ, update("seen = now()")], "update>read"),
    "a default value": ([ARCHIVE, update("city = '?' WHERE city IS NULL")], "update>archive"),
    "a cleaned value": ([ARCHIVE, update("city = lower(city), seen = now()")], "update>archive"),
    "an update and a load": ([INSERT, update("city = lower(city)")], "", "unordered-writes"),
    "two updates": ([update("a = b"), update("c = d") | {"task_id": "other"}], ""),
    "a truncate of what comes from outside": ([ARCHIVE, sql("empty", "TRUNCATE s.t")], "", "unordered-read"),
    "a truncate and a load in one": ([ARCHIVE, sql("fill", f"TRUNCATE s.t; {INSERT['sql']}")], "fill>archive"),
    "an overwrite": ([ARCHIVE, swap("INSERT OVERWRITE INTO s.t VALUES (1)")], "swap>archive"),
    "a truncate and a load": ([ARCHIVE, sql("empty", "TRUNCATE s.t"), INSERT], "empty>insert insert>archive"),
    "a drop of a dated table": (
        [copy("load", "raw", "t_{{ ds_nodash }}"), sql("drop", "DROP TABLE s.t_{{ ds_nodash }}")],
        "",
        "unordered-writes",
    ),
    "a swap of schemas": ([swap("ALTER SCHEMA s SWAP WITH green")], "", "unknown-tables"),
    "a chain of dynamic tables": (
        [
            sql(
                "ddl",
                f"{TABLE}; " + "; ".join(f"CREATE DYNAMIC TABLE s.{a} AS SELECT * FROM s.{b}" for a, b in ("ut", "vu")),
            ),
            sql("refresh", "ALTER DYNAMIC TABLE s.v REFRESH"),
            INSERT,
        ],
        "ddl>insert insert>refresh",
    ),
    "a streaming table": (
        [READ_VIEW, sql("refresh", "REFRESH STREAMING TABLE s.v", reads=[])],
        "refresh>read",
    ),
    "a view of its own": ([READ_VIEW, sql("view", VIEW), INSERT], "insert>view view>read"),
    "a view beside its table": ([READ_VIEW, INSERT, sql("ddl", f"{TABLE}; {VIEW}")], "ddl>insert insert>read"),
    "a view of a view": (
        [
            sql("read", "SELECT 1 FROM s.w"),
            INSERT,
            sql("ddl", f"{TABLE}; {VIEW}; CREATE VIEW s.w AS SELECT * FROM s.v"),
        ],
        "ddl>insert insert>read",
    ),
    "a view beside the table that feeds its own": (
        [READ_VIEW, INSERT, sql("ddl", f"CREATE TABLE IF NOT EXISTS s.new (id INT); {VIEW}")],
        "ddl>insert insert>read",
    ),
    "a view that comes first": (
        [READ_VIEW, sql("view", VIEW), INSERT | {"depends_on": "view"}],
        "view>insert insert>read",
    ),
    "a refresh": (
        [READ_VIEW, REFRESH, INSERT, sql("ddl", f"{TABLE}; {STORED}")],
        "ddl>insert insert>refresh refresh>read",
    ),
    "a materialized view that is not refreshed": (
        [READ_VIEW, INSERT, sql("ddl", f"{TABLE}; {STORED}")],
        "ddl>insert ddl>read",
    ),
    "one that is always fresh": (
        [READ_VIEW, INSERT, sql("ddl", f"{TABLE}; {STORED}", sql_dialect="snowflake")],
        "ddl>insert insert>read",
    ),
    "a refresh beside its view": ([sql("both", f"{STORED}; {REFRESH['sql']}"), INSERT], "insert>both"),
    "a refresh of another view": ([REFRESH, sql("view", STORED.replace("s.v", "s.w"))], "", "unknown-tables"),
    "a refresh with its tables": ([REFRESH | {"reads": ["s.t"]}, INSERT], "insert>refresh"),
    "a refresh and a call": ([sql("both", f"{STORED}; {REFRESH['sql']}; CALL s.f()")], "", "unknown-tables"),
    "a first row beside its table": (
        [INSERT, sql("ddl", f"{TABLE}; INSERT INTO s.t SELECT -1 WHERE NOT EXISTS (SELECT 1 FROM s.t)")],
        "ddl>insert",
    ),
    "two loads that each create the table": ([sql(id, f"{TABLE}; {INSERT['sql']}") for id in "ab"], ""),
    "a swap with a clone": (
        [swap("ALTER TABLE s.t SWAP WITH s.t_new"), READ, CHECK, LOAD, CLONE],
        "clone>load load>check check>swap swap>read",
    ),
    "a check of the new rows against the old": (
        [swap(RENAMES), READ, sql("check", "SELECT 1 FROM s.t_new JOIN s.t USING (id)"), LOAD],
        "load>check check>swap swap>read",
    ),
    "a staging table that is two steps from the old one": (
        [swap(RENAMES), copy("keep", "t", "raw"), LOAD],
        "keep>load load>swap",
    ),
    "a reader on another connection": ([BUILD, READ_ELSEWHERE], "", TWO_CONNECTIONS),
    "one that lists the table": ([BUILD, READ_ELSEWHERE | {"reads": ["s.t"]}], "build>read"),
    "one whose writer lists the table": ([BUILD | {"writes": ["s.t"]}, READ_ELSEWHERE], "build>read"),
    "one that is in order already": ([BUILD | {"depends_on": "read"}, READ_ELSEWHERE], "read>build"),
    "one with a writer of its own": (
        [BUILD, READ_ELSEWHERE, copy("own", "raw", "t", conn_id="replica")],
        "own>read",
    ),
    "one on the source of a transfer": (
        [{"task_id": "move", **TRANSFER, "sql": "SELECT * FROM s.t", "destination_table": "s.t"}, READ_ELSEWHERE],
        "",
    ),
    "two renames": ([swap(RENAMES), *STAGED], SWAPPED),
    "a drop and a rename": ([swap("DROP TABLE s.t; ALTER TABLE s.t_new RENAME TO s.t"), *STAGED], SWAPPED),
    "a swap": ([swap("ALTER TABLE s.t SWAP WITH s.t_new"), *STAGED], SWAPPED),
    "a swap, the other way round": ([swap("ALTER TABLE s.t_new SWAP WITH s.t"), *STAGED], SWAPPED),
    "a swap and a drop": ([swap("ALTER TABLE s.t SWAP WITH s.t_new; DROP TABLE s.t_new"), *STAGED], SWAPPED),
    "a swap of unlike names": (
        [swap("ALTER TABLE s.next SWAP WITH s.t"), copy("load", "raw", "next"), READ],
        "load>swap swap>read",
    ),
    "a table is set aside": ([swap("ALTER TABLE s.t RENAME TO s.t_old"), INSERT], "", "unordered-writes"),
    "an upsert": (
        [sql("upsert", "DELETE FROM s.t USING s.t_new; INSERT INTO s.t SELECT * FROM s.t_new"), *STAGED[2:]],
        "create>load load>upsert",
    ),
    "an index": (
        [sql("index", "CREATE INDEX i ON s.t (id)"), INSERT, sql("create", "CREATE TABLE s.t (id INT)")],
        "create>index create>insert",
    ),
    "a partition": (
        [INSERT, PARTITION, sql("create", "CREATE TABLE IF NOT EXISTS s.t (id INT) PARTITION BY LIST (id)")],
        "create>partition partition>insert",
    ),
    "a partition of a table that is emptied": ([sql("empty", "TRUNCATE s.t"), PARTITION], "", "unordered-writes"),
    "a schema that is not searched": (
        [BUILD, sql("publish", "SET search_path TO mart, public; INSERT INTO raw SELECT * FROM s.t")],
        "build>publish",
    ),
    "a schema that is searched": ([BUILD, sql("read", "SET search_path TO mart, s; SELECT * FROM t")], "build>read"),
    "a function": ([sql("refresh", "SELECT s.refresh()")], "", "unknown-tables"),
    "a delete makes room": (
        [INSERT, sql("delete", "DELETE FROM s.t WHERE id IN (SELECT id FROM s.new)"), READ],
        "delete>insert insert>read",
    ),
    "a delete in no plain order": ([INSERT, PURGE], "", "unordered-writes"),
    "a delete and an archive": ([copy("archive", "t", "old"), PURGE], "", "unordered-read"),
    "a delete and a check": ([READ, PURGE], "delete>read"),
    "a procedure": ([sql("call", "CALL s.refresh()"), INSERT], "", "unknown-tables"),
    "a procedure with its tables": ([sql("call", "CALL s.refresh()", reads=["s.t"]), INSERT], "insert>call"),
    "a procedure with no tables": ([sql("call", "CALL s.refresh()", writes=[])], ""),
    "a loop's default": (
        [sql("c_${each.x.id}", "CALL s.f()", reads="${each.x.reads:-[]}", for_each={"x": [{"id": "a"}, {"id": "b"}]})],
        "",
        "unknown-tables",
    ),
    "a shell task": ([empty("sh", operator="BashOperator", bash_command="load")], ""),
}


def warnings(compilation):
    return [each for each in compilation.diagnostics if each.rule.name in RULES]


@pytest.mark.parametrize("name", CASES)
def test_an_edge_or_a_warning(project, name):
    tasks, edges, *rules = CASES[name]
    found = compiled(project, *tasks, infer_dependencies=True)
    assert (edges_of(found.dags[0]), [each.rule.name for each in warnings(found)]) == (set(edges.split()), rules)


def test_a_syntax_error_is_not_also_a_missing_edge(project):
    found = compiled(project, sql("a", "SELEC * FROM s.t", sql_dialect="postgres"), READ, infer_dependencies=True)
    assert [each.rule.name for each in found.diagnostics if each.rule.name in ("sql-syntax", *RULES)] == ["sql-syntax"]


def test_without_inference_these_draw_nothing(project):
    tasks = [sql("call", "CALL s.f()"), INSERT, PURGE, build("w", "raw", "orders"), build("r", "order", "x")]
    assert warnings(compiled(project, *tasks, dependencies=[each["task_id"] for each in tasks])) == []


@pytest.mark.parametrize(
    ("built", "read", "is_typo"),
    [
        ("fct_orders", "fct_order", True),
        ("orders", "Orders", True),
        ("fx", "FX", True),
        ("orders", "odrers", True),
        ("orders_v1", "orders_v2", False),
        ("sales_us", "sales_uk", False),
        ("orders", "orders*", False),
        ("orders", "orders2", False),
    ],
)
def test_a_misspelt_table(project, built, read, is_typo):
    found = warnings(compiled(project, build("w", "raw", built), build("r", read, "x"), infer_dependencies=True))
    assert [each.help.partition("?")[0] for each in found] == [f"did you mean `acme-prod.s.{built}`"] * is_typo


@pytest.mark.parametrize(
    ("tasks", "advice"),
    [
        ([ARCHIVE, PURGE], "give `delete` `depends_on: archive`"),
        ([ARCHIVE, update("seen = now()")], "give `update` `depends_on: archive`"),
        ([INSERT, sql("drop", "DROP TABLE s.t")], "give `insert` `depends_on: drop`"),
        ([INSERT, READ, sql("drop", "DROP TABLE s.t")], "give `drop` `depends_on: read`"),
    ],
)
def test_the_advice_starts_with_the_order_that_loses_no_rows(project, tasks, advice):
    found = warnings(compiled(project, *tasks, infer_dependencies=True))
    assert found[0].help == f"{advice}, or the other way round"


def test_a_refresh_leaves_the_columns_of_its_table_known(project):
    texts = {
        "define": "CREATE DYNAMIC TABLE s.v WAREHOUSE = w AS SELECT id FROM s.t",
        "refresh": "ALTER DYNAMIC TABLE s.v REFRESH",
        "read": "SELECT nope FROM s.v",
    }
    tasks = (sql(id, text, sql_dialect="snowflake") for id, text in texts.items())
    found = compiled(project, *tasks, infer_dependencies=True).diagnostics
    assert [each.span.text for each in found if each.rule.name == "unknown-column"] == ["nope"]


def test_views_of_each_other_make_a_cycle(project):
    tasks = sql("v", VIEW), sql("t", "CREATE VIEW s.t AS SELECT id FROM s.v")
    assert [each.rule.name for each in warnings(compiled(project, *tasks, infer_dependencies=True))] == ["cycle"]


ORDERS, FILL = sql("make", "CREATE TABLE stg.orders AS SELECT 1"), "INSERT INTO stg.%s SELECT 1"
EMPTY_ORDERS = sql("make", "CREATE TABLE IF NOT EXISTS stg.orders (id INT)")
NAMES = {
    "a longer schema": ([ORDERS, sql("a", "SELECT * FROM staging.orders")], "staging.orders"),
    "a source": ([ORDERS, sql("a", "SELECT * FROM raw.orders")], None),
    "a schema with a suffix": ([ORDERS, sql("a", "SELECT * FROM stg_old.orders")], None),
    "a schema that has other tables": ([ORDERS, sql("a", "SELECT * FROM staging.orders, staging.items")], None),
    "a schema that feeds it": ([ORDERS | {"depends_on": "a"}, sql("a", "SELECT * FROM staging.orders")], None),
    "a rename": ([ORDERS, sql("a", "ALTER TABLE stg.order RENAME TO final")], "stg.order"),
    "an index": ([ORDERS, sql("a", "CREATE INDEX ON stg.order (id)")], "stg.order"),
    "a target": ([EMPTY_ORDERS, sql("a", FILL % "order")], "stg.order"),
    "a target beside a filled table": ([EMPTY_ORDERS, sql("a", FILL % "order"), sql("b", FILL % "orders")], None),
    "a target that is read": ([EMPTY_ORDERS, sql("a", FILL % "order"), sql("b", "SELECT * FROM stg.order")], None),
}


@pytest.mark.parametrize("name", NAMES)
def test_a_name_that_may_mean_another_table(project, name):
    tasks, wrong = NAMES[name]
    found = warnings(compiled(project, *tasks, infer_dependencies=True))
    expected = [(wrong, "did you mean `stg.orders`")] if wrong else []
    assert [(each.span.text, each.help.partition("?")[0]) for each in found] == expected


def test_a_misspelt_table_in_a_project_that_only_a_run_knows(project):
    reader = build("r", "", "x", sql="SELECT * FROM `{{ var.value.project }}`.s.order")
    (found,) = warnings(compiled(project, build("w", "raw", "orders"), reader, infer_dependencies=True))
    assert (found.rule.name, found.span.text) == ("misspelt-table", "s.order")


def test_a_name_is_not_misspelt_if_another_dag_builds_it_or_its_reader_builds_the_other(project):
    assert warnings(compiled(project, build("w", "order", "orders"), infer_dependencies=True)) == []
    own = spec(build("w", "raw", "orders"), build("r", "order", "x"), infer_dependencies=True)
    project.write({"d.yaml": own, "e.yaml": spec(build("w", "raw", "order"), id="e")})
    assert warnings(dagsmith.compile_paths(["d.yaml", "e.yaml"])) == []


def test_a_loop_draws_one_warning_and_its_edges_can_be_pasted(project):
    loop = {"for_each": {"n": ["a", "b"]}}
    tasks = [INSERT, copy("r_${each.n}", "t", "${each.n}", **loop), empty("e_${each.n}", **loop)]
    found = {each.rule.name: each for each in warnings(compiled(project, *tasks))}
    assert found["isolated-task"].message == "`e_a` and `e_b` have no edge to any task"
    edges = found["unordered-read"].help.split("`")[1:4:2]
    assert [each.rule.name for each in warnings(compiled(project, *tasks, dependencies=edges))] == ["isolated-task"]
