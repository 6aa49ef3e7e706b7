"""Awkward questions whose answers mathematics gives."""

from collections.abc import Iterator
from math import erfc, exp, gamma, log, pi, sqrt
from random import Random
from typing import NamedTuple

import numpy as np
from scipy import special, stats
from scipy.integrate import quad

import lyra_dsl


class Known(NamedTuple):
    name: str
    equations: str  # separated by semicolons
    question: str
    answer: float
    head: str = ""
    method: str | None = None
    budgets: float = 1  # times what the others get

    def world(self) -> lyra_dsl.World:
        lines = "".join(f"  {equation.strip()}\n" for equation in self.equations.split(";"))
        return lyra_dsl.loads(f"{self.head}\noutcomes:\n{lines}")


def _above(z: float) -> float:
    return erfc(z / sqrt(2)) / 2


def _density(z: float) -> float:
    return exp(-z * z / 2) / sqrt(2 * pi)


_NORMALS = "x: Normal(0, 1); w: Normal(0, 1); v: Normal(0, 1)"
_UNIFORMS = "x: Uniform(0, 1); w: Uniform(0, 1)"
_SIX = "z[1..6]: Normal(0, 1); q: sum(z[k]^2 for k in 1..6)"
_CHAIN = "z[1..12]: MVNormal(0, ar1(0.5, 12))"
_STEPPED = f"{_NORMALS}; t: 0; y: Phi(w/100 + (x > 0.7) + t)"
_RISK_DIFFERENCE = 0.5 - _above(1 / sqrt(3))
_TAIL_OF_TOP = quad(lambda t: t * _density(2 * t), 0, 1)[0] / quad(lambda t: t * _above(2 * t), 0, 1)[0]
_GROUPS = "n: 20\nlevels: {g: n, i: {within: [g], size: 50}}"
_LARGEST = "top per g: max(x, by=g)"
_PAIRS = "n: 20\nlevels: {g: n, i: {within: [g], size: 2}}"
_UNEVEN = "n: 20\nlevels: {g: n, i: {within: [g], size: count}}"
_RANKED = "u per g: Normal(0, 1); top per g: sum(x*(rank(x, by=g) == 2), by=g)"


def _sampled(name: str, equations: str, question: str, answer: float) -> Known:
    return Known(f"Sobol': {name}", equations, question, answer, method="monte_carlo")


def _reduced(name: str, equations: str, question: str, answer: float, head: str = _PAIRS) -> Known:
    """With enough work for the runs that follow the plain ones. The larger of two uniforms has the mean 2/3."""
    return Known(f"reduced: {name}", f"x per i: Uniform(0, 1); {equations}", question, answer, head, budgets=30)


def _stepped_mean(t: float) -> float:
    return _above(0.7) * _above(-(t + 1) / sqrt(1.0001)) + _above(-0.7) * _above(-t / sqrt(1.0001))


def _history(name: str, early: float, bar: int, late: float, least: int) -> Known:
    """Whether a count of steps reaches `least`. Their chance changes once the count is at the bar."""
    chances, steps = np.eye(51)[0], np.where(np.arange(51) < bar, early, late)
    for _ in range(50):
        chances = chances * (1 - steps) + np.roll(chances * steps, 1)
    walk = f"s per g, t: lag(s + up, default=0); up per g, t: Bernoulli({early} if s < {bar} else {late})"
    question, head = f"P[max(s + up, by=g) >= {least}]", "n: 20\nlevels: {g: n, t: {size: 50, ordered: true}}"
    return Known(f"reduced: ranked, {name}", walk, question, chances[least:].sum(), head, budgets=100)


def _largest_of_more(rate: float) -> float:
    """Of 1 + Poisson(rate) uniforms."""
    return 1 - (rate - 1 + exp(-rate)) / rate**2


def _pareto_maximum(shape: float, count: int) -> float:
    return count * special.beta(count, 1 - 1 / shape)


