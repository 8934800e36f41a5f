"""The statistics, on seeded samples."""

import numpy as np
import pytest

from oracles.kinds import sequential
from oracles.kinds.sequential import Decision
from oracles.standalone import timing
from oracles.standalone.measurement import CPU, METRIC, WALL, Measurement


def decision(quantity, draw):
    pairs = []
    while True:
        pairs.append(draw(len(pairs)))
        decided = sequential.decide(pairs, quantity)
        if decided.decision is not Decision.MEASURE_MORE or len(pairs) == sequential.MOST_PAIRS:
            return decided


def decisions(quantity, ratio, spread, disturbed=0.0, count=100):
    """A disturbed run takes two or three times as long."""
    random = np.random.default_rng(0)

    def one():
        return np.exp(random.normal(0, spread)) * (random.integers(2, 4) if random.random() < disturbed else 1)

    return [decision(quantity, lambda _: (ratio * one(), one())).decision for _ in range(count)]


@pytest.mark.parametrize(("quantity", "spread", "disturbed"), [(CPU, 0.03, 0), (CPU, 0.2, 0), (WALL, 0.02, 0.3)])
def test_noise_alone_makes_no_claim(quantity, spread, disturbed):
    assert Decision.SLOWER not in decisions(quantity, 1, spread, disturbed, count=50)


def test_a_fifth_more_is_found_nearly_always():
    assert decisions(CPU, 1.2, 0.05, disturbed=0.01).count(Decision.SLOWER) >= 95


def test_on_a_very_noisy_machine_the_answer_is_neither():
    assert set(decisions(WALL, 1.1, 1.0, count=10)) == {Decision.MEASURE_MORE}


def test_the_interval_holds_the_true_ratio():
    random = np.random.default_rng(1)
    measured = decision(CPU, lambda _: (3 * np.exp(random.normal(0, 0.05)), 1)).measurement
    assert measured.low < 3 < measured.high < 4


@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        ((1001, 1000), Decision.SLOWER),
        ((3, 0), Decision.SLOWER),
        ((1000, 1000), Decision.NOT_SLOWER),
        ((0, 0), Decision.NOT_SLOWER),
        ((0, 3), Decision.NOT_SLOWER),
    ],
)
def test_a_metric_that_never_varies_is_compared_exactly(pair, expected):
    assert decision(METRIC, lambda _: pair).decision is expected


def test_a_time_that_never_varies_still_needs_a_margin():
    assert decision(CPU, lambda _: (1.01, 1)).decision is Decision.NOT_SLOWER


def test_one_run_can_refuse_a_candidate_but_not_accept_it():
    known = Measurement(CPU, 2, 1, 2, 1.9, 2.1, 6, 0.03)
    assert sequential.decide_hastily([(1, 1)], known, 1.9).decision is Decision.NOT_SLOWER
    assert sequential.decide_hastily([(9, 1)], known, 1.9).decision is Decision.MEASURE_MORE
    assert sequential.decide_hastily([(9, 1), (9, 1)], known, 1.9).decision is Decision.SLOWER


@pytest.mark.parametrize(
    ("printed", "number"),
    [
        ("took 9 ms\r\ntook 1.5e1 ms\r\n", 15),
        ("took nan ms", None),
        ("took -1 ms", None),
        ("took x ms", None),
        ("", None),
    ],
)
def test_a_metric_is_the_last_number_that_matches(printed, number):
    assert timing.metric_in(printed, r"took (\S+) ms") == number
