"""Samples side by side: grouping them by length into rectangular arrays, and numbering the groups within them.

A sample of unusual length is padded to a length that its own alone decides. So the order in which its sums are taken,
and with it their last bits, don't depend on the other samples.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lyra_dsl.runtime.ragged.rows import Array

BATCH_ROWS = 120_000  # of all the samples that are fitted together: enough to repay NumPy's calls, and still in cache
_BATCH_VALUES = 1 << 21  # over all their columns


def batch_size(rows: int, columns: int) -> int:
    """How many samples of about this shape to fit together. A model's matrices grow as the square of its columns."""
    return max(1, min(BATCH_ROWS // max(rows, 32), _BATCH_VALUES // max(columns * max(rows, columns), 1)))


class Stack(NamedTuple):
    """Columns of one `shape`: (replications, rows). Where `present` is false, a row is padding and holds zeros."""

    shape: tuple[int, int]
    columns: Mapping[Any, Array]
    present: Array | None = None


class Ragged(NamedTuple):
    """Several samples of a table, end to end in each column."""

    columns: Mapping[Any, Array]
    sizes: Array

    @classmethod
    def of(cls, samples: Sequence[Mapping[Any, Array]], names: Sequence[Any]) -> "Ragged":
        columns = {name: np.concatenate([sample[name] for sample in samples]) for name in names}
        return cls(columns, np.array([len(sample[names[0]]) for sample in samples]))

    @property
    def owners(self) -> Array:
        """The sample that each row belongs to."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def where(self, kept: Array) -> "Ragged":
        places = np.flatnonzero(kept)
        sizes = np.diff(places.searchsorted(self.sizes.cumsum()), prepend=0)
        return Ragged({name: values.take(places) for name, values in self.columns.items()}, sizes)

    def parts(self, rows: int) -> Iterator[tuple[Array, "Ragged"]]:
        """Runs of whole samples with about this many rows in all, and their places."""
        ends, count = self.sizes.cumsum(), len(self.sizes)
        for chosen in in_parts(np.arange(count), max(rows * count // max(int(ends[-1]), 1), 1)):
            run = slice(ends[chosen[0]] - self.sizes[chosen[0]], ends[chosen[-1]])
            yield chosen, Ragged({name: values[run] for name, values in self.columns.items()}, self.sizes[chosen])

    def lengths(self, usual: int | None) -> Array:
        """The length to stack each sample at. It is negative where the sample has the usual one, and needs no mask."""
        step = 1 << np.maximum(np.frexp(self.sizes)[1] - 3, 4)  # wastes at most a quarter
        return np.where((self.sizes == usual) & (self.sizes > 0), -self.sizes, (self.sizes // step + 1) * step)

    def stack(self, chosen: Array, length: int) -> Stack:
        """Some samples, which have this one of the `lengths`."""
        shape = len(chosen), abs(length)
        starts = (self.sizes.cumsum() - self.sizes)[chosen]
        if length < 0 and starts[-1] - starts[0] == (shape[0] - 1) * shape[1]:
            run = slice(starts[0], starts[-1] + shape[1])
            return Stack(shape, {name: values[run].reshape(shape) for name, values in self.columns.items()})
        columns = {name: _windows(values, starts, shape[1]) for name, values in self.columns.items()}
        if length < 0:
            return Stack(shape, columns)
        sizes = self.sizes[chosen, None]
        present, least = np.arange(length) < sizes, int(sizes.min())
        for values in columns.values():
            np.copyto(values[:, least:], values.dtype.type(0), where=~present[:, least:])
        return Stack(shape, columns, present)


def _windows(values: Array, starts: Array, length: int) -> Array:
    """Copies of this many values from each start on. The starts rise."""
    if (overrun := starts[-1] + length - len(values)) > 0:
        values, starts = np.append(values[starts[0] :], np.zeros(overrun, values.dtype)), starts - starts[0]
    return np.asarray(sliding_window_view(values, length)[starts])


def alike(keys: Sequence[Array]) -> Iterator[tuple[Array, list[int]]]:
    """Each set of samples that agree in all these keys, with their values."""
    table = np.column_stack(keys)
    left = np.arange(len(table))
    while len(left):
        is_alike = (table[left] == table[left[0]]).all(axis=1)
        yield left[is_alike], table[left[0]].tolist()
        left = left[~is_alike]


def in_parts(chosen: Array, size: int) -> list[Array]:
    """Of about this size, and less than twice it."""
    return np.array_split(chosen, len(chosen) // size) if len(chosen) >= 2 * size else [chosen]


def group_codes(owners: Array, keys: Sequence[Array]) -> tuple[Array, int]:
    """A number for each combination of a sample and the keys, rising with them, and a bound on those numbers.

    Some numbers are skipped, since that saves sorting ids.
    """
    codes, bound, room = owners, int(owners.max(initial=0)) + 1, 4 * owners.size
    for key in keys:
        own, count = _codes(key, room)
        codes, bound = codes * count + own, bound * count
        if bound > room:
            codes, bound = _sorted_codes(codes)
    return codes, bound


def _codes(values: Array, room: int) -> tuple[Array, int]:
    if values.dtype.kind in "biuf" and values.size:
        least = float(values.min())
        if (span := float(values.max()) - least) < room and abs(least) < 2**52:
            whole = values.astype(np.int64)
            if values.dtype.kind != "f" or (whole == values).all():
                return whole - int(least), int(span) + 1
    return _sorted_codes(values)


def _sorted_codes(values: Array) -> tuple[Array, int]:
    distinct, codes = np.unique(values, return_inverse=True)
    return codes, len(distinct)


def row_codes(keys: Sequence[Array]) -> tuple[Array, int]:
    """`group_codes` for the columns of a stack."""
    count, rows = keys[0].shape
    codes, bound = group_codes(np.repeat(np.arange(count), rows), [key.ravel() for key in keys])
    return codes.reshape(count, rows), bound
