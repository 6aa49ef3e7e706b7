"""Panels: stretches of time on which a polynomial stands in for the integrand, one for each row of an array.

The polynomial interpolates at Chebyshev points, as in Clenshaw-Curtis quadrature, and its last coefficients estimate
its error (Trefethen, Approximation Theory and Approximation Practice, 2013). Its antiderivative gives the integral up
to any time in the panel, so inverting the integral needs no further values of the integrand.

Time is mapped to x in [0, 1], linearly or on a log scale. On a panel that starts at a pole or branch point, the
polynomial is multiplied by x^power, which is integrated exactly.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from lyra_dsl.runtime.kernels import Array


def powers_of_chebyshev(count: int, low: int) -> Array:
    """Column k holds the coefficients in powers of x of the k-th Chebyshev polynomial on [low, 1]."""
    columns, scale = np.zeros((count, count)), 2 / (1 - low)
    columns[0, 0], columns[:2, 1] = 1, (1 - scale, scale)
    for k in range(2, count):
        columns[:, k] = 2 * (scale * np.roll(columns[:, k - 1], 1) + (1 - scale) * columns[:, k - 1])
        columns[:, k] -= columns[:, k - 2]
    return columns


_COUNT = 20
# The outer nodes all but touch the ends, so that a step or a peak at an end is seen, and a pole there is not evaluated.
NODES = (0.5 - (0.5 - 1e-14) * np.cos(np.linspace(0, np.pi, _COUNT)))[:, None]
TO_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(2 * NODES[:, 0] - 1, _COUNT - 1))
_TO_POWERS = powers_of_chebyshev(_COUNT, 0)
_FROM_POWERS = _TO_POWERS.T.copy()  # takes the integrals of powers to those of Chebyshev polynomials
_TO_WEIGHTS = TO_CHEBYSHEV.T.copy()  # and those to the weights of the nodes
_ORDERS = np.arange(1.0, _COUNT + 1)[:, None]
_ONES = np.ones((1, _COUNT))
_TILE, _BLOCK = 128, 3_200
_SETTLED = 3e-8  # Newton's method leaves an error of about the square of its last step


class TimePanels(NamedTuple):
    """The last axis of each array runs over the panels."""

    start: Array
    end: Array
    growth: Array  # log(end/start) on a log scale, and otherwise 0
    power: Array
    heights: Array  # at the nodes: the integrand, times dt/dx, over x^power

    def take(self, which: Array) -> "TimePanels":
        return TimePanels(*[part.take(which, axis=-1) for part in self])

    def integral(self) -> Array:
        moments = product(_FROM_POWERS, 1 / (_ORDERS + distinct(self.power)))
        return product(_ONES, self.heights * product(_TO_WEIGHTS, moments))[0]

    def in_powers(self) -> "Polynomials":
        both = np.empty((_COUNT, 2, len(self.start)))
        both[:, 1] = product(_TO_POWERS, product(TO_CHEBYSHEV, self.heights))
        np.multiply(both[:, 1], 1 / (_ORDERS + distinct(self.power)), out=both[:, 0])
        return Polynomials(self.start, self.end, self.growth, self.power, both)


class Polynomials(NamedTuple):
    """Panels in a form that is quick to evaluate. They take few at a time, as `blocks` gives them."""

    start: Array
    end: Array
    growth: Array
    power: Array
    coefficients: Array  # of each power of x: in the integral over x^(power + 1), and in the polynomial itself

    def take(self, which: Array) -> "Polynomials":
        return Polynomials(*[part.take(which, axis=-1) for part in self])

    def place_of(self, time: Array) -> Array:
        passed = time - self.start
        return np.where(self.growth > 0, np.log1p(passed / self.start) / self.growth, passed / (self.end - self.start))

    def integral_to(self, x: Array) -> Array:
        return x ** (self.power + 1) * horner(self.coefficients[:, 0], x)

    def inverse(self, wanted: Array, whole: Array, reach: Array) -> Array:
        """The time at which the integral is `wanted`. It rises to `whole` as x goes to `reach`."""
        x = self._solved(wanted, whole, reach)
        return np.where(x < 1, time_at(x, self.start, self.end, self.growth), self.end)

    def _solved(self, wanted: Array, whole: Array, reach: Array) -> Array:
        """By Newton's method on the logs, where a power law is a line. It bisects where it leaves its bracket."""
        coefficients, order = self.coefficients, self.power + 1
        found = np.where(wanted >= whole, reach, reach * (wanted / whole) ** (1 / order))
        rows, x, low, high = np.arange(len(found)), found.copy(), np.zeros(len(found)), reach
        is_open = (wanted < whole) & (x > 0)
        for _ in range(200):
            if 2 * np.count_nonzero(is_open) <= len(rows):
                if not len(kept := np.flatnonzero(is_open)):
                    break
                state: list[Array] = [rows, x, low, high, wanted, order, is_open, coefficients]
                rows, x, low, high, wanted, order, is_open, coefficients = (it.take(kept, axis=-1) for it in state)
            mean, height = horner(horner(coefficients.reshape(-1, 4, 2, len(x)), np.square(x * x)), x)
            shortfall = np.log(wanted / mean) - order * np.log(x)
            is_past = shortfall < 0
            low, high = np.where(is_past, low, x), np.where(is_past, x, high)
            step = shortfall * mean / height
            newton = x * np.exp(step)
            is_inside = (newton >= low) & (newton <= high)
            x = np.where(is_open, np.where(is_inside, newton, (low + high) / 2), x)
            found[rows] = x
            is_settled = is_inside & (np.maximum(np.abs(step), np.abs(shortfall)) < _SETTLED)
            is_open &= ~is_settled & (high - low > 1e-15 * high)
        return found


