"""Estimators that need only a few sums of each arm or cluster.

They take the samples end to end, so those of unequal size need no padding. A column holds floats or booleans, which
give the same bits. They decline a sample with a variance of NaN, or all with None.
"""

import numpy as np

from lyra_dsl.fitting.runs import Runs
from lyra_dsl.harness.estimators import means
from lyra_dsl.harness.estimators.estimate import Array, Estimate, corrected

_LEAST_SHARE = 1e-4  # of a sum of squares, that must be left after a subtraction for it to have 11 digits


def diff_in_means(outcome: Array, treatment: Array, samples: Runs) -> Estimate:
    return means.welch(*_arms(outcome, treatment, samples))


def proportion(outcome: Array, treatment: Array, samples: Runs) -> Estimate:
    """The difference of two proportions, with Wald's interval."""
    (n1, p1, _), (n0, p0, _) = _arms(outcome, treatment, samples)
    return Estimate(p1 - p0, p1 * (1 - p1) / n1 + p0 * (1 - p0) / n0)


def cluster_ols(outcome: Array, treatment: Array, cluster: Array, samples: Runs) -> Estimate | None:
    """It declines samples whose clusters are out of order, or whose treatment varies little beside its mean."""
    clusters = Runs.from_starts(np.flatnonzero(samples.against_previous(np.not_equal, cluster)), len(cluster))
    owners = Runs.from_starts(clusters.starts.searchsorted(samples.starts), len(clusters.starts))
    is_in_order = owners.reduce(np.logical_and, owners.against_previous(np.greater, cluster.take(clusters.starts)))
    if not is_in_order.any():
        return None
    n, (x, xx), y = clusters.sizes.astype(float), clusters.totals_and_squares(treatment), clusters.totals(outcome)
    is_by_cluster = treatment.dtype == bool and ((x == n) | (x == 0)).all()
    xy = (x > 0) * y if is_by_cluster else clusters.totals(treatment * outcome)
    least = _LEAST_SHARE * owners.totals(xx)
    mean_x, mean_y = ((owners.totals(each) / samples.sizes).repeat(owners.sizes) for each in (x, y))
    centred = x - mean_x * n
    xx, xy = xx - mean_x * (x + centred), xy - mean_x * y - mean_y * centred
    spread = owners.totals(xx)
    slope = owners.totals(xy) / spread
    scores = xy - slope.repeat(owners.sizes) * xx
    variance = np.where(is_in_order & (spread > least), owners.totals(scores * scores) / spread**2, np.nan)
    return corrected(Estimate(slope, variance), samples.sizes, 2, owners.sizes)


def _arms(outcome: Array, treatment: Array, samples: Runs) -> list[means.Arm]:
    """It declines samples in which an arm's outcomes vary little beside their mean."""
    everyone = np.array([samples.sizes, *samples.totals_and_squares(outcome)])
    treated = np.array([samples.totals(treatment), *samples.totals_and_squares(treatment * outcome)])
    found = []
    for size, total, squares in (treated, everyone - treated):
        deviations = squares - total * total / size
        found.append(
            means.Arm(size, total / size, np.where(deviations > _LEAST_SHARE * everyone[2], deviations, np.nan))
        )
    return found
