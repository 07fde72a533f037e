"""Least squares in whole numbers, nearly: lattice reduction (Lenstra, Lenstra and Lovász, 1982) on
a triangular factor, and then the nearest plane (Babai, 1986)."""

import math

import numpy as np

from svmqp.arrays import Matrix, Vector
from svmqp.numerics.compiling import compiled

# Two neighbours are swapped if that shortens the first to this share of its length.
SHORTENING = 0.97
MOST_SWAPS = 200_000


def nearest_combination(basis: Matrix, target: Vector, enough: float) -> Vector:
    """Whole numbers z that bring basis @ z near the target. The columns must be independent.

    No work goes into a direction in which the lattice is already finer than `enough`.
    """
    order, count = np.argsort(np.linalg.norm(basis, axis=0)), basis.shape[1]
    R = np.linalg.qr(np.column_stack([basis[:, order], -target]), mode="r")[:count]
    # Each vector carries the combination that makes it. The last is the miss.
    vectors = np.hstack([R.T, np.eye(count + 1, count)])
    _reduce(vectors, enough)
    return np.asarray(vectors[count, count:][np.argsort(order)])


@compiled
def _reduce(vectors: Matrix, enough: float) -> None:
    count, k, swaps = len(vectors) - 1, 1, 0
    while k <= count:
        for j in range(k - 1, -1, -1):
            multiple = np.rint(vectors[k, j] / vectors[j, j])
            if multiple != 0:
                for i in range(2 * count):
                    vectors[k, i] -= multiple * vectors[j, i]
        if k == count or swaps == MOST_SWAPS:
            k += 1
            continue
        length = math.sqrt(vectors[k, k - 1] ** 2 + vectors[k, k] ** 2)
        before = abs(vectors[k - 1, k - 1])
        if not (length < SHORTENING * before and before > enough):
            k += 1
            continue
        # After the swap, a rotation makes the factor triangular again.
        cosine, sine = vectors[k, k - 1] / length, vectors[k, k] / length
        for i in range(2 * count):
            vectors[k - 1, i], vectors[k, i] = vectors[k, i], vectors[k - 1, i]
        for j in range(k - 1, count + 1):
            first, second = vectors[j, k - 1], vectors[j, k]
            vectors[j, k - 1] = cosine * first + sine * second
            vectors[j, k] = cosine * second - sine * first
        vectors[k - 1, k], k, swaps = 0.0, max(k - 1, 1), swaps + 1
