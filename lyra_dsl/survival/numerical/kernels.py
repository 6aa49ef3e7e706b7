"""The functions that generated code and the oracle call. Each takes numbers, or arrays that broadcast together.

`may_tabulate` says that the `given` values are the same from call to call, so that a table of the integrand will pay.
Rows that the table doesn't reach, or where it would lose digits, are integrated one by one like any others.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from lyra_dsl.runtime.kernels import Array
from lyra_dsl.survival.numerical.baseline import TabulatedBaseline, baseline
from lyra_dsl.survival.numerical.integrand import Integrand, of_rows
from lyra_dsl.survival.numerical.marching import FOR_SAMPLES, FOR_TABLES, FOR_TRUTHS, HORIZON, March
from lyra_dsl.survival.numerical.newton import newton_times
from lyra_dsl.survival.numerical.panels import TimePanels, blocks, joined

_CHUNK = 16_000  # rows, which share the fixed cost of a round and hand over the interpreter's lock less often
_MOST_ROUNDS = {FOR_SAMPLES: 20_000, FOR_TRUTHS: 600, FOR_TABLES: 50}
_ROUNDS_IF_PERIODIC = 40  # after these, whole cycles are counted
_FAR_TIMES = HORIZON ** (0.5 ** np.arange(5))[:, None]
_FLAT = 1e-12  # a tail that falls by a lesser power of time differs from 1/t by rounding alone
_NO_SURVIVORS = 100  # a cumulative hazard that leaves a survival of 4e-44
_MOST_CANCELLED = 1e3  # how much larger than a difference of two tabulated integrals they may be


@np.errstate(all="ignore")
def event_times(
    hazard: Integrand, tolerance: float, may_tabulate: bool, exposure: Array, low: Array, high: Array, *given: Array
) -> Array:
    """When the integral of the hazard from `low` reaches `exposure`.

    That is `inf` if it doesn't by `high`, `-inf` if the hazard is negative first, and NaN if it can't be integrated.
    """
    may_start_at_a_jump = hazard.antiderivative and np.ndim(low)  # a table can't tell on which side of it
    table = _table(hazard, True, low, high, given) if may_tabulate and not may_start_at_a_jump else None
    if table and (np.ndim(exposure), np.ndim(low), np.ndim(high)) == (1, 0, 0):  # the usual case, at less fixed cost
        times = table.inverse(np.ascontiguousarray(exposure, float))
        if not np.isnan(times).any():
            return times
    shape, limits, values = flattened([exposure, low, high], given)
    times = np.full(len(limits[0]), np.nan)
    if table and np.ndim(low):
        passed = table.integral(limits[1])
        times = np.maximum(table.inverse(passed + np.maximum(limits[0], 0)), limits[1])
        # A row with no exposure left had its event in an earlier piece.
        times[(passed > 10 * _MOST_CANCELLED * limits[0]) & (limits[0] >= 0)] = np.nan
    elif table:
        times = table.inverse(limits[0])
    if table and np.ndim(high):
        times[times > limits[2]] = np.inf
    if hazard.closed_form:
        _complete(times, partial(newton_times, hazard), limits, values)
    if not (table and hazard.period and np.isfinite(hazard.period(0, *given))):
        _complete(times, partial(_marched_times, hazard, tolerance), limits, values)
    if hazard.period:
        _complete(times, partial(_times_by_cycles, hazard, tolerance), limits, values)
        _complete(times, partial(_marched_times, hazard._replace(period=None), tolerance), limits, values)
    return times.reshape(shape)[()]


@np.errstate(all="ignore")
def integrals(
    integrand: Integrand, tolerance: float, may_tabulate: bool, is_hazard: bool, low: Array, high: Array, *given: Array
) -> Array:
    """From `low` to `high`, and 0 where `high` is not above `low`. A hazard's is `inf` once it has been negative."""
    is_worthwhile = may_tabulate and (np.ndim(low) or np.ndim(high)) and not integrand.antiderivative
    table = _table(integrand, is_hazard, low, high, given) if is_worthwhile else None
    shape, limits, values = flattened([low, high], given)
    totals = np.full(len(limits[0]), np.nan)
    if table:
        passed = table.integral(limits[0]) if np.ndim(low) else 0
        totals = table.integral(np.maximum(*limits)) - passed
        totals[np.abs(passed) > _MOST_CANCELLED * np.abs(totals)] = np.nan
    totals[limits[0] >= limits[1]] = 0
    _complete(totals, partial(_marched_totals, integrand, tolerance, is_hazard), limits, values)
    if integrand.period:
        _complete(totals, partial(_totals_by_cycles, integrand, tolerance, is_hazard), limits, values)
        _complete(
            totals, partial(_marched_totals, integrand._replace(period=None), tolerance, is_hazard), limits, values
        )
    return totals.reshape(shape)[()]


def _table(
    integrand: Integrand, is_hazard: bool, low: Array, high: Array, given: Sequence[Array]
) -> TabulatedBaseline | None:
    origin, end = 0.0 if np.ndim(low) else float(low), np.inf if np.ndim(high) else float(high)
    if any(map(np.ndim, given)) or not -np.inf < origin < end:
        return None
    return baseline(integrand, is_hazard, origin, end, *map(float, given))


def flattened(limits: Sequence[Array], given: Sequence[Array]) -> tuple[tuple[int, ...], list[Array], list[Array]]:
    """The common shape, and flat arrays of floats. A given value that is one number stays one."""
    shapes = {np.shape(value) for value in (*limits, *given)} - {()}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)

    def flat(value: Array) -> Array:
        return np.asarray(value, float).ravel() if np.shape(value) == shape else np.full(shape, value, float).ravel()

    return shape, [flat(it) for it in limits], [flat(it) if np.ndim(it) else np.float64(it) for it in given]


