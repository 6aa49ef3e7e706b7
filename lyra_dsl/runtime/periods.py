"""Looking back along the ordered level: by a shift, or period by period where a variable feeds back."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lyra_dsl.runtime.rows import Array, Rows, windows


def lag(values: Array, steps: int, default: Any, rows: Rows, level: str) -> Array:
    """`values`, `steps` positions earlier on `level`, or `default` where there is no such row."""
    along = rows.upto(level)
    if rows is along and rows.regular:
        shifted = np.empty_like(values)
        shifted[steps:] = values[: max(rows.size - steps, 0)]
        shape = (rows.parent.size, rows.counts)
        shifted.reshape(shape)[:, :steps] = default.reshape(shape)[:, :steps] if np.ndim(default) else default
        return shifted
    owners = rows.spread(np.arange(along.size), along)
    earlier = np.arange(rows.size) - steps * np.bincount(owners)[owners]
    return np.where(along.positions()[owners] >= steps, values.take(earlier, mode="clip"), default)


def periods(level: str, wholes: Sequence[Rows], given: Sequence[tuple[Array, Rows]] = ()) -> Iterator[Sequence[Any]]:
    """For each position on `level` in turn: the windows of `wholes`, then its part of each pair of values and rows."""
    along = wholes[0].upto(level)
    count, places = max(along.longest, 1), [wholes.index(rows) for _, rows in given]
    if along.regular and all(rows.level == level for rows in wholes):
        # Every period has the same shape, so windows are moved instead of made, and values are turned just once.
        turned = [
            np.ascontiguousarray(values.reshape(rows.parent.size, count).T) for values, rows in given if rows.size
        ]
        if len(turned) == len(given):
            return zip(*[_moving(part, count) for part in windows(wholes, level, 0, 1)], *turned, strict=True)
    all_parts = (windows(wholes, level, position, position + 1) for position in range(count))
    return (
        [*parts, *[parts[place].take(values) for place, (values, _) in zip(places, given, strict=True)]]
        for parts in all_parts
    )


def _moving(window: Rows, count: int) -> Iterator[Rows]:
    for position in range(count):
        window.move_to(position)
        yield window


class Past:
    """What a value was in the periods so far. With `depth`, only the last so many are remembered."""

    def __init__(self, level: str, depth: int | None = None) -> None:
        self.level = level
        self.depth = depth
        self.values: list[Array] = []

    def record(self, values: Array) -> None:
        self.values.append(values)
        if self.depth is not None:
            del self.values[: -self.depth]

    def lag(self, steps: int, default: Any, rows: Rows) -> Array:
        """The value `steps` periods before that of the window `rows`."""
        if len(self.values) < steps:
            return default if np.ndim(default) else np.full(rows.size, default)
        values = self.values[-steps]
        if len(values) == rows.size:
            return values
        now = rows.upto(self.level)
        (then,) = windows([rows.whole], self.level, now.start - steps, now.start - steps + 1)
        return values[then.spread(now.counts > 0, now.parent)]  # some parents' periods have run out since

    def over(self, rows: Rows) -> Array:
        """The values of all periods, as one array over `rows`."""
        if rows.level == self.level and rows.regular:
            return np.array(self.values).T.reshape(-1)
        joined = np.empty(rows.size, self.values[0].dtype)
        for values, (window,) in zip(self.values, periods(self.level, [rows]), strict=True):
            joined[window.where] = values
        return joined
