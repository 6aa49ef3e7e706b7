"""Every pointwise operation: its NumPy form, its range, its symbolic form and its domain."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from lyra_dsl.library import incomplete, kernels
from lyra_dsl.library import intervals as iv
from lyra_dsl.library.constraints import ABOVE_MINUS_ONE, NOT_NEGATIVE, POSITIVE, STRICT_PROBABILITY, Constraint
from lyra_dsl.library.intervals import Interval, rising, within


@dataclass(frozen=True)
class Function:
    """`numpy` takes floats, never bools. `symbolic` takes a namespace, sympy's or mpmath's, and then the arguments."""

    name: str
    numpy: Callable[..., Any]
    bounds: Callable[..., Interval]
    symbolic: Callable[..., Any] | None = None  # None where the oracle rewrites it in terms of others
    doc: str = ""  # only the functions that users may call have one
    arity: int | None = 1  # None for any number
    domain: Constraint | None = None  # of the first argument
    may_overflow: bool = False
    inverse: str | None = None  # only where it rises strictly


def _monotone(name: str, numpy: Callable[..., Any], *details: Any, on: Interval = iv.ANYTHING, **more: Any) -> Function:
    return Function(name, numpy, rising(numpy, on), *details, **more)


def _named(name: str) -> Callable[..., Any]:
    return lambda m, *args: getattr(m, name)(*args)


_OPERATORS = [
    Function("add", kernels.add, iv.add, _named("Add"), arity=None),
    Function("mul", kernels.multiply, iv.multiply, _named("Mul"), arity=None),
    Function("sub", np.subtract, iv.subtract, lambda m, x, y: x - y, arity=2),
    Function("div", np.divide, iv.divide, lambda m, x, y: x / y, arity=2),
    Function("neg", np.negative, iv.negate, lambda m, x: -x),
    Function("pow", kernels.power, iv.power, lambda m, x, y: x**y, arity=2, may_overflow=True),
    Function("mod", np.mod, iv.remainder, lambda m, x, y: x % y, arity=2),
    Function("pi", lambda: np.pi, within((np.pi, np.pi)), lambda m: +m.pi, arity=0),
    Function("lt", np.less, iv.less, lambda m, x, y: m.flag(x < y), arity=2),
    Function("le", np.less_equal, iv.at_most, lambda m, x, y: m.flag(x <= y), arity=2),
    Function("gt", np.greater, lambda x, y: iv.less(y, x), arity=2),
    Function("ge", np.greater_equal, lambda x, y: iv.at_most(y, x), arity=2),
    Function("eq", np.equal, iv.equal, lambda m, x, y: m.flag(m.Eq(x, y)), arity=2),
    Function("ne", np.not_equal, lambda x, y: iv.complement(iv.equal(x, y)), arity=2),
    Function("and", kernels.both, iv.both, arity=None),
    Function("or", kernels.either, iv.either, arity=None),
    Function("not", np.logical_not, iv.complement, lambda m, x: 1 - x),
    Function("where", np.where, iv.choose, _named("where"), arity=3),
    # chance(u, p) is u < p, for a uniform u and a p that is known to be a probability.
    Function("chance", np.less, lambda u, p: iv.ALWAYS if p[0] >= 1 else iv.less(u, p), arity=2),
    Function("pick", kernels.pick, iv.pick, arity=None),
    Function("bucket", kernels.bucket, lambda u, *cuts: (0.0, float(len(cuts))), arity=None),
]

_FOR_USERS = [
    _monotone("exp", np.exp, _named("exp"), "e to the power x.", may_overflow=True, inverse="log"),
    _monotone("log", np.log, _named("log"), "The natural logarithm.", on=iv.POSITIVE, domain=POSITIVE, inverse="exp"),
    _monotone(
        "log1p", np.log1p, _named("log1p"), "log(1 + x).", on=(-1, iv.INF), domain=ABOVE_MINUS_ONE, inverse="expm1"
    ),
    _monotone("expm1", np.expm1, _named("expm1"), "exp(x) - 1.", may_overflow=True, inverse="log1p"),
    _monotone("sqrt", np.sqrt, _named("sqrt"), "The square root.", on=iv.POSITIVE, domain=NOT_NEGATIVE),
    Function("abs", np.abs, iv.absolute, lambda m, x: abs(x), "The absolute value."),
    _monotone("sign", np.sign, _named("sign"), "-1, 0 or 1."),
    Function("sin", np.sin, iv.sine, _named("sin"), "The sine, of radians."),
    Function("cos", np.cos, iv.cosine, _named("cos"), "The cosine, of radians."),
    Function("tan", np.tan, iv.tangent, _named("tan"), "The tangent, of radians."),
    _monotone("sinh", np.sinh, _named("sinh"), "The hyperbolic sine.", may_overflow=True),
    Function(
        "cosh", np.cosh, lambda x: rising(np.cosh)(iv.absolute(x)), _named("cosh"), "The hyperbolic cosine.",
        may_overflow=True,
    ),
    _monotone("tanh", np.tanh, _named("tanh"), "The hyperbolic tangent."),
    _monotone("sigmoid", kernels.sigmoid, lambda m, x: 1 / (1 + m.exp(-x)), "1/(1 + exp(-x)).", inverse="logit"),
    _monotone(
        "logit", kernels.logit, lambda m, p: m.log(p / (1 - p)), "log(x/(1 - x)).",
        on=iv.UNIT, domain=STRICT_PROBABILITY, inverse="sigmoid",
    ),
    _monotone("Phi", special.ndtr, _named("Phi"), "The standard normal distribution function.", inverse="probit"),
    Function("min", kernels.minimum, rising(lambda *x: min(x)), _named("Min"), "The least of its arguments.", None),
    Function("max", kernels.maximum, rising(lambda *x: max(x)), _named("Max"), "The greatest of its arguments.", None),
    Function(
        "clip", np.clip, rising(lambda x, low, high: min(max(x, low), high)), None,
        "clip(x, low, high) is x, held between low and high.", 3,
    ),
    _monotone("floor", np.floor, _named("floor"), "Rounds down."),
    _monotone("ceil", np.ceil, _named("ceiling"), "Rounds up."),
    _monotone("round", np.rint, _named("round"), "Rounds to the nearest whole number, and a half to the even one."),
]  # fmt: skip

# These arise in distribution functions and closed forms.
_SPECIAL = [
    _monotone("probit", special.ndtri, _named("probit"), on=iv.UNIT, inverse="Phi"),
    Function("euler", lambda: np.euler_gamma, within((0.57, 0.58)), lambda m: +m.EulerGamma, arity=0),
    # A clip of a value that passes the bounds by rounding alone.
    Function("confine", np.clip, rising(lambda x, low, high: min(max(x, low), high)), arity=3),
    Function("phi", kernels.normal_density, within((0.0, 0.4)), _named("phi")),
    Function("lgamma", special.gammaln, within(iv.ANYTHING), _named("loggamma")),
    Function("rising", special.poch, within(iv.POSITIVE), lambda m, x, k: m.gamma(x + k) / m.gamma(x), arity=2),
    Function("gamma_below", incomplete.gamma_below, within(iv.UNIT), _named("gamma_below"), arity=2),
    Function("gamma_above", incomplete.gamma_above, within(iv.UNIT), _named("gamma_above"), arity=2),
    Function(
        "beta_below", incomplete.beta_below, within(iv.UNIT),
        lambda m, a, b, part, rest: m.beta_below(a, b, part / (part + rest)), arity=4,
    ),
    Function("rescued", kernels.rescued, lambda gamma, *_: iv.hull(gamma, iv.UNIT), arity=5),
    Function(
        "gamma_log_density", incomplete.gamma_log_density, within(iv.ANYTHING),
        lambda m, shape, x: (shape - 1) * m.log(x) - x - m.loggamma(shape), arity=2,
    ),
    Function(
        "beta_log_density", incomplete.beta_log_density, within(iv.ANYTHING),
        lambda m, a, b, x: (
            (a - 1) * m.log(x) + (b - 1) * m.log1p(-x) + m.loggamma(a + b) - m.loggamma(a) - m.loggamma(b)
        ),
        arity=3,
    ),
    Function(
        "log_normal_mass", kernels.log_normal_mass, within((-iv.INF, 0.0)),
        lambda m, low, high: m.log(m.Phi(high) - m.Phi(low)), arity=2,
    ),
    Function(
        "truncnormal_below", kernels.truncnormal_below, within(iv.UNIT),
        lambda m, x, low, high: (m.Phi(x) - m.Phi(low)) / (m.Phi(high) - m.Phi(low)), arity=3,
    ),
]  # fmt: skip

FUNCTIONS = {function.name: function for function in _OPERATORS + _FOR_USERS + _SPECIAL}
USER_FUNCTIONS = {function.name: function for function in _FOR_USERS}
