"""The rows of some levels, and their ids. Where a size is random, a row exists in only some outcomes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from benchmarks.trust.referee import tree as t
from benchmarks.trust.referee.reference.noise import Value
from benchmarks.trust.referee.reference.place import Row, Scope, Settings, key

if TYPE_CHECKING:
    from benchmarks.trust.referee.reference.interpreter import Interpreter


def size(run: Interpreter, name: str, parent: Row, twin: Settings) -> Value:
    return run.value(run.world.levels[name].size or t.Picked(name, "count"), parent, Scope(twin))


def rows(run: Interpreter, levels: t.Levels, twin: Settings, fixed: Row | None = None) -> list[tuple[Row, Value]]:
    """Those that agree with `fixed`, in the sample's order, each with whether it exists."""
    found: list[tuple[Row, Value]] = [(fixed or {}, np.True_)]
    for name in run.world.ordered(levels.difference(fixed or ())):
        sized = [(row, exists, size(run, name, row, twin)) for row, exists in found]
        found = [
            ({**row, name: place}, exists & (place < count))
            for row, exists, count in sized
            for place in range(int(np.max(np.where(exists, count, 0))))
        ]
    return found


def id_of(run: Interpreter, name: str, row: Row, twin: Settings) -> Value:
    """A nested level's ids run on through the sample, but an ordered one's start again in each parent."""
    level = run.world.levels[name]
    if level.ordered or not level.within:
        return np.float64(level.first + row[name])
    parents = run.world.closure(level.within)

    def starts() -> dict[object, Value]:
        found: dict[object, Value] = {}
        total: Value = np.float64(level.first)
        for parent, exists in rows(run, parents, twin):
            found[key(parent, parents)], total = total, total + np.where(exists, size(run, name, parent, twin), 0)
        return found

    return run.once(("starts", name, twin), starts)[key(row, parents)] + row[name]