SIMULATED = [
    _sampled("smooth, 1 dimension", _NORMALS, "E[Phi(x + 1)]", 1 - _above(1 / sqrt(2))),
    _sampled("a jump, 1 dimension", _NORMALS, "P[x > 0.7]", _above(0.7)),
    _sampled("a kink, 3 dimensions", _NORMALS, "E[max(x + w + v, 0)]", sqrt(3) * _density(0)),
    _sampled("a ball, 6 dimensions", _SIX, "P[q < 4]", stats.chi2.cdf(4, 6)),
    _sampled("a product, 20 dimensions", "u[1..20]: Uniform(0, 1)", "E[exp(sum(u)/4)]", (4 * (exp(0.25) - 1)) ** 20),
    _sampled("a ratio", _NORMALS, "E[x | x + w > 1]", _density(1 / sqrt(2)) / _above(1 / sqrt(2)) / sqrt(2)),
    _sampled("a variance", _SIX, "Var[q]", 12),
    _sampled("a far tail", _SIX, "P[q > 27]", stats.chi2.sf(27, 6)),
    _sampled("a rare condition", _SIX, "E[q | q > 17]", 6 * stats.chi2.sf(17, 8) / stats.chi2.sf(17, 6)),
    _sampled("a needle", _NORMALS, "P[(x - 0.3)^2 + w^2 < 0.01^2]", stats.ncx2.cdf(1e-4, 2, 0.09)),
    _sampled("a rare prize", _NORMALS, "E[x + 1e7*(w + v > 7.5)]", 1e7 * _above(7.5 / sqrt(2))),
    _sampled("log-normal, sdlog 2", _NORMALS, "E[exp(sqrt(2)*(x + w))]", exp(2)),
    _sampled("log-normal, sdlog 3", _NORMALS, "E[exp(sqrt(3)*(x + w + v))]", exp(4.5)),
    _sampled("Pareto 2.5", "y: Pareto(2.5, 1)", "E[y]", 2.5 / 1.5),
    _sampled("Pareto 1.7", "y: Pareto(1.7, 1); b: Uniform(0, 2)", "E[y*b]", 1.7 / 0.7),
    _sampled("badly scaled", "x: Normal(1e9, 1e-2); w: Normal(0, 1e-9)", "E[abs(x - 1e9 + 1e7*w)]", 0.02 / sqrt(pi)),
    _sampled("twins' coins", f"{_NORMALS}; t: 0; y: Bernoulli(Phi(x + w + t))", "E[y(t=1) - y]", _RISK_DIFFERENCE),
    _sampled("a rare coin", f"{_NORMALS}; y: Bernoulli(Phi(x + w - 6))", "E[y]", _above(6 / sqrt(3))),
    _sampled("twins' jumps", _STEPPED, "E[y(t=0.1)] - E[y]", _stepped_mean(0.1) - _stepped_mean(0)),
    _sampled("waves, 12 dimensions", _CHAIN, "E[sum(cos(z[k] + z[k + 1]) for k in 1..11)]", 11 * exp(-1.5)),
    Known("replay: a maximum", f"x per i: Uniform(0, 1); {_LARGEST}", "E[top]", 50 / 51, _GROUPS),
    Known(
        "replay: a rare event",
        f"x per i: Normal(0, 1); {_LARGEST}",
        "P[top > 4.3]",
        1 - (1 - _above(4.3)) ** 50,
        _GROUPS,
    ),
    Known("replay: a condition", "x: Uniform(0, 1); r: rank(x, by=all)", "E[x | r == 3]", 3 / 101, "n: 100"),
    Known("replay: a spread", "x: Normal(0, 1)", "E[sd(x, by=all)]", sqrt(2 / 49) * gamma(25) / gamma(24.5), "n: 50"),
    Known("replay: Pareto 3", f"x per i: Pareto(3, 1); {_LARGEST}", "E[top]", _pareto_maximum(3, 50), _GROUPS),
    Known("replay: Pareto 1.8", f"x per i: Pareto(1.8, 1); {_LARGEST}", "E[top]", _pareto_maximum(1.8, 50), _GROUPS),
    Known("replay: a quantile", f"x per i: Uniform(0, 1); {_LARGEST}", "Quantile[top, 0.1]", 0.1 ** (1 / 50), _GROUPS),
    _reduced("smooth", _RANKED, "E[top*Phi(u + 1) - 0.5]", 2 / 3 * _above(-1 / sqrt(2)) - 0.5),
    _reduced("a jump", _RANKED, "E[(u > 2.3) + top/1000]", _above(2.3) + 2 / 3000),
    _reduced("a rare jump", _RANKED, "E[(u > 3.72) + top/1e5]", _above(3.72) + 2 / 3e5),
    _reduced("a heavy tail", _RANKED, "E[top*sinh(2*abs(u))]", 2 / 3 * exp(2) * (1 - 2 * _above(2))),
    _reduced("a log-normal", _RANKED, "E[top*exp(1.5*u)]", 2 / 3 * exp(1.125)),
    _reduced("a rare coin", f"{_RANKED}; y per g: Bernoulli(top*Phi(u - 4.5))", "E[y]", 2 / 3 * _above(4.5 / sqrt(2))),
    _reduced("a ratio", _RANKED, "E[u | u > 2*top]", _TAIL_OF_TOP),
    _reduced("uneven groups", f"count per g: 1 + Poisson(2); {_LARGEST}", "E[top - 0.7]", 0.05 - exp(-2) / 4, _UNEVEN),
    _reduced("all rows interact", "r: rank(x, by=all)", "E[x*(r > 30) - 0.2]", sum(range(31, 41)) / 1640 - 0.2),
    _reduced("ranked, a jump", _RANKED, "E[(Phi(u) < top) - 0.65]", 2 / 3 - 0.65),
    _reduced("ranked, a rare jump", _RANKED, "P[Phi(u) + top > 1.97]", 0.03**2 - 0.03**3 / 3),
    _reduced("ranked, a pole", f"{_RANKED}; v per g: Normal(0, 1)", "E[(top/(u - v) > 0) - 0.49]", 0.01),
    _reduced(
        "ranked, twins' sizes",
        f"more: 0; count per g: 1 + Poisson(2 + more); {_LARGEST}",
        "E[top(more=0.1) - top]",
        _largest_of_more(2.1) - _largest_of_more(2),
        _UNEVEN,
    ),
    _history("a history", 0.6, 9, 0.2, 17),
    _history("a history that seldom turns", 0.1, 9, 0.5, 16),
]


