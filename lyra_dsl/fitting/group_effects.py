"""Least squares on the dummies of one factor or two, from sums by group. Each factor's groups are numbered from 0."""

import numpy as np

from lyra_dsl.fitting.design import weighted
from lyra_dsl.fitting.linear_algebra import REDUNDANT, combination
from lyra_dsl.runtime.ragged.rows import Array

_CELLS_PER_ROW = 4  # in the part of the table of units by periods that is held at once
_RIDGE = 1e-14  # keeps the equations regular, however weakly the periods are linked


class OneWayEffects:
    """`totals` has each group's weight."""

    def __init__(self, group: Array, groups: int, weights: Array | None) -> None:
        self.places, self._shape = group + groups * np.arange(len(group))[:, None], (len(group), groups)
        self.totals = self.sums(weights)
        self.shares = np.divide(1, self.totals, out=np.zeros(self._shape), where=self.totals > 0)

    def sums(self, values: Array | None) -> Array:
        return _sums(self.places, values, self._shape)

    def solve(self, values: Array) -> Array:
        """X (X'WX)⁻ X' values, where X holds the dummies."""
        return np.asarray((self.sums(values) * self.shares).take(self.places))


class TwoWayEffects:
    """The normal equations, with the first factor eliminated. It should be the one with more groups.

    The names take that one to be the unit. `earliest` has, for each period, the first that a chain of rows joins it to.
    """

    def __init__(self, unit: Array, units: int, time: Array, periods: int, weights: Array | None) -> None:
        self.units, self.periods = OneWayEffects(unit, units, weights), OneWayEffects(time, periods, weights)
        self._weights, samples = weights, np.arange(len(unit))[:, None]
        links, step = np.zeros((len(unit), periods, periods)), max(1, _CELLS_PER_ROW * unit.shape[1] // periods)
        for first in range(0, units, step):
            size = min(step, units - first)
            is_within = np.s_[...] if size == units else (unit >= first) & (unit < first + size)
            cells = (unit + (size * samples - first)) * periods + time
            table = _sums(cells[is_within], None if weights is None else weights[is_within], (len(unit), size, periods))
            links += table.mT @ (table * self.units.shares[:, first : first + size, None])
        links = np.where((links > 0) & ~np.eye(periods, dtype=bool), links, 0)
        self.earliest = _earliest_linked(links > 0)
        self._inverse, is_weak = _inverse(links, self.earliest)
        self.is_singular: Array = is_weak | self.earliest.any(axis=1)

    def solve(self, values: Array) -> Array:
        """X (X'WX)⁻ X' values, where X holds the dummies of both."""
        within = values - weighted(self.units.solve(values), self._weights)
        by_period = combination(self.periods.sums(within), self._inverse).take(self.periods.places)
        return np.asarray(by_period + self.units.solve(values - weighted(by_period, self._weights)))


def _inverse(links: Array, sets: Array) -> tuple[Array, Array]:
    """Of the periods' equations, with one effect held at 0 in each set of linked periods.

    That is the heaviest, and the equations are scaled, so that periods may differ in weight by any factor. Also
    marks the samples in which a set hangs together only by rows of negligible weight.
    """
    totals, places = links.sum(axis=2), np.arange(links.shape[1])
    is_held = np.where(sets[..., None] == sets[:, None], totals[:, None], -1).argmax(axis=2) == places
    scales = 1 / np.sqrt(np.where(is_held, np.inf, totals))
    matrix = -links * scales[..., None] * scales[:, None]
    matrix[:, places, places] = 1 + _RIDGE
    inverse = np.linalg.inv(matrix)
    return inverse * scales[..., None] * scales[:, None], REDUNDANT * inverse[:, places, places].max(axis=1) > 1


def _sums(codes: Array, values: Array | None, shape: tuple[int, ...]) -> Array:
    found = np.bincount(codes.ravel(), None if values is None else values.ravel(), np.prod(shape))
    return found.reshape(shape).astype(float, copy=False)


def _earliest_linked(is_linked: Array) -> Array:
    """Each squaring doubles the chains' length."""
    is_linked = is_linked | np.eye(is_linked.shape[1], dtype=bool)
    while ((farther := (links := is_linked.astype(np.float32)) @ links > 0) != is_linked).any():
        is_linked = farther
    return np.asarray(is_linked.argmax(axis=2))
