"""Mercer's condition: whether a Gram matrix is positive semidefinite, up to its own rounding."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, eigh, lapack

from svmqp.arrays import EPSILON, TINY, Indices, Matrix, Vector
from svmqp.errors import InputError, NotConvexError
from svmqp.kernels.tiles import StoredTiles, Tiles, tiles_of

# Up to this size, factoring the whole matrix costs about as much as solving the SVM.
MOST_FACTORED_ROWS = 1500
# Beyond it, the test looks at a principal submatrix and a Krylov subspace of these sizes.
SAMPLED_ROWS = 600
LANCZOS_STEPS = 8
# Entries that are each this many roundings off move an eigenvalue by at most as many of ‖K‖_F.
# Rounding to float32 happens once; a float64 matrix carries the arithmetic that made it.
ENTRY_ROUNDINGS = {"float64": 32, "float32": 2}
# Two rows that break the condition by this share of their own size are past any rounding.
PLAIN_FAILURE = 1e-5


@dataclass(frozen=True)
class MercerReport:
    """True if the condition holds. Where it does not, `witness` is a unit c with cᵀKc < 0."""

    holds: bool
    smallest_eigenvalue: float
    witness: Vector | None = field(repr=False)

    def __bool__(self) -> bool:
        return self.holds


class Convexity(NamedTuple):
    """How PSD was decided. It is K + diag(relative × Kᵢᵢ + absolute) that is known to be PSD."""

    decision: str = "PSD by construction"
    relative: float = 0.0
    absolute: float = 0.0


def spectrum_report(K: Matrix, rounding: float) -> MercerReport:
    allowance = _allowance(K, rounding)
    _check_symmetry(K, K.T, np.arange(len(K)), np.arange(len(K)), allowance)
    values, vectors = eigh(K, subset_by_index=(0, 0), check_finite=False)
    holds = bool(values[0] >= -allowance)
    return MercerReport(holds, float(values[0]), None if holds else vectors[:, 0])


def decide_convexity(tiles: Tiles, rows: Indices, rounding: float, zero_sum: bool) -> Convexity:
    """How K[rows, rows] was found to be PSD, or `NotConvexError`.

    Where Σβ is fixed at zero, only the directions that keep it so need to curve upwards.
    """
    sample = rows
    if len(rows) > MOST_FACTORED_ROWS:
        sample = np.sort(np.random.default_rng(0).choice(rows, SAMPLED_ROWS, replace=False))
    K, growth = tiles.block(sample, sample), len(rows) / len(sample)
    allowance, is_stored = _allowance(K, rounding), isinstance(tiles, StoredTiles)
    _check_symmetry(K, K.T, sample, sample, allowance)
    relative, absolute, where = _relative_lift(K, rounding), 0.0, ""
    if relative is None:
        relative, absolute = 0.0, _shortfall(K, zero_sum)
        if absolute > allowance:
            raise not_convex(-absolute, sample is not rows, _size(K))
        where = " on Σβ = 0" if zero_sum and not _has_factor(K, allowance) else ""
    if sample is not rows or absolute:
        _check_pairs(tiles, rows if is_stored else sample, allowance, zero_sum)

    decision = f"PSD to {_precision(rounding)} rounding{where}"
    if sample is rows:
        return Convexity(f"{decision}, by factoring the whole matrix", relative, absolute)
    decision += f" on {len(sample)} sampled rows"
    if is_stored:  # Computing the values again for each product would cost more than the solve.
        if (smallest := _smallest_ritz_value(tiles, rows, zero_sum)) < -allowance * growth:
            raise not_convex(smallest, True)
        decision += f", every pair of rows and {LANCZOS_STEPS} Lanczos directions"
    decision += "; assumed for the rest of the matrix"
    return Convexity(decision, relative * growth, absolute * growth)


def not_convex(eigenvalue: float, bound: bool, norm: float = 0.0) -> NotConvexError:
    hint = " So small a value suggests that K was rounded: give all its digits, or as float32."
    return NotConvexError(
        f"The kernel matrix has an eigenvalue of {eigenvalue:.6g}{' or less' if bound else ''}, so "
        "Mercer's condition fails and the problem is not convex. Use Clipped(kernel), which drops "
        "the negative part of the spectrum, or another kernel."
        + (hint if -eigenvalue < 1e-6 * norm else "")
    )


def _precision(rounding: float) -> str:
    return "float32" if rounding > EPSILON else "float64"


def _size(K: Matrix) -> float:
    """‖K‖_F, by BLAS, which scales the entries so that their squares do not overflow."""
    return float(blas.dnrm2(K.ravel()))


def _allowance(K: Matrix, rounding: float) -> float:
    return ENTRY_ROUNDINGS[_precision(rounding)] * rounding * _size(K)


def _relative_lift(K: Matrix, rounding: float) -> float | None:
    """About the least share of its diagonal that makes K PSD, if rounding explains that much."""
    lifts = {unit * len(K) ** power for unit in (EPSILON, rounding) for power in (0.5, 1)}
    for lift in (0.0, *sorted(lifts)):
        if _has_factor(K, lift * K.diagonal() + (K.diagonal() == 0) * TINY):
            return lift
    return None


def _shortfall(K: Matrix, zero_sum: bool) -> float:
    if zero_sum:
        K = K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()
    return max(-float(eigh(K, eigvals_only=True, subset_by_index=(0, 0))[0]), TINY)


def _has_factor(K: Matrix, lift: Vector | float) -> bool:
    lifted = K.copy()
    lifted.flat[:: len(K) + 1] += lift
    return bool(lapack.dpotrf(lifted.T, overwrite_a=True, clean=False)[1] == 0)


def _check_pairs(tiles: Tiles, rows: Indices, allowance: float, zero_sum: bool) -> None:
    """Symmetry, and that no two rows are a negative distance apart, in one read of the matrix."""
    parts = [rows[part] for part in tiles_of(len(rows))]
    diagonals = [tiles.block(part, part).diagonal() for part in parts]
    for i, (left, own) in enumerate(zip(parts, diagonals, strict=True)):
        for right, other in zip(parts[i:], diagonals[i:], strict=True):
            block = tiles.block(left, right)
            _check_symmetry(block, tiles.block(right, left).T, left, right, allowance)
            # The Rayleigh quotient at (1, −1)/√2, or at (1, 1)/√2 if that is allowed and lower.
            quotients = (own[:, None] + other) / 2 - (block if zero_sum else np.abs(block))
            if (quotients < -PLAIN_FAILURE * np.abs(block)).any():
                raise not_convex(float(quotients.min()), True)


def _check_symmetry(
    block: Matrix, mirrored: Matrix, rows: Indices, columns: Indices, allowance: float
) -> None:
    skew = np.abs(block - mirrored)
    if skew.max() > allowance:
        at = np.unravel_index(skew.argmax(), skew.shape)
        i, j = rows[at[0]], columns[at[1]]
        raise InputError(
            f"The kernel matrix is not symmetric: K[{i}, {j}] is {block[at]:.17g} but "
            f"K[{j}, {i}] is {mirrored[at]:.17g}. Use (K + K.T) / 2 if that is meant."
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
