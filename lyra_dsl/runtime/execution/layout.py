"""Runs a sampler's last stage, and stores its results as the columns of a table, laid out as pandas keeps them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from lyra_dsl.runtime.arithmetic import select
from lyra_dsl.runtime.execution.blocks import Blocks, computed, store
from lyra_dsl.runtime.execution.threads import run_tasks
from lyra_dsl.runtime.memory import ensure_room
from lyra_dsl.runtime.ragged.rows import Array

if TYPE_CHECKING:
    from pandas import DataFrame

Stores = dict[str, Array]  # for each type of result, a matrix with a row for each column

_BLOCKS_IN_A_BATCH = 4
# Labels, and whole numbers that may be missing, are boxed: pandas holds each in an array of its own.
_STORES = {"float": np.float64, "int": np.int64, "bool": np.bool_, "boxed": np.int64, "presence": np.bool_}


@cache
def _pandas() -> ModuleType:
    import pandas

    module: ModuleType = pandas
    return module


@cache
def _from_blocks() -> Any:
    """pandas' own way to take arrays as they are, or None before its version 3."""
    try:
        from pandas.api.internals import create_dataframe_from_blocks
    except ImportError:
        return None
    return create_dataframe_from_blocks


def _unshared(index: Any) -> Any:
    """An index whose name and values a caller may change. From pandas 3, no one can write through a view."""
    return index.view() if _from_blocks() else index.copy(deep=True)


