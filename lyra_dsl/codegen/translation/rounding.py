"""The choices that affect samples' last bits, so that they have no switch. Printed code and tapes both follow them."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from lyra_dsl import ir
from lyra_dsl.ir.walk import reaches
from lyra_dsl.library import Cos, Draw, OfLaw, Sin
from lyra_dsl.runtime import kernels

Operand = TypeVar("Operand")
Term = tuple[type[ir.Function], ir.Node]  # `Add` or `Sub`, and what is added or subtracted

# An operation with one of these numbers on that side is left out, which keeps the sign of a zero.
NEUTRAL_LEFT: dict[type, int] = {ir.Add: 0, ir.Mul: 1}
NEUTRAL_RIGHT: dict[type, int] = {**NEUTRAL_LEFT, ir.Sub: 0, ir.Div: 1}

_PRINTED_AS_OPERATORS = (
    *NEUTRAL_RIGHT, ir.Pow, ir.Neg, ir.And, ir.Or, ir.Not, ir.Lt, ir.Le, ir.Gt, ir.Ge, ir.Eq, ir.Ne, ir.Chance,
)  # fmt: skip


def is_folded(node: ir.Function) -> bool:
    """Whether it is `folded` where its operands are literals, on which Python would compute it by its own rules."""
    return isinstance(node, _PRINTED_AS_OPERATORS) or not node.args


def folded(function: type[ir.Function], numbers: Sequence[float]) -> float:
    """Left to Python, 1/0 would raise even in a branch that is not chosen."""
    with np.errstate(all="ignore"):
        return float(function.numpy(*map(np.float64, numbers)))


def terms_of(node: ir.Node) -> list[Term]:
    """The terms of a sum, coarse ones first, so that they are added before they are broadcast.

    The order follows the levels as declared, which counterfactual worlds share, so they all round alike.
    """
    found: list[Term] = []
    while isinstance(node, (ir.Add, ir.Sub)) and node.args and (len(_own_levels(node)) > 1 or not found):
        found += [(type(node), term) for term in reversed(node.args[1:])]
        node = node.args[0]
    terms: list[Term] = [(ir.Add, node)]
    for sign, term in reversed(found):
        terms.append((ir.Sub if sign is ir.Add else ir.Add, term.x) if isinstance(term, ir.Neg) else (sign, term))
    if len({_own_levels(term) for _, term in terms} - {frozenset()}) > 1:
        terms.sort(key=lambda signed: len(_own_levels(signed[1])))
    return terms


def _own_levels(node: ir.Node) -> frozenset[ir.Level]:
    """Those that it has in one sample, so that it rounds alike whether or not it is drawn with others."""
    return node.levels - {ir.REPLICATION}


def by_tangent(node: ir.Function) -> Callable[..., Any] | None:
    """The quicker kernel of a sine or cosine, if a real draw goes into it.

    Then no row is likely to lie where a last digit decides anything.
    """
    if isinstance(node, Sin | Cos) and node.x.kind == ir.Kind.REAL:
        is_continuous = reaches(node.x, lambda each: isinstance(each, Draw), _real_operands)
        return (kernels.sine if isinstance(node, Sin) else kernels.cosine) if is_continuous else None
    return None


def _real_operands(node: ir.Node) -> list[ir.Node]:
    return [arg for arg in node.args if arg.kind == ir.Kind.REAL]


def as_clip(
    function: type[ir.Function],
    args: Sequence[Operand],
    has_rows: Callable[[Operand], object],
    literal: Callable[[float], Operand],
) -> list[Operand] | None:
    """The operands of `clip` for the extreme of an array and a scalar. It may give a zero the other sign."""
    if function not in (ir.Min, ir.Max) or len(args) != 2 or bool(has_rows(args[0])) == bool(has_rows(args[1])):
        return None
    array, scalar = args if has_rows(args[0]) else args[::-1]
    return [array, literal(-np.inf), scalar] if function is ir.Min else [array, scalar, literal(np.inf)]


def generator_of(draw: Draw) -> Callable[..., Any] | None:
    """The law's own, unless a shape varies: then only the `inverse_of` it gives common random numbers."""
    return None if draw.varying else draw.law.sample


def inverse_of(draw: OfLaw) -> Callable[..., Any]:
    return draw.law.invert or draw.law.quantile
