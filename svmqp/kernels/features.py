"""Tiles of a kernel with explicit features, where K = XXᵀ is applied as two thin products."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from svmqp.arrays import EPSILON, Indices, Matrix, Points, Vector
from svmqp.kernels.formula_loops import PRODUCT, Formula
from svmqp.kernels.formula_tiles import LINK_COST, FormulaTiles
from svmqp.kernels.source import Source, source_of
from svmqp.kernels.tiles import Tiles
from svmqp.numerics.compiling import compiled
from svmqp.numerics.doubled import two_sum
from svmqp.numerics.products import (
    add_rows,
    add_sparse_row_products,
    precise_add_rows,
    precise_times,
    square_rows,
    times,
)
from svmqp.numerics.rows import Rows, compact_rows, evenly_spread, renumbered_columns
from svmqp.numerics.threads import in_parts, spread

DOT_PRODUCT = Formula(PRODUCT, 1.0, 0.0, 1)
# A pass over the rows is bound by memory: a value costs as much as this many multiply-adds.
STREAM_COST = 8
# The same for a sparse row's value, and for starting on a row.
SCATTER_COST, ROW_COST = 24, 100
# Rows this many times longer, in square, than their usual values would make them are unscaled.
UNSCALED = 100.0
# With fewer values than this for each column, it pays to drop the empty columns.
SPARE_COLUMNS = 5
# A sum over the rows is split into at most this many parts, whatever the number of threads, each of
# at least this many values.
MOST_PARTS, LEAST_PART = 8, 250_000


class FeatureTiles(Tiles):
    def __init__(self, features: Points) -> None:
        self.left = self.right = self.features = features
        self.count: int = features.shape[0]
        self.width: int = features.shape[1]

    def facing(self, points: Points) -> Self:
        raise NotImplementedError("With explicit features, new points are scored through w.")

    @cached_property
    def rows(self) -> Rows:
        return compact_rows(self.features)

    @cached_property
    def row_size(self) -> float:
        """The mean number of values that a row stores."""
        return len(self.rows.values) / self.count

    @cached_property
    def row_cost(self) -> float:
        """A row's share of a pass, in multiply-adds."""
        return (STREAM_COST if self.rows.full else SCATTER_COST) * self.row_size + ROW_COST

    @cached_property
    def _compiled(self) -> FormulaTiles:
        return FormulaTiles(DOT_PRODUCT, self.features)

    @property
    def value_cost(self) -> float:
        # A subclass may have no rows until they are asked for.
        return (self.row_size if type(self) is FeatureTiles else self.width) + LINK_COST / 2

    @cached_property
    def source(self) -> Source | None:
        """Its rows have only the columns that are `in_use`."""
        if type(self) is not FeatureTiles:  # Compiled code does not know a subclass's arithmetic.
            return None
        rows = (self.in_use[0] or self).rows
        return source_of(DOT_PRODUCT, rows, np.zeros(self.count), np.sqrt(self.squared_norms))

    def symmetric_block(self, rows: Indices) -> Matrix:
        if not sparse.issparse(self.features):
            return self.block(rows, rows)
        K = np.zeros((len(rows), len(rows)))
        add_sparse_row_products((self.in_use[0] or self).rows, rows, len(rows), K)
        _mirror(K)
        return K

    @property
    def has_float32(self) -> bool:
        return bool(sparse.issparse(self.features)) and self._compiled.has_float32

    def block(self, rows: Indices, columns: Indices) -> Matrix:
        if sparse.issparse(self.features):
            return self._compiled.block(rows, columns)
        is_whole = len(rows) == self.count and (rows == np.arange(self.count)).all()
        left = self.features if is_whole else self.features[rows]
        block: Matrix = left @ (left if columns is rows else self.features[columns]).T
        return block

    def fill(self, out: Any, rows: Indices, columns: Indices) -> None:
        if sparse.issparse(self.features):
            self._compiled.fill(out, rows, columns)
        else:
            out[: len(rows), : len(columns)] = self.block(rows, columns)

    @cached_property
    def squared_norms(self) -> Vector:
        norms = np.empty(self.count)
        square_rows(self.rows, norms)
        return norms

    @cached_property
    def usual_square(self) -> float:
        """A row's squared norm if all its values were of the median size, as if scaled."""
        if not len(values := self.rows.values):
            return 0.0
        sample = values[evenly_spread(200, len(values))]
        sizes = np.sort(np.abs(sample[sample != 0]))
        share = len(sizes) / len(sample) * self.row_size
        return float(sizes[len(sizes) // 2] ** 2 * share) if len(sizes) else 0.0

    @property
    def is_scaled(self) -> bool:
        """Whether no few columns make up nearly all of the rows' lengths."""
        return bool(self.squared_norms.mean() <= UNSCALED * self.usual_square)

    @cached_property
    def in_use(self) -> tuple["FeatureTiles | None", Indices]:
        """These features without their empty columns, if those are many; and the columns kept."""
        X = self.features
        if not sparse.issparse(X) or not 0 < X.nnz < SPARE_COLUMNS * self.width:
            return None, np.arange(self.width)
        columns, kept = renumbered_columns(self.rows)
        parts = X.data, columns.view(np.int32), X.indptr.astype(np.int32, copy=False)
        return FeatureTiles(sparse.csr_array(parts, (self.count, len(kept)))), kept

    @cached_property
    def transposed(self) -> "FeatureTiles":
        """A row for each feature, and a last one of −1s, whose weight is b."""
        X = self.features
        if sparse.issparse(X):
            constant = sparse.csr_array(np.full((1, self.count), -1.0))
            return FeatureTiles(sparse.vstack([X.T.tocsr(), constant], format="csr"))
        columns = np.full((self.width + 1, self.count), -1.0)
        for at in range(0, self.count, 256):  # A few rows at a time stay in the cache.
            columns[:-1, at : at + 256] = X[at : at + 256].T
        return FeatureTiles(columns)

    def diagonal(self) -> Vector:
        return self.squared_norms.copy()

    def product(self, rows: Indices, columns: Indices, coefs: Any) -> Vector:
        return self.times(rows, self.combine(columns, coefs.astype(np.float64, copy=False)))

    def times(self, rows: Indices, w: Vector) -> Vector:
        """X[rows] @ w"""
        out = np.empty(len(rows))
        spread(lambda part: times(self.rows, rows[part], w, out[part]), *self._work(rows, 1))
        return out

    def combine(self, rows: Indices, coefs: Vector) -> Vector:
        """coefs @ X[rows]"""
        out = np.zeros(self.width)
        add_rows(self.rows, rows, coefs, out)
        return out

    def precise_times(self, rows: Indices, w: Vector) -> Matrix:
        """X[rows] @ w as three rows: the high parts, the low parts and the terms' sizes."""
        out = np.empty((3, len(rows)))

        def task(part: slice) -> None:
            piece = np.empty((3, part.stop - part.start))
            precise_times(self.rows, rows[part], w, piece)
            out[:, part] = piece

        spread(task, *self._work(rows, 4))
        return out

    def precise_combine(self, rows: Indices, coefs: Vector) -> tuple[Vector, Vector]:
        """coefs @ X[rows] rounded once, and how far rounding the coefs could move it."""

        def part(at: slice) -> Matrix:
            sums = np.zeros((3, self.width))
            precise_add_rows(self.rows, rows[at], coefs[at], sums)
            return sums

        count, cost = self._work(rows, 2)
        parts = min(int(count * self.row_size) // max(LEAST_PART, 20 * self.width), MOST_PARTS)
        (high, low, sizes), *others = in_parts(part, count, parts, cost)
        for more in others:
            high, lost = two_sum(high, more[0])
            low, sizes = low + (more[1] + lost), sizes + more[2]
        return high + low, EPSILON * sizes

    def _work(self, rows: Indices, weight: float) -> tuple[int, float]:
        return len(rows), weight * STREAM_COST * len(rows) * self.row_size


@compiled
def _mirror(K: Matrix) -> None:
    """Copy the upper triangle to the lower, a few columns at a time for the cache's sake."""
    for first in range(0, len(K), 16):
        for i in range(first, len(K)):
            for j in range(first, min(first + 16, i)):
                K[i, j] = K[j, i]
