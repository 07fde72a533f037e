"""Symmetric products and Cholesky factors, by SciPy's BLAS and LAPACK but without the GIL.

A symmetric matrix is its upper triangle, and its factor is the U with UᵀU equal to it. Both are in
C order, which Fortran reads as a lower triangle.
"""

from typing import Any

import numpy as np

from svmqp.arrays import EPSILON, TINY, Indices, Matrix, Vector
from svmqp.numerics import lapack
from svmqp.numerics.compiling import compiled

# BLAS's letters for the lower triangle, for no transpose or a diagonal as it is, and a transpose.
_L, _N, _T = (np.frombuffer(letter, np.uint8) for letter in (b"L", b"N", b"T"))
_dsyrk, _dtrsv = lapack.routine("dsyrk", 10, "blas"), lapack.routine("dtrsv", 8, "blas")


def cholesky(matrix: Matrix, diagonal: Vector) -> Matrix:
    """The factor of matrix + diag(diagonal), raised as far as rounding makes necessary."""
    factor = np.empty(matrix.shape)
    if len(matrix):
        _factor(matrix, diagonal, factor, np.empty(len(matrix), np.intp))
    return factor


def solve_factored(factor: Matrix, vector: Vector) -> Vector:
    solution = vector.copy()
    if len(factor):
        _solve(factor, solution, np.array([len(factor), 1], np.intc))
    return solution


def add_products(A: Matrix, sign: float, total: Matrix) -> None:
    """total += sign AᵀA"""
    _add_products(A, total, np.array(A.shape, np.intc), np.array([sign, 1.0]))


@compiled
def _factor(matrix: Matrix, diagonal: Vector, factor: Matrix, order: Indices) -> None:
    lift = 4 * EPSILON
    while True:
        for i in range(len(matrix)):
            given, line = matrix[i], factor[i]
            for j in range(len(matrix)):
                line[j] = given[j] if (j > i) & (lift < 1e3) else 0.0
            line[i] = (abs(given[i]) + diagonal[i]) * (1 + lift) + TINY
        if lapack.cholesky(factor, len(factor), 0.0, order) or lift > 1e3:
            return
        lift *= 100


@compiled
def _solve(factor: Matrix, vector: Vector, integers: Any) -> None:
    size, one, lower, plain = (
        integers.ctypes.data,
        integers[1:].ctypes.data,
        _L.ctypes.data,
        _N.ctypes.data,
    )
    _dtrsv(lower, plain, plain, size, factor.ctypes.data, size, vector.ctypes.data, one)
    _dtrsv(lower, _T.ctypes.data, plain, size, factor.ctypes.data, size, vector.ctypes.data, one)


@compiled
def _add_products(A: Matrix, total: Matrix, shape: Any, scales: Vector) -> None:
    count, size, lower, plain = (
        shape.ctypes.data,
        shape[1:].ctypes.data,
        _L.ctypes.data,
        _N.ctypes.data,
    )
    sign, one = scales.ctypes.data, scales[1:].ctypes.data
    _dsyrk(lower, plain, size, count, sign, A.ctypes.data, size, one, total.ctypes.data, size)
