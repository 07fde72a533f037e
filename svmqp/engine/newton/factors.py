"""Two ways to factor diag(ridge) + Σ curvatureᵥ aᵥaᵥᵀ: on its unknowns, and on its rows.

The ridge is 1 on w. Each way keeps the products that it has formed, as the next Newton step's rows
are mostly the same. `prepare` takes the rows, in order, and returns what `factor` would cost.
`error` is the share of a solve that cancellation may lose.
"""

import math

import numpy as np

from svmqp.arrays import EPSILON, TINY, Indices, Matrix, Vector
from svmqp.engine.newton.design import CALL_COST, Design, factor_cost
from svmqp.kernels.features import SCATTER_COST, STREAM_COST
from svmqp.numerics.cholesky import cholesky, solve_factored
from svmqp.numerics.compiling import compiled
from svmqp.numerics.rows import Rows, add_row, dense, take

# A sum is formed afresh once this many times its rows have left it, as their rounding stays in it.
MOST_TURNOVER = 8
# A factor with a larger `error` would not even precondition.
LARGEST_ERROR = 1e-2
# The Python around a factor on the rows.
ROWS_OVERHEAD = 8 * CALL_COST
# To scale every column would scatter the many eigenvalues that are 1 (Hsia, Chiang and Lin, 2018).
# So one is scaled for every so many rows, the heaviest first, and none that is lighter than this.
ROWS_PER_SCALED, LEAST_SCALED = 4, 5.0


class CentredDiagonal:
    """A diagonal, once the first offset is eliminated, which centres the features."""

    def __init__(
        self, design: Design, variables: Indices, curvature: Vector, ridge: Vector
    ) -> None:
        self._offset = offset = slice(design.width, design.width + 1)
        squares, self._means = design.squares(variables, curvature), np.zeros(design.size)
        pivot = squares[offset] + ridge[offset] + TINY
        if len(pivot):
            self._means[offset] = 1 / pivot
            self._means = design.product(variables, curvature, self._means)[0]
            self._means[offset] = 0.0
            squares = np.maximum(squares - pivot * self._means**2, EPSILON * squares)
        heavy, place = squares[squares > LEAST_SCALED], int(len(variables) / ROWS_PER_SCALED)
        least = -np.partition(-heavy, place)[place] if place < len(heavy) else LEAST_SCALED
        self._inverse = 1 / (squares / least + ridge + TINY)

    def solve(self, vector: Vector) -> Vector:
        step: Vector = (vector - vector[self._offset].sum() * self._means) * self._inverse
        step[self._offset] -= self._means @ step
        return step


class UnknownsFactor:
    """The Cholesky factor of the matrix itself."""

    error = 0.0

    def __init__(self, design: Design) -> None:
        self._design, self.solve_cost = design, STREAM_COST * design.size**2 / 2
        self._summed, self._turnover = (design.every[:0], np.empty(0)), 0

    def prepare(self, variables: Indices, curvature: Vector) -> float:
        room = len(variables) + len(self._summed[0])
        changed, changes = np.empty(room, np.intp), np.empty(room)
        self._scale, count = _differences(*self._summed, variables, curvature, changed, changes)
        self._wanted, self._changes = (variables, curvature), (changed[:count], changes[:count])
        if count >= len(variables) or self._turnover + count > MOST_TURNOVER * len(variables):
            self._changes, count = self._wanted, len(variables)
        return count * self._design.outer_product_cost + factor_cost(self._design.size)

    def factor(self, ridge: Vector) -> None:
        if self._changes is self._wanted:
            self._sum, self._turnover = self._design.outer_products(*self._wanted), 0
        else:
            if self._scale != 1:
                self._sum *= self._scale
            self._design.add_outer_products(*self._changes, self._sum)
            self._turnover += len(self._changes[0])
        self._summed, self._factor = self._wanted, cholesky(self._sum, ridge)

    def solve(self, vector: Vector) -> Vector:
        return solve_factored(self._factor, vector)


