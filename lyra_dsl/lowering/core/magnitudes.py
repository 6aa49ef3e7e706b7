"""Rough bounds on the size of values, by which most of a vector's components need no check for overflow.

Such a check is three nodes, and the interval analysis that drops it later costs more than all the rest of a component.
"""

import math
from collections.abc import Sequence

from lyra_dsl import ir
from lyra_dsl.ir import Node
from lyra_dsl.ir.walk import postorder
from lyra_dsl.library import Draw
from lyra_dsl.lowering.core.constants import ConstantFolder

MODERATE = 1e20  # bounds a light-tailed draw. A sweep keeps its graph while each coefficient stays below it
_FAR_FROM_OVERFLOW = 1e200
_SUMS = (ir.Add, ir.Sub, ir.Neg, ir.Var)
_MOST_TERMS = 100  # one check is cheaper than the bounds of more


class Magnitudes:
    """`known` holds a bound on each node's absolute value. It is at least 1, so it holds for partial results too."""

    def __init__(self, constants: ConstantFolder) -> None:
        self._constants = constants
        self.known: dict[Node, float] = {}

    def is_far_from_overflow(self, root: Node) -> bool:
        known = self.known
        for node in () if root in known else postorder([root], _terms, known):
            if terms := _terms(node):
                known[node] = (math.prod if type(node) is ir.Mul else sum)(map(known.__getitem__, terms))
            else:
                known[node] = MODERATE if self._is_moderate(node) else math.inf
        return known[root] < _FAR_FROM_OVERFLOW

    def _is_moderate(self, node: Node) -> bool:
        if isinstance(node, Draw):
            return not node.args and node.law.growth <= 2
        if node.varies:
            return node.kind == ir.Kind.BOOLEAN
        if not node.contains(ir.Symbol):
            return (value := self._constants.peek(node)) is not None and -MODERATE < value < MODERATE
        return bool(self._constants.value(ir.Lt(ir.Abs(node), int(MODERATE))))


def _terms(node: Node) -> Sequence[Node]:
    is_polynomial = type(node) is ir.Mul or type(node) in _SUMS
    return node.args if is_polynomial and len(node.args) <= _MOST_TERMS else ()