class Layout:
    """A table's columns, each `int`, `float` or `bool`, and the text that some stand for, which may be `ordered`.

    Where any number of dates may occur, one of the `calendars` gives them. `positions` has the level and the first id
    of each column that is to take as few bytes as its ids need.

    The stage returns the columns; then, for each name in `nullable`, where it is present; then, if `filtered`,
    which rows to keep. Its first rows are the table's. Results of one type are stored together, as pandas has them.
    """

    def __init__(
        self,
        columns: Mapping[str, type],
        labels: Mapping[str, Sequence[str]] | None = None,
        nullable: Sequence[str] = (),
        filtered: bool = False,
        ordered: Sequence[str] = (),
        calendars: Mapping[str, Any] | None = None,
        positions: Mapping[str, tuple[str, int]] | None = None,
    ) -> None:
        self.names = list(columns)
        self.calendars, self.ordered = calendars or {}, ordered
        self.labels = {**(labels or {}), **dict.fromkeys(self.calendars, ())}
        self.nullable, self.filtered, self._positions = nullable, filtered, positions or {}
        boxed = {*self.labels, *[name for name in nullable if columns[name] is int]}
        special = dict.fromkeys(boxed, "boxed") | dict.fromkeys(self._positions, "position")
        kinds = [special.get(name, kind.__name__) for name, kind in columns.items()]
        kinds += ["presence"] * len(nullable)
        self._places = {kind: [at for at, each in enumerate(kinds) if each == kind] for kind in dict.fromkeys(kinds)}
        self._plain = {kind: np.array(self._places[kind]) for kind in ("float", "int") if kind in kinds}

    def columns(self, stage: Blocks, blocks: range | None = None) -> dict[str, Array]:
        return self.as_columns(self.stores(stage, blocks))

    def frame(self, stage: Blocks, blocks: range | None = None) -> "DataFrame":
        return self.as_frame(self.stores(stage, blocks))

    def as_columns(self, stores: Stores) -> dict[str, Array]:
        """Arrays by name. Labels are objects, with None where missing. Other columns that may be missing are floats."""
        return self._by_name(self._each(stores))

    def views(self, stage: Blocks, blocks: range) -> dict[str, Array]:
        """As `columns`, but only to be read. A stage of one block then keeps its results where it made them."""
        if stage.count > 1 or self.filtered:
            return self.columns(stage, blocks)
        ensure_room(stage.rows[0].levels, size := stage.rows[0].size, len(self.names))
        results = stage.run(0)
        for kind, places in self._places.items():
            for at in places:
                values: Array = np.asarray(computed(results[at]), _STORES[kind])
                results[at] = values if values.shape == (size,) else np.broadcast_to(values, size)
        return self._by_name(results)

    def _by_name(self, results: Sequence[Array]) -> dict[str, Array]:
        columns = dict(zip(self.names, results, strict=False))
        for name, labels in self._label_arrays.items():
            labels = self._dates(name, columns[name]) if name in self.calendars else labels
            columns[name] = labels.take(columns[name], mode="clip")
        for name, present in zip(self.nullable, results[len(self.names) :], strict=True):
            blank: Any = None if name in self.labels else np.nan
            columns[name] = np.where(present, columns[name], blank)
        return columns

    def as_frame(self, stores: Stores) -> "DataFrame":
        pd = _pandas()
        parts = [(stores[kind], places) for kind, places in self._plain.items()]
        if self.labels or self.nullable:
            parts += self._pandas_arrays(self._each(stores))
        index = pd.RangeIndex.from_range(range(parts[0][0].shape[-1]))
        if from_blocks := _from_blocks():
            return from_blocks(parts, index, _unshared(self._header))
        arrays = {at: part[row] if part.ndim == 2 else part for part, places in parts for row, at in enumerate(places)}
        return pd.DataFrame({name: arrays[at] for at, name in enumerate(self.names)}, index)

    def batches(self, stage: Blocks) -> Iterator[range]:
        """Runs of blocks, for `columns` or `frame`, that make up the table in order."""
        for first in range(0, stage.count, _BLOCKS_IN_A_BATCH):
            yield range(first, min(first + _BLOCKS_IN_A_BATCH, stage.count))

    @cached_property
    def _header(self) -> Any:
        return _pandas().Index(self.names)

    @cached_property
    def _label_arrays(self) -> dict[str, Array]:
        return {name: np.array(labels, object) for name, labels in self.labels.items()}

    @cached_property
    def _categories(self) -> dict[str, Any]:
        return {name: _pandas().Index(labels) for name, labels in self.labels.items()}

    def _dates(self, name: str, positions: Array) -> Array:
        return np.asarray(self.calendars[name].dates(positions.max(initial=0) + 1).astype(str), object)

    def _pandas_arrays(self, results: list[Array]) -> Iterator[tuple[Any, Array]]:
        """Marks what is missing, and gives each boxed column as one of pandas' own arrays, with its place."""
        presence = dict(zip(self.nullable, results[len(self.names) :], strict=True))
        for at, (name, values) in enumerate(zip(self.names, results, strict=False)):
            if name in self.labels:
                codes = select(presence[name], values, -1) if name in presence else values
                labels = self._dates(name, values) if name in self.calendars else _unshared(self._categories[name])
                dtype = _pandas().CategoricalDtype(labels, name in self.ordered)
                labelled = _pandas().Categorical.from_codes(codes, dtype=dtype, validate=False)
                yield labelled, np.array([at])
            elif name in presence and values.dtype.kind == "f":
                values[:] = select(presence[name], values, np.nan)
            elif name in presence:
                values *= presence[name]
                yield _pandas().arrays.IntegerArray(values, ~presence[name]), np.array([at])

    def _each(self, stores: Mapping[str, Array]) -> list[Array]:
        """A view of each result, in the stage's order."""
        views = {at: stores[kind][row] for kind, places in self._places.items() for row, at in enumerate(places)}
        return [views[at] for at in range(len(views))]

    def _allocate(self, stage: Blocks, size: int) -> dict[str, Array]:
        ensure_room(stage.rows[0].levels, size, len(self.names))
        return {kind: np.empty((len(at), size), self._type(kind, stage)) for kind, at in self._places.items()}

    def _type(self, kind: str, stage: Blocks) -> Any:
        if kind != "position":
            return _STORES[kind]
        largest = max(abs(first) + stage.rows[0].upto(level).longest for level, first in self._positions.values())
        return np.min_scalar_type(-1 - largest)  # signed, and wide enough for the difference of any two

    def stores(self, stage: Blocks, blocks: range | None = None) -> Stores:
        if stage.count == 1:
            return self._fill_at_once(stage)
        table, blocks = stage.rows[0], blocks or range(stage.count)
        if self.filtered:
            return self._fill_kept(stage, blocks)
        stores = self._allocate(stage, stage.edge(table, blocks.stop) - stage.edge(table, blocks.start))
        targets = self._each(stores)
        stage.fill(targets, [0] * len(targets), blocks)
        return stores

    def _fill_at_once(self, stage: Blocks) -> dict[str, Array]:
        ensure_room(stage.rows[0].levels, stage.rows[0].size, len(self.names))
        results = self._kept(stage, 0) if self.filtered else stage.run(0)
        stores = self._allocate(stage, len(results[0]) if self.filtered else stage.rows[0].size)
        for kind, places in self._places.items():
            for row, at in enumerate(places):
                store(results[at], stores[kind][row])
                results[at] = None  # a large table is never held twice
        return stores

    def _kept(self, stage: Blocks, block: int) -> list[Any]:
        *results, keep = stage.run(block)
        chosen = computed(keep).nonzero()[0]
        return [computed(result).take(chosen, mode="clip") for result in results]

    def _fill_kept(self, stage: Blocks, blocks: range) -> dict[str, Array]:
        """Each block's place is known only once those before it are done, so blocks are held until all are."""
        pieces: dict[int, Sequence[Array]] = {}
        sizes = np.zeros(len(blocks), np.int64)

        def keep(number: int) -> None:
            pieces[number] = self._kept(stage, blocks[number])
            sizes[number] = len(pieces[number][0])
            if len(pieces) % 64 == 0:
                expected = int(sizes.sum()) * len(blocks) // len(pieces)
                ensure_room(stage.rows[0].levels, expected, 2 * len(self.names))

        def place(number: int) -> None:
            for target, values in zip(targets, pieces.pop(number), strict=True):
                target[ends[number] - len(values) : ends[number]] = values

        stage.run_tasks(keep, len(blocks))
        if blocks.stop == stage.count:
            stage.given = ()  # they may be as large as the table that is about to be made
        ends = sizes.cumsum()
        stores = self._allocate(stage, int(ends[-1]))
        targets = self._each(stores)
        run_tasks(place, len(blocks))
        return stores
