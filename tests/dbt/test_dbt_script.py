"""The script with which a task runs dbt: on a stand-in that records its arguments, and on real dbt."""

import json
import os
import signal
import subprocess
import sys

import msgspec
import psutil
import pytest
import yaml
from run.runner import wait_for
from support.dbt import OFFLINE, write_project
from support.environments import ensure_dbt

from dagsmith.dbt.command import dbt_script, task_arguments
from dagsmith.dbt.manifest import DbtError
from dagsmith.model.values import Entries, Env, Items, Literal, Text


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "tmp").mkdir()
    return write_project(tmp_path / "my shop", {"models/a.sql": "select 1 as id", "seeds/s.csv": "id\n1\n"})


def start(shop, executable, *selection, flags=None, must_build=0, **settings):
    settings |= {"deployed_at": Text(str(shop)), "executable": Text(str(executable))}
    script = task_arguments("BashOperator", dbt_script(settings, None, flags), selection, must_build)["bash_command"]
    env = {"PATH": os.environ["PATH"], "HOME": str(shop.parent), "TMPDIR": str(shop.parent / "tmp"), **OFFLINE}
    return subprocess.Popen(["sh", "-c", script], env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def run(*arguments, **options):
    process = start(*arguments, **options)
    output = process.communicate()[0]
    return process.returncode, output


def stand_in(shop, body):
    path = shop.parent / "stand in"
    path.write_text(f"#!{sys.executable} -IS\nimport json, os, sys, time\nargs = sys.argv[1:]\n{body}\n")
    path.chmod(0o755)
    return path


def given(shop, option, *selection, **settings):
    arguments = json.loads(run(shop, stand_in(shop, "print(json.dumps(args))"), *selection, **settings)[1])
    return arguments[arguments.index(option) + 1] if option in arguments else None


def test_names_and_fixed_vars_arrive_as_written(shop):
    odd = "a'b\"c $(echo x) `echo y` $$ {{ z }} \\n\n\t\x85é😀: #"
    assert given(shop, "--select", "--select", odd) == odd
    data = {"text": odd, "word": "no", "big": 1e20, "far": float("-inf"), "none": None, "on": True, "n": -7}
    entries = {key: Text(each, verbatim=True) if isinstance(each, str) else Literal(each) for key, each in data.items()}
    written = Entries({**entries, odd: Items((Entries({1: Entries({})}),))})
    assert yaml.load(given(shop, "--vars", vars=written), yaml.CSafeLoader) == {**data, odd: [{1: {}}]}


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ({}, {"error": ["NoNodesForSelectionCriteria"]}),
        ({"warn_error": True}, None),
        ({"warn_error_options": {"include": "all", "exclude": ["A"]}}, {"error": "all", "warn": ["A"]}),
        (
            {"warn_error_options": {"error": ["A"], "silence": ["B", "NoNodesForSelectionCriteria"]}},
            {"error": ["NoNodesForSelectionCriteria", "A"], "silence": ["B"]},
        ),
    ],
)
def test_the_projects_own_warning_options_are_kept(shop, flags, options):
    assert json.loads(given(shop, "--warn-error-options", flags=flags) or "null") == options


def test_a_full_refresh_is_a_flag_or_else_a_variable(shop):
    dbt = stand_in(shop, "print('--full-refresh' in args, os.environ.get('DBT_FULL_REFRESH'), end='')")
    written = (Literal(True), Literal(False), Text("True"))  # the last is what Jinja would give
    assert [run(shop, dbt, full_refresh=each)[1] for each in written] == ["True None", "False None", "False True"]


def test_what_cannot_be_a_command_is_refused(shop):
    with pytest.raises(DbtError, match="special value"):
        start(shop, "dbt", vars=Entries({"home": Env("HOME")}))
    with pytest.raises(DbtError, match="too long"):
        start(shop, "dbt", *["fqn:shop.some_model"] * 7000)


@pytest.mark.slow
def test_a_folder_that_has_lost_a_model_fails(shop):
    status, output = run(shop, ensure_dbt().with_name("dbt"), "--select", "path:models", "path:seeds", must_build=3)
    assert status == 1
    assert "dbt built 2 nodes, not 3" in output


