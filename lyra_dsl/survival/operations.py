"""The IR operations for integrals over time and for event times. Each holds its function of time as a `Lambda`."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from lyra_dsl.analysis.derivatives import NoDerivativeError, chain_rule, derivative
from lyra_dsl.analysis.ranges import Ranges
from lyra_dsl.ir import (
    ONE,
    ZERO,
    Abs,
    And,
    Assert,
    Bound,
    Comparison,
    Extreme,
    Lambda,
    Lt,
    Node,
    Operation,
    RangeAnalysis,
    Where,
)
from lyra_dsl.ir.fields import attribute, operand, operands
from lyra_dsl.ir.folding import minus, plus, times
from lyra_dsl.numerics import intervals as iv
from lyra_dsl.numerics.intervals import Interval
from lyra_dsl.survival.breakpoints import Breakpoints, period_of
from lyra_dsl.survival.closed_forms import terms_of
from lyra_dsl.survival.numerical.integrand import Integrand, integrand
from lyra_dsl.survival.numerical.kernels import event_times, integrals
from lyra_dsl.survival.numerical.marching import FOR_TRUTHS, HORIZON
from lyra_dsl.survival.overflow import without_overflow
from lyra_dsl.survival.symbolic import INFINITY, moving

ERROR_BOUND = 1e-11  # of an integral that the oracle evaluates, as a share of it
NO_INTEGRAL = (
    "the function of time must have a value throughout, at most some thousands of steps, and a tail that plainly "
    "converges or diverges. Even a pole whose integral is finite can't be crossed or reached: it must lie where the "
    "range or a piece starts"
)


def beside(time: Node, side: int) -> Node:
    """Just after the time, or with a `side` of -1 just before it, for the limits of a function that jumps there."""
    return time + side * (1e-13 * Abs(time) + 1e-290)


class IntegrandParts(NamedTuple):
    """The arguments of `numerical.integrand.integrand`, with a `Lambda` for each function."""

    function: Lambda
    is_singular: bool
    next_breakpoint: Lambda | None
    antiderivative: Lambda | None
    period: Lambda | None
    closed_form: Lambda | None
    slopes: int
    signals: tuple[Lambda, ...]

    def flat(self) -> list[Lambda | int | None]:
        return [*self[:-1], *self.signals]


@functools.lru_cache(maxsize=256)
def parts_of(function: Lambda, is_cumulative: bool, counts: Callable[[Node], bool] = bool) -> IntegrandParts:
    """Breakpoints are read from the operations where `counts` holds."""
    inputs, t = function.inputs, function.inputs[0]
    found = Breakpoints(function.body, t, counts)
    next_breakpoint = Lambda(inputs, time) if (time := found.next_time) else None
    rate = Lambda(inputs, without_overflow(derivative(function.body, t) if is_cumulative else function.body, t))
    signals = tuple(Lambda(inputs, signal) for signal in (*found.slopes, *found.signals))
    closed_form = None if is_cumulative else _closed_form(function)
    period = period_of(function.body, t)
    antiderivative, repeats = function if is_cumulative else None, Lambda(inputs, period) if period else None
    return IntegrandParts(
        rate, found.is_singular, next_breakpoint, antiderivative, repeats, closed_form, len(found.slopes), signals
    )


def _closed_form(hazard: Lambda) -> Lambda | None:
    """Its integral up to a time, whose last input is the start. It is NaN in a row where some term is no hazard."""
    ranges, t, start = Ranges({}), hazard.inputs[0], Bound(f"#{len(hazard.inputs)}")

    def decide(condition: Node) -> bool | None:
        return {iv.ALWAYS: True, iv.NEVER: False}.get(ranges.of(condition))

    if not (terms := terms_of(hazard.body, t, decide)):
        return None
    needs = [holds for term in terms for _, holds, *_ in term.conditions(start) if not decide(holds)]
    total = plus(*[term.integral(start, t, decide) for term in terms])
    return Lambda((*hazard.inputs, start), Where(And(*needs, ONE), total, math.nan) if needs else total)


@functools.lru_cache(maxsize=256)
def _interpreted(parts: IntegrandParts) -> Integrand:
    arguments: list[Any] = [part.compiled() if isinstance(part, Lambda) else part for part in parts.flat()]
    return integrand(*arguments)


@functools.lru_cache(maxsize=256)
def _to_far_end(parts: IntegrandParts, is_hazard: bool, *args: float) -> Any:
    return integrals(_interpreted(parts), FOR_TRUTHS, True, is_hazard, *map(np.float64, args))


def _far_end(high: Any) -> float | None:
    """Infinity, or the number at which a comparison holds it, if some row's range ends there."""
    return next((end for end in (math.inf, HORIZON) if (high == end).any()), None)


class OverTime(Operation):
    """A numerical operation on a `function` of time, from `low` to `high`. Its last operands are the `captured` values.

    Where it `is_cumulative`, the function is the integrand's antiderivative, and may jump.
    """

    is_pointwise = True
    function: Lambda = attribute()
    is_cumulative: bool = attribute()
    low: Node = operand()
    high: Node = operand()

    @property
    def parts(self) -> IntegrandParts:
        return parts_of(self.function, self.is_cumulative)

    @property
    def given(self) -> Sequence[Node]:
        return self.args[len(self.args) + 1 - len(self.function.inputs) :]

    @property
    def cost(self) -> int:
        """Of one value, in additions, for the oracle's work budgets. A table is far quicker than a row's own panels."""
        return 1_000 if self.parts.period or any(it.varies or it.contains(Bound) for it in self.given) else 100

    def sort_label(self) -> object:
        return self.function.body.digest

    def _range_of_integrand(self, ranges: RangeAnalysis) -> Interval:
        if self.is_cumulative:
            return iv.ANYTHING
        span = ranges.of(self.low)[0], max(ranges.of(self.high)[1], ranges.of(self.low)[0])
        known = dict[Node, Interval](zip(self.function.inputs, [span, *map(ranges.of, self.given)], strict=True))
        return Ranges({}, ranges.score, known).of(self.function.body)


