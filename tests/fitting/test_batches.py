"""A replication's fit has the same bits in any batch, whatever its neighbours need."""

import numpy as np
import pytest

from lyra_dsl import loads
from lyra_dsl.fitting import fit_samples
from lyra_dsl.fitting.risk_sets import RiskSets
from lyra_dsl.fitting.running_sums import padded_length, remaining, running

WORLD = loads("""
n: 45
covariates:
  x: Normal(0, 1)
  z[1..14]: Normal(0, 1)
  heavy: exp(Normal(0, 1.5))
  rare: Bernoulli(0.04)
  site: DiscreteUniform(1, 9)
assignment:
  treat: Bernoulli(0.3)
outcomes:
  y: Bernoulli(sigmoid(1.5*x + treat))
  count: Poisson(exp(x))
  time: Exponential(rate=exp(x + treat))
""")


def fits(model, seeds):
    node = WORLD.compiled.program.estimator("coef(m, treat)", models={"m": model}).node
    return fit_samples(node, WORLD.compiled.binding.values, seeds)


@pytest.mark.parametrize(
    "model",
    [
        "logistic(y ~ treat + x + heavy + rare)",
        "logistic(sigmoid(x) ~ treat + z, weights=heavy, cluster=site)",
        "poisson(count ~ treat + heavy, where=site > 2)",
        "weibull(Surv(time, y) ~ treat + x)",
        "cox(Surv(rare*time/2, round(100*time) + 0.5 + rare*time, y) ~ treat + x)",
        "iv(y ~ treat + z | rare + z)",
    ],
)
def test_alone_or_together(model):
    together = fits(model, range(60))
    for seed in range(0, 60, 7):
        np.testing.assert_equal([each[0] for each in fits(model, [seed])], [each[seed] for each in together])
    assert np.isfinite(together.estimates[::7]).any()


def test_a_risk_set_that_overflows_is_the_same_beside_a_sample_with_ties():
    times, risks = np.array([[3.0, 2, 1], [1, 1, 2]]), np.full((2, padded_length(3)), 7e307)
    with np.errstate(all="ignore"):
        alone, together = (RiskSets(None, times[:k], times[:k] > 0).at_risk(risks[:k].copy()) for k in (1, 2))
    np.testing.assert_array_equal(alone[0, :3], together[0, :3])


def test_a_constant_instrument_always_fails():
    is_constant = WORLD.samples(seeds=range(200))["rare"].sum(axis=1) == 0
    assert np.isnan(fits("iv(y ~ treat + z | rare + z)", range(200)).estimates).tolist() == is_constant.tolist()


@pytest.mark.parametrize("rows", [1, 15, 16, 17, 100])
def test_running_sums_are_cumsums(rows):
    values = np.random.default_rng(rows).integers(-9, 9, (3, padded_length(rows))).astype(float)
    np.testing.assert_array_equal(running(values.copy()), values.cumsum(axis=1))
    np.testing.assert_array_equal(remaining(values.copy()), values[:, ::-1].cumsum(axis=1)[:, ::-1])


@pytest.mark.parametrize("rows", [2**15 - 1, 2**15])
def test_risk_sets_run_from_the_latest_time_to_the_earliest(rows):
    times = np.random.default_rng(0).permutation(rows)[None] - 1000.0
    np.testing.assert_array_equal(RiskSets(None, times, times > 5).sorted(times)[:, :rows], -np.sort(-times))
