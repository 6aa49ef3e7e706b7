"""Locates the breakpoints along one axis, for many values of the outer axes at once.

One value of the outer axes is a *line*. Along each, the signal is scanned on a grid, to which its local extrema are
added unless it is known to be monotone. Every crossing that the scan brackets is then found by Chandrupatla's method.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from lyra_dsl.ir import Node
from lyra_dsl.numerics.roots.bracketing import chandrupatla
from lyra_dsl.oracle.numeric.constants import take
from lyra_dsl.oracle.quadrature.breakpoints import LEVEL, BreakpointFinder
from lyra_dsl.runtime.kernels import Array

_FAR_SCAN = np.array([10.0, 12, 15, 19, 24, 30])
_SCAN = np.concatenate([-_FAR_SCAN, np.arange(-8.25, 8.3, 0.25), _FAR_SCAN])
_ZOOM = np.linspace(0, 1, 17)
_NEAR_ENOUGH = 0.01  # to the breakpoint of a steep change, in spans
_MOST_CUTS = 2_000_000
_MOST_CUTS_ON_A_LINE = 5_000


class OverBudgetError(Exception):
    """Quadrature would take more work than it may."""


def panel_edges(
    score: Node, finders: Sequence[BreakpointFinder], outer: Mapping[Node, Array], lines: int, start: Array
) -> Array:
    """For each line, the edges `start` and the cuts among them, in order. Rows are padded by repeating the last."""
    edges = start[None].repeat(lines, axis=0)
    by_line = take(outer, np.s_[:, None]) if finders else {}
    for finder in finders:
        points = edges
        if not finder.is_monotone:
            grid = np.unique(np.clip(_SCAN, start[0], start[-1]))
            if lines * len(_SCAN) > 5 * _MOST_CUTS:
                raise OverBudgetError
            # Both sides of each cut, where the signal may jump.
            sides = [edges - 1e-12, edges + 1e-12, np.broadcast_to(grid, (lines, len(grid)))]
            points = np.clip(np.sort(np.hstack(sides)), start[0], start[-1])
        signal, counts = finder.scan({**by_line, score: points})
        if not finder.is_monotone and len((turns := _turning_points(finder, score, outer, points, signal))[0]):
            points = _joined(points, *turns)
            signal, counts = finder.scan({**by_line, score: points})
        counts = np.broadcast_to(counts, points.shape)
        steps = np.abs(counts[:, 1:] - counts[:, :-1])
        if finder.steep and finder.is_monotone:
            # A panel that is no more than a span wide already is as good as one between two cuts.
            steps[np.abs(signal[:, 1:] - signal[:, :-1]) <= finder.steep.span] = 0
        edges = _joined(edges, *_crossings(finder, score, outer, points, counts, steps))
    return edges


def _joined(edges: Array, line: Array, cuts: Array) -> Array:
    if not len(line):
        return edges
    place = np.arange(len(line)) - np.searchsorted(line, line)
    if len(edges) * (place.max() + edges.shape[1]) > 10 * _MOST_CUTS:
        raise OverBudgetError
    extra = np.repeat(edges[:, -1:], place.max() + 1, axis=1)
    extra[line, place] = cuts
    return np.sort(np.hstack([edges, extra]))


def _turning_points(
    finder: BreakpointFinder, score: Node, outer: Mapping[Node, Array], points: Array, signal: Array
) -> tuple[Array, Array]:
    """The signal's peaks and troughs: between two points of a scan it may cross a level and come back."""
    signal = np.broadcast_to(signal, points.shape)
    change = np.diff(signal)
    slope = np.where(np.abs(change) > 1e-13 * np.abs(signal[:, 1:]), np.sign(change), 0)
    # Carry the last slope over flat stretches, and remember where it was seen.
    seen = np.maximum.accumulate(np.where(slope != 0, np.arange(slope.shape[1]), 0), axis=1)
    line, cell = np.nonzero(np.take_along_axis(slope, seen, 1)[:, :-1] * slope[:, 1:] < 0)
    if len(line) > _MOST_CUTS // 20:
        raise OverBudgetError
    low, high, is_trough = points[line, seen[line, cell]], points[line, cell + 2], slope[line, cell + 1]
    around = take(outer, line[:, None])
    for _ in range(10 if len(line) else 0):
        grid = low[:, None] + (high - low)[:, None] * _ZOOM
        heights = np.nan_to_num(is_trough[:, None] * finder.scan({**around, score: grid})[0], nan=np.inf)
        best, step = np.clip(heights.argmin(axis=1), 1, len(_ZOOM) - 2), (high - low) * _ZOOM[1]
        low, high = low + (best - 1) * step, low + (best + 1) * step
    return line, (low + high) / 2


def _crossings(
    finder: BreakpointFinder, score: Node, outer: Mapping[Node, Array], points: Array, counts: Array, steps: Array
) -> tuple[Array, Array]:
    """`steps` holds the number of cuts to find between each point and the next."""
    line, cell = (steps > 0).nonzero()
    if not len(line):
        return line, line
    repeats = steps[line, cell]
    if repeats.sum() > _MOST_CUTS or repeats.max() > _MOST_CUTS_ON_A_LINE:
        raise OverBudgetError
    which = np.repeat(np.arange(len(line)), repeats.astype(np.intp))
    line, cell = line[which], cell[which]
    level = np.minimum(counts[line, cell], counts[line, cell + 1]) + np.arange(len(which)) - which.searchsorted(which)
    around = {**take(outer, line), LEVEL: level}
    low, high, tolerance = points[line, cell], points[line, cell + 1], _NEAR_ENOUGH if finder.steep else 0
    return line, chandrupatla(lambda z: finder.gap({**around, score: z}), low, high, tolerance)
