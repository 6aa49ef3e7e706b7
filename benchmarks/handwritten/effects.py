"""Each built-in's `ate` by plain Monte Carlo: draw 200,000 rows, form both potential outcomes, and average.

Each function returns the effects of independent rows or clusters. Where an outcome is a coin or a count, they are
differences of its mean, which is both faster and more precise than drawing it.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator, default_rng
from scipy.special import expit, ndtri

from benchmarks.handwritten.common import Array, ar1, correlated
from benchmarks.handwritten.one_level import lzz2020_r0

ROWS = 200_000


def monte_carlo(effects: Callable[[Generator], Array], seed: int = 0) -> tuple[float, float]:
    """The mean effect and its standard error."""
    values = effects(default_rng(seed))
    return float(values.mean()), float(values.std() / np.sqrt(len(values)))


def _gap(outcome: Callable[[int], Array]) -> Array:
    difference: Array = outcome(1) - outcome(0)
    return difference


def l0(rng: Generator) -> Array:
    untreated = rng.normal(10, 5, ROWS)
    return _gap(lambda treat: untreated + 2 * treat)


def l1(rng: Generator, het: float = 0) -> Array:
    x = rng.standard_normal((3, ROWS))
    untreated = 1.2 * x[0] - 0.8 * x[1] + 0.5 * x[2] + rng.standard_normal(ROWS)
    return _gap(lambda treat: untreated + treat * (2 + het * x[0]))


def binary(rng: Generator) -> Array:
    x = rng.standard_normal((2, ROWS))
    index = -0.4 + 0.8 * x[0] - 0.5 * x[1]
    return _gap(lambda treat: expit(index + 0.5 * treat))


def count(rng: Generator) -> Array:
    index = rng.normal(0.7, 0.5, ROWS)
    return _gap(lambda treat: np.exp(index + 0.15 * treat))


def revenue(rng: Generator) -> Array:
    coin, log_spend = rng.random(ROWS), rng.normal(2, 1, ROWS)
    return _gap(lambda treat: (coin < 0.1 + 0.04 * treat) * np.exp(log_spend + 0.1 * treat))


def ratio(rng: Generator, user_sigma: float = 0) -> Array:
    sessions, rate = 1 + rng.poisson(4, ROWS), rng.normal(0.2, user_sigma, ROWS)
    weight = sessions / sessions.mean()
    return _gap(lambda treat: weight * np.clip(rate + 0.02 * treat, 0.001, 0.999))


def survival(rng: Generator) -> Array:
    index = rng.normal(0, 0.3, ROWS)
    return _gap(lambda treat: np.exp(-30 * 0.05 * np.exp(index - 0.4 * treat)))


def funnel(rng: Generator) -> Array:
    x = rng.standard_normal((2, ROWS))
    click, convert, log_spend = expit(-0.5 + 0.4 * x[0]), expit(-1 + 0.5 * x[1]), rng.normal(2, 1, ROWS)
    return _gap(lambda treat: click * np.clip(convert + 0.03 * treat, 0, 1) * np.exp(log_spend + 0.12 * treat))


def prepost(rng: Generator) -> Array:
    untreated = 0.7 * rng.standard_normal(ROWS) + rng.normal(5, np.sqrt(1 - 0.7**2), ROWS)
    return _gap(lambda treat: untreated + 0.3 * treat)


def revenue_prepost(rng: Generator) -> Array:
    buy, spend = 0.8 * rng.standard_normal((2, ROWS)) + rng.normal(0, 0.6, (2, ROWS))
    return _gap(lambda treat: (buy < ndtri(0.1 + 0.04 * treat)) * np.exp(2 + 0.1 * treat + spend))


def lzz2020(rng: Generator) -> Array:
    r0 = lzz2020_r0(correlated(rng, ar1(0.2, 13), ROWS))
    return _gap(lambda d: expit(r0 + 0.5 * d))


def switchback(rng: Generator) -> Array:
    markets, periods = ROWS // (18 * 12), 18
    sizes = np.maximum(1, np.rint(rng.gamma(1, 12, (markets, periods)))).astype(np.int64).sum(axis=1)
    market = np.repeat(np.arange(markets), sizes)
    untreated, effect = rng.normal(2000, 1000, len(market)), rng.normal(20, 10, markets)[market]
    return _gap(lambda treat: np.bincount(market, untreated + treat * effect) / sizes.mean())


def staggered_panel(rng: Generator) -> Array:
    units = ROWS // 6
    eta = np.array([1, -0.5, 0.3, 0.2, 1]) @ rng.standard_normal((5, units))
    untreated = eta + 0.5 * np.arange(1, 7)[:, None] + rng.standard_normal((6, units))
    return _gap(lambda post: (untreated + post).mean(axis=0))


def clustered(rng: Generator, ate: float = 0) -> Array:
    untreated = rng.normal(0, np.sqrt(0.5), ROWS // 10) + rng.normal(0, np.sqrt(0.5), (10, ROWS // 10))
    return _gap(lambda treat: (untreated + ate * treat).mean(axis=0))


def interference(rng: Generator) -> Array:
    coins = rng.random((ROWS // 300, 300))

    def conversion(treat: int) -> Array:
        u = np.exp(0.6 * np.full(coins.shape, treat))
        m = u.mean(axis=1, keepdims=True)
        rates: Array = (coins < 0.62 * (1 - np.exp(-m / 0.55)) / m * u).mean(axis=1)
        return rates

    return _gap(conversion)
