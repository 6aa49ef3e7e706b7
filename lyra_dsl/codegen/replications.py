"""Draws a table for many seeds in one call of the generated code, each sample bit for bit what it is alone.

The replication becomes the first level of the graph (`ir.copies`), and its rows take their seeds' codes in the random
generator. Loops over periods then serve all samples at once. Where that can't be done or gains nothing, the samples are
drawn in turn.
"""

import math
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np

from lyra_dsl.analysis.ranges import Ranges
from lyra_dsl.codegen.table import Sampler
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.ir import REPLICATION, Column, Feedback, LevelId, Values
from lyra_dsl.ir.copies import in_copies
from lyra_dsl.ir.walk import dependencies, postorder
from lyra_dsl.runtime.execution.blocks import BLOCK_ROWS, LOOPED_ROWS, PERIOD_ROWS
from lyra_dsl.runtime.execution.layout import Stores
from lyra_dsl.runtime.ragged.rows import Index
from lyra_dsl.runtime.random.noise import SeedCodes, Seeds

_MOST_CELLS, _MOST_SEEDS = 12_000_000, 10_000  # of a batch
_BLOCKS_WITH_LEVELS = 4


class Replicator:
    def __init__(self, sampler: Sampler) -> None:
        self.sampler = sampler
        table = sampler.table
        self._together = _replicated(sampler, numbered=table.keep is not None)
        nodes = postorder([*table.levels, *table.nodes, *sampler.also], dependencies)
        self._grids = {node.levels for node in nodes}
        self._looped = {level for node in nodes if isinstance(node, Feedback) for level in node.levels if level.ordered}
        self._for_numbers = lru_cache(maxsize=16)(self._batch)

    def batch(self, values: Values) -> int:
        """How many seeds are worth drawing in one call. With fewer, NumPy's cost for each call shows."""
        return self._for_numbers(tuple(map(values.__getitem__, self.sampler.params)))

    def rows(self, values: Values) -> float:
        """About how many the largest array of one sample has."""
        ranges = Ranges(values, score=0)
        return max(math.prod(map(ranges.typical_size, levels)) for levels in self._grids)

    def stores(self, values: Values, seeds: Seeds) -> tuple[Stores, Index]:
        """The rows of all the samples, one sample after another, and how many each has."""
        if self._together and min(len(seeds), self.batch(values)) > 1:
            with suppress(WorldError):  # the error to show is that of the first seed that fails, in that sample's terms
                return self._at_once(self._together, values, seeds)
        parts = [self.sampler.stores(values, int(seed)) for seed in seeds]
        stores = {kind: np.hstack([part[kind] for part in parts]) for kind in parts[0]} if parts[1:] else parts[0]
        return stores, np.array([*map(_length, parts)])

    def _at_once(self, together: Sampler, values: Values, seeds: Seeds) -> tuple[Stores, Index]:
        stores, rows = together.stores_and_rows({**values, REPLICATION.name: len(seeds)}, SeedCodes(seeds))
        if together.table.keep is None:
            return stores, np.diff(rows.edges_of(rows.upto(REPLICATION.name)))
        stores["int"], replication = stores["int"][:-1], stores["int"][-1]
        return stores, np.diff(replication.searchsorted(np.arange(len(seeds) + 1)))

    def _batch(self, numbers: tuple[float, ...]) -> int:
        values = dict(zip(self.sampler.params, numbers, strict=True))
        rows, periods = self.rows(values), max(map(Ranges(values, score=0).typical_size, self._looped), default=0)
        for_loops = max(min(PERIOD_ROWS * periods, LOOPED_ROWS), PERIOD_ROWS / 4 * periods)
        room = _MOST_CELLS / max(len(self.sampler.table.columns), 4)
        return max(int(min(max(self._blocks(values) * BLOCK_ROWS, for_loops), room, _MOST_SEEDS * rows) / rows), 1)

    def _blocks(self, values: Values) -> int:
        """Coarser levels have few rows to repay their calls. But one of unknown size may be far larger than planned."""
        ranges, levels = Ranges(values, score=0), {level for levels in self._grids for level in levels}
        are_known = all(math.isfinite(ranges.of(level.size)[1]) for level in levels)
        return _BLOCKS_WITH_LEVELS if self._together and len(levels) > 1 and are_known else 1


def _replicated(sampler: Sampler, numbered: bool) -> Sampler | None:
    """A sampler of the table in each replication. If `numbered`, a last column holds each row's replication."""
    table = sampler.table
    if (copied := in_copies([*table.nodes, *sampler.also], REPLICATION)) is None:
        return None
    table = table.with_nodes(copied[: len(table.nodes)])
    columns = (*table.columns, Column(REPLICATION.name, LevelId(REPLICATION))) if numbered else table.columns
    also = copied[len(table.nodes) :]
    return Sampler(replace(table, levels=(REPLICATION, *table.levels), columns=columns), also, sampler.is_compact)


def _length(stores: Stores) -> int:
    return int(next(iter(stores.values())).shape[1])
