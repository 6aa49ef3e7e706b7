"""Tests whether two samples come from one distribution, allowing for rows that are correlated within clusters."""

from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

# A true null passes this with probability 1 - 6e-7, so thousands of comparisons raise no false alarm.
MOST_STANDARD_ERRORS = 5
CUTS = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)


def _features(pooled):
    """Bounded summaries of each row: where it lies in each margin, and the products of its centred ranks."""
    ranks = {name: (column.rank(pct=True) - 0.5).fillna(0).to_numpy() for name, column in pooled.items()}
    for name, column in pooled.items():
        values = column.to_numpy(float)
        yield f"{name} is missing", np.isnan(values)
        for cut in np.unique(np.nanquantile(values, CUTS, method="lower")):
            yield f"{name} <= {cut:.4g}", values <= cut
    for first, second in combinations_with_replacement(ranks, 2):
        yield f"{first} with {second}", ranks[first] * ranks[second]


def _mean_and_variance(values, clusters):
    mean = values.mean()
    residuals = values - mean if clusters is None else np.bincount(clusters, values - mean)
    return mean, (residuals**2).sum() / len(values) ** 2


def disagreements(first, second, cluster=None):
    """The features whose means differ between the two frames, each with its z score."""
    ids = [None if cluster is None else frame[cluster].to_numpy() for frame in (first, second)]
    pooled = pd.concat([first, second], ignore_index=True).drop(columns=cluster or [])
    pooled = pooled.assign(**{name: column.cat.codes for name, column in pooled.select_dtypes("category").items()})
    found = {}
    for name, values in _features(pooled):
        one, one_variance = _mean_and_variance(values[: len(first)], ids[0])
        other, other_variance = _mean_and_variance(values[len(first) :], ids[1])
        z = (one - other) / np.sqrt(one_variance + other_variance + 1e-24)
        if abs(z) > MOST_STANDARD_ERRORS:
            found[name] = round(z, 1)
    return found
