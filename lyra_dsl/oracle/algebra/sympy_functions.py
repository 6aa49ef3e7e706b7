"""The functions of a formula that sympy lacks, or has in a form that doesn't suit.

Each can be differentiated, evaluated by `N` and `lambdify`, typeset and pickled, and `doit` writes it in sympy's own
functions. None does algebra as it is built, as `Piecewise`, `Max` and powers of fractions do, at a cost with no bound.
Arguments are taken to be real, and a step has the slope zero.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import mpmath
import numpy as np
import sympy
from sympy import S
from sympy.printing.precedence import PRECEDENCE

from lyra_dsl.library import FUNCTIONS

Expr = Any  # sympy has no types
_SPARE_BITS = 30


class Defined(sympy.Function):  # type: ignore[misc]
    """`word` is its name in a formula, and `text` and `tex` are templates for those that aren't written as calls."""

    word: ClassVar[str]
    text: ClassVar[str] = ""
    tex: ClassVar[str] = ""

    def definition(self, *args: Expr) -> Expr:
        """The same in sympy's own functions, where it has them."""
        return self.func(*args)

    def slopes(self, *args: Expr) -> tuple[Expr, ...]:
        """The derivative in each argument."""
        return (S.Zero,) * len(args)

    def at(self, *numbers: Expr) -> Expr:
        """The value at floats, to mpmath's current precision."""
        return self.definition(*numbers).evalf(mpmath.mp.dps)

    @classmethod
    def on_arrays(cls, *arrays: Any) -> Any:
        return FUNCTIONS[cls.word].numpy(*arrays)

    @classmethod
    def _imp_(cls, *args: Any) -> Any:
        """What `lambdify` calls."""
        return np.asarray(cls.on_arrays(*[np.asarray(arg, float) for arg in args]), float)[()]

    def fdiff(self, argindex: int = 1) -> Expr:
        return self.slopes(*self.args)[argindex - 1]

    def _eval_derivative(self, symbol: Expr) -> Expr:
        moves = [arg.diff(symbol) for arg in self.args]
        return sympy.Add(*[_times(slope, move) for slope, move in zip(self.slopes(*self.args), moves, strict=True)])

    def doit(self, **hints: Any) -> Expr:
        return self.definition(*[arg.doit(**hints) for arg in self.args])

    def _eval_evalf(self, prec: int) -> Expr:
        if not self.is_number:
            return None
        with mpmath.workprec(prec + _SPARE_BITS):
            numbers = [arg.evalf(mpmath.mp.dps) for arg in self.args]
            value = self.at(*numbers) if all(number.is_Number for number in numbers) else S.NaN
        return sympy.Float(value, precision=prec) if value.is_Float else value

    def _eval_is_extended_real(self) -> bool | None:
        return all(arg.is_extended_real for arg in self.args) or None

    def _sympystr(self, printer: Any) -> str:
        args = [printer._print(arg) for arg in self.args]
        return self.text.format(*args) if self.text else f"{self.word}({', '.join(args)})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        args = [printer._print(arg) for arg in self.args]
        name = self.word.replace("_", r"\_")
        written = self.tex % tuple(args) if self.tex else rf"\operatorname{{{name}}}\left({', '.join(args)}\right)"
        return written if exp is None else rf"\left({written}\right)^{{{exp}}}"


def _times(slope: Expr, move: Expr) -> Expr:
    """Where an argument is clipped it doesn't move, and the slope there may be infinite."""
    if isinstance(move, Where):
        flag, *branches = move.args
        return Where(flag, *[_times(slope, branch) for branch in branches])
    return S.Zero if move is S.Zero else slope * move


def _sign_of_gap(left: Expr, right: Expr) -> int | None:
    """None unless both are real numbers."""
    if not (left.is_number and right.is_number) or S.NaN in (left, right):
        return None
    gap = S.Zero if left == right else (left - right).evalf()
    if not gap.is_Number or gap is S.NaN:
        return None
    has_no_digit = gap.is_Float and gap._prec == 1
    return 0 if has_no_digit else int(sympy.sign(gap))


class Comparison(Defined):
    """1 where it holds, and 0 elsewhere."""

    relation: ClassVar[str]
    signs: ClassVar[tuple[int, ...]]  # of left - right, where it holds

    @classmethod
    def eval(cls, left: Expr, right: Expr) -> Expr:
        sign = _sign_of_gap(left, right)
        return None if sign is None else sympy.Integer(sign in cls.signs)

    def definition(self, *args: Expr) -> Expr:
        return sympy.Piecewise((1, sympy.Rel(*args, self.relation)), (0, True))

    def condition(self, printer: Any) -> str:
        left, right = map(printer._print, self.args)
        if self.args[0].is_number:
            return f"{right} {self.relation.replace('<', '>')} {left}"
        return f"{left} {self.relation} {right}"

    def _sympystr(self, printer: Any) -> str:
        return f"({self.condition(printer)})"


