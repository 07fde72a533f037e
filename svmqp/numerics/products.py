"""Products of `Rows` with vectors and with each other, in float64 and in double-double."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from svmqp.arrays import Indices, Matrix, Vector
from svmqp.numerics.compiling import compiled, for_each_row, reordered
from svmqp.numerics.doubled import add_product, two_sum
from svmqp.numerics.lanes import load, magnitude, padded, splat, store
from svmqp.numerics.linking import internal, linked
from svmqp.numerics.rows import Rows

# The start of a row, in values. Past it the processor fetches ahead by itself.
PREFETCHED = 128
# Precise products take dense rows in blocks of one set of lanes by this many columns.
BLOCK_ROWS, BLOCK_COLUMNS = padded(1, np.float64), 64


@compiled
def _sparse_dot(values: Vector, columns: Any, first: Any, last: Any, vector: Vector) -> float:
    """In four sums side by side. Any reordering would bring SIMD gathers, which are slower."""
    a = b = c = d = 0.0
    k, one, two, three = first, np.uint64(1), np.uint64(2), np.uint64(3)
    while k + three < last:
        a += values[k] * vector[columns[k]]
        b += values[k + one] * vector[columns[k + one]]
        c += values[k + two] * vector[columns[k + two]]
        d += values[k + three] * vector[columns[k + three]]
        k += three + one
    while k < last:
        a, k = a + values[k] * vector[columns[k]], k + one
    return (a + b) + (c + d)


@for_each_row
def row_dot(rows: Rows, row: int, vector: Vector) -> float:
    """X[row] @ vector"""
    first, last, total = np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1]), 0.0
    if not rows.full:
        return _sparse_dot(rows.values, rows.columns, first, last, vector)
    for k in range(last - first):
        total += rows.values[first + k] * vector[k]
    return total


@for_each_row
def add_row(rows: Rows, row: int, coef: float, out: Vector) -> None:
    """out += coef X[row]"""
    first, last = np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])
    if rows.full:
        for k in range(last - first):
            out[k] += coef * rows.values[first + k]
    else:
        for k in range(first, last):
            out[rows.columns[k]] += coef * rows.values[k]


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into every level of the data cache.
        builder.call(hint, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.none(array, index), lower


@for_each_row
def prefetch_row(rows: Rows, row: int) -> None:
    """Start to fetch a row that will soon be read, as the processor cannot foresee a shuffle."""
    first = np.int64(rows.starts[row])
    for k in range(first, min(np.int64(rows.starts[row + 1]), first + PREFETCHED), 8):
        _prefetch(rows.values, k)
        _prefetch(rows.columns, 0 if rows.full else k)


@reordered
def times(rows: Rows, which: Indices, w: Vector, out: Vector) -> None:
    """out = X[which] @ w"""
    for i in range(len(which)):
        out[i] = row_dot(rows, which[i], w)


@reordered
def add_rows(rows: Rows, which: Indices, coefs: Vector, out: Vector) -> None:
    """out += coefs @ X[which]"""
    for i in range(len(which)):
        if coefs[i] != 0:
            add_row(rows, which[i], coefs[i], out)


@reordered
def square_rows(rows: Rows, out: Vector) -> None:
    """Each row's squared norm."""
    for i in range(len(out)):
        total = 0.0
        for k in range(np.uint64(rows.starts[i]), np.uint64(rows.starts[i + 1])):
            total += rows.values[k] * rows.values[k]
        out[i] = total


@linked
def add_sparse_row_products(rows: Rows, which: Indices, count: int, total: Matrix) -> None:
    """total += XXᵀ for X = rows[which], in the first `count` rows of its upper triangle.

    Each column lists the rows that use it, so only the products that are not 0 are formed. A
    negative number stands for an empty row.
    """
    ends, room = np.zeros(rows.width + 1, np.uint32), np.uint32(0)
    for row in which:
        for k in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1] * (row >= 0))):
            ends[rows.columns[k]] += 1
    starts = np.empty(rows.width, np.uint32)
    for column in range(rows.width):
        starts[column], ends[column], room = room, room, room + ends[column]
    users, values = np.empty(room, np.uint32), np.empty(room)
    for i in range(len(which) - 1, -1, -1):
        row, line = which[i], total[i]
        for k in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1] * (row >= 0))):
            column, value = rows.columns[k], rows.values[k]
            users[ends[column]], values[ends[column]] = i, value
            ends[column] += 1
            for at in range(np.uint64(starts[column]), np.uint64(ends[column] * (i < count))):
                line[users[at]] += value * values[at]


@linked
def precise_times(rows: Rows, which: Indices, w: Vector, out: Matrix) -> None:
    """X[which] @ w as double-doubles in out[0] and out[1], and |X[which]| @ |w| in out[2]."""
    if rows.full:
        _precise_dense_times(rows, which, w, np.zeros((3 + BLOCK_COLUMNS, BLOCK_ROWS)), out)
        return
    for i in range(len(which)):
        total, size = (0.0, 0.0), 0.0
        for k in range(np.uint64(rows.starts[which[i]]), np.uint64(rows.starts[which[i] + 1])):
            value, weight = rows.values[k], w[rows.columns[k]]
            total = add_product(total, value, weight)
            size += abs(value * weight)
        out[0, i], out[1, i] = two_sum(total[0], total[1])
        out[2, i] = size


@internal
def _precise_dense_times(
    rows: Rows, which: Indices, w: Vector, scratch: Matrix, out: Matrix
) -> None:
    """Each block is transposed into `scratch`, so that its rows' sums run side by side in lanes."""
    zero = splat(0.0, scratch)
    for first in range(0, len(which), BLOCK_ROWS):
        count, total, size = min(BLOCK_ROWS, len(which) - first), (zero, zero), zero
        for left in range(0, rows.width, BLOCK_COLUMNS):
            columns = min(BLOCK_COLUMNS, rows.width - left)
            for i in range(count):
                at = np.uint64(rows.starts[which[first + i]] + left)
                for k in range(columns):
                    scratch[3 + k, i] = rows.values[at + np.uint64(k)]
            for k in range(columns):
                values, weight = load(scratch, (3 + k, 0)), splat(w[left + k], scratch)
                total = add_product(total, values, weight)
                size = size + magnitude(values * weight)
        store(scratch, (0, 0), total[0])
        store(scratch, (1, 0), total[1])
        store(scratch, (2, 0), size)
        for i in range(count):
            out[0, first + i], out[1, first + i] = two_sum(scratch[0, i], scratch[1, i])
            out[2, first + i] = scratch[2, i]


@linked
def precise_add_rows(rows: Rows, which: Indices, coefs: Vector, out: Matrix) -> None:
    """Add coefs @ X[which] to the double-doubles out[0] + out[1], and its terms' size to out[2]."""
    high, low, sizes = out[0], out[1], out[2]
    for i in range(len(which)):
        first, coef = np.uint64(rows.starts[which[i]]), coefs[i]
        count = np.uint64(rows.starts[which[i] + 1]) - first if coef != 0 else np.uint64(0)
        if rows.full:
            for k in range(count):
                high[k], low[k] = add_product((high[k], low[k]), rows.values[first + k], coef)
                sizes[k] += abs(rows.values[first + k] * coef)
        else:
            for k in range(first, first + count):
                at = rows.columns[k]
                high[at], low[at] = add_product((high[at], low[at]), rows.values[k], coef)
                sizes[at] += abs(rows.values[k] * coef)
