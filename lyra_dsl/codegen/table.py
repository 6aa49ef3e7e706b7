"""Draws samples of a table, whole or in batches, as arrays or as DataFrames."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from lyra_dsl.codegen.routine import Routine
from lyra_dsl.codegen.steps import closure, restarts, sorted_levels
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.ir import (
    REPLICATION,
    Abs,
    Assert,
    Choice,
    Column,
    Kind,
    Le,
    LevelId,
    Ne,
    Node,
    Table,
    TableLabels,
    Values,
    Var,
    const,
)
from lyra_dsl.ir.walk import unwrap
from lyra_dsl.runtime.errors import CannotSample
from lyra_dsl.runtime.execution.blocks import Blocks
from lyra_dsl.runtime.execution.layout import Layout, Stores
from lyra_dsl.runtime.ragged.rows import Array, Rows
from lyra_dsl.runtime.random.noise import SeedCodes

if TYPE_CHECKING:
    import pandas as pd

Result = TypeVar("Result")
Report = Callable[[int, int], None]  # of the blocks done, and of all

_LARGEST_COUNT = 2**53


class _Name(str):
    """Prints as the name of a variable, and not as text."""

    __repr__ = str.__str__


class Sampler:
    """Samples `table` for any values of the params. The checks under `also` must hold too, though it is no column.

    If it `is_compact`, booleans are stored in a byte each, and positions on a level in as few as will hold them.
    That is for arrays, and not frames.
    """

    def __init__(self, table: Table, also: Sequence[Node] = (), is_compact: bool = False) -> None:
        self.table, self.also, self.is_compact = table, also, is_compact
        columns, levels = table.columns, closure(table.levels)
        booleans = [column.present for column in columns] + [table.keep]
        nodes = [_storable(column) for column in columns] + [Ne(it, 0) if it.kind else it for it in booleans if it]
        self._kinds = {column.name: _stored_type(column, is_compact) for column in columns}
        self._options: dict[str, Any] = {
            "labels": {column.name: column.labels for column in columns if column.labels},
            "nullable": [column.name for column in columns if column.present],
            "filtered": table.keep is not None,
            "calendars": {column.name: column.calendar for column in columns if column.calendar and not column.labels},
            "ordered": [column.name for column in columns if column.is_ordered],
        }
        positions = {it.name: level for it in columns if is_compact and (level := _positions_on(it))}
        self.layout = Layout(self._kinds, positions=positions, **self._options)
        self._routine = Routine(nodes, also, next(iter(sorted_levels(levels)), None), levels)
        self.params = self._routine.params

    def columns(self, values: Values, seed: int) -> dict[str, Array]:
        """Arrays by name. Labels are objects, with None where missing. Other columns that may be missing are floats."""
        return self._run(self.layout.columns, values, seed)

    def frame(self, values: Values, seed: int) -> "pd.DataFrame":
        return self._run(self.layout.frame, values, seed)

    def stores(self, values: Values, seed: int | SeedCodes) -> Stores:
        return self.stores_and_rows(values, seed)[0]

    def stores_and_rows(self, values: Values, seed: int | SeedCodes) -> tuple[Stores, Rows]:
        """With the rows of the table's levels, of which the table may keep only some."""
        return self._run(lambda stage: (self.layout.stores(stage), stage.rows[0]), values, seed)

    def batches(self, values: Values, seed: int, progress: Report | None = None) -> Iterator[dict[str, Array]]:
        """The rows of `columns`, a part at a time, which must not be written to. There is at least one part."""
        return self._stream(self.layout.views, values, seed, progress)

    def frames(self, values: Values, seed: int) -> Iterator["pd.DataFrame"]:
        """The rows of `frame`, a part at a time, each indexed from 0."""
        return self._stream(self.layout.frame, values, seed)

    def source(self, values: Values, imports: dict[Any, str]) -> tuple[str, str]:
        """Constants and a function with which `LAYOUT.frame(prepare(params)(seed))` is the sample, for any `n`.

        They need NumPy as `np`, and each function or class that they add to `imports`, under its name there.
        """
        layout = imports.setdefault(Layout, "Layout")
        code = self._routine.readable(values, imports)
        kinds = ", ".join(f"{name!r}: {kind.__name__}" for name, kind in self._kinds.items())
        for calendar in self._options["calendars"].values():
            imports.setdefault(type(calendar), type(calendar).__name__)
        labels = {
            name: _Name(code.name_of(own.array)) if isinstance(own, TableLabels) else own
            for name, own in self._options["labels"].items()
        }
        options = "".join(
            f", {name}={value!r}" for name, value in (self._options | {"labels": labels}).items() if value
        )
        return "\n".join([*code.constants(), f"LAYOUT = {layout}({{{kinds}}}{options})"]), code.function

    def _run(self, collect: Callable[[Blocks], Result], values: Values, seed: int | SeedCodes) -> Result:
        simulate, code = self._routine.prepared(values)
        try:
            return collect(simulate(seed))
        except CannotSample as error:
            raise code.located(error) from None
        except MemoryError:
            raise WorldError("the sample doesn't fit in the memory that is left", hint="use smaller sizes") from None

    def _stream(
        self, collect: Callable[[Blocks, range], Result], values: Values, seed: int, progress: Report | None = None
    ) -> Iterator[Result]:
        stage = self._run(lambda stage: stage, values, seed)
        try:
            for blocks in self.layout.batches(stage):
                yield collect(stage, blocks)
                if progress:
                    progress(blocks.stop, stage.count)
        except CannotSample as error:
            raise self._routine.prepared(values)[1].located(error) from None


def _stored_type(column: Column, is_compact: bool) -> type:
    if is_compact and column.node.kind == Kind.BOOLEAN and not (column.labels or column.present):
        return bool
    return float if column.node.kind == Kind.REAL else int


def _positions_on(column: Column) -> tuple[str, int] | None:
    """The level and its first id, where the column simply holds each row's position on it."""
    if column.labels or column.calendar or column.present or not isinstance(ids := unwrap(column.node), LevelId):
        return None
    return (ids.of.name, ids.of.first) if restarts(ids.of) and ids.of is not REPLICATION else None


def _storable(column: Column) -> Node:
    """The column's node, with a check that a whole number is one that floats and int64 both hold exactly."""
    node = column.node
    if node.kind != Kind.INTEGER or isinstance(unwrap(node), (LevelId, Choice)):
        return node
    message = f"`{column.name}` is {{value}}, too large for a column of whole numbers"
    span, hint = node.span if isinstance(node, Var) else None, "divide it by 1 to store it as a real"
    return Assert(node, Le(Abs(node), _LARGEST_COUNT), column.present or const(1), message, span, hint)
