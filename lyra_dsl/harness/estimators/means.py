"""Comparisons of two arms whose classical intervals are no sandwich. Each array has a row for each sample."""

import numpy as np

from lyra_dsl.fitting.linear_algebra import totals
from lyra_dsl.harness.estimators.estimate import Array, Estimate

LEAST_SHARE = 1e-4  # of the sum of squares, that must be left after a subtraction for it to have 11 digits


def diff_in_means(outcome: Array, treatment: Array, present: Array | None) -> Estimate:
    """The difference of the arms' means, with Welch's interval."""
    (n1, mean1, squares1), (n0, mean0, squares0) = _moments(outcome, treatment, present)
    v1, v0 = squares1 / (n1 * (n1 - 1)), squares0 / (n0 * (n0 - 1))
    share = np.where(v1 > 0, v1 / (v1 + v0), 0)
    return Estimate(mean1 - mean0, v1 + v0, 1 / (share**2 / (n1 - 1) + (1 - share) ** 2 / (n0 - 1)))


def proportion(outcome: Array, treatment: Array, present: Array | None) -> Estimate:
    """The difference of two proportions, with Wald's interval."""
    (n1, p1, _), (n0, p0, _) = _moments(outcome, treatment, present)
    return Estimate(p1 - p0, p1 * (1 - p1) / n1 + p0 * (1 - p0) / n0)


def last_period_diff(outcome: Array, treatment: Array, time: Array, present: Array | None) -> Estimate:
    """Treated against untreated in the last period, which ignores who chose to be treated."""
    time = time if present is None else np.where(present, time, -np.inf)
    is_last = time == time.max(axis=1, keepdims=True)
    treated = treatment * is_last
    failures = small_arms(treated.sum(axis=1), is_last.sum(axis=1))
    return diff_in_means(outcome * is_last, treated, is_last)._replace(failures=failures)


def arms(treatment: Array, present: Array | None) -> tuple[Array, Array]:
    """The indicators of the treated and the control rows."""
    return treatment, (1 if present is None else present) - treatment


def small_arms(treated: Array, rows: Array) -> dict[int, str]:
    """The failures of the samples that have these counts."""
    return {
        at: f"each arm needs at least 2 rows, and {treated[at]:.0f} of {rows[at]} are treated"
        for at in np.flatnonzero(np.minimum(treated, rows - treated) < 2).tolist()
    }


def _moments(outcome: Array, treatment: Array, present: Array | None) -> Array:
    """Each arm's size, mean and sum of squared deviations. Products beat indexing by a random mask."""
    treated, (count, rows) = treatment * outcome, outcome.shape
    everyone = (
        np.full(count, rows) if present is None else present.sum(axis=1),
        totals(outcome),
        totals(outcome, outcome),
    )
    own = np.array([totals(treatment), totals(treated), totals(treated, outcome)])
    moments = np.array([own, everyone - own])
    moments[:, 2] -= moments[:, 1] ** 2 / moments[:, 0]
    moments[:, 1] /= moments[:, 0]
    if len(again := np.flatnonzero(~(moments[:, 2].min(axis=0) > LEAST_SHARE * everyone[2]))):
        values = outcome[again]
        for found, arm in zip(
            moments, arms(treatment[again], None if present is None else present[again]), strict=True
        ):
            found[1, again] = mean = totals(values, arm) / found[0, again]
            deviations = (values - mean[:, None]) * arm
            found[2, again] = totals(deviations, deviations)
    return moments
