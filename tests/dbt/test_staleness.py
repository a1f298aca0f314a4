"""Real dbt parses one awkward project, and each test edits a copy of it and checks the manifest."""

import json
import shutil

import pytest
from support.dbt import Dbt, random_project, write_project

from dagsmith.dbt.manifest import DbtError, read_manifest
from dagsmith.dbt.selection import selected
from dagsmith.dbt.staleness import check_manifest, current_selectors, other_target
from dagsmith.syntax.files import Files

pytestmark = pytest.mark.slow

PROJECT = "name: shop\nprofile: shop\nmodel-paths: [models, ./more]\n"
MACROS = "{% macro one() %}\n1\n{% endmacro %}\n{# {% macro old() %}{% endmacro %} #}\n"
SCHEMA = """
models:
  - name: plain
    config: {tags: [daily, "{{ target.name }}"]}
    columns: [{name: id, data_tests: [unique, {not_null: {config: {enabled: false}}}]}]
  - {name: never_written, columns: [{name: id, data_tests: [unique]}]}
sources:
  - {name: web, tables: [{name: clicks}, {name: old, config: {enabled: false}}]}
"""
SELECTORS = """
selectors:
  - {name: daily, definition: {method: tag, value: daily, exclude: [plain]}}
  - {name: both, definition: {union: [{method: selector, value: daily}, 1+tag:pii, {exclude: [{tag: hourly}]}]}}
  - {name: rendered, default: "{{ true | as_bool }}", definition: "{{ 'plain' }}"}
"""
AWKWARD = {
    "dbt_project.yml": PROJECT,
    "selectors.yml": SELECTORS,
    ".dbtignore": "# drafts\n\ndraft_*\n/models/old/\n**/tmp/*.sql\n",
    "more/plain.sql": "select 1\nas id\n",
    "more/schema.yml": SCHEMA,
    "more/empty.yml": "",
    "more/windows.sql": b"\xef\xbb\xbfselect 1\r\nas id\r\n",
    "more/blank.sql": "",
    "more/only_prod.sql": "{{ config(enabled=target.name == 'prod') }} select 1",
    "more/in_python.py": "def model(dbt, session):\n    return None\n",
    "more/.hidden.sql": "",
    "more/#backup.sql": "",
    "more/notes.md": "",
    "more/draft_a.sql": "",
    "more/tmp/b.sql": "",
    "models/old/c.sql": "",
    "models/old/schema.yml": "sources: [{name: ignored, tables: [{name: a}]}]",
    "elsewhere/linked.sql": "select 1",
    "seeds/marked.csv": b"\xef\xbb\xbfid\r\n1\r\n",
    "seeds/large.csv": "id\n" + "1\n" * 600_000,
    "macros/one.sql": MACROS,
    "macros/none.sql": "{# {% macro gone() %}{% endmacro %} #}",
    "snapshots/none.sql": "{# {% snapshot gone %}{% endsnapshot %} #}",
    "snapshots/new_style.yml": "snapshots: [{name: kept, relation: ref('plain'), "
    "config: {unique_key: id, strategy: check, check_cols: all}}]",
    "tests/generic/even.sql": "{% test even(model) %}select 1{% endtest %}",
    "tests/fixtures/rows.sql": "select 1",
}


@pytest.fixture(scope="module")
def dbt():
    with Dbt() as process:
        yield process


@pytest.fixture(scope="module")
def parsed(dbt, tmp_path_factory):
    folder = write_project(tmp_path_factory.mktemp("parsed"), random_project(3, models=6) | AWKWARD)
    (folder / "models/link").symlink_to("../elsewhere")
    dbt.parse(folder)
    dbt.parse(folder)  # with nothing to do, dbt writes the manifest but not the partial-parse file
    return folder


@pytest.fixture
def folder(parsed, tmp_path):
    return shutil.copytree(parsed, tmp_path / "shop", symlinks=True, copy_function=shutil.copy)


@pytest.fixture(params=["with the partial-parse file", "alone"])
def either(request, folder):
    if request.param == "alone":
        (folder / "target/partial_parse.msgpack").unlink()
    return folder


def problem(folder):
    try:
        check_manifest(folder / "target/manifest.json", folder, Files(), "dbt parse --target prod")
    except DbtError as error:
        return f"{error.message}; {error.help}"
    return ""


def edit(folder, name, content):
    if content is None:
        (folder / name).unlink()
    else:
        (folder / name).write_text(content)


@pytest.mark.parametrize("ending", [None, b"\n", b"\r\n"])
def test_a_fresh_manifest_passes_after_any_checkout(either, ending):
    for path in either.rglob("*.*"):
        if ending and path.suffix in (".sql", ".yml", ".csv", ".py"):
            path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", ending))
    assert problem(either) == ""


