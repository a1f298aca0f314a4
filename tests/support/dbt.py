"""dbt projects for DuckDB, written by hand or at random, and one real dbt process that answers many questions.

with Dbt() as dbt:
    folder = write_project(tmp_path, random_project(seed=1))
    manifest = dbt.parse(folder)
    assert dbt.ls(folder, "--select", "tag:daily+") == {...}
"""

import json
import os
import random
import subprocess
from pathlib import Path
from typing import NamedTuple

import yaml

from dagsmith.dbt.manifest import read_manifest
from dagsmith.syntax.files import Files
from support.environments import ensure_dbt

OFFLINE = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DBT_VERSION_CHECK": "false"}
BUILT_TYPES = ("model", "seed", "snapshot", "test", "unit_test")
TAGS = ("daily", "hourly", "pii")
FOLDERS = ("", "staging", "marts", "marts/finance", "orders", "marts/orders")
NAMES = ("orders", "marts", "finance", "customers", "payments", "items", "events", "users", "refunds", "dim_v1")


def write_project(folder, files):
    """Write a project named `shop`, with the targets `dev` and `prod`. A file's content is text, bytes or YAML data."""
    outputs = {target: {"type": "duckdb", "path": f"{target}.duckdb"} for target in ("dev", "prod")}
    defaults = {
        "dbt_project.yml": {"name": "shop", "profile": "shop"},
        "profiles.yml": {"shop": {"target": "dev", "outputs": outputs}},
    }
    for name, content in (defaults | files).items():
        text = content if isinstance(content, str | bytes) else yaml.safe_dump(content, sort_keys=False)
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
    return Path(folder)


