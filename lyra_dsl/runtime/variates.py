"""Uniform and normal variates, each a pure function of one word."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from lyra_dsl.runtime.noise import Words

Floats = NDArray[np.float64]

_SPARE_BITS = np.array(12, np.uint64)
_EXPONENT_OF_ONE = np.array(0x3FF << 52, np.uint64)
_JUST_BELOW_ONE = np.array(1 - 2.0**-53)


def uniform(bits: Words, out: Floats | None = None) -> Floats:
    """The draw's hidden uniform: the midpoint of one of 2^52 equal parts of (0, 1), so never 0 or 1."""
    mantissa = bits >> _SPARE_BITS
    mantissa |= _EXPONENT_OF_ONE
    from_one_to_two = mantissa.view(np.float64)
    return np.subtract(from_one_to_two, _JUST_BELOW_ONE, out=from_one_to_two if out is None else out)


def normal(bits: Words, out: Floats | None = None) -> Floats:
    values: Floats = ndtri(uniform(bits), out=out)
    return values
