"""Each target of tools/fuzz.py, on seeded mutations of its seeds."""

import random
import runpy
from pathlib import Path

import pytest

SEEDS = runpy.run_path(str(Path(__file__).parents[2] / "tools/fuzz.py"))["SEEDS"]
RUNS = {"spec": 150, "importer": 40, "nodes": 150}


def mutated(seeds, chance):
    data, other = chance.choice(seeds), chance.choice(seeds)
    for _ in range(chance.randint(1, 3)):
        at, start = chance.randint(0, len(data)), chance.randint(0, len(other))
        piece = chance.choice([other[start : start + chance.randint(0, 12)], chance.randbytes(1), b""])
        data = data[:at] + piece + data[at + chance.randint(0, 4) :]
    return data


@pytest.mark.parametrize("target", SEEDS, ids=lambda target: target.__name__)
def test_the_target_holds(project, target):
    seeds, chance = SEEDS[target](), random.Random(1)
    for _ in range(RUNS.get(target.__name__, 1000)):
        target(mutated(seeds, chance))
