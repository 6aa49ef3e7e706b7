"""A fit that has no answer fails with its cause, and leaves the others of its batch alone."""

import numpy as np
import pytest

from lyra_dsl import loads
from lyra_dsl.fitting import fit_samples

WORLD = loads("""
n: 14
covariates:
  x: Normal(0, 1)
assignment:
  treat: Bernoulli(0.25)
outcomes:
  y: Bernoulli(sigmoid(3*x))
  flag: Bernoulli(0.5)
  count: Poisson(0.5)
  time: Exponential(rate=1)
  event: Bernoulli(0.2)
""")
SEEDS = range(300)
SAMPLES = WORLD.samples(seeds=SEEDS)


def failures(model, term="treat", world=WORLD, seeds=SEEDS):
    node = world.compiled.program.estimator(f"coef(m, {term})", models={"m": model}).node
    found = fit_samples(node, world.compiled.binding.values, seeds)
    assert np.array_equal(np.isnan(found.estimates), [cause is not None for cause in found.failures])
    return found.failures


def struck(causes, words):
    return [words in (cause or "") for cause in causes]


def cells(response):
    """The number of rows with each treatment and with a response that is or isn't zero."""
    return np.array(
        [[((SAMPLES["treat"] == t) & ((SAMPLES[response] > 0) == y)).sum(1) for y in (0, 1)] for t in (0, 1)]
    )


@pytest.mark.parametrize("family", ["logistic", "probit"])
def test_complete_separation_is_exactly_where_a_threshold_splits_the_outcomes(family):
    x, y = SAMPLES["x"], SAMPLES["y"] == 1
    is_split = np.where(y, x, np.inf).min(axis=1) > np.where(y, -np.inf, x).max(axis=1)
    causes = failures(f"{family}(y ~ x)", "x")
    assert struck(causes, "separation") == struck(causes, "`m`") == is_split.tolist()
    assert 30 < is_split.sum() < 200


def test_an_empty_cell_is_separation_and_an_empty_arm_a_singular_design():
    counts, causes = cells("flag"), failures("logistic(flag ~ treat)")
    has_one_arm = counts[1].sum(axis=0) == 0
    assert struck(causes, "singular design: treat is constant") == has_one_arm.tolist()
    assert struck(causes, "separation") == ((counts == 0).any(axis=(0, 1)) & ~has_one_arm).tolist()
    assert has_one_arm.any()


def test_an_arm_without_counts_has_no_rate_ratio():
    assert struck(failures("poisson(count ~ treat)"), "`m`") == (cells("count")[:, 1] == 0).any(axis=0).tolist()


def test_cox_needs_an_event_in_each_arm_while_the_other_is_at_risk():
    time, treat, event = SAMPLES["time"], SAMPLES["treat"] == 1, SAMPLES["event"] == 1
    overlaps = [
        np.where(arm & event, time, np.inf).min(axis=1) < np.where(arm, 0, time).max(axis=1) for arm in (treat, ~treat)
    ]
    causes = failures("cox(Surv(time, event) ~ treat)")
    assert struck(causes, "`m`") == (~(overlaps[0] & overlaps[1])).tolist()
    assert struck(causes, "no events") == (~event.any(axis=1) & treat.any(axis=1)).tolist()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("linear(y ~ treat + x + I(3*x + 0.1))", "I(3*x + 0.1) is constant, or a linear function"),
        ("cox(Surv(time, 1) ~ treat + I(0*x + 0.1))", "singular design"),
        ("cox(Surv(0*x + floor(time) , floor(time) + 1, 1) ~ treat + I(floor(time)))", "`m`"),
        ("linear(y ~ treat, where=x > 9)", "`m` has no rows"),
        ("linear(y ~ treat, weights=0*x)", "no row with any weight"),
        ("linear(y ~ treat, cluster=x > 9)", "at least 2 clusters"),
        ("iv(y ~ treat | I(0*x + 0.1))", "instruments"),
        ("logistic(time ~ treat)", "the world gave no sample"),
    ],
)
def test_causes(model, cause):
    assert all(struck(failures(model, seeds=[1, 2, 3]), cause))


def test_a_fitted_weight_that_is_negative_fails_that_replication():
    models = {"first": "linear(y ~ x)", "m": "linear(flag ~ x, weights=predict(first))"}
    node = WORLD.compiled.program.estimator("coef(m, x)", models=models).node
    least = [np.polyval(np.polyfit(x, y, 1), x).min() for x, y in zip(SAMPLES["x"], SAMPLES["y"], strict=True)]
    causes = fit_samples(node, WORLD.compiled.binding.values, SEEDS).failures
    assert struck(causes, "a weight") == [each < 0 for each in least]


@pytest.mark.parametrize(
    "model",
    [
        "logistic(y ~ treat, offset=8*x - 6)",
        "logistic(rare ~ treat + heavy)",
        "poisson(huge ~ treat + x)",
        "poisson(I(1e-14*huge) ~ treat + heavy)",
        "weibull(Surv(1e6*time^0.05, 1) ~ treat + x)",
        "weibull(Surv(time^12, 1) ~ treat + x)",
        "weibull(Surv(2, 2 + time, 1) ~ treat)",
        "cox(Surv(time*exp(-5*treat - 2*x), 1) ~ treat + x + heavy, weights=1e-9*exp(x))",
    ],
)
def test_hard_fits_that_have_an_answer_converge(model):
    world = loads("""
n: 1500
covariates: {x: "Normal(0, 1)", heavy: "exp(Normal(0, 2))"}
assignment: {treat: Bernoulli(0.05)}
outcomes:
  y: Bernoulli(sigmoid(x))
  rare: Bernoulli(0.85 if treat else 0.01)
  huge: Poisson(exp(9 + 3*x))
  time: Exponential(rate=1)
""")
    assert failures(model, world=world, seeds=range(20)).tolist() == [None] * 20


def test_a_design_is_singular_however_small_the_last_columns_part_in_that():
    causes = failures("linear(y ~ treat + x + I(x + 0.001*time) + time)")
    assert all(struck(causes, "singular design"))
