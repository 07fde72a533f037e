"""Symmetric products and Cholesky factors, by SciPy's BLAS and LAPACK but without the GIL.

A symmetric matrix is its upper triangle, and its factor is the U with UᵀU equal to it. Both are in
C order, which Fortran reads as a lower triangle.
"""

from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address

from svmqp.arrays import EPSILON, TINY, Matrix, Vector
from svmqp.numerics.compiling import compiled

_LOWER, _PLAIN, _TRANSPOSED = (np.frombuffer(letter, np.uint8) for letter in (b"L", b"N", b"T"))


def _routine(library: str, name: str, arguments: int) -> Any:
    """Linked by name, as machine code that held an address could not be kept on disk."""
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    binding.add_symbol(f"svmqp_{name}", address)
    return types.ExternalFunction(f"svmqp_{name}", types.void(*[types.voidptr] * arguments))


_dsyrk, _dtrsv = _routine("blas", "dsyrk", 10), _routine("blas", "dtrsv", 8)
_dpotrf = _routine("lapack", "dpotrf", 5)


def cholesky(matrix: Matrix, diagonal: Vector) -> Matrix:
    """The factor of matrix + diag(diagonal), raised as far as rounding makes necessary."""
    factor = np.empty(matrix.shape)
    if len(matrix):
        _factor(matrix, diagonal, factor, np.array([len(matrix), 0], np.intc))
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
def _factor(matrix: Matrix, diagonal: Vector, factor: Matrix, integers: Any) -> None:
    size, failed, lift = integers.ctypes, integers[1:], 4 * EPSILON
    while True:
        for i in range(len(matrix)):
            given, line = matrix[i], factor[i]
            for j in range(len(matrix)):
                line[j] = given[j] if (j > i) & (lift < 1e3) else 0.0
            line[i] = (abs(given[i]) + diagonal[i]) * (1 + lift) + TINY
        _dpotrf(_LOWER.ctypes, size, factor.ctypes, size, failed.ctypes)
        if not failed[0] or lift > 1e3:
            return
        lift *= 100


@compiled
def _solve(factor: Matrix, vector: Vector, integers: Any) -> None:
    size, one, plain = integers.ctypes, integers[1:].ctypes, _PLAIN.ctypes
    _dtrsv(_LOWER.ctypes, plain, plain, size, factor.ctypes, size, vector.ctypes, one)
    _dtrsv(_LOWER.ctypes, _TRANSPOSED.ctypes, plain, size, factor.ctypes, size, vector.ctypes, one)


@compiled
def _add_products(A: Matrix, total: Matrix, shape: Any, scales: Vector) -> None:
    count, size, sign, one = shape.ctypes, shape[1:].ctypes, scales.ctypes, scales[1:].ctypes
    _dsyrk(_LOWER.ctypes, _PLAIN.ctypes, size, count, sign, A.ctypes, size, one, total.ctypes, size)
