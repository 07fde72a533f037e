"""A Cholesky factor R that changes a column at a time, and the sums of rows that go with it."""

import math

from svmqp.arrays import Indices, Matrix, Vector
from svmqp.numerics.compiling import compiled, reordered
from svmqp.numerics.vectors import inner


@compiled
def drop_column(R: Matrix, size: int, place: int) -> None:
    """From the corner of this size. Givens rotations restore the triangle."""
    for i in range(size):
        line = R[i, max(place, i - 1) : size]
        for k in range(len(line) - 1):
            line[k] = line[k + 1]
    for i in range(place, size - 1):
        upper, lower = R[i, i : size - 1], R[i + 1, i : size - 1]
        length = math.hypot(upper[0], lower[0])
        cos, sin = upper[0] / length, lower[0] / length
        for k in range(len(upper)):
            upper[k], lower[k] = cos * upper[k] + sin * lower[k], cos * lower[k] - sin * upper[k]


@compiled
def solve_transposed(R: Matrix, x: Vector) -> None:
    """x ← R⁻ᵀx"""
    for k in range(len(x)):
        x[k] /= R[k, k]
        add(-x[k], R[k, k + 1 : len(x)], x[k + 1 :])


@compiled
def solve_upper(R: Matrix, x: Vector) -> None:
    """x ← R⁻¹x"""
    for k in range(len(x) - 1, -1, -1):
        x[k] = (x[k] - inner(R[k, k + 1 : len(x)], x[k + 1 :])) / R[k, k]


@reordered
def add(factor: float, x: Vector, total: Vector) -> None:
    for k in range(len(x)):
        total[k] += factor * x[k]


@reordered
def add_rows(matrix: Matrix, rows: Indices, factors: Vector, total: Vector) -> None:
    """Four at a time, which reads and writes the total a quarter as often."""
    for at in range(3, len(rows), 4):
        a, b = matrix[rows[at]], matrix[rows[at - 1]]
        c, d = matrix[rows[at - 2]], matrix[rows[at - 3]]
        p, q, r, s = factors[at], factors[at - 1], factors[at - 2], factors[at - 3]
        for k in range(len(total)):
            total[k] += p * a[k] + q * b[k] + r * c[k] + s * d[k]
    for at in range(len(rows) // 4 * 4, len(rows)):
        add(factors[at], matrix[rows[at]], total)
