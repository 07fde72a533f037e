"""The cheapest preconditioner: a diagonal, once eliminating the first offset has centred X.

The one-hot columns of a category sum to the offset's column. Along that direction only the ridge
bends the Hessian, far less than a diagonal supposes, so each such direction is solved for as well
(Nicolaides, 1987).
"""

from __future__ import annotations

import numpy as np

from svmqp.arrays import EPSILON, TINY, Indices, Matrix, Vector
from svmqp.engine.newton.design import Design
from svmqp.numerics.linking import linked, linked_reordered
from svmqp.numerics.portable import portable_class
from svmqp.numerics.rows import GOLDEN_RATIO
from svmqp.numerics.vectors import filled

# To scale every column would scatter the many eigenvalues that are 1 (Hsia, Chiang and Lin, 2018).
# So one is scaled for every so many rows, the heaviest first, and none that is lighter than this.
ROWS_PER_SCALED, LEAST_SCALED = 4, 5.0
# Weights are ranked by their floats' bits but for the last so many: to a quarter of a power of two.
UNRANKED_BITS, RANKS = 50, 400
# The curvatures are jittered by this share, so that two sums of them agree to the second share only
# if they are over the same rows.
JITTER, SAME_SUM = 0.01, 1e-11
#: The rows of the table of unknowns: the columns' means, the diagonal's inverse, and for a column
#: whose non-zeros are all alike, their inverse.
MEAN, INVERSE, INDICATOR = range(3)


@portable_class
class Diagonal:
    offset: int
    table: Matrix
    #: Each category's first column and its end, and the ridge's curvature along its direction.
    ends: Indices
    curvatures: Vector
    #: What the offset's own curvature adds to that; and a usual eigenvalue, once preconditioned.
    shared: float
    usual: float

    def __init__(self, design: Design) -> None:
        self.offset = design.width

    def factor(self, design: Design, variables: Indices, curvature: Vector, ridge: Vector) -> None:
        curvature, total = _jittered(design.rows, variables, curvature)
        moments = design.moments(variables, curvature)
        squares, sums, pivot = moments[0], moments[1], TINY
        if self.offset < design.size:
            pivot += squares[self.offset] + ridge[self.offset]
        # With far fewer rows than columns, only the ridge bends most directions anyway.
        searched = self.offset * (2 * len(variables) > self.offset)
        self.ends, self.curvatures = _categories(squares, sums, ridge, searched, total)
        scaled, self.shared = len(variables) / ROWS_PER_SCALED, max(pivot - total, 0.0)
        self.table, self.usual = _table(squares, sums, ridge, self.offset, pivot, scaled)

    def solve(self, vector: Vector) -> Vector:
        return _solve(
            self.table, self.offset, self.ends, self.curvatures, self.shared, self.usual, vector
        )


@linked
def cutoff(weights: Vector, least: float, most: float) -> float:
    """About the lowest level, from `least` up, that no more than `most` of the weights pass."""
    counts, level = np.zeros(RANKS, np.intp), filled(1, least)
    bits, level_bits = weights.view(np.int64), level.view(np.int64)
    for k in range(len(weights)):
        if weights[k] > least:
            counts[min((bits[k] - level_bits[0]) >> UNRANKED_BITS, RANKS - 1)] += 1
    rank = RANKS
    while rank and counts[rank - 1] <= most:
        rank, most = rank - 1, most - counts[rank - 1]
    level_bits[0] += rank << UNRANKED_BITS
    return float(level[0])


@linked
def _jittered(rows: Indices, variables: Indices, curvature: Vector) -> tuple[Vector, float]:
    """With their sum over the variables that have features."""
    out, total = np.empty(len(variables)), 0.0
    for i in range(len(variables)):
        phase = i * GOLDEN_RATIO - int(i * GOLDEN_RATIO)
        out[i] = curvature[i] * (1 + JITTER * phase * phase)
        total += out[i] * (rows[np.uint64(variables[i])] >= 0)
    return out, total


@linked
def _categories(
    squares: Vector, sums: Vector, ridge: Vector, width: int, total: float
) -> tuple[Indices, Vector]:
    """The runs of columns that share out the rows' `total` curvature exactly.

    For a column whose non-zeros are all alike, sum²/squares is the curvature of its rows.
    """
    ends, curvatures = np.empty(2 * width, np.intp), np.empty(width)
    count, first, held = 0, 0, 0.0
    for last in range(width):
        held += sums[last] * (sums[last] / (squares[last] + TINY))
        while held > (1 + SAME_SUM) * total and first <= last:
            held, first = held - sums[first] * (sums[first] / (squares[first] + TINY)), first + 1
        if held > (1 - SAME_SUM) * total:
            ends[2 * count], ends[2 * count + 1], curvatures[count] = first, last + 1, TINY
            for k in range(first, last + 1):
                curvatures[count] += ridge[k] * (sums[k] / (squares[k] + TINY)) ** 2
            count, first, held = count + 1, last + 1, 0.0
    return ends[: 2 * count], curvatures[:count]


@linked
def _table(
    squares: Vector, sums: Vector, ridge: Vector, offset: int, pivot: float, scaled: float
) -> tuple[Matrix, float]:
    table = np.empty((3, len(squares)))
    for k in range(len(squares)):
        table[MEAN, k] = mean = sums[k] / pivot * (k != offset)
        table[INDICATOR, k] = -sums[k] / (squares[k] + TINY)
        squares[k] = max(squares[k] - pivot * mean * mean, EPSILON * squares[k])
    least = cutoff(squares, LEAST_SCALED, scaled)
    for k in range(len(squares)):
        table[INVERSE, k] = 1 / (squares[k] / least + ridge[k] + TINY)
    return table, least


@linked_reordered
def _solve(
    table: Matrix,
    offset: int,
    ends: Indices,
    curvatures: Vector,
    shared: float,
    usual: float,
    vector: Vector,
) -> Vector:
    step, total = np.empty(len(vector)), 0.0
    level = vector[offset] if offset < len(vector) else 0.0
    for k in range(len(vector)):
        step[k] = (vector[k] - level * table[MEAN, k]) * table[INVERSE, k]
        total += table[MEAN, k] * step[k]
    # On the categories' directions the Hessian is diag(curvatures) + shared 11ᵀ.
    slopes, moved, softness = np.empty(len(curvatures)), 0.0, 1 / (shared + TINY)
    for at in range(len(curvatures)):
        slope = level
        for k in range(np.uint64(ends[2 * at]), np.uint64(ends[2 * at + 1])):
            slope += table[INDICATOR, k] * vector[k]
        slopes[at], moved = slope, moved + slope / curvatures[at]
        softness += 1 / curvatures[at]
    for at in range(len(curvatures)):
        length = usual * (slopes[at] - moved / softness) / curvatures[at]
        for k in range(np.uint64(ends[2 * at]), np.uint64(ends[2 * at + 1])):
            step[k] += length * table[INDICATOR, k]
        total -= length
    if offset < len(vector):
        step[offset] -= total
    return step
