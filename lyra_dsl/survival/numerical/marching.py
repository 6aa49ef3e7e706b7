"""Adaptive integration from left to right, with a panel and a step size for each row, as in an ODE solver.

In each round, every unfinished row tries one panel. A panel ends at the next breakpoint at the latest. If its error
estimate is too large, the row tries a shorter one. A row stops at its upper limit, or once its integral reaches a
target. So nothing that the integrand does later can change the row's result, or count as a fault.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lyra_dsl.runtime.kernels import Array
from lyra_dsl.survival.numerical.integrand import BESIDE, Integrand, just_after, of_rows
from lyra_dsl.survival.numerical.panels import NODES, TO_CHEBYSHEV, TimePanels, blocks, distinct, product, time_at

# Tolerances, as a share of the integral. The true error is usually a hundred times smaller than its estimate.
FOR_SAMPLES, FOR_TRUTHS, FOR_TABLES = 3e-10, 1e-12, 2e-12
HORIZON = 1e300  # stands for an infinite upper limit
_FAR = 1e100
_LOG_NODES = np.log(NODES)
_NARROW = 1e-12  # of the time itself
_LINEAR_ROUNDS = 8  # a row that needs more is likely in a long tail, which a log scale crosses in a few panels
_ENDLESS_ROUNDS, _CERTAIN = 300, 1e3  # a cumulative hazard this large, and still growing, counts as infinite


class MarchRound(NamedTuple):
    """The panels that were tried in one round. The last axis of each array runs over the `rows`."""

    rows: Array
    panels: TimePanels
    is_accepted: Array
    before: Array  # the integral up to the panel's start
    mass: Array  # the integral over the panel, up to `reach`
    reach: Array  # the x at which a hazard is first negative, or else 1
    has_arrived: Array  # the target lies in the panel, or in a jump at its end


class March:
    """Iterate over it to run it. Then each row has a `total`, and has stopped at the time `stop`.

    `is_negative` marks the rows that met a negative hazard. The total is NaN where the integrand is, where it has a
    pole that can't be integrated, and where the row needs more than `most_rounds`.
    """

    def __init__(
        self, integrand: Integrand, low: Array, high: Array, given: Sequence[Array], tolerance: float, is_hazard: bool
    ) -> None:
        self._integrand, self._given, self._tolerance, self._is_hazard = integrand, given, tolerance, is_hazard
        self._high, self._is_endless = np.minimum(high, HORIZON), high >= HORIZON
        self.stop, self.is_negative = low.copy(), np.zeros(len(low), bool)
        self.total = np.where(np.isnan(low) | np.isnan(high), np.nan, integrand.jump(low, just_after(low), given))
        self._last_gain = np.full(len(low), np.inf)  # the time up to which the integral was still growing

    def run(self, most_rounds: int, target: Array | None = None, floor: float = 0) -> Iterator[MarchRound]:
        """Errors are measured against the `target`, or else against the integral so far and the `floor`."""
        self.is_negative |= self._is_hazard & (self.total < 0)
        is_open = (self.stop < self._high) & (self.total < (np.inf if target is None else target)) & ~self.is_negative
        rows = np.flatnonzero(is_open)
        if floor:
            self._last_gain = self.stop.copy()  # these rows carry on an integral that began earlier
        start, given = self.stop[rows], of_rows(self._given, rows)
        goal = np.full(len(rows), 1e100 if self._is_hazard else np.inf) if target is None else target[rows]
        power, width = self._first_steps(start, given, None if target is None else goal)
        self.total[rows[power <= -1]] = np.nan
        scale, refusals = np.full(len(rows), floor) if target is None else goal, np.zeros(len(rows))
        for count in range(most_rounds):
            if not len(rows):
                return
            before, high = self.total[rows], self._high[rows]
            end = np.minimum(np.maximum(start + width, just_after(start)), high)
            end = end if count else np.where(self._tries_whole_range(start, high), high, end)
            end = self._integrand.limit(start, end, given)
            on_log_scale = self._integrand.is_singular or count >= _LINEAR_ROUNDS
            growth = np.where(start > 0, np.log1p((end - start) / start), 0) if on_log_scale else np.zeros(len(rows))
            power = np.where(start == 0, power, 0)
            is_shortest = end <= just_after(just_after(start))
            heights = self._heights(rows, TimePanels(start, end, growth, power, None), is_shortest, given)
            panels = TimePanels(start, end, growth, power, heights)
            mass = panels.integral()
            if target is None:
                typical = np.abs(heights[len(NODES) // 2 - 1 :][:2]).min(axis=0)
                scale = np.fmax(scale, np.where(np.isfinite(typical), 1e-2 * typical, 0))
            # Noise in the integrand's last digits shows as many short panels, and then a sample's tolerance must do.
            tolerance = min(self._tolerance * (1 + (count / 30) ** 4), FOR_SAMPLES)
            allowed = tolerance * (scale + np.abs(mass) if target is None else scale)
            strain = _strain(panels, heights, allowed)
            if on_log_scale:  # so far out, a short panel is rough only because part of the formula underflows
                strain[(start > _FAR) & (growth < 1) & (strain > 1e-3)] = 1e-3
            is_accepted = ((strain <= 1) & np.isfinite(mass)) | is_shortest | np.isnan(before)
            if (is_narrow := is_accepted & (end - start < _NARROW * np.abs(end))).any():
                mass = np.where(is_narrow, self._at_a_pole(heights, mass, before, allowed), mass)
            reach, mass = self._up_to_negative(panels, heights, mass, allowed, is_accepted)
            after, is_negative = before + mass, reach < 1
            if self._integrand.antiderivative:
                jump = self._integrand.jump(end - BESIDE * np.abs(end), np.minimum(just_after(end), high), given)
                after, is_negative = after + np.maximum(jump, 0) * ~is_negative, is_negative | (jump < 0)
            has_arrived = is_accepted & (after >= goal)
            yield MarchRound(rows, panels, is_accepted, before, mass, reach, has_arrived)

            after = np.where(is_accepted, after, before)
            if self._is_hazard and target is None and count > _ENDLESS_ROUNDS:
                after[self._is_endless[rows] & (after > _CERTAIN)] = np.inf
            is_negative &= is_accepted & ~has_arrived
            refusals = np.where(is_accepted, 0, np.minimum(refusals + 1, 4))
            width = _next_width(panels, width, strain, refusals)
            start = np.where(is_accepted, end, start)
            self.total[rows], self.stop[rows], self.is_negative[rows] = after, start, is_negative
            has_gained = is_accepted & (np.abs(mass) > 1e-16 * np.abs(after))
            self._last_gain[rows[has_gained]] = end[has_gained]
            scale = np.fmax(scale, np.abs(after)) if target is None else scale
            goes_on = (start < high) & np.isfinite(after) & ~has_arrived & ~is_negative
            if count > _ENDLESS_ROUNDS:  # endless breakpoints keep the panels short, though nothing is added any more
                goes_on &= ~(self._is_endless[rows] & (start > 4 * self._last_gain[rows]))
            kept = np.flatnonzero(goes_on)
            state = of_rows([rows, start, width, power, goal, scale, refusals, *given], kept)
            rows, start, width, power, goal, scale, refusals, *given = state
        self.total[rows] = np.nan

    def _tries_whole_range(self, start: Array, high: Array) -> Array:
        """One panel often holds it all. Rows with a common start then share its nodes, and the work done on those."""
        has_common_start = start == 0 if self._tolerance == FOR_SAMPLES else self._tolerance == FOR_TABLES
        return has_common_start & (high < HORIZON)

    def _first_steps(self, start: Array, given: Sequence[Array], target: Array | None) -> tuple[Array, Array]:
        """The power of t that the integrand follows near 0, and the width that would hold twice the target."""
        function, zeros, usual = self._integrand.function, np.zeros(len(start)), np.maximum(np.abs(start), 1)
        if self._integrand.is_singular or self._tolerance < FOR_SAMPLES:  # E[1/T] needs the digits of the least times
            near = distinct(np.where(start == 0, 1e-30, just_after(start)))
            height = function(near, *given) + zeros
            power = np.round(np.log(height / function(1e-20 * near, *given)) / np.log(1e20), 14)
            power = np.where((start == 0) & (power > -np.inf) & (power < 8), power, 0)
        else:
            near, power = start, zeros
            height = function(just_after(start), *given)
        if target is None:
            return power, 4 * usual
        width = (2 * target * (power + 1) * near**power / height) ** (1 / (power + 1))
        return power, np.where((width > 0) & (width < 1e3 * usual), width, 4 * usual)

    def _heights(self, rows: Array, panels: TimePanels, is_shortest: Array, given: Sequence[Array]) -> Array:
        """What the polynomial interpolates, with a row for each node."""
        heights, start = np.empty((len(NODES), len(rows))), panels.start
        for part in blocks(len(rows)):
            times, weights = _nodes(*[distinct(it[part]) for it in (*panels[:-1], is_shortest)])
            np.multiply(self._integrand.function(times, *of_rows(given, part)), weights, out=heights[:, part])
        if is_shortest.any():
            heights[:, panels.end <= np.nextafter(start, np.inf)] = 0  # its middle is an end, which may be a pole
        # Long after it has died out, a formula such as t^2*exp(-t) overflows into infinity times zero.
        if (has_died_out := self._is_endless[rows] & (start > 1.2 * self._last_gain[rows])).any():
            heights[np.isnan(heights) & has_died_out] = 0
        return heights

    def _at_a_pole(self, heights: Array, mass: Array, before: Array, allowed: Array) -> Array:
        """The mass of a very narrow panel. Where that is large and uneven, there is a pole that floats can't resolve.

        A hazard such as 1/(b - t) gains as much in each such panel as in any other, and the event is then certain.
        """
        mass = np.where(np.isinf(heights).any(axis=0), heights.sum(axis=0), mass)
        is_steep = np.abs(heights).max(axis=0) > 1.01 * np.abs(heights).min(axis=0)
        is_pole = is_steep & (np.abs(mass) > 1e3 * allowed + 1e-9 * np.abs(before) + 1e-10)
        return np.where(is_pole, np.where(self._is_hazard & (mass > 3e-3 * before), np.inf, np.nan), mass)

    def _up_to_negative(
        self, panels: TimePanels, heights: Array, mass: Array, allowed: Array, is_accepted: Array
    ) -> tuple[Array, Array]:
        """The first node at which a hazard is negative by more than rounding, and the integral up to it."""
        reach = np.ones(len(mass))
        if self._is_hazard and not heights.min() >= 0:
            is_negative = heights < -np.maximum(1e-13 * heights.max(axis=0), 1e-3 * allowed)
            columns = np.flatnonzero(is_accepted & is_negative.any(axis=0))
            reach[columns] = NODES[is_negative[:, columns].argmax(axis=0), 0]
            mass[columns] = panels.take(columns).in_powers().integral_to(reach[columns])
        return reach, mass


def _nodes(start: Array, end: Array, growth: Array, power: Array, is_shortest: Array) -> tuple[Array, Array]:
    """Their times, and dt/dx over x^power. Rows with the same panel share them. The shortest use their middle alone."""
    times = time_at(NODES, *np.broadcast_arrays(start, end, growth))
    times[0] = np.maximum(times[0], np.minimum(just_after(start), times[1]))
    times[-1] = np.minimum(times[-1], np.maximum(end - BESIDE * np.abs(end), times[-2]))
    if is_shortest.any():
        times = np.where(is_shortest, (start + end) / 2, times)
    slope = growth * times + (end - start) * (growth == 0) if growth.any() else end - start
    return times, slope * np.exp(_LOG_NODES * -power) if power.any() else slope


def _strain(panels: TimePanels, heights: Array, allowed: Array) -> Array:
    """The estimated error over what is allowed. No shorter panel mends what the rounding of the times does."""
    error = np.abs(product(TO_CHEBYSHEV[-2:], heights)).sum(axis=0) / (4 * np.minimum(panels.power + 1, 1))
    jitter = 1e-15 * np.abs(panels.end) / (panels.end - panels.start) * np.abs(heights[3] - heights[-4])
    return error / (allowed + jitter + 1e-300)


def _next_width(panels: TimePanels, planned: Array, strain: Array, refusals: Array) -> Array:
    """A refusal after a refusal shrinks the panel faster, since near a singularity the error falls slowly.

    A refused panel on a log scale may have been rough at either end, so it shrinks by the mean of the two scales.
    """
    start, end, growth, is_refused = panels.start, panels.end, panels.growth, refusals > 0
    factor = np.fmin(np.fmax(0.85 * strain ** (-1 / 16), 0.35), 30)
    factor = np.where(is_refused, np.minimum(factor, 0.7) ** refusals, factor)
    width = (end - start) * factor
    if growth.any():
        ratio = np.expm1(np.minimum(growth * factor, 600))
        width = np.where(growth > 0, np.where(is_refused, np.sqrt(start * ratio) * np.sqrt(width), end * ratio), width)
    was_cut_short = end < start + planned
    return np.where(is_refused, np.minimum(width, planned), np.maximum(width, np.where(was_cut_short, planned, 0)))
