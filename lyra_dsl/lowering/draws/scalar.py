"""Reads the call of any distribution of one number, to draw from it, or for `Truncated`, `quantile` and `cdf`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from lyra_dsl.diagnostics import Span, WorldError
from lyra_dsl.ir import ONE, ZERO, Add, After, And, Bucket, Ge, Gt, Le, Level, Max, Min, Node, Pick, Where
from lyra_dsl.library import DISTRIBUTIONS, LAWS, Distribution, Draw
from lyra_dsl.library.constraints import PROBABILITY
from lyra_dsl.library.multivariate import cuts as running_totals
from lyra_dsl.library.truncation import LEAST_MASS, truncated
from lyra_dsl.lowering.core import Scalar, Scope, Value, by_position, joined, number
from lyra_dsl.lowering.draws import joint
from lyra_dsl.lowering.draws.univariate import draw_levels, noise_key, with_parameters
from lyra_dsl.lowering.expressions.checks import comparable, constrained
from lyra_dsl.semantics import Arguments, Index
from lyra_dsl.syntax import tree as s


class Univariate(ABC):
    """A distribution of one number, at its checked arguments."""

    @abstractmethod
    def draw(self, key: str, levels: Sequence[Level], scope: Scope) -> Value: ...

    @abstractmethod
    def quantile(self, u: Node) -> Value: ...

    @abstractmethod
    def cdf(self, x: Node) -> Node: ...

    @abstractmethod
    def between(self, low: Node | None, high: Node | None) -> tuple["Univariate", Node]:
        """The truncated distribution, and whether it exists. A bound is None where it is infinite."""


Use = Callable[[Index, Univariate, Sequence[Scalar]], Value]
"""Takes the position in a vector, the distribution, and the other values at that position."""


@dataclass(frozen=True)
class _FromLibrary(Univariate):
    distribution: Distribution
    args: Sequence[Node] = ()

    def draw(self, key: str, levels: Sequence[Level], scope: Scope) -> Value:
        node = self.distribution.draw(key, levels, self.args)
        scope.world.drawn[node] = (self.distribution, self.args)
        return node

    def quantile(self, u: Node) -> Value:
        return self.distribution.quantile(u, self.args)

    def cdf(self, x: Node) -> Node:
        return self.distribution.cdf(x, self.args)

    def between(self, low: Node | None, high: Node | None) -> tuple[Univariate, Node]:
        if self.distribution.name != "Bernoulli":
            part = truncated(self.distribution, self.args, low, high)
            return _FromLibrary(part.distribution), part.is_possible
        zero, one = _kept([1 - self.args[0], self.args[0]], low, high)
        return replace(self, args=[one / (zero + one)]), Gt(zero + one, 0)


@dataclass(frozen=True)
class _Categories(Univariate):
    """The numbers 0 to k, and the k cuts between them on a uniform."""

    cuts: Sequence[Node]
    labelled: Callable[[Node], Value]

    def draw(self, key: str, levels: Sequence[Level], scope: Scope) -> Value:
        return self.labelled(Bucket(Draw(LAWS["uniform"], key, (), levels), *self.cuts))

    def quantile(self, u: Node) -> Value:
        return self.labelled(joined(Add, [Gt(u, cut) for cut in self.cuts], ZERO))

    def cdf(self, x: Node) -> Node:
        return Pick(Bucket(x, *range(len(self.cuts) + 1)), 0, *self.cuts, 1)

    def between(self, low: Node | None, high: Node | None) -> tuple[Univariate, Node]:
        shares = [Max(right - left, 0) for left, right in zip([ZERO, *self.cuts], [*self.cuts, ONE], strict=True)]
        *totals, mass = running_totals(_kept(shares, low, high))
        return replace(self, cuts=[total / mass for total in totals]), Gt(mass, 0)


def _kept(shares: Sequence[Node], low: Node | None, high: Node | None) -> list[Node]:
    """The probabilities of 0, 1 and so on, with 0 for those outside the bounds."""
    low, high = low or ZERO, high or ZERO + len(shares)
    return [Where(And(Le(low, k), Ge(high, k)), share, 0) for k, share in enumerate(shares)]


def with_distribution(call: s.Call, given: Arguments, scope: Scope, use: Use, extras: Sequence[Value] = ()) -> Value:
    """`use` of the distribution and the `extras`, position by position where any of them is a vector."""
    return READERS[call.callee_name](call, given, scope, use, extras)


def _from_library(call: s.Call, given: Arguments, scope: Scope, use: Use, extras: Sequence[Value]) -> Value:
    general = DISTRIBUTIONS[call.callee_name]

    def at(position: Index, args: Sequence[Node], others: Sequence[Scalar]) -> Value:
        distribution = general.at(args, scope.known)
        scope.world.has_infinity |= distribution.may_be_infinite
        return use(position, _FromLibrary(distribution, args), others)

    return with_parameters(general, call, given, scope, at, extras)


def _from_categories(call: s.Call, given: Arguments, scope: Scope, use: Use, extras: Sequence[Value]) -> Value:
    read = joint.ordinal_categories if call.callee_name == "Ordinal" else joint.categories
    distribution = _Categories(*read(given, scope))
    return by_position(lambda position, *others: use(position, distribution, others), extras, call.span)


def _from_truncated(call: s.Call, given: Arguments, scope: Scope, use: Use, extras: Sequence[Value]) -> Value:
    """Bounds inside bounds are merged first."""
    bounds, inner = [given], _inner_call(call, given, scope)
    while inner[0].callee_name == "Truncated":
        bounds.append(inner[1])
        inner = _inner_call(*inner, scope)
    exprs = [each[word] for each in bounds for word in ("low", "high")]

    def at(position: Index, whole: Univariate, others: Sequence[Scalar]) -> Value:
        ends = [number(part, expr.span) for part, expr in zip(others, exprs, strict=False)]
        low, high = joined(Max, ends[::2], ZERO), joined(Min, ends[1::2], ZERO)
        return use(position, _checked_truncation(whole, low, high, call.span, scope), others[len(ends) :])

    return with_distribution(*inner, scope, at, [*map(scope.lower, exprs), *extras])


def _checked_truncation(whole: Univariate, low: Node, high: Node, span: Span, scope: Scope) -> Univariate:
    has_low, has_high = (scope.known(Gt(low, -math.inf)) != 0), (scope.known(Gt(math.inf, high)) != 0)
    if not (has_low or has_high):
        return whole
    _, is_possible = whole.between(low if has_low else None, high if has_high else None)
    must = f"one that leaves a probability between the bounds (above {LEAST_MASS:g})"
    if has_low:
        high = scope.require(high, Ge(*comparable(scope, high, low)), "`high` of `Truncated`", "at least `low`", span)
        low = scope.require(After(low, high) if has_high else low, is_possible, "`low` of `Truncated`", must, span)
    else:
        high = scope.require(high, is_possible, "`high` of `Truncated`", must, span)
    return whole.between(low if has_low else None, high if has_high else None)[0]


READERS: dict[str, Callable[[s.Call, Arguments, Scope, Use, Sequence[Value]], Value]] = {
    **dict.fromkeys(DISTRIBUTIONS, _from_library),
    "Categorical": _from_categories,
    "Ordinal": _from_categories,
    "Truncated": _from_truncated,
}
"""What reads each distribution's call. `survival.distribution` adds those of hazards."""


