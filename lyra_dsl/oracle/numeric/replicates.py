"""What quasi-Monte Carlo and simulation share: independent replicate estimates, and their standard error.

It also has Hill's (1975) estimator of a tail index, by which both refuse a mean whose variance may be infinite.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy import special

from lyra_dsl.oracle.operations import NumericMean
from lyra_dsl.runtime.kernels import Array

TOO_RARE = "it rests on events too rare for simulation to find"
TOO_HEAVY = "its tails are too heavy for an honest standard error, and its mean may not exist"
HEAVIEST_TAIL = 0.65
# A bound on a value that is wider than this says nothing.
WIDEST_USEFUL_SPAN = 1e12
_FEWEST = 200  # values that stand out, to judge a tail by
_RESERVE = 4  # work budgets


class Replicates(Protocol):
    """Independent estimates of some means, the `leaves`, which more work makes more precise."""

    leaves: Sequence[NumericMean]
    relative_aim: float

    def estimates(self) -> Array:
        """By replicate, leaf and row."""

    def error(self, gradient: Array) -> Array:
        """The standard error, by row, of a function with these gradient by leaf and row."""

    def improve(self, shortfall: float) -> bool:
        """Works towards making the last `error` `shortfall` times as small. False once the budget is spent."""

    def doubt(self) -> str | None:
        """Why the error can't be trusted, if it can't."""

    def describe(self) -> str: ...


def tolerable(*, has_levels: bool) -> float:
    """The relative error past which an answer is too coarse to judge an estimator by."""
    return 5e-3 if has_levels else 7e-4


def allowance(excess: float) -> float:
    """In work budgets. An error `excess` times the tolerable gets more, unless that is hopeless, as at a zero."""
    return _RESERVE if 1 < excess < 12 else 1


def standard_error(estimates: Array, gradient: Array) -> Array:
    """Widened by t/1.96, so that two of them make a 95% interval however few the replicates."""
    count = len(estimates)
    spread = (estimates * gradient).sum(axis=1).std(axis=0, ddof=1)
    return spread / np.sqrt(count) * special.stdtrit(count - 1, 0.975) / special.ndtri(0.975)


@np.errstate(all="ignore")
def tail_shape(sample: Array, most: float = np.inf) -> float | None:
    """Hill's estimate of 1/a, where sizes fall off as x^-a: a mean needs it below 1, and a variance below 1/2.

    It rests on no more than the `most` largest values. None where too few values stand out.
    """
    ordered = np.sort(sample, axis=None)  # which is quicker than `np.median`
    if len(ordered) < _FEWEST or np.isnan(ordered[-1]):
        return None
    sizes = np.abs(ordered - ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1].mean())
    if len(sizes := sizes[sizes > 0]) < _FEWEST:
        return None
    count = int(min(len(sizes) / 5, 2 * np.sqrt(len(sizes)), most))
    largest = np.log(np.sort(np.append(sizes[: count + 1], sizes[-count - 1 :]))[-count - 1 :])
    return float(largest[1:].mean() - largest[0])
