"""Sums over the vectors aᵥ = (xᵥ, borderᵥ): a variable's features, then what multiplies offsets."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from svmqp.arrays import Indices, Matrix, Vector
from svmqp.kernels.features import SCATTER_COST, FeatureTiles
from svmqp.numerics.cholesky import add_products
from svmqp.numerics.compiling import compiled, reordered
from svmqp.numerics.rows import Rows, add_row, extent, for_each_row, make_rows, row_dot
from svmqp.numerics.threads import spread

# A factor of this size takes 200 MB.
MOST_FACTORED = 5000
# A sum over the rows is split into at most this many parts, whatever the number of threads, each of
# at least this many values.
MOST_PARTS, LEAST_PART = 8, 250_000
# Dense rows go to BLAS in batches of this many values, or rows; unless a plain loop is this short.
BATCH_VALUES, BATCH_ROWS, PLAIN_LOOP_WORK = 1 << 15, 256, 50_000
# The Python around an iteration, in multiply-adds of BLAS like all costs here.
CALL_COST = 5e5


class Parts(NamedTuple):
    """The aᵥ as compiled loops take them. A variable with no features has −1 for its row."""

    X: Rows
    rows: Indices
    border: Rows


class Design:
    def __init__(self, features: FeatureTiles, rows: Indices, border: Rows) -> None:
        self.features, self.parts = features, Parts(features.rows, rows, border)
        self.count, self.width, self.size = len(rows), features.width, features.width + border.width
        self.every, self.is_dense = np.arange(self.count), features.rows.full
        self.row_size, self.row_cost = features.row_size, features.row_cost

    @classmethod
    def of_rows(cls, features: FeatureTiles, has_intercept: bool) -> Self:
        """A variable for each row, with a border of −1 if the last unknown is b."""
        groups = np.zeros(features.count * has_intercept, np.uint32)
        starts = np.arange(features.count + 1) * has_intercept
        border = make_rows(starts, groups, np.full(len(groups), -1.0), has_intercept)
        return cls(features, np.arange(features.count), border)

    @cached_property
    def outer_product_cost(self) -> float:
        """Of one row."""
        if self.is_dense:
            return self.size * (self.size / 2 + 20.0) + self.row_cost
        lengths = np.diff(self.parts.X.starts) + 1.0
        return SCATTER_COST * float(lengths @ lengths) / len(lengths) / 2 + self.row_cost

    def times(self, variables: Indices, vector: Vector) -> Vector:
        """Each aᵥ·vector"""
        out = np.empty(len(variables))

        def task(part: slice) -> None:
            _times(self.parts, variables[part], vector, out[part])

        spread(task, len(out), self.row_cost * len(out))
        return out

    def combine(self, variables: Indices, coefs: Vector) -> Vector:
        """Σ coefsᵥ aᵥ"""

        def add(part: slice, out: Vector) -> None:
            _add_multiples(self.parts, variables[part], coefs[part], out)

        return self._summed(add, len(variables), (self.size,), self.row_cost)

    def squares(self, variables: Indices, coefs: Vector) -> Vector:
        """The diagonal of Σ coefsᵥ aᵥaᵥᵀ."""
        out = np.zeros(self.size)
        _add_squares(self.parts, variables, coefs, out)
        return out

    def product(self, variables: Indices, coefs: Vector, vector: Vector) -> tuple[Vector, Vector]:
        """Σ coefsᵥ (aᵥ·vector) aᵥ, and each aᵥ·vector, in one pass."""
        scores = np.empty(len(variables))

        def add(part: slice, out: Vector) -> None:
            _add_projections(self.parts, variables[part], coefs[part], vector, scores[part], out)

        return self._summed(add, len(variables), (self.size,), self.row_cost), scores

    def outer_products(self, variables: Indices, coefs: Vector) -> Matrix:
        """The upper triangle of Σ coefsᵥ aᵥaᵥᵀ."""

        def add(part: slice, out: Matrix) -> None:
            self.add_outer_products(variables[part], coefs[part], out)

        return self._summed(add, len(variables), (self.size, self.size), self.outer_product_cost)

    def add_outer_products(self, variables: Indices, coefs: Vector, total: Matrix) -> None:
        if not self.is_dense or len(variables) * self.size**2 < PLAIN_LOOP_WORK:
            _add_outer_products(self.parts, variables, coefs, total)
            return
        batch = np.empty((max(BATCH_VALUES // self.size, BATCH_ROWS), self.size))
        for sign in (1.0, -1.0):
            picked = (sign * coefs > 0).nonzero()[0]
            for at in range(0, len(picked), len(batch)):
                part = picked[at : at + len(batch)]
                _scale_rows(self.parts, variables, coefs, part, batch)
                add_products(batch[: len(part)], sign, total)

    def _summed(
        self, add: Callable[[slice, Vector], None], count: int, shape: tuple[int, ...], cost: float
    ) -> Vector:
        parts = min(int(count * self.row_size) // max(LEAST_PART, 4 * math.prod(shape)), MOST_PARTS)
        if parts < 2:
            add(slice(None), total := np.zeros(shape))
            return total
        totals = np.zeros((parts, *shape))

        def task(share: slice) -> None:
            for part in range(share.start, share.stop):
                add(slice(part * count // parts, (part + 1) * count // parts), totals[part])

        spread(task, parts, cost * count)
        return np.asarray(totals.sum(axis=0))


def factor_cost(size: int) -> float:
    return size * size * (size / 6 + 50) if size <= MOST_FACTORED else math.inf


def sampled(curvature: Vector, count: float) -> tuple[Indices, Vector]:
    """About `count` rows, at even steps along the running sum, with curvatures to stand for all."""
    if count < np.count_nonzero(curvature) / 2:
        totals = np.cumsum(curvature)
        unit = totals[-1] / count
        curvature = unit * np.diff(np.floor(totals / unit), prepend=0.0)
    return (used := np.flatnonzero(curvature != 0)), curvature[used]


@for_each_row
def variable_dot(parts: Parts, v: int, vector: Vector) -> float:
    """aᵥ·vector"""
    X, border, width = parts.X, parts.border, np.uint64(parts.X.width)
    total = row_dot(X, parts.rows[v], vector) if parts.rows[v] >= 0 else 0.0
    k = np.uint64(border.starts[v])
    while k < border.starts[v + 1]:  # Too short for the SIMD loop that `range` would give.
        total += border.values[k] * vector[width + border.columns[k]]
        k += np.uint64(1)
    return total


@for_each_row
def add_variable(parts: Parts, v: int, coef: float, out: Vector) -> None:
    """out += coef aᵥ"""
    X, border, width = parts.X, parts.border, np.uint64(parts.X.width)
    if parts.rows[v] >= 0:
        add_row(X, parts.rows[v], coef, out)
    for k in range(np.uint64(border.starts[v]), np.uint64(border.starts[v + 1])):
        out[width + border.columns[k]] += coef * border.values[k]


@reordered
def _times(parts: Parts, variables: Indices, vector: Vector, out: Vector) -> None:
    for i in range(len(variables)):
        out[i] = variable_dot(parts, variables[i], vector)


@reordered
def _add_multiples(parts: Parts, variables: Indices, coefs: Vector, out: Vector) -> None:
    for i in range(len(variables)):
        if coefs[i] != 0:
            add_variable(parts, variables[i], coefs[i], out)


@reordered
def _add_projections(
    parts: Parts, variables: Indices, coefs: Vector, vector: Vector, scores: Vector, out: Vector
) -> None:
    for i in range(len(variables)):
        scores[i] = variable_dot(parts, variables[i], vector)
        add_variable(parts, variables[i], coefs[i] * scores[i], out)


@compiled
def _add_squares(parts: Parts, variables: Indices, coefs: Vector, out: Vector) -> None:
    X, rows, border = parts
    for i in range(len(variables)):
        v, coef = variables[i], coefs[i]
        at, _, count = extent(X.starts, X.full, max(rows[v], 0))
        values = X.values[at : at + count * (rows[v] >= 0)]
        if X.full:
            for k in range(len(values)):
                out[k] += coef * values[k] * values[k]
        else:
            for k in range(len(values)):
                out[X.columns[at + k]] += coef * values[k] * values[k]
        for k in range(border.starts[v], border.starts[v + 1]):
            out[X.width + border.columns[k]] += coef * border.values[k] * border.values[k]


@reordered
def _scale_rows(
    parts: Parts, variables: Indices, coefs: Vector, picked: Indices, out: Matrix
) -> None:
    for i in range(len(picked)):
        line = out[i]
        for k in range(len(line)):
            line[k] = 0.0
        add_variable(parts, variables[picked[i]], math.sqrt(abs(coefs[picked[i]])), line)


@compiled
def _add_outer_products(parts: Parts, variables: Indices, coefs: Vector, total: Matrix) -> None:
    """The upper triangle, given that each row's columns are in order."""
    X, rows, border = parts
    columns, values = np.empty(len(total), np.uint64), np.empty(len(total))
    for i in range(len(variables)):
        v = variables[i]
        at, column_at, count = extent(X.starts, X.full, max(rows[v], 0))
        count *= rows[v] >= 0
        for k in range(count):
            columns[k], values[k] = X.columns[column_at + k], X.values[at + k]
        for k in range(border.starts[v], border.starts[v + 1]):
            columns[count], values[count] = X.width + border.columns[k], border.values[k]
            count += 1
        for k in range(count):
            column, coef = columns[k], coefs[i] * values[k]
            for other in range(k, count):
                total[column, columns[np.uint64(other)]] += coef * values[np.uint64(other)]
