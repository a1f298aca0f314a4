"""A group with `dbt` becomes ordinary tasks. The manifests here are small, and written without dbt."""

import hashlib
import json
import re
import subprocess

import pytest

from dagsmith.driver.compile import compile_paths
from dagsmith.driver.options import Options

HEAD = "metadata: {title: Shop, jira: A-1}\ndag: {dag_id: shop, schedule: null, start_date: 2026-01-01}\n"
MODELS = {
    "staging/stg": {"parents": ["source.shop.raw.orders"]},
    "staging/tidy": {"parents": ["model.shop.stg"], "materialized": "ephemeral"},
    "marts/orders": {"parents": ["model.shop.tidy"]},
    "marts/lonely": {},
}
SQL = "operator: SQLExecuteQueryOperator, conn_id: db, sql"
LOAD = f"{{task_id: load, {SQL}: INSERT INTO raw.orders SELECT 1}}"
EXPORT = f"{{task_id: export, {SQL}: INSERT INTO out.orders SELECT * FROM mart.orders}}"


def write_dbt(project, models=MODELS, adapter="postgres", folder="warehouse"):
    files, nodes = {"dbt_project.yml": "name: shop\nprofile: shop\n", "models/notes.yml": "version: 2\n"}, {}
    common = {"package_name": "shop", "database": "acme"}
    for path, model in models.items():
        name, code = path.rpartition("/")[2], model.get("code", "select 1")
        files[f"models/{path}.sql"] = code
        nodes[f"model.shop.{name}"] = common | {
            "unique_id": f"model.shop.{name}",
            "resource_type": "model",
            "name": name,
            "schema": "mart",
            "fqn": ["shop", *path.split("/")],
            "original_file_path": f"models/{path}.sql",
            "raw_code": code,
            "checksum": {"name": "sha256", "checksum": hashlib.sha256(code.encode()).hexdigest()},
            "depends_on": {"nodes": model.get("parents", [])},
            "config": {"materialized": model.get("materialized", "table"), "meta": model.get("meta", {})},
        }
    source = {"unique_id": "source.shop.raw.orders", "resource_type": "source", "name": "orders", "schema": "raw"}
    source |= {"source_name": "raw", "fqn": ["shop", "raw", "orders"], "original_file_path": "models/sources.yml"}
    files["models/sources.yml"] = "sources: [{name: raw, tables: [{name: orders}]}]\n"
    metadata = {"dbt_schema_version": "/manifest/v12.json", "project_name": "shop", "adapter_type": adapter}
    manifest = {"metadata": metadata, "nodes": nodes, "sources": {source["unique_id"]: common | source}}
    files["target/manifest.json"] = json.dumps(manifest)
    project.write({f"{folder}/{name}": text for name, text in files.items()})


def group(settings="", id="marts", more=""):
    return f"{{group_id: {id}, dbt: {{project: warehouse, {settings}}}, {more}}}"


def write_spec(project, *tasks, top=""):
    project.write({"shop.yaml": HEAD + top + "\ntasks:\n" + "".join(f"  - {each}\n" for each in tasks)})


def compiled(project, *tasks, top="", **options):
    """Returns the DAG, which must draw no finding."""
    write_spec(project, *tasks, top=top)
    (spec,) = compile_paths([project.path], Options(**options)).specs
    assert [each.message for each in spec.report.diagnostics if each.severity != "hint"] == []
    return spec.dags[0]


def findings(project, *tasks, top=""):
    write_spec(project, *tasks, top=top)
    result = project.cli("validate", ".")
    return result.stdout + result.stderr


def edges(dag):
    return {f"{up}>{down}" for up, down in dag.edges}


@pytest.fixture(autouse=True)
def warehouse(project):
    write_dbt(project)


def test_own_tasks_go_before_and_after_one_model(project):
    tasks = ("{task_id: a, operator: EmptyOperator}", "{task_id: b, operator: EmptyOperator, depends_on: marts.orders}")
    dag = compiled(project, group(), *tasks, top="dependencies: [a >> marts.stg]")
    assert edges(dag) == {"a>marts.stg", "marts.stg>marts.orders", "marts.orders>b"}
    assert "marts.lonely" in dag.tasks


