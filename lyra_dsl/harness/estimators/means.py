"""Comparisons of two arms whose classical intervals are no sandwich. Each array has a row for each sample."""

from typing import NamedTuple

import numpy as np

from lyra_dsl.fitting.linear_algebra import totals
from lyra_dsl.harness.estimators.estimate import Array, Estimate


class Arm(NamedTuple):
    size: Array
    mean: Array
    squares: Array  # of the deviations from that mean, summed

    @classmethod
    def of(cls, outcome: Array, indicator: Array) -> "Arm":
        """Products beat indexing by a random mask."""
        size = totals(indicator)
        mean = totals(outcome, indicator) / size
        deviations = (outcome - mean[:, None]) * indicator
        return cls(size, mean, totals(deviations, deviations))


def welch(treated: Arm, control: Arm) -> Estimate:
    (n1, mean1, squares1), (n0, mean0, squares0) = treated, control
    v1, v0 = squares1 / (n1 * (n1 - 1)), squares0 / (n0 * (n0 - 1))
    share = np.where(v1 > 0, v1 / (v1 + v0), 0)
    return Estimate(mean1 - mean0, v1 + v0, 1 / (share**2 / (n1 - 1) + (1 - share) ** 2 / (n0 - 1)))


def diff_in_means(outcome: Array, treatment: Array, present: Array | None) -> Estimate:
    """The difference of the arms' means, with Welch's interval."""
    return welch(*[Arm.of(outcome, arm) for arm in arms(treatment, present)])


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
