"""Steps select, order and block as real dbt does. DAGSMITH_DBT_SEEDS=100-120 tries other random projects."""

import json
import os
import random
import re
from graphlib import TopologicalSorter

import pytest
from support.dbt import Dbt, random_project, write_project

from dagsmith.dbt import plan as planning
from dagsmith.dbt.manifest import DbtError
from dagsmith.dbt.plan import Asked, plan
from dagsmith.dbt.selection import selected

pytestmark = pytest.mark.slow

MODES = ("eager", "cautious", "buildable", "empty")
FIRST, LAST = map(int, os.environ.get("DAGSMITH_DBT_SEEDS", "1-1").split("-"))


@pytest.fixture(scope="module")
def dbt():
    with Dbt() as process:
        yield process


def ids(step):
    return {node.unique_id for node in step.nodes}


def ancestors(parents):
    found = {}
    for each in TopologicalSorter(parents).static_order():
        found[each] = set().union(*({parent} | found[parent] for parent in parents.get(each, ())))
    return found


def waits_in_dbt(dbt, folder):
    """Return what each node waits for in the graph that `dbt build` made, which is also what can block it."""
    assert dbt.invoke(folder, "build", "--select", "no_parent").success
    graph = json.loads((folder / "target/graph_summary.json").read_text())["with_test_edges"]
    parents = {node["name"]: set() for node in graph.values()}
    for node in graph.values():
        for child in node.get("succ", ()):
            parents[graph[str(child)]["name"]].add(node["name"])
    return ancestors(parents)


def check_selections(dbt, folder, manifest, steps):
    for step in steps:
        answer = dbt.invoke(
            folder, "ls", "--no-write-json", "--output=json", "--output-keys=unique_id", *step.selection
        )
        assert answer.success
        assert "does not match any" not in answer.problem, step.selection
        listed = [manifest.graph[json.loads(line)["unique_id"]] for line in answer.result]
        idle = {node.unique_id for node in listed if node.is_ephemeral or node.resource_type in ("source", "exposure")}
        assert {node.unique_id for node in listed} - (idle - ids(step)) == ids(step), step.selection


def check_order(manifest, chosen, steps, waits, task_per):
    nodes = [manifest.graph[each] for each in chosen]
    lone_unit_tests = {n.unique_id for n in nodes if n.resource_type == "unit_test" and n.parents[0] not in chosen}
    running = {node.unique_id for node in nodes if not node.is_ephemeral} - lone_unit_tests
    assert sorted(each for step in steps for each in ids(step)) == sorted(running)
    assert len({step.name for step in steps}) == len(steps)
    above = ancestors({step.name: step.before for step in steps})
    assert not any(one in above[other] for step in steps for one in step.before for other in step.before)
    step_of = {each: step.name for step in steps for each in ids(step)}
    for each in running:
        in_airflow = above[step_of[each]] | {step_of[each]}
        assert {step_of[other] for other in waits[each] & running} <= in_airflow, each
        if task_per == "model" and not manifest.graph[each].is_test:
            earlier = {other for other in running if step_of[other] in above[step_of[each]]}
            assert {other for other in earlier if not other.startswith("unit_test.")} == waits[each] & running, each


