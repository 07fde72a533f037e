"""Sums over the vectors aᵥ = (xᵥ, borderᵥ): a variable's features, then what multiplies offsets."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from svmqp.arrays import Indices, Matrix, Vector
from svmqp.kernels.features import (
    LEAST_PART,
    MOST_PARTS,
    ROW_COST,
    SCATTER_COST,
    STREAM_COST,
    FeatureTiles,
)
from svmqp.numerics.cholesky import add_products
from svmqp.numerics.compiling import compiled, for_each_row, inlined
from svmqp.numerics.linking import linked, linked_reordered
from svmqp.numerics.portable import portable_class
from svmqp.numerics.products import add_row, row_dot
from svmqp.numerics.rows import Rows, extent, make_rows, read_only
from svmqp.numerics.threads import in_parts

# A factor of this size takes 200 MB.
MOST_FACTORED = 5000
# Dense rows go to BLAS in batches of this many values, or rows.
BATCH_VALUES, BATCH_ROWS = 1 << 12, 128
# The work around an iteration, in Python and compiled; in BLAS's multiply-adds like all costs.
CALL_COST, COMPILED_CALL_COST = 5e5, 2e4


@portable_class
class Design:
    """A variable with no features has −1 for its row. Each cost is of one variable."""

    X: Rows
    rows: Indices
    border: Rows
    width: int
    size: int
    row_size: float
    row_cost: float
    outer_product_cost: float
    call_cost: float

    def __init__(self, X: Rows, rows: Indices, border: Rows) -> None:
        self.X, self.rows, self.border = X, rows, border
        self.width, self.size, self.call_cost = X.width, X.width + border.width, COMPILED_CALL_COST
        if X.full:
            self.row_size, self.row_cost = float(X.width), float(STREAM_COST * X.width + ROW_COST)
            self.outer_product_cost = self.size * (self.size / 2 + 20.0) + self.row_cost
        else:
            self.row_size, pairs = _mean_sizes(X, rows)
            self.row_cost = SCATTER_COST * self.row_size + ROW_COST
            self.outer_product_cost = SCATTER_COST * pairs + self.row_cost

    def times(self, variables: Indices, vector: Vector) -> Vector:
        """Each aᵥ·vector"""
        return _times(self.X, self.rows, self.border, variables, vector)

    def combine(self, variables: Indices, coefs: Vector) -> Vector:
        """Σ coefsᵥ aᵥ"""
        return _combine(self.X, self.rows, self.border, variables, coefs)

    def squares(self, variables: Indices, coefs: Vector) -> Vector:
        """The diagonal of Σ coefsᵥ aᵥaᵥᵀ."""
        diagonal: Vector = self.moments(variables, coefs)[0]
        return diagonal

    def moments(self, variables: Indices, coefs: Vector) -> Matrix:
        """That diagonal, over the same matrix's row for the first offset."""
        return _moments(self.X, self.rows, self.border, variables, coefs)

    def product(self, variables: Indices, coefs: Vector, vector: Vector, scores: Vector) -> Vector:
        """Σ coefsᵥ (aᵥ·vector) aᵥ, with each aᵥ·vector written to `scores`, in one pass."""
        return _product(self.X, self.rows, self.border, variables, coefs, vector, scores)

    def gathered(self, variables: Indices) -> Rows:
        """Sparse aᵥ copied end to end, which halves the cost of a short one's product."""
        starts, columns, values = _gather(self.X, self.rows, self.border, variables)
        return Rows(starts, columns, values, self.size, False)

    def gathered_product(self, A: Rows, coefs: Vector, vector: Vector, scores: Vector) -> Vector:
        """As `product`, over such a copy."""
        return _gathered_product(A, coefs, vector, scores)

    def outer_products(self, variables: Indices, coefs: Vector) -> Matrix:
        """The upper triangle of Σ coefsᵥ aᵥaᵥᵀ."""
        total = np.zeros((self.size, self.size))
        self.add_outer_products(variables, coefs, total)
        return total

    def add_outer_products(self, variables: Indices, coefs: Vector, total: Matrix) -> None:
        if self.X.full:
            _add_dense_outer_products(self.X, self.rows, self.border, variables, coefs, total)
        else:
            _add_sparse_outer_products(self.X, self.rows, self.border, variables, coefs, total)


