"""The hand-batched scripts run the same study as the harness."""

import math

import pytest

from benchmarks.handwritten import studies as by_hand
from lyra_dsl.harness import run_study

N, R, BETAS = 500, 1000, [0.2, 0.6]


@pytest.mark.parametrize("name", by_hand.ESTIMATORS)
def test_both_studies_have_the_same_mean_and_power(name):
    ours = run_study("binary", name, R, n=N, grid={"beta": BETAS}, progress=False).records()
    for shares_draws in (False, True):
        theirs = by_hand.study(by_hand.ESTIMATORS[name], N, R, BETAS, shares_draws)
        for row, (mean, power) in zip(ours, theirs, strict=True):
            assert mean == pytest.approx(row["mean"], abs=4 * row["sd"] * math.sqrt(2 / R))
            assert power == pytest.approx(row["power"], abs=4 * math.sqrt(2 * power * (1 - power) / R))
