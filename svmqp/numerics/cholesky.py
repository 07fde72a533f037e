"""Symmetric products and Cholesky factors, by SciPy's BLAS and LAPACK but without the GIL.

A symmetric matrix is its upper triangle, and its factor is the U with UᵀU equal to it. Both are in
C order, which Fortran reads as a lower triangle.
"""

import numpy as np

from svmqp.arrays import EPSILON, TINY, Matrix, Vector
from svmqp.numerics import lapack
from svmqp.numerics.linking import internal, linked

# BLAS's letters for the lower triangle, for no transpose or a diagonal as it is, and a transpose.
_L, _N, _T = (np.frombuffer(letter, np.uint8) for letter in (b"L", b"N", b"T"))
_dsyrk, _dtrsv = lapack.routine("dsyrk", 10, "blas"), lapack.routine("dtrsv", 8, "blas")
_dgemm = lapack.routine("dgemm", 13, "blas")
_SIGNS = np.array([1.0, -1.0])
# A triangle of products is made in strips of this many rows.
STRIP = 96


@linked
def cholesky(matrix: Matrix, diagonal: Vector) -> Matrix:
    """The factor of matrix + diag(diagonal), raised as far as rounding makes necessary."""
    size, lift = len(matrix), 4 * EPSILON
    factor, order = np.empty((size, size)), np.empty(size, np.intp)
    while size:
        for i in range(size):
            for j in range(size):
                factor[i, j] = matrix[i, j] if (j > i) & (lift < 1e3) else 0.0
            factor[i, i] = (abs(matrix[i, i]) + diagonal[i]) * (1 + lift) + TINY
        if lapack.cholesky(factor, size, 0.0, order) or lift > 1e3:
            break
        lift *= 100
    return factor


@linked
def solve_factored(factor: Matrix, vector: Vector) -> Vector:
    solution, whole = np.empty(len(vector)), np.empty(2, np.int32)
    for i in range(len(vector)):
        solution[i] = vector[i]
    whole[0], whole[1] = len(factor), 1
    size, lower, plain = whole.ctypes.data, _L.ctypes.data, _N.ctypes.data
    for turn in range(2 * (len(factor) > 0)):
        way = _T.ctypes.data if turn else plain
        _dtrsv(lower, way, plain, size, factor.ctypes.data, size, solution.ctypes.data, size + 4)
    return solution[: whole[0]]  # Reading it keeps it alive through the calls.


@internal
def add_products(A: Matrix, sign: float, total: Matrix) -> int:
    """total += sign AᵀA. Returns A's height, which keeps BLAS's arguments alive."""
    whole = np.empty(2, np.int32)
    whole[0], whole[1] = A.shape
    count, size, one = whole.ctypes.data, whole.ctypes.data + 4, _SIGNS.ctypes.data
    lower, plain, scale = _L.ctypes.data, _N.ctypes.data, one + 8 * (sign < 0)
    _dsyrk(lower, plain, size, count, scale, A.ctypes.data, size, one, total.ctypes.data, size)
    return int(whole[0])


@internal
def add_row_products(A: Matrix, count: int, total: Matrix) -> int:
    """total += AAᵀ, in the first `count` rows of its upper triangle. Returns as `add_products`."""
    whole = np.empty(4, np.int32)
    whole[0], whole[1] = A.shape
    height, one = whole.ctypes.data, _SIGNS.ctypes.data
    for at in range(0, count, STRIP):
        whole[2], whole[3] = len(A) - at, min(STRIP, count - at)
        rows, corner = A[at:].ctypes.data, total[at, at:].ctypes.data
        _dgemm(
            _T.ctypes.data, _N.ctypes.data, height + 8, height + 12, height + 4, one,
            rows, height + 4, rows, height + 4, one, corner, height,
        )  # fmt: skip
    return int(whole[0])