class Less(Comparison):
    word, relation, signs, tex = "lt", "<", (-1,), r"\mathbf{1}\left[%s < %s\right]"


class AtMost(Comparison):
    word, relation, signs, tex = "le", "<=", (-1, 0), r"\mathbf{1}\left[%s \le %s\right]"


class Equal(Comparison):
    word, relation, signs, tex = "eq", "==", (0,), r"\mathbf{1}\left[%s = %s\right]"


class Unequal(Comparison):
    word, relation, signs, tex = "ne", "!=", (-1, 1), r"\mathbf{1}\left[%s \ne %s\right]"


class Where(Defined):
    """The branch that is not chosen needs no value."""

    word = "where"

    @classmethod
    def eval(cls, flag: Expr, then: Expr, otherwise: Expr) -> Expr:
        if flag.is_Number and flag is not S.NaN:
            return otherwise if flag.is_zero else then
        return then if then == otherwise else None

    def definition(self, *args: Expr) -> Expr:
        flag, then, otherwise = args
        return sympy.Piecewise((then, sympy.Ne(flag, 0)), (otherwise, True))

    def _eval_derivative(self, symbol: Expr) -> Expr:
        flag, then, otherwise = self.args
        return Where(flag, then.diff(symbol), otherwise.diff(symbol))

    def _sympystr(self, printer: Any) -> str:
        flag, then, otherwise = self.args
        condition = flag.condition(printer) if isinstance(flag, Comparison) else printer._print(flag)
        return f"({printer._print(then)} if {condition} else {printer._print(otherwise)})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        flag, then, otherwise = self.args
        holds = sympy.Rel(*flag.args, flag.relation) if isinstance(flag, Comparison) else sympy.Ne(flag, 0)
        cases = printer._print(sympy.Piecewise((then, holds), (otherwise, True), evaluate=False))
        return rf"\left({cases}\right)" + ("" if exp is None else f"^{{{exp}}}")


class Minimum(Defined):
    word, tex = "min", r"\min\left(%s, %s\right)"

    @classmethod
    def eval(cls, x: Expr, y: Expr) -> Expr:
        return _chosen(Less(x, y), x, y)

    def definition(self, *args: Expr) -> Expr:
        return sympy.Min(*args)

    def _eval_derivative(self, symbol: Expr) -> Expr:
        return Where(Less(*self.args), *self.args).diff(symbol)


class Maximum(Defined):
    word, tex = "max", r"\max\left(%s, %s\right)"

    @classmethod
    def eval(cls, x: Expr, y: Expr) -> Expr:
        return _chosen(Less(y, x), x, y)

    def definition(self, *args: Expr) -> Expr:
        return sympy.Max(*args)

    def _eval_derivative(self, symbol: Expr) -> Expr:
        return Where(Less(*reversed(self.args)), *self.args).diff(symbol)


class Absolute(Defined):
    word, tex = "abs", r"\left|%s\right|"

    @classmethod
    def eval(cls, x: Expr) -> Expr:
        return _chosen(Less(x, 0), -x, x)

    def definition(self, *args: Expr) -> Expr:
        return sympy.Abs(*args)

    def slopes(self, *args: Expr) -> tuple[Expr, ...]:
        return (Less(0, *args) - Less(*args, 0),)

    def _eval_power(self, exponent: Expr) -> Expr:
        return self.args[0] ** exponent if exponent.is_even else None


def _chosen(flag: Expr, then: Expr, otherwise: Expr) -> Expr:
    return Where(flag, then, otherwise) if flag.is_Number else None


class Rounding(Defined):
    own: ClassVar[Callable[[Expr], Expr]]

    @classmethod
    def eval(cls, x: Expr) -> Expr:
        return cls.own(x) if x.is_number else None

    def definition(self, *args: Expr) -> Expr:
        return type(self).own(*args)


class Floor(Rounding):
    word, own, tex = "floor", sympy.floor, r"\left\lfloor %s\right\rfloor"


class Ceiling(Rounding):
    word, own, tex = "ceil", sympy.ceiling, r"\left\lceil %s\right\rceil"


def _half_to_even(x: Expr) -> Expr:
    return sympy.floor((2 * x + 1) / 4) + sympy.ceiling((2 * x - 1) / 4)


