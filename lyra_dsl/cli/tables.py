"""Streams a sample to CSV or Parquet, one batch of rows at a time."""

import csv
import io
import itertools
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any

import numpy as np
import pyarrow as pa

from lyra_dsl.api.compiled import Compiled, replicator_of
from lyra_dsl.codegen.table import Report
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.ir import Column, Kind, const
from lyra_dsl.lowering.requests import Spelled
from lyra_dsl.markup.escaping import for_spreadsheet
from lyra_dsl.runtime.execution.threads import thread_count

REPLICATION = "replication"
_CELLS_IN_A_TABLE = 4_000_000
_CELLS_AS_TEXT = 1_000_000
_MANY_COLUMNS = 1_000
_LARGEST_PLAIN = 10**9  # Arrow may write a larger float with an exponent


def batches(compiled: Compiled, request: Spelled, seed: int, progress: Report) -> Iterator[Any]:
    """Arrow tables that make up the sample. There is at least one."""
    columns = compiled.table(request).columns
    for batch in compiled.sampler(request).batches(compiled.binding.values, seed, progress):
        yield _table(columns, batch)


def replications(
    compiled: Compiled, request: Spelled, seeds: Iterable[int], done: Callable[[int], None]
) -> Iterator[Any]:
    """Arrow tables that make up the sample of each seed in turn, after a column that numbers the samples from 0."""
    columns, sampler = compiled.table(request).columns, compiled.sampler(request)
    if any(column.name == REPLICATION for column in columns):
        raise WorldError(f"-R adds a column `{REPLICATION}`, and the world has one of that name", hint="rename it")
    columns = (Column(REPLICATION, const(0)), *columns)
    replicator, values, pending = replicator_of(sampler), compiled.binding.values, iter(seeds)
    first, at_once, rows = 0, 1, 0
    parts: Iterable[tuple[Mapping[str, Any], Any]]
    while some := list(itertools.islice(pending, at_once)):
        if at_once == 1:  # a sample may be too large to hold
            parts = ((part, len(part[columns[1].name])) for part in sampler.batches(values, some[0]))
        else:
            stores, sizes = replicator.stores(values, some)
            parts = [(sampler.layout.as_columns(stores), sizes)]
        for part, counts in parts:
            numbers = np.arange(first, first + len(some)).repeat(counts)
            rows += len(numbers)
            yield _table(columns, {REPLICATION: numbers, **part})
        done(first := first + len(some))
        at_once = max(min(replicator.batch(values), _CELLS_IN_A_TABLE * first // ((rows + 1) * len(columns))), 1)


def _table(columns: Sequence[Column], batch: Mapping[str, Any]) -> Any:
    arrays = [_arrow(column, batch[column.name]) for column in columns]
    fields = [pa.field(c.name, array.type, c.present is not None) for c, array in zip(columns, arrays, strict=True)]
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def write_csv(tables: Iterator[Any], file: IO[bytes]) -> None:
    first = next(tables)
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(for_spreadsheet, first.column_names))
    file.write(header.getvalue().encode())
    parts = (part for table in itertools.chain([first], tables) for part in _slices(table))
    for lines in _ahead(_csv_lines, parts, thread_count()):
        file.write(lines)


def _slices(table: Any) -> Iterator[Any]:
    """Arrow holds about 70 bytes for each cell that it turns into text."""
    rows = max(_CELLS_AS_TEXT // table.num_columns, 1)
    return (table.slice(first, rows) for first in range(0, table.num_rows, rows))


def write_parquet(tables: Iterator[Any], file: IO[bytes], record: Mapping[str, object]) -> None:
    from pyarrow import parquet

    first = next(tables)
    # Random floats neither repeat nor compress. Whole numbers pack fastest by their differences.
    with parquet.ParquetWriter(
        file,
        first.schema.with_metadata({b"lyra": json.dumps(record).encode(), **_for_pandas(first.schema)}),
        use_dictionary=[field.name for field in first.schema if pa.types.is_dictionary(field.type)],
        column_encoding={field.name: "DELTA_BINARY_PACKED" for field in first.schema if field.type == pa.int64()},
        compression="none",
        write_statistics=False,
        write_page_checksum=True,
        write_batch_size=1 << 16,
    ) as writer:
        deque(_ahead(writer.write_table, itertools.chain([first], tables), 1), maxlen=0)


def _for_pandas(schema: Any) -> dict[bytes, bytes]:
    """The metadata without which pandas reads whole numbers that may be missing as floats."""
    nullable = {field.name: "Int64" for field in schema if field.nullable and field.type == pa.int64()}
    if not nullable:
        return {}
    return dict(pa.Schema.from_pandas(schema.empty_table().to_pandas().astype(nullable), preserve_index=False).metadata)


def _ahead(work: Callable[[Any], Any], tables: Iterable[Any], threads: int) -> Iterator[Any]:
    """`map`, on other threads, with only a few tables in hand at once."""
    pending: deque[Future[Any]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for table in tables:
            pending.append(pool.submit(work, table))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _csv_lines(table: Any) -> Any:
    from pyarrow import csv as arrow_csv

    if table.num_columns > _MANY_COLUMNS and (cells := _as_floats(table)) is not None:
        return _matrix_lines(cells)
    for place, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            coded = table.column(place).combine_chunks()
            labels = pa.array([for_spreadsheet(label) for label in coded.dictionary.to_pylist()])
            table = table.set_column(place, field.name, labels.take(coded.indices))
    # A lone missing value would be a blank line, which readers skip.
    if table.num_columns == 1 and table.column(0).null_count:
        cells = ([cell] for cell in table.column(0).to_pylist())
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(cells)
        return text.getvalue().encode()
    arrow_csv.write_csv(table, sink := pa.BufferOutputStream(), arrow_csv.WriteOptions(include_header=False))
    return sink.getvalue()


def _as_floats(table: Any) -> Any:
    """Its cells as a matrix, if each is a number that Arrow would write just so if it were a float."""
    types, (batch,) = table.schema.types, table.to_batches()
    if not set(types) <= {pa.float64(), pa.int64()}:
        return None
    cells = np.asarray(batch.to_tensor(null_to_nan=True).to_numpy(), np.float64)
    whole = cells[:, [*map(pa.types.is_integer, types)]]
    return None if np.isnan(cells).any() or (abs(whole) > _LARGEST_PLAIN).any() else cells


def _matrix_lines(cells: Any) -> Any:
    """Arrow's work for each column is most of a wide table's. So the cells are written as one, and then joined."""
    column = _table([Column("", const(0.5))], {"": cells.ravel()})
    text = np.frombuffer(bytearray(_csv_lines(column)), np.uint8)
    text[np.flatnonzero(text == ord("\n")).reshape(cells.shape)[:, :-1]] = ord(",")
    return text


def _arrow(column: Column, values: Any) -> Any:
    if column.labels:
        from pyarrow import compute

        labels = pa.array(column.labels)
        return pa.DictionaryArray.from_arrays(compute.index_in(pa.array(values, pa.string()), labels), labels)
    if column.calendar:
        return pa.array(values, pa.string())
    present = None
    if column.present is not None:
        present = pa.py_buffer(np.packbits(~np.isnan(values), bitorder="little"))
        values = values if column.node.kind == Kind.REAL else np.nan_to_num(values).astype(np.int64)
    # pa.array would import pandas, which takes longer than writing a million rows.
    buffers = [present, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)
