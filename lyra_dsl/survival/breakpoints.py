"""The times at which a function of time jumps, kinks or peaks, as read from its operations.

Adaptive quadrature can step over a narrow bump or a short window without noticing, so panels are made to end at these
times. Each is where some expression crosses a level. Where `t` can be isolated in that expression, the time has a
formula. Otherwise the expression becomes a signal, which is scanned while integrating. A needless breakpoint costs only
time.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations
from typing import Protocol, runtime_checkable

from lyra_dsl import ir
from lyra_dsl import library as lib
from lyra_dsl.analysis.derivatives import NoDerivativeError, derivative
from lyra_dsl.ir import ONE, OPERATIONS, ZERO, Bound, Const, Node
from lyra_dsl.ir.folding import minus, over, plus, times
from lyra_dsl.ir.walk import postorder
from lyra_dsl.survival.symbolic import INFINITY, linear_form, moving, substituted

_MOST_ROOTS = 16
_LARGEST_MOVE, _OUT_OF_RANGE = 150, 750  # of an exponent in one panel, and beyond which `exp` is 0 or infinite
_GENTLE_MOVE = 4  # a peak whose exponent is this little above that at a panel's start is noticed there
_NEAR_ZERO = 1e-12
_CENTRED = (lib.Sigmoid, lib.Tanh, lib.NormalCdf, lib.NormalDensity, lib.Cosh)  # they change fastest around 0


@runtime_checkable
class _HasKinks(Protocol):
    def kinks(self) -> Iterator[tuple[Node, Node]]:
        """Pairs of values. The operation may have a kink where the two cross."""


class Breakpoints:
    """`times` may depend on `t`: those of a rounding or a wave are the ones next to `t`.

    Only the operations where `counts` holds are read.
    """

    def __init__(self, body: Node, t: Bound, counts: Callable[[Node], bool] = lambda _: True) -> None:
        self._t, self._inside = t, moving(body, t)
        self.times: dict[Node, None] = {}
        self.signals: dict[Node, None] = {}
        self.slopes: dict[Node, None] = {}  # of the exponents whose peaks have no formula
        for node in filter(counts, self._inside):
            self._read(node)

    @property
    def next_time(self) -> Node | None:
        """The first of the `times` after `t`."""
        later = [ir.Where(ir.Gt(time, self._t), time, INFINITY) for time in self.times if time is not ZERO]
        later += [ir.Where(ir.Lt(self._t, 0), 0, INFINITY)] if later and ZERO in self.times else []
        return ir.Min(*later) if len(later) > 1 else later[0] if later else None

    @property
    def is_singular(self) -> bool:
        """Whether a root, a log or a divisor may be zero at time 0."""
        for node in filter(may_be_singular, self._inside):
            argument = node.args[isinstance(node, ir.Div)]
            if argument in self._inside and ZERO in (roots(argument, ZERO, self._t) or [ZERO]):
                return True
        return False

    def _read(self, node: Node) -> None:
        match node:
            case ir.Comparison() | ir.Chance() | ir.Extreme():
                for left, right in combinations(node.args, 2):
                    self._crossing(left, right)
            case ir.Clip() | ir.Confine() | ir.Bucket():
                for level in node.args[1:]:
                    self._crossing(node.args[0], level)
            case ir.Abs() | ir.Sign():
                self._crossing(node.x, ZERO)
            case ir.Rounding():
                self._whole_numbers(node.x + 0.5 if isinstance(node, ir.Round) else node.x)
            case ir.Mod():
                self._whole_numbers(node.left / node.right)
            case ir.Pow(base=base, exponent=Const(number=power)) if power % 2 == 0 and base is not self._t:
                self._crossing(base, ZERO)
            case ir.Pow(base=base) | lib.Sqrt(x=base) if base in self._inside:
                self.times |= dict.fromkeys(roots(base, ZERO, self._t) or ())
                self._waves(base)
            case lib.Exp(x=exponent) | lib.Expm1(x=exponent) | ir.Pow(exponent=exponent):
                self._peaks(exponent)
                self._steep_change(exponent)
            case ir.UnaryFunction() if isinstance(node, _CENTRED):
                self._crossing(node.x, ZERO)
            case _HasKinks():
                for left, right in node.kinks():
                    self.times |= dict.fromkeys(roots(minus(left, right), ZERO, self._t) or ())

    def _crossing(self, left: Node, right: Node) -> None:
        gap = minus(left, right)
        if gap.kind != ir.Kind.REAL or not moving(gap, self._t):
            return  # whole numbers change only at their own breakpoints
        if (found := roots(gap, ZERO, self._t)) is None:
            self._turning_points(gap)
            self.signals[_sign_as_whole_part(gap)] = None
        self.times |= dict.fromkeys(found or ())

    def _whole_numbers(self, value: Node) -> None:
        levels = [roots(value, ir.Floor(value) + step, self._t) for step in (-1, 0, 1, 2)]
        for found in levels:
            self.times |= dict.fromkeys(found or ())
        if None in levels:
            self._turning_points(value)
            self.signals[value] = None

    def _turning_points(self, value: Node) -> None:
        """Between these the value is monotone, so it can't cross a level and come back unseen."""
        if slope := self._slope_that_turns(value):
            if (found := roots(slope, ZERO, self._t)) is None:
                self.signals[_sign_as_whole_part(slope)] = None
            self.times |= dict.fromkeys(found or ())

    def _peaks(self, exponent: Node) -> None:
        """Its turning points, but for gentle ones, which a panel's nodes notice."""
        if slope := self._slope_that_turns(exponent):
            if (found := roots(slope, ZERO, self._t)) is None:
                self.slopes[slope] = None
            elif len(found) == 1 and not moving(found[0], self._t):
                move = ir.Abs(substituted(exponent, self._t, {self._t: found[0]}) - exponent)
                found = [ir.Where(ir.Lt(move, _GENTLE_MOVE), INFINITY, found[0])]
            self.times |= dict.fromkeys(found or ())

    def _slope_that_turns(self, value: Node) -> Node | None:
        """None where `t` enters once, since the value then turns only at an operation with breakpoints of its own."""
        self._waves(value)
        inside = moving(value, self._t)
        if any(sum(arg in inside for arg in node.args) > 1 for node in inside):
            with suppress(NoDerivativeError):
                return derivative(value, self._t)
        return None

    def _steep_change(self, exponent: Node) -> None:
        """Keeps a panel so short that some of its nodes see a bump such as that of t^2*exp(-1000*t).

        A log in an exponent is a power of time, and a root's slope at 0 is infinite. Neither makes a bump there.
        """
        t, weights = self._t, linear_form(exponent, self._t).weights
        steep = plus(*[times(weight, atom) for atom, weight in weights.items() if not _is_log_of_line(atom, t)])
        with suppress(NoDerivativeError):
            if (slope := derivative(steep, t)) is not ZERO:
                # A line may come into range later, as in the step 1/(1 + exp(-1e4*(t - 2))).
                in_range = t - (exponent - ir.Sign(exponent) * (_OUT_OF_RANGE - _LARGEST_MOVE)) / slope
                otherwise = INFINITY if moving(slope, t) else in_range
                slope = substituted(slope, t, {t: ir.Where(ir.Lt(ir.Abs(t), _NEAR_ZERO), _NEAR_ZERO, t)})
                later = t + _LARGEST_MOVE / ir.Abs(slope)
                self.times[ir.Where(ir.Lt(ir.Abs(exponent), _OUT_OF_RANGE), later, otherwise)] = None

    def _waves(self, value: Node) -> None:
        for node in postorder([value], lambda node: node.args if node in self._inside else ()):
            if node in self._inside and isinstance(node, lib.Sin | lib.Cos):
                self._whole_numbers(node.x / math.pi + (0.5 if isinstance(node, lib.Sin) else 0))


