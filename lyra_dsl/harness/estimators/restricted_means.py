"""The difference of two arms' restricted mean survival times. Each array has a row for each sample."""

import numpy as np

from lyra_dsl.fitting.risk_sets import RiskSets
from lyra_dsl.fitting.running_sums import running
from lyra_dsl.fitting.sandwich import sandwich
from lyra_dsl.harness.estimators.estimate import Array, Estimate, corrected, where
from lyra_dsl.harness.estimators.means import arms


def rmst(
    outcome: Array,
    event: Array,
    treatment: Array,
    present: Array | None,
    horizon: float,
    entry: Array | None = None,
    cluster: Array | None = None,
) -> Estimate:
    """The area between the Kaplan-Meier curves up to the horizon.

    Its variance is the infinitesimal jackknife's, which without clusters or late entry is exactly Greenwood's.
    """
    # Tied events that leave the risk set one at a time give the same product as all at once.
    sets = RiskSets(entry, outcome, event > 0, breaks_ties=True)
    time = sets.sorted(outcome).clip(0, horizon)  # the latest comes first
    strips = -np.diff(time, axis=1, prepend=horizon)
    (area1, influence1, ends1), (area0, influence0, ends0) = (
        _area(sets, strips, sets.sorted(arm), time < horizon) for arm in arms(treatment, present)
    )
    influence = influence1 - influence0
    variance, units = sandwich(influence if cluster is None else sets.unsorted(influence), cluster, present)
    failures = where(ends1 | ends0, f"an arm's follow-up ends before the horizon, {horizon:g}")
    return corrected(Estimate(area1 - area0, variance, None, failures), units, None, None if cluster is None else units)


def _area(sets: RiskSets, strips: Array, arm: Array, is_early: Array) -> tuple[Array, Array, Array]:
    """The area under an arm's curve, each row's influence on it, and whether the curve is unknown at the horizon.

    `strips` has the time from each row's end to the next. The area before the first is the same in both arms.
    """
    events, at_risk = sets.event * arm, sets.at_risk(arm.copy()).clip(1)
    shares = events / at_risk
    survival = (1 - shares)[:, ::-1].cumprod(axis=1)[:, ::-1]
    beyond = running(survival * strips)
    steps = events * beyond / (at_risk - 1).clip(1) * (at_risk > 1)
    influence = arm * sets.while_at_risk(steps * shares) - steps
    return beyond[:, -1], influence, (np.vecdot(arm, ~is_early) == 0) & (survival[:, 0] > 0)
