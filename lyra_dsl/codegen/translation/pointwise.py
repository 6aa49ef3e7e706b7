"""Steps for the operations that work row by row.

A function with no case here becomes a call of its `numpy` form. What affects samples' last bits is in rounding.py, but
for one choice that only loops make: `logit(u) < x` for `u < sigmoid(x)`.
"""

import math
from collections.abc import Sequence
from functools import partial, reduce
from operator import attrgetter

import numpy as np

from lyra_dsl import ir
from lyra_dsl.codegen import expressions as py
from lyra_dsl.codegen.steps import LiteralStep, Step
from lyra_dsl.codegen.translation import rounding
from lyra_dsl.codegen.translation.builder import Builder, inputs_of, is_drawn_once, step_of, widest
from lyra_dsl.codegen.translation.shortcuts import cheaper_draw, ordered_by_bounds, tabulated
from lyra_dsl.ir.walk import unwrap
from lyra_dsl.library import AtScore, Cos, InverseCdf, LogGamma, NormalCdf, Probit, Sigmoid, Sin
from lyra_dsl.passes import Pass
from lyra_dsl.runtime import kernels
from lyra_dsl.runtime.arithmetic import select
from lyra_dsl.runtime.ties import difference, remainder, settled

_COMPARISONS = {ir.Lt: "<", ir.Le: "<=", ir.Gt: ">", ir.Ge: ">=", ir.Eq: "==", ir.Ne: "!=", ir.Chance: "<"}
_OPERATORS = {ir.Add: "+", ir.Sub: "-", ir.Mul: "*", ir.Div: "/", ir.And: "&", ir.Or: "|", **_COMPARISONS}
_COSTLY = (NormalCdf, Probit, ir.Pow, LogGamma, Sin, Cos)


@inputs_of.register
def _inputs_of_sum(node: ir.Add | ir.Sub, b: Builder) -> Sequence[ir.Node]:
    return [term for _, term in rounding.terms_of(node)]


@step_of.register
def _sum(node: ir.Add | ir.Sub, b: Builder) -> Step:
    (sign, first), *others = rounding.terms_of(node)
    total = b[first] if sign is ir.Add else _arithmetic(b, ir.Sub, b.number(0), b[first])
    for sign, term in others:
        total = _arithmetic(b, sign, total, b[term])
    return total


@step_of.register
def _kernel(node: ir.RowKernel, b: Builder) -> Step:
    args = [b.call(np.float64, arg) if isinstance(arg, LiteralStep) else arg for arg in b.floats(node.args)]
    return b.call(np.float64, b.call_with_arrays(type(node).kernel, *args, *node.constants))


@step_of.register
def _quantile(node: InverseCdf, b: Builder) -> Step:
    return tabulated(b, b.call(node.law.quantile, *b.floats(node.args)))


@step_of.register
def _at_score(node: AtScore, b: Builder) -> Step:
    """The oracle builds these, and may then simulate an expression that holds one."""
    return b.call(node.law.at_score, *b.floats(node.args))


@step_of.register
def _comparison(node: ir.Comparison, b: Builder) -> Step:
    return ordered_by_bounds(b, node, _function(node, b))


@step_of.register
def _function(node: ir.Function, b: Builder) -> Step:
    if node in b.proven:
        return b.number(0)
    if size := b.ties.size(node):
        return _with_ties(b, type(node), b.floats(node.args), b[size])
    args = [b[arg] for arg in node.args]
    if rounding.is_folded(node) and all(isinstance(arg, LiteralStep) for arg in args):
        return _folded(b, type(node), args)
    match node:
        case ir.Lt(left=ir.Abs(x=x), right=ir.Const(number=math.inf)):
            return b.call(np.isfinite, b[x], dtype=bool)
        case ir.Chance() | ir.Bucket() if cheaper := cheaper_draw(b, node):
            return cheaper
        case ir.Chance(probability=p) if isinstance(link := unwrap(p), Sigmoid) and any(it.ordered for it in p.levels):
            # Where this is in a loop over periods, the transcendental part then stays out of it.
            return b.operator("<", b.call(kernels.logit, b[node.uniform]), b[link.x])
        case ir.Eq() | ir.Ne() if args[0].dtype is bool and (args[1].is_number(0) or args[1].is_number(1)):
            return args[0] if args[1].is_number(isinstance(node, ir.Eq)) else _applied(b, ir.Not, args[0])
        case _ if kernel := rounding.by_tangent(node):
            return b.call(kernel, *args)
    step = _applied(b, type(node), *args)
    return tabulated(b, step) if isinstance(node, _COSTLY) else step


