"""Adaptive quadrature over normal scores, one axis inside another, with panels cut at the landmarks."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from lyra_dsl.library import Ranges
from lyra_dsl.library.intervals import absolute
from lyra_dsl.library.kernels import Array, normal_density
from lyra_dsl.model import Kind, Node
from lyra_dsl.model.walk import postorder
from lyra_dsl.oracle.algebra.facts import FARTHEST_SCORE
from lyra_dsl.oracle.algebra.noise import random_operands
from lyra_dsl.oracle.numeric.axes import Axis, Layout
from lyra_dsl.oracle.numeric.cuts import OverBudgetError, panel_edges
from lyra_dsl.oracle.numeric.needles import needle_edges
from lyra_dsl.oracle.numeric.program import Constants, Program, is_leaf, take

MOST_SOURCES = 22
_MOST_DIMENSIONS = 3
_PROMISED = 1e-9
_ROUNDING = 3e-14  # of the size of the integrand's terms
_IGNORED_PROBABILITY = 2e-9

_NEAR = np.array([-8.6, -4.0, 0.0, 4.0, 8.6])
_FAR = np.concatenate([[-FARTHEST_SCORE, -20, -13], _NEAR, [13, 20, FARTHEST_SCORE]])
_MOST_POINTS = 25_000_000
# In additions. A point costs some besides its integrand, and so does each search of a line for a landmark.
WORK_BUDGET = 1.5e9
_POINT_COST, _SEARCH_POINTS, _SCAN_POINTS = 20, 30, 200
_INVERSION_ERROR = 1e-11  # SciPy's, at extreme shapes
_MOST_SEARCHED_ROWS = 50
_IDLE_LINES = 100  # a search costs as much as this many lines before it has any
_MANY_PANELS = 200
_BLOCK = 16_384

# What is summed over the points of an axis.
_VALUE, _SIZE, _ERROR, _IMPOSSIBLE = range(4)


def has_few_dimensions(integrand: Node) -> bool:
    """A quick look, before the work of a layout."""
    smooth = postorder([integrand], lambda node: () if node.kind != Kind.REAL else random_operands(node))
    continuous = {node.data.key for node in smooth if node.op == "draw" and node.kind == Kind.REAL}
    return len(continuous) <= _MOST_DIMENSIONS


def integrate(layout: Layout, constants: Constants, patience: float = 1) -> tuple[Array, Array] | None:
    """The value and a bound on its error, for each row. None where that would miss the promised accuracy.

    `patience` is the share of the work budget that it may spend.
    """
    known = constants.of(layout.constants)
    rows = constants.rows if any(map(np.ndim, known.values())) else 1
    points = 100**layout.dimensions * 2 ** (len(layout.axes) - layout.dimensions)
    if layout.dimensions > _MOST_DIMENSIONS or points > _MOST_POINTS / 4 or rows * points > 20 * _MOST_POINTS:
        return None
    budget = patience * WORK_BUDGET
    if points * (layout.axes[-1].onward.cost + _POINT_COST) > budget:
        return None
    needles = needle_edges(layout, constants.row(0) if rows > 1 else constants)
    if any(map(len, needles)) and layout.dimensions > 2 and layout.has_slanted_edges:
        return None  # the tips of such a region would still be lost
    if any(map(len, needles)) and rows > 1:
        each = [integrate(layout, constants.row(row), patience) for row in range(rows) if rows <= _MOST_SEARCHED_ROWS]
        return tuple(np.hstack(each)) if each and None not in each else None  # type: ignore[arg-type]
    batches = np.array_split(np.arange(rows), min(rows, -(-rows * points // 200_000)))
    beyond = _mass_beyond_near(layout, constants)
    try:
        with np.errstate(all="ignore"):
            sums = np.hstack(
                [_integrate_rows(_Run(layout, len(b), needles, budget), take(known, b), beyond) for b in batches]
            )
    except OverBudgetError:
        return None
    value, size, error, impossible = sums
    is_accurate = (error <= _PROMISED * np.abs(value) + 10 * _ROUNDING * size) & (impossible < _IGNORED_PROBABILITY)
    if not is_accurate.all() or (layout.has_slanted_edges and not _agrees_with_sample(layout, constants, value[0])):
        return None
    return value, error + 4e-16 * size + layout.has_slow_inversions * _INVERSION_ERROR * np.abs(value)


def _mass_beyond_near(layout: Layout, constants: Constants) -> float:
    def largest(score: float) -> float:
        return absolute(Ranges(constants.values, score, constants.ranges()).of(layout.integrand))[1]

    farthest = largest(FARTHEST_SCORE)
    shells = [(_NEAR[-1], farthest)] if farthest < 1e3 else [(_NEAR[-1], largest(12)), (12, farthest)]
    return float(2 * len(layout.axes) * sum(special.ndtr(-score) * bound for score, bound in shells))


def _integrate_rows(run: "_Run", known: Mapping[Node, Array], beyond: float) -> Array:
    sums = run.integrate(known, _NEAR)
    if (beyond <= 1e-11 * np.abs(sums[_VALUE])).all():
        sums[_ERROR] += beyond
        return sums
    try:
        return run.integrate(known, _FAR)
    except OverBudgetError:
        # A count with a long tail has too many values to follow that far.
        sums[_ERROR] += beyond
        return sums


def _agrees_with_sample(layout: Layout, constants: Constants, value: float) -> bool:
    """A small region that is slanted to the axes can fall between the lines that were searched."""
    program, size = Program([layout.integrand], is_leaf), 1 << 15
    scores = np.random.default_rng(0).standard_normal((len(layout.axes), size))
    known = take(constants.of(node for node in program.inputs if not node.varies), 0)
    sample = np.nan_to_num(program(known | {axis.score: z for axis, z in zip(layout.axes, scores, strict=True)})[0])
    if value == 0 or np.count_nonzero(sample) < 100:
        return bool(value != 0 or not sample.any())
    return bool(abs(sample.mean() - value) <= 8 * sample.std() / np.sqrt(size) + 1e-9 * abs(value))


@functools.cache
def _lobatto(count: int) -> tuple[Array, Array, Array]:
    """Nodes and weights on [0, 1], and the matrix that gives the interpolant's last four Legendre coefficients.

    The nodes include both ends, so that a step or a spike at a panel's edge shows in those coefficients.
    """
    last = legendre.Legendre.basis(count - 1)
    inner = np.sort(last.deriv().roots().real)
    inner -= last.deriv()(inner) / last.deriv(2)(inner)
    nodes = np.concatenate([[-1], inner, [1]])
    weights = 1 / (count * (count - 1) * last(nodes) ** 2)
    return (nodes + 1) / 2, weights, np.linalg.inv(legendre.legvander(nodes, count - 1))[-4:].T


class _Run:
    """Integrates several rows at once. A line is one axis, at fixed values of a row and of the outer axes."""

    def __init__(self, layout: Layout, rows: int, needles: Sequence[Array], budget: float) -> None:
        self._axes, self._rows, self._needles, self._work_left = layout.axes, rows, needles, budget
        is_small = layout.dimensions < 2
        self._nodes, self._weights, self._to_tail = _lobatto(33 if is_small else 25)
        self._tolerance = 1e-12 if is_small else 1e-10

    def integrate(self, known: Mapping[Node, Array], edges: Array) -> Array:
        self._edges = [np.union1d(edges, np.clip(more, edges[0], edges[-1])) for more in self._needles]
        self._allowed = np.zeros(self._rows)
        return self._along(0, known, np.ones(self._rows), np.arange(self._rows))

    def _spend(self, work: float) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise OverBudgetError

    def _along(self, depth: int, outer: Mapping[Node, Array], weight: Array, row: Array) -> Array:
        axis = self._axes[depth]
        searches = [
            (_SEARCH_POINTS if f.is_monotone else _SCAN_POINTS) * (f.scan.cost + _POINT_COST) for f in axis.finders
        ]
        self._spend((len(row) + _IDLE_LINES) * sum(searches))
        start = self._edges[depth]
        edges = panel_edges(axis, outer, len(row), start[[0, -1]] if axis.is_stepwise else start)
        line, cell = np.nonzero(np.diff(edges) > 0)
        low, high = edges[line, cell], edges[line, cell + 1]
        if axis.is_stepwise:
            line, sums = self._sum_steps(depth, outer, weight, row, line, low, high)
        else:
            line, sums = self._refine(depth, outer, weight, row, line, low, high)
        return np.array([np.bincount(line, part, len(row)) for part in sums])

    def _sum_steps(
        self, depth: int, outer: Mapping[Node, Array], weight: Array, row: Array, line: Array, low: Array, high: Array
    ) -> tuple[Array, Array]:
        mass = np.abs(np.diff(special.ndtr(np.where(low >= 0, -1, 1) * np.array([low, high])), axis=0))[0]
        # Where the step's mass lies. Far out, a uniform rounds to 1, which may be on another step.
        nearest = np.clip(0, low, high)
        inside = (np.maximum(low, nearest - 1) + np.minimum(high, nearest + 1)) / 2
        return line, self._at(depth, outer, weight, row, line, inside[:, None], mass[:, None])[:, :, 0] * mass

    def _refine(
        self, depth: int, outer: Mapping[Node, Array], weight: Array, row: Array, line: Array, low: Array, high: Array
    ) -> tuple[Array, Array]:
        sums, own_error = self._panels(depth, outer, weight, row, line, low, high)
        crowded = len(line) + _MANY_PANELS * len(row)
        for _ in range(150):
            # So many panels suggest rounding noise inside the integrand. Then the promise is enough.
            tolerance = self._tolerance if len(line) < crowded else _PROMISED / 3
            split = self._too_coarse(depth, sums, own_error, weight[line], row[line], tolerance)
            split &= high - low > 1e-13 * np.abs(low)
            if not split.any():
                break
            middle, kept = (low[split] + high[split]) / 2, ~split
            halves = np.tile(line[split], 2), np.r_[low[split], middle], np.r_[middle, high[split]]
            new_sums, new_error = self._panels(depth, outer, weight, row, *halves)
            line, low, high = (np.r_[old[kept], new] for old, new in zip((line, low, high), halves, strict=True))
            sums, own_error = np.hstack([sums[:, kept], new_sums]), np.r_[own_error[kept], new_error]
        sums[_ERROR] += own_error
        return line, sums

    def _too_coarse(
        self, depth: int, sums: Array, own_error: Array, weight: Array, row: Array, tolerance: float
    ) -> Array:
        def by_row(values: Array) -> Array:
            return np.bincount(row, weight * values, self._rows)

        allowed = tolerance * np.abs(by_row(sums[_VALUE])) + _ROUNDING * by_row(sums[_SIZE])
        if depth == 0:
            self._allowed = allowed
        allowed = np.maximum(allowed, self._allowed)
        reducible = np.where(own_error > _ROUNDING * sums[_SIZE] + 2 * sums[_ERROR], own_error, 0)
        share = np.where(by_row(reducible) > allowed, allowed / np.bincount(row, minlength=self._rows), np.inf)
        return weight * reducible > share[row]

    def _panels(
        self, depth: int, outer: Mapping[Node, Array], weight: Array, row: Array, line: Array, low: Array, high: Array
    ) -> tuple[Array, Array]:
        if len(line) * len(self._nodes) * _POINT_COST > self._work_left:
            raise OverBudgetError
        width = high - low
        scores = low[:, None] + width[:, None] * self._nodes
        # Just inside, to stay on this panel's side of a jump.
        scores[:, 0] += np.minimum(4e-15 * (1 + np.abs(low)), 1e-3 * width)
        scores[:, -1] -= np.minimum(4e-15 * (1 + np.abs(high)), 1e-3 * width)
        density = normal_density(scores) * width[:, None]
        parts = self._at(depth, outer, weight, row, line, scores, density * self._weights)
        parts *= density
        tail = np.einsum("pn,nk->pk", parts[_VALUE], self._to_tail)
        sums, own_error = np.einsum("spn,n->sp", parts, self._weights), np.abs(tail).sum(axis=1)
        # A score is only good to its last bit, and no finer panel mends what that does to a steep integrand.
        jitter = 1e-15 * (np.abs(low) + np.abs(high)) * np.ptp(parts[_VALUE], axis=1) / width
        is_noise = own_error < jitter
        sums[_ERROR] += own_error * is_noise
        return sums, own_error * ~is_noise

    def _at(
        self, depth: int, outer: Mapping[Node, Array], weight: Array, row: Array, line: Array, z: Array, mass: Array
    ) -> Array:
        """The integral over the inner axes at the scores `z`, which has a row for each entry of `line`."""
        axis = self._axes[depth]
        self._spend(z.size * (axis.onward.cost + _POINT_COST))
        if axis is self._axes[-1]:
            return _integrand(axis, outer, line, z)
        values = axis.onward({**take(outer, line[:, None]), axis.score: z})
        inner = {
            node: np.broadcast_to(value, z.shape).ravel() if np.ndim(value) else value
            for node, value in zip(axis.onward.outputs, values, strict=True)
        }
        sums = self._along(depth + 1, inner, (weight[line, None] * mass).ravel(), np.repeat(row[line], z.shape[1]))
        return sums.reshape(4, *z.shape)


def _integrand(axis: Axis, outer: Mapping[Node, Array], line: Array, scores: Array) -> Array:
    parts = np.zeros((4, *scores.shape))
    step = _BLOCK // scores.shape[1]
    for start in range(0, len(line), step):
        block = np.s_[start : start + step]
        parts[_VALUE, block], parts[_SIZE, block] = axis.onward(
            {**take(outer, line[block, None]), axis.score: scores[block]}
        )
    impossible = ~np.isfinite(parts[_SIZE])
    if impossible.any():
        is_infinite = np.isinf(parts[_SIZE])
        parts[:, impossible] = 0
        # An overflow or a pole is no smaller than the values beside it.
        parts[_ERROR] = is_infinite * parts[_SIZE].max(axis=1, keepdims=True)
        parts[_IMPOSSIBLE, impossible] = 1
    return parts
