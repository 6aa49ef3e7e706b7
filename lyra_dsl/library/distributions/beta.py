"""The beta distribution."""

from functools import cache

import numpy as np
from scipy import special

from lyra_dsl.ir import ZERO, Node
from lyra_dsl.library.constraints import SHAPE
from lyra_dsl.library.distribution import Distribution
from lyra_dsl.library.functions import Exp, Log, Log1p
from lyra_dsl.library.inverses import verified
from lyra_dsl.library.law import Law, Moment, density_at_size
from lyra_dsl.library.special import BetaBelow, BetaLogDensity, LogGamma, RisingFactorial
from lyra_dsl.numerics.incomplete import beta_below
from lyra_dsl.numerics.roots.halley import refined
from lyra_dsl.runtime.kernels import Array, patched, sigmoid
from lyra_dsl.runtime.random.counts import mend
from lyra_dsl.runtime.random.noise import Words
from lyra_dsl.runtime.random.strips import by_strips

_PARTS = 2048


def _below(x: Node, a: Node, b: Node) -> Node:
    return BetaBelow(a, b, x, 1 - x)


def _above(x: Node, a: Node, b: Node) -> Node:
    return BetaBelow(b, a, 1 - x, x)


def _density(x: Node, a: Node, b: Node) -> Node:
    log_beta = LogGamma(a) + LogGamma(b) - LogGamma(a + b)
    in_parts = Exp((a - 1) * Log(x) + (b - 1) * Log1p(-x) - log_beta)
    return density_at_size(a + b, in_parts, BetaLogDensity(a, b, x))


def _moment(m: Moment, a: Node, b: Node) -> Node | None:
    new_a = a + m.power
    if m.tilt is not ZERO or m.sign(new_a) != 1:
        return None
    if (m.order is None or m.is_cut) and m.sign(a - 10**24) == 1:
        return None  # a variance would cancel more digits than a closed form is given
    mass = m.mass(lambda x: _below(x, new_a, b), lambda x: _above(x, new_a, b))
    return RisingFactorial(a, m.power) / RisingFactorial(a + b, m.power) * mass


def beta_quantile(u: Array, a: Array, b: Array) -> Array:
    guess = special.betaincinv(a, b, u)
    guess = patched(guess, np.isnan(guess), _power_law, u, a, b)
    return verified(guess, _is_doubtful(u, a, b), _tail, 1.0, u, False, a, b)


def _upper_quantile(q: Array, a: Array, b: Array) -> Array:
    guess = special.betainccinv(a, b, q)
    guess = patched(guess, np.isnan(guess), lambda q, a, b: 1 - _power_law(q, b, a), q, a, b)
    return verified(guess, _is_doubtful(q, a, b), _tail, 1.0, q, True, a, b)


def _is_doubtful(mass: Array, a: Array, b: Array) -> Array:
    least = np.minimum(a, b)
    return ((abs(mass - 0.5) > 0.5 - 1e-12) | (least < 0.05) | (a + b > 500)) & (least > 0)


def _power_law(u: Array, a: Array, b: Array) -> Array:
    """SciPy gives NaN for some quantiles that a float can barely tell from 0. There the tail is a plain power."""
    return np.where(np.minimum(a, b) > 0, np.exp((np.log(u * a) + special.betaln(a, b)) / a), np.nan)


def _tail(x: Array, is_upper: Array, a: Array, b: Array) -> Array:
    return beta_below(*[np.where(is_upper, *pair) for pair in ((b, a), (a, b), (1 - x, x), (x, 1 - x))])


def _rough_logit(z: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """Of the quantile at a normal score, by Abramowitz and Stegun's 26.5.22. Their h grows with the lesser shape."""
    of_a, of_b = np.reciprocal(2.0 * a - 1), np.reciprocal(2.0 * b - 1)
    h, bend = 2 / (of_a + of_b), (z * z - 3) / 6
    return np.log(np.divide(a, b)) + 2 * (z * np.sqrt(h + bend) / h + (of_b - of_a) * (bend + 5 / 6 - 2 / (3 * h))), h


def beta_bracket(u: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """The rough logit in the middle of u's part of (0, 1), give or take its width and the formula's error.

    It works in single precision, and allows for that too.
    """
    part, a, b = (u * _PARTS).astype(np.intp), a.astype(np.float32), b.astype(np.float32)
    z, half_width, error, if_small = _parts().take(part, axis=1, mode="wrap")
    (guess, h), least = _rough_logit(z, a, b), np.minimum(a, b)
    margin = (half_width + (error + if_small / least) / h) / np.sqrt(h) + 2e-5
    if not (is_known := (least >= 1) & (a + b <= 1e9)).all():
        guess[~is_known], margin[~is_known] = 0, np.inf
    return guess - margin, guess + margin


@cache
def _parts() -> Array:
    """Each one's normal score, and the terms of its margin. The last two are measured, and not proved.

    That can be trusted since the formula's error is smooth in z, 1/a and 1/b, which are all bounded here.
    """
    edges = special.ndtri(np.arange(_PARTS + 1) / _PARTS)
    z = ((edges[:-1] + edges[1:]) / 2).clip(-4, 4)
    return np.array([z, 1.5 * np.diff(edges), 0.15 + 0.35 * np.abs(z), np.maximum(1.2, 0.6 * z * z)], np.float32)


def beta_invert(u: Array, a: Array, b: Array) -> Array:
    guess, _ = _rough_logit(special.ndtri(u), a, b)
    guess[np.minimum(a, b) < 0.9] = np.nan  # where it is too far off to be worth a try
    below = special.betainc(a, b, sigmoid(guess))
    found = sigmoid(refined(guess, u, below, _curve_of_logit, special.betaln(a, b), a, b))
    return mend(found, np.isnan(found), beta_quantile, u, a, b)


def _curve_of_logit(y: Array, a: Array, b: Array) -> tuple[Array, Array]:
    total, odds_and_one = a + b, np.exp(y) + 1
    return a * y - total * np.log(odds_and_one), total / odds_and_one - b


def _beta_log_density(x: Array, a: float, b: float) -> Array:
    return (a - 1) * np.log(x) + (b - 1) * np.log1p(-x)


def beta_sample(bits: Words, a: float, b: float) -> Array:
    turn = (a - 1) / (a + b - 2) if a + b != 2 else 0
    return by_strips(bits, beta_quantile, _beta_log_density, turn, a, b)


BETA = Law(
    "beta",
    quantile=beta_quantile,
    upper_quantile=_upper_quantile,
    below=_below,
    above=_above,
    density=_density,
    moment=_moment,
    support=lambda a, b: (0, 1),
    growth=0,
    sample=beta_sample,
    invert=beta_invert,
    bracket=beta_bracket,
    inversion_cost=1000,
)

Distribution("Beta", "The beta distribution, whose mean is a/(a + b).", {"a": SHAPE, "b": SHAPE}, BETA)
