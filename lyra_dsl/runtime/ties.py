"""The one rule for ties: numbers that differ by rounding alone are equal, as 0.1*3 and 0.3 are.

`size` is the sum of the magnitudes of the terms that went into them, to which their rounding is proportional.
"""

from typing import Any

import numpy as np

TIE = 1e-15  # of the size: nine roundings


def is_tie(gap: Any, size: Any) -> Any:
    return abs(gap) < TIE * size


def difference(a: Any, b: Any, size: Any) -> Any:
    """a - b, and 0 at a tie."""
    gap = np.subtract(a, b, dtype=float)
    return np.where((a == b) | is_tie(gap, size), 0.0, gap)


def settled(x: Any, size: Any) -> Any:
    """x, or the whole or half number that it ties with."""
    nearest = np.rint(2 * x) / 2
    return np.where(is_tie(x - nearest, size), nearest, x)


def remainder(a: Any, b: Any, size: Any) -> Any:
    """a % b, so that 0.3 % 0.1 is 0. `size` is that of a/b."""
    return np.where(settled(np.divide(a, b), size) % 1 == 0, 0.0, np.mod(a, b))
