"""Newton's method for many small systems of equations at once, whose unknowns have a scale of about 1."""

from collections.abc import Callable

import numpy as np

from lyra_dsl.runtime.kernels import Array

_STEPS, _WANDERING_STEPS = 30, 8
_DIFFERENCE = 1e-5

System = Callable[[Array], Array]
"""From points to as many residuals as they have coordinates. Both have the coordinates first."""


def jacobian(system: System, points: Array) -> Array:
    """By central differences. The first two axes are the residual and the coordinate."""
    return _linearised(system, points)[1]


def _linearised(system: System, points: Array) -> tuple[Array, Array]:
    """The residuals and their Jacobian, in one call, since a call costs more than its few points."""
    size = len(points)
    steps = _DIFFERENCE * np.hstack([np.eye(size), -np.eye(size), np.zeros((size, 1))])
    values = system(points[:, None] + steps.reshape(size, -1, *[1] * (points.ndim - 1)))
    return values[:, -1], (values[:, :size] - values[:, size:-1]) / (2 * _DIFFERENCE)


def newton(system: System, points: Array, reach: float) -> Array:
    """A root from each starting point, in steps of at most 1. NaN where it doesn't converge within `reach` of 0."""
    starts, length, is_lost = points, np.inf, np.zeros(points.shape[1:], bool)
    for number in range(_STEPS):
        residuals, slopes = _linearised(system, points)
        slopes = np.moveaxis(np.nan_to_num(slopes, posinf=0, neginf=0), (0, 1), (-2, -1))
        step = np.einsum("...ij,j...->i...", np.linalg.pinv(slopes, 1e-10), residuals)
        before, length = length, np.abs(step).max(axis=0)
        points = points - step / np.maximum(length, 1)
        is_lost |= (number >= _WANDERING_STEPS) & (length > 0.8 * before) & (length > 1e-8)
        is_lost |= ~(np.abs(points).max(axis=0) < reach)
        points = np.where(is_lost, starts, points)  # a NaN would send the system down its slow paths
        if (is_lost | (length <= 1e-10)).all():
            break
    return np.where(~is_lost & (length < 1e-4), points, np.nan)
