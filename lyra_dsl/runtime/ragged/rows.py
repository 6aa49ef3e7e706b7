"""The rows of a set of levels. Every value of a sampler is a flat array over one `Rows`, or a scalar.

Rows are sorted by their parents, so a parent's rows are adjacent and offsets describe them, as in a CSR sparse matrix.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lyra_dsl.runtime.errors import CannotSample, require
from lyra_dsl.runtime.execution.threads import thread_count
from lyra_dsl.runtime.memory import ensure_room
from lyra_dsl.runtime.random.noise import (
    SeedCodes,
    Words,
    as_counters,
    level_codes,
    page_code,
    position_codes,
    run_of_counters,
)
from lyra_dsl.runtime.switches import is_on

Array = NDArray[Any]
Index = NDArray[np.int64]

_MOST_ROWS = 10**12
_FEW = 4096
# NumPy pays for each line of a grid that it starts, so a narrow grid goes by several lines at once.
_MANY_LINES, _LONG_LINE = 512, 1024
_LOCKED = 30_000  # rows, past which it shows that `repeat` keeps other threads waiting for the interpreter's lock
_NO_SEED: tuple[int | SeedCodes | None, Words] = (None, np.empty(0, np.uint64))
_SHORT_RUN = 16  # `repeat` stalls at the end of each run of uneven length, so shorter ones are looked up


class Rows:
    """`counts` rows of `level` in each row of `parent`, so crossing and nesting are the same thing.

    `Rows()` is the single row of the whole sample, and `times` adds a level. `counts` is an int, or an array
    where sizes vary. A *window* is the part of a `whole` in which one level's positions lie in a range: a block of
    the first level, or one period. Whatever works on rows works on a window.
    """

    parent: Rows
    whole: Rows
    level = ""
    levels: tuple[str, ...] = ()
    counts: Any = 1
    regular = True
    size = 1
    start = 0  # the position of each parent's first row, which only a window moves

    places_by_period: list[slice | Index] | None = None
    _edges: Index | None = None
    _owners: Index | None = None
    _where: slice | Index | None = None
    _counters = _product = _NO_SEED  # the last seed asked for, and its words

    def times(self, level: str, size: Any) -> Rows:
        """These rows, each with `size` rows of another level. `size` is a number, or one for each row."""
        if type(size) is np.ndarray and size.ndim:
            are_whole = size >= 0 if size.dtype.kind != "f" else (size >= 0) & (size == np.floor(size))
            _require_sizes(level, size, are_whole, size.sum(dtype=float))
            return self._child(level, size.astype(np.int64, copy=False))
        size = float(size)
        whole, total = size >= 0 and size.is_integer(), size * (self.size or 1)
        if not whole or total > _MOST_ROWS:
            _require_sizes(level, size, whole, total)
        return self._child(level, int(size))

    def _child(self, level: str, counts: Any, kind: type[Rows] | None = None) -> Rows:
        child = (kind or Rows)()
        child.parent, child.level, child.levels, child.counts = self, level, (*self.levels, level), counts
        if type(counts) is int:
            child.size = self.size * counts
        else:
            child.size, child.regular = int(counts.sum()), False
        return child

    def reserve(self, arrays: int) -> Rows:
        """These rows, provided that so many arrays over them fit in memory."""
        ensure_room(self.levels, self.size, arrays)
        return self

    def upto(self, level: str) -> Rows:
        """The ancestor whose last level is `level`."""
        rows = self
        while rows.level != level:
            rows = rows.parent
        return rows

    @property
    def longest(self) -> int:
        return int(self.counts if self.regular else self.counts.max(initial=0))

    @property
    def edges(self) -> Index:
        """Where the rows of each parent begin, and where the last one's end."""
        if self._edges is None:
            if self.regular:
                self._edges = np.arange(self.parent.size + 1) * self.counts
            else:
                edges = np.zeros(len(self.counts) + 1, np.int64)
                np.cumsum(self.counts, out=edges[1:])
                self._edges = edges  # only once filled, since blocks on other threads read it
        return self._edges

    def edge(self, parent_row: int) -> int:
        return int(parent_row * self.counts if self.regular else self.edges[parent_row])

    def edges_of(self, ancestor: Rows) -> Index:
        """Where the rows of each of an ancestor's begin, and where the last one's end."""
        if len(self.levels) == len(ancestor.levels):
            return np.arange(self.size + 1)
        if len(self.levels) == len(ancestor.levels) + 1:
            return self.edges
        above = self.parent.edges_of(ancestor)
        return above * self.counts if self.regular else self.edges[above]

    def _below(self, ancestor: Rows) -> Rows:
        """These rows as children of an ancestor, with no level between. Longer runs are quicker to repeat."""
        rows, width = self, 1
        while rows.regular and len(rows.levels) > len(ancestor.levels):
            rows, width = rows.parent, width * rows.counts
        if len(rows.levels) == len(ancestor.levels):
            return ancestor._child(self.level, width)
        edges = self.edges_of(ancestor)
        return ancestor._child(self.level, edges[1:] - edges[:-1])

    def positions(self, first: int = 0) -> Index:
        """Each row's position in its parent."""
        first += self.start
        if not self.regular:
            return np.arange(first, first + self.size) - self._repeated(self.edges[:-1])
        return self._tiled(np.arange(first, first + self.counts))

    @property
    def owners(self) -> Index:
        """Each row's parent."""
        if self._owners is None:
            self._owners = np.bincount(self.edges[1:], minlength=self.size)[: self.size].cumsum()
        return self._owners

    def _repeated(self, by_parent: Array, out: Array | None = None) -> Array:
        if out is not None and self.size > _LOCKED:
            by_parent = by_parent.astype(out.dtype, copy=False)
        if self.regular and self.size > _LOCKED and by_parent.ndim == 1 and self.counts > _longest_repeated(by_parent):
            out = np.empty(self.size, by_parent.dtype) if out is None else out
            out.reshape(-1, self.counts)[:] = by_parent[:, None]
            return out
        if self.regular:
            return by_parent if self.counts == 1 else by_parent.repeat(self.counts, axis=0)
        if self.size > _SHORT_RUN * self.parent.size or not is_on("gather_short_runs"):
            return by_parent.repeat(self.counts, axis=0)
        by_parent = by_parent if out is None else by_parent.astype(out.dtype, copy=False)
        return by_parent.take(self.owners, axis=0, out=out, mode="wrap")

    def _tiled(self, run: Array, out: Array | None = None) -> Array:
        if self.parent.size <= _MANY_LINES or not self.size or not is_on("narrow_grids"):
            return run if self.parent.size == 1 else run[None].repeat(self.parent.size, axis=0).reshape(-1)
        out = np.empty(self.size, run.dtype) if out is None else out
        if len(run) == 1:
            out[:] = run
        else:
            _in_long_lines(np.copyto, out, run.astype(out.dtype, copy=False))
        return out

    def ids(self, first: int = 0) -> Index:
        """Each row's number in the whole sample."""
        where = self.where if hasattr(self, "whole") else slice(0, self.size)
        return np.arange(first + where.start, first + where.stop) if isinstance(where, slice) else where + first

    def ids_in(self, ancestor: Rows, first: int) -> Index:
        """Each row's number among those of its ancestor."""
        edges, ids = self.edges_of(ancestor), np.arange(first, first + self.size)
        ids -= edges[:-1].repeat(edges[1:] - edges[:-1])
        return ids

    def broadcast(self, values: Any, coarse: Rows, out: Array | None = None) -> Array:
        """`values`, one for each row of `coarse`, repeated over these rows. The result is `out`, if that saves work."""
        if coarse.levels == self.levels[:-1] and coarse.levels:
            return self._repeated(values, out)
        if coarse.levels == (self.level,) != self.levels and self.regular and values.ndim == 1:
            return self._tiled(values, out)
        if not coarse.levels:
            return np.array(values, ndmin=1, copy=None).repeat(self.size, axis=0)
        result: Array
        if len(coarse.levels) == len(self.levels):
            result = values
        elif coarse.level == self.parent.level:
            result = self._repeated(self.parent.broadcast(values, coarse), out)
        elif coarse.level != self.level:
            above = self.upto(coarse.level)
            result = self._below(above)._repeated(above.broadcast(values, coarse), out)
        elif self.regular:
            by_parent = values.reshape(coarse.parent.size, self.counts, *values.shape[1:])
            result = self.parent.broadcast(by_parent, coarse.parent).reshape(self.size, *values.shape[1:])
        else:
            starts = self.parent.broadcast(coarse.edges[:-1], coarse.parent)
            result = values[self._repeated(starts) + self.positions(-self.start)]
        return result

    def find(self, *positions: Any) -> Index:
        """The numbers of the rows that have these positions, one array for each level.

        A position out of range, which only a branch that is not chosen can hold, finds an arbitrary row.
        """
        found: Index = np.asarray(positions[-1]).astype(np.int64, copy=False)
        if self.start:
            found = found - self.start
        if len(positions) > 1:
            parents = self.parent.find(*positions[:-1])
            found = found + (parents * self.counts if self.regular else look_up(self.edges, parents))
        return found

    def counters(self, seed: int | SeedCodes) -> Words:
        """For the random generator. A row's depends on its own positions, and on no size or order of levels."""
        known, counters = self._counters
        if known != seed:
            if isinstance(seed, SeedCodes) and len(self.levels) == 1:
                counters = as_counters(self.product(seed) * position_codes(0, 1))
            elif isinstance(seed, SeedCodes):
                counters = as_counters(self._multiplied(*self.factors(seed)))
            elif len(self.levels) > 1:
                counters = as_counters(self.product(seed))
            else:
                counters = run_of_counters(seed, self.start, self.size)
            self._counters = seed, counters
        return counters

    def factors(self, seed: int | SeedCodes) -> tuple[Words, Words]:
        """What the counters are made from: a product for each parent, and a code for each position."""
        is_only_level = len(self.levels) == 1 + isinstance(seed, SeedCodes)
        own = position_codes(self.start, self.longest) if is_only_level else self._own_codes()
        return self.parent.product(seed), own

    def product(self, seed: int | SeedCodes) -> Words:
        """The seed's code times, for each level, the code of the row's position. A replication has its own seed's."""
        if isinstance(seed, SeedCodes) and len(self.levels) == 1:
            return seed.codes[self.start : self.start + self.size]
        known, product = self._product
        if known != seed:
            product = (
                self._multiplied(self.parent.product(seed), self._own_codes())
                if self.levels
                else page_code(seed, 0).reshape(1)
            )
            self._product = seed, product
        return product

    def _own_codes(self) -> Words:
        return (_few_codes if self.longest <= _FEW else level_codes)(self.level, self.start, self.longest)

    def _multiplied(self, above: Words, own: Words) -> Words:
        if self.regular and len(own) < _LONG_LINE < self.size // 4 and is_on("narrow_grids"):
            grid = self._repeated(above) if len(own) > 1 else above.copy()
            _in_long_lines(operator.imul, grid, own)
            return grid
        if self.regular:
            return np.multiply.outer(above, own).reshape(-1)
        own = own.take(self.positions(-self.start))
        own *= self._repeated(above)
        return own

    def window(self, level: str, start: int, stop: int, made: dict[Rows, Rows]) -> Rows:
        """The rows whose position on `level` is from `start` to before `stop`. Windows share parents through `made`."""
        part = made.get(self)
        if part is not None:
            return part
        if self.level != level:
            parent = self.parent.window(level, start, stop, made)
            part = parent._child(self.level, self.counts if self.regular else parent.take(self.counts))
            part.start = self.start
        elif self.regular:
            part = self.parent._child(level, min(stop, self.counts) - start)
            part.start = start
        else:
            part = self.parent._child(level, np.clip(self.counts - start, 0, stop - start))
            part.start = start
        part.whole = self
        made[self] = part
        return part

    def move_to(self, start: int) -> None:
        """Slide a window along its last level."""
        self.start = start
        self._where, self._counters, self._product = None, _NO_SEED, _NO_SEED

    @property
    def where(self) -> slice | Index:
        """The places of a window's rows in its whole."""
        if self._where is None:
            self._where = self._locate()
        return self._where

    def _locate(self) -> slice | Index:
        whole, shift = self.whole, self.start - self.whole.start
        if self.parent is whole.parent:
            if self.parent.size == 1:
                return slice(shift, shift + self.size)
            if self.regular and self.counts == 1:
                return slice(shift, None, whole.counts)
            starts = whole.edges[:-1]
        else:
            above = self.parent.where
            if isinstance(above, slice) and above.step is None:
                return slice(whole.edge(above.start), whole.edge(above.stop))
            starts = whole.edges[:-1][above]
        return self._repeated(starts) + self.positions(-whole.start)

    def take(self, values: Array) -> Array:
        """A window's part of values over its whole."""
        return values[self.where]

    def part_of(self, values: Array) -> Array:
        """Its part of values over all the sample's rows."""
        return self.take(self.whole.part_of(values)) if hasattr(self, "whole") else values


