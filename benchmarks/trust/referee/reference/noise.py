"""The hidden uniforms behind a world's draws: every outcome with its probability, or a sample of outcomes.

A uniform is known by a key, which names the draw and its row but not the twin, so twins share it.
"""

import math
from collections.abc import Hashable, Sequence
from fractions import Fraction
from itertools import pairwise, permutations
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Value = Any  # a float, or an array of floats over outcomes
Table = NDArray[np.float64]  # by batch and outcome

_MOST_OUTCOMES = 1 << 20
_MOST_UNIFORMS = 30
_MOST_SHUFFLED = 6


class TooManyOutcomesError(Exception):
    pass


class Noise(Protocol):
    def uniform(self, key: Hashable, cuts: Sequence[Value] | None) -> Value:
        """The uniform, of which the caller may use only the side of each cut that it falls on; or all, if None."""

    def lots(self, key: Hashable, count: int) -> list[Value]:
        """Distinct numbers in a random order."""

    def outcomes(self, value: Value, weight: Value) -> tuple[Table, Table]:
        """The values, and their weights times their probabilities."""

    def constant(self, by_batch: Table) -> Value:
        """A population value, in a shape that other values broadcast with."""


class Enumeration:
    """Each uniform is an axis, with one point in each interval between the cuts that any twin compares it with.

    A value then spans only the axes that it depends on. The cuts are learned by evaluating: a pass that meets a new
    one leaves `is_complete` false, and must be repeated after `restart`.
    """

    def __init__(self) -> None:
        self._cuts: dict[Hashable, set[float]] = {}
        self.restart()

    def restart(self) -> None:
        self.is_complete = True
        self._points: dict[Hashable, Value] = {}
        self._widths: list[Value] = []

    def uniform(self, key: Hashable, cuts: Sequence[Value] | None) -> Value:
        if cuts is None:
            raise TooManyOutcomesError
        known = self._cuts.setdefault(key, {0.0, 1.0})
        met = {round(cut, 14) for each in cuts for cut in set(np.ravel(each).tolist()) if 0 < cut < 1}
        if key in self._points:
            self.is_complete &= met <= known
        known |= met
        if key not in self._points:
            self._points[key] = self._new_axis(sorted(known))
        return self._points[key]

    def _new_axis(self, edges: list[float]) -> Value:
        if len(edges) == 2:
            return 0.5
        shape = (-1, *[1] * len(self._widths))
        self._widths.append(np.diff(edges).reshape(shape))
        if len(self._widths) > _MOST_UNIFORMS or math.prod(map(len, self._widths)) > _MOST_OUTCOMES:
            raise TooManyOutcomesError
        return np.reshape([(low + high) / 2 for low, high in pairwise(edges)], shape)

    def lots(self, key: Hashable, count: int) -> list[Value]:
        if count > _MOST_SHUFFLED:
            raise TooManyOutcomesError
        orders = np.array(list(permutations(range(count))), float)
        chosen = np.int64(self.uniform(key, [np.arange(len(orders)) / len(orders)]) * len(orders))
        return [orders[chosen, place] for place in range(count)]

    def outcomes(self, value: Value, weight: Value) -> tuple[Table, Table]:
        shape = np.broadcast_shapes(np.shape(value), np.shape(weight))
        for size, widths in zip(reversed(shape), self._widths, strict=False):
            weight = weight * widths if size > 1 else weight
        return np.broadcast_to(value, shape).reshape(1, -1), np.broadcast_to(weight, shape).reshape(1, -1)

    def constant(self, by_batch: Table) -> Value:
        """A plain fraction is freed of the rounding in its sum, so that a value can tie with it."""
        value = float(by_batch[0])
        plain = float(Fraction(value).limit_denominator(1000)) if math.isfinite(value) else value
        return np.float64(plain if abs(plain - value) < 1e-13 else value)


class Simulation:
    """Independent batches of outcomes. Each batch has its own population values, so their spread is the whole error."""

    def __init__(self, batches: int, size: int, seed: int) -> None:
        self._shape, self._random = (batches, size), np.random.default_rng(seed)
        self._uniforms: dict[Hashable, Value] = {}

    def uniform(self, key: Hashable, cuts: Sequence[Value] | None) -> Value:
        if key not in self._uniforms:
            self._uniforms[key] = self._random.random(self._shape)
        return self._uniforms[key]

    def lots(self, key: Hashable, count: int) -> list[Value]:
        return [self.uniform((key, place), None) for place in range(count)]

    def outcomes(self, value: Value, weight: Value) -> tuple[Table, Table]:
        return np.broadcast_to(value, self._shape), np.broadcast_to(weight / self._shape[1], self._shape)

    def constant(self, by_batch: Table) -> Value:
        return by_batch[:, None]