def in_layers(files, chance):
    """Move each model to a folder no earlier than those of the models before it, so that most folders form no cycle."""
    layer, moved = 0, {}
    for path, content in files.items():
        if path.startswith("models/") and path.endswith(".sql") and "twin" not in path:
            layer += chance.random() < 0.3
            path = path.replace("models/", f"models/layer {layer}/")
        moved[path] = content
    return moved


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_random_projects(dbt, tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    files = random_project(seed)
    folder = write_project(tmp_path, in_layers(files, chance) if seed % 2 else files)
    manifest = dbt.parse(folder)
    waits = waits_in_dbt(dbt, folder)
    everything = sorted(selected(manifest))
    monkeypatch.setattr(planning, "_MOST_NAMED", 1)
    listed = set()
    for share in (1, *(chance.uniform(0.3, 1) for _ in range(40))):
        chosen = {each for each in everything if chance.random() <= share}
        for task_per in ("model", "folder", "project"):
            try:
                steps = plan(manifest, chosen, task_per)
            except DbtError as error:
                assert "would wait for each other" in error.message
                continue
            check_order(manifest, chosen, steps, waits, task_per)
            if (task_per, share == 1) not in listed:
                listed.add((task_per, share == 1))
                check_selections(dbt, folder, manifest, steps if LAST > FIRST else steps[-3:])
    asked = Asked(["tag:daily+", "+tag:pii"], ["tag:hourly,resource_type:test"], "", chance.choice(MODES))
    chosen = selected(manifest, asked.select, asked.exclude, indirect=asked.indirect)
    check_selections(dbt, folder, manifest, plan(manifest, chosen, "project", asked))


def reads(*parents, config=""):
    return config + "select 1 as id" + "".join(f" union select id from {{{{ ref({each!r}) }}}}" for each in parents)


def with_tests(name, *tests, column="id"):
    return {"name": name, "columns": [{"name": column, "data_tests": list(tests)}]}


def related(to):
    return {"relationships": {"arguments": {"to": f"ref('{to}')", "field": "id"}}}


EPHEMERAL = "{{ config(materialized='ephemeral') }}"
ODD_NAMES = ("a b", "a_b", "a,b", "a*", "a[b]", "a+", "-a", "a.csv")
TRAPS = {
    "dbt_project.yml": {"name": "shop", "profile": "shop", "flags": {"require_resource_names_without_spaces": False}},
    "dbt_packages/extra/dbt_project.yml": {"name": "extra"},
    "dbt_packages/extra/models/orders.sql": reads(config="{{ config(alias='extra_orders') }}"),
    "dbt_packages/extra/models/raw_people_tests.sql": reads(),
    "models/orders.sql": reads(),
    "models/orders/lines.sql": reads(),
    "models/staging/parent.sql": reads(),
    "models/staging/other.sql": reads(),
    "models/staging/cleaned.sql": reads("parent", config=EPHEMERAL),
    "models/marts/child.sql": reads("parent"),
    "models/marts/finance/both.sql": reads("child", "other"),
    "models/marts/report.sql": reads("cleaned"),
    "models/staging/people.sql": "select * from {{ source('raw', 'people') }}",
    "models/dim_1.sql": reads(config="{{ config(alias='dim_1') }}"),
    "models/dim_2.sql": reads(),
    "models/dim_v1.sql": reads(),
    "models/x.sql": "select 1 as y_z",
    "models/x_y.sql": "select 1 as z",
    "models/shortened.sql": reads(config=EPHEMERAL),
    "functions/twice.sql": "n * 2",
    "functions/schema.yml": {
        "functions": [
            {"name": "twice", "arguments": [{"name": "n", "data_type": "int"}], "returns": {"data_type": "int"}}
        ]
    },
    "models/marts/doubled.sql": "select {{ function('twice') }}(1) as id",
    **{f"models/odd/{name}.sql": reads() for name in ODD_NAMES},
    "seeds/countries.csv": "id\n1\n",
    "tests/no_parent.sql": "select 1 where false",
    "models/schema.yml": {
        "models": [
            with_tests("parent", "unique", related("child")),
            with_tests("other", related("child")),
            with_tests("cleaned", "unique"),
            with_tests("x", "unique", column="y_z"),
            with_tests("x_y", "unique", column="z"),
            {"name": "dim", "versions": [{"v": 1, "defined_in": "dim_1"}, {"v": 2, "defined_in": "dim_2"}]},
        ],
        "sources": [{"name": "raw", "tables": [with_tests("people", "unique", "not_null")]}],
        "unit_tests": [
            {"name": f"{name}_is_one", "model": name, "given": [], "expect": {"rows": [{"id": 1}]}}
            for name in ("lines", "shortened")
        ],
    },
}


@pytest.fixture(scope="module")
def traps(dbt, tmp_path_factory):
    folder = write_project(tmp_path_factory.mktemp("traps"), TRAPS)
    return folder, dbt.parse(folder)


def planned(traps, select=None, task_per="model"):
    return {step.name: step for step in plan(traps[1], selected(traps[1], select), task_per)}


def names(step):
    return [re.sub("_id.*", "", node.name) for node in step.nodes]


def test_a_name_that_is_also_a_folder_or_in_a_package_selects_one_model(dbt, traps):
    steps = planned(traps)
    assert ids(steps["orders"]) == {"model.shop.orders"}
    assert steps["report"].selection == ("--select", "report", "--indirect-selection", "cautious")
    check_selections(dbt, *traps, [step for step in steps.values() if step.selection[1:-2] != (step.name,)])


def test_a_test_of_a_parent_and_its_child_runs_once_with_the_child(traps):
    steps = planned(traps)
    assert names(steps["parent"]) == ["parent", "unique_parent"]
    assert names(steps["child"]) == ["child", "relationships_parent"]


def test_a_test_of_unrelated_models_waits_for_both_and_blocks_what_needs_both(traps):
    steps = planned(traps)
    assert steps["child_other_tests"].before == ("child", "other")
    assert steps["both"].before == ("child_other_tests",)
    assert planned(traps, "other")["child_other_tests"].before == ("other",)


def test_tests_of_a_source_or_of_nothing_have_steps(traps):
    steps = planned(traps)
    assert names(steps["raw_people_tests"]) == ["source_not_null_raw_people", "source_unique_raw_people"]
    assert steps["people"].before == ("raw_people_tests",)
    assert ids(steps["no_parent"]) == {"test.shop.no_parent"}


def test_each_version_has_a_step(traps):
    assert {name: ids(step) for name, step in planned(traps, "dim.v2").items()} == {"dim_v2": {"model.shop.dim.v2"}}


def test_the_projects_own_model_keeps_a_name_that_clashes(traps):
    steps = planned(traps)
    assert ids(steps["extra__orders"]) == {"model.extra.orders"}
    assert ids(steps["extra__raw_people_tests"]) == {"model.extra.raw_people_tests"}
    assert ids(steps["dim_v1"]) == {"model.shop.dim_v1"}
    assert ids(steps["dim__v1"]) == {"model.shop.dim.v1"}
    assert ids(steps["a_b"]) == {"model.shop.a_b"}
    assert all(re.fullmatch(r"[\w-]+", name) for name in steps)
    assert set(planned(traps, "package:extra")) == {"extra__orders", "extra__raw_people_tests"}


def test_edges_pass_through_ephemeral_and_unselected_models(traps):
    steps = planned(traps)
    assert "cleaned" not in steps
    assert (steps["cleaned_tests"].before, steps["report"].before) == (("parent",), ("cleaned_tests",))
    steps = plan(traps[1], {"model.shop.parent", "model.shop.both", "model.shop.report"}, "model")
    assert {step.name: step.before for step in steps} == {"parent": (), "both": ("parent",), "report": ("parent",)}


def test_a_function_comes_before_its_callers(traps):
    assert planned(traps)["doubled"].before == ("twice",)


def test_a_unit_test_runs_only_with_its_model(dbt, traps):
    assert names(planned(traps)["lines"]) == ["lines", "lines_is_one"]
    assert names(planned(traps)["shortened_tests"]) == ["shortened", "shortened_is_one"]
    assert not dbt.invoke(traps[0], "build", "--select", "lines_is_one").result
    with pytest.raises(DbtError, match="dbt would run nothing"):
        planned(traps, "lines_is_one")


def test_folders(dbt, traps):
    steps = planned(traps, task_per="folder")
    alone = dict.fromkeys(("models", "orders", "staging", "odd", "seeds", "functions", "extra", "tests"), ())
    assert {name: step.before for name, step in steps.items()} == alone | {"marts": ("functions", "staging")}
    assert {"source_unique_raw_people", "unique_cleaned"} < set(names(steps["staging"]))
    assert {"both", "relationships_parent", "relationships_other"} < set(names(steps["marts"]))
    check_selections(dbt, *traps, steps.values())