def _with_ties(b: Builder, function: type[ir.Function], args: list[Step], size: Step) -> Step:
    """A comparison or a rounding, in which numbers that differ by rounding error at this `size` are equal."""
    if function in _COMPARISONS:
        return _applied(b, function, b.call(difference, *args, size), b.number(0))
    if function is ir.Mod:
        return b.call(remainder, *args, size)
    snapped = b.call(difference, *args, 0, size) if function is ir.Sign else b.call(settled, *args, size)
    return _applied(b, function, snapped)


def _applied(b: Builder, function: type[ir.Function], *args: Step) -> Step:
    """The function of some steps, by an operator or a method where NumPy has one."""
    first, *rest = args
    match function:
        case _ if function in _COMPARISONS:
            return b.operator(_COMPARISONS[function], first, rest[0])
        case ir.Mul if all(arg.dtype is bool for arg in args):
            return _applied(b, ir.And, *args)
        case ir.Mul | ir.Div:
            return reduce(partial(_arithmetic, b, function), args)
        case ir.And | ir.Or:
            return reduce(partial(b.operator, _OPERATORS[function]), [b.cast(arg, bool) for arg in args])
        case ir.Neg:
            return b.pointwise(py.operator("-", b.cast(first)))
        case ir.Not:
            return b.pointwise(py.operator("~", b.cast(first, bool)), bool)
        case ir.Pow if any(map(is_drawn_once, args)):
            return b.call_with_arrays(function.numpy, *map(b.cast, args))
        case ir.Pow if not isinstance(first, LiteralStep) and rest[0].is_number(2):
            return b.pointwise(py.operator("**", b.cast(first), 2))
        case ir.Where if widest(rest) is bool:
            then, otherwise = (
                _applied(b, ir.And, first, rest[0]),
                _applied(b, ir.And, _applied(b, ir.Not, first), rest[1]),
            )
            return _applied(b, ir.Or, then, otherwise)
        case ir.Where | ir.Pick:
            dtype, selector = widest(rest), b.cast(first, bool) if function is ir.Where else first
            by_bits = function is ir.Where and selector.levels and Pass.branchless_select.is_on
            return b.call(
                select if by_bits else function.numpy, selector, *[b.cast(it, dtype) for it in rest], dtype=dtype
            )
        case _ if clipped := rounding.as_clip(function, args, attrgetter("levels"), b.number):
            return _applied(b, ir.Clip, *clipped)
        case ir.Min | ir.Max if len(args) == 2:
            return b.call(np.minimum if function is ir.Min else np.maximum, *map(b.cast, args))
        case ir.Clip | ir.Confine if first.levels:
            return b.pointwise(py.method(b.cast(first), "clip", *map(b.cast, rest)))
    result = py.call(function.numpy, *map(b.cast, args))
    if function.kinds == ir.ALWAYS_BOOLEAN:
        return b.pointwise(py.operator("!=", result, 0), bool)
    return b.pointwise(result, int if function is ir.Bucket else float)


def _folded(b: Builder, function: type[ir.Function], args: Sequence[Step]) -> Step:
    return b.number(rounding.folded(function, [it.value for it in args if isinstance(it, LiteralStep)]))


def _arithmetic(b: Builder, function: type[ir.Function], left: Step, right: Step) -> Step:
    if isinstance(left, LiteralStep) and isinstance(right, LiteralStep):
        return _folded(b, function, [left, right])
    if function is ir.Sub and left.is_number(1) and right.dtype is bool:
        return _applied(b, ir.Not, right)
    if right.is_number(rounding.NEUTRAL_RIGHT[function]):
        return b.cast(left)
    if function in rounding.NEUTRAL_LEFT and left.is_number(rounding.NEUTRAL_LEFT[function]):
        return b.cast(right)
    return b.arithmetic(_OPERATORS[function], left, right)
