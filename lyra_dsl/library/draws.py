"""The operations that hold a standard law: a draw from it, and its quantile function."""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from lyra_dsl.ir import Kind, Level, Node, Operation, RangeAnalysis
from lyra_dsl.ir.fields import attribute, levels, operand, operands
from lyra_dsl.library.law import Law
from lyra_dsl.numerics import intervals as iv
from lyra_dsl.numerics.intervals import Interval


class OfLaw(Operation):
    """An operation on a standard law. Each subclass declares the `shapes` as its last operands, and a `key`."""

    is_pointwise = True
    law: Law = attribute()

    if TYPE_CHECKING:

        @property
        def key(self) -> str: ...
        @property
        def shapes(self) -> Sequence[Node]: ...

    def infer_kind(self, widest: Kind) -> Kind:
        return Kind.INTEGER if self.law.discrete else Kind.REAL

    def sort_label(self) -> object:
        return ["", self.attributes[-1], self.law.name]

    def _between_scores(self, scores: Interval, shapes: Sequence[Node], ranges: RangeAnalysis) -> Interval:
        if self.law.name == "normal":
            return scores
        least, most = self.law.support(*shapes)
        low, high = _corner_quantiles(self.law, scores, *map(ranges.of, shapes))
        return max(low, ranges.of(least)[0]), min(high, ranges.of(most)[1])


class Draw(OfLaw, op="draw"):
    """A draw for each row of the levels `per`: the law's quantile at the uniform that `key` names.

    Draws with one key share that uniform, which gives twins common random numbers. Where no shape varies, no twin can
    tell generators apart, so the sampler may use a faster one than inversion.
    """

    always_varies = is_random = True
    key: str = attribute()  # the variable's name, the component, and the draw's place in the entry
    shapes: Sequence[Node] = operands(default=())
    per: Iterable[Level] = levels(default=())

    def enclose(self, ranges: RangeAnalysis) -> Interval:
        return self._between_scores((-ranges.score, ranges.score), self.shapes, ranges)


class InverseCdf(OfLaw, op="quantile"):
    """The law's quantile at `share`. `key` is that of the draw that it stands for, if any."""

    share: Node = operand()
    shapes: Sequence[Node] = operands(default=())
    key: str = attribute(default="")

    def evaluate(self, *args: Any) -> Any:
        law = self.law
        is_by_row = np.ndim(args[0]) == 1 and all(np.shape(arg) in ((), args[0].shape) for arg in args)
        return np.asarray((law.invert if law.invert and is_by_row else law.quantile)(*args), np.float64)[()]

    def enclose(self, ranges: RangeAnalysis) -> Interval:
        return self._between_scores(iv.rising(special.ndtri, iv.UNIT)(ranges.of(self.share)), self.shapes, ranges)


class AtScore(OfLaw, op="at_score"):
    """The law's quantile at Phi(score), with all its digits in both tails."""

    score: Node = operand()
    shapes: Sequence[Node] = operands(default=())
    key: str = attribute(default="")

    def evaluate(self, *args: Any) -> Any:
        return self.law.at_score(*args)

    def enclose(self, ranges: RangeAnalysis) -> Interval:
        return self._between_scores(ranges.of(self.score), self.shapes, ranges)


@functools.lru_cache(maxsize=1024)
def _corner_quantiles(law: Law, scores: Interval, *shapes: Interval) -> Interval:
    is_bounded = all(map(math.isfinite, itertools.chain(scores, *shapes)))
    if not is_bounded or not (law.monotone or all(a == b for a, b in shapes)):
        return iv.ANYTHING
    # NumPy's floats, since Python's raise at a bad shape.
    corners = [list(map(np.float64, corner)) for corner in set(itertools.product(*shapes))]
    ends = [law.at_score(np.float64(score), *corner) for corner in corners for score in scores]
    # A shape may be impossible at a corner, as in `Poisson(x) if x > 0 else 0`. The other corners then bound nothing.
    return (float(min(ends)), float(max(ends))) if all(map(math.isfinite, ends)) else iv.ANYTHING
