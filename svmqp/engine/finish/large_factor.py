"""Cholesky's method by blocks, with its updates on every thread and at the kernel sweep's speed."""

from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from svmqp.arrays import Matrix
from svmqp.kernels.features import DOT_PRODUCT
from svmqp.kernels.formula_tiles import STRIP, FormulaTiles
from svmqp.numerics.lanes import aligned
from svmqp.numerics.threads import spread

# So many rows of the factor are made at a time.
BLOCK = 256
# Past this share of rows that depend on earlier ones, only complete pivoting can be trusted.
MOST_LEFT_OUT = 0.02


def factor_in_place(A: Matrix, least_pivot: float) -> list[int] | None:
    """RᵀR, in A's upper triangle. Returns the rows that were left out, or None if they are many.

    A row with a smaller pivot is left out, and it and its column become the identity's.
    """
    left_out: list[int] = []
    for at in range(0, len(A), BLOCK):
        own, rest = slice(at, at + BLOCK), slice(at + BLOCK, None)
        while True:
            R, failed = lapack.dpotrf(A[own, own])
            pivots = R.diagonal()[: failed - 1 if failed else None] ** 2
            if not failed and pivots.min() >= least_pivot:
                break
            row = at + int(np.argmin(np.append(pivots >= least_pivot, False)))
            A[row, row:], A[:row, row], A[row, row] = 0.0, 0.0, 1.0
            left_out.append(row)
            if len(left_out) > MOST_LEFT_OUT * len(A):
                return None
        A[own, own] = R
        if count := len(A[rest]):
            columns = blas.dtrsm(1.0, R, A[own, rest].T, side=1)
            A[own, rest] = columns.T
            tiles, strips = (
                FormulaTiles(DOT_PRODUCT, np.ascontiguousarray(columns)),
                -(-count // STRIP),
            )
            spread(
                partial(_subtract, tiles, A[rest, rest]),
                strips,
                count**2 * BLOCK / 2,
                shares=strips,
            )
    return left_out


@np.errstate(all="ignore")  # Below the diagonal, A holds whatever its memory held.
def _subtract(tiles: FormulaTiles, A: Matrix, strips: slice) -> None:
    """Each strip of columns is updated down to the diagonal, the longest first."""
    every = np.arange(len(A))
    for at in range(0, len(A), STRIP)[::-1][strips]:
        rows, columns = every[: at + STRIP], every[at : at + STRIP]
        products = aligned(len(rows), STRIP, np.float64)
        tiles.fill(products, rows, columns)
        A[: at + STRIP, at : at + STRIP] -= products[:, : len(columns)]
