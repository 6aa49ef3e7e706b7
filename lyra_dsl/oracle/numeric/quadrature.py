"""Adaptive quadrature over normal scores, one axis inside another, with panels cut at the landmarks."""

import functools
from collections.abc import Mapping

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from lyra_dsl.library import Ranges
from lyra_dsl.library.intervals import absolute
from lyra_dsl.library.kernels import Array, normal_density
from lyra_dsl.model import Node
from lyra_dsl.oracle.algebra.facts import FARTHEST_SCORE
from lyra_dsl.oracle.numeric.axes import Axis, Layout
from lyra_dsl.oracle.numeric.cuts import OverBudgetError, panel_edges
from lyra_dsl.oracle.numeric.program import Constants, Program, is_leaf, take

MOST_SOURCES = 22
_MOST_DIMENSIONS = 3
_PROMISED = 1e-9
_ROUNDING = 3e-14  # of the size of the integrand's terms
_IGNORED_PROBABILITY = 2e-9

_NEAR = np.array([-8.6, -4.0, 0.0, 4.0, 8.6])
_FAR = np.concatenate([[-FARTHEST_SCORE, -20, -13], _NEAR, [13, 20, FARTHEST_SCORE]])
_MOST_POINTS = 25_000_000
_MOST_OPERATIONS = 1_000_000_000
_MANY_PANELS = 200
_BLOCK = 16_384

# What is summed over the points of an axis.
_VALUE, _SIZE, _ERROR, _IMPOSSIBLE = range(4)


def integrate(layout: Layout, constants: Constants) -> tuple[Array, Array] | None:
    """The value and a bound on its error, for each row. None where that would miss the promised accuracy."""
    known = constants.of(layout.constants)
    rows = constants.rows if any(map(np.ndim, known.values())) else 1
    points = 100**layout.dimensions * 2 ** (len(layout.axes) - layout.dimensions)
    if layout.dimensions > _MOST_DIMENSIONS or points > _MOST_POINTS / 4 or rows * points > 20 * _MOST_POINTS:
        return None
    batches = np.array_split(np.arange(rows), min(rows, -(-rows * points // 200_000)))
    beyond = _mass_beyond_near(layout, constants)
    try:
        with np.errstate(all="ignore"):
            sums = np.hstack([_integrate_rows(layout, take(known, batch), len(batch), beyond) for batch in batches])
    except OverBudgetError:
        return None
    value, size, error, impossible = sums
    is_accurate = (error <= _PROMISED * np.abs(value) + 10 * _ROUNDING * size) & (impossible < _IGNORED_PROBABILITY)
    if not is_accurate.all() or (layout.has_slanted_edges and not _agrees_with_sample(layout, constants, value[0])):
        return None
    return value, error + 4e-16 * size


def _mass_beyond_near(layout: Layout, constants: Constants) -> float:
    def largest(score: float) -> float:
        return absolute(Ranges(constants.values, score, constants.ranges()).of(layout.integrand))[1]

    farthest = largest(FARTHEST_SCORE)
    shells = [(_NEAR[-1], farthest)] if farthest < 1e3 else [(_NEAR[-1], largest(12)), (12, farthest)]
    return float(2 * len(layout.axes) * sum(special.ndtr(-score) * bound for score, bound in shells))


def _integrate_rows(layout: Layout, known: Mapping[Node, Array], rows: int, beyond: float) -> Array:
    sums = _Run(layout, rows, _NEAR).integrate(known)
    if (beyond <= 1e-11 * np.abs(sums[_VALUE])).all():
        sums[_ERROR] += beyond
        return sums
    try:
        return _Run(layout, rows, _FAR).integrate(known)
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

    def __init__(self, layout: Layout, rows: int, edges: Array) -> None:
        self._axes, self._rows, self._edges = layout.axes, rows, edges
        is_small = layout.dimensions < 2
        self._nodes, self._weights, self._to_tail = _lobatto(33 if is_small else 25)
        self._tolerance = 1e-12 if is_small else 1e-10
        self._allowed = np.zeros(rows)
        self._points_left = min(_MOST_POINTS, _MOST_OPERATIONS // len(self._axes[-1].onward))

    def integrate(self, known: Mapping[Node, Array]) -> Array:
        return self._along(0, known, np.ones(self._rows), np.arange(self._rows))

    def _along(self, depth: int, outer: Mapping[Node, Array], weight: Array, row: Array) -> Array:
        axis = self._axes[depth]
        edges = panel_edges(axis, outer, len(row), self._edges[[0, -1]] if axis.is_stepwise else self._edges)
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
        return line, self._at(depth, outer, weight, row, line, (low + high)[:, None] / 2, mass[:, None])[:, :, 0] * mass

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
        if len(line) * len(self._nodes) > self._points_left:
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
        self._points_left -= z.size
        if self._points_left < 0:
            raise OverBudgetError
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
        parts[:, impossible] = 0
        parts[_IMPOSSIBLE, impossible] = 1
    return parts
