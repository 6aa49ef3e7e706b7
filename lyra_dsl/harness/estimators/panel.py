"""Difference in differences, for units that are followed over time. Each array has a row for each sample."""

import numpy as np

from lyra_dsl.fitting.group_effects import TwoWayEffects
from lyra_dsl.fitting.sandwich import sandwich
from lyra_dsl.fitting.stacks import alike, batch_size, in_parts
from lyra_dsl.harness.estimators.estimate import Array, Estimate, corrected, where

_NO_COMPARISON = "no treated row has both an untreated row of its unit and an untreated row in its period"


def did(
    outcome: Array, treatment: Array, unit: Array, time: Array, present: Array | None, cluster: Array | None = None
) -> Estimate:
    """Difference in differences by imputation (Borusyak, Jaravel and Spiess 2024), with Gardner's (2022) error.

    Unit and period effects are fitted to untreated rows alone, so no treated row ever serves as a control, and
    effects may vary freely by cohort and time. Units and periods are numbered from 0.
    """
    (count, rows), untreated = (
        outcome.shape,
        np.multiply(treatment == 0, True if present is None else present, dtype=float),
    )
    points, influence, imputed = np.empty(count), np.empty(outcome.shape), np.empty(count)
    for same, sizes in alike([unit.max(axis=1) + 1, time.max(axis=1) + 1]):
        for chosen in in_parts(same, batch_size(rows, min(sizes))):
            at = slice(None) if len(chosen) == count else chosen
            many, few = (unit[at], time[at]) if sizes[0] >= sizes[1] else (time[at], unit[at])
            effects = TwoWayEffects(many, max(sizes), few, min(sizes), untreated[at])
            points[at], influence[at], imputed[at] = _imputation(effects, outcome[at], treatment[at], untreated[at])
    variances, clusters = sandwich(influence, unit if cluster is None else cluster, present)
    return corrected(Estimate(points, variances, None, where(imputed == 0, _NO_COMPARISON)), clusters, None, clusters)


def _imputation(effects: TwoWayEffects, outcome: Array, treated: Array, untreated: Array) -> tuple[Array, Array, Array]:
    """The mean effect, each row's influence on it, and the number of rows that it is the mean of."""
    weights = treated * _is_identified(effects, untreated)
    imputed = weights.sum(axis=1)
    weights /= imputed[:, None]
    gaps = outcome - effects.solve(outcome * untreated)
    points = np.vecdot(weights, gaps)
    # The mean imputation is linear in the untreated outcomes, and solving for `weights` gives its coefficients.
    return points, weights * (gaps - points[:, None]) - untreated * effects.solve(weights) * gaps, imputed


def _is_identified(effects: TwoWayEffects, untreated: Array) -> Array:
    """Whether a chain of untreated rows joins each row's unit to its period."""
    units = effects.units
    found: Array = (units.totals > 0).take(units.places)
    if effects.earliest.any():
        own = effects.earliest.take(effects.periods.places)
        found &= (units.sums(own * untreated) / units.totals).take(units.places) == own
    return found