def _inner_call(call: s.Call, given: Arguments, scope: Scope) -> tuple[s.Call, Arguments]:
    """The distribution that `Truncated`, `quantile` or `cdf` takes first, and its arguments."""
    name, inner = call.callee_name, given["distribution"]
    if isinstance(inner, s.Call) and scope.names.is_draw(inner) and inner.callee_name in READERS:
        return inner, scope.names.built_ins[inner.callee_name].bind(inner)
    if name == "Truncated":
        hint = "write, for instance, `Truncated(Normal(0, 1), 0, inf)`; `clip` moves values to the bounds instead"
    else:
        hint = f"write, for instance, `{name}(Normal(0, 1), 0.9)`; over rows, use `percentile` or `Quantile[...]`"
    raise WorldError(f"`{name}` takes the distribution of one number first", inner.span, hint)


def scalar_draw(call: s.Call, given: Arguments, scope: Scope) -> Value:
    levels = draw_levels(call, scope)
    read = partial(with_distribution, call, given, scope, lambda _, it, __: cast(Value, it))
    laws = scope.once_for_constants(call, given, read)  # a `Univariate`, or a vector of them
    return by_position(lambda at, it: it.draw(noise_key(call, scope, at), levels, scope), [laws], call.span)


def quantile_or_cdf(call: s.Call, given: Arguments, scope: Scope) -> Value:
    """The distribution then doesn't draw."""
    is_quantile = call.callee_name == "quantile"
    inner, point = _inner_call(call, given, scope), given["u" if is_quantile else "x"]

    def checked(_: Index, part: Scalar) -> Node:
        node = number(part, point.span)
        return constrained(node, PROBABILITY, "`u` of `quantile`", point.span, scope) if is_quantile else node

    def use(_: Index, distribution: Univariate, others: Sequence[Scalar]) -> Value:
        return (distribution.quantile if is_quantile else distribution.cdf)(number(others[0], point.span))

    return with_distribution(*inner, scope, use, [by_position(checked, [scope.lower(point)], point.span)])
