"""Two ways to factor diag(ridge) + Σ curvatureᵥ aᵥaᵥᵀ: on its unknowns, and on its rows.

The ridge is 1 on w. Each way keeps the products that it has formed, as the next Newton step's rows
are mostly the same. `prepare` takes the rows, in order, and returns what `factor` would cost.
"""

from __future__ import annotations

import math

import numpy as np

from svmqp.arrays import EPSILON, Indices, Matrix, Vector
from svmqp.engine.newton.design import Design, factor_cost
from svmqp.kernels.features import SCATTER_COST, STREAM_COST
from svmqp.numerics.cholesky import add_row_products, cholesky, solve_factored
from svmqp.numerics.linking import linked, linked_reordered
from svmqp.numerics.portable import portable_class
from svmqp.numerics.products import add_row, add_sparse_row_products
from svmqp.numerics.rows import Rows
from svmqp.numerics.vectors import inner, mixed

# A sum is formed afresh once this many times its rows have left it, as their rounding stays in it.
MOST_TURNOVER = 8
# A factor with a larger `error` would not even precondition.
LARGEST_ERROR = 1e-2
# A factor on the rows makes about this many calls.
ROWS_CALLS = 4


@portable_class
class UnknownsFactor:
    """The Cholesky factor of the matrix itself."""

    design: Design
    #: The terms that are in `total`, those that are wanted, and what makes one from the other.
    summed: Indices
    was: Vector
    wanted: Indices
    now: Vector
    changed: Indices
    changes: Vector
    scale: float
    turnover: int
    total: Matrix
    factored: Matrix

    def __init__(self, design: Design) -> None:
        self.design, self.summed, self.was = design, np.empty(0, np.intp), np.empty(0)
        self.turnover = 0

    def prepare(self, variables: Indices, curvature: Vector) -> float:
        self.wanted, self.now, count = variables, curvature, len(variables)
        self.scale, self.changed, self.changes = _differences(
            self.summed, self.was, variables, curvature
        )
        if len(self.changed) >= count or self.turnover + len(self.changed) > MOST_TURNOVER * count:
            self.scale, self.changed = 0.0, variables
        return len(self.changed) * self.design.outer_product_cost + factor_cost(self.design.size)

    def factor(self, ridge: Vector) -> None:
        if self.scale:
            _rescale(self.total, self.scale)
            self.design.add_outer_products(self.changed, self.changes, self.total)
            self.turnover += len(self.changed)
        else:
            self.total, self.turnover = self.design.outer_products(self.wanted, self.now), 0
        self.summed, self.was, self.factored = self.wanted, self.now, cholesky(self.total, ridge)

    def solve(self, vector: Vector) -> Vector:
        return solve_factored(self.factored, vector)


@portable_class
class RowsFactor:
    """Woodbury's (1950) identity, by a factor of XXᵀ + 1/curvature and one of the border's Schur
    complement."""

    design: Design
    wanted: Indices
    now: Vector
    #: The share of a solve that cancellation may lose.
    error: float
    #: The variables of `gram`, in its order; and for every variable, 1 if it is one of them.
    known: Indices
    marks: Vector
    #: Each variable's ‖x‖², or 0 until that is needed.
    squares: Vector
    gram: Matrix
    factored: Matrix
    solved: Matrix
    schur: Matrix

    def __init__(self, design: Design) -> None:
        self.design, self.known, self.gram = design, np.empty(0, np.intp), np.zeros((0, 0))
        self.marks, self.squares = np.zeros(len(design.rows)), np.zeros(len(design.rows))

    def prepare(self, variables: Indices, curvature: Vector) -> float:
        design, count = self.design, len(variables)
        self.wanted, self.now = variables, curvature
        new, size = _survey(design.X, design.rows, variables, curvature, self.marks, self.squares)
        self.error = EPSILON * size  # The identity cancels terms as large as Σ curvature ‖x‖².
        if not self.error < LARGEST_ERROR:
            return math.inf
        products = (new * (count - new / 2) + 50 * count) * design.row_size
        if not design.X.full:
            products = SCATTER_COST * (products / 4 + design.width)
        borders = (50 + STREAM_COST * design.border.width) * count * count
        return products + factor_cost(count) + borders + ROWS_CALLS * design.call_cost

    def factor(self, ridge: Vector) -> None:
        design = self.design
        self.known, inverses, self.gram, new = _kept_products(
            self.known, self.gram, self.wanted, self.now, self.marks
        )
        _add_new_products(design.X, design.rows, self.known, new, self.gram)
        self.factored = cholesky(self.gram, inverses)
        self.solved, complement = _eliminated(design.border, self.known, self.factored)
        self.schur = cholesky(complement, ridge[design.width :])

    def solve(self, vector: Vector) -> Vector:
        design, width = self.design, self.design.width
        step = mixed(0.0, vector, 1.0, vector[:width])
        scores = design.times(self.known, step)
        offsets, coefs = _block_solve(
            self.factored, self.solved, self.schur, scores, vector[width:]
        )
        step = mixed(1.0, step, -1.0, design.combine(self.known, coefs))
        for k in range(len(offsets)):
            step[width + k] = offsets[k]
        return step