def test_strict_validation_has_nothing_to_say_of_generated_tasks(project):
    write_dbt(project, MODELS | {"marts/Big-One": {}})
    write_spec(
        project,
        group('vars: {run: "{{ run_id }}"}, target: prod'),
        group("select: lonely", "other", "depends_on: marts"),
    )
    result = project.cli("validate", "--strict", "--hints", "--format", "json", ".")
    assert json.loads(result.stdout)["diagnostics"] == []


def test_tables_put_a_load_before_dbt_and_an_export_after_it(project):
    dag = compiled(project, EXPORT, group(), LOAD, top="infer_dependencies: true")
    assert set(dag.graph.inferred) == {("load", "marts.stg"), ("marts.orders", "export")}
    assert dag.tasks["marts.orders"].tables.writes[0].dbt_model == "model.shop.orders"
    lineage = project.cli("lineage", "out.orders", ".").stdout
    assert all(each in lineage for each in ("marts.orders", "marts.stg", "load")), lineage


def test_two_groups_of_one_project_are_ordered_by_their_tables(project):
    groups = (group("select: staging", "early"), group("select: marts", "late"))
    assert edges(compiled(project, *groups, top="infer_dependencies: true")) == {"early.stg>late.orders"}
    assert "unordered-read" in findings(project, *groups)


def test_loops_templates_variables_and_defaults(project):
    project.write(
        {
            "dagsmith.yaml": "environments: {prod: {variables: {VAR__TARGET__VAR: prod}}}",
            "templates/build.yaml": "inputs: {what: string}\ntasks:\n  - "
            + group('select: "${inputs.what}", target: "${VAR__TARGET__VAR}"', more="default_args: {pool: dbt}"),
        }
    )
    use = '{use: build, for_each: {m: [stg, lonely]}, group_id: "of_${each.m}", with: {what: "${each.m}"}}'
    dag = compiled(project, use, top="operators: {BashOperator: {retries: 7}}", env="prod")
    task = dag.tasks["of_stg.marts.stg"]
    assert set(dag.tasks) == {task.id, "of_lonely.marts.lonely"}
    assert (task.get("pool").text, task.get("retries").value) == ("dbt", 7)
    assert "target=prod" in task.get("bash_command").text


def test_a_group_that_is_left_out_needs_no_manifest(project):
    tasks = (
        "{task_id: a, operator: EmptyOperator}",
        "{group_id: marts, dbt: {project: absent}, when: false, depends_on: a}",
        "{task_id: b, operator: EmptyOperator, depends_on: marts.orders}",
    )
    assert edges(compiled(project, *tasks)) == {"a>b"}


def test_another_class_may_have_an_argument_named_dbt(project):
    dag = compiled(
        project, "{task_id: a, operator: acme.Run, dbt: x}", "{group_id: g, operator: acme.G, dbt: y, depends_on: a}"
    )
    assert [task.get("dbt").text for task in dag.tasks.values()] == ["x", "y"]


@pytest.mark.parametrize(
    ("item", "said"),
    [
        (group("selct: stg"), "did you mean `select`?"),
        (group("select: nothing"), "matches nothing"),
        (group('select: "{{ ds }}"'), "is read when you compile"),
        (group("task_per: models"), "did you mean `model`?"),
        (group("manifest: absent.json, target: prod"), "dbt parse --target prod"),
        (group('vars: {day: "{{ dss }}"}'), "dss"),
        (group('vars: {day: "{{ ds "}'), "shop.yaml:5"),
        (group("vars: {day: {$env: DAY}}"), "special value"),
        (group("run_with: {pol: a}"), "did you mean `pool`?"),
        (group("run_with: {bash_command: ls}"), "cannot be set"),
        (group("run_with: {operator: EmptyOperator}"), "cannot run dbt"),
        (group("run_with: {operator: BashOperatr}"), "did you mean `BashOperator`?"),
        (group("run_with: {operator: DockerOperator, image: a}"), "deployed_at"),
        (group("deployed_at: /dbt, run_with: {operator: DockerOperator}"), "needs `image`"),
        (group("vars: {$import: acme.VARS}"), "part of a command"),
        (group("select: []"), "may not be empty"),
        (group('vars: {day: "{{ 1 // 0 }}"}'), "zero"),
        ("{group_id: marts, dtb: {project: warehouse}}", "`dbt`"),
        (group("assets: true"), "assets: postgres://HOST"),
        (group("assets: postgres://host/db"), "provider refuses"),
        (group(more="tasks: []"), "does not go with `dbt`"),
        ("{group_id: marts, dbt: {project: warehose}}", "no dbt_project.yml"),
        ("{group_id: marts, dbt: {}}", "needs `project`"),
        ("{group_id: marts, dbt: warehouse}", "expected a map"),
    ],
)
def test_a_mistake_is_reported_once(project, item, said):
    text = findings(project, item, "{task_id: b, operator: EmptyOperator, depends_on: marts.orders}")
    assert said in text and text.count("error[") == 1 and "warning[" not in text, text


