"""Floats that meet linear conditions more closely than each one's own rounding would allow.

The floats near a point form a lattice. Its closest vector is found, nearly, by reduction of a
triangular factor (Lenstra, Lenstra and Lovász, 1982), and then the nearest plane (Babai, 1986).
"""

import math
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from svmqp.arrays import TINY, Matrix, Vector
from svmqp.numerics.compiling import compiled

# Reducing a lattice of this many dimensions may use all of that many multiply-adds.
FEW_UNKNOWNS, MOST_WORK = 200, 1e9
# One of this many takes a second or so, and is hardly reduced. It can still close a gap this small.
MOST_UNKNOWNS, NEAR_GAP = 1500, 1e-6
# A move changes a condition by at most this many of its widths, so float64 can predict the change.
LARGEST_EFFECT = 1e13
# A step that changes the conditions by this share of their widths is as good as continuous.
FINE = 0.05
# Two neighbours are swapped if that shortens the first to this share of its length.
SHORTENING = 0.97


def most_unknowns(gap: float) -> int:
    """How many floats are worth choosing together, to close this relative gap."""
    return MOST_UNKNOWNS if gap <= NEAR_GAP else FEW_UNKNOWNS


@np.errstate(all="ignore")
def nearest_floats(
    x: Vector,
    slopes: Matrix,
    values: Vector,
    widths: Vector,
    reach: Vector,
    grid: Vector | float = 0.0,
) -> Vector | None:
    """x + d, with each of values + slopes @ d about within its width of 0, and d within its reach.

    Each d is a multiple of its `grid`, if that is given. None if a number overflows.
    """
    slopes, values = slopes / widths[:, None], values / widths
    effects = np.linalg.norm(slopes, axis=0) + TINY**0.5
    reach = np.minimum(reach, LARGEST_EFFECT / effects)
    fine = np.exp2(np.floor(np.log2(FINE * np.minimum(1 / effects, reach))))
    steps = np.maximum(np.maximum(np.spacing(np.abs(x)), grid), fine)
    basis = np.vstack([slopes * steps, np.diag(steps / reach)])
    if not (np.isfinite(basis).all() and np.isfinite(values).all()):
        return None
    moved = x + steps * nearest_combination(basis, np.append(-values, 0 * x))
    return moved if np.isfinite(moved).all() else None


def nearest_combination(basis: Matrix, target: Vector) -> Vector:
    """Whole numbers z that bring basis @ z near the target. The columns must be independent."""
    lengths = np.linalg.norm(basis, axis=0)
    order, fine = np.argsort(lengths), int(np.count_nonzero(lengths <= 2 * FINE))
    factor: Any = np.linalg.qr(np.column_stack([basis[:, order], -target]), mode="r")
    R = factor[: len(order)]
    # Each vector carries the combination that makes it. The last is the miss.
    coarse = len(order) - fine
    vectors = np.hstack([R[fine:, fine:].T, np.eye(coarse + 1, coarse)]).copy()
    _reduce(vectors)
    z = vectors[coarse, coarse:]
    rest = solve_triangular(R[:fine, :fine], -R[:fine, fine:] @ np.append(z, 1), check_finite=False)
    return np.append(np.rint(rest), z)[np.argsort(order)]


@compiled
def _reduce(vectors: Matrix) -> None:
    """No work goes into a direction in which the lattice is fine already."""
    count, k, work = len(vectors) - 1, 1, 0
    while k <= count:
        for j in range(k - 1, -1, -1):
            multiple = np.rint(vectors[k, j] / vectors[j, j])
            if multiple != 0:
                work += 2 * count
                for i in range(2 * count):
                    vectors[k, i] -= multiple * vectors[j, i]
        length = math.sqrt(vectors[k, k - 1] ** 2 + vectors[k, k] ** 2)
        before = abs(vectors[k - 1, k - 1])
        if not (k < count and work < MOST_WORK and length < SHORTENING * before and before > FINE):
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
        vectors[k - 1, k], k, work = 0.0, max(k - 1, 1), work + 16 * count