def _complete(results: Array, compute: Callable[..., Array], limits: Sequence[Array], given: Sequence[Array]) -> None:
    """Computes the results that are still NaN."""
    missing = np.flatnonzero(np.isnan(results))
    for first in range(0, len(missing), _CHUNK):
        rows = missing[first : first + _CHUNK]
        results[rows] = compute(*of_rows(limits, rows), of_rows(given, rows))


def _most_rounds(integrand: Integrand, tolerance: float) -> int:
    """The oracle and the tables try rows far out in the tails, where it is better to give up early."""
    return _ROUNDS_IF_PERIODIC if integrand.period else _MOST_ROUNDS[tolerance]


def _times_by_cycles(
    hazard: Integrand, tolerance: float, exposure: Array, low: Array, high: Array, given: Sequence[Array]
) -> Array:
    period, once, area = _first_cycle(hazard, tolerance, True, low, given)
    cycles = np.maximum(np.ceil(exposure / area) - 1, 0)
    rest = np.where(cycles > 0, np.clip(exposure - cycles * area, 0, area), exposure)
    times = cycles * period + _marched_times(once, tolerance, rest, low, low + 2 * period, given)
    return np.where((times > high) | (area == 0), np.inf, times)


def _totals_by_cycles(
    integrand: Integrand, tolerance: float, is_hazard: bool, low: Array, high: Array, given: Sequence[Array]
) -> Array:
    period, once, area = _first_cycle(integrand, tolerance, is_hazard, low, given)
    cycles, rest = np.divmod(high - low, period)
    totals = np.where(cycles > 0, cycles * area, 0) + _marched_totals(
        once, tolerance, is_hazard, low, low + rest, given
    )
    return np.where(high >= HORIZON, np.where(area == 0, 0 if is_hazard else np.nan, area * np.inf), totals)


def _first_cycle(
    integrand: Integrand, tolerance: float, is_hazard: bool, low: Array, given: Sequence[Array]
) -> tuple[Array, Integrand, Array]:
    """The period, the integrand without it, and the integral over one period."""
    assert integrand.period
    period, once = integrand.period(low, *given), integrand._replace(period=None)
    return period, once, _marched_totals(once, FOR_TRUTHS, is_hazard, low, low + period, given)


def _marched_times(
    hazard: Integrand, tolerance: float, exposure: Array, low: Array, high: Array, given: Sequence[Array]
) -> Array:
    never = np.isinf(exposure)
    march = March(hazard, low, np.where(never, low, high), given, tolerance, True)
    last_panels, details = [], []
    for tried in march.run(_most_rounds(hazard, tolerance), exposure):
        if len(arrived := np.flatnonzero(tried.has_arrived)):
            last_panels.append(tried.panels.take(arrived))
            details.append([part[arrived] for part in (tried.rows, tried.before, tried.mass, tried.reach)])
    times = np.where(march.total >= exposure, march.stop, np.inf)
    times[march.is_negative] = -np.inf
    times[np.isnan(march.total) | np.isnan(exposure)] = np.nan
    if last_panels:
        rows, before, mass, reach = map(np.concatenate, zip(*details, strict=True))
        panels, wanted = joined(last_panels), exposure[rows] - before
        for part in blocks(len(rows)):
            own = TimePanels(*[it[..., part] for it in panels]).in_powers()
            times[rows[part]] = own.inverse(wanted[part], mass[part], reach[part])
    return times


def _marched_totals(
    integrand: Integrand, tolerance: float, is_hazard: bool, low: Array, high: Array, given: Sequence[Array]
) -> Array:
    march = March(integrand, low, high, given, tolerance, is_hazard)
    reached = np.zeros(len(low))
    for tried in march.run(_most_rounds(integrand, tolerance)):
        reached[tried.rows] = tried.before
    # A density over a survival function is 0/0 once both underflow, and by then no one is left.
    has_none_left = is_hazard & np.isnan(march.total) & (reached > _NO_SURVIVORS)
    totals = np.where(march.is_negative | has_none_left, np.inf, march.total)
    if integrand.antiderivative:  # it may have more steps than there are rounds
        change = integrand.antiderivative(np.minimum(high, HORIZON), *given) - integrand.antiderivative(low, *given)
        totals = np.where(np.isnan(totals), change, totals)
    if (at_horizon := march.stop >= HORIZON).any():
        totals = np.where(at_horizon, _beyond_the_horizon(integrand, totals, given), totals)
    return totals


def _beyond_the_horizon(integrand: Integrand, totals: Array, given: Sequence[Array]) -> Array:
    """The totals where the tail is negligible, infinite where it falls no faster than 1/t, and otherwise NaN.

    The tail is read at the latest time where it is not 0, since it may vanish by overflow, as t/(1 + t^2) does.
    """
    times = _FAR_TIMES * np.ones(len(totals))
    tails = times * integrand.function(times, *given)
    time, tail = (np.take_along_axis(it, (np.abs(tails) > 0).argmax(axis=0)[None], 0)[0] for it in (times, tails))
    earlier = time**0.9
    power = np.log(np.abs(earlier * integrand.function(earlier, *given) / tail)) / np.log(time / earlier)
    is_endless = (power < _FLAT) | (np.abs(totals) >= _NO_SURVIVORS)
    remainder = np.abs(tail) * np.where(power > _FLAT, 1 / power, np.inf)
    return np.where(remainder > 1e-12 * np.abs(totals), np.where(is_endless, tail * np.inf, np.nan), totals)
