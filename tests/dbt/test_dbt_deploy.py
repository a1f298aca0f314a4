"""Which files of a dbt project go into the output folder."""

import pytest
from support.dbt import write_project

from dagsmith.dbt.deploy import check_profile, deploy_project
from dagsmith.dbt.manifest import DbtError, Manifest, Metadata, Node
from dagsmith.diagnostics import Report
from dagsmith.diagnostics.span import NOWHERE
from dagsmith.syntax.files import Files


def deployed(shop, profiles="", report=None, nodes=()):
    manifest = Manifest(Metadata(), {each.unique_id: each for each in nodes})
    copy = deploy_project(shop, manifest, profiles, [shop.parent], "daily", Files(), report or Report(), NOWHERE)
    return {path.split("/", 3)[3]: content for path, content in copy.files.items()}


@pytest.mark.parametrize("models", ["models", "."])
def test_only_what_dbt_reads_is_deployed(tmp_path, models):
    wanted = {
        "dbt_project.yml": {"name": "shop", "model-paths": [models], "seed-paths": ["data"]},
        "packages.yml": {"packages": [{"package": "acme/utils"}, {"local": "../../common"}]},
        **dict.fromkeys(("models/a.sql", "models/b.py", "models/docs.md", "tests/fixtures/a.csv", ".dbtignore"), "x"),
        "data/latin.csv": b"\xe9\r\n\0",
        "dbt_packages/utils/dbt_project.yml": {"name": "utils"},
        "dbt_packages/utils/macros/m.sql": "x",
    }
    unwanted = [
        *("target/run/a.sql", "logs/dbt.log", ".git/config", ".env", ".user.yml", "dev.duckdb", "key.json"),
        *("venv/pyvenv.cfg", "venv/lib/site.py", "models/key.p8", "models/.env", "models/old/profiles.yml"),
        *("dbt_packages/utils/integration_tests/models/a.sql", "dbt_packages/utils/profiles.yml"),
    ]
    shop = write_project(tmp_path / "repo/shop", wanted | dict.fromkeys(unwanted, "x"))
    (shop / "dbt_packages/common").symlink_to(write_project(tmp_path / "common", {"macros/c.sql": "x"}))
    files = deployed(shop)
    linked = ("dbt_packages/common/dbt_project.yml", "dbt_packages/common/macros/c.sql")
    assert files.keys() == {*wanted, *linked, "profiles.yml", ".airflowignore"}
    assert files["data/latin.csv"] == b"\xe9\r\n\0"


def test_a_list_of_packages_with_a_token_stays_behind(tmp_path):
    listed = {"packages": [{"git": "https://ana:s3cr3tPw9@git.example.com/utils.git"}]}
    shop = write_project(tmp_path, {"packages.yml": listed, "dbt_packages/utils/dbt_project.yml": {"name": "utils"}})
    assert deployed(shop).keys() == {"dbt_project.yml", "profiles.yml", "dbt_packages/utils/dbt_project.yml"}


def test_a_folder_beside_the_project_keeps_its_place(tmp_path):
    shop = write_project(tmp_path / "shop", {"dbt_project.yml": {"macro-paths": ["../macros"]}, "../macros/m.sql": "x"})
    assert deployed(shop).keys() == {"shop/dbt_project.yml", "shop/profiles.yml", "macros/m.sql"}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"packages.yml": {"packages": [{"package": "acme/utils"}]}}, "dbt deps"),
        ({"dependencies.yml": {"packages": [{"local": "../common"}]}}, "dbt deps"),
        ({"dbt_project.yml": {"model-paths": ["{{ env_var('M') }}"]}}, "deployed_at"),
        ({"dbt_project.yml": {"model-paths": ["../../m"]}, "../../m/a.sql": "x"}, "outside the project"),
        ({"profiles.yml": "password: [hunter2"}, "not valid YAML"),
        ({"models/a\\b.sql": "x"}, "backslash"),
    ],
)
def test_a_project_that_cannot_be_deployed_is_an_error(tmp_path, files, message):
    with pytest.raises(DbtError) as raised:
        deployed(write_project(tmp_path / "repo/shop", files))
    assert message in raised.value.message + raised.value.help


