"""The built-in worlds' truths, against independent integration and by the method that each should take."""

from math import exp

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support.example_truths import normal_grid
from support.pins import assert_truth, read_pins

import lyra_dsl
from benchmarks.handwritten import effects
from benchmarks.handwritten.one_level import lzz2020_r0
from benchmarks.subjects import BUILT_INS

BY_QUADRATURE = {
    "l1": {"att", "naive"},
    "binary": {"ate", "risk_ratio"},
    "ratio": {"ate"},
    "survival": {"ate", "rmst_gap"},
    "funnel": {"ate", "CVR_lift"},
    "staggered_panel": {"naive"},
    "interference": {"ate"},
}
WEIGHT, Z = normal_grid()


@pytest.mark.parametrize("name", sorted(BUILT_INS.keys() - {"lzz2020"}))
def test_pinned_truths_at_the_defaults(name):
    truths = lyra_dsl.load(name).ground_truth()
    for entry, pin in read_pins(BUILT_INS[name].path).items():
        assert_truth(truths[entry], *pin, weakest="quadrature" if entry in BY_QUADRATURE.get(name, ()) else "exact")


@pytest.mark.parametrize("name", BUILT_INS)
def test_the_pinned_ate_agrees_with_plain_monte_carlo(name):
    mean, error = effects.monte_carlo(getattr(effects, name))
    assert mean == pytest.approx(read_pins(BUILT_INS[name].path)["ate"][0], abs=4 * error + 1e-12)


@pytest.mark.parametrize(
    ("name", "params", "entry", "value", "within", "weakest"),
    [
        ("l0", {"ate": -1, "p_treat": 0.1}, "ate", -1, None, "exact"),
        ("l1", {"nonlinear": True, "confounding": 1, "het": 1}, "ate", 2, None, "exact"),
        ("l1", {"nonlinear": True, "confounding": 1}, "naive", 3.78398, 1e-5, "quadrature"),
        ("count", {"beta": -0.3}, "rate_ratio", exp(-0.3), None, "exact"),
        ("revenue", {"sigma": 2, "dmu": 0}, "ate", 0.04 * exp(4), None, "exact"),
        ("revenue_prepost", {"rho": 0.1}, "ate", 0.666673928830, None, "exact"),
        ("ratio", {"user_sigma": 0.15}, "ate", 0.0183616895279, None, "quadrature"),
        ("switchback", {"carry": 0.7}, "ate", 20, None, "exact"),
        ("switchback", {"carry": 2, "cv": 0, "tau": 5}, "ate", 5, None, "exact"),
        ("staggered_panel", {"trend": 9}, "naive", 1.88610740715, None, "quadrature"),
        ("clustered", {"ate": 0.4}, "ate", 0.4, None, "exact"),
        ("interference", {"design": "user"}, "ate", 0.0780652890301, None, "quadrature"),
    ],
)
def test_truths_at_other_params(name, params, entry, value, within, weakest):
    assert_truth(lyra_dsl.load(name, **params).ground_truth()[entry], value, within, weakest)


@pytest.mark.parametrize(
    ("variant", "balanced", "ate", "prevalence"),
    [
        ("documented", True, 0.108794, 0.62248),
        ("documented", False, 0.033290, 0.91024),
        ("doubleml", True, 0.109759, 0.62435),
        ("doubleml", False, 0.033024, 0.90990),
    ],
)
def test_lzz2020(variant, balanced, ate, prevalence):
    truths = lyra_dsl.load("lzz2020", variant=variant, balanced_r0=balanced).ground_truth(precision=5e-5)
    assert_truth(truths["alpha"], 0.5, weakest="exact")
    assert_truth(truths["ate"], ate, 2e-6)
    assert_truth(truths["prevalence"], prevalence, 2e-5)
    assert truths["ate"].error <= 5e-5


@pytest.mark.parametrize(
    ("name", "params", "mean"),
    [
        ("l1", {"het": 0.5}, lambda x, treat: treat * (2 + 0.5 * x[0])),
        ("binary", {}, lambda x, treat: expit(-0.4 + 0.8 * x[0] - 0.5 * x[1] + 0.5 * treat)),
        ("count", {}, lambda x, treat: np.exp(0.7 + 0.5 * x[0] + 0.15 * treat)),
        ("survival", {}, lambda x, treat: np.exp(-30 * 0.05 * np.exp(0.3 * x[0] - 0.4 * treat))),
        ("lzz2020", {}, lambda x, treat: expit(0.5 * treat + lzz2020_r0(x))),
    ],
)
def test_cate_is_the_gap_in_conditional_means(name, params, mean):
    world = lyra_dsl.load(name, **params)
    sample = world.sample(20, seed=1)
    x = sample.filter(regex="^[xX]").to_numpy().T
    np.testing.assert_allclose(world.ground_truth().cate(sample), mean(x, 1) - mean(x, 0), rtol=1e-8)


def test_l1_selects_on_its_covariates():
    truths = lyra_dsl.load("l1", confounding=1, het=1).ground_truth()
    weight, x0, x1 = normal_grid(2, 150)
    chance = expit(x0 + x1**2 - 1)
    assert truths.att == pytest.approx(2 + weight @ (x0 * chance) / (weight @ chance), rel=1e-7)
    rows = pd.DataFrame([[0.0, 1, 0, 0, 0], [1, 2, 3, 4, 5]], columns=[f"x{j}" for j in range(5)])
    np.testing.assert_allclose(truths["propensity"](rows), expit([0, 4]))


def test_the_survival_gap_over_time():
    days = np.array([0, 10, 30, 90])
    treated, control = (np.exp(-np.outer(days, 0.05 * np.exp(0.3 * Z - beta))) @ WEIGHT for beta in (0.4, 0))
    gap = lyra_dsl.load("survival").ground_truth()["survival_gap"](t=days)
    np.testing.assert_allclose(gap, treated - control, rtol=1e-8, atol=1e-12)
