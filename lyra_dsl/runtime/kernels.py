"""NumPy forms of the operations that NumPy has no single name for."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

Array = Any  # an array or a scalar

_SMALL_POWERS = tuple(range(2, 13))
_MOST_STACKED = 16  # options, which are all copied
_MOST_COMPARED = 32  # cuts; among more, a search is quicker
_HALF, _ONE, _TWO = map(np.array, (0.5, 1.0, 2.0))  # a ufunc takes these faster than it converts a number


def add(*terms: Array) -> Array:
    return functools.reduce(np.add, terms)


def multiply(*factors: Array) -> Array:
    return functools.reduce(np.multiply, factors)


def minimum(*values: Array) -> Array:
    return functools.reduce(np.minimum, values)


def maximum(*values: Array) -> Array:
    return functools.reduce(np.maximum, values)


def both(*booleans: Array) -> Array:
    return functools.reduce(np.logical_and, booleans)


def either(*booleans: Array) -> Array:
    return functools.reduce(np.logical_or, booleans)


def power(base: Array, exponent: Array) -> Array:
    # NumPy's pow costs as much as fifty multiplications where the base is negative.
    if not getattr(exponent, "ndim", 0) and exponent in _SMALL_POWERS:
        half = base if exponent < 4 else power(base, exponent // 2)
        square = np.multiply(half, half)  # never a Python float, which would raise when something is divided by it
        return square * base if exponent % 2 else square
    if not getattr(base, "ndim", 0) and base in (2, 0.5):
        return np.exp2(exponent if base == 2 else -exponent)
    if getattr(exponent, "ndim", 0) and np.shape(base) not in ((), exponent.shape):
        exponent = exponent + np.zeros(base.shape)  # NumPy rounds otherwise along an axis where it is broadcast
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


def log_normal_mass(low: Array, high: Array) -> Array:
    """log(Phi(high) - Phi(low)), however far out or close together the bounds are."""
    low, high = np.minimum(low, -high), np.minimum(high, -low)  # the same mass, on the left
    at_high, width, middle = special.log_ndtr(high), high - low, (low + high) / 2
    wide = at_high + np.log(-np.expm1(special.log_ndtr(low) - at_high))
    ww, mm = width * width, middle * middle
    series = np.log1p(ww / 24 * (mm - 1 + ww / 80 * (mm * (mm - 6) + 3)))
    narrow = np.log(width / np.sqrt(2 * np.pi)) - mm / 2 + series
    return np.where(low == high, -np.inf, np.where(width * (1 - middle) < 0.01, narrow, wide))[()]


def truncnormal_below(x: Array, low: Array, high: Array) -> Array:
    """By its odds, which keep their digits on both sides."""
    return sigmoid(log_normal_mass(low, x) - log_normal_mass(x, high))


def own_weight(rho: Array, j: Array) -> Array:
    """Of score j in component j of an equicorrelated vector, counting from 0."""
    return np.sqrt(np.float64((1 - rho) * (1 + j * rho)) / (1 + (j - 1) * rho))


def passed_weight(rho: Array, j: Array) -> Array:
    """Of that score in each later component, over `rho`."""
    return np.sqrt(np.float64(1 - rho) / ((1 + (j - 1) * rho) * (1 + j * rho)))


def rescued(gamma: Array, largest: Array, fall: Array, least_fall: Array, _total_shape: Array) -> Array:
    """One of a Dirichlet's gammas, or its stand-in where even the largest is near underflow."""
    return np.where(largest < 1e-290, np.exp(least_fall - fall), gamma)


def patched(values: Array, wrong: Array, compute: Callable[..., Array], *args: Array) -> Array:
    """A copy of `values` that has `compute(*args)` where they are `wrong`. The others broadcast to their shape."""
    if not np.count_nonzero(wrong):
        return values
    values = np.array(values, np.float64)
    wrong = np.broadcast_to(wrong, values.shape)
    with np.errstate(all="ignore"):
        values[wrong] = compute(*[np.broadcast_to(arg, values.shape)[wrong] for arg in args])
    return values[()]


def pick(index: Array, *options: Array) -> Array:
    """options[index], row by row. An index out of range is left for its check to report."""
    place = np.asarray(index).astype(np.intp, copy=False)
    shapes = [getattr(option, "shape", ()) for option in options]
    if not any(shapes):
        return np.array(options).take(place, mode="clip")
    if place.ndim == 1 and all(shape[1:] == (1,) for shape in shapes):
        return np.hstack(options).take(place, axis=1, mode="clip")  # a row of places, crossed with columns
    if place.ndim == 1 and len(options) <= _MOST_STACKED and set(shapes) == {place.shape}:
        return np.array(options).take(place * place.size + np.arange(place.size), mode="clip")  # with no branch to miss
    chosen = options[0]
    for number, option in enumerate(options[1:], 1):
        chosen = np.where(place == number, option, chosen)
    return chosen


def bucket(u: Array, *cuts: Array) -> Array:
    """How many of the rising `cuts` lie at or below u."""
    if len(cuts) > _MOST_COMPARED and not any(np.ndim(cut) for cut in cuts):
        return np.searchsorted(cuts, u, side="right")
    passed = np.zeros(getattr(u, "shape", ()), np.uint8 if len(cuts) < 256 else np.int64)
    for cut in cuts:
        passed = passed + np.greater_equal(u, cut).view(np.uint8)
    return passed.astype(np.int64)
