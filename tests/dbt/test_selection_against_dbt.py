"""Random selections on random projects choose what `dbt ls` does. DAGSMITH_DBT_SEEDS=100-120 tries other projects."""

import os
import random

import pytest
from support.dbt import NAMES, TAGS, Dbt, random_project, write_project

from dagsmith.dbt.manifest import DbtError
from dagsmith.dbt.selection import selected
from dagsmith.dbt.staleness import current_selectors
from dagsmith.syntax.files import Files

pytestmark = pytest.mark.slow

FIRST, LAST = map(int, os.environ.get("DAGSMITH_DBT_SEEDS", "1-2").split("-"))
MODES = ("eager", "cautious", "buildable", "empty")
WRITTEN = {
    "": " ".join(NAMES) + " twin dim dim.v2 dim_v3 history countries staging shop extra board *",
    "fqn": "shop.marts marts.finance shop.orders extra.staging.twin shop.*.orders marts.* *s m?rts* [a-e]* shop.dim "
    "*.v1 staging.twin check_1 no_parent *_is_one not_null* any.dim.v1 shop.marts.*.* d*m",
    "path": "models models/marts models/marts/ ./models/staging models/*/orders models/**/*.sql models/**/finance "
    "seeds models/staging/twin.sql models/schema.yml models/*/*.yml tests models/marts/** models/*.sql snapshots/*",
    "file": "orders.sql twin schema.yml sources countries.csv dim_* check_?.sql",
    "tag": " ".join(TAGS) + " *ly",
    "package": "shop extra this ex*",
    "source": "raw raw.orders shop.raw.people * *.p* r?w",
    "exposure": "board shop.board *",
    "unit_test": "* shop.* *s_is_one",
    "resource_type": "model seed snapshot test source unit_test exposure",
    "config.materialized": "view table ephemeral seed test snapshot",
    "config.severity": "warn ERROR Error",
    "config.meta.owner": "ana",
    "config.meta.gold": "true True",
    "config.tags": " ".join(TAGS),
    "config.enabled": "true",
    "group": "money m*",
    "access": "public protected",
    "version": "latest old prerelease none",
    "test_type": "generic singular unit data",
    "test_name": "unique not_null relationships *_is_one",
}
VALUES = {method: values.split() for method, values in WRITTEN.items()}


def word(chance):
    method = chance.choice([*VALUES, "", "", "", "", "fqn", "fqn", "path", "path", "tag"])
    value = chance.choice(VALUES[method])
    guessable = (method == "path" and "/" in value) or (method == "file" and value.endswith((".sql", ".csv")))
    text = f"{method}:{value}" if method and not (guessable and chance.random() < 0.5) else value
    return chance.choice(["{}"] * 6 + ["+{}", "{}+", "+{}+", "@{}", "1+{}", "{}+1", "2+{}+2", "0+{}"]).format(text)


def phrases(chance):
    return [
        ",".join(word(chance) for _ in range(chance.choice((1, 1, 1, 2)))) for _ in range(chance.choice((1, 1, 2, 3)))
    ]


def definition(chance, earlier, depth=0):
    def several():
        return [definition(chance, earlier, depth + 1) for _ in range(chance.randint(1, 3))]

    method = chance.choice(list(VALUES))
    method, value = method or "fqn", chance.choice(VALUES[method])
    kind = chance.choice(
        ("word", "short", "full", "full", "selector", *["union", "union", "intersection"] * (depth < 2))
    )
    if kind in ("union", "intersection"):
        return {kind: several() + ([{"exclude": several()}] if chance.random() < 0.4 else [])}
    if kind == "selector" and earlier:
        return {"method": "selector", "value": chance.choice(earlier)}
    if kind == "full":
        ways = [{}, {"parents": True}, {"children": True, "children_depth": 1}, {"childrens_parents": True}]
        excluded = {"exclude": several()} if depth == 0 and chance.random() < 0.4 else {}
        return (
            {"method": method, "value": value, "indirect_selection": chance.choice(MODES)}
            | chance.choice(ways)
            | excluded
        )
    return {method: value} if kind == "short" else word(chance)


def ours(manifest, **arguments):
    try:
        return selected(manifest, **arguments)
    except DbtError as problem:
        return problem


@pytest.fixture(scope="module")
def dbt():
    with Dbt() as process:
        yield process


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_selections_choose_what_dbt_does(dbt, tmp_path, seed):
    chance = random.Random(seed)
    names = [f"s{number}" for number in range(20)]
    selectors = [{"name": name, "definition": definition(chance, names[:at])} for at, name in enumerate(names)]
    selectors[-1]["default"] = bool(seed % 2)
    folder = write_project(tmp_path, random_project(seed) | {"selectors.yml": {"selectors": selectors}})
    manifest = dbt.parse(folder)
    cases = [{}, *({"selector": name} for name in names)]
    for keys in chance.choices([["select"], ["select", "exclude"], ["exclude"]], (5, 4, 1), k=40):
        cases.append({key: phrases(chance) for key in keys})
    wrong, written = [], current_selectors(manifest, folder, Files())
    for case in cases:
        mode = chance.choice(MODES) if chance.random() < 0.3 else "eager"
        options = [f"--{key}={value if key == 'selector' else ' '.join(value)}" for key, value in case.items()]
        expected = dbt.ls(folder, "--indirect-selection", mode, *options)
        found = ours(manifest, **case, indirect=mode, selectors=chance.choice((None, written)))
        if isinstance(found, DbtError) and found.word and found.key == "select":
            # dbt passes over a word that matches nothing, so ask it about that word alone.
            expected = dbt.ls(folder, "--select", found.word)
        if difference := expected if isinstance(found, DbtError) else expected ^ found:
            wrong.append((case, mode, sorted(difference)[:4]))
    assert wrong == []
