"""Assertions that a value meets a constraint, or has not overflowed.

An infinity that the author wrote, as `inf` or through a param, is no overflow. `carries_infinity` tells the two apart.
"""

import math
from collections.abc import Sequence
from itertools import compress

from lyra_dsl import ir
from lyra_dsl.diagnostics import Span
from lyra_dsl.ir import Kind, Node
from lyra_dsl.ir.walk import postorder
from lyra_dsl.library import Cos, Draw, InverseCdf, NormalCdf, Sigmoid, Sin, Tanh
from lyra_dsl.library.constraints import FINITE, Constraint
from lyra_dsl.lowering.core import Scope

VAST = 1e300
_BOUNDED = (Draw, Sigmoid, NormalCdf, Tanh, Sin, Cos, ir.PopulationValue)  # finite even where an operand is not


def constrained(node: Node, constraint: Constraint, what: str, span: Span, scope: Scope, *others: Node) -> Node:
    """`node`, asserted to meet the constraint. `what` names it in the message."""
    valid = scope.require(node, constraint.holds(node, *others), what, constraint.text, span)
    if constraint.must_be_finite and carries_infinity(scope, node):
        return scope.require(valid, FINITE.holds(node), what, FINITE.text, span)
    return ir.Min(valid, VAST) if constraint.has_a_limit and carries_infinity(scope, node) else valid


def finite(scope: Scope, node: Node, what: str, span: Span, is_component: bool = False) -> Node:
    """`node`, which must not overflow. Where it carries an `inf`, it must only be a number."""
    is_heavy = isinstance(node, Draw) and node.law.growth == math.inf
    if node.kind != Kind.REAL or node.never_overflows or (isinstance(node, _BOUNDED) and not is_heavy):
        return node
    if scope.world.rounded.is_surely_finite(node):
        return node
    if is_component and node.varies and scope.world.magnitudes.is_far_from_overflow(node):
        return node
    if carries_infinity(scope, node):
        return scope.require(node, ir.Eq(node, node), what, "a number", span)
    holds = FINITE.holds(node)
    if isinstance(node, ir.Assert) and node.holds is FINITE.holds(node.value):
        return node
    return scope.require(node, holds, what, "finite", span, "a number past about 1e308 is too large, and overflows")


def carries_infinity(scope: Scope, root: Node) -> bool:
    if not scope.world.has_infinity:
        return False
    carries = scope.world.infinite
    for node in postorder([root], _sources, carries):
        if isinstance(node, (ir.Const, ir.Parameter)):
            value = scope.world.exact.peek(node)
            carries[node] = value is not None and abs(value) == math.inf
        else:
            among = [carries[source] for source in _sources(node)]
            carries[node] = all(among) if isinstance(node, (ir.Min, ir.Clip)) else any(among)
    return carries[root]


def comparable(scope: Scope, left: Node, right: Node) -> tuple[Node, Node]:
    """Two sides that have a difference, which is how the oracle compares them. `inf` less `inf` has none."""
    if not (left.varies or right.varies) or not all(carries_infinity(scope, side) for side in (left, right)):
        return left, right
    return ir.Clip(left, -VAST, VAST), ir.Clip(right, -VAST, VAST)


def picked(scope: Scope, place: Node, *options: Node) -> Node:
    """The option at `place`. The oracle reads `Pick` as a sum of products, in which an `inf` would spoil the rest."""
    infinite = [carries_infinity(scope, option) for option in options]
    finite_options = [0 if is_infinite else option for option, is_infinite in zip(options, infinite, strict=True)]
    node: Node = ir.Pick(place, *finite_options)
    for position in compress(range(len(options)), infinite):
        node = ir.Where(ir.Eq(place, position), options[position], node)
    return node


def _sources(node: Node) -> Sequence[Node]:
    if node.kind != Kind.REAL or isinstance(node, (*_BOUNDED, InverseCdf)):
        return ()
    if isinstance(node, ir.Clip):
        return node.x, node.high
    return node.args[:1] if isinstance(node, (ir.Alias, ir.Div, ir.Confine)) else node.args