def _sign_as_whole_part(value: Node) -> Node:
    return ir.Clip(value, -0.5, 0.5)


def may_be_singular(node: Node) -> bool:
    """Whether it is a root, a log or a quotient."""
    is_polynomial = isinstance(node, ir.Pow) and _is_natural(node.exponent)
    return isinstance(node, ir.Pow | lib.Sqrt | lib.Log | ir.Div) and not is_polynomial


def _is_log_of_line(node: Node, t: Bound) -> bool:
    return isinstance(node, lib.Log | lib.Log1p) and list(linear_form(node.x, t).weights) == [t]


def _is_natural(node: Node) -> bool:
    return isinstance(node, Const) and isinstance(node.number, int) and node.number >= 0


def roots(expression: Node, level: Node, t: Bound) -> list[Node] | None:
    """Formulas that include every time at which the expression crosses the level. None where `t` can't be isolated.

    A formula is NaN where it has no such time.
    """
    form = linear_form(expression, t)
    weights = {atom: weight for atom, weight in form.weights.items() if atom.kind == ir.Kind.REAL}
    if len(form.weights) != 1 or not weights:
        return None if weights else []
    ((atom, weight),) = weights.items()
    level = over(minus(level, form.constant), weight)
    if atom is t:
        return [level]
    if (steps := list(_undone(atom, level, moving(atom, t)))) == []:
        return None
    found: list[Node] = []
    for inner, inner_level in steps:
        if (more := roots(inner, inner_level, t)) is None or len(found) > _MOST_ROOTS:
            return None
        found += more
    return list(dict.fromkeys(found))


