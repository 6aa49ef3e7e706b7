"""Each distribution as its quantile and distribution functions, from the textbook formulas."""

from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np
from scipy import special

from benchmarks.trust.referee.reference.noise import Value

_LARGEST_POISSON = 22  # beyond it lies less than 1e-12, at the rates of up to 3 that the worlds use


def _binomial(trials: Value, p: Value) -> list[Value]:
    counts = range(int(np.nanmax(trials)) + 1)
    return [special.comb(trials, k) * p**k * (1 - p) ** np.maximum(trials - k, 0) for k in counts]


def _discrete_uniform(low: Value, high: Value) -> list[Value]:
    return [((low <= k) & (k <= high)) / (high - low + 1) for k in range(int(np.nanmax(high)) + 1)]


def _poisson(rate: Value) -> list[Value]:
    return list(accumulate(range(1, _LARGEST_POISSON + 1), lambda last, k: last * rate / k, initial=np.exp(-rate)))


def _truncated_normal(u: Value, mean: Value, sd: Value, low: Value, high: Value) -> Value:
    below, up_to = special.ndtr((low - mean) / sd), special.ndtr((high - mean) / sd)
    return mean + sd * special.ndtri(below + u * (up_to - below))


# The probabilities of 0, 1, 2 and so on.
DISCRETE: dict[str, Callable[..., Sequence[Value]]] = {
    "Bernoulli": lambda p: [1 - p, p],
    "Binomial": _binomial,
    "Categorical": lambda *shares: shares,
    "DiscreteUniform": _discrete_uniform,
    "Poisson": _poisson,
}

QUANTILES: dict[str, Callable[..., Value]] = {
    "Normal": lambda u, mean, sd: mean + sd * special.ndtri(u),
    "LogNormal": lambda u, meanlog, sdlog: np.exp(meanlog + sdlog * special.ndtri(u)),
    "Uniform": lambda u, low, high: low + (high - low) * u,
    "Exponential": lambda u, rate: -np.log1p(-u) / rate,
    "Gamma": lambda u, shape, scale: scale * special.gammaincinv(shape, u),
    "Logistic": lambda u, loc, scale: loc + scale * np.log(u / (1 - u)),
    "Beta": lambda u, a, b: special.betaincinv(a, b, u),
    "Laplace": lambda u, loc, scale: loc - scale * np.sign(u - 0.5) * np.log1p(-np.abs(2 * u - 1)),
    "TruncNormal": _truncated_normal,
    "Weibull": lambda u, shape, scale: scale * (-np.log1p(-u)) ** (1 / shape),
}

CDFS: dict[str, Callable[..., Value]] = {
    "Normal": lambda x, mean, sd: special.ndtr((x - mean) / sd),
    "Uniform": lambda x, low, high: np.clip((x - low) / (high - low), 0, 1),
    "Exponential": lambda x, rate: -np.expm1(-rate * np.maximum(x, 0)),
    "Logistic": lambda x, loc, scale: special.expit((x - loc) / scale),
}


def cuts(shares: Sequence[Value]) -> list[Value]:
    """The distribution function at each value but the last."""
    return list(accumulate(shares[:-1]))


def category(u: Value, steps: Sequence[Value]) -> Value:
    """The least value at which the distribution function reaches `u`."""
    return sum([u > step for step in steps], np.float64(0))


def discrete_cdf(x: Value, shares: Sequence[Value]) -> Value:
    found: Value = np.float64(0)
    for value, step in enumerate([*cuts(shares), 1.0]):
        found = np.where(x >= value, step, found)
    return found


def is_finite(law: str) -> bool:
    return law in DISCRETE and law != "Poisson"
