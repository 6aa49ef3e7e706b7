"""Regression on the treatment alone, which needs nothing of a cluster but a few sums.

It takes the samples end to end, so those of unequal size need no padding, and it passes over the rows only to add them.
"""

import numpy as np

from lyra_dsl.harness.estimators.estimate import Array, Estimate, corrected
from lyra_dsl.harness.estimators.means import LEAST_SHARE


def cluster_ols(outcome: Array, treatment: Array, cluster: Array, sizes: Array) -> Estimate | None:
    """It declines samples whose clusters are out of order, or whose treatment varies little beside its mean."""
    starts = sizes.cumsum() - sizes
    filled = np.flatnonzero(sizes)
    is_first = np.empty(len(cluster), bool)
    np.not_equal(cluster[1:], cluster[:-1], out=is_first[1:])
    is_first[starts[filled]] = True
    firsts = np.flatnonzero(is_first)
    heads = firsts.searchsorted(starts)  # each sample's first cluster
    clusters, ids = np.diff(heads, append=len(firsts)), cluster.take(firsts)

    def by_sample(values: Array, operation: np.ufunc = np.add) -> Array:
        found = np.zeros(len(sizes), values.dtype)
        found[filled] = operation.reduceat(values, heads[filled])
        return found

    rises = np.empty(len(ids), bool)
    np.greater(ids[1:], ids[:-1], out=rises[1:])
    rises[heads[filled]] = True
    if not (is_in_order := by_sample(rises, np.logical_and)).any():
        return None
    n = np.diff(firsts, append=len(cluster)).astype(float)
    x, y, xx, xy = _sums(treatment, outcome, firsts, n)
    mean_x, mean_y, squares = by_sample(x) / sizes, by_sample(y) / sizes, by_sample(xx)
    own_x, own_y = mean_x.repeat(clusters), mean_y.repeat(clusters)
    centred = x - own_x * n
    xx, xy = xx - own_x * (x + centred), xy - own_x * y - own_y * centred
    spread = by_sample(xx)
    slope = by_sample(xy) / spread
    scores = xy - slope.repeat(clusters) * xx
    variance = np.where(is_in_order & (spread > LEAST_SHARE * squares), by_sample(scores * scores) / spread**2, np.nan)
    return corrected(Estimate(slope, variance), sizes, 2, clusters)


def _sums(x: Array, y: Array, firsts: Array, rows: Array) -> tuple[Array, Array, Array, Array]:
    """Of x, y, x*x and x*y in each cluster. The shortcuts for booleans change no bit."""

    def total(values: Array) -> Array:
        if values.dtype == bool:  # counting in narrow integers is the quickest
            return np.add.reduceat(values.view(np.uint8), firsts, dtype=np.min_scalar_type(int(rows.max()))).astype(
                float
            )
        return np.add.reduceat(values, firsts)

    x, y = (each if each.dtype == bool else each.astype(float, copy=False) for each in (x, y))
    of_x, of_y = total(x), total(y)
    if x.dtype != bool:
        return of_x, of_y, total(x * x), total(x * y)
    is_whole = of_x == rows
    is_by_cluster = (is_whole | (of_x == 0)).all()
    return of_x, of_y, of_x, is_whole * of_y if is_by_cluster else total(x * y)
