"""Finds the comparisons and roundings that may meet a tie, for every evaluator to decide by `runtime.ties`.

Two numbers tie where they differ by rounding error alone, as 0.1*3 and 0.3 do. A value with a continuous draw that
nothing can cancel or switch off ties with probability zero, so most comparisons need no care. For the others, this
builds a node for the *size* of the terms, to which rounding error is proportional: a running error bound (Higham,
Accuracy and Stability of Numerical Algorithms, 2002, section 3.3).

An operation takes part through `Node.can_tie`, `copies` and `is_positive`. One that declares nothing and reads other
rows is taken for a long sum, in which draws may cancel.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lyra_dsl import ir
from lyra_dsl.ir import ZERO, Abs, GroupSummary, Kind, Node
from lyra_dsl.ir.walk import postorder, unwrap, with_args
from lyra_dsl.library import OfLaw

_MANY_ROUNDINGS = 100  # in a sum over rows or periods
_INFINITY = ir.const(float("inf"))


class _Sources(NamedTuple):
    """The continuous draws in a value, as bit masks."""

    every: int = 0
    lasting: int = 0  # those that nothing can cancel or switch off
    is_rounded: bool = False  # it may have a value with positive probability, and miss that value by rounding
    has_pieces: bool = False  # it is not one smooth function
    in_some_piece: int = 0  # of a choice among values, draws of which one lasts in each


class Ties:
    """A size is not traced beneath the nodes where `is_leaf` holds.

    Set `is_simplified` where equal terms have been cancelled, so that no smooth function of draws is a constant.
    """

    def __init__(self, is_leaf: Callable[[Node], bool] = lambda _: False, is_simplified: bool = False) -> None:
        self._is_leaf, self._is_simplified = is_leaf, is_simplified
        self._bits: dict[str, int] = {}
        self._sources: dict[Node, _Sources] = {}
        self._sizes: dict[Node, Node] = {}
        self._found: dict[Node, Node | None] = {}

    def size(self, node: Node) -> Node | None:
        """The size to decide the node's ties by. None where it has none that rounding could upset."""
        if node.can_tie and node not in self._found:
            self._found[node] = self._size_of_distance(node) if self._may_tie(node) else None
        return self._found.get(node)

    def operands(self, node: Node) -> Sequence[Node]:
        """The node's operands, and then its size if it has one."""
        return (*node.args, size) if node.can_tie and (size := self.size(node)) else node.args

    def _may_tie(self, decision: Node) -> bool:
        sides = decision.args
        if all(side.kind != Kind.REAL for side in sides) or _INFINITY in sides or sides[1:] == sides[:1]:
            return False
        if ZERO in sides and not any(unwrap(side).args for side in sides):
            return False
        if isinstance(decision, ir.Comparison) and all(map(_is_rounded_once, sides)):
            return False
        for node in postorder(sides, _real_operands, self._sources):
            self._sources[node] = self._traced(node)
        parts = [self._sources[side] for side in sides]
        is_smooth = any(part.every for part in parts) and not any(part.has_pieces for part in parts)
        if (
            _lasting(parts)
            or _always_has_own_draw(parts)
            or (is_smooth and self._is_simplified and not isinstance(decision, ir.Eq))
        ):
            return False
        return any(part.is_rounded for part in parts) or (len(parts) > 1 and bool(parts[0].every & parts[1].every))

    def _traced(self, node: Node) -> _Sources:
        if node.kind != Kind.REAL or isinstance(node, (ir.Const, ir.Take)):
            return _Sources()
        operands = _real_operands(node)
        parts = [self._sources[operand] for operand in operands]
        every = functools.reduce(operator.or_, [part.every for part in parts], 0)
        has_pieces = isinstance(node, Abs) or any(part.has_pieces for part in parts)
        if isinstance(node, (OfLaw, ir.Stratified)) and node.is_random:
            own = self._bits.setdefault(node.key, 1 << len(self._bits))
            return _Sources(every | own, own)
        if node.copies and parts:
            lasting = functools.reduce(operator.and_, [part.lasting for part in parts])
            pieces = [part.lasting or part.in_some_piece for part in parts]
            in_some_piece = functools.reduce(operator.or_, pieces) if all(pieces) else 0
            is_rounded = any(part.is_rounded for part in parts)
            return _Sources(every, lasting, is_rounded, has_pieces or len(parts) > 1, in_some_piece)
        is_gated = isinstance(node, (ir.Mul, ir.Div, ir.Pow)) and any(map(self._may_vanish, operands))
        lasting = _lasting(parts) if node.is_pointwise and not is_gated else 0
        is_switched = is_gated and any(not part.every for part, of in zip(parts, operands, strict=True) if of.varies)
        return _Sources(every, lasting, not lasting, has_pieces or is_switched)

    def _may_vanish(self, node: Node) -> bool:
        return node is ZERO or (node.varies and not (self._sources[node].lasting or unwrap(node).is_positive))

    def _size_of_distance(self, node: Node) -> Node:
        """That of the distance that `nearest_jump` gives."""
        for part in postorder(node.args, self._sized_operands, self._sizes):
            self._sizes[part] = self._size(part, self._sized_operands(part))
        return self._size((ir.Div if isinstance(node, ir.Mod) else ir.Add)(*node.args), node.args)

    def _sized_operands(self, node: Node) -> Sequence[Node]:
        if node.kind != Kind.REAL or self._is_leaf(node):
            return ()
        if isinstance(node, GroupSummary):
            return (node.value,) if node.summary.name in ("sum", "mean") else ()
        if node.copies:
            return node.args[node.copies]
        return node.args if isinstance(node, (ir.Add, ir.Sub, ir.Mul, ir.Div, ir.Mod)) else ()

    def _size(self, node: Node, operands: Sequence[Node]) -> Node:
        sizes = [self._sizes[operand] for operand in operands]
        match node:
            case ir.Const(number=number):
                return ir.const(max(number, -number))
            case _ if not operands:
                reads_other_rows = node.varies and not node.is_pointwise and not node.is_random
                is_long_sum = node.kind == Kind.REAL and (reads_other_rows or isinstance(node, ir.Element))
                return _MANY_ROUNDINGS * Abs(node) if is_long_sum else Abs(node)
            case ir.Add() | ir.Sub():
                return ir.Add(*sizes) if len(sizes) > 1 else sizes[0]
            case ir.Div(right=divisor):
                return sizes[0] * sizes[1] / (divisor * divisor)
            case GroupSummary():
                return _MANY_ROUNDINGS * with_args(node, [*sizes, *node.args[1:]])
            case ir.Extreme() | ir.Clip() | ir.Confine():  # the bound that is not taken may be infinite
                return ir.Min(ir.Max(*sizes), _MANY_ROUNDINGS * Abs(node))
            case ir.Alias() | ir.Neg() | Abs() | ir.Mod():
                return sizes[0]
        args = list(node.args)  # a product, or a choice among operands, is the same operation on their sizes
        args[node.copies or slice(None)] = sizes
        return with_args(node, args)