def test_a_warning_about_every_task_is_given_once_for_the_group(project):
    pulls = group("""vars: {id: "{{ ti.xcom_pull('a') }}"}""")
    text = findings(project, pulls, "{task_id: a, operator: BashOperator, bash_command: date}", top="dependencies: [a]")
    assert text.count("warning[") == 1 and "`a >> marts`" in text, text


def with_meta(project, meta, **others):
    code = "{{ config(meta=" + json.dumps(meta) + ") }}\nselect 1"
    write_dbt(project, MODELS | {"marts/orders": {"meta": meta, "code": code}} | others)


def test_meta_sets_arguments_and_stays_data(project):
    params = {"a": "${VAR__X__VAR}", "b": {"$call": "os.getcwd"}}
    with_meta(project, {"cosmos": {"operator_kwargs": {"retries": 9}}, "airflow": {"pool": "heavy", "params": params}})
    task = compiled(project, group("run_with: {pool: light}")).tasks["marts.orders"]
    assert (task.get("pool").text, task.get("retries").value) == ("heavy", 9)
    given = task.get("params").entries
    assert (given["a"].text, given["b"].entries["$call"].text) == ("${VAR__X__VAR}", "os.getcwd")


@pytest.mark.parametrize(
    "arguments", [{"retries": "many"}, {"pol": "a"}, {"depends_on": "stg"}, {"bash_command": "ls"}]
)
def test_a_mistake_in_meta_is_shown_in_the_model(project, arguments):
    with_meta(project, {"airflow": arguments})
    text = findings(project, group())
    assert "orders.sql:1" in text and text.count("error[") == 1, text


def test_the_models_of_one_task_must_agree_on_meta(project):
    with_meta(
        project, {"airflow": {"pool": "a", "retries": 1}}, **{"marts/lonely": {"meta": {"airflow": {"pool": "a"}}}}
    )
    text = findings(project, group("task_per: folder"))
    assert "`retries` is ignored" in text and "`pool` is" not in text, text


def test_an_edit_is_noticed_after_a_cached_run_and_the_command_has_the_fixed_vars(project):
    write_dbt(project)
    item = group('target: prod, vars: {day: "{{ ds }}", eu: true}')
    assert "out of date" not in findings(project, item)
    project.write({"warehouse/models/marts/added.sql": "select 1"})
    said = findings(project, item)
    assert "added.sql is new" in said
    assert """dbt parse --target prod --vars '{"eu": true}'""" in said


def test_a_selector_is_read_from_the_project(project):
    write_dbt(project)
    project.write({"warehouse/selectors.yml": "selectors: [{name: few, default: true, definition: lonely}]"})
    assert list(compiled(project, group()).tasks) == ["marts.lonely"]


def test_specs_may_lie_inside_a_dbt_project(project):
    write_dbt(project, folder=".")
    assert "marts.orders" in compiled(project, "{group_id: marts, dbt: {project: .}}").tasks


def test_resolved_spec_compiles_to_the_same_dag(project):
    tasks = ("{task_id: a, operator: EmptyOperator, when: false}", "{task_id: b, operator: EmptyOperator}")
    project.write({"dagsmith.yaml": "", "templates/build.yaml": "tasks: [{group_id: m, dbt: {project: ../warehouse}}]"})
    before = compiled(project, "{use: build}", *tasks, top="dependencies: [build.m.orders >> a >> b]")
    text = project.cli("resolve", "shop.yaml").stdout
    assert "#   build.m.orders  (after build.m.stg)" in text
    project.write({"shop.yaml": text})
    (after,) = compile_paths([project.path], Options()).specs[0].dags
    assert (edges(after), len(list(after.graph.links()))) == (edges(before), len(list(before.graph.links())))


