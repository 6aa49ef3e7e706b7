"""Uniform, exponential and normal variates, each a pure function of one word."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from lyra_dsl.runtime.noise import Words, next_words

Floats = NDArray[np.float64]

LARGEST_UNIFORM = np.array(1 - 2.0**-53)
_SPARE_BITS = np.array(12, np.uint64)
_EXPONENT_OF_ONE = np.array(0x3FF << 52, np.uint64)

_LAYERS = 4096
_LAYER_BITS = np.array(_LAYERS - 1)
_TAIL_START = 4.385945  # the widest base, to seven digits, from which that many layers reach the top of the curve
_WIDTH_GRAIN = 2.0**-32  # rounding widths up to this hides the last bits of a machine's logarithm


def uniform(bits: Words) -> Floats:
    """The draw's hidden uniform: the midpoint of one of 2^52 equal parts of (0, 1), so never 0 or 1."""
    mantissa = bits >> _SPARE_BITS
    mantissa |= _EXPONENT_OF_ONE
    values = mantissa.view(np.float64)
    values -= LARGEST_UNIFORM
    return values


def exponential(bits: Words) -> Floats:
    values = uniform(bits)
    return np.negative(np.log(values, out=values), out=values)


def normal(bits: Words) -> Floats:
    """The ziggurat of Marsaglia and Tsang (2000), with so many layers that 999 words in 1000 need no second look.

    A word's low bits pick a layer, and the word as a signed number picks a point across it.
    """
    ziggurat, signed = _ziggurat(), bits.view(np.int64)
    layer = signed & _LAYER_BITS
    values: Floats = ziggurat.scale.take(layer, mode="wrap")
    values *= signed.astype(np.float64)
    doubtful = (np.abs(signed).view(np.uint64) >= ziggurat.core.take(layer, mode="wrap")).ravel().nonzero()[0]
    if doubtful.size:
        values.put(doubtful, _past_the_core(values.take(doubtful), layer.take(doubtful), bits.take(doubtful)))
    return values


def _past_the_core(x: Floats, layer: NDArray[np.int64], bits: Words) -> Floats:
    """Keep a point that lies under the curve. Replace any other, by inversion, with what is left of one uniform."""
    ziggurat = _ziggurat()
    rejected = (ziggurat.top.take(layer) - np.exp(-0.5 * x * x)) * ziggurat.steepness.take(layer)
    u = uniform(next_words(bits))
    np.copysign(ndtri(u / rejected * ziggurat.mass.take(layer)), x, out=x, where=u < rejected)
    return x


class _Ziggurat(NamedTuple):
    """Rectangles of one area that cover exp(-x^2/2). The part of layer 0 past its core stands for the tail."""

    scale: Floats  # half the width, over 2^63
    core: Words  # a word of smaller magnitude lies under the curve at every height in the layer
    top: Floats
    steepness: Floats  # one over the height
    mass: Floats  # of the normal tail that a replacement comes from


@cache
def _ziggurat() -> _Ziggurat:
    tail = math.erfc(_TAIL_START / math.sqrt(2)) / 2
    tops = [_coarse(math.exp(-(_TAIL_START**2) / 2))]
    area = _coarse(_TAIL_START * tops[0] + math.sqrt(2 * math.pi) * tail)
    widths = [area / tops[0], _TAIL_START]
    while len(tops) < _LAYERS:
        tops.append(tops[-1] + area / widths[-1])
        reach = math.sqrt(-2 * math.log(min(tops[-1], 1)))
        widths.append((math.floor(reach / _WIDTH_GRAIN) + 1) * _WIDTH_GRAIN)
    width, above = np.array(widths[:-1]), np.maximum(np.array(widths[1:]) - 2 * _WIDTH_GRAIN, 0)
    steepness, mass = width / area, np.full(_LAYERS, 0.5)
    tops[0], steepness[0], mass[0] = 2.0**60, 2.0**-60, tail  # so that a point in the tail is always replaced
    return _Ziggurat(width / 2.0**63, (above / width * 2.0**63).astype(np.uint64), np.array(tops), steepness, mass)


def _coarse(value: float) -> float:
    """To 12 digits, on which all machines agree."""
    return float(f"{value:.11e}")
