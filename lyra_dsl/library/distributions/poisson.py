"""The Poisson distribution."""

import numpy as np
from scipy import special

from lyra_dsl.library.constraints import MEAN_COUNT
from lyra_dsl.library.counting import least_count, raw_moment
from lyra_dsl.library.distribution import Distribution, register
from lyra_dsl.library.intervals import INF
from lyra_dsl.library.kernels import Array
from lyra_dsl.library.law import Moment, exp, law
from lyra_dsl.model import Node, make
from lyra_dsl.runtime.counts import by_table, by_walking, mend
from lyra_dsl.runtime.noise import Words

_LARGE_RATE = 16  # past this rate, an expansion is quicker than a walk from 0


def _moment(m: Moment, rate: Node) -> Node | None:
    if m.order is None or m.is_cut:
        return None
    tilted = rate * exp(m.tilt)
    return exp(tilted - rate) * raw_moment(m.order, lambda j: tilted**j)


def poisson_quantile(u: Array, rate: Array) -> Array:
    return least_count(lambda k, u, rate: special.pdtr(k, rate) >= u, rate, np.sqrt(rate), special.ndtri(u), u, rate)


def _upper_quantile(q: Array, rate: Array) -> Array:
    return least_count(lambda k, q, rate: special.pdtrc(k, rate) <= q, rate, np.sqrt(rate), -special.ndtri(q), q, rate)


def poisson_sample(bits: Words, rate: float) -> Array:
    return by_table(bits, poisson_invert, special.pdtr, rate)


def poisson_invert(u: Array, rate: Array) -> Array:
    small = rate < _LARGE_RATE
    if not np.any(small):
        return _poisson_by_expansion(u, rate)
    counts = by_walking(u, np.exp(-rate), 0, rate, small)
    return mend(counts, np.isnan(counts), _poisson_by_expansion, u, rate)


def _poisson_by_expansion(u: Array, rate: Array) -> Array:
    """The normal expansion and its error bound of Giles (2016). Only a near tie needs the distribution function."""
    z, sd = special.ndtri(u), np.sqrt(rate)
    zz = z * z
    x = rate + sd * z + (2 + zz) / 6 - z * (2 + zz) / (72 * sd)
    error = (4 + zz * (2 + zz)) / (160 * rate) + 1e-15 * rate
    counts = np.floor(x + error)
    mend(counts, counts > x - error, _poisson_tie, counts, u, rate)
    return mend(counts, ~((error < 0.4) & (z > -4) & (rate >= _LARGE_RATE)), poisson_quantile, u, rate)


def _poisson_tie(k: Array, u: Array, rate: Array) -> Array:
    return k - (special.pdtr(k - 1, rate) >= u)


POISSON = law(
    "poisson",
    quantile=poisson_quantile,
    upper_quantile=_upper_quantile,
    below=lambda k, rate: make("gamma_above", k + 1, rate),
    above=lambda k, rate: make("gamma_below", k + 1, rate),
    density=None,
    moment=_moment,
    support=lambda rate: (0, INF),
    sample=poisson_sample,
    invert=poisson_invert,
)

register(Distribution("Poisson", "A count whose mean and variance are `rate`.", {"rate": MEAN_COUNT}, POISSON))
