"""Least squares, with robust or clustered errors."""

import numpy as np

from lyra_dsl.harness.estimators.influence import sandwich
from lyra_dsl.harness.estimators.record import Array, Estimate

_NO_VARIATION = 1e-16  # of the treatment's sum of squares: what is left is rounding


def ols(outcome: Array, treatment: Array, covariates: Array | None = None) -> Estimate:
    """The treatment's coefficient, adjusted linearly for the covariates."""
    return _regress(outcome, treatment, covariates, None)


def cluster_ols(outcome: Array, treatment: Array, cluster: Array) -> Estimate:
    """The coefficient of the treatment alone, with a clustered error."""
    return _regress(outcome, treatment, None, cluster)


def cuped(outcome: Array, treatment: Array, pre: Array, cluster: Array | None = None) -> Estimate:
    """The treatment's coefficient, adjusted for the outcome before the experiment."""
    return _regress(outcome, treatment, pre[:, None], cluster)


def slope(y: Array, d: Array) -> tuple[float, Array]:
    """The slope of `y` on `d` through the origin, and each row's influence on it."""
    squares = d @ d
    point = d @ y / squares
    return point, d * (y - point * d) / squares


def standardised(columns: Array) -> Array:
    """The columns that vary, with mean 0 and standard deviation 1."""
    varying = columns[:, (columns != columns[0]).any(axis=0)]
    centred = varying - varying.mean(axis=0)
    return np.asarray(centred / centred.std(axis=0))


def _regress(outcome: Array, treatment: Array, controls: Array | None, cluster: Array | None) -> Estimate:
    """By Frisch, Waugh and Lovell: take the controls out of both sides, and one slope is left."""
    y, d, rank = outcome - outcome.mean(), treatment - treatment.mean(), 0
    variation = d @ d
    if controls is not None:
        x = standardised(controls)
        weights, _, found, _ = np.linalg.lstsq(x, np.column_stack([y, d]))
        y, d, rank = y - x @ weights[:, 0], d - x @ weights[:, 1], int(found)
    if d @ d <= _NO_VARIATION * variation:
        raise ValueError("the treatment is constant, or a linear function of the covariates")
    return sandwich(*slope(y, d), cluster, coefficients=rank + 2)
