"""Takes time out of a mean's axes, and makes it an integral at each point of the others.

Along an axis of normal scores, breakpoints are searched for and the least rule has 100 points. An integral over time
has formulas for its breakpoints, and often needs only 20. That pays in three dimensions.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from lyra_dsl.ir import ONE, ZERO, Bound, Extreme, Kind, Lambda, Lt, Max, Min, Mul, Node, Not, Pow, const
from lyra_dsl.ir.folding import minus
from lyra_dsl.ir.rewrite import rewritten
from lyra_dsl.ir.walk import find, postorder
from lyra_dsl.library import Draw, Exp, Expm1
from lyra_dsl.oracle.algebra.forms import add, factors_of, mul, negate, split_rational, terms_of
from lyra_dsl.oracle.algebra.linear import linear_in
from lyra_dsl.oracle.algebra.noise import draws_by_key, noise_of, random_nodes
from lyra_dsl.oracle.numeric.program import cost_of
from lyra_dsl.oracle.quadrature.breakpoints import is_monotone
from lyra_dsl.oracle.quadrature.gauss_lobatto import POINT_COST
from lyra_dsl.oracle.quadrature.integration import continuous_sources
from lyra_dsl.oracle.rules.event_times import TIME_KEY
from lyra_dsl.survival.breakpoints import may_be_singular, roots
from lyra_dsl.survival.operations import HazardInverse, IntegrandParts, OverTime, TimeIntegral, parts_of

_TIME = Bound("#0")  # as a `Lambda` names its variable
_DIMENSIONS = 3
_TYPICAL_NODES = 60
_LARGEST_EXPOSURE = 700  # beyond it, the density underflows
_SMOOTHING = 6  # a time is a root of its exposure, and this power of the variable hides that branch point


class AxisIntegral(TimeIntegral, op="axis_integral"):
    """Its function is a mean's whole integrand. Its exponentials are survival functions, whose steps the panels see.

    Its last captured value is a condition. Where that fails the integral isn't needed, and is 0.
    """

    def evaluate(self, *args: Any) -> Any:
        low, high, *captured = args
        return super().evaluate(low, high * captured[-1], *captured)

    @staticmethod
    def has_breakpoints(node: Node) -> bool:
        return not isinstance(node, Exp | Expm1)

    @property
    def parts(self) -> IntegrandParts:
        return parts_of(self.function, False, self.has_breakpoints)

    @property
    def cost(self) -> int:
        per_node = sum(map(cost_of, postorder([self.function.body]))) + POINT_COST
        return _TYPICAL_NODES * per_node * (1 + len(self.parts.signals))


class SurvivalIntegral(AxisIntegral, op="survival_integral"):
    """The area under a survival curve. That has no bump to miss, so only its jumps and kinks are looked for."""

    @staticmethod
    def has_breakpoints(node: Node) -> bool:
        if isinstance(node, Extreme):  # a scan for a kink would cost more than the panels that close in on it
            return all(roots(minus(a, b), ZERO, _TIME) is not None for a, b in combinations(node.terms, 2))
        return isinstance(node, Lt | TimeIntegral)


def forms_of(integrand: Node) -> list[Node]:
    """Integrands with the same mean, in the order in which to try them."""
    if continuous_sources(integrand) != _DIMENSIONS:
        return [integrand]
    draws = [alike[0] for alike in draws_by_key([integrand]).values() if len(alike) == 1]
    if time := next((draw for draw in draws if draw.key.startswith(TIME_KEY)), None):
        return [add(*[_over_time(term, time) for term in terms_of(integrand)]), integrand]
    exposures = [draw for draw in draws[::-1] if draw.law.name == "exponential" and _has_plain_edges(integrand, draw)]
    if not exposures or any(it.varies for node in find(OverTime, [integrand]) for it in node.given):
        return [integrand]
    factors = factors_of(integrand)
    limited = [draw for draw in exposures if any(_upper_limit(factor, draw) for factor in factors)]
    narrower = _over_exposure(factors, (limited or exposures)[0])
    if integrand.contains(HazardInverse):
        return [narrower]  # where that is too much work, three axes of numerical inverses are more
    return [narrower, integrand] if limited else [integrand, narrower]


def _over_time(term: Node, time: Draw) -> Node:
    """Time is a cube where a hazard may have a branch point at 0, which would otherwise take a dozen panels.

    Not where breakpoints are scanned for, which can take twenty times as long on that scale.
    """
    t, moved = Bound.fresh("t"), [node for node in random_nodes([term]) if noise_of(node) & noise_of(time)]
    is_singular = any(it.parts.is_singular if isinstance(it, TimeIntegral) else may_be_singular(it) for it in moved)
    cubed = _integrated(SurvivalIntegral, factors_of(term), time, t, t**3, 3 * t**2) if is_singular else None
    if cubed and not any(it.parts.signals for it in find(SurvivalIntegral, [cubed])):
        return cubed
    return _integrated(SurvivalIntegral, factors_of(term), time, t, t, ONE)


def _over_exposure(factors: Sequence[Node], exposure: Draw) -> Node:
    t = Bound.fresh("t")
    limits = {factor: limit for factor in factors if (limit := _upper_limit(factor, exposure))}
    most = Max(Min(*limits.values(), _LARGEST_EXPOSURE), 0) if limits else const(_LARGEST_EXPOSURE)
    value, rest = most * t**_SMOOTHING, [factor for factor in factors if factor not in limits]
    density = _SMOOTHING * most * t ** (_SMOOTHING - 1) * Exp(-value)
    return _integrated(AxisIntegral, rest, exposure, t, value, density)


def _has_plain_edges(integrand: Node, draw: Draw) -> bool:
    """Whether no exponential peaks along the draw, and no comparison changes twice and so hides a region."""
    moved = [node for node in random_nodes([integrand]) if noise_of(node) & noise_of(draw)]
    steps = [node for node in moved if node.kind != Kind.REAL and not isinstance(node, Not | Mul)]
    exponents = [node.x for node in moved if isinstance(node, Exp | Expm1)]
    has_no_peak = all(is_monotone(it, draw) or _only_falls(it, draw) for it in exponents)
    return has_no_peak and all(isinstance(it, Lt) and is_monotone(it.left, draw) for it in steps)


def _only_falls(exponent: Node, draw: Draw) -> bool:
    """Whether it has the form of minus some cumulative hazards, with no term that rises to meet one that falls."""
    terms = [term for term in terms_of(exponent) if noise_of(term) & noise_of(draw)]
    powers = [it.exponent for it in find(Pow, terms) if noise_of(it.base) & noise_of(draw)]
    return all(split_rational(it)[0] < 0 for it in terms) and all(split_rational(it)[0] > 0 for it in powers)


def _upper_limit(factor: Node, draw: Draw) -> Node | None:
    """H, where the factor is `draw < H`."""
    if not isinstance(factor, Lt):
        return None
    form = linear_in(factor.left, noise_of(draw))
    return negate(form.constant) if form.weights == {draw: ONE} else None


def _integrated(
    kind: type[AxisIntegral], factors: Sequence[Node], draw: Draw, t: Bound, value: Node, density: Node
) -> Node:
    """The mean of the product over the draw, which is `value` as `t` goes from 0 to 1."""
    inside = [factor for factor in factors if noise_of(factor) & noise_of(draw)]
    function, captured = Lambda.of([t], density * rewritten([mul(*inside)], {draw: value})[0])
    outside = [factor for factor in factors if factor not in inside]
    is_needed = mul(*[factor for factor in outside if factor.kind == Kind.BOOLEAN])
    function = Lambda((*function.inputs, Bound(f"#{len(function.inputs)}", Kind.BOOLEAN)), function.body)
    return mul(kind(function, False, ZERO, ONE, False, [*captured, is_needed]), *outside)
