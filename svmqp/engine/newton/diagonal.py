"""The cheapest preconditioner: a diagonal, once eliminating the first offset has centred X."""

import numpy as np

from svmqp.arrays import EPSILON, TINY, Indices, Matrix, Vector
from svmqp.engine.newton.design import Design
from svmqp.numerics.linking import linked, linked_reordered
from svmqp.numerics.portable import portable
from svmqp.numerics.rows import Rows
from svmqp.numerics.vectors import filled

# To scale every column would scatter the many eigenvalues that are 1 (Hsia, Chiang and Lin, 2018).
# So one is scaled for every so many rows, the heaviest first, and none that is lighter than this.
ROWS_PER_SCALED, LEAST_SCALED = 4, 5.0
# Weights are ranked by their floats' bits but for the last so many: to a quarter of a power of two.
UNRANKED_BITS, RANKS = 50, 400


@portable
def centred_diagonal(
    design: Design, chosen: Rows, variables: Indices, curvature: Vector, ridge: Vector
) -> Matrix:
    """Two rows: the columns' means, and the diagonal's inverse."""
    squares, sums = design.squares(variables, curvature), np.zeros(design.size)
    if design.width < design.size:
        sums[design.width] = 1.0
        sums = design.product(chosen, variables, curvature, sums, np.empty(len(variables)))
    return _table(squares, sums, ridge, design.width, len(variables) / ROWS_PER_SCALED)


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
def _table(squares: Vector, sums: Vector, ridge: Vector, offset: int, scaled: float) -> Matrix:
    table = np.empty((2, len(squares)))
    pivot = (squares[offset] + ridge[offset] if offset < len(squares) else 0.0) + TINY
    for k in range(len(squares)):
        table[0, k] = mean = sums[k] / pivot * (k != offset)
        squares[k] = max(squares[k] - pivot * mean * mean, EPSILON * squares[k])
    least = cutoff(squares, LEAST_SCALED, scaled)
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
