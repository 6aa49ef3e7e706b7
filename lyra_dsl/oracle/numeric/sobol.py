"""Randomised quasi-Monte Carlo: the same Sobol' points under independent scrambles."""

from collections.abc import Sequence

import numpy as np

from lyra_dsl.library import LAWS, Ranges
from lyra_dsl.library.kernels import Array
from lyra_dsl.model import Node
from lyra_dsl.oracle.algebra.noise import random_nodes
from lyra_dsl.oracle.algebra.tails import Tails
from lyra_dsl.oracle.numeric import replicates
from lyra_dsl.oracle.numeric.constants import Constants, take
from lyra_dsl.oracle.numeric.landmarks import is_step
from lyra_dsl.oracle.numeric.program import Program, is_leaf
from lyra_dsl.oracle.numeric.scrambles import Scrambles
from lyra_dsl.oracle.numeric.sources import in_uniforms
from lyra_dsl.oracle.numeric.unseen import unseen_prizes
from lyra_dsl.runtime.threads import run_tasks

SEED = 0
_SCRAMBLES = 16
_FIRST_POINTS = 1 << 10
_BLOCK = 1 << 13
_MOST_POINTS = 1 << 26
# In additions. An inversion counts as many.
WORK_BUDGET = 4e9
_DEAR_FUNCTIONS = {"pow": 20, "sin": 25, "cos": 25, "Phi": 30, "where": 8}
# A variance that rests on fewer points than this is not to be believed.
_FEWEST_TELLING_POINTS = 25
_HEAVY_KURTOSIS = 50
_PRACTICAL_SCORE = 6.0


