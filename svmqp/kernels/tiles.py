"""Kernel values between two sets of points, worked out a tile at a time and never all held."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from svmqp.arrays import EPSILON, Indices, Matrix, Points, Vector
from svmqp.kernels.source import SUM_ROUNDINGS, Source, given_source, read_stored
from svmqp.numerics.rows import take
from svmqp.numerics.threads import spread

# A tile of this side stays in the L2 cache.
TILE = 256
# The most memory for kernel values that could be worked out again.
MOST_STORED_BYTES = 2**30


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
        self.left = self.right = self.matrix = np.ascontiguousarray(matrix).view()
        self.matrix.setflags(write=False)

    @cached_property
    def source(self) -> Source:
        return given_source(self.matrix)

    def block(self, rows: Indices, columns: Indices) -> Matrix:
        if len(rows) and len(columns) and _is_run(rows) and _is_run(columns):
            return self.matrix[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy()
        return self.matrix[np.ix_(rows, columns)]

    def diagonal(self) -> Vector:
        return self.matrix.diagonal().copy()

    def scores(self, rows: Indices, columns: Indices, coefs: Vector) -> tuple[Vector, Vector]:
        out = np.zeros((2, len(rows)))

        def task(part: slice) -> None:
            piece = np.zeros((2, len(rows[part])))
            read_stored(self.matrix, rows[part].copy(), columns.copy(), coefs.copy(), piece)
            out[:, part] = piece

        spread(task, len(rows), 12.0 * len(rows) * len(columns), TILE)
        return out[0], SUM_ROUNDINGS * EPSILON * out[1]


def _is_run(indices: Indices) -> bool:
    return bool((np.diff(indices) == 1).all())
