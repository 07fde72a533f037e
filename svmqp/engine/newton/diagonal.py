"""The cheapest preconditioner: a diagonal, once eliminating the first offset has centred X."""

import math

import numpy as np

from svmqp.arrays import EPSILON, TINY, Indices, Matrix, Vector
from svmqp.engine.newton.design import Design
from svmqp.numerics.linking import linked, linked_reordered
from svmqp.numerics.portable import portable

# To scale every column would scatter the many eigenvalues that are 1 (Hsia, Chiang and Lin, 2018).
# So one is scaled for every so many rows, the heaviest first, and none that is lighter than this.
ROWS_PER_SCALED, LEAST_SCALED = 4, 5.0
# Columns are ranked only by their weights' powers of two, of which so many lie above the least.
RANKS = 100


@portable
def centred_diagonal(
    design: Design, variables: Indices, curvature: Vector, ridge: Vector
) -> Matrix:
    """Two rows: the columns' means, and the diagonal's inverse."""
    squares, sums = design.squares(variables, curvature), np.zeros(design.size)
    if design.width < design.size:
        sums[design.width] = 1.0
        sums = design.product(variables, curvature, sums, np.empty(len(variables)))
    return _table(squares, sums, ridge, design.width, len(variables) / ROWS_PER_SCALED)


@linked
def _table(squares: Vector, sums: Vector, ridge: Vector, offset: int, scaled: float) -> Matrix:
    table, counts = np.zeros((2, len(squares))), np.zeros(RANKS)
    pivot = (squares[offset] + ridge[offset] if offset < len(squares) else 0.0) + TINY
    for k in range(len(squares)):
        table[0, k] = mean = sums[k] / pivot * (k != offset)
        squares[k] = max(squares[k] - pivot * mean * mean, EPSILON * squares[k])
        if squares[k] > LEAST_SCALED:
            counts[int(min(math.log2(squares[k] / LEAST_SCALED), RANKS - 1))] += 1
    rank = RANKS
    while rank and scaled >= 0:
        rank -= 1
        scaled -= counts[rank]
    least = LEAST_SCALED * 2.0 ** (rank + 0.5 * (scaled < 0))
    for k in range(len(squares)):
        table[1, k] = 1 / (squares[k] / least + ridge[k] + TINY)
    return table


@linked_reordered
def solve_diagonal(table: Matrix, offset: int, vector: Vector) -> Vector:
    step, total = np.empty(len(vector)), 0.0
    level = vector[offset] if offset < len(vector) else 0.0
    for k in range(len(vector)):
        step[k] = (vector[k] - level * table[0, k]) * table[1, k]
        total += table[0, k] * step[k]
    if offset < len(vector):
        step[offset] -= total
    return step