class SobolReplicates:
    def __init__(
        self, leaves: Sequence[Node], integrands: Sequence[Node], constants: Constants, patience: float
    ) -> None:
        self.leaves = leaves
        self._program = Program(in_uniforms(integrands), is_leaf)
        self._uniforms = [node for node in self._program.inputs if node.varies]
        # Levels give each key an address.
        has_levels = any("@" in node.data.key for node in self._uniforms)
        self.relative_aim, self._tolerable = 1e-3 if has_levels else 1e-4, replicates.tolerable(has_levels=has_levels)
        self._known = constants.inputs_of(self._program)
        self._rows = constants.rows if any(map(np.ndim, self._known.values())) else 1
        ranges = constants.ranges()
        self._spans = np.array([np.diff(ranges.of(integrand)) for integrand in integrands])
        cost = _point_cost(self._program, integrands, self._rows)
        self._most_points = min(patience * WORK_BUDGET / (_SCRAMBLES * cost), _MOST_POINTS)
        self._block = _BLOCK if len(self._uniforms) < 500 else _BLOCK // 8
        self._scrambles = Scrambles(len(self._uniforms), _SCRAMBLES, self._block, SEED)
        pilot = self._values(self._scrambles.points(np.s_[0:1], 0, 64))
        self._centre = np.median(pilot, axis=2, keepdims=True)
        self._bound_sparse(integrands, pilot, ranges, constants.ranges(_PRACTICAL_SCORE))
        self._spans[self._spans > replicates.WIDEST_USEFUL_SPAN] = np.inf
        self._prizes = _unseen_prizes(self._program.outputs, self._uniforms, self._scrambles, constants)
        self._has_jumps = np.array([[any(map(is_step, random_nodes([node])))] for node in self._program.outputs])
        self._sums = np.zeros((_SCRAMBLES, 3, len(leaves), self._rows))
        self._points = 0
        self._extend(_FIRST_POINTS // 2)
        self._extend(_FIRST_POINTS // 2)

    def _bound_sparse(self, integrands: Sequence[Node], pilot: Array, ranges: Ranges, practical: Ranges) -> None:
        """What is seldom anything but zero has too few values to show its tails, so its form must."""
        tails = Tails(ranges, is_flat=True)
        for leaf in map(int, np.flatnonzero((pilot == self._centre).mean(axis=2).max(axis=1) > 0.9)):
            if self._spans[leaf] == np.inf and tails.of(integrands[leaf]).moments > 4:
                self._spans[leaf] = np.ptp(practical.of(integrands[leaf]))

    def _values(self, points: Array, rows: slice = np.s_[:]) -> Array:
        """By leaf, row and point. Impossible values are known to be rare enough to ignore."""
        known = take(self._known, (rows, None)) | dict(zip(self._uniforms, points, strict=True))
        values = np.empty((len(self.leaves), len(range(self._rows)[rows]), points.shape[1]))
        for place, result in enumerate(self._program(known)):
            values[place] = result
        return np.nan_to_num(values, copy=False, posinf=np.inf, neginf=-np.inf) if np.isnan(values.sum()) else values

    def _extend(self, count: int) -> None:
        self._coarser = self.estimates() if self._points else None
        self._scrambles.prepare(self._points + count)
        size = min(count, self._block)
        together = min(self._block // size, _SCRAMBLES // 2)

        @np.errstate(all="ignore")
        def run(task: int) -> None:
            scrambles = np.s_[task * together : (task + 1) * together]
            for start in range(self._points, self._points + count, size):
                points = self._scrambles.points(scrambles, start, size)
                step = max(1, 2 * _BLOCK // points.shape[1])
                for rows in (np.s_[first : first + step] for first in range(0, self._rows, step)):
                    self._sums[scrambles, :, :, rows] += _power_sums(
                        self._values(points, rows) - self._centre[:, rows], size
                    )

        run_tasks(run, _SCRAMBLES // together)
        self._points += count

    def estimates(self) -> Array:
        return self._centre[:, :, 0] + self._sums[:, 0] / self._points

    def _is_thin(self) -> Array:
        _, squares, fourths = self._sums.sum(axis=0)
        return ~(squares**2 > _FEWEST_TELLING_POINTS * fourths) & (self._spans > 0)

    def error(self, slopes: Array) -> Array:
        # Work stops when the error looks small, so a lucky spread is held to what half the points showed.
        now, before = (replicates.standard_error(means, slopes) for means in (self.estimates(), self._coarser))
        thin, is_bounded = self._is_thin() & (slopes != 0), np.isfinite(self._spans)
        # What no point has hit may still have a probability of about 3 in their number.
        unseen = (np.where(thin & is_bounded, self._spans, self._prizes) * np.abs(slopes)).sum(axis=0) * 1.5
        # At a jump, every scramble may happen to put the one point that straddles it on the same side.
        _, squares, fourths = self._sums.sum(axis=0)
        unseen += 1.5 * (self._has_jumps * np.sqrt(fourths / np.maximum(squares, 1e-300)) * np.abs(slopes)).sum(axis=0)
        # With a heavy tail, most sets of points fall short, by about what lies beyond the largest value.
        count = _SCRAMBLES * self._points
        is_heavy = (count * fourths > _HEAVY_KURTOSIS * squares**2) & ~is_bounded
        beyond = (is_heavy * fourths**0.25 * np.abs(slopes)).sum(axis=0) / count
        widening = np.where((thin & ~is_bounded).any(axis=0), 2, 1)
        return widening * np.hypot(np.maximum(now, before / 2.5), beyond) + unseen / count

    def improve(self, shortfall: float) -> bool:
        if 2 * self._points > self._most_points * replicates.allowance(shortfall * self.relative_aim / self._tolerable):
            return False
        self._extend(self._points)
        return True

    def doubt(self) -> str | None:
        for leaf, row in np.argwhere(self._is_thin() & ~np.isfinite(self._spans))[:8]:
            blocks = (
                self._scrambles.points(np.s_[k : k + 1], 0, min(self._points, self._block)) for k in range(_SCRAMBLES)
            )
            sample = np.concatenate([self._values(points, np.s_[row : row + 1])[leaf, 0] for points in blocks])
            if (shape := replicates.tail_shape(sample)) is None:
                return replicates.TOO_RARE
            if not shape < replicates.HEAVIEST_TAIL:
                return replicates.TOO_HEAVY
        return None

    def describe(self) -> str:
        return f"{_SCRAMBLES} scrambles of {self._points:,} Sobol' points in {len(self._uniforms)} dimensions"


def _point_cost(program: Program, integrands: Sequence[Node], rows: int) -> int:
    nodes = random_nodes(integrands)
    arithmetic = len(program) + sum(_DEAR_FUNCTIONS.get(node.op, 0) for node in nodes)
    laws = [node.data.law for node in nodes if node.op in ("draw", "quantile", "at_score")]
    return arithmetic * rows + sum(LAWS[law].inversion_cost for law in laws)


def _power_sums(offsets: Array, size: int) -> Array:
    """The sums of the first, second and fourth powers, by scramble, power, leaf and row."""
    with np.errstate(all="ignore"):
        offsets = offsets.reshape(*offsets.shape[:2], -1, size)
        squares = offsets * offsets
        return np.moveaxis(np.array([part.sum(axis=3) for part in (offsets, squares, squares * squares)]), 3, 0)


def _unseen_prizes(
    integrands: Sequence[Node], uniforms: Sequence[Node], scrambles: Scrambles, constants: Constants
) -> Array:
    fixed = [node for node in Program(integrands, is_leaf).inputs if not node.varies]
    points = dict(zip(uniforms, scrambles.points(np.s_[0:2], 0, _FIRST_POINTS), strict=True))
    prizes = [unseen_prizes(integrands, row.of(fixed) | points, row) for row in constants.extreme_rows()[:2]]
    return np.max(prizes, axis=0)[:, None]