@pytest.mark.parametrize("ignored", ["", "target/"])
def test_diff_shows_a_changed_model_and_the_readers_of_a_removed_one(project, ignored):
    write_spec(project, group(), EXPORT, top="infer_dependencies: true")
    project.write({".gitignore": ignored})
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm first"):
        subprocess.run(["git", *command.split()], cwd=project.path, check=True)
    assert "marts" not in project.cli("diff", "HEAD", "shop.yaml").stdout
    (project.path / "warehouse/models/marts/orders.sql").unlink()
    write_dbt(
        project,
        {
            "staging/stg": MODELS["staging/stg"] | {"code": "select 2"},
            "staging/tidy": MODELS["staging/tidy"],
            "marts/lonely": {},
            "marts/new": {},
        },
    )
    text = project.cli("diff", "HEAD", "shop.yaml").stdout
    assert all(each in text for each in ("marts.stg", "select 2", "marts.new", "mart.orders", "export")), text
    for form in ("text", "markdown"):
        said = project.cli("diff", "HEAD", "shop.yaml", "--format", form).stdout
        assert ("This is an estimate" in said and "commit the manifest" in said) == bool(ignored)
    assert "lonely" not in text and "bash_command" not in text, text


def test_airflow_loads_the_tasks_and_their_assets(airflow, project):
    starts = {"bigquery": "true", "postgres": "postgres://db:5432", "snowflake": "snowflake://acme-eu"}
    for adapter in starts:
        write_dbt(project, adapter=adapter, folder=adapter)
    write_spec(
        project,
        *(f"{{group_id: {a}, dbt: {{project: {a}, assets: '{s}'}}}}" for a, s in starts.items()),
        top="infer_dependencies: false",
    )
    assert project.cli("generate", "shop.yaml", "--airflow", airflow.major).exit_code == 0
    asked = [f"task('{each}.orders').outlets[0].uri" for each in starts] + ["task('postgres.orders').upstream_task_ids"]
    *uris, before = airflow.evaluate(project.dags, asked)
    assert uris == [
        f"{start}/acme/mart/orders" for start in ("bigquery:/", "postgres://db:5432", "snowflake://acme-eu")
    ]
    assert set(before) == {"postgres.stg"}


def test_a_mistake_in_meta_is_shown_in_the_yaml_of_its_own_model(project):
    write_dbt(project, MODELS | {"marts/orders": {"meta": {"airflow": {"retries": "many"}}}})
    manifest = project.path / "warehouse/target/manifest.json"
    manifest.write_text(
        manifest.read_text().replace('"raw_code"', '"patch_path": "shop://models/notes.yml", "raw_code"')
    )
    entries = (f"  - name: {name}\n    meta: {{airflow: {{retries: many}}}}\n" for name in ("lonely", "orders"))
    project.write({"warehouse/models/notes.yml": "models:\n" + "".join(entries)})
    assert "notes.yml:5" in findings(project, group())


def with_a_test_of_two_models(project):
    models = {"a": {}, "b": {}, "c": {"parents": ["model.shop.a", "model.shop.b"]}, "d": {"parents": ["model.shop.a"]}}
    write_dbt(project, models, folder="two")
    manifest = json.loads((path := project.path / "two/target/manifest.json").read_text())
    for name, other in (("ab", "b"), ("ad", "d")):
        test = {"unique_id": f"test.shop.{name}", "resource_type": "test", "name": name, "package_name": "shop"}
        parents = {"nodes": ["model.shop.a", f"model.shop.{other}"]}
        manifest["nodes"][test["unique_id"]] = test | {"fqn": ["shop", name], "depends_on": parents}
    path.write_text(json.dumps(manifest))
    return lambda id, settings, more="": group(settings, id, more).replace("warehouse", "two")


def runners(dag, test):
    return [id for id, task in dag.tasks.items() if f"test.shop.{test}" in task.dbt.nodes]


