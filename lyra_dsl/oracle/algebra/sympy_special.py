"""The links and distribution functions of a formula, as `sympy_functions.Defined` functions."""

import math
from abc import abstractmethod
from typing import Any

import mpmath
import numpy as np
import sympy
from sympy import S

from lyra_dsl.oracle.algebra.precise_special import SPECIAL
from lyra_dsl.oracle.algebra.sympy_functions import Defined, Expr, log_gamma


class Sigmoid(Defined):
    word = "sigmoid"

    def definition(self, *args: Expr) -> Expr:
        return 1 / (1 + sympy.exp(-args[0]))

    def slopes(self, *args: Expr) -> tuple[Expr, ...]:
        return (self * Sigmoid(-args[0]),)


class Logit(Defined):
    word = "logit"

    def definition(self, *args: Expr) -> Expr:
        return sympy.log(args[0] / (1 - args[0]))

    def slopes(self, *args: Expr) -> tuple[Expr, ...]:
        return (1 / (args[0] * (1 - args[0])),)


def normal_density(x: Expr) -> Expr:
    return sympy.exp(-(x**2) / 2) / sympy.sqrt(2 * sympy.pi)


class Phi(Defined):
    word, tex = "Phi", r"\Phi\left(%s\right)"

    @classmethod
    def eval(cls, x: Expr) -> Expr:
        return {S.NegativeInfinity: S.Zero, S.Zero: S.Half, S.Infinity: S.One}.get(x)

    def definition(self, *args: Expr) -> Expr:
        return (1 + sympy.erf(args[0] / sympy.sqrt(2))) / 2

    def slopes(self, *args: Expr) -> tuple[Expr, ...]:
        return (normal_density(*args),)

    def at(self, *numbers: Expr) -> Expr:
        return sympy.Float(mpmath.ncdf(*numbers), mpmath.mp.dps)


class Special(Defined):
    """It is evaluated as a truth is: by `precise_special`, and in floats at the ends of its domain."""

    def at(self, *numbers: Expr) -> Expr:
        value = self.precisely(*[mpmath.mpf(number) for number in numbers])
        if value is None:
            with np.errstate(all="ignore"):
                value = float(self._imp_(*numbers))
        return S.NaN if math.isnan(value) else sympy.Float(value, mpmath.mp.dps)

    def precisely(self, *numbers: Any) -> Any:
        return SPECIAL[self.word](mpmath.mp, *numbers)


class Probit(Special):
    word, tex = "probit", r"\Phi^{-1}\left(%s\right)"

    @classmethod
    def eval(cls, p: Expr) -> Expr:
        return S.Zero if p is S.Half else None

    def definition(self, *args: Expr) -> Expr:
        return sympy.sqrt(2) * sympy.erfinv(2 * args[0] - 1)

    def slopes(self, *args: Expr) -> tuple[Expr, ...]:
        return (1 / normal_density(self),)


class Incomplete(Special):
    """The integral of a density between two `ends`. Its last argument is the point, and the others are shapes."""

    @abstractmethod
    def density(self, *args: Expr) -> Expr: ...

    def ends(self, x: Expr) -> tuple[Expr, Expr]:
        return S.Zero, x

    def slopes(self, *args: Expr) -> tuple[Expr, ...]:
        *shapes, x = args
        t, free = sympy.Dummy("t"), [sympy.Dummy() for _ in shapes]
        density, given = self.density(*free, t), dict(zip(free, shapes, strict=True))
        in_shapes = [sympy.Integral(density.diff(shape).xreplace(given), (t, *self.ends(x))) for shape in free]
        low, high = self.ends(t)
        return *in_shapes, (high.diff(t) - low.diff(t)) * self.density(*args)


class IncompleteGamma(Incomplete):
    def density(self, *args: Expr) -> Expr:
        shape, x = args
        return sympy.exp((shape - 1) * sympy.log(x) - x - log_gamma(shape))


class GammaBelow(IncompleteGamma):
    word, tex = "gamma_below", r"P\left(%s, %s\right)"

    def definition(self, *args: Expr) -> Expr:
        return sympy.lowergamma(*args) / sympy.gamma(args[0])


class GammaAbove(IncompleteGamma):
    word, tex = "gamma_above", r"Q\left(%s, %s\right)"

    def definition(self, *args: Expr) -> Expr:
        return sympy.uppergamma(*args) / sympy.gamma(args[0])

    def ends(self, x: Expr) -> tuple[Expr, Expr]:
        return x, S.Infinity


class BetaBelow(Incomplete):
    word, tex = "beta_below", r"I\left(%s, %s; %s\right)"

    def definition(self, *args: Expr) -> Expr:
        a, b, x = args
        return sympy.betainc_regularized(a, b, 0, x)

    def density(self, *args: Expr) -> Expr:
        a, b, x = args
        log_area = log_gamma(a) + log_gamma(b) - log_gamma(a + b)
        return sympy.exp((a - 1) * sympy.log(x) + (b - 1) * sympy.log(1 - x) - log_area)

    def precisely(self, *numbers: Any) -> Any:
        return super().precisely(*numbers, 1 - numbers[-1])

    @classmethod
    def on_arrays(cls, *arrays: Any) -> Any:
        return super().on_arrays(*arrays, 1 - arrays[-1])