class RowsFactor:
    """Woodbury's (1950) identity, by a factor of XXᵀ + 1/curvature and one of the border's Schur
    complement."""

    def __init__(self, design: Design) -> None:
        self._design, self._known, self._gram = design, design.every[:0], np.empty((0, 0))
        #: Each variable's place in `_gram`, or −1.
        self._places = np.full(design.count, -1)

    def prepare(self, variables: Indices, curvature: Vector) -> float:
        design, count = self._design, len(variables)
        self._wanted, border = (variables, curvature), design.size - design.width
        # The identity cancels terms as large as Σ curvature ‖x‖².
        norms = design.features.squared_norms[design.parts.rows[variables]]
        self.error = EPSILON * float(curvature @ norms)
        if not self.error < LARGEST_ERROR:
            return math.inf
        new = int(np.count_nonzero(self._places[variables] < 0))
        products = (new * (count - new / 2) + 50 * count) * design.row_size
        if not design.is_dense:
            products = SCATTER_COST * (products / 4 + 10 * new * count) + 20 * CALL_COST
        return (
            products + factor_cost(count) + (50 + STREAM_COST * border) * count**2 + ROWS_OVERHEAD
        )

    def factor(self, ridge: Vector) -> None:
        design, (variables, curvature) = self._design, self._wanted
        self._variables = variables
        self._factor = cholesky(self._updated_gram(variables), 1 / curvature)
        self._border = np.zeros((len(variables), design.size - design.width))
        _spread_rows(design.parts.border, variables, self._border)
        solved = [solve_factored(self._factor, column) for column in self._border.T]
        self._solved = np.reshape(solved, self._border.T.shape)
        self._schur = cholesky(self._solved @ self._border, ridge[design.width :])
        self.solve_cost = len(variables) * (STREAM_COST * len(variables) / 2 + 2 * design.row_cost)

    def solve(self, vector: Vector) -> Vector:
        design, width, step = self._design, self._design.width, vector.copy()
        step[width:] = 0.0
        scores = design.times(self._variables, step)
        offsets = solve_factored(self._schur, vector[width:] - self._solved @ scores)
        coefs = solve_factored(self._factor, scores) + offsets @ self._solved
        step -= design.combine(self._variables, coefs)
        step[width:] = offsets
        return step

    def _updated_gram(self, variables: Indices) -> Matrix:
        places, rows = self._places[variables], self._design.parts.rows[variables]
        X, new = take(self._design.features.features, rows), np.flatnonzero(places < 0)
        products = dense((X if len(new) == len(rows) else take(X, new)) @ X.T)
        products[:, rows < 0] = products[rows[new] < 0] = 0.0
        places[new] = -1 - np.arange(len(new))
        gram = np.empty((len(rows), len(rows)))
        _assemble(self._gram, np.ascontiguousarray(products), places, gram)
        self._places[self._known] = -1
        self._places[variables], self._known, self._gram = np.arange(len(rows)), variables, gram
        return gram


@compiled
def _differences(
    old: Indices, was: Vector, new: Indices, now: Vector, changed: Indices, changes: Vector
) -> tuple[float, int]:
    """A scale, and the changes that make `now` from `was` times that; and how many they are."""
    scale, count, i, j = 0.0, 0, 0, 0
    while i < len(old) or j < len(new):
        if j == len(new) or (i < len(old) and old[i] < new[j]):
            changed[count], changes[count], i, count = ~old[i], -was[i], i + 1, count + 1
        elif i == len(old) or new[j] < old[i]:
            changed[count], changes[count], j, count = new[j], now[j], j + 1, count + 1
        else:
            scale = scale or now[j] / was[i]
            changed[count], changes[count] = new[j], now[j] - scale * was[i]
            count += abs(changes[count]) > 4 * EPSILON * now[j]
            i, j = i + 1, j + 1
    for k in range(count):
        if changed[k] < 0:  # It left, perhaps before the scale was known.
            changed[k], changes[k] = ~changed[k], scale * changes[k]
    return scale, count


@compiled
def _assemble(known: Matrix, products: Matrix, places: Indices, gram: Matrix) -> None:
    """The upper triangle, from places in `known` and, complemented, rows of `products`."""
    for i in range(len(places)):
        for j in range(i, len(places)):
            if places[i] < 0:
                gram[i, j] = products[~places[i], j]
            elif places[j] < 0:
                gram[i, j] = products[~places[j], i]
            else:
                gram[i, j] = known[places[i], places[j]]


@compiled
def _spread_rows(rows: Rows, which: Indices, out: Matrix) -> None:
    for i in range(len(which)):
        add_row(rows, which[i], 1.0, out[i])