EDITS = [
    ("more/plain.sql", "select 2", "has changed"),
    ("more/plain.sql", None, "is gone"),
    ("more/added.sql", "select 2", "is new"),
    ("more/added.py", "", "is new"),
    ("models/off.sql", "select 1", "has changed"),
    ("seeds/countries.csv", "id\n2\n", "has changed"),
    ("seeds/added.csv", "id\n", "is new"),
    ("seeds/large.csv", None, "is gone"),
    ("snapshots/history.sql", "", "has changed"),
    ("snapshots/added.sql", "{% snapshot added %}{% endsnapshot %}", "is new"),
    ("tests/no_parent.sql", "select 2", "has changed"),
    ("tests/added.sql", "select 2", "is new"),
    ("tests/generic/even.sql", "", "has changed"),
    ("macros/one.sql", MACROS.replace("1", "2"), "has changed"),
    ("macros/one.sql", MACROS + "{% macro two() %}{% endmacro %}", "has changed"),
    ("macros/added.sql", "{%- macro two() %}{% endmacro %}", "is new"),
    ("dbt_packages/extra/models/staging/twin.sql", "select 2", "has changed"),
    ("more/schema.yml", None, "is gone"),
    ("more/schema.yml", SCHEMA.replace("[unique, ", "[unique, even, "), "has"),
    ("more/schema.yml", SCHEMA.replace("daily", "weekly"), "has"),
    ("more/schema.yml", SCHEMA.replace("clicks", "views"), "has"),
    ("more/added.yml", "unit_tests: [{name: adds_up, model: plain}]", ""),
]


def test_each_kind_of_edit_names_its_file_and_the_command(either):
    for name, content, how in EDITS:
        before = (either / name).read_text() if (either / name).exists() else None
        edit(either, name, content)
        assert f"{name} {how}" in problem(either)
        assert "run `dbt parse --target prod` in " in problem(either)
        edit(either, name, before)
    assert problem(either) == ""


@pytest.mark.parametrize("name", ["dbt_project.yml", "more/schema.yml", "more/empty.yml"])
def test_the_partial_parse_file_shows_any_edit_of_yaml(folder, name):
    edit(folder, name, (folder / name).read_text() + "version: 2\n")
    assert f"{name} has changed" in problem(folder)


def test_parsing_again_clears_the_error_and_an_older_partial_parse_file_is_ignored(dbt, folder):
    older = (folder / "target/partial_parse.msgpack").read_bytes()
    edit(folder, "more/schema.yml", SCHEMA.replace("daily", "weekly"))
    edit(folder, "more/empty.yml", "# a comment")
    edit(folder, "tests/no_parent.sql", None)
    assert "(and 2 more)" in problem(folder)
    dbt.parse(folder)
    assert problem(folder) == ""
    (folder / "target/partial_parse.msgpack").write_bytes(older)
    assert problem(folder) == ""
    (folder / "target/partial_parse.msgpack").write_bytes(older[:1000])
    assert problem(folder) == ""


def test_the_fusion_engines_checksums_are_trusted_only_for_models_and_seeds(folder):
    (folder / "target/partial_parse.msgpack").unlink()
    manifest = json.loads((folder / "target/manifest.json").read_text())
    manifest["metadata"]["dbt_version"] = "2.0.0-alpha.4"
    manifest["nodes"]["snapshot.shop.history"]["checksum"]["checksum"] = "another"
    edit(folder, "target/manifest.json", json.dumps(manifest))
    assert problem(folder) == ""
    edit(folder, "more/plain.sql", "select 2")
    assert "plain.sql has changed" in problem(folder)


def test_a_manifest_of_another_project(folder):
    edit(folder, "dbt_project.yml", PROJECT.replace("name: shop", "name: bank"))
    assert "the manifest of the dbt project `shop`, not of `bank`" in problem(folder)


def test_a_manifest_of_another_target(dbt, folder):
    def others():
        return [other_target(folder / "target/manifest.json", folder, each, Files()) for each in ("dev", "prod")]

    assert others() == [None, "dev"]
    assert "model.shop.only_prod" in dbt.parse(folder, "--target", "prod").graph
    assert others() == ["prod", None]


def test_selectors_come_from_their_file_and_their_jinja_from_the_manifest(folder):
    edit(folder, "selectors.yml", SELECTORS + "  - {name: added, definition: windows}")
    manifest = read_manifest(folder / "target/manifest.json", Files())
    selectors = current_selectors(manifest, folder, Files())
    assert selected(manifest, selector="added", selectors=selectors) == {"model.shop.windows"}
    assert selected(manifest, selectors=selectors) == selected(manifest, "plain")