@pytest.mark.parametrize("task_per", ["model", "folder", "project"])
@pytest.mark.parametrize("top", ["dependencies: [one >> two >> three]", "infer_dependencies: true"])
def test_a_test_of_two_groups_runs_once_between_its_parents_and_what_it_blocks(project, top, task_per):
    make = with_a_test_of_two_models(project)
    groups = (("three", "c"), ("two", "b d"), ("one", "a"))
    dag = compiled(project, *(make(id, f"select: {what}, task_per: {task_per}") for id, what in groups), top=top)
    built = {node[-1]: id for id, task in dag.tasks.items() for node in task.dbt.nodes if node.startswith("model")}
    for test in ("ab", "ad"):
        (runner,) = runners(dag, test)
        assert all(built[each] == runner or dag.graph.is_before(built[each], runner) for each in test)
    assert dag.graph.is_before(*runners(dag, "ab"), built["c"])


def test_a_lone_group_or_another_target_keeps_a_test_with_a_parent_outside(project):
    make = with_a_test_of_two_models(project)
    assert runners(compiled(project, make("one", "select: a")), "ab") == ["one.ab"]
    dag = compiled(project, make("one", "select: a"), make("two", "select: b, target: prod", "depends_on: one"))
    assert runners(dag, "ab") == ["one.ab", "two.ab"]


def test_a_test_that_only_the_earlier_group_selects_is_an_error(project):
    make = with_a_test_of_two_models(project)
    text = findings(project, make("one", "select: a"), make("two", "select: b, exclude: ab", "depends_on: one"))
    assert "`one.ab` runs the dbt test `ab` before `two.b`" in text and text.count("error[") == 1, text


def test_all_tests_may_run_after_all_models(project):
    make = with_a_test_of_two_models(project)
    tests = make("two", "select: resource_type:test, task_per: project", "depends_on: one")
    dag = compiled(project, make("one", "exclude: resource_type:test resource_type:unit_test"), tests)
    assert runners(dag, "ab") == ["two.build"]


def test_assets_add_to_the_default_outlets(project):
    item = group("select: lonely, assets: 'postgres://db:5432'", more="default_args: {outlets: ['s3://lake/all']}")
    compiled(project, item)
    assert project.cli("generate", "shop.yaml").exit_code == 0
    task = (project.dags / "shop.py").read_text().partition("TaskGroup(")[2]
    assert re.search(r"\[[^]]*s3://lake/all[^]]*acme/mart/lonely", task), task


def test_the_command_for_a_manifest_outside_target_leaves_no_other_files(project):
    assert "`dbt parse && cp target/manifest.json m.json`" in findings(project, group("manifest: warehouse/m.json"))


def test_assets_add_to_default_outlets_that_a_function_returns(project):
    compiled(project, group("assets: 'postgres://db:5432'"), top="default_args: {outlets: {$call: acme.outlets}}")
    assert project.cli("generate", "shop.yaml").exit_code == 0
    assert "*outlets()," in (project.dags / "shop.py").read_text()


POD = "deployed_at: /dbt, run_with: {operator: KubernetesPodOperator"


@pytest.mark.parametrize(
    ("item", "said"),
    [
        (group("select: 'lonely 2+ordrs+,stg'"), "did you mean `lonely 2+orders+,stg`?"),
        (group("select: [lonely, '@ordrs']"), "did you mean `@orders`?"),
        (group("select: --select orders"), "leave out dbt's options"),
        (group("pool: dbt"), "the group's `default_args`"),
        (group("image: a"), "or `run_with`"),
        (group("manifest: target/manifest.json"), "did you mean `warehouse/target/manifest.json`?"),
        ("{group_id: marts, dbt: {project: dbt}}", "did you mean `warehouse`?"),
        (group("executable: dbt --debug"), "with no arguments"),
        (group("executable: uv run dbt"), "with no arguments"),
        (group("deployed_at: opt/dbt"), "relative path"),
        (group(POD + "}"), "has no image"),
        (group(POD + ", image: 'a:1'}", more="default_args: {env: {A: b}}"), "write `env_vars`"),
        (group("vars: {a: [{b: '{{ conn.db.password }}'}]}"), "dbt-secret-in-vars"),
    ],
)
def test_one_finding_gives_the_fix(project, item, said):
    text = findings(project, item)
    assert said in text and text.count("error[") + text.count("warning[") == 1, text


