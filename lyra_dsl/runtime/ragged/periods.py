"""Working along a level: by a shift, on whole series, or period by period where a variable feeds back."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, cycle
from typing import Any

import numpy as np

from lyra_dsl.runtime.ragged.rows import Array, Index, Rows, windows
from lyra_dsl.runtime.random.noise import SeedCodes, Words, as_counters
from lyra_dsl.runtime.switches import is_on

_IN_CACHE = 1 << 15  # values


def lag(values: Array, steps: int, default: Any, rows: Rows, level: str) -> Array:
    """`values`, `steps` positions earlier on `level`, or `default` where there is no such row."""
    along = rows.upto(level)
    if rows is along and rows.regular:
        shifted = np.empty_like(values)
        shifted[steps:] = values[: max(rows.size - steps, 0)]
        shape = (rows.parent.size, rows.counts)
        shifted.reshape(shape)[:, :steps] = default.reshape(shape)[:, :steps] if np.ndim(default) else default
        return shifted
    owners = rows.broadcast(np.arange(along.size), along)
    earlier = np.arange(rows.size) - steps * np.bincount(owners)[owners]
    return np.where(along.positions()[owners] >= steps, values.take(earlier, mode="clip"), default)


def by_series(kernel: Callable[..., Array], rows: Rows, others: Rows, *constants: Any) -> Callable[..., Array]:
    """`kernel`, which takes matrices with a series in each row, as a function of flat arrays over `rows`.

    There is a series for each of `others`, whose levels are all but one of those of `rows`.
    """

    def apply(*values: Array) -> Array:
        result = np.empty(rows.size)
        if rows.size and rows.regular and rows.parent.levels == others.levels:
            shape = (others.size, rows.counts)
            result.reshape(shape)[:] = kernel(*[each.reshape(shape).copy() for each in values], *constants)
            return result
        series = rows.broadcast(np.arange(others.size), others)
        order, lengths = series.argsort(kind="stable"), np.bincount(series)
        starts = lengths.cumsum() - lengths
        for length in np.unique(lengths[lengths > 0]):
            places = order[starts[lengths == length, None] + np.arange(length)]
            result[places] = kernel(*[each[places] for each in values], *constants)
        return result

    return apply


def periods(level: str, wholes: Sequence[Rows], given: Sequence[tuple[Array, Rows]] = ()) -> Iterator[Sequence[Any]]:
    """For each position on `level` in turn: the windows of `wholes`, then its part of each pair of values and rows."""
    along = wholes[0].upto(level)
    count, places = max(along.longest, 1), [wholes.index(rows) for _, rows in given]
    if along.regular and all(rows.level == level for rows in wholes) and is_on("slide_windows"):
        # Every period has the same shape, so windows are moved instead of made, and values are read by column.
        turned = [values.reshape(rows.parent.size, count).T for values, rows in given if rows.size]
        if len(turned) == len(given):
            return zip(*[_moving(part, count) for part in windows(wholes, level, 0, 1)], *turned, strict=True)
    all_parts = (windows(wholes, level, position, position + 1) for position in range(count))
    return (
        [*parts, *[parts[place].take(values) for place, (values, _) in zip(places, given, strict=True)]]
        for parts in all_parts
    )


def draw_ahead(
    rows: Rows, seed: int | SeedCodes, draw: Callable[[Words], list[Array]], first: int | None = None
) -> Iterator[Sequence[Array]]:
    """For each position on the last level of regular `rows`, what `draw` makes of its counters.

    It gets a few periods at a time, one after another, so its results stay in the cache and each period is adjacent.
    If only the `first` few periods' results are read, those stand in for the rest.
    """
    above, own = rows.factors(seed)
    own, step = own[:first], _IN_CACHE // (len(above) or 1) + 1

    def from_period(start: int) -> Iterator[Sequence[Array]]:
        products = own[start : start + step, None] * above
        shape = products.shape if len(own) else (1, 0)
        return zip(*[values.reshape(shape) for values in draw(as_counters(products.reshape(-1)))], strict=True)

    drawn = chain.from_iterable(map(from_period, range(0, len(own) or 1, step)))
    return cycle(drawn) if first else drawn


def _moving(window: Rows, count: int) -> Iterator[Rows]:
    for position in range(count):
        window.move_to(position)
        yield window


class Past:
    """What a value was in the periods so far. With `depth`, only the last so many are remembered."""

    def __init__(self, level: str, depth: int | None = None) -> None:
        self.level = level
        self.values: deque[Array] = deque(maxlen=depth)
        self.record = self.values.append

    def lag(self, steps: int, default: Any, rows: Rows) -> Array:
        """The value `steps` periods before that of the window `rows`."""
        if len(self.values) < steps:
            return default if getattr(default, "ndim", 0) else np.array([default]).repeat(rows.size)
        values = self.values[-steps]
        if len(values) == rows.size:
            return values
        now = rows.upto(self.level)
        (then,) = windows([rows.whole], self.level, now.start - steps, now.start - steps + 1)
        return values[then.broadcast(now.counts > 0, now.parent)]  # some parents' periods have run out since

    def over(self, rows: Rows, out: Array | None = None) -> Array:
        """The values of all periods, as one array over `rows`, which may be given. They are then forgotten."""
        joined = np.empty(rows.size, self.values[0].dtype) if out is None else out
        if rows.level == self.level and rows.regular:
            series = joined.reshape(len(self.values[0]), len(self.values))
            step = max(_IN_CACHE // max(len(series), 1), 64)
            for start in range(0, len(self.values), step):
                some = [self.values.popleft() for _ in range(min(step, len(self.values)))]
                series[:, start : start + step] = np.concatenate(some).reshape(len(some), len(series)).T
            return joined
        for values, places in zip(self.values, _places_by_period(rows, self.level), strict=True):
            joined[places] = values
        self.values.clear()
        return joined


def _places_by_period(rows: Rows, level: str) -> list[slice | Index]:
    """Kept with the rows, since each of their variables needs the same."""
    if rows.places_by_period is None:
        rows.places_by_period = [window.where for (window,) in periods(level, [rows])]
    return rows.places_by_period