def blocks(size: int) -> Iterator[slice]:
    """Of so few panels that their arrays stay in the processor's cache."""
    return (slice(first, first + _BLOCK) for first in range(0, size, _BLOCK))


def distinct(values: Array) -> Array:
    """The values, or only the first if all are equal, which then broadcasts."""
    return values[:1] if (values == values[:1]).all() else values


def product(matrix: Array, columns: Array) -> Array:
    """matrix @ columns, in tiles of one shape, so that a column's last bits don't depend on how many there are."""
    count, size = columns.shape
    tiles, rest = divmod(size, _TILE)
    result = np.empty((len(matrix), tiles + bool(rest), _TILE))
    columns = columns if columns.strides[1] == columns.itemsize else np.ascontiguousarray(columns)
    whole = columns[:, : size - rest].reshape(count, tiles, _TILE)
    np.matmul(matrix, whole.swapaxes(0, 1), out=result[:, :tiles].swapaxes(0, 1))
    if rest:
        padded = np.zeros((count, _TILE))
        padded[:, :rest] = columns[:, size - rest :]
        np.matmul(matrix, padded, out=result[:, tiles])
    return result.reshape(len(matrix), -1)[:, :size]


def joined(batches: Sequence[TimePanels]) -> TimePanels:
    if len(batches) == 1:
        return batches[0]
    return TimePanels(*[np.concatenate(parts, axis=-1) for parts in zip(*batches, strict=True)])


def time_at(x: Array, start: Array, end: Array, growth: Array) -> Array:
    on_log_scale = np.count_nonzero(growth)
    if on_log_scale == len(growth):
        return start * np.exp(growth * x)
    linear = (end - start) * x
    linear += start
    return np.where(growth > 0, start * np.exp(growth * x), linear) if on_log_scale else linear


def horner(coefficients: Array, x: Array) -> Array:
    """The polynomial whose coefficients run along the first axis, from the constant up."""
    value = coefficients[-1] * x
    for coefficient in coefficients[-2:0:-1]:
        value += coefficient
        value *= x
    value += coefficients[0]
    return value
