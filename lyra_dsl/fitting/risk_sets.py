"""Sums over the rows that are at risk at each event, as running sums over rows sorted from the latest to the earliest.

A row is at risk on (start, stop]. Of d tied events, the k-th has k/d of each of them taken out of its risk set, for
k from 0 to d - 1 (Efron, 1977). Times that differ only by rounding, such as 0.1*3 and 0.3, are tied.
"""

import copy
from typing import Self

import numpy as np

from lyra_dsl.fitting.running_sums import padded_length, remaining, running
from lyra_dsl.runtime.ragged.rows import Array

_ROUNDING_BITS = 16  # of a time's 52, which leaves it about eleven digits
_SPARE_BITS = _ROUNDING_BITS - 1
_PADDING = (1 << (63 - _SPARE_BITS)) - 2  # the rank of a time before all others


def _ranked(times: Array) -> Array:
    """Even integers that fall as the times rise."""
    bits = (times + 0.0).view(np.int64)  # the sum turns -0.0 into 0.0
    np.subtract(np.iinfo(np.int64).min, bits, out=bits, where=bits < 0)
    bits += 1 << (_ROUNDING_BITS - 1)
    bits >>= _ROUNDING_BITS
    return np.asarray(-2 * bits)


class _Gather:
    """Takes `values[r, places[r, i]]` from lines of this length, at a quarter of the cost of `take_along_axis`."""

    def __init__(self, places: Array, length: int) -> None:
        self._places, self._length = places, length
        self.flat: Array = places + length * np.arange(len(places))[:, None]

    def __call__(self, values: Array, out: Array | None = None) -> Array:
        return values.take(self.flat, out=out, mode="clip")  # the default mode copies `out`

    def __getitem__(self, chosen: Array) -> "_Gather":
        return _Gather(self._places[chosen], self._length)


def _sort(keys: Array, length: int) -> tuple[Array, Array]:
    """Each replication's keys in order and padded, and the places that they came from. Padding repeats the last."""
    count, rows = keys.shape
    packed = np.empty((count, length), np.int64)
    packed[:, :rows], packed[:, rows:] = keys, _PADDING
    if length > 1 << _SPARE_BITS:
        order = packed.argsort(axis=1)
        packed = _Gather(order, length)(packed)
    else:
        packed <<= _SPARE_BITS  # sorting is four times as fast as `argsort`
        packed |= np.arange(length)
        packed.sort(axis=1)
        order = packed & ((1 << _SPARE_BITS) - 1)
        packed >>= _SPARE_BITS
    order[:, rows:] = order[:, rows - 1, None]
    return packed, order


def _running_to_zero(scratch: Array) -> Array:
    """The last place is padding, and is given the sum of no values."""
    totals = running(scratch)
    totals[np.isinf(totals[:, -1])] = np.nan  # as it becomes anyway where another sample of the batch has ties
    totals[:, -1] = 0
    return totals


def _up_to(counts: Array) -> _Gather:
    """Takes the sums of the first so many values from `_running_to_zero`."""
    length = counts.shape[1]
    return _Gather(np.where(counts > 0, counts, length) - 1, length)


class RiskSets:
    """`sorted` puts the rows' values in the order that the other methods take and give. `start` may be None.

    It pads them with copies of the last, which are never at risk. With `breaks_ties`, tied events leave one at a time.
    """

    def __init__(self, start: Array | None, stop: Array, event: Array, breaks_ties: bool = False) -> None:
        self._rows = rows = stop.shape[1]
        length = padded_length(rows)
        # A row that is censored at an event's time is at risk, so it comes first.
        keys, order = _sort(_ranked(stop) + event, length)
        self.sorted, self.event = _Gather(order, rows), (keys & 1).astype(float)
        repeats = np.zeros(0, bool) if breaks_ties else (keys[:, 1:] | 1) == keys[:, :-1]
        self._has_ties, self._has_starts = bool(repeats.any()), start is not None
        if self._has_ties:
            # Each event's ties are the rows from `first` up to `end`. A censored row stands alone.
            places, is_new = np.arange(length), ~np.pad(repeats, [(0, 0), (1, 1)])
            first = np.maximum.accumulate(places * is_new[:, :-1], axis=1)
            end = length - np.maximum.accumulate(places * is_new[:, :0:-1], axis=1)[:, ::-1]
            self._first, self._ties = _Gather(first, length), end - first
            self._up_to_first, self._up_to_end = _up_to(first), _up_to(end)
            self._left_out = (places - first) / self._ties
        if start is not None:
            stops = keys & ~1
            in_order, order = _sort(self.sorted(_ranked(start))[:, :rows], length)
            self._by_start = _Gather(order, length)
            not_begun = [own.searchsorted(times, "right") for own, times in zip(in_order, stops, strict=True)]
            since_start = np.full(stops.shape, rows)
            since_start.ravel()[self._by_start.flat[:, :rows]] = list(map(np.searchsorted, stops, in_order[:, :rows]))
            self._not_begun, self._since_start = _up_to(np.array(not_begun)), _Gather(since_start, length)

    def only(self, chosen: Array) -> Self:
        some = copy.copy(self)
        vars(some).update({name: each[chosen] for name, each in vars(self).items() if not isinstance(each, int)})
        return some

    def at_risk(self, scratch: Array) -> Array:
        """At each event, the sum of the values over its risk set. It overwrites them."""
        not_begun = self._not_begun(_running_to_zero(self._by_start(scratch))) if self._has_starts else None
        sums = totals = _running_to_zero(scratch)
        if self._has_ties:
            sums, tied = self._up_to_end(totals), self._up_to_first(totals)
            tied -= sums
            tied *= self._left_out
            sums += tied
        if not_begun is not None:
            sums -= not_begun
        return sums

    def while_at_risk(self, values: Array) -> Array:
        """For each row, the sum of the values of the events at which it is at risk: the transpose of `at_risk`."""
        sums = totals = remaining(values.copy())
        if self._has_ties:
            sums = self._first(totals) - self._over_ties(values * self._left_out)
        return sums - self._since_start(totals) if self._has_starts else sums

    def mean_over_ties(self, values: Array) -> Array:
        return self._over_ties(values) / self._ties if self._has_ties else values

    def unsorted(self, values: Array) -> Array:
        """In the order that the rows were given."""
        found = np.empty((len(values), self._rows))
        found.ravel()[self.sorted.flat[:, : self._rows]] = values[:, : self._rows]
        return found

    def _over_ties(self, values: Array) -> Array:
        return self._first(np.bincount(self._first.flat.ravel(), values.ravel()))
