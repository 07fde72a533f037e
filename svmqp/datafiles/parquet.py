"""Parquet files, whose columns have names and types."""

import io
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import count
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from svmqp.datafiles.cells import Block, Cells, Column, Grid
from svmqp.datafiles.sources import Source, first_and_later, read_ahead
from svmqp.datafiles.words import listed, quoted
from svmqp.errors import InputError

_BLOCK_CELLS = 2**20
# Each column costs a few calls a block, which a wide file must spread over enough rows.
_FEWEST_ROWS = 2**12


def parquet_grid(source: Source, notes: list[str]) -> Grid:
    with _opened(source) as file:
        n_rows = file.metadata.num_rows
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    first, others = first_and_later(partial(_blocks, source), list[Column]())
    row_names = {column.number: column.name for column in first if column.name in index}
    if len(first) == len(row_names):
        raise InputError("it has no rows of data.")
    if row_names:
        notes.append(f"Left out the data frame's index, {listed([*row_names.values()])}.")
    later_rows = n_rows - len(first[0].rows)
    return Grid(first, lambda _: others(), later_rows, row_names=row_names)


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    try:
        with source() as stream, _native(stream) as file:
            yield pq.ParquetFile(file, buffer_size=2**12, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError("it is not a readable Parquet file.", "Save it again.") from error


def _native(stream: BinaryIO) -> Any:
    """Through a Python file, each read would wait for the GIL and be copied."""
    if isinstance(stream, io.BytesIO):
        return pa.BufferReader(stream.getvalue())
    return pa.OSFile(os.fsencode(stream.name))


def _blocks(source: Source) -> Iterator[Block]:
    """Each is decoded on another thread, while the one before it is used."""
    with _opened(source) as file:
        names, above = file.schema_arrow.names, 0
        batches = file.iter_batches(max(_BLOCK_CELLS // (len(names) or 1), _FEWEST_ROWS))
        with closing(read_ahead(lambda _: next(batches, None), count(), 1)) as decoded:
            while (batch := next(decoded)) is not None:
                rows: Any = np.arange(above + 1, above + len(batch) + 1, dtype=np.uint32)
                above += len(batch)
                yield [
                    Column(_numbers_or_text(batch[at], name), rows, at + 1, name.strip())
                    for at, name in enumerate(names)
                ]


def _numbers_or_text(cells: Cells, name: str) -> Cells:
    kind = cells.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return cells
    try:
        text = cells.cast(pa.string())
    except pa.ArrowException as error:
        raise InputError(
            f"column {quoted(name)} holds neither numbers nor text.", "Save one value a cell."
        ) from error
    # PyArrow rounds a decimal correctly from its digits, but not when it casts it directly.
    return text.cast(pa.float64()) if pa.types.is_decimal(kind) else text
