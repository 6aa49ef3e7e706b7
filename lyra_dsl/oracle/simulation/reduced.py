"""Runs with less variance for their cost, which take over from plain ones where those would need many more.

They are longer, Rao-Blackwellised, and spread over lattices, some by rank. Each is still unbiased and independent of
the others. Their spread may miss what few runs meet, so their error has a floor: a share of what plain runs would have.
Where they turn out to gain little, they are pooled with the plain runs, so that the try costs nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lyra_dsl.ir import Feedback, Node
from lyra_dsl.ir.walk import dependencies, find, postorder
from lyra_dsl.oracle.algebra.noise import draws_by_key
from lyra_dsl.oracle.estimate import Progress
from lyra_dsl.oracle.numeric import replicates
from lyra_dsl.oracle.numeric.constants import Constants
from lyra_dsl.oracle.simulation.lattice import on_lattices
from lyra_dsl.oracle.simulation.ranking import by_rank
from lyra_dsl.oracle.simulation.rao_blackwell import rao_blackwellised
from lyra_dsl.oracle.simulation.rejection import with_rejection_sampling
from lyra_dsl.oracle.simulation.simulator import Simulator, summed
from lyra_dsl.runtime.kernels import Array

_LONGER = 4  # than a plain run: threads then hand over the interpreter's lock less often, and a lattice has more points
_LEAST_RATIO, _MOST_RATIO = 3, 30  # how many times the floor lies below the plain error
_FAR, _FARTHER = 4.0, 5.5  # normal scores
_STEEP = 8  # times the range, from the one to the other
_MOST_DRAWS = 32
_RANKING_COST = 1.3  # times the work of a run
_FIRST_RUN = 1 << 30  # past the plain runs
_FEWEST_RUNS, _FEWEST_ON_LATTICES = 10, 20  # whose errors are further from normal


class PlainRuns(NamedTuple):
    simulator: Simulator
    totals: Array  # by run, sum and row of arguments
    hits: float  # how often a run meets its rarest event


class ReducedRuns:
    """Its `totals` are scaled to the size of a plain run, of which one of its own is `size` times as large."""

    def __init__(self, pairs: Sequence[Sequence[Node]], constants: Constants, plain: PlainRuns, wanted: int) -> None:
        """They are to stand for `wanted` plain runs."""
        averaged = [(rao_blackwellised(value, rows), rows) for value, rows in pairs]
        longer = min(max(wanted // _FEWEST_RUNS, 1), _LONGER)
        rows, every_sum = plain.simulator.rows * longer, range(len(pairs))
        own = Simulator(
            with_rejection_sampling(averaged), constants, summed, rows, _FIRST_RUN, weighted=every_sum, longer=longer
        )
        ranked = by_rank(own)
        roots = on_lattices(ranked, own)
        self._plain, self._simulator = plain, own.reporting(list(map(summed, roots[::2], roots[1::2])))
        self._has_lattices, is_ranked = roots != own.roots, ranked != own.roots
        is_averaged = any(old is not new for (old, _), (new, _) in zip(pairs, averaged, strict=True))
        means = ["Rao-Blackwellised"] * is_averaged + ["stratified by rank"] * is_ranked
        means += ["on shifted lattices"] * (roots != ranked)
        self.description = ", ".join([own.description, *means])
        self.size, self.work = own.scale / plain.simulator.scale, own.work * (_RANKING_COST if is_ranked else 1)
        differ = bool(means) or self.size > 1.5
        self.are_worth_a_try = differ and not any(_has_steep_tail(value, constants) for value, _ in averaged)
        # A history's lattices are many and small, so the sum of their errors is as near normal as a plain run's.
        is_on_few = roots != ranked or (is_ranked and not find(Feedback, roots, dependencies))
        self.first_runs = _FEWEST_ON_LATTICES if is_on_few else _FEWEST_RUNS
        self.totals, self.is_pooled = plain.totals[:0], False

    def extend(self, count: int, progress: Progress | None) -> None:
        more = self._simulator.totals(range(len(self.totals), count), progress)
        self.totals = np.concatenate([self.totals, more / self.size])

    def estimates(self) -> Array:
        """Pooled runs count by their size, in the mean and in how far each lies from it."""
        if not self.is_pooled:
            return self.totals
        totals = np.concatenate([self._plain.totals, self.totals])
        sizes = np.repeat([1, self.size], [len(self._plain.totals), len(self.totals)])
        mean = np.average(totals, axis=0, weights=sizes)
        return mean + (totals - mean) * (sizes / sizes.mean())[:, None, None]

    def gain(self, gradient: Array) -> float:
        """How many times as large the variance of plain runs is, for as many rows."""
        return float(self._plain_error(gradient).max() / self.error(gradient).max()) ** 2

    def error(self, gradient: Array) -> Array:
        if self.is_pooled:
            return replicates.standard_error(self.estimates(), gradient)
        runs, own = len(self.totals), (self.totals * gradient).sum(axis=1)
        # With a heavy tail most sets of runs fall short, by about what lies beyond the farthest.
        beyond = np.abs(own - own.mean(axis=0)).max(axis=0) / runs
        # A lattice may meet an event equally often in every run, though its mean lies a fraction of a hit away.
        ratio = np.sqrt(self._plain.hits * self.size * runs) / 1.5 if self._has_lattices else _MOST_RATIO
        floor = self._plain_error(gradient) / np.clip(ratio, _LEAST_RATIO, _MOST_RATIO)
        return np.maximum(np.hypot(replicates.standard_error(self.totals, gradient), beyond), floor)

    def _plain_error(self, gradient: Array) -> Array:
        """What plain runs of as many rows would have."""
        totals = self._plain.totals
        return replicates.standard_error(totals, gradient) * np.sqrt(len(totals) / (len(self.totals) * self.size))


def _has_steep_tail(value: Node, constants: Constants) -> bool:
    """Whether its range soars as one draw goes far out, as that of `exp(2*z)` does.

    Reduced runs stop at far fewer rows, and on a lattice their error is then that of the few farthest. Most sets of
    them would fall short, and show too small a spread when they do.
    """
    draws = list(draws_by_key(postorder([value], dependencies)).values())[:_MOST_DRAWS]

    def span(versions: Sequence[Node], score: float) -> float:
        low, high = constants.ranges(1.0, {draw: constants.ranges(score).of(draw) for draw in versions}).of(value)
        return high - low

    return any(_STEEP * span(versions, _FAR) < span(versions, _FARTHER) < np.inf for versions in draws)
