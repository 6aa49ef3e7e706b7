"""Running a stage of a sampler on blocks of the first level, small enough to stay in the processor's cache."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from operator import itemgetter
from typing import Any

import numpy as np

from lyra_dsl.runtime.execution.settings import block_settings, keep_freed_memory
from lyra_dsl.runtime.execution.threads import run_tasks, single_threaded, thread_count
from lyra_dsl.runtime.memory import ensure_room
from lyra_dsl.runtime.ragged.rows import Array, Rows, windows

BLOCK_ROWS = 130_000
_FEWEST_BLOCKS = 4  # a sample of middling size is cut finer, to share it out and save memory
_BLOCK_VALUES = 5_000_000  # over all the arrays of a block, which makes the blocks of a wide world shorter
_FEWEST_ROWS = 2000  # with fewer in a block, or in one period of it, calling NumPy costs more than its work
PERIOD_ROWS = 4 * _FEWEST_ROWS  # in one period of a loop, at which those calls no longer show
LOOPED_ROWS = 2_000_000  # rows, up to which a block grows to make its periods so wide
_VALUES = itemgetter(0)
_SETTINGS = block_settings()


class Blocks:
    """A stage: `compute` takes windows of `rows`, and then its part of each `given` pair of values and their rows.

    It holds about `width` arrays at once. It may loop over the level `along`, with so many `calls` in each period.
    """

    count, _is_shared = 1, True

    def __init__(
        self,
        compute: Callable[..., list[Any]],
        rows: Sequence[Rows],
        given: Sequence[tuple[Array, Rows]] = (),
        *,
        width: int,
        along: str = "",
        calls: int = 0,
    ) -> None:
        self.compute, self.rows, self.given = compute, rows, given
        keep_freed_memory()
        for each in rows:
            if 2 * each.size > BLOCK_ROWS or each.size * width > _BLOCK_VALUES:
                self._cut(max(rows, key=lambda each: each.size), width, along, calls)
                break

    def _cut(self, finest: Rows, width: int, along: str, calls: int) -> None:
        threads = thread_count()
        wanted = max(BLOCK_ROWS // 2, finest.size // max(_FEWEST_BLOCKS, threads) + 1)
        wanted = min(wanted, BLOCK_ROWS, max(_BLOCK_VALUES // width, _FEWEST_ROWS))
        if finest.size <= wanted:
            return
        if along:
            longest = max(each.upto(along).longest for each in self.rows if along in each.levels)
            # Threads hand over the interpreter's lock at each call, so they gain only where periods have many rows.
            to_share = _FEWEST_ROWS * longest * max(calls // 4, 1)
            self._is_shared = threads > 1 and to_share <= max(wanted, min(LOOPED_ROWS, finest.size // 2))
            alone = max(min(PERIOD_ROWS * longest, LOOPED_ROWS), _FEWEST_ROWS * longest)
            wanted = max(wanted, to_share if self._is_shared else alone)
        self.first = finest.upto(finest.levels[0])
        count = -(-finest.size // wanted)
        count += -count % threads if self._is_shared and count > threads else 0
        self.step = -(-self.first.size // count)  # blocks of about one size, and as many for each thread
        self.count = -(-self.first.size // self.step)
        ensure_room(finest.levels, finest.size // self.count, width)

    def run(self, block: int) -> list[Any]:
        """The stage's results for one block."""
        if self.count == 1:
            return _SETTINGS.copy().run(self.compute, *self.rows, *map(_VALUES, self.given))
        rows = windows(self.rows, self.first.level, block * self.step, (block + 1) * self.step)
        given = [rows[self.rows.index(whole)].take(values) for values, whole in self.given]
        return _SETTINGS.copy().run(self.compute, *rows, *given)

    def fill(self, targets: Sequence[Array], places: Sequence[int], blocks: range) -> None:
        """Write each of the stage's results to its target, which covers the `blocks` of `rows[place]`."""
        offsets = [self.edge(rows, blocks.start) for rows in self.rows]

        def write(number: int) -> None:
            block = blocks[number]
            parts = [
                slice(self.edge(rows, block) - offset, self.edge(rows, block + 1) - offset)
                for rows, offset in zip(self.rows, offsets, strict=True)
            ]
            for target, place, result in zip(targets, places, self.run(block), strict=True):
                store(result, target[parts[place]])

        self.run_tasks(write, len(blocks))

    def run_tasks(self, task: Callable[[int], None], count: int) -> None:
        """On all cores, if that pays."""
        with nullcontext() if self._is_shared else single_threaded():
            run_tasks(task, count)

    def edge(self, rows: Rows, block: int) -> int:
        """The number of `rows` that come before a block."""
        if block == 0 or block >= self.count:
            return rows.size if block else 0
        return block * self.step if rows is self.first else rows.edge(self.edge(rows.parent, block))

    def gather(self, *results: tuple[Rows, type]) -> Sequence[Array]:
        """The stage's results for the whole sample, given their rows and types."""
        if self.count == 1:
            return self.run(0)
        targets: list[Array] = [np.empty(rows.size, dtype) for rows, dtype in results]
        self.fill(targets, [self.rows.index(rows) for rows, _ in results], range(self.count))
        return targets


def computed(result: Any, out: Array | None = None) -> Any:
    """A result of a table's stage is an array, or a function that gives one when it is about to be stored `out`."""
    return result(out) if callable(result) else result


def store(result: Any, out: Array) -> None:
    if (values := computed(result, out)) is not out:
        out[...] = values
