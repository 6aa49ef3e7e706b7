"""Random bits without state: a seed and a row's place make a *cell*, and a cell and a draw's key make a *word*.

Nothing here remembers what was drawn before, so no order of draws, block size or thread can change a sample.
Positions, seeds and keys become odd 64-bit numbers by cryptographic hashes, which are computed once. A word is their
product, scrambled, so it costs four array operations.
"""

from functools import cache, lru_cache
from hashlib import blake2b, shake_128

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]

PAGE = 1 << 15  # positions that share one hash of the seed

# Arrays without axes, which a ufunc takes faster than it converts a scalar.
_HALF_WIDTH = np.array(32, np.uint64)
_SPREAD = np.array(0xD1342543DE82EF95, np.uint64)


def run_of_cells(seed: int, start: int, count: int) -> Words:
    """The cells of `count` consecutive rows, from position `start`."""
    page, offset = divmod(start, PAGE)
    if offset + count <= PAGE:
        return page_codes()[offset : offset + count] * page_hash(seed, page)
    cells = np.empty(count, np.uint64)
    for first in range(-offset, count, PAGE):
        codes = page_codes()[max(-first, 0) : count - first]
        np.multiply(codes, page_hash(seed, (start + first) // PAGE), out=cells[max(first, 0) : first + PAGE])
    return cells


def words(cells: Words, key: str | tuple[str, ...]) -> Words:
    """64 random bits for each cell. A tuple of keys adds a first axis, and gives each key the words it has alone."""
    return _fold(cells * _key_hashes(key, cells.ndim))


def next_words(bits: Words) -> Words:
    """Further words for the same draws, for a generator that needs more than one."""
    return _fold(bits * _SPREAD)


def _fold(bits: Words) -> Words:
    """Break up the arithmetic of a product, in place: high bits go into low ones, which then spread upwards."""
    bits ^= bits >> _HALF_WIDTH
    bits *= _SPREAD
    return bits


@cache
def page_codes() -> Words:
    """An odd hash of each position in a page. Odd numbers lose no bits in a product."""
    codes: Words = np.frombuffer(shake_128(b"positions").digest(8 * PAGE), "<u8") | np.uint64(1)
    return codes


def _text_hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little") | 1


@lru_cache(maxsize=1)  # the levels of one sample ask in turn
def page_hash(seed: int, page: int) -> Words:
    return np.array(_text_hash(f"seed {seed:x} page {page:x}"), np.uint64)


@lru_cache(maxsize=1 << 14)
def _key_hashes(key: str | tuple[str, ...], axes: int) -> Words:
    if isinstance(key, str):
        return np.array(_text_hash(f"key {key}"), np.uint64)
    return np.array([_key_hashes(one, 0) for one in key]).reshape(-1, *[1] * axes)
