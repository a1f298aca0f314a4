"""Deadlocks among many sensors."""

import random
from itertools import permutations

import pytest

from dagsmith.checks.on_demand.deadlocks import _find_cycle, _without_dead_ends

from .specs import findings
from .test_across_dags import spec, with_raw


@pytest.mark.parametrize("seed", range(60))
def test_a_cycle_is_found_exactly_where_one_exists(seed):
    rng, size = random.Random(seed), 6
    blocked_by = [sum(1 << each for each in range(size) if rng.random() < 0.25) for _ in range(size)]
    deltas = [rng.choice((-60, 0, 60, 60, 120)) for _ in range(size)]

    def is_deadlock(cycle):
        is_closed = all(blocked_by[cycle[at - 1]] >> each & 1 for at, each in enumerate(cycle))
        return is_closed and sum(deltas[each] for each in cycle) <= 0

    exists = any(is_deadlock(each) for length in range(1, size + 1) for each in permutations(range(size), length))
    found = _find_cycle(blocked_by, deltas, _without_dead_ends(blocked_by, (1 << size) - 1))
    assert is_deadlock(found) if exists else found == []


def sensors(dag_id, other, delta):
    wait = "{task_id: wait_%d, operator: ExternalTaskSensor, timeout: 9d, external_dag_id: %s, execution_delta: %dm}"
    return spec(dag_id, *(wait % (n, other, delta(n)) for n in range(300)), dag="schedule: '* * * * *'")


def test_hundreds_of_sensors_between_two_dags_of_every_minute(project):
    own = sensors("orders", "raw", lambda n: -n)
    assert findings(project, with_raw(own, sensors("raw", "orders", lambda n: 300 + n))) == []
    assert set(findings(project, with_raw(own, sensors("raw", "orders", lambda n: n)))) == {"error[deadlock]"}
