"""Kernel values between two sets of points, worked out a tile at a time and never all held."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, Self

import numpy as np

from svmqp.arrays import EPSILON, Indices, Matrix, Points, Vector
from svmqp.numerics.compiling import compiled
from svmqp.numerics.rows import take
from svmqp.numerics.threads import spread

# A tile of this side stays in the L2 cache.
TILE = 256
# A float64 sum's error, in roundings of the sum of its terms' sizes. Runs of at most TILE terms
# are added plainly, so this is several standard deviations rather than the worst case.
SUM_ROUNDINGS = 4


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
        self.left = self.right = self.matrix = matrix.view()
        self.matrix.setflags(write=False)

    def block(self, rows: Indices, columns: Indices) -> Matrix:
        if len(rows) and len(columns) and _is_run(rows) and _is_run(columns):
            return self.matrix[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy()
        return self.matrix[np.ix_(rows, columns)]

    def diagonal(self) -> Vector:
        return self.matrix.diagonal().copy()

    def scores(self, rows: Indices, columns: Indices, coefs: Vector) -> tuple[Vector, Vector]:
        values, lost, sizes = np.zeros((3, len(rows)))

        def task(part: slice) -> None:
            _sum_rows(
                self.matrix, rows[part], columns, coefs, values[part], lost[part], sizes[part]
            )

        spread(task, len(rows), 20.0 * len(rows) * len(columns), TILE)
        return values, SUM_ROUNDINGS * EPSILON * sizes


def _is_run(indices: Indices) -> bool:
    return bool((np.diff(indices) == 1).all())


@compiled
def _sum_rows(
    matrix: Matrix,
    rows: Indices,
    columns: Indices,
    coefs: Vector,
    values: Vector,
    lost: Vector,
    sizes: Vector,
) -> None:
    """Kahan's summation. By symmetry a column is read as a row, which is contiguous."""
    for j in range(len(columns)):
        line, coef = matrix[columns[j]], coefs[j]
        for i in range(len(rows)):
            term = line[np.uint64(rows[i])] * coef
            total = values[i] + (term - lost[i])
            lost[i] = (total - values[i]) - (term - lost[i])
            values[i] = total
            sizes[i] += abs(term)