class ThreadedDesign(Design):
    """For Python, which spreads each large sum over threads."""

    def __init__(self, X: Rows, rows: Indices, border: Rows) -> None:
        super().__init__(X, rows, border)
        self.count, self.every, self.call_cost = len(rows), np.arange(len(rows)), CALL_COST

    @classmethod
    def of_rows(cls, features: FeatureTiles, has_intercept: bool) -> Self:
        """A variable for each row, with a border of −1 if the last unknown is b."""
        groups = np.zeros(features.count * has_intercept, np.uint32)
        starts = np.arange(features.count + 1) * has_intercept
        border = make_rows(starts, groups, np.full(len(groups), -1.0), has_intercept)
        return cls(features.rows, np.arange(features.count), border)

    def times(self, variables: Indices, vector: Vector) -> Vector:
        parts = self._each(lambda at: Design.times(self, variables[at], vector), len(variables), 0)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def combine(self, variables: Indices, coefs: Vector) -> Vector:
        return self._summed(lambda at: Design.combine(self, variables[at], coefs[at]), len(coefs))

    def product(self, variables: Indices, coefs: Vector, vector: Vector, scores: Vector) -> Vector:
        def part(at: slice) -> Vector:
            return Design.product(self, variables[at], coefs[at], vector, scores[at])

        return self._summed(part, len(variables))

    def gathered_product(self, A: Rows, coefs: Vector, vector: Vector, scores: Vector) -> Vector:
        def part(at: slice) -> Vector:
            own = A._replace(starts=A.starts[at.start :])
            return _gathered_product(own, coefs[at], vector, scores[at])

        return self._summed(part, len(coefs))

    def outer_products(self, variables: Indices, coefs: Vector) -> Matrix:
        def part(at: slice) -> Matrix:
            return Design.outer_products(self, variables[at], coefs[at])

        return self._summed(part, len(variables), 2)

    def _summed(self, part: Callable[[slice], Vector], count: int, axes: int = 1) -> Vector:
        total, *others = self._each(part, count, axes)
        for other in others:
            total += other
        return total

    def _each(self, part: Callable[[slice], Vector], count: int, axes: int) -> list[Vector]:
        """Each part's result, which has so many `axes` as long as the unknowns."""
        cost = count * (self.outer_product_cost if axes == 2 else self.row_cost)
        parts = min(int(count * self.row_size) // max(LEAST_PART, 4 * self.size**axes), MOST_PARTS)
        return in_parts(part, count, parts, cost)


@inlined
def factor_cost(size: int) -> float:
    return size * size * (size / 6 + 50) if size <= MOST_FACTORED else math.inf


@compiled
def sampled(curvature: Vector, count: float) -> tuple[Indices, Vector]:
    """About `count` rows, at even steps along the running sum, with curvatures to stand for all."""
    total, curved, kept = 0.0, 0, 0
    for value in curvature:
        total, curved = total + value, curved + (value != 0)
    unit, owed = total / count if count < curved / 2 else 0.0, 0.0
    used, shares = np.empty(curved, np.intp), np.empty(curved)
    for row, value in enumerate(curvature):
        owed += value
        if owed >= unit and owed > 0:
            used[kept], shares[kept] = row, unit * math.floor(owed / unit) if unit else owed
            owed, kept = owed - shares[kept], kept + 1
    return used[:kept], shares[:kept]


@for_each_row
def variable_dot(X: Rows, rows: Indices, border: Rows, v: int, vector: Vector) -> float:
    """aᵥ·vector"""
    at, one = np.uint64(v), np.uint64(1)
    total = row_dot(X, rows[at], vector) if rows[at] >= 0 else 0.0
    k, last = np.uint64(border.starts[at]), np.uint64(border.starts[at + one])
    if last == k + one:  # As a rule it is, and a loop would cost as much as a short row.
        return total + float(border.values[k] * vector[np.uint64(X.width) + border.columns[k]])
    return total + row_dot(border, v, vector[X.width :])


@for_each_row
def add_variable(X: Rows, rows: Indices, border: Rows, v: int, coef: float, out: Vector) -> None:
    """out += coef aᵥ"""
    at, one = np.uint64(v), np.uint64(1)
    if rows[at] >= 0:
        add_row(X, rows[at], coef, out)
    k, last = np.uint64(border.starts[at]), np.uint64(border.starts[at + one])
    if last == k + one:
        out[np.uint64(X.width) + border.columns[k]] += coef * border.values[k]
    else:
        add_row(border, v, coef, out[X.width :])


@linked
def _mean_sizes(X: Rows, rows: Indices) -> tuple[float, float]:
    """Of a row, and of its outer product."""
    total = pairs = 0.0
    for row in rows:
        size = float(X.starts[row + 1] - X.starts[row]) if row >= 0 else 0.0
        total, pairs = total + size, pairs + (size + 1) * (size + 1) / 2
    return total / len(rows), pairs / len(rows)


@linked_reordered
def _times(X: Rows, rows: Indices, border: Rows, variables: Indices, vector: Vector) -> Vector:
    out = np.empty(len(variables))
    for i in range(len(variables)):
        out[i] = variable_dot(X, rows, border, variables[i], vector)
    return out


@linked_reordered
def _combine(X: Rows, rows: Indices, border: Rows, variables: Indices, coefs: Vector) -> Vector:
    out = np.zeros(X.width + border.width)
    for i in range(len(variables)):
        if coefs[i] != 0:
            add_variable(X, rows, border, variables[i], coefs[i], out)
    return out


@linked_reordered
def _product(
    X: Rows,
    rows: Indices,
    border: Rows,
    variables: Indices,
    coefs: Vector,
    vector: Vector,
    scores: Vector,
) -> Vector:
    out = np.zeros(len(vector))
    for i in range(len(variables)):
        scores[i] = variable_dot(X, rows, border, variables[i], vector)
        add_variable(X, rows, border, variables[i], coefs[i] * scores[i], out)
    return out


@linked_reordered
def _gathered_product(A: Rows, coefs: Vector, vector: Vector, scores: Vector) -> Vector:
    # Saying that the rows are sparse leaves the dense loops out of this one.
    A, out = Rows(A.starts, A.columns, A.values, A.width, False), np.zeros(len(vector))
    for i in range(len(coefs)):
        score = row_dot(A, i, vector)
        add_row(A, i, coefs[i] * score, out)
        scores[i] = score
    return out


@linked
def _gather(X: Rows, rows: Indices, border: Rows, variables: Indices) -> tuple[Any, Any, Vector]:
    starts = np.zeros(len(variables) + 1, np.uint32)
    for i, v in enumerate(variables):
        own = X.starts[rows[v] + 1] - X.starts[rows[v]] if rows[v] >= 0 else np.uint64(0)
        starts[i + 1] = starts[i] + own + border.starts[v + 1] - border.starts[v]
    columns, values, at = np.empty(starts[-1], np.uint32), np.empty(starts[-1]), np.uint64(0)
    for v in variables:
        row = rows[v]
        for k in range(np.uint64(X.starts[row]), np.uint64(X.starts[row + 1] * (row >= 0))):
            columns[at], values[at], at = X.columns[k], X.values[k], at + np.uint64(1)
        for k in range(np.uint64(border.starts[v]), np.uint64(border.starts[v + 1])):
            columns[at], values[at] = X.width + border.columns[k], border.values[k]
            at += np.uint64(1)
    return read_only(starts), read_only(columns), read_only(values)


@linked
def _moments(X: Rows, rows: Indices, border: Rows, variables: Indices, coefs: Vector) -> Matrix:
    out = np.zeros((2, X.width + border.width))
    squares, sums = out[0], out[1]
    for i in range(len(variables)):
        v, coef, lead = variables[i], coefs[i], 0.0
        for k in range(np.uint64(border.starts[v]), np.uint64(border.starts[v + 1])):
            value, column = border.values[k], np.uint64(X.width) + border.columns[k]
            lead = lead if border.columns[k] else coef * value
            squares[column] += coef * value * value
            sums[column] += lead * value
        if rows[v] < 0:
            continue
        first, last = np.uint64(X.starts[rows[v]]), np.uint64(X.starts[rows[v] + 1])
        if X.full:
            for k in range(last - first):
                value = X.values[first + k]
                squares[k], sums[k] = squares[k] + coef * value * value, sums[k] + lead * value
        else:
            for k in range(first, last):
                value, column = X.values[k], np.uint64(X.columns[k])
                squares[column] += coef * value * value
                sums[column] += lead * value
    return out


@linked_reordered
def _add_dense_outer_products(
    X: Rows, rows: Indices, border: Rows, variables: Indices, coefs: Vector, total: Matrix
) -> None:
    size = len(total)
    batch = np.empty((min(max(BATCH_VALUES // size, BATCH_ROWS), len(variables)), size))
    for turn in range(2):
        sign, count = 1.0 - 2 * turn, 0
        for i in range(len(variables)):
            if sign * coefs[i] > 0:
                v, root = variables[i], math.sqrt(sign * coefs[i])
                first = np.uint64(X.starts[max(rows[v], 0)])
                own = root * (rows[v] >= 0)
                for k in range(np.uint64(X.width)):
                    batch[count, k] = own * X.values[first + k]
                at = X.width
                while at < size:
                    batch[count, at], at = 0.0, at + 1
                for k in range(border.starts[v], border.starts[v + 1]):
                    batch[count, X.width + border.columns[k]] += root * border.values[k]
                count += 1
            if count == len(batch) or (count and i == len(variables) - 1):
                add_products(batch[:count], sign, total)
                count = 0


@linked
def _add_sparse_outer_products(
    X: Rows, rows: Indices, border: Rows, variables: Indices, coefs: Vector, total: Matrix
) -> None:
    """Each row's columns must be in order."""
    columns, values = np.empty(len(total), np.uint64), np.empty(len(total))
    for i in range(len(variables)):
        v = variables[i]
        at, _, count = extent(X.starts, False, max(rows[v], 0))
        count *= rows[v] >= 0
        for k in range(count):
            columns[k], values[k] = X.columns[at + k], X.values[at + k]
        for k in range(border.starts[v], border.starts[v + 1]):
            columns[count], values[count] = X.width + border.columns[k], border.values[k]
            count += 1
        for k in range(count):
            column, coef = columns[k], coefs[i] * values[k]
            for other in range(k, count):
                total[column, columns[np.uint64(other)]] += coef * values[np.uint64(other)]
