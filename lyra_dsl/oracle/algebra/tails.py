"""Bounds how heavy the tails of a value are, from its form, to prove that a mean or a variance exists.

Orders of moments combine by Hölder's inequality. An operation without a rule here proves nothing, unless its range is
bounded or it declares `Node.no_larger_than`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from lyra_dsl import ir, library
from lyra_dsl.analysis.ranges import Ranges
from lyra_dsl.ir import Add, Const, Feedback, Kind, Mul, Node, Pow
from lyra_dsl.ir.walk import postorder
from lyra_dsl.library import AtScore, Draw, Exp, Log
from lyra_dsl.numerics.intervals import INF, Interval, absolute
from lyra_dsl.oracle.algebra.forms import is_positive, mul, split_power
from lyra_dsl.oracle.algebra.noise import independent_groups
from lyra_dsl.oracle.algebra.rewrite import canonical


class Tail(NamedTuple):
    """Bounds on a value v, where z is the largest normal score among its draws. Each may be pessimistic."""

    moments: float  # v has every moment below this order
    growth: float  # |v| < C(1 + |z|)^growth
    decay: float = INF  # |v| > exp(-C(1 + |z|)^decay)
    scale: float = INF  # exp(v/s) has a mean for every s above this


_UNKNOWN = Tail(0, INF)
_BOUNDED = Tail(INF, 0, scale=0)
_NO_LARGER = (Add, ir.Where, ir.Extreme, ir.Abs, ir.Rounding, ir.Mod, ir.MatVec, ir.Element)  # than their operands
_DECAY_BY_GROWTH: dict[type[Node], int] = {Exp: 1, library.Sigmoid: 1, library.NormalCdf: 2, library.NormalDensity: 2}


class Tails:
    """Set `is_flat` where draws with different keys are independent, and no node reaches across rows."""

    def __init__(self, ranges: Ranges, is_flat: bool) -> None:
        self._ranges, self._is_flat = ranges, is_flat
        self._known: dict[Node, Tail] = {}
        self._canonical: dict[Node, Node] = {}
        self._of_columns: set[Node] = set()

    def of(self, root: Node) -> Tail:
        order = postorder([root], self._parts, self._known)
        has_cycle = any(isinstance(node, Feedback) for node in order)
        # A cycle is taken to be bounded, and then to be what that gave. Three rounds show any that explodes.
        for _ in range(3 if has_cycle else 1):
            for node in order:
                self._known[node] = self._tail(node)
        return self._known[root]

    def _parts(self, node: Node) -> Sequence[Node]:
        if not node.varies or node.kind == Kind.BOOLEAN:
            return ()
        return node.args if node.is_pointwise else [canonical(part, self._canonical) for part in _read_by(node) or ()]

    def _tail(self, node: Node) -> Tail:
        if self._is_of_columns(node):
            return Tail(INF, 0, 0, 0)
        if node.kind == Kind.BOOLEAN:
            return _BOUNDED
        low, high = span = self._ranges.of(node)
        # In a cycle, a part may come before those that it depends on.
        parts = [self._known.get(part, _BOUNDED) for part in self._parts(node)]
        is_bounded = not node.varies or (low > -INF and high < INF)
        moments, growth, *_ = _BOUNDED if is_bounded else self._size(node, parts)
        # A whole number that may be divided by is at least 1.
        is_clear_of_zero = absolute(span)[0] > 0 or not node.varies or node.kind == Kind.INTEGER
        decay = 0 if is_clear_of_zero else self._decay(node, parts)
        return Tail(moments, growth, decay, 0 if growth < 2 or high < INF else self._scale(node, parts))

    def _is_of_columns(self, node: Node) -> bool:
        """Whether only a table's columns go into it. It then has finitely many values, and so no tail or pole."""
        is_function = isinstance(node, ir.Function) and node.varies and self._of_columns.issuperset(node.varying)
        if is_function or isinstance(node, ir.Take):
            self._of_columns.add(node)
        return node in self._of_columns

    def _size(self, node: Node, parts: Sequence[Tail]) -> Tail:
        moments, growth = min([p.moments for p in parts], default=INF), max([p.growth for p in parts], default=0)
        match node:
            case Draw(law=law, shapes=shapes) | AtScore(law=law, shapes=shapes):
                index = law.tail_index(*map(self._ranges.of, shapes))
                if isinstance(node, AtScore):
                    return Tail(moments / 2, 2 * growth) if index == INF else _UNKNOWN
                return Tail(min(moments, index), law.growth + growth)
            case Mul():
                by_node = dict(zip(node.terms, parts, strict=True))
                factors = self._without_shares(node.terms)
                groups = independent_groups(factors) if self._is_flat else [factors]
                orders = [_holder([by_node[arg] for arg in group]) for group in groups]
                return Tail(min(orders, default=INF), sum(by_node[arg].growth for arg in factors))
            case Pow():
                return self._power(parts[0], parts[1], self._ranges.of(node.exponent))
            case Exp() if self._is_flat and (scale := parts[0].scale) < INF:
                return Tail((1 - 1e-12) / scale if scale else INF, INF)
            case Exp() | library.Expm1() | library.Sinh() | library.Cosh():
                return Tail(INF, INF) if growth < 2 else _UNKNOWN
            case library.Logit(x=Draw(law=law)) | library.Probit(x=Draw(law=law)) if law.name == "uniform":
                return Tail(INF, 2)
            case Log(x=x) | library.Log1p(x=x):
                below = parts[0].decay if isinstance(node, Log) else 0 if self._ranges.of(x)[0] > -1 else INF
                return Tail(INF, max(below, 0.1 if growth < INF else 2)) if moments > 0 and below < INF else _UNKNOWN
        is_no_larger = isinstance(node, _NO_LARGER) if node.is_pointwise else _read_by(node) is not None
        return Tail(moments, growth) if is_no_larger else _UNKNOWN

    def _without_shares(self, factors: Sequence[Node]) -> list[Node]:
        """A part over its total, as in a Dirichlet or a softmax, is at most 1."""
        left = list(factors)
        for divisor in factors:
            total, times = split_power(divisor)
            if not isinstance(total, Add) or not isinstance(times, Const) or times.number >= 0:
                continue
            powers = {factor: k for factor in left for base, k in [split_power(factor)] if base in total.args}
            parts = {factor: k.number for factor, k in powers.items() if isinstance(k, Const) and k.number > 0}
            if sum(parts.values()) == -times.number and all(self._ranges.of(term)[0] >= 0 for term in total.args):
                left = [factor for factor in left if factor is not divisor and factor not in parts]
        return left

    def _scale(self, node: Node, parts: Sequence[Tail]) -> float:
        match node:
            case Draw(law=law, shapes=shapes) if law.name in ("exponential", "gamma"):
                return INF if any(shape.varies for shape in shapes) else 1
            case Add():
                return sum(part.scale for part in parts)
            case Mul():
                unbounded = [at for at, term in enumerate(node.terms) if absolute(self._ranges.of(term))[1] == INF]
                if len(unbounded) == 1:
                    at = unbounded[0]
                    least, most = self._ranges.of(mul(*node.terms[:at], *node.terms[at + 1 :]))
                    if most < INF and (least >= 0 or self._ranges.of(node.terms[at])[0] >= 0):
                        return most * parts[at].scale if most > 0 else 0
        return INF

    def _power(self, base: Tail, exponent: Tail, times: Interval) -> Tail:
        if times[0] >= 0 and times[1] < INF:
            return Tail(base.moments / times[1], base.growth * times[1]) if times[1] else _BOUNDED
        log_growth = max(base.decay, 0.1 if base.growth < INF else 1.9 if base.moments == INF else INF)
        return Tail(INF, INF) if exponent.growth + log_growth < 2 else _UNKNOWN

    def _decay(self, node: Node, parts: Sequence[Tail]) -> float:
        if type(node) in _DECAY_BY_GROWTH:
            return _DECAY_BY_GROWTH[type(node)] * parts[0].growth
        if isinstance(node, Mul):
            return max(part.decay for part in parts)
        if isinstance(node, Add) and all(self._ranges.of(arg)[0] >= 0 for arg in node.args):
            return min(part.decay for part in parts)
        if isinstance(node, Pow) and parts[1].growth == 0 and parts[0].growth < INF:
            return max(parts[0].decay, 0.1)
        return 2 if isinstance(node, Draw) and is_positive(node) and not any(part.growth for part in parts) else INF


def _read_by(node: Node) -> Sequence[Node] | None:
    """`no_larger_than`, for the IR's own operations too. A level's size is taken to have light tails."""
    match node:
        case Feedback(target=value) | ir.GroupSummary(value=value) | ir.Choice(weights=value):
            return (value,)
    return () if isinstance(node, ir.LevelId) else node.no_larger_than


def _holder(factors: Sequence[Tail]) -> float:
    """The order below which the product of dependent factors has its moments."""
    if any(factor.moments <= 0 for factor in factors):
        return 0
    share = sum(1 / factor.moments for factor in factors)
    return 1 / share if share else INF
