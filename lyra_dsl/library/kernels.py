"""NumPy forms of the operations that NumPy has no single name for."""

import functools
from typing import Any

import numpy as np

Array = Any  # an array or a scalar

_SMALL_POWERS = tuple(range(2, 13))
_HALF, _ONE, _TWO = map(np.array, (0.5, 1.0, 2.0))  # a ufunc takes these faster than it converts a number


def add(*terms: Array) -> Array:
    return functools.reduce(np.add, terms)


def multiply(*factors: Array) -> Array:
    return functools.reduce(np.multiply, factors)


def minimum(*values: Array) -> Array:
    return functools.reduce(np.minimum, values)


def maximum(*values: Array) -> Array:
    return functools.reduce(np.maximum, values)


def both(*flags: Array) -> Array:
    return functools.reduce(np.logical_and, flags)


def either(*flags: Array) -> Array:
    return functools.reduce(np.logical_or, flags)


def power(base: Array, exponent: Array) -> Array:
    # NumPy's pow costs as much as fifty multiplications where the base is negative.
    if not getattr(exponent, "ndim", 0) and exponent in _SMALL_POWERS:
        half = base if exponent < 4 else power(base, exponent // 2)
        return half * half * base if exponent % 2 else half * half
    if not getattr(base, "ndim", 0) and base in (2, 0.5):
        return np.exp2(exponent if base == 2 else -exponent)
    return np.power(base, exponent)


def sine(x: Array) -> Array:
    """By the tangent of half the angle, the only one of the three that NumPy computes for several rows at once."""
    t = np.tan(_HALF * x)
    return (t + t) / (_ONE + t * t)


def cosine(x: Array) -> Array:
    t = np.tan(_HALF * x)
    return _TWO / (_ONE + t * t) - _ONE


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def logit(p: Array) -> Array:
    return np.log(np.divide(p, 1 - p))


def normal_density(x: Array) -> Array:
    return np.exp(-0.5 * x * x) / np.sqrt(2 * np.pi)


def pick(index: Array, *options: Array) -> Array:
    """options[index], row by row. An index out of range is left for its check to report."""
    place = np.asarray(index).astype(np.intp)
    if not any(np.ndim(option) for option in options):
        return np.take(options, place, mode="clip")
    if place.ndim == 1 and all(np.shape(option)[1:] == (1,) for option in options):
        return np.hstack(options).take(place, axis=1, mode="clip")  # a row of places, crossed with columns
    chosen = options[0]
    for number, option in enumerate(options[1:], 1):
        chosen = np.where(place == number, option, chosen)
    return chosen


def bucket(u: Array, *cuts: Array) -> Array:
    """How many of the rising `cuts` lie at or below u."""
    if len(cuts) > 16 and not any(np.ndim(cut) for cut in cuts):
        return np.searchsorted(cuts, u, side="right")
    none = np.zeros(np.shape(u), np.min_scalar_type(len(cuts)))
    return sum((u >= cut for cut in cuts), none).astype(np.int64)