def _real_operands(node: Node) -> Sequence[Node]:
    if node.kind != Kind.REAL or not node.varies:
        return ()
    return (node.value,) if isinstance(node, GroupSummary) else node.args[node.copies or slice(None)]


def _is_rounded_once(node: Node) -> bool:
    """Whether it is a quotient of whole numbers, and so the float nearest to its value: equals stay equal."""
    node = unwrap(node)
    if isinstance(node, ir.Const):  # one of many digits may stand for a simpler number, as 0.3333333333333333 does
        return getattr(node.number, "denominator", 1) <= 10**6
    return all(part.kind != Kind.REAL for part in (node.args if type(node) is ir.Div else [node]))


def _always_has_own_draw(sides: Sequence[_Sources]) -> bool:
    """Whether in each piece of one side a draw lasts that the other lacks, as in `T <= min(dropout, closing)`."""
    pairs = itertools.permutations(sides, 2)
    return len(sides) == 2 and any(one.in_some_piece and not one.in_some_piece & other.every for one, other in pairs)


def _lasting(terms: Sequence[_Sources]) -> int:
    """The draws that last in one of the terms, and that no other holds."""
    once = twice = lasting = 0
    for term in terms:
        once, twice, lasting = once | term.every, twice | once & term.every, lasting | term.lasting
    return lasting & ~twice
