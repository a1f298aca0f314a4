"""Plans for manifests that are too large or too broken to be worth a real dbt."""

import pytest

from dagsmith.dbt.manifest import DbtError, DependsOn, Manifest, Metadata, Node
from dagsmith.dbt.plan import Asked, plan


def node(path, *parents):
    kind, *folders, name = path.split("/")
    reads = DependsOn([f"model.shop.{each}" for each in parents])
    return Node(
        f"{kind}.shop.{name}",
        kind,
        name,
        "shop",
        ["shop", *folders, name],
        f"{kind}s{path[len(kind) :]}.sql",
        None,
        reads,
    )


def planned(task_per, *nodes, asked=None):
    manifest = Manifest(Metadata(project_name="shop"), {each.unique_id: each for each in nodes})
    return {step.name: step for step in plan(manifest, set(manifest.nodes), task_per, asked)}


def test_folders_that_need_each_other_are_named_with_their_models():
    with pytest.raises(DbtError) as error:
        planned("folder", node("model/sales/a"), node("model/finance/b", "a"), node("model/sales/deep/c", "b"))
    assert "`b` in models/finance needs `a` in models/sales" in error.value.message
    assert "`c` in models/sales needs `b` in models/finance" in error.value.message
    assert "task_per: model" in error.value.help


def test_a_cycle_of_models_is_an_error():
    with pytest.raises(DbtError, match="cycle: a -> b -> a"):
        planned("project", node("model/a", "b"), node("model/b", "a"))


def test_a_test_of_two_unordered_folders_comes_between_them_and_what_needs_both():
    models = node("model/sales/a"), node("model/finance/b"), node("model/marts/c", "a", "b")
    steps = planned("folder", *models, node("test/agree", "a", "b"))
    assert [each.name for each in steps["marts"].nodes] == ["c", "agree"]
    steps = planned("folder", *models, node("model/audit/d", "a", "b"), node("test/agree", "a", "b"))
    assert steps["finance_sales_tests_before_audit_marts"].before == ("finance", "sales")
    assert steps["audit"].before == steps["marts"].before == ("finance_sales_tests_before_audit_marts",)


def test_a_large_step_has_a_short_selection_and_counts_its_models():
    models = [node(f"model/layer{n // 1500}/m{n}", *[f"m{n - 1}"][:n]) for n in range(3000)]
    step = planned("folder", *models)["layer1"]
    assert (step.selection[:2], step.must_build) == (("--select", "path:models/layer1"), 1500)
    assert planned("project", *models)["build"].selection[:2] == ("--select", "fqn:*")


def test_a_large_step_repeats_the_users_selection_without_words_that_would_fail_it():
    models = [node(f"model/marts/m{n}", *[f"m{n - 1}"][:n]) for n in range(60)]
    manifest = Manifest(Metadata(project_name="shop"), {each.unique_id: each for each in models})
    chosen = {each.unique_id for each in models[30:]}
    (step,) = plan(manifest, chosen, "project", Asked(["m20+ m1,m2"], ["+m29", "gone"]))
    assert step.selection[:-2] == ("--select", "m20+", "--exclude", "+m29")
    (step,) = plan(manifest, chosen, "project", Asked(selector="late"))
    assert step.selection[:-2] == ("--selector", "late")