def _undone(atom: Node, level: Node, inside: dict[Node, None]) -> Iterator[tuple[Node, Node]]:
    """Operands and levels, one of which is met wherever the atom meets `level`."""
    match atom:
        case ir.Mul() if level is ZERO:
            yield from ((factor, ZERO) for factor in atom.terms)
        case ir.Div(left=top, right=bottom) if level is ZERO or top not in inside:
            yield (top, ZERO) if level is ZERO else (bottom, top / level)
        case ir.Pow(base=base, exponent=exponent) if exponent not in inside:
            root = ZERO if level is ZERO else ir.Abs(level) ** (ONE / exponent)
            yield from ((base, root), (base, minus(ZERO, root)))
        case ir.Pow(base=base, exponent=exponent) if base not in inside:
            yield exponent, lib.Log(level) / lib.Log(base)
        case lib.Sqrt():
            yield atom.x, ZERO if level is ZERO else level**2
        case ir.Abs():
            yield from ((atom.x, level), (atom.x, minus(ZERO, level)))
        case ir.Mod(left=left, right=period) if period not in inside:
            yield left, ir.Floor(left / period) * period + level
        case ir.Function() if atom.inverse and len(atom.args) == 1:
            yield atom.args[0], OPERATIONS[atom.inverse].interned((level,), (), ())
        case ir.Function() if atom.copies:
            yield from ((option, level) for option in atom.args[atom.copies])


def period_of(body: Node, t: Bound) -> Node | None:
    """The time after which the function repeats, if `t` enters only through waves and remainders.

    It is NaN in a row where the longest of their periods is no multiple of the others.
    """
    inside, periods = moving(body, t), dict[Node, Node]()
    for node in inside:
        is_wave = isinstance(node, lib.Sin | lib.Cos)
        if is_wave or (isinstance(node, ir.Mod) and node.right not in inside):
            weights = linear_form(node.args[0], t).weights
            if list(weights) == [t]:
                periods[node] = ir.Abs((2 * lib.Pi() if is_wave else node.args[1]) / weights[t])
    if not periods or t in postorder([body], known=periods):
        return None
    longest = ir.Max(*periods.values(), 0)
    fits = [ir.Lt(ir.Abs(longest / each - ir.Round(longest / each)), 1e-14) for each in periods.values()]
    return ir.Where(ir.And(*fits, ONE), longest, math.nan)
