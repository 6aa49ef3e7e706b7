"""The range of values that a node can take, by interval arithmetic (Moore, Interval Analysis, 1966).

Each operation gives its own rule, as `Node.enclose`. This module adds what needs more than one node: ties, shares of a
total, cycles and tallies. The ends are not rounded outwards, and an interval holds only possible values.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from operator import attrgetter

import numpy as np

from lyra_dsl import ir
from lyra_dsl.analysis.interpreter import Interpreter
from lyra_dsl.analysis.tallies import difference_range
from lyra_dsl.ir import Add, Div, Feedback, Function, Kind, Node
from lyra_dsl.ir.walk import dependencies, postorder, unwrap
from lyra_dsl.numerics import intervals as iv
from lyra_dsl.numerics.intervals import Interval
from lyra_dsl.runtime.ties import is_tie

UNKNOWN_SIZE = 3  # stands for that of a level, where no range shows it

_HUGE = 1e100
_MOST_SUMMANDS = 500
_INNER_TERMS = 100  # how much larger than its outermost terms the size of a sum may be
_DIVISIONS = ir.op_bits(Div)
_BOOLEAN = Kind.BOOLEAN  # an enum's member is slow to look up


class Ranges(Interpreter[Interval]):
    """Intervals that hold while every draw stays within `score` normal scores of its median.

    A param that `values` lacks may be anything. `known` gives the ranges of further nodes, such as arguments.
    """

    def __init__(self, values: ir.Values, score: float = iv.INF, known: Mapping[Node, Interval] | None = None) -> None:
        super().__init__(attrgetter("range_operands"), known)
        self._values, self.score = values, score

    def proves(self, check: ir.Assert) -> bool:
        """Whether the assertion can't fail."""
        return self._without_ties(check.holds) == iv.ALWAYS or self.of(check.guard) == iv.NEVER

    def unproven(self, checks: Sequence[ir.Assert]) -> list[ir.Assert]:
        """Most ask only for a finite value, which its own range shows."""
        self.run([check.value if check.is_of_finiteness else check.holds for check in checks])
        doubtful = [it for it in checks if not (it.is_of_finiteness and all(map(math.isfinite, self.known[it.value])))]
        return [check for check in doubtful if not self.proves(check)]

    def size_of_terms(self, node: Node) -> float:
        """Roughly, the magnitude to which the rounding error of its range's finite ends is proportional."""
        terms = unwrap(node).args if isinstance(unwrap(node), (Add, ir.Sub)) else [node]
        return sum(max([abs(end) for end in self.of(term) if math.isfinite(end)], default=0) for term in terms)

    def typical_size(self, level: ir.Level) -> float:
        """About how many rows it has in each parent, to plan work by. It needs a `score` of 0."""
        if any(isinstance(arg, ir.InnerSimulation) for arg in unwrap(level.size).args):
            return 1  # what such a simulation counts lies far below its bound
        low, high = self.of(level.size)
        return max((low + high) / 2, 1) if high - low < 1e6 else UNKNOWN_SIZE

    def apply(self, node: Node, args: list[Interval]) -> Interval:
        if isinstance(node, Function):
            bounds = self._of_function(node, args)
        elif isinstance(node, ir.Alias):
            return args[0]
        elif isinstance(node, ir.Parameter) and node.name in self._values:
            bounds = (float(self._values[node.name]),) * 2
        else:
            bounds = self._of_cycle(node) if isinstance(node, Feedback) else node.enclose(self)
        return (max(bounds[0], 0.0), min(bounds[1], 1.0)) if node.kind is _BOOLEAN else bounds

    def _without_ties(self, condition: Node) -> Interval:
        """An assertion guards float arithmetic, in which 1 - 1e-15 is below 1 though the two tie."""
        if self.of(condition) == iv.UNIT and isinstance(condition, ir.And):
            return iv.both(*map(self._without_ties, condition.terms))
        is_ordering = self.of(condition) == iv.UNIT and isinstance(condition, (ir.Lt, ir.Le, ir.Gt, ir.Ge))
        return condition.enclose(self) if is_ordering else self.of(condition)

    def _of_function(self, node: Function, args: list[Interval]) -> Interval:
        if (type(node) is Div or type(node) is Add) and node.ops & _DIVISIONS and (share := self._of_share(node)):
            return share
        low, high = bounds = node.bounds(*args)
        if type(node) is ir.Sub and node.contains(Feedback):
            least, most = difference_range(node, self)
            return max(low, least), min(high, most)
        if node.can_tie and (at_ties := self._at_ties(node, args, bounds)) != bounds:
            return at_ties
        if low != high and not node.varies and all(least == most for least, most in args):
            value = node.evaluate(*[np.float64(point) for point, _ in args])
            return iv.from_ends(value, value)
        return bounds

    def _at_ties(self, node: Function, args: list[Interval], bounds: Interval) -> Interval:
        """The bounds of a function with jumps, widened where an end of its operands' ranges may tie with a jump."""
        if (bounds == iv.UNIT and node.kind is _BOOLEAN) or all(arg.kind != Kind.REAL for arg in node.args):
            return bounds
        if isinstance(node, ir.Mod):
            return iv.hull(bounds, iv.NEVER)
        first, *others = args
        if others and math.isinf(others[0][0]):
            return bounds
        size = _INNER_TERMS * sum(map(self.size_of_terms, node.args))
        for corner in zip(first, *[other[::-1] for other in others], strict=True):
            distance, at_jump = node.nearest_jump(np.rint, *corner)
            if distance and is_tie(distance, size):
                bounds = iv.hull(bounds, node.bounds(*[(point, point) for point in at_jump]))
        return bounds

    def _of_share(self, node: Div | Add) -> Interval | None:
        """Parts of a total, over that total, as in a softmax: intervals alone forget that they move together."""
        last = unwrap(node.args[-1]) if isinstance(node, Add) else node
        if not isinstance(last, Div):
            return None
        total = unwrap(last.right)
        if not isinstance(total, Add) and unwrap(last.left) is not total:
            return None
        terms = _summands(node)
        ratios = [term for term in terms if isinstance(term, Div) and unwrap(term.right) is total]
        if not ratios or len(ratios) < len(terms):
            return None
        parts, whole = Counter(part for ratio in ratios for part in _summands(ratio.left)), Counter(_summands(total))
        if not parts or not parts <= whole or any(self.of(part)[0] < 0 for part in whole):
            return None
        low, high = iv.divide(iv.add(*map(self.of, parts.elements())), self.of(ratios[0].right))
        return iv.ALWAYS if parts == whole else (max(low, 0.0), min(high, 1.0))

    def _of_cycle(self, feedback: Feedback) -> Interval:
        """By induction over the periods: a range holds if the cycle's equations never leave it."""
        reached = postorder([feedback], lambda node: () if _is_open(node) else dependencies(node))
        cycles = [node for node in reached if isinstance(node, Feedback)]
        for guess in () if any(map(_is_open, cycles)) else ((0.0, _HUGE), (-_HUGE, _HUGE)):
            assumed: dict[Node, Interval] = {node: iv.UNIT if node.kind is _BOOLEAN else guess for node in cycles}
            trial = type(self)(self._values, self.score, assumed | self.known)
            if all(iv.hull(guess, trial.of(node.target)) == guess for node in cycles):
                return trial.of(feedback.target)
        return iv.ANYTHING


def _is_open(node: Node) -> bool:
    """Whether it is the feedback of a variable that is still being built."""
    return isinstance(node, Feedback) and not node.is_closed


def _summands(root: Node) -> list[Node]:
    """The terms of a sum, or nothing if it has very many."""
    pending, found = [root], list[Node]()
    for _ in range(_MOST_SUMMANDS):
        if not pending:
            return found
        if isinstance(node := unwrap(pending.pop()), Add):
            pending += node.terms
        else:
            found.append(node)
    return []