class TimeIntegral(OverTime, op="time_integral"):
    """The integral, or 0 where `high` is not above `low`. That of a hazard is infinite once it has been negative."""

    is_hazard: bool = attribute()
    captured: Sequence[Node] = operands()

    @property
    def cost(self) -> int:
        """An infinite range takes many more panels."""
        return super().cost * (20 if self.high is INFINITY else 1)

    def kinks(self) -> Iterator[tuple[Node, Node]]:
        """Each limit, and each time at which the integrand is known to jump or kink."""
        inputs, t = self.function.inputs, self.function.inputs[0]
        for time in Breakpoints(self.function.body, t, lambda node: isinstance(node, Comparison | Extreme)).times:
            if not moving(time, t):
                yield from ((limit, Lambda(inputs, time)(ZERO, *self.captured)) for limit in (self.low, self.high))

    def evaluate(self, *args: Any) -> Any:
        low, high, *captured = args
        if np.ndim(high) and not any(map(np.ndim, (low, *captured))) and (end := _far_end(high)):
            # Up to a competing time that never comes, the integral is the same in each row, and no table has it.
            others = self.evaluate(low, np.where(high == end, 0, high), *captured)
            once = _to_far_end(self.parts, self.is_hazard, *map(float, (low, end, *captured)))
            return np.where(high == end, once, others)
        return integrals(_interpreted(self.parts), FOR_TRUTHS, True, self.is_hazard, *args)

    def enclose(self, ranges: RangeAnalysis) -> Interval:
        ends = list(map(ranges.of, self.args))
        if all(least == most for least, most in ends):
            value = self.evaluate(*[np.float64(point) for point, _ in ends])
            return iv.multiply(iv.from_ends(value, value), (1 - ERROR_BOUND, 1 + ERROR_BOUND))
        heights = self._range_of_integrand(ranges)
        shortest, longest = iv.subtract(ranges.of(self.high), ranges.of(self.low))
        if self.is_hazard and heights[0] < 0:
            return iv.POSITIVE
        return iv.multiply(heights, (max(shortest, 0.0), max(longest, 0.0)))


@chain_rule.register
def _leibniz_rule(node: TimeIntegral, slopes: Sequence[Node]) -> Node:
    """For limits that move, around an integrand that doesn't."""
    if any(slope is not ZERO for slope in slopes[2:]):
        raise NoDerivativeError("integral")
    at_low, at_high = (node.parts.function(limit, *node.captured) for limit in (node.low, node.high))
    return Where(Lt(node.low, node.high), minus(times(at_high, slopes[1]), times(at_low, slopes[0])), 0)


class HazardInverse(OverTime, op="hazard_inverse"):
    """When the hazard's integral reaches `exposure`: `inf` if never, and `-inf` if it is negative first."""

    exposure: Node = operand()
    captured: Sequence[Node] = operands()

    def evaluate(self, *args: Any) -> Any:
        low, high, exposure, *captured = args
        return event_times(_interpreted(self.parts), FOR_TRUTHS, True, exposure, low, high, *captured)

    def enclose(self, ranges: RangeAnalysis) -> Interval:
        may_be_negative = self._range_of_integrand(ranges)[0] < 0
        return -math.inf if may_be_negative else ranges.of(self.low)[0], math.inf


class HazardCheck(Assert, op="hazard_check"):
    """That a numerical inverse met no negative hazard. The oracle tries it on a sample, since it has no formula."""


class EventTime(Operation, op="event_time"):
    """`value`, together with what the oracle needs to know of its distribution.

    For a finite s, the time is after s exactly where `exposure`, a unit exponential, is above `cumulative_hazard(s)`.
    Where it `has_atoms`, that function may jump, and the time then equals s with positive probability.
    """

    is_pointwise, copies = True, slice(1)
    value: Node = operand()
    exposure: Node = operand()
    low: Node = operand()
    captured: Sequence[Node] = operands()
    cumulative: Lambda = attribute()
    has_atoms: bool = attribute()

    def cumulative_hazard(self, time: Node) -> Node:
        """At any time: it is 0 before the range starts, and constant after it ends."""
        return self.cumulative(time, *self.captured)

    def hazard(self, time: Node) -> Node | None:
        """The slope of the cumulative hazard. None where the time has no density."""
        with suppress(NoDerivativeError):
            slope = Lambda(self.cumulative.inputs, derivative(self.cumulative.body, self.cumulative.inputs[0]))
            return None if self.has_atoms else slope(time, *self.captured)
        return None

    def evaluate(self, *args: Any) -> Any:
        return args[0]

    @property
    def range_operands(self) -> Sequence[Node]:
        return self.value, self.low

    def enclose(self, ranges: RangeAnalysis) -> Interval:
        least, most = ranges.of(self.value)
        least = max(least, ranges.of(self.low)[0])
        return least, max(least, most)

    def sort_label(self) -> object:
        return None
