"""Rough bounds on the size of values, by which most of a vector's components need no check for overflow.

Such a check is three nodes, and the interval analysis that drops it later costs more than all the rest of a component.
"""

import math

from lyra_dsl import ir
from lyra_dsl.ir import Node
from lyra_dsl.library import Draw
from lyra_dsl.lowering.core.constants import ConstantFolder

MODERATE = 1e20  # bounds a light-tailed draw. A sweep keeps its graph while each coefficient stays below it
_FAR_FROM_OVERFLOW = 1e200
_POLYNOMIAL = {ir.Add, ir.Sub, ir.Neg, ir.Var, ir.Mul}
_MOST_TERMS, _MOST_DEPTH = 100, 20  # one check is cheaper than the bounds of more


class Magnitudes:
    """`known` holds a bound on each node's absolute value. It is at least 1, so it holds for partial results too."""

    def __init__(self, constants: ConstantFolder) -> None:
        self._constants = constants
        self.known: dict[Node, float] = {}

    def is_far_from_overflow(self, root: Node) -> bool:
        return (self.known.get(root) or self._bound(root, _MOST_DEPTH)) < _FAR_FROM_OVERFLOW

    def _bound(self, node: Node, depth: int) -> float:
        known = self.known
        if type(node) in _POLYNOMIAL and 0 < len(node.args) <= _MOST_TERMS and depth:
            terms = [known.get(term) or self._bound(term, depth - 1) for term in node.args]
            known[node] = math.prod(terms) if type(node) is ir.Mul else sum(terms)
        else:
            known[node] = MODERATE if self._is_moderate(node) else math.inf
        return known[node]

    def _is_moderate(self, node: Node) -> bool:
        if isinstance(node, Draw):
            return not node.args and node.law.growth <= 2
        if node.varies:
            return node.kind == ir.Kind.BOOLEAN
        if not node.contains(ir.Symbol):
            return (value := self._constants.peek(node)) is not None and -MODERATE < value < MODERATE
        return bool(self._constants.value(ir.Lt(ir.Abs(node), int(MODERATE))))
