"""Tabulates the integral of a function of time that all rows share, such as a baseline hazard, and its inverse.

The first stage holds accurate panels from an origin onwards, for as far as the function is valid and affordable. The
second holds short polynomials of those results, in cells that a float's leading bits index without a search. A table
depends on the function alone, never on the rows that use it. It answers NaN where it doesn't reach.
"""

import functools
from collections.abc import Callable

import numpy as np

from lyra_dsl.runtime.kernels import Array
from lyra_dsl.survival.numerical.integrand import Integrand, just_after
from lyra_dsl.survival.numerical.marching import FOR_TRUTHS, HORIZON, March
from lyra_dsl.survival.numerical.panels import blocks, horner, joined, product

_SEGMENT_ENDS = 2.0 ** np.arange(-40, 40.1, 0.5)  # after the origin; the segments are integrated side by side
_MOST_ROUNDS = 100
_NEGLIGIBLE = 1e-18

_FRACTION_BITS = 46  # of a float's 52, which leaves 64 cells between powers of two
_FIRST_CELL, _END_CELL = np.array([2.0**-24, 2.0**16]).view(np.int64) >> _FRACTION_BITS
_FITTED = 0.5 - 0.5 * np.cos(np.pi * (np.arange(6) + 0.5) / 6)
_TESTED = np.array([0, 0.5, 1])
_CELL_TOLERANCE = 1e-13


class TabulatedBaseline:
    """`given` holds numbers, not arrays. The table covers the times from `origin` to `end`."""

    def __init__(self, integrand: Integrand, is_hazard: bool, origin: float, high: float, *given: float) -> None:
        high = min(high, HORIZON)
        edges = np.unique(np.minimum(origin + np.concatenate([[0], _SEGMENT_ENDS, [np.inf]]), high))
        if high < origin + _SEGMENT_ENDS[-1]:  # a little further, so that the cell that holds the limit can be fitted
            edges = np.append(edges, high + (high - origin) / 8)
        values = [np.float64(value) for value in given]
        march = March(integrand, edges[:-1], edges[1:], values, FOR_TRUTHS, is_hazard)
        rounds = list(march.run(_MOST_ROUNDS, floor=_NEGLIGIBLE))
        is_valid = np.logical_and.accumulate(np.isfinite(march.total) & ~march.is_negative & (march.stop == edges[1:]))
        self.origin, self.end, self.total = origin, edges[np.count_nonzero(is_valid)], 0.0
        if self.end == origin:
            return
        totals = np.append(0, np.cumsum(march.total[is_valid]))
        segment, is_accepted, before, mass = (
            np.concatenate(parts)
            for parts in zip(*[(r.rows, r.is_accepted, r.before, r.mass) for r in rounds], strict=True)
        )
        panels, kept = joined([each.panels for each in rounds]), np.flatnonzero(is_accepted & is_valid[segment])
        kept = kept[np.argsort(panels.start[kept])]
        self._panels = panels.take(kept).in_powers()
        self._before, self._mass = totals[segment[kept]] + before[kept], mass[kept]
        self.total = totals[-1]
        start, end = self._panels.start, self._panels.end
        self._breaks = 1 + np.flatnonzero((integrand.limit(start, just_after(end), values) <= end)[:-1])
        self._high, self._is_whole = high, self.end >= high
        self._most = totals[np.searchsorted(edges, high)] if self._is_whole else self.total

    def integral(self, time: Array) -> Array:
        """From the origin."""
        if self.end == self.origin:
            return time * np.nan
        if len(later := (time != self.origin).nonzero()[0]) == len(time):
            return self._integrals(time - self.origin)
        totals = np.full(len(time), self._before[0])  # often half of the rows, where a clock starts late
        totals[later] = self._integrals(time.take(later) - self.origin)
        return totals

    def inverse(self, integral: Array) -> Array:
        """Infinite where the table reaches its upper limit first."""
        if self.end == self.origin:
            return integral * np.nan
        within, times = (~(integral > self._most)).nonzero()[0], np.empty(len(integral))
        time = self._waits(integral if len(within) == len(times) else integral.take(within))
        time += self.origin
        times.fill(np.inf if self._is_whole else np.nan)
        times[within if len(within) < len(times) else ...] = np.minimum(time, self._high, out=time)
        return times

    @functools.cached_property
    def _integrals(self) -> "PiecewiseQuintic":
        return PiecewiseQuintic(self._integral_after, self._panels.start[self._breaks] - self.origin)

    @functools.cached_property
    def _waits(self) -> "PiecewiseQuintic":
        return PiecewiseQuintic(self._wait_for, self._before[self._breaks])

    def _integral_after(self, wait: Array) -> Array:
        time, found = self.origin + wait, np.full(len(wait), np.nan)
        inside = np.flatnonzero((wait >= 0) & (time <= self.end))
        for rows in map(inside.__getitem__, blocks(len(inside))):
            places = np.searchsorted(self._panels.start, time[rows], side="right") - 1
            panels = self._panels.take(places)
            found[rows] = self._before[places] + panels.integral_to(panels.place_of(time[rows]))
        return found

    def _wait_for(self, integral: Array) -> Array:
        found = np.full(len(integral), np.nan)
        inside = np.flatnonzero((integral > self._before[0]) & (integral <= self.total))
        for rows in map(inside.__getitem__, blocks(len(inside))):
            places = np.searchsorted(self._before, integral[rows]) - 1
            wanted, whole = integral[rows] - self._before[places], self._mass[places]
            found[rows] = self._panels.take(places).inverse(wanted, whole, np.ones(len(rows))) - self.origin
        found[integral <= self._before[0]] = 0  # a cumulative hazard may jump at the origin
        return found