class Round(Rounding):
    word, own = "round", _half_to_even


class Remainder(Defined):
    word, tex = "mod", r"\left(\left(%s\right) \bmod \left(%s\right)\right)"

    @classmethod
    def eval(cls, x: Expr, y: Expr) -> Expr:
        return x - y * Floor(x / y) if x.is_number and y.is_number else None

    def definition(self, *args: Expr) -> Expr:
        return sympy.Mod(*args)

    def slopes(self, *args: Expr) -> tuple[Expr, ...]:
        return S.One, -Floor(args[0] / args[1])

    def _sympystr(self, printer: Any) -> str:
        x, y = (printer.parenthesize(arg, PRECEDENCE["Mul"]) for arg in self.args)
        return f"({x} % {y})"


class Power(Defined):
    """A number to a numeric power. sympy would write 1.06**0.22 as a product of powers of primes."""

    word, precedence = "pow", PRECEDENCE["Pow"]

    def at(self, *numbers: Expr) -> Expr:
        return sympy.Pow(*numbers)

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        """It is written before the symbols of a product, as other numbers are."""
        return 1, 1, cls.__name__

    def _eval_power(self, exponent: Expr) -> Expr:
        base, own = self.args
        return Power(base, own * exponent) if base.is_positive and exponent.is_Rational else None

    def _sympystr(self, printer: Any) -> str:
        return str(printer._print(sympy.Pow(*self.args, evaluate=False)))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        base, exponent = map(printer._print, self.args)
        written = rf"\left({base}\right)^{{{exponent}}}"
        return written if exp is None else rf"\left({written}\right)^{{{exp}}}"


class LogGamma(Defined):
    """Of a large number, where sympy would work out the factorial."""

    word, tex = "lgamma", r"\log\Gamma\left(%s\right)"

    def at(self, *numbers: Expr) -> Expr:
        return sympy.loggamma(*numbers)


class SignedInfinity(Defined):
    """Infinity times its argument, as a bound that is missing is after scaling. It doesn't move with the argument."""

    word, text, tex = "infinity", "inf*sign({})", r"\infty \operatorname{sign}\left(%s\right)"
    precedence = PRECEDENCE["Mul"]

    @classmethod
    def eval(cls, x: Expr) -> Expr:
        sign = _sign_of_gap(x, S.Zero)
        return None if sign is None else (S.Zero, S.Infinity, -S.Infinity)[sign]

    @classmethod
    def on_arrays(cls, *arrays: Any) -> Any:
        return FUNCTIONS["mul"].numpy(np.inf, *arrays)

    def definition(self, *args: Expr) -> Expr:
        return S.Infinity * args[0]


class Hyperbolic(Defined):
    """To learn whether one of its own is real, sympy multiplies out the argument."""

    def definition(self, *args: Expr) -> Expr:
        return getattr(sympy, self.word)(*args)


class Sinh(Hyperbolic):
    word = "sinh"

    def slopes(self, *args: Expr) -> tuple[Expr, ...]:
        return (Cosh(*args),)


class Cosh(Hyperbolic):
    word = "cosh"

    def slopes(self, *args: Expr) -> tuple[Expr, ...]:
        return (Sinh(*args),)


class Tanh(Hyperbolic):
    word = "tanh"

    def slopes(self, *args: Expr) -> tuple[Expr, ...]:
        return (Cosh(*args) ** -2,)


def power(base: Expr, exponent: Expr) -> Expr:
    """`base**exponent`, without sympy's factoring a number or working out a vast one."""
    if not exponent.is_Rational:
        return base**exponent
    number, rest = base.as_independent(*base.free_symbols, as_Add=False) if base.free_symbols else (base, S.One)
    if number.is_negative and rest is not S.One:
        number, rest = -number, -rest
    is_small_root = exponent.q == 2 and number.is_Integer and number < 1000
    is_plain = abs(exponent) <= 8 and (exponent.is_Integer or is_small_root)
    if is_plain or number in (0, 1) or number.is_Float or not number.has(sympy.Rational):
        return base**exponent
    return Power(number, exponent) * rest**exponent


def is_large(x: Expr) -> bool:
    """Whether sympy might work out a long factorial for its gamma function."""
    return bool(x.is_Rational and abs(x) > 20)


def log_gamma(x: Expr) -> Expr:
    return LogGamma(x) if is_large(x) else sympy.loggamma(x)


def gamma(x: Expr) -> Expr:
    return sympy.exp(LogGamma(x)) if is_large(x) else sympy.gamma(x)
