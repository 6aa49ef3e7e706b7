"""Student's t distribution."""

from math import prod

import numpy as np
from scipy import special

from lyra_dsl.library.constraints import POSITIVE
from lyra_dsl.library.distribution import Distribution, register
from lyra_dsl.library.intervals import INF
from lyra_dsl.library.kernels import Array
from lyra_dsl.library.law import Moment, law, least_shape
from lyra_dsl.model import ONE, ZERO, Node, const, make
from lyra_dsl.runtime.noise import Words
from lyra_dsl.runtime.strips import by_strips

_HALF = const(0.5)


def _below(x: Node, df: Node) -> Node:
    # Near zero, df/(df + x^2) rounds to 1.
    near = (1 - make("beta_below", _HALF, df / 2, x**2 / (df + x**2))) / 2
    tail = make("where", make("lt", x**2, 1), near, make("beta_below", df / 2, _HALF, df / (df + x**2)) / 2)
    return make("where", make("lt", x, 0), tail, 1 - tail)


def _density(x: Node, df: Node) -> Node:
    return make("rising", df / 2, _HALF) / (make("pi") * df) ** _HALF * (1 + x**2 / df) ** (-(df + 1) / 2)


def _moment(m: Moment, df: Node) -> Node | None:
    if m.order is None or not m.is_plain or m.sign(df - m.order) != 1:
        return None
    return ZERO if m.order % 2 else prod((df * (k - 1) / (df - k) for k in range(2, m.order + 1, 2)), start=ONE)


def student_quantile(u: Array, df: Array) -> Array:
    return special.stdtrit(df, u)


def _far_quantile(u: Array, df: Array) -> Array:
    """SciPy's inverse breaks down far out, where the tail is a plain power."""
    log_scale = np.log(special.poch(df / 2, 0.5)) - np.log(np.pi * df) / 2 + (df - 1) / 2 * np.log(df)
    power_law = -np.exp((log_scale - np.log(u)) / df)
    return np.where(power_law**2 > 1e17 * df, power_law, special.stdtrit(df, u))


def _student_log_density(x: Array, df: float) -> Array:
    return -(df + 1) / 2 * np.log1p(x * x / df)


def student_sample(bits: Words, df: float) -> Array:
    return by_strips(bits, student_quantile, _student_log_density, 0, df)


STUDENT = law(
    "student",
    quantile=student_quantile,
    upper_quantile=lambda q, df: -_far_quantile(q, df),
    lower_quantile=_far_quantile,
    below=_below,
    above=lambda x, df: _below(-x, df),
    density=_density,
    moment=_moment,
    support=lambda df: (-INF, INF),
    growth=INF,
    tail_index=least_shape,
    sample=student_sample,
)

register(Distribution("StudentT", "Student's t. It has a mean only where `df` is above 1.", {"df": POSITIVE}, STUDENT))
