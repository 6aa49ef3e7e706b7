"""Replays whole twin worlds on shared noise, for truths in which rows interact."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from lyra_dsl.library.kernels import Array
from lyra_dsl.model import Node, make, op_bits
from lyra_dsl.model.build import ROW
from lyra_dsl.model.walk import postorder
from lyra_dsl.oracle.algebra.forms import split_rational
from lyra_dsl.oracle.algebra.identity import normal_forms
from lyra_dsl.oracle.algebra.rewrite import canonical
from lyra_dsl.oracle.algebra.tails import Tails
from lyra_dsl.oracle.estimate import Progress
from lyra_dsl.oracle.numeric import replicates
from lyra_dsl.oracle.numeric.constants import Constants
from lyra_dsl.oracle.numeric.rare_flags import RareFlags
from lyra_dsl.oracle.numeric.runs import NOISY, Runs, summed

if TYPE_CHECKING:
    from lyra_dsl.oracle.numeric.shared_runs import SharedRuns

_FEWEST_RUNS = 10
_FEWEST_ROWS = 2_000
_USUAL_RUNS = 24
_MOST_RUNS = 200_000
# In operations on rows.
WORK_BUDGET = 1.2e9
_QUEUE_BUDGET = 3 * WORK_BUDGET  # most rows of a market pair a chooser with an option, and those cost less
_FEWEST_TELLING_RUNS, _FEW_VALUES = 8, 16
_PRACTICAL_SCORE = 8.2
_ROUNDING = 1e-8  # of a slope, which is a finite difference
_ROUNDING_OF_SUMS = 1e-14
# Such runs mostly fall short of the mean, and show too small a spread when they do.
_WIDENING_WITHOUT_VARIANCE = 1.5


def replayed_sum(value: Node, rows: Node) -> Node:
    """The expected sum of `value` over `rows`, up to a factor that all sums of one truth share."""
    return make("integral", value, rows, data="replay")


def is_replayed(leaf: Node) -> bool:
    return bool(leaf.data == "replay")


class ReplayReplicates:
    """Each replicate is one run on a seed of its own, and holds as many independent worlds or units as is efficient."""

    def __init__(
        self,
        leaves: Sequence[Node],
        constants: Constants,
        patience: float,
        progress: Progress | None,
        first_run: int,
        shared: "SharedRuns | None",
    ) -> None:
        self.leaves, self._progress, self._values = leaves, progress, constants.values
        # In a very wide world even the fewest runs would overspend, unless they are short.
        affordable = patience * WORK_BUDGET / (_FEWEST_RUNS * len(postorder(leaves)))
        pairs, most_rows = [leaf.args for leaf in leaves], max(affordable, _FEWEST_ROWS)
        self._runs = Runs(pairs, constants, summed, most_rows, first_run, weighted=range(len(leaves)))
        self._flags = RareFlags(self._runs, self._runs.constants().ranges(_PRACTICAL_SCORE))
        is_shared = self._runs.has_queue and not (constants.arguments or self._runs.is_weighted)
        self._run: list[Callable[[range, Progress | None], Array]] = []  # side by side, they give the sums and counts
        if shared and is_shared:
            self._run.append(partial(shared.totals, leaves, self._runs))
        if own := [*([] if self._run else self._runs.outputs), *self._flags.counts]:
            self._run.append(self._runs.reporting(own).totals)
        # A market's truths are dear, and are seldom wanted to more than two digits.
        self.relative_aim = 1e-2 if self._runs.has_queue else 1e-3
        self._tolerable = replicates.tolerable(has_levels=all(ROW not in leaf.args[1].levels for leaf in leaves))
        self.depends_on_n = self._runs.depends_on_n
        budget = _QUEUE_BUDGET if self._runs.has_queue else WORK_BUDGET
        self._most_runs = int(min(patience * budget / self._runs.work, _MOST_RUNS))
        ranges = constants.ranges()
        self._spans = np.array([np.diff(ranges.of(leaf.args[0])) for leaf in leaves])
        self._spans[self._spans > replicates.WIDEST_USEFUL_SPAN] = np.inf
        tails = Tails(ranges, is_flat=True)
        has_no_variance = any(0 < tails.of(canonical(leaf.args[0])).moments <= 2 for leaf in leaves)
        self._widening = _WIDENING_WITHOUT_VARIANCE if has_no_variance else 1
        self._totals = np.empty((0, len(leaves), constants.rows))
        self._counts = np.empty((0, len(self._flags.counts), constants.rows))
        self._extend(_FEWEST_RUNS if self._runs.has_queue else min(max(self._most_runs, _FEWEST_RUNS), _USUAL_RUNS))

    def _extend(self, count: int) -> None:
        results = [run(range(len(self._totals), count), self._progress) for run in self._run]
        totals, counts = np.split(np.concatenate(results, axis=1), [len(self.leaves)], axis=1)
        self._totals, self._counts = np.concatenate([self._totals, totals]), np.concatenate([self._counts, counts])

    def estimates(self) -> Array:
        return self._totals

    def _is_thin(self) -> Array:
        telling = (self._totals != np.median(self._totals, axis=0)).sum(axis=0)
        return (telling < _FEWEST_TELLING_RUNS) & (self._spans > 0)

    def error(self, slopes: Array) -> Array:
        """The runs' spread, and half the rule of three for each thing that they may not have met."""
        spread = self._widening * replicates.standard_error(self._totals, slopes)
        # A range can be vastly too wide, and the flips show what a rare flag is worth.
        farthest = np.abs(self._totals - np.median(self._totals, axis=0)).max(axis=0)
        extreme_row = self._is_thin() * np.minimum(self._spans, np.maximum(2 * farthest, 1)) * np.abs(slopes)
        flips = [
            np.abs((it * slopes).sum(axis=1)).mean(axis=0) for it in self._flags.effects(self._counts, self._totals)
        ]
        sizes = np.abs(self._totals.mean(axis=0) * slopes)
        unseen = extreme_row.sum(axis=0) + sum(flips)
        if (repeat := self._repeat_themselves(sizes, slopes)).any():
            unseen = np.where(repeat, (unseen + self._unlike_part(sizes, slopes)) * ~self._is_constant(slopes), unseen)
        return spread + 1.5 * unseen / len(self._totals)

    def _repeat_themselves(self, sizes: Array, slopes: Array) -> Array:
        """By row, whether the runs all agree, or have a few values only, as one for each stratum."""
        rounding = _ROUNDING * self._totals.std(axis=0) * np.abs(slopes) + _ROUNDING_OF_SUMS * sizes
        steps = np.diff(np.sort((self._totals * slopes).sum(axis=1), axis=0), axis=0)
        return (steps > rounding.sum(axis=0)).sum(axis=0) < min(len(self._totals) / 2, _FEW_VALUES)

    def _unlike_part(self, sizes: Array, slopes: Array) -> Array:
        """Such runs show only that a world or unit which differs is rare. It may differ by its own size."""
        rows = np.array([[self._runs.typical_rows(of)] for of in self._runs.roots[1::2]])
        by_one_in_each_row = rows * np.minimum(self._spans, 1) * np.abs(slopes)
        is_zero = np.abs(self._totals.mean(axis=0)) <= _ROUNDING_OF_SUMS * rows
        return np.where(is_zero, by_one_in_each_row, sizes).max(axis=0) / self._runs.parts.number

    def _is_constant(self, slopes: Array) -> Array:
        """By row, whether the sums that hold noise can be proved to cancel."""
        totals: dict[tuple[Node, Node], list[Array]] = {}
        for value, rows, slope in zip(self._forms[::2], self._forms[1::2], slopes, strict=True):
            times, rest = split_rational(value)
            if (value.ops | rows.ops) & (NOISY | op_bits("argument")) and times:
                totals.setdefault((rest, rows), []).append(float(times) * slope)
        cancel = [np.abs(np.sum(terms, 0)) <= _ROUNDING * np.abs(terms).sum(axis=0) for terms in totals.values()]
        return np.all([np.ones(slopes.shape[1], bool), *cancel], axis=0)

    @cached_property
    def _forms(self) -> list[Node]:
        return normal_forms([node for leaf in self.leaves for node in leaf.args], self._values)

    def improve(self, shortfall: float) -> bool:
        done = len(self._totals)
        most = self._most_runs
        if done >= most and not self._runs.has_queue:
            excess = shortfall * self.relative_aim / self._tolerable
            most = int(min(most * replicates.allowance(excess), 1.1 * done * excess**2))
        wanted = min(math.ceil(done * min(1.1 * shortfall**2, 50)), most)
        if wanted > done:
            self._extend(wanted)
        return wanted > done

    def doubt(self) -> str | None:
        varied = (self._totals != self._totals[0]).any(axis=0)
        return replicates.TOO_RARE if (self._is_thin() & varied & ~np.isfinite(self._spans)).any() else None

    def describe(self) -> str:
        return f"{len(self._totals):,} independent runs{self._runs.description}"
