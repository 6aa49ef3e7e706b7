"""What the laws of counts share: a search for their quantiles, and moments from factorial moments."""

from collections.abc import Callable
from math import comb, factorial

import numpy as np

from lyra_dsl.library.kernels import Array
from lyra_dsl.model import Node, make


def least_count(reached: Callable[..., Array], mean: Array, sd: Array, score: Array, *args: Array) -> Array:
    """The least whole k >= 0 at which `reached(k, *args)` holds, searched for around the normal approximation."""
    guess = np.maximum(np.round(mean + sd * np.clip(score, -38, 38)), 0)
    guess, *columns = np.broadcast_arrays(guess, *args)
    probe, columns = guess.ravel().astype(np.float64), [column.ravel() for column in columns]
    too_low, enough = np.full(probe.size, -1.0), np.full(probe.size, np.inf)
    unsettled, stride = np.flatnonzero(np.isfinite(probe)), 1.0
    while unsettled.size and stride < 2.0**200:
        k = probe[unsettled]
        holds = reached(k, *[column[unsettled] for column in columns])
        low, high = np.where(holds, too_low[unsettled], k), np.where(holds, k, enough[unsettled])
        too_low[unsettled], enough[unsettled] = low, high
        # Stride outwards until the answer is bracketed, then bisect.
        middle = np.floor((low + high) / 2)
        probe[unsettled] = np.where(holds, np.maximum(high - stride, middle), np.minimum(low + stride, middle))
        unsettled, stride = unsettled[high - low > 1], 2 * stride
    return enough.reshape(guess.shape)


def raw_moment(order: int, factorial_moment: Callable[[int], Node]) -> Node:
    """E[v^order], from E[v(v - 1)...(v - j + 1)] and Stirling's numbers of the second kind."""
    return make("add", *[_stirling(order, j) * factorial_moment(j) for j in range(order + 1)])


def _stirling(n: int, k: int) -> int:
    return int(sum((-1) ** (k - i) * comb(k, i) * i**n for i in range(k + 1)) // factorial(k))