def random_project(seed, models=14):
    """Return the files of a project that `dbt build` completes. Every table has one row, whose `id` is 1."""
    chance = random.Random(seed)

    def tags():
        return chance.sample(TAGS, chance.choice((0, 0, 1, 1, 2)))

    def query(parents, **config):
        reads = "".join(f" union select id from {{{{ {parent} }}}}" for parent in parents)
        settings = ", ".join(f"{key}={value!r}" for key, value in config.items())
        return (f"{{{{ config({settings}) }}}}\n" if config else "") + f"select 1 as id{reads}\n"

    def columns():
        tests = chance.sample(
            ["unique", {"not_null": {"config": {"severity": "warn", "tags": tags()}}}], chance.randint(0, 2)
        )
        if chance.random() < 0.35:
            tests.append({"relationships": {"arguments": {"to": chance.choice(refs), "field": "id"}}})
        return [{"name": "id", "data_tests": tests}]

    def model_file(name):
        return Path("models", chance.choice(FOLDERS), f"{name}.sql").as_posix()

    # The package has a model with the same name and the same path as one of the project's.
    files = {
        "dbt_packages/extra/dbt_project.yml": {"name": "extra"},
        "dbt_packages/extra/models/staging/twin.sql": query([], alias="extra_twin", tags=tags()),
        "models/staging/twin.sql": query([], tags=tags()),
        "seeds/countries.csv": "id\n1\n",
        "models/off.sql": query([], enabled=False),
        "tests/no_parent.sql": "select 1 where false\n",
    }
    refs = ["ref('extra', 'twin')", "ref('shop', 'twin')", "ref('countries')"]
    refs += ["source('raw', 'orders')", "source('raw', 'people')"]
    described, unit_tests = [], []
    names = [*NAMES, *(f"m{number}" for number in range(models))][:models]
    chance.shuffle(names)
    for place, name in enumerate(names):
        parents = chance.sample(refs, chance.choice((0, 1, 1, 2, 2, 3)))
        materialized = chance.choice(("view", "view", "table", "ephemeral"))
        files[model_file(name)] = query(parents, materialized=materialized, tags=tags())
        config = {
            "access": chance.choice(("protected", "protected", "public" if materialized == "view" else "protected"))
        }
        config |= chance.choice(({}, {}, {"group": "money"}, {"meta": {"owner": "ana", "gold": True}}))
        described.append({"name": name, "config": config})
        if not parents and materialized != "ephemeral":
            expect = {"rows": [{"id": 1}]}
            unit_tests.append(
                {"name": f"{name}_is_one", "model": name, "given": [], "expect": expect, "config": {"tags": tags()}}
            )
        refs.append(f"ref('{name}')")
        if place == models // 3:
            for version in (1, 2, 3):
                files[model_file(f"dim_{version}")] = query(chance.sample(refs, 1), tags=tags(), alias=f"dim_{version}")
            versions = [{"v": version, "defined_in": f"dim_{version}"} for version in (1, 2, 3)]
            described.append({"name": "dim", "latest_version": 2, "versions": versions})
            refs += ["ref('dim')", "ref('dim', v=1)"]
        if place == models // 2:
            body = query(
                chance.sample(refs, 1), unique_key="id", strategy="check", check_cols="all", target_schema="main"
            )
            files["snapshots/history.sql"] = f"{{% snapshot history %}}\n{body}{{% endsnapshot %}}\n"
            refs.append("ref('history')")
    for number in range(3):
        files[f"tests/check_{number}.sql"] = query(chance.sample(refs, number + 1), tags=tags()) + "except select 1\n"
    described = [entry | {"columns": columns()} for entry in described]
    described.append({"name": "off", "columns": [{"name": "id", "data_tests": ["unique"]}]})
    tables = [{"name": name, "config": {"tags": tags()}, "columns": columns()} for name in ("orders", "people")]
    owner = {"name": "Ana"}
    return files | {
        "models/schema.yml": {"models": described[::2], "groups": [{"name": "money", "owner": owner}]},
        "models/marts/schema.yml": {"models": described[1::2], "unit_tests": unit_tests},
        "seeds/schema.yml": {"seeds": [{"name": "countries", "config": {"tags": tags()}, "columns": columns()}]},
        "models/staging/sources.yml": {
            "sources": [
                {"name": "raw", "config": {"meta": {"external_location": "(select 1 as id)"}}, "tables": tables}
            ],
            "exposures": [{"name": "board", "type": "dashboard", "owner": owner, "depends_on": chance.sample(refs, 2)}],
        },
    }


class Answer(NamedTuple):
    success: bool
    result: object  # the lines of `ls`, or each node's status after `build`
    problem: str  # dbt's warnings and errors


class Dbt:
    """A real dbt process. Commands after `parse` reuse its manifest, so parse a folder again after you change it."""

    def __enter__(self):
        environ = {name: value for name, value in os.environ.items() if not name.startswith(("DBT_", "PYTHON"))}
        self._process = subprocess.Popen(
            [ensure_dbt(), "-P", Path(__file__).with_name("dbt_process.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=environ | OFFLINE,
        )
        return self

    def __exit__(self, *problem):
        self._process.communicate()

    def invoke(self, folder, command, *arguments):
        print(json.dumps([str(folder), command, arguments]), file=self._process.stdin, flush=True)
        return Answer(*json.loads(self._process.stdout.readline()))

    def parse(self, folder, *arguments):
        """Write `target/manifest.json`, and return it as DagSmith reads it."""
        answer = self.invoke(folder, "parse", *arguments)
        assert answer.success, answer.problem
        return read_manifest(Path(folder, "target/manifest.json"), Files())

    def ls(self, folder, *arguments):
        """Return the unique ids of the models, seeds, snapshots and tests that these arguments select."""
        output = ("--no-write-json", "--output", "json", "--output-keys", "unique_id")
        answer = self.invoke(folder, "ls", *output, *arguments)
        assert answer.success, answer.problem
        found = {json.loads(line)["unique_id"] for line in answer.result}
        return {unique_id for unique_id in found if unique_id.partition(".")[0] in BUILT_TYPES}
