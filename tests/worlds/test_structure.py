"""The worlds with levels have the structure that their descriptions state."""

import numpy as np
import pytest
from scipy import stats

import lyra_dsl

MARKETS, PERIODS = 1500, 18


@pytest.fixture(scope="module")
def orders():
    return lyra_dsl.load("switchback").sample(MARKETS, seed=1, include=["alpha", "gamma", "delta", "effect"])


@pytest.fixture(scope="module")
def cells(orders):
    return orders.groupby(["cluster", "period"]).first()


def test_switchback_variance_shares(orders, cells):
    assert cells.alpha.mean() == pytest.approx(0, abs=1e-9)
    assert cells.alpha.var(ddof=0) == pytest.approx(0.05e6)
    np.testing.assert_allclose(cells.gamma[0], np.sqrt(2 * 0.03e6) * np.sin(np.arange(PERIODS) * np.pi / 12), atol=1e-9)
    np.testing.assert_allclose(cells.delta.groupby("period").var(), 0.02e6, rtol=0.15)
    noise = orders.eval("y - 2000 - alpha - gamma - delta - effect*treat")
    assert noise.var() == pytest.approx(0.9e6, rel=0.01)
    assert orders.eval("x_hist - alpha - gamma").var() == pytest.approx(0.08e6, rel=0.01)


def test_switchback_shocks_are_an_ar1(cells):
    delta = cells.delta.unstack().to_numpy()
    for back in (1, 2):
        correlation = np.corrcoef(delta[:, back:].ravel(), delta[:, :-back].ravel())[0, 1]
        assert correlation == pytest.approx(0.3**back, abs=0.025)


def test_switchback_cells_have_rounded_gamma_sizes(orders):
    sizes = orders.groupby(["cluster", "period"]).size()
    assert len(sizes) == MARKETS * PERIODS
    for most in (1, 5, 12, 40):
        assert (sizes <= most).mean() == pytest.approx(stats.gamma(1, scale=12).cdf(most + 0.5), abs=0.012)
    even = lyra_dsl.load("switchback", cv=0).sample(seed=1)
    assert set(even.groupby(["cluster", "period"]).size()) == {12}


def test_switchback_carryover_reaches_back_three_periods():
    without, carried = (lyra_dsl.load("switchback", carry=c, tau_sd=0, cv=0).sample(5, seed=1) for c in (0, 2))
    treat = without.treat.to_numpy()[::12].reshape(5, PERIODS)
    expected = np.zeros(treat.shape)
    for back, weight in enumerate([0.3, 0.2, 0.1], 1):
        expected[:, back:] += 2 * 20 * weight * (treat[:, :-back] - treat[:, back:])
    np.testing.assert_allclose(carried.y - without.y, np.repeat(expected, 12), atol=1e-9)


def test_staggered_cohorts_are_even_and_trends_parallel():
    panel = lyra_dsl.load("staggered_panel").sample(20_000, seed=1)
    shares = panel.G.value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({3: 0.125, 4: 0.125, 5: 0.125, 6: 0.125, 1_000_000: 0.5}, abs=0.015)
    assert panel.post.eq(panel.period >= panel.G).all()
    untreated = (panel.y - panel.post).groupby([panel.treated_group, panel.period]).mean().unstack()
    np.testing.assert_allclose(np.diff(untreated), 0.5, atol=0.06)


def test_clustered_treats_exactly_half_and_has_its_intraclass_correlation():
    rows = lyra_dsl.load("clustered", rho_u=0.3).sample(5000, seed=1).groupby("g")
    assert rows.treat.mean().value_counts().to_dict() == {0: 2500, 1: 2500}
    assert rows.y.var().mean() == pytest.approx(0.7, abs=0.02)
    assert rows.y.mean().var() == pytest.approx(0.3 + 0.7 / 10, abs=0.03)


@pytest.mark.parametrize(("design", "gap"), [("cluster", 0.078), ("user", 0.33)])
def test_interference_misleads_a_test_by_user(design, gap):
    arms = lyra_dsl.load("interference", design=design).sample(600, seed=1).groupby("treat").y.mean()
    assert arms[1] - arms[0] == pytest.approx(gap, abs=0.012)


@pytest.mark.parametrize(
    ("name", "roles"),
    [
        ("ratio", {"numerator": "conversions", "denominator": "sessions"}),
        ("prepost", {"pre": "x_pre"}),
        ("revenue_prepost", {"pre": "x_pre"}),
        ("lzz2020", {"treatment": "d", "outcome": "y"}),
        ("switchback", {"cluster": "cluster", "time": "period", "pre": "x_hist"}),
        ("staggered_panel", {"treatment": "post", "unit": "unit", "time": "period"}),
        ("clustered", {"cluster": "g"}),
        ("interference", {"cluster": "g"}),
    ],
)
def test_roles(name, roles):
    world = lyra_dsl.load(name)
    assert {role: world.roles[role] for role in roles} == roles
