"""Kernel values between two sets of points, worked out a tile at a time and never all held."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from svmqp.arrays import EPSILON, Indices, Matrix, Points, Vector
from svmqp.kernels.source import SUM_ROUNDINGS, Source, given_source, read_stored
from svmqp.numerics.compiling import compiled
from svmqp.numerics.rows import take
from svmqp.numerics.threads import spread

# A tile of this side stays in the L2 cache.
TILE = 256
# The most memory for kernel values that could be worked out again.
MOST_STORED_BYTES = 2**30
# Reading a stored value, in multiply-adds.
READ_COST = 30


def tiles_of(count: int) -> Iterator[slice]:
    return (slice(at, at + TILE) for at in range(0, count, TILE))


class Tiles:
    """k(left[i], right[j]) from any function of two blocks. Both sides start as the same points."""

    def __init__(self, block: Callable[[Points, Points], Matrix], points: Points) -> None:
        self._block = block
        self.left = self.right = points

    @property
    def has_float32(self) -> bool:
        """Whether float32 gives a usable first approximation, and gives it sooner."""
        return False

    @property
    def roundings(self) -> float:
        """A value's error at the worst, in roundings of ‖φ(x)‖‖φ(z)‖."""
        return SUM_ROUNDINGS

    @property
    def value_cost(self) -> float:
        """What a value costs to work out again, in multiply-adds; 0 where it cannot be stored."""
        return 0.0

    @cached_property
    def source(self) -> Source | None:
        """The same values for compiled code, if that can have them."""
        return None

    def caching(self) -> AbstractContextManager[None]:
        """Within this, values are kept where that is cheaper than working them out again."""
        return nullcontext()

    def symmetric_block(self, rows: Indices) -> Matrix:
        """K[rows, rows] in C's order, perhaps with further columns of zeros."""
        return np.ascontiguousarray(self.block(rows, rows))

    def facing(self, points: Points) -> Self:
        """The same right side against new points."""
        other = copy(self)
        other.left = points
        return other

    def block(self, rows: Indices, columns: Indices) -> Matrix:
        return self._block(take(self.left, rows), take(self.right, columns))

    def fill(self, out: Any, rows: Indices, columns: Indices) -> None:
        """Write a block into the corner of `out`, an `aligned` matrix."""
        for part in tiles_of(len(rows)):
            out[: len(rows)][part, : len(columns)] = self.block(rows[part], columns)

    def diagonal(self) -> Vector:
        every = np.arange(self.right.shape[0])
        parts = np.array_split(every, -(-len(every) // 32))
        return np.concatenate([self.block(part, part).diagonal() for part in parts])

    def product(self, rows: Indices, columns: Indices, coefs: Any) -> Vector:
        """K[rows, columns] @ coefs, in float32 if coefs is."""
        return self.scores(rows, columns, coefs)[0]

    def expand(self, coefs: Any) -> Matrix:
        """K @ coefs for all the points. One column of coefs is dense; several are a CSR matrix."""
        rows, columns = np.arange(self.left.shape[0]), np.arange(coefs.shape[0])
        if coefs.shape[1] == 1:
            return self.product(rows, columns, coefs[:, 0].copy())[:, None]
        out = np.zeros((len(rows), coefs.shape[1]))
        for part in tiles_of(len(rows)):
            out[part] = self.block(rows[part], columns) @ coefs
        return out

    def scores(self, rows: Indices, columns: Indices, coefs: Vector) -> tuple[Vector, Vector]:
        """K[rows, columns] @ coefs, and how far rounding may have moved each entry."""
        values, sizes = np.zeros(len(rows)), np.zeros(len(rows))
        for part in tiles_of(len(rows)):
            for inner in tiles_of(len(columns)):
                block = self.block(rows[part], columns[inner])
                values[part] += block @ coefs[inner]
                sizes[part] += np.abs(block) @ np.abs(coefs[inner])
        # Twice the sum's allowance, for the rounding in the values themselves.
        return values, 2 * SUM_ROUNDINGS * EPSILON * sizes


class StoredTiles(Tiles):
    """A symmetric matrix that is already in memory."""

    def __init__(self, matrix: Matrix) -> None:
        self.left = self.right = self.matrix = _read_only(np.ascontiguousarray(matrix))

    @cached_property
    def source(self) -> Source:
        return given_source(self.matrix)

    def block(self, rows: Indices, columns: Indices) -> Matrix:
        out = np.empty((len(rows), len(columns)))
        self.fill(out, rows, columns)
        return out

    def fill(self, out: Any, rows: Indices, columns: Indices) -> None:
        copy_stored(self.matrix, rows, columns, out, np.arange(len(rows)))

    def diagonal(self) -> Vector:
        return self.matrix.diagonal().copy()

    def scores(self, rows: Indices, columns: Indices, coefs: Vector) -> tuple[Vector, Vector]:
        values, sizes = stored_sums(self.matrix, rows, columns, coefs)
        return values, SUM_ROUNDINGS * EPSILON * sizes


def stored_sums(K: Matrix, positions: Indices, lines: Indices, coefs: Any) -> Matrix:
    """Two rows: coefs @ K[lines, positions], and the sum of its terms' sizes."""
    out, K = np.zeros((2, len(positions))), _read_only(K)
    lines, coefs = lines.astype(np.intp), coefs.astype(np.float64)

    def task(part: slice) -> None:
        piece = np.zeros((2, len(positions[part])))
        read_stored(K, positions[part].astype(np.intp), lines, coefs, piece)
        out[:, part] = piece

    if len(lines):
        spread(task, len(positions), READ_COST * len(positions) * len(lines), TILE)
    return out


def copy_stored(K: Matrix, lines: Indices, positions: Indices, out: Any, places: Indices) -> None:
    """out[places] starts with K[lines, positions]."""
    K, lines, positions = _read_only(K), lines.astype(np.intp), positions.astype(np.uintp)
    spread(
        lambda part: _copy(K, lines[part], positions, out, places[part]),
        len(lines),
        READ_COST * len(lines) * len(positions),
    )


@compiled
def _copy(K: Matrix, lines: Indices, positions: Any, out: Any, places: Indices) -> None:
    for j in range(len(lines)):
        line, place = np.uint64(lines[j]), np.uint64(places[j])
        for i in range(len(positions)):
            out[place, i] = K[line, positions[i]]


def _read_only(K: Matrix) -> Matrix:
    """Numba would compile again for a matrix that can be written."""
    K = K.view()
    K.setflags(write=False)
    return K