@pytest.mark.parametrize(
    ("line", "is_secret"),
    [
        ("password: postgres", True),
        ("pass: abc", True),
        ("password: 123", True),
        ("password: \"{{ env_var('PW', 'hunter2') }}\"", True),
        ("keyfile_json: {private_key: abc}", True),
        ("settings: {s3_secret_access_key: abc}", True),
        ("path: md:shop?motherduck_token=a8Kf93jdLs72Hq1z", True),
        ("attach: [{path: 'postgres://ana:s3cr3tPw@db/shop'}]", True),
        ("# password: s3cr3tPw9", True),
        ("password: \"{{ env_var('PW') }}\"", False),
        ('token: \'{{ env_var("TOKEN", "") | as_text }}\'', False),
        ("password: ''", False),
        ("keyfile: /var/secrets/key.json", False),
        ("private_key_path: /keys/rsa.p8", False),
        ("token_uri: https://oauth2.example.com/token", False),
        ("auth: KERBEROS", False),
        ("client_store_temporary_credential: true", False),
        ("secrets: [{type: s3, provider: credential_chain}]", False),
    ],
)
def test_a_profile_is_deployed_only_without_a_secret(tmp_path, line, is_secret):
    shop = write_project(tmp_path, {"profiles.yml": f"shop:\n  outputs:\n    dev:\n      type: x\n      {line}\n"})
    found, chosen = Report(), Report()
    assert ("profiles.yml" in deployed(shop, "", found)) != is_secret
    deployed(shop, ".", chosen)
    assert (len(found.diagnostics), found.failed, chosen.failed) == (is_secret, False, is_secret)


def test_a_linked_file_is_deployed_but_not_a_linked_subfolder(tmp_path):
    shop = write_project(tmp_path, {"models/a.sql": "x", "elsewhere/b.sql": "x"})
    (shop / "models/link").symlink_to("../elsewhere")
    (shop / "models/c.sql").symlink_to("../elsewhere/b.sql")
    assert deployed(shop).keys() == {"dbt_project.yml", "profiles.yml", "models/a.sql", "models/c.sql"}


def test_hidden_folders_and_all_that_the_manifest_names_are_deployed(tmp_path):
    wanted = ("models/.old/h.sql", "models/.old/docs.md", "models/_files/a.sql", "models/profiles.yml")
    node = Node("model.shop.a", package_name="shop", original_file_path=wanted[2], patch_path=f"shop://{wanted[3]}")
    shop = write_project(tmp_path, dict.fromkeys(wanted, "x"))
    assert deployed(shop, nodes=[node]).keys() == {"dbt_project.yml", "profiles.yml", *wanted}


def test_what_dbtignore_hides_stays_behind(tmp_path):
    wanted = ("models/a.sql", "models/scratch/keep.sql", "macros/scratch/m.sql")
    hidden = ("models/scratch/creds.yml", "models/deep/wip_a.sql")
    rules = "# a.sql\n\n/models/scratch/\nwip_*\n!keep.sql\na.sql/\n"
    shop = write_project(tmp_path, {".dbtignore": rules, **dict.fromkeys(wanted + hidden, "x")})
    assert deployed(shop).keys() == {"dbt_project.yml", "profiles.yml", ".dbtignore", *wanted}


def test_a_profile_is_not_deployed_when_the_workers_have_one(tmp_path):
    assert deployed(write_project(tmp_path, {}), "/etc/dbt").keys() == {"dbt_project.yml"}


def test_a_secret_with_no_key_is_found_by_its_line(tmp_path):
    profile = "shop:\n  target: dev\n  url: postgres://ana:s3cr3tPw@db/shop\n"
    deployed(write_project(tmp_path, {"profiles.yml": profile}), report=(report := Report()))
    assert "a secret on line 3," in report.diagnostics[0].message


@pytest.mark.parametrize(
    ("path", "settings", "said"),
    [
        ("dev.duckdb", {}, "absolute `path`"),
        ("../dev.duckdb", {"target": "dev"}, "absolute `path`"),
        ("dev.duckdb", {"target": "prod"}, ""),
        ("dev.duckdb", {"target": "{{ params.target }}"}, ""),
        ("dev.duckdb", {"profiles_dir": "/etc/dbt", "target": "other"}, ""),
        *((path, {}, "") for path in ("/data/a.duckdb", ":memory:", "md:shop", "{{ env_var('DB') }}", None)),
        (None, {"target": "prd"}, "did you mean `prod`?"),
        (None, {"target": "live"}, "use `dev` or `prod`"),
        (None, {"profile": "shopp"}, "did you mean `shop`?"),
        ("md:shop?motherduck_token=a8Kf93jdLs72Hq1z", {"target": "live"}, ""),  # the workers have another profile
    ],
)
def test_the_chosen_target_must_exist_and_keep_its_data(tmp_path, path, settings, said):
    outputs = {"dev": {"type": "duckdb", "path": path}, "prod": {"type": "postgres"}}
    shop = write_project(tmp_path, {"profiles.yml": {"shop": {"target": "dev", "outputs": outputs}}})
    settings = {"profiles_dir": "", "profile": "", "target": ""} | settings
    try:
        advice = check_profile(shop, files=Files(), **settings) or ""
    except DbtError as error:
        advice = error.help
    assert (said in advice, bool(advice)) == (True, bool(said))