def integrals(random: Random) -> Iterator[Known]:
    """One of each family, at a random place and scale."""
    yield from _needles(random)
    far, shape, scale = (round(random.uniform(*ends), 2) for ends in ((3, 30), (1.1, 4), (-9, 9)))
    size, count = float(f"{10**scale:.3g}"), random.randrange(2, 300)
    # No rule sees through `sinh`, so these are integrated numerically.
    yield Known("a far tail", _NORMALS, f"P[sinh(x) > sinh({far})]", _above(far))
    yield Known("a rare condition", _NORMALS, f"E[x | sinh(x) > sinh({far})]", _density(far) / _above(far))
    yield Known("a far peak", _NORMALS, f"E[cosh({far}*x)]", exp(far**2 / 2))
    yield Known("a wave", _NORMALS, f"E[cos({count}*x)^2]", (1 + exp(-2 * count**2)) / 2)
    student = 2 * sqrt(shape) * gamma((shape + 1) / 2) / (sqrt(pi) * (shape - 1) * gamma(shape / 2))
    yield Known("a heavy tail", f"y: StudentT({shape})", "E[abs(y)]", student)
    yield Known("badly scaled", f"y: Gamma({shape}, scale={size})", "E[log(y)]", special.digamma(shape) + log(size))
    yield Known("an extreme shape", f"y: Gamma({size + 0.2}, rate=1)", "E[log(y)]", special.digamma(size + 0.2))
    upper = special.beta(2, shape - 1) / special.beta(2, shape)
    yield Known("a pole at an end", f"y: Beta(2, {shape})", "E[1/(1 - y)]", upper)
    yield Known("a long count", f"k: Poisson({count})", "E[1/(1 + k)]", -special.expm1(-count) / count)
    yield Known("a corner", _UNIFORMS, f"P[sinh(x*w) < sinh(1/{count})]", (1 + log(count)) / count)


def _needles(random: Random) -> Iterator[Known]:
    a, b = round(random.uniform(-2, 2), 3), round(random.uniform(-2, 2), 3)
    width = float(f"{10 ** random.uniform(-4, -1):.2g}")
    peak = width / sqrt(1 + width**2) * exp(-a * a / 2 / (1 + width**2))
    yield Known("a smooth needle", _NORMALS, f"E[exp(-((x - {a})/{width})^2/2)]", peak)
    lorentz = 0.5 + pi * width * special.voigt_profile(a, 1, width)
    yield Known("a needle on a slope", _NORMALS, f"E[sigmoid(x) + 1/(1 + ((x - {a})/{width})^2)]", lorentz)
    turned = f"(0.6*x + 0.8*w - {a})^2 + (0.8*x - 0.6*w - {b})^2"
    yield Known("a disc", _NORMALS, f"P[{turned} < {width}^2]", stats.ncx2.cdf(width**2, 2, a * a + b * b))
    yield Known("a ball", _NORMALS, f"P[{turned} + v^2 < {width}^2]", stats.ncx2.cdf(width**2, 3, a * a + b * b))
    along, across, width = f"(x + w - {1 + a / 10:.4f})", f"(x - w - {b / 10:.4f})", width / 2
    yield Known("a slanted square", _UNIFORMS, f"P[abs{along} < {width} and abs{across} < {width}]", 2 * width**2)
    spike = f"exp(-({along}^2 + 9*{across}^2)/{width}^2)/{width}^2"
    yield Known("a slanted spike", _UNIFORMS, f"E[sqrt(x + w) + {spike}]", (16 * sqrt(2) - 8) / 15 + pi / 6)
    triangle = f"{along} > 0 and {across} > 0 and {along} + 2*{across} < {width}"
    yield Known("a triangle", _UNIFORMS, f"P[{triangle}]", width**2 / 8)
    yield Known("a pyramid", _UNIFORMS, f"E[max(0, 1 - (abs{along} + abs{across})/{width})]", width**2 / 3)