@linked
def _differences(
    old: Indices, was: Vector, new: Indices, now: Vector
) -> tuple[float, Indices, Vector]:
    """A scale, and the changes that make `now` from `was` times that."""
    changed, changes = np.empty(len(old) + len(new), np.intp), np.empty(len(old) + len(new))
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
    return scale, changed[:count], changes[:count]


@linked
def _rescale(matrix: Matrix, scale: float) -> None:
    for i in range(len(matrix) * (scale != 1)):
        for j in range(len(matrix)):
            matrix[i, j] *= scale


@linked_reordered
def _survey(
    X: Rows, rows: Indices, variables: Indices, curvature: Vector, marks: Vector, squares: Vector
) -> tuple[float, float]:
    """How many are not marked, and Σ curvature ‖x‖²."""
    new = size = 0.0
    for i in range(len(variables)):
        v, square = variables[i], 0.0
        if rows[v] >= 0 and not squares[v]:
            for k in range(np.uint64(X.starts[rows[v]]), np.uint64(X.starts[rows[v] + 1])):
                square += X.values[k] * X.values[k]
            squares[v] = square
        new, size = new + (1 - marks[v]), size + curvature[i] * squares[v]
    return new, size


@linked
def _kept_products(
    known: Indices, gram: Matrix, wanted: Indices, curvature: Vector, marks: Vector
) -> tuple[Indices, Vector, Matrix, int]:
    """The wanted variables with the new ones first, their 1/curvature, the old ones' products,
    and how many are new."""
    order, places = np.empty(len(wanted), np.intp), np.empty(len(wanted), np.intp)
    inverses, kept, new = np.empty(len(wanted)), np.zeros((len(wanted), len(wanted))), 0
    for i in range(len(wanted)):
        if not marks[wanted[i]]:
            order[new], new = wanted[i], new + 1
        marks[wanted[i]] = -curvature[i]
    count = new
    for place in range(len(known)):
        if marks[known[place]] > 0:
            marks[known[place]] = 0.0
        else:
            order[count], places[count], count = known[place], place, count + 1
    for i in range(count):
        inverses[i], marks[order[i]] = -1 / marks[order[i]], 1.0
        for j in range(np.uint64(i), np.uint64(count * (i >= new))):
            kept[i, j] = gram[np.uint64(places[i]), np.uint64(places[j])]
    return order, inverses, kept, new


@linked
def _add_new_products(X: Rows, rows: Indices, variables: Indices, new: int, gram: Matrix) -> None:
    which = np.empty(len(variables) * (new > 0), np.intp)
    copy = np.zeros((len(which) * X.full, X.width))
    for i in range(len(which)):
        which[i] = rows[variables[i]]
        for k in range(np.uint64(X.width * X.full * (which[i] >= 0))):
            copy[i, k] = X.values[X.starts[which[i]] + k]
    if X.full:
        add_row_products(copy, new, gram)
    else:
        add_sparse_row_products(X, which, new, gram)


@linked
def _eliminated(border: Rows, variables: Indices, factored: Matrix) -> tuple[Matrix, Matrix]:
    """BᵀA⁻¹ and BᵀA⁻¹B, for the border B and the factored A."""
    solved = np.zeros((border.width, len(variables)))
    complement = np.zeros((border.width, border.width))
    for i in range(len(variables)):
        for k in range(border.starts[variables[i]], border.starts[variables[i] + 1]):
            solved[border.columns[k], i] += border.values[k]
    for k in range(border.width):
        line = solve_factored(factored, solved[k])
        for i in range(len(variables)):
            solved[k, i] = line[i]
            add_row(border, variables[i], line[i], complement[k])
    return solved, complement


@linked
def _block_solve(
    factored: Matrix, solved: Matrix, schur: Matrix, scores: Vector, rest: Vector
) -> tuple[Vector, Vector]:
    """The border's unknowns, and the rows' coefficients."""
    reduced = np.empty(len(rest))
    for k in range(len(rest)):
        reduced[k] = rest[k] - inner(solved[k], scores)
    offsets, coefs = solve_factored(schur, reduced), solve_factored(factored, scores)
    for k in range(len(rest)):
        coefs = mixed(1.0, coefs, offsets[k], solved[k])
    return offsets, coefs