def _longest_repeated(values: Array) -> int:
    """`repeat` is twice as quick as broadcasting for short runs, unless it keeps other threads waiting for long."""
    return _SHORT_RUN if values.itemsize < 8 or thread_count() == 1 else 4


def _in_long_lines(apply: Callable[[Array, Array], object], grid: Array, run: Array) -> None:
    """Changes the `grid` in place by a `run` that repeats along it."""
    line = run[None].repeat(_LONG_LINE // len(run) + 1, axis=0).reshape(-1)
    rest = len(grid) % len(line)
    apply(grid[:rest], line[:rest])
    apply(grid[rest:].reshape(-1, len(line)), line)


def _require_sizes(level: str, size: Any, whole: Any, total: float) -> None:
    require(size, whole, f"the size of `{level}` must be a whole number, 0 or more, but it is {{value}}")
    if total > _MOST_ROWS:
        raise CannotSample(f"`{level}` would have {total:.3g} rows, and the limit is {_MOST_ROWS:,}")


_few_codes = lru_cache(maxsize=256)(level_codes)


def look_up(values: Array, numbers: Any) -> Any:
    """`values[numbers]`. A number out of range is left for its check to report."""
    places = np.asarray(numbers).astype(np.int64, copy=False)
    return (values if len(values) else np.zeros(1, values.dtype)).take(places, mode="clip")


def windows(wholes: Sequence[Rows], level: str, start: int, stop: int) -> list[Rows]:
    made: dict[Rows, Rows] = {}
    return [rows.window(level, start, stop, made) for rows in wholes]
