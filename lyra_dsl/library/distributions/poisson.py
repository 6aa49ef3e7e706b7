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


def _moment(m: Moment, rate: Node) -> Node | None:
    if m.order is None or m.is_cut:
        return None
    tilted = rate * exp(m.tilt)
    return exp(tilted - rate) * raw_moment(m.order, lambda j: tilted**j)


def poisson_quantile(u: Array, rate: Array) -> Array:
    return least_count(lambda k, u, rate: special.pdtr(k, rate) >= u, rate, np.sqrt(rate), special.ndtri(u), u, rate)


def _upper_quantile(q: Array, rate: Array) -> Array:
    return least_count(lambda k, q, rate: special.pdtrc(k, rate) <= q, rate, np.sqrt(rate), -special.ndtri(q), q, rate)


POISSON = law(
    "poisson",
    quantile=poisson_quantile,
    upper_quantile=_upper_quantile,
    below=lambda k, rate: make("gamma_above", k + 1, rate),
    above=lambda k, rate: make("gamma_below", k + 1, rate),
    density=None,
    moment=_moment,
    support=lambda rate: (0, INF),
)

register(Distribution("Poisson", "A count whose mean and variance are `rate`.", {"rate": MEAN_COUNT}, POISSON))
