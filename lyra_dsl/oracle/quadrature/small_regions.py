"""Finds small regions in several dimensions that matter to an integral, but that searches along one axis would miss.

Such a region lies around an extremum of a breakpoint's signal, as a small disc does, or has corners where boundaries
meet. Newton's method finds both from a few random starts, and rings of points around each give its size. This is a
heuristic, so `integration` also compares the result with a Monte Carlo sample.
"""

from collections.abc import Sequence
from itertools import combinations, islice

import numpy as np

from lyra_dsl.ir import Node
from lyra_dsl.numerics.roots.newton import System, jacobian, newton
from lyra_dsl.oracle.numeric.constants import Constants
from lyra_dsl.oracle.quadrature.axes import IteratedIntegral
from lyra_dsl.oracle.quadrature.breakpoints import is_monotone
from lyra_dsl.runtime.kernels import Array

_STARTS = 4
_MOST_SEARCHES = 30
_REACH = 8.6
# In normal scores. The lines that quadrature searches anyway can't miss a region as wide as the first.
_RADII = 0.3 * 0.125 ** np.arange(12)


def small_region_edges(layout: IteratedIntegral, constants: Constants) -> list[Array]:
    """For each axis, panel edges through and around each small region, for one row of arguments."""
    if not may_have_small_regions(layout):
        return [np.empty(0)] * len(layout.axes)
    free = [depth for depth, axis in enumerate(layout.axes) if not axis.is_stepwise]
    edges: list[list[float]] = [[] for _ in layout.axes]
    with np.errstate(all="ignore"):
        for centre, radius in _RegionSearch(layout, constants, free).regions():
            for depth, score in zip(free[:-1], centre, strict=False):
                edges[depth] += [score - 8 * radius, score, score + 8 * radius]
    return [np.unique(np.round(scores, 13)) for scores in edges]


def may_have_small_regions(layout: IteratedIntegral) -> bool:
    """It takes three straight edges to enclose a region, two if one is curved, or one that has a peak."""
    sharp = {signal: axes for signal, (is_sharp, axes) in layout.signals.items() if is_sharp and axes}
    curved = sum(not all(is_monotone(s, layout.axes[depth].score) for depth in axes) for s, axes in sharp.items())
    return bool(_peaked(layout)) or (len(sharp) + curved > 2 and any(len(axes) > 1 for axes in sharp.values()))


def _peaked(layout: IteratedIntegral) -> list[Node]:
    return [
        signal
        for signal, (_, axes) in layout.signals.items()
        if len(axes) > 1 and not any(is_monotone(signal, layout.axes[depth].score) for depth in axes)
    ]


class _RegionSearch:
    """Over the axes `free`. Each start has values of its own for the discrete axes."""

    def __init__(self, layout: IteratedIntegral, constants: Constants, free: Sequence[int]) -> None:
        self._layout, self._constants, self._free = layout, constants, free
        self._starts = np.random.default_rng(0).standard_normal((len(layout.axes), _STARTS))

    def _function(self, nodes: Sequence[Node], starts: Array) -> System:
        at = self._constants.function_of(nodes, [axis.score for axis in self._layout.axes])
        return lambda points: at((dict(enumerate(starts)) | dict(zip(self._free, points, strict=True))).values())

    def regions(self) -> list[tuple[Array, float]]:
        """Each one's centre and rough radius."""
        size, found = len(self._free), []
        sharp = [signal for signal, (is_sharp, axes) in self._layout.signals.items() if is_sharp and axes]
        if peaked := _peaked(self._layout)[:_MOST_SEARCHES]:
            heights = self._function(peaked, self._starts)
            own = np.arange(len(peaked))
            found.append(self._solved(lambda z: np.moveaxis(jacobian(heights, z)[own, ..., own, :], 0, -2), len(own)))
        if corners := list(islice(combinations(range(len(sharp)), size), _MOST_SEARCHES)):
            edges, each, sides = self._function(sharp, self._starts), np.arange(len(corners)), np.transpose(corners)
            found.append(self._solved(lambda z: np.moveaxis(edges(z)[sides, ..., each, :], 1, -2), len(each)))
        centres = np.concatenate(found, axis=1) if found else np.empty((size, 0, _STARTS))
        system, start = np.isfinite(centres[0]).nonzero()
        points = self._starts[:, start]
        points[self._free] = centres[:, system, start]
        # Most starts lead to the same few points, and the integrand may cost much.
        _, firsts = np.unique(points.round(11), axis=1, return_index=True)
        return self._small(points[:, np.sort(firsts)]) if len(firsts) else []

    def _solved(self, systems: System, count: int) -> Array:
        """By coordinate, system and start."""
        return newton(systems, np.repeat(self._starts[self._free, None], count, axis=1), _REACH)

    def _small(self, points: Array) -> list[tuple[Array, float]]:
        """Those around which the integrand moves far more, close by, than it does along a ring further out."""
        centres, turns = points[self._free], np.random.default_rng(1).standard_normal((len(self._free), 1, 12, 1))
        offsets = turns / np.linalg.norm(turns, axis=0) * np.append(_RADII, 0)[:, None, None]
        (values,) = self._function([self._layout.integrand], points)(centres[:, None, None] + offsets)
        heights = np.abs(values - np.median(values[0], axis=0))
        stands_out = heights > 3 * np.sort(heights[0], axis=0)[-2]
        # A corner of a large region fills the same share of every ring.
        is_small = stands_out[-3:].any(axis=(0, 1)) | (stands_out.mean(axis=1).max(axis=0) > 0.2)
        radii = np.append(_RADII, _RADII[-1])[1:][stands_out[1:].any(axis=1).argmax(axis=0)]
        found = zip(centres[:, is_small].T, radii[is_small], strict=True)
        distinct = {(radius, *np.round(centre / radius, 1)): (centre, radius) for centre, radius in found}
        return sorted(distinct.values(), key=lambda region: region[1])[:8]