class PiecewiseQuintic:
    """A function of a positive number, as a quintic in each cell. Cells where that is not accurate use the function.

    A cell is cut at any of the `breaks`, even a smooth one, so that twins who differ only after it agree before it.
    """

    def __init__(self, function: Callable[[Array], Array], breaks: Array) -> None:
        self._function = function
        whole = (np.arange(_FIRST_CELL, _END_CELL + 1) << _FRACTION_BITS).view(np.float64)
        edges = np.union1d(whole, breaks.clip(whole[0], whole[-1]))
        points = edges[:-1] + np.diff(edges) * np.append(_FITTED, _TESTED)[:, None]
        fitted, tested = np.split(function(points.ravel()).reshape(points.shape), [len(_FITTED)])
        coefficients = product(np.linalg.inv(np.vander(_FITTED, increasing=True)), fitted - fitted[0])
        coefficients[0] += fitted[0]
        errors = np.abs(horner(coefficients, _TESTED[:, None]) - tested).max(axis=0)
        # The second bound is on the error of the argument that the value stands for, which matters where it is flat.
        allowed = np.minimum(_CELL_TOLERANCE * np.abs(tested[1]), 1e-9 * np.abs(tested[2] - tested[0]))
        coefficients[:, ~(errors <= allowed)] = np.nan
        places, beyond = edges.searchsorted(whole), np.full((len(_FITTED), 1), np.nan)
        uncut = np.where(np.diff(places) == 1, coefficients[:, places[:-1]], np.nan)
        self._coefficients = np.hstack([beyond, uncut * 2.0 ** (-_FRACTION_BITS * np.c_[: len(_FITTED)]), beyond])
        self._edges, self._parts = edges, np.hstack([beyond, coefficients, beyond])

    def __call__(self, x: Array) -> Array:
        bits = x.view(np.int64)
        cells = bits >> _FRACTION_BITS
        cells -= _FIRST_CELL - 1
        fraction = (bits & (1 << _FRACTION_BITS) - 1).astype(float)
        value = horner(self._coefficients.take(cells, axis=1, mode="clip"), fraction)
        if len(missed := np.isnan(value).nonzero()[0]):
            value[missed] = self._in_cut_cells(x.take(missed))
        return value

    def _in_cut_cells(self, x: Array) -> Array:
        places = self._edges.searchsorted(x)
        start, end = self._edges.take(places - 1), self._edges.take(places, mode="clip")
        value = horner(self._parts.take(places, axis=1), (x - start) / (end - start))
        if len(missed := np.isnan(value).nonzero()[0]):
            value[missed] = self._function(x[missed])
        return value


@functools.lru_cache(maxsize=96)
def baseline(integrand: Integrand, is_hazard: bool, origin: float, high: float, *given: float) -> TabulatedBaseline:
    return TabulatedBaseline(integrand, is_hazard, origin, high, *given)
