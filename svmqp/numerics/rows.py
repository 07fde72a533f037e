"""One layout for dense and sparse rows, so that each compiled loop is written once."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray
from scipy import sparse

from svmqp.arrays import Indices, Matrix, Points, Vector
from svmqp.numerics.compiling import compiled, inlined

# With fewer non-zeros than this share, skipping the zeros beats running through them.
SPARSE_SHARE = 0.3
# Its multiples' fractional parts are evenly spread.
GOLDEN_RATIO = (1 + 5**0.5) / 2


class Rows(NamedTuple):
    """CSR, except that full rows all share one list of columns, so dense data is not copied."""

    starts: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    values: NDArray[Any]
    width: int
    full: bool


def make_rows(starts: Any, columns: Any, values: Any, width: int, full: bool = False) -> Rows:
    # Numba compiles again for each mix of read-only and writable arrays, so all are read-only.
    parts = [starts.astype(np.uint32, copy=False), columns.astype(np.uint32, copy=False), values]
    starts, columns, values = parts = [part.view() for part in parts]
    for part in parts:
        part.setflags(write=False)
    return Rows(starts, columns, values, int(width), full)


@intrinsic  # type: ignore[untyped-decorator]
def read_only(typing: Any, array: Any) -> Any:
    """For compiled code that makes `Rows`."""
    kind = array.copy(readonly=True)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        context.nrt.incref(builder, kind, values[0])
        return values[0]

    return kind(array), lower


def as_rows(X: Points) -> Rows:
    """X as it is stored."""
    count, width = X.shape
    if sparse.issparse(X):
        return make_rows(X.indptr, X.indices, X.data, width)
    return make_rows(np.arange(count + 1) * width, np.arange(width), X.ravel(), width, True)


def compact_rows(X: Points) -> Rows:
    """X without its zeros, if it has enough of them."""
    rows = as_rows(X)
    if rows.full and np.count_nonzero(sample := spread_sample(X)) < SPARSE_SHARE * sample.size:
        return shifted(rows, np.zeros(rows.width), 1.0)[0]
    return rows


def spread_sample(X: Points) -> Points:
    """A few dozen rows from all over X."""
    return X[:: -(-X.shape[0] // 48)]


def evenly_spread(count: int, length: int) -> Indices:
    """So many places in range(length), by multiples of the golden ratio, which have no period."""
    return np.asarray(np.arange(count) * GOLDEN_RATIO % 1 * length, np.intp)


def take(X: Points, which: Indices) -> Points:
    return X[which] if sparse.issparse(X) else X.take(which, axis=0)


def stacked(sets: list[Any]) -> Points:
    """The rows of them all, which are sparse if the first are."""
    if sparse.issparse(sets[0]):
        return sparse.vstack([sparse.csr_array(X) for X in sets], format="csr")
    return np.concatenate([dense(X) for X in sets])


def dense(X: Points) -> Matrix:
    matrix: Matrix = X.toarray() if sparse.issparse(X) else X
    return matrix


def shifted(rows: Rows, centre: Vector, scale: float) -> tuple[Rows, Vector]:
    """The non-zeros of (x − centre) × scale, and each new row's squared norm."""
    count, moved = len(rows.starts) - 1, np.flatnonzero(centre)
    room = len(rows.values) + (0 if rows.full else count * len(moved)) + 1
    starts, norms = np.zeros(count + 1, np.uint32), np.empty(count)
    columns, values = np.empty(room, np.uint32), np.empty(room)
    _shift(rows, centre, moved, scale, np.zeros(rows.width), starts, columns, values, norms)
    return make_rows(starts, columns[: starts[-1]], values[: starts[-1]], rows.width), norms


def first_copies(rows: Rows) -> Indices:
    """For each row, the index of the first row that is identical to it."""
    count = len(rows.starts) - 1
    table, first = np.full(2 << count.bit_length(), -1), np.empty(count, np.intp)
    _find_copies(rows, rows.values.view(np.uint64), table, first)
    return first


@compiled
def renumbered_columns(rows: Rows) -> tuple[NDArray[np.uint32], Indices]:
    """Sparse rows' columns as places among those in use; and those in use."""
    places, columns = np.zeros(rows.width, np.uint32), np.empty(len(rows.columns), np.uint32)
    kept, count = np.empty(min(rows.width, len(columns) + 1), np.intp), np.uint64(0)
    for column in rows.columns:
        places[column] = 1
    for column in range(rows.width):
        kept[count], places[column], count = column, count, count + places[column]
    for k in range(len(columns)):
        columns[k] = places[rows.columns[k]]
    return columns, kept[:count]


@inlined
def extent(starts: Any, full: bool, row: int) -> tuple[int, int, int]:
    """Where a row's values start, where its columns start, and how many it has."""
    start = np.int64(starts[row])
    return start, (0 if full else start), np.int64(starts[row + 1]) - start  # type: ignore[return-value]


@compiled
def _shift(
    rows: Rows,
    centre: Vector,
    moved: Indices,
    scale: float,
    scratch: Vector,
    starts: Any,
    columns: Any,
    values: Vector,
    norms: Vector,
) -> None:
    kept = np.uint64(0)
    for i in range(len(norms)):
        at, column_at, count = extent(rows.starts, rows.full, i)
        norm = 0.0
        for k in range(count):
            column, value = rows.columns[column_at + k], rows.values[at + k]
            if rows.full or centre[column] == 0:
                value = (value - centre[column]) * scale
                columns[kept], values[kept] = column, value
                kept += np.uint64(value != 0)
                norm += value * value
            else:
                scratch[column] = value
        for k in range(0 if rows.full else len(moved)):
            value = (scratch[moved[k]] - centre[moved[k]]) * scale
            columns[kept], values[kept], scratch[moved[k]] = moved[k], value, 0.0
            kept += np.uint64(value != 0)
            norm += value * value
        starts[i + 1], norms[i] = kept, norm


@compiled
def _find_copies(rows: Rows, bits: Any, table: Indices, first: Indices) -> None:
    """Open addressing on a hash of the rows' bits; a match is confirmed value by value."""
    for i in range(len(first)):
        at, column_at, count = extent(rows.starts, rows.full, i)
        code = np.uint64(0)
        for k in range(count):
            term = (bits[at + k] >> np.uint64(32)) ^ bits[at + k]
            term = (term + np.uint64(rows.columns[column_at + k])) * np.uint64(0x9E3779B97F4A7C15)
            code += (term ^ (term >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
        slot = np.int64(code >> np.uint64(32)) & (len(table) - 1)
        while table[slot] >= 0:
            other_at, other_column_at, other_count = extent(rows.starts, rows.full, table[slot])
            k = 0
            while (
                k < count == other_count
                and bits[at + k] == bits[other_at + k]
                and rows.columns[column_at + k] == rows.columns[other_column_at + k]
            ):
                k += 1
            if k == count == other_count:
                break
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot] = i
        first[i] = table[slot]
