"""From a sampler's last stage to a table."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lyra_dsl.runtime.blocks import Blocks
from lyra_dsl.runtime.memory import ensure_room
from lyra_dsl.runtime.rows import Array
from lyra_dsl.runtime.threads import run_tasks

if TYPE_CHECKING:
    import pandas as pd

_BLOCKS_IN_A_BATCH = 8

Filled = tuple[Array, Array, list[Array]]  # the floats and the ints, as pandas stores them, and a view of each result


class Layout:
    """A table's columns, each `int` or `float`, and the text that some of them stand for.

    The stage returns the columns; then, for each name in `nullable`, where it is present; then, if `filtered`,
    which rows to keep. Its first rows are the table's.
    """

    def __init__(
        self,
        columns: Mapping[str, type],
        labels: Mapping[str, Sequence[str]] | None = None,
        nullable: Sequence[str] = (),
        filtered: bool = False,
    ) -> None:
        self.names = list(columns)
        self.labels, self.nullable, self.filtered = labels or {}, nullable, filtered
        self._floats = np.flatnonzero([kind is float for kind in columns.values()])
        self._ints = np.flatnonzero([kind is int for kind in columns.values()])
        self._stored_at = np.argsort(np.concatenate([self._floats, self._ints])).tolist()
        self._header: Any = None

    def columns(self, stage: Blocks, blocks: range | None = None) -> dict[str, Array]:
        """Arrays by name. Labels are objects, with None where missing. Other columns that may be missing are floats."""
        results = self._fill(stage, blocks)[2]
        columns = dict(zip(self.names, results, strict=False))
        for name, labels in self.labels.items():
            columns[name] = np.array(labels, object).take(columns[name], mode="clip")
        for name, present in zip(self.nullable, results[len(self.names) :], strict=True):
            blank: Any = None if name in self.labels else np.nan
            columns[name] = np.where(present, columns[name], blank)
        return columns

    def frame(self, stage: Blocks, blocks: range | None = None) -> "pd.DataFrame":
        import pandas as pd
        from pandas.api.internals import create_dataframe_from_blocks

        floats, ints, results = self._fill(stage, blocks)
        if self._header is None:
            self._header = pd.Index(self.names)
        stored = [part for part in ((floats, self._floats), (ints, self._ints)) if len(part[1])]
        frame = create_dataframe_from_blocks(stored, pd.RangeIndex(floats.shape[1]), self._header.view())
        if self.labels or self.nullable:
            self._dress(frame, results)
        return frame

    def batches(self, stage: Blocks) -> Iterator[range]:
        """Runs of blocks, for `columns` or `frame`, that make up the table in order."""
        for first in range(0, stage.count, _BLOCKS_IN_A_BATCH):
            yield range(first, min(first + _BLOCKS_IN_A_BATCH, stage.count))

    def _dress(self, frame: "pd.DataFrame", results: list[Array]) -> None:
        import pandas as pd

        presence = dict(zip(self.nullable, results[len(self.names) :], strict=True))
        for name, values in zip(self.names, results, strict=False):
            if name in self.labels:
                codes = np.where(presence.get(name, True), values, -1)
                frame[name] = pd.Categorical.from_codes(codes, self.labels[name])
            elif name in presence and values.dtype.kind == "f":
                values[~presence[name]] = np.nan
            elif name in presence:
                frame[name] = pd.arrays.IntegerArray(np.where(presence[name], values, 0), ~presence[name])

    def _allocate(self, stage: Blocks, size: int) -> Filled:
        ensure_room(stage.rows[0].levels, size, len(self.names))
        floats, ints = np.empty((len(self._floats), size)), np.empty((len(self._ints), size), np.int64)
        stored = [*floats, *ints]
        return floats, ints, [stored[at] for at in self._stored_at] + [np.empty(size, bool) for _ in self.nullable]

    def _fill(self, stage: Blocks, blocks: range | None) -> Filled:
        return (self._fill_kept if self.filtered else self._fill_all)(stage, blocks or range(stage.count))

    def _fill_all(self, stage: Blocks, blocks: range) -> Filled:
        table = stage.rows[0]
        filled = self._allocate(stage, stage.edge(table, blocks.stop) - stage.edge(table, blocks.start))
        stage.fill(filled[2], [0] * len(filled[2]), blocks)
        return filled

    def _fill_kept(self, stage: Blocks, blocks: range) -> Filled:
        pieces: dict[int, list[Array]] = {}
        held = [0]

        def keep(number: int) -> None:
            *results, kept = stage.run(blocks[number])[1]
            chosen = np.flatnonzero(kept)
            pieces[number] = [values.take(chosen) for values in results]
            held[0] += len(chosen)
            ensure_room(stage.rows[0].levels, held[0] * len(blocks) // max(len(pieces), 16), 2 * len(self.names))

        run_tasks(keep, len(blocks))
        filled = self._allocate(stage, sum(len(piece[0]) for piece in pieces.values()))
        start = 0
        for number in range(len(blocks)):
            piece = pieces.pop(number)
            for target, values in zip(filled[2], piece, strict=True):
                target[start : start + len(values)] = values
            start += len(piece[0])
        return filled
