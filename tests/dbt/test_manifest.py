"""Reading a manifest, and the mistakes in a selection. None of this needs dbt."""

import json

import pytest

from dagsmith.dbt.manifest import DbtError, read_manifest
from dagsmith.dbt.selection import selected
from dagsmith.syntax.files import Files
from dagsmith.syntax.limits import LARGEST_FILE


def metadata(schema="manifest/v12", version="1.11.0"):
    return {"dbt_schema_version": f"https://example.com/dbt/{schema}.json", "dbt_version": version}


def node(name, kind="model", parents=(), fqn=None, **more):
    unique_id = f"{kind}.shop.{name}"
    known = {"unique_id": unique_id, "resource_type": kind, "name": name, "package_name": "shop"}
    return {unique_id: known | {"fqn": fqn or ["shop", name], "depends_on": {"nodes": list(parents)}} | more}


MANIFEST = {
    "metadata": metadata(),
    "nodes": node("orders", tags=["daily"], meta={"a": 1}, config={"meta": {"b": 2}}, added_later=[])
    | node("dim.v1", fqn=["shop", "dim", "v1"], version=1, latest_version=2)
    | node("dim.v2", fqn=["shop", "dim", "v2"], version=2, latest_version=2)
    | node("unique_off", "test", config={"enabled": False}),
    "disabled": {"model.shop.off": list(node("off").values())},
    "selectors": {
        "changed": {"definition": {"method": "state", "value": "modified"}},
        "keyless": {"definition": {"method": "config", "value": "view"}},
        "fusion": {"definition": {"intersection": ["*", {"exclude": {"method": "fqn", "value": "dim"}}]}},
        "unused": {"definition": {"method": "tag", "value": "weekly"}},
    },
    "added_later": {},
}


def read(tmp_path, content, files=None):
    (path := tmp_path / "manifest.json").write_text(content if isinstance(content, str) else json.dumps(content))
    return read_manifest(path, files or Files(), "dbt parse --target prod")


@pytest.mark.parametrize("schema", ["manifest/v12", "manifest/v20"])
def test_unknown_keys_are_ignored(tmp_path, schema):
    manifest = read(tmp_path, MANIFEST | {"metadata": metadata(schema)})
    assert manifest.nodes["model.shop.orders"].meta == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is cut short"),
        (json.dumps(MANIFEST)[:300], "is cut short"),
        ('{"a":' + "[" * 100_000, "is cut short"),
        ("[]", "is not a dbt manifest"),
        ({"metadata": metadata("run-results/v6")}, "is not a dbt manifest"),
        ({"metadata": metadata("manifest/v11", "1.7.4")}, "dbt 1.7.4, which is too old"),
        (MANIFEST | {"nodes": []}, "not a manifest that DagSmith can read"),
    ],
    ids=range(7),
)
def test_an_unusable_file_gets_the_command_to_run(tmp_path, content, message):
    with pytest.raises(DbtError, match=message) as raised:
        read(tmp_path, content)
    assert "`dbt parse --target prod`" in raised.value.help


def test_a_missing_manifest(tmp_path):
    with pytest.raises(DbtError, match="does not exist"):
        read_manifest(tmp_path / "manifest.json", Files())


def test_a_large_manifest_is_decoded_once_and_followed_to_its_end(tmp_path):
    padding, files = {"padding": " " * LARGEST_FILE}, Files()
    first = read(tmp_path, padding | MANIFEST, files)
    assert read_manifest(tmp_path / "manifest.json", Files()) is first
    assert not files.have_changed()
    assert read(tmp_path, padding | MANIFEST | {"nodes": {}}).nodes == {}
    assert files.have_changed()


def test_a_bare_name_takes_every_version_and_a_disabled_models_test_is_left_out(tmp_path):
    manifest = read(tmp_path, MANIFEST)
    assert selected(manifest, "dim") == {"model.shop.dim.v1", "model.shop.dim.v2"}
    assert selected(manifest, ["dim,version:latest"]) == {"model.shop.dim.v2"}
    assert selected(manifest, exclude="dim") == selected(manifest, selector="fusion") == {"model.shop.orders"}


@pytest.mark.parametrize(
    ("key", "text", "word", "said"),
    [
        ("select", "dim +ordres", "+ordres", "did you mean `dim +orders`?"),
        ("select", "tag:dialy", "tag:dialy", "did you mean `tag:daily`?"),
        ("select", "daily", "daily", "did you mean `tag:daily`?"),
        ("select", "tags:daily", "tags:daily", "did you mean `tag:`?"),
        ("select", "model.shop.orders", "model.shop.orders", "did you mean `shop.orders`?"),
        ("select", "off", "off", "it is disabled"),
        ("select", "@orders+", "@orders+", "remove the `+`"),
        ("select", "orders, dim", ",", "a comma needs a word on each side"),
        ("select", "orders,dim", "", "selects no model"),
        ("select", "state:modified+", "state:modified+", "depends on an earlier run"),
        ("exclude", "result:error", "result:error", "depends on an earlier run"),
        ("selector", "changed", "changed", "in the selector `changed`, `state:` depends"),
        ("selector", "chnaged", "chnaged", "did you mean `changed`?"),
        ("selector", "keyless", "keyless", "set `project`"),
        ("selector", "unused", "", "selects no model"),
    ],
)
def test_a_mistake_carries_its_word_and_its_fix(tmp_path, key, text, word, said):
    with pytest.raises(DbtError) as raised:
        selected(read(tmp_path, MANIFEST), **{key: text})
    assert (raised.value.key, raised.value.word) == (key, word)
    assert said in f"{raised.value.message}; {raised.value.help}"


def test_an_excluded_word_that_matches_nothing_is_only_a_warning(tmp_path):
    warnings = []
    assert selected(read(tmp_path, MANIFEST), "orders", "tag:slow", warn=warnings.append) == {"model.shop.orders"}
    assert [each.word for each in warnings] == ["tag:slow"]