def test_settings_that_only_look_like_mistakes(project):
    spaces = "executable: /my tools/dbt, vars: {host: '{{ conn.db.host }}', a: conn.db.password}"
    items = (
        group(f"select: stg, deployed_at: dbt, {spaces}", "a", "default_args: {cwd: /opt}"),
        group(f"select: lonely, {POD}}}".replace("/dbt", "."), "b", "default_args: {image: 'a:1'}, depends_on: a"),
    )
    assert list(compiled(project, *items).tasks) == ["a.stg", "b.lonely"]


def test_the_project_is_suggested_from_the_specs_folder(project):
    project.write({"specs/a.yaml": f"{HEAD}tasks: [{group()}]"})
    result = project.cli("validate", "specs/a.yaml")
    assert "did you mean `../warehouse`?" in result.stdout + result.stderr


@pytest.mark.parametrize(("name", "said"), [("marts.tidy", "ephemeral"), ("marts.stg", "name `marts.staging`")])
def test_a_model_with_no_task_of_its_own(project, name, said):
    after = f"{{task_id: b, operator: EmptyOperator, depends_on: {name}}}"
    assert said in findings(project, group("task_per: folder"), after)


def test_a_models_env_adds_to_the_groups(project):
    with_meta(project, {"airflow": {"env": {"A": "model"}}})
    item = group("run_with: {env: {A: run, B: run}}", more="default_args: {env: {B: group, C: group}}")
    env = compiled(project, item).tasks["marts.orders"].get("env").entries
    assert {name: each.text for name, each in env.items()} == {"A": "model", "B": "run", "C": "group"}


def test_meta_that_is_not_a_map_is_reported(project):
    with_meta(project, {"airflow": "big"})
    assert "`orders` is ignored, because it is not a map" in findings(project, group())


def test_groups_that_each_build_a_table_do_not_wait_for_each_other(project):
    write_spec(project, group(id="a"), group(id="b"), top="infer_dependencies: true")
    (spec,) = compile_paths([project.path], Options()).specs
    assert edges(spec.dags[0]) == {"a.stg>a.orders", "b.stg>b.orders"}
    assert {each.rule.name for each in spec.report.diagnostics if each.severity != "hint"} == {"unordered-writes"}


def test_a_finding_about_jinja_points_at_its_var(project):
    settings = "project: warehouse\n      vars:\n        a: '{{ run_id }}'\n        seeds: '{{ ds }}'"
    settings += "\n      deployed_at: /builds\n      select: lonely  # needs no seeds"
    text = findings(project, f"group_id: marts\n    dbt:\n      {settings}")
    assert "no-logical-date" in text and "shop.yaml:10:" in text, text


def commit_without_the_manifest(project, item):
    project.write({".gitignore": "target/", "dagsmith.yaml": "", "specs/a.yaml": f"{HEAD}tasks: [{item}]"})
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm first"):
        subprocess.run(["git", *command.split()], cwd=project.path, check=True)


def test_diff_does_not_give_a_removed_model_its_neighbours_table(project):
    commit_without_the_manifest(project, group("task_per: folder"))
    (project.path / "warehouse/models/marts/lonely.sql").unlink()
    write_dbt(project, {path: each for path, each in MODELS.items() if path != "marts/lonely"})
    text = project.cli("diff", "HEAD", "specs/a.yaml").stdout
    assert "model lonely" in text and "is built as" not in text, text


def test_diff_estimates_a_group_that_has_only_a_manifest(project):
    commit_without_the_manifest(
        project, "{group_id: g, dbt: {manifest: warehouse/target/manifest.json, deployed_at: /a}}"
    )
    text = project.cli("diff", "HEAD", "specs/a.yaml").stdout
    assert "This is an estimate" in text and "error" not in text, text


@pytest.mark.parametrize(("settings", "said"), [("", "has no target `prod`"), ("deployed_at: /dbt", "no problems")])
def test_only_a_deployed_profile_must_have_the_target(project, settings, said):
    write_dbt(project)
    project.write({"warehouse/profiles.yml": "shop: {target: dev, outputs: {dev: {type: postgres}}}"})
    assert said in findings(project, group(f"target: prod, {settings}"))