def test_a_folder_with_all_its_models_passes(shop):
    results = json.dumps({"results": [{"unique_id": "model.shop.a"}, {"unique_id": "seed.shop.s"}]})
    body = f"open(args[args.index('--target-path') + 1] + '/run_results.json', 'w').write({results!r})"
    assert run(shop, stand_in(shop, body), must_build=2) == (0, "")


def test_any_failure_of_dbt_is_status_one(shop):
    assert run(shop, stand_in(shop, "sys.exit(99)"))[0] == 1


def test_a_signal_to_the_shell_alone_stops_dbt_and_clears_up(shop):
    process = start(shop, stand_in(shop, "print(os.getpid(), flush=True); time.sleep(600)"))
    dbt = int(process.stdout.readline())
    process.send_signal(signal.SIGTERM)  # as a container's first process gets it
    process.communicate()
    wait_for(lambda: not psutil.pid_exists(dbt))
    assert (process.returncode, list(shop.parent.glob("tmp/tmp.*"))) == (1, [])


APPENDS_TO_THE_PARSE = """
with open(args[args.index("--target-path") + 1] + "/partial_parse.msgpack", "a+") as file:
    file.write("+"); file.seek(0); print(file.read(), end="")
"""


def test_a_parse_is_shared_only_between_tasks_with_the_same_vars(shop):
    dbt = stand_in(shop, APPENDS_TO_THE_PARSE)
    days = (Entries({"day": Text(day)}) for day in "1121")
    assert [run(shop, dbt, vars=each)[1] for each in days] == ["+", "++", "+", "+++"]
    (cache,) = shop.parent.glob("tmp/*")
    assert cache.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    ("root", "seeds", "is_used"),
    [("{}", "{}/dbt_packages/a", True), ("/build{}", None, False), ("{}/old", None, False), ("{}", "{}2", False)],
)
def test_the_projects_own_parse_is_used_only_where_it_was_made(shop, root, seeds, is_used):
    parse = {"project_root": root.format(shop), **({"root_path": seeds.format(shop)} if seeds else {}), "more": 1}
    write_project(shop, {"target/partial_parse.msgpack": msgspec.msgpack.encode(parse)})
    dbt = stand_in(shop, "print(os.listdir(args[args.index('--target-path') + 1]))")
    assert run(shop, dbt) == (0, "['partial_parse.msgpack']\n" if is_used else "[]\n")


def test_a_link_in_place_of_the_shared_folder_is_not_used(shop):
    (elsewhere := shop.parent / "elsewhere").mkdir()
    (shop.parent / f"tmp/dbt-parses-{os.getuid()}").symlink_to(elsewhere)
    assert run(shop, stand_in(shop, APPENDS_TO_THE_PARSE)) == (0, "+")
    assert list(elsewhere.iterdir()) == []


@pytest.mark.slow
def test_trap_8_a_model_that_has_vanished_fails_its_task(shop):
    status, output = run(shop, ensure_dbt().with_name("dbt"), "--select", "fqn:shop.a", "fqn:shop.gone")
    assert status == 1
    assert "'fqn:shop.gone' does not match" in output


@pytest.mark.slow
def test_trap_11_each_task_has_its_own_target_folder_and_reuses_the_parse(shop):
    unused = {"name": "shop", "profile": "shop", "models": {"shop": {"unused": {"+enabled": True}}}}
    write_project(shop, {"dbt_project.yml": unused})
    first, second = (run(shop, ensure_dbt().with_name("dbt"), "--select", name) for name in "as")
    assert (first[0], second[0]) == (0, 0)
    assert "do not apply to any resources" in first[1]  # other warnings stay warnings
    assert ["Starting full parse" in output for _, output in (first, second)] == [True, False]
    assert "Unable to do partial parsing" not in second[1]
    assert [path.name for path in shop.parent.glob("tmp/*")] == [f"dbt-parses-{os.getuid()}"]
    assert not {"target", "logs"} & {path.name for path in shop.iterdir()}


@pytest.mark.slow
def test_a_seed_is_built_after_its_parsed_project_has_moved(shop):
    dbt = ensure_dbt().with_name("dbt")
    subprocess.run([dbt, "--quiet", "parse"], cwd=shop, env=os.environ | OFFLINE, check=True)
    copies = stand_in(shop, "print(os.listdir(args[args.index('--target-path') + 1]))")
    assert "partial_parse" in run(shop, copies)[1]
    status, output = run(shop.rename(shop.with_name("image")), dbt, "--select", "s")
    assert status == 0, output
