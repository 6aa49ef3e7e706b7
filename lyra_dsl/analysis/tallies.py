"""Bounds on a difference of running counts, such as a bandit's `pulls - wins`, which intervals take for unrelated.

It is induction over the periods: a sum of lags and of the period's id that no period can lower never falls below its
first value. Each period's change must be a function of a few booleans, and is tried at all their values.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import combinations, product

from lyra_dsl import ir
from lyra_dsl.ir import Kind, Node
from lyra_dsl.ir.walk import unwrap
from lyra_dsl.numerics import intervals as iv
from lyra_dsl.numerics.intervals import Interval

Polynomial = dict[frozenset[Node], Fraction]  # the coefficient of each product, whose factors are booleans if several

_MOST_EXPANDED, _MOST_TERMS, _MOST_BOOLEANS = 40, 16, 6
_ROUNDING = 1e-3  # more than a real number loses in a sum with the count of any rows that fit in memory
_CONSTANT: frozenset[Node] = frozenset()


def difference_range(node: Node, ranges: ir.RangeAnalysis) -> Interval:
    """It is `ANYTHING` where nothing is proved."""
    terms = _expanded(node)
    counts = {atom: by for factors, by in terms.items() for atom in factors if _is_count(atom)}
    alongs = {it.along if isinstance(it, ir.Lag) else it.of for it in counts}  # type: ignore[attr-defined]
    if len(alongs) != 1 or len(counts) < 2:
        return iv.ANYTHING
    (along,) = alongs
    firsts: list[tuple[Fraction, Polynomial]] = []
    changes: list[tuple[Fraction, Polynomial]] = []
    for count, by in counts.items():
        del terms[frozenset([count])]
        if isinstance(count, ir.Lag):
            firsts.append((by, _expanded(count.default)))
            changes += [(by, _expanded(count.source)), (-by, {frozenset([count]): Fraction(1)})]
        else:
            firsts.append((by, {_CONSTANT: Fraction(along.first)}))
            changes.append((by, {_CONSTANT: Fraction(1)}))
    least, most = _tried_in_full(_combined(changes))
    drift = (0.0 if least >= 0 else -iv.INF, 0.0 if most <= 0 else iv.INF)
    rounding = iv.NEVER if node.kind != Kind.REAL else (-_ROUNDING, _ROUNDING)
    # A default is read in the first row and the other terms in this one, so they may not cancel.
    return iv.add(_enclosed(_combined(firsts), ranges), _enclosed(terms, ranges), drift, rounding)


def _is_count(node: Node) -> bool:
    if isinstance(node, ir.Lag):
        return node.steps == 1 and node.kind == Kind.INTEGER
    return isinstance(node, ir.LevelId) and node.of.ordered


def _expanded(node: Node, budget: Iterator[int] | None = None) -> Polynomial:
    """Any part that it does not open stands as a variable of its own."""
    budget = budget or iter(range(1, _MOST_EXPANDED))
    while isinstance(node := unwrap(node), ir.Feedback) and node.is_closed:
        node = node.target
    if isinstance(node, ir.Const) and math.isfinite(ir.as_float(node.number)):
        return {_CONSTANT: Fraction(node.number)}
    is_logic = isinstance(node, ir.Not | ir.And) and _are_booleans(node.args)
    if (is_logic or isinstance(node, ir.Add | ir.Sub | ir.Mul)) and next(budget, 0):
        parts = [_expanded(arg, budget) for arg in node.args]
        if isinstance(node, ir.Not):
            return _combined([(1, {_CONSTANT: Fraction(1)}), (-1, parts[0])])
        if isinstance(node, ir.Add | ir.Sub):
            return _combined((-1 if at and isinstance(node, ir.Sub) else 1, part) for at, part in enumerate(parts))
        if math.prod(map(len, parts)) <= _MOST_TERMS and all(_are_booleans(it) for part in parts for it in part):
            choices = (zip(*choice, strict=True) for choice in product(*[part.items() for part in parts]))
            return _combined((math.prod(by), {_CONSTANT.union(*factors): Fraction(1)}) for factors, by in choices)
    return {frozenset([node]): Fraction(1)}


def _combined(parts: Iterable[tuple[Fraction | int, Polynomial]]) -> Polynomial:
    total: Polynomial = defaultdict(Fraction)
    for weight, part in parts:
        for factors, by in part.items():
            total[factors] += weight * by
    return {factors: by for factors, by in total.items() if by}


def _are_booleans(nodes: Iterable[Node]) -> bool:
    return all(node.kind == Kind.BOOLEAN for node in nodes)


def _tried_in_full(terms: Polynomial) -> Interval:
    booleans = _CONSTANT.union(*terms)
    if len(booleans) > _MOST_BOOLEANS or not _are_booleans(booleans):
        return iv.ANYTHING
    cases = [set(true) for size in range(len(booleans) + 1) for true in combinations(booleans, size)]
    values = [sum(by for factors, by in terms.items() if factors <= true) for true in cases]
    return ir.as_float(min(values)), ir.as_float(max(values))


def _enclosed(terms: Polynomial, ranges: ir.RangeAnalysis) -> Interval:
    """It asks for no range within the cycle, since that may be waiting for this one."""
    of_booleans = {factors: by for factors, by in terms.items() if _are_booleans(factors)}
    others = [(node, by) for factors, by in terms.items() if factors not in of_booleans for node in factors]
    if any(node.contains(ir.Feedback) for node, _ in others):
        return iv.ANYTHING
    scaled = [iv.multiply(ranges.of(node), (float(by), float(by))) for node, by in others]
    return iv.add(_tried_in_full(of_booleans), *scaled)
