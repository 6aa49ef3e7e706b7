"""The passes for loops over periods leave the data as they are."""

import numpy as np
import pytest
from scipy.special import betainc, expit

from lyra_dsl import WorldError, loads
from lyra_dsl.library.distributions.beta import beta_bracket, beta_quantile
from lyra_dsl.runtime.kernels import logit
from lyra_dsl.runtime.ragged import periods
from lyra_dsl.runtime.random.counts import in_order

ARMS = """
n: 40
params: {rates: [0.3, 0.5, 0.4], prior: 1}
levels:
  site: n
  patient: {size: 60, ordered: true}
latent:
  wins[k in 0..2] per site, patient: lag(wins[k] + (arm == k)*y, default=0)
  losses[k in 0..2] per site, patient: lag(losses[k] + (arm == k)*(1 - y), default=0)
  theta[k in 0..2] per site, patient: Beta(prior + wins[k], prior + losses[k])
assignment:
  arm per site, patient: 0 if theta[0] == max(theta) else 1 if theta[1] > theta[2] else 2
outcomes:
  y per site, patient: Bernoulli(rates[arm])
"""


@pytest.mark.parametrize("prior", [0.5, 1, 3000])
def test_the_arm_chosen_by_bounds_has_the_largest_draw(prior):
    world = loads(ARMS, prior=prior)
    sampler = world.compiled.sampler()
    code = sampler._routine.prepared(world.compiled.binding.values)[1].function
    assert "= in_order(" in code
    assert "= beta_invert(" not in code
    sample = world.columns(seed=1, include=[f"theta[{k}]" for k in range(3)])
    np.testing.assert_array_equal(sample["arm"], np.argmax([*sample.values()][-3:], axis=0))


@pytest.mark.parametrize(("least", "most"), [(0.2, 4), (1, 300), (1, 1e10)])
def test_a_beta_lies_within_its_bracket_in_every_part_of_its_distribution(least, most):
    """The ends of a part settle all of it, since the distribution function rises. The tails have the least room."""
    rng, parts = np.random.default_rng(0), np.r_[np.tile(np.arange(2048), 4), np.tile(np.arange(-4, 4) % 2048, 1000)]
    a, b = np.exp(rng.uniform(np.log(least), np.log(most), (2, len(parts))))
    with np.errstate(all="ignore"):
        low, high = expit(np.array(beta_bracket((parts + 0.5) / 2048, a, b), float))
    assert (betainc(a, b, low) <= parts / 2048).all()
    assert (betainc(a, b, high) >= (parts + 1) / 2048).all()
    assert least < 1 or np.median(high - low) < 0.01


def test_stand_ins_compare_as_their_draws_do_even_where_those_tie():
    rng = np.random.default_rng(0)
    u, a, b = rng.choice([0.2, 0.2001, 0.21, 0.7], (4, 3000)), *rng.choice([0.5, 1, 2, 30], (2, 4, 3000))
    with np.errstate(all="ignore"):
        found, exact = in_order(beta_bracket, beta_quantile, 4, *u, *a, *b), beta_quantile(u, a, b)
    np.testing.assert_array_equal(np.sign(found[:, None] - found), np.sign(exact[:, None] - exact))
    assert (found != logit(exact)).mean() > 0.3


@pytest.mark.parametrize(("units", "days"), [(0, 3), (3, 0), (1, 1), (5, 7)])
def test_noise_that_is_drawn_ahead_is_that_of_the_same_rows(units, days, monkeypatch):
    monkeypatch.setattr(periods, "_IN_CACHE", 11)
    world = loads(
        f"levels: {{unit: {units}, day: {{size: {days}, ordered: true}}}}\n"
        "latent: {'step per unit, day': '2*Normal(0, 1) + Gamma(2, scale=1)'}\n"
        "outcomes: {'y per unit, day': 'lag(y, default=0) + step'}"
    )
    steps = world.columns(seed=4, include=["step"])["step"].reshape(units, days)
    np.testing.assert_array_equal(world.columns(seed=4)["y"], steps.cumsum(axis=1).ravel())


@pytest.mark.parametrize(("units", "days"), [(0, 3), (3, 0), (2, 1), (5, 7)])
@pytest.mark.parametrize("also", [0, 1])
def test_a_random_default_is_drawn_for_each_period_that_reads_it(units, days, also):
    world = loads(
        f"levels: {{unit: {units}, day: {{size: {days}, ordered: true}}}}\n"
        "latent: {'start per unit, day': 'Normal(0, 1)'}\n"
        f"outcomes: {{'y per unit, day': 'lag(y, default=start) - lag(y, 3, default=start)/2 {'+ start' * also}'}}"
    )
    start = world.columns(seed=4, include=["start"])["start"].reshape(units, days).T
    y = []
    for day in range(days):
        y.append((y[-1] if day else start[day]) - (y[-3] if day >= 3 else start[day]) / 2 + also * start[day])
    np.testing.assert_allclose(world.columns(seed=4)["y"], np.transpose(y).ravel(), rtol=0, atol=1e-12)


def test_two_finite_terms_may_still_overflow():
    huge = "1e308*Uniform(0.9, 1)/(1 + Bernoulli(0.5)*sd(x, by=all))"
    with pytest.raises(WorldError, match="finite"):
        loads(f"n: 50\nlatent:\n  x: Normal(0, 1)\n  a: {huge}\n  b: {huge}\noutcomes:\n  y: a + b + x").sample(seed=0)
