"""Mercer's condition: whether a Gram matrix is positive semidefinite, up to its own rounding."""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import eigh, lapack

from svmqp.arrays import Indices, Matrix, Vector
from svmqp.errors import InputError, NotConvexError
from svmqp.kernels.tiles import Tiles

# Up to this size, factoring the whole matrix costs about as much as solving the SVM.
MOST_FACTORED_ROWS = 1500
# Beyond it, the test looks at a principal submatrix and a Krylov subspace of these sizes.
SAMPLED_ROWS = 600
LANCZOS_STEPS = 8
# Entries that are each this many roundings off move an eigenvalue by at most as many of ‖K‖_F.
ENTRY_ROUNDINGS = 32


@dataclass(frozen=True)
class MercerReport:
    """True if the condition holds. Where it does not, `witness` is a unit c with cᵀKc < 0."""

    holds: bool
    smallest_eigenvalue: float
    witness: Vector | None = field(repr=False)

    def __bool__(self) -> bool:
        return self.holds


def spectrum_report(K: Matrix, rounding: float) -> MercerReport:
    _check_symmetry(K, np.arange(len(K)), rounding)
    values, vectors = eigh(K, subset_by_index=(0, 0), check_finite=False)
    holds = bool(values[0] >= -_allowance(K, rounding))
    return MercerReport(holds, float(values[0]), None if holds else vectors[:, 0])


def decide_convexity(tiles: Tiles, rows: Indices, rounding: float, zero_sum: bool) -> str:
    """How K[rows, rows] was found to be PSD, or `NotConvexError`.

    Where Σβ is fixed at zero, only the directions that keep it so need to curve upwards.
    """
    precision = "float32" if rounding > 1e-10 else "float64"
    sample = rows
    if len(rows) > MOST_FACTORED_ROWS:
        sample = np.sort(np.random.default_rng(0).choice(rows, SAMPLED_ROWS, replace=False))
    K = tiles.block(sample, sample)
    _check_symmetry(K, sample, rounding)
    allowance, where = _allowance(K, rounding), ""
    if not _has_factor(K, allowance):
        if zero_sum:
            K = K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()
            where = " on Σβ = 0"
        if (smallest := eigh(K, eigvals_only=True, subset_by_index=(0, 0))[0]) < -allowance:
            raise not_convex(smallest, bound=sample is not rows)
    if sample is rows:
        return f"PSD to {precision} rounding{where}, by factoring the whole matrix"
    smallest = _smallest_ritz_value(tiles, rows, zero_sum)
    if smallest < -allowance * len(rows) / len(sample):
        raise not_convex(smallest, bound=True)
    return (
        f"PSD to {precision} rounding{where} on {len(sample)} sampled rows and along "
        f"{LANCZOS_STEPS} Lanczos directions; assumed for the rest of the matrix"
    )


def not_convex(eigenvalue: float, bound: bool) -> NotConvexError:
    return NotConvexError(
        f"The kernel matrix has an eigenvalue of {eigenvalue:.6g}{' or less' if bound else ''}, so "
        "Mercer's condition fails and the problem is not convex. Use Clipped(kernel), which drops "
        "the negative part of the spectrum, or another kernel."
    )


def _allowance(K: Matrix, rounding: float) -> float:
    # Rounding to float32 happens once; a float64 matrix carries the arithmetic that made it.
    roundings = 2 if rounding > 1e-10 else ENTRY_ROUNDINGS
    return roundings * rounding * float(np.linalg.norm(K))


def _has_factor(K: Matrix, allowance: float) -> bool:
    lifted = K.copy()
    lifted.flat[:: len(K) + 1] += allowance
    return bool(lapack.dpotrf(lifted.T, overwrite_a=True, clean=False)[1] == 0)


def _check_symmetry(K: Matrix, rows: Indices, rounding: float) -> None:
    skew = np.abs(K - K.T)
    if skew.max() > _allowance(K, rounding):
        i, j = np.unravel_index(skew.argmax(), K.shape)
        raise InputError(
            f"The kernel matrix is not symmetric: K[{rows[i]}, {rows[j]}] is {K[i, j]:.17g} but "
            f"K[{rows[j]}, {rows[i]}] is {K[j, i]:.17g}. Use (K + K.T) / 2 if that is meant."
        )


def _smallest_ritz_value(tiles: Tiles, rows: Indices, zero_sum: bool) -> float:
    """An upper bound on the smallest eigenvalue, from a few products with K."""
    basis = np.full((int(zero_sum), len(rows)), len(rows) ** -0.5)
    vector, images = np.random.default_rng(0).standard_normal(len(rows)), []
    for _ in range(LANCZOS_STEPS):
        for _ in range(2):
            vector = vector - basis.T @ (basis @ vector)
            vector /= np.linalg.norm(vector) or 1.0
        basis = np.vstack([basis, vector])
        images.append(vector := tiles.product(rows, rows, vector))
    return float(np.linalg.eigvalsh(basis[int(zero_sum) :] @ np.array(images).T)[0])
