"""Approximate inverses of the Hessian on some variables, for conjugate gradients.

The better one takes K for LLᵀ plus a diagonal, where L is a partial Cholesky factor (Fine and
Scheinberg, 2001), and inverts that by Woodbury's identity.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve, lapack

from svmqp.arrays import TINY, Indices, Vector
from svmqp.engine.working import WorkingQP

Solve = Callable[[Vector], tuple[Vector, Vector]]

# No diagonal entry is taken for less than this share of their mean.
FLOOR = 1e-6
# L has a column for each of so many variables without a ridge, which are the worst conditioned.
MOST_UNRIDGED = 1500
# It has one for this share of the others, up to that many; and this many values in all.
SAMPLED, MOST_SAMPLED, MOST_VALUES = 0.06, 1000, 60_000_000
# A column adds nothing once its pivot is this share of the diagonal.
LEAST_PIVOT = 1e-9
STRIP = 1024


def preconditioner(problem: WorkingQP, free: Indices) -> Callable[[Indices], Solve]:
    """Beside a ridge only K's largest eigenvalues matter. Without one, L is not worth its cost."""
    if is_mostly_ridged(problem, free):
        return PartialCholesky(problem, free).solve_on
    return partial(diagonal_solve, problem)


def is_mostly_ridged(problem: WorkingQP, variables: Indices) -> bool:
    ridged = np.count_nonzero(problem.qp.ridge[variables] * problem.lengths[variables])
    is_kernel = problem.qp.gram.feature_tiles is None
    return bool(2 * ridged > len(variables) and is_kernel and not problem.has_many_groups)


def diagonal_solve(problem: WorkingQP, moving: Indices) -> Solve:
    """A function that takes a residual to itself less the sums' multipliers, and to its step."""
    group, diagonal = (
        problem.qp.group[moving],
        problem.lengths[moving] ** 2 + problem.qp.ridge[moving],
    )
    scales = 1 / np.maximum(diagonal, FLOOR * diagonal.mean())
    totals = np.maximum(np.bincount(group, scales), TINY)

    def solve(residual: Vector) -> tuple[Vector, Vector]:
        residual = residual - (np.bincount(group, scales * residual) / totals)[group]
        return residual, scales * residual

    return solve


class PartialCholesky:
    """L, with rows for the variables that have been asked about."""

    def __init__(self, problem: WorkingQP, moving: Indices) -> None:
        qp, self.problem = problem.qp, problem
        moving = moving[problem.lengths[moving] > 0]
        unridged, ridged = moving[qp.ridge[moving] == 0], moving[qp.ridge[moving] > 0]
        count = min(int(SAMPLED * len(ridged)), MOST_SAMPLED)
        pivots = np.concatenate([_evenly(unridged, MOST_UNRIDGED), _evenly(ridged, count)])
        rows = qp.rows[_evenly(pivots, MOST_VALUES // len(moving))]
        K = qp.gram.tiles.block(rows, rows)
        factor, order, rank, _ = lapack.dpstrf(K, LEAST_PIVOT * K.diagonal().mean(), lower=1)
        self._rows, self._factor = rows[order[:rank] - 1], np.asfortranarray(factor[:rank, :rank])
        # Memory that is never written is never used.
        self._L, self._diagonal = np.empty((qp.size, rank)), np.zeros(qp.size)
        self._counted, self._inner = np.zeros(qp.size, bool), np.eye(rank)
        self._floor = FLOOR * float(K.diagonal().mean())

    def solve_on(self, moving: Indices) -> Solve:
        """As `diagonal_solve`, for a few groups."""
        self._count(moving)
        L, scales = self._L[moving], 1 / self._diagonal[moving]
        factor = cho_factor(self._inner, check_finite=False)

        def inverse(residual: Vector) -> Vector:
            weights = cho_solve(factor, (scales * residual) @ L, check_finite=False)
            return np.asarray(scales * (residual - L @ weights))

        group = self.problem.qp.group[moving]
        sums = 1.0 * (group == np.unique(group)[:, None])
        images = np.array([inverse(row) for row in sums])
        multipliers = np.linalg.solve(images @ sums.T, images)

        def solve(residual: Vector) -> tuple[Vector, Vector]:
            residual = residual - (multipliers @ residual) @ sums
            step = inverse(residual)
            return residual, step - (sums @ step) @ multipliers

        return solve

    def _count(self, moving: Indices) -> None:
        """Bring I + LᵀD⁻¹L up to date for these variables."""
        wanted = np.zeros(len(self._counted), bool)
        wanted[moving] = True
        for variables in _strips(moving[self._diagonal[moving] == 0]):
            self._add_rows(variables)
        for sign, changed in ((1, wanted & ~self._counted), (-1, self._counted & ~wanted)):
            for variables in _strips(np.flatnonzero(changed)):
                scaled = self._L[variables] / np.sqrt(self._diagonal[variables, None])
                self._inner += sign * (scaled.T @ scaled)
        self._counted = wanted

    def _add_rows(self, variables: Indices) -> None:
        qp, masked = self.problem.qp, self.problem.masked
        rows = qp.rows[variables]
        K = masked(qp.gram.tiles.block(self._rows, rows), variables)
        self._L[variables] = L = blas.dtrsm(1.0, self._factor, K.T, side=1, lower=1, trans_a=1)
        parts = np.array_split(rows, -(-len(rows) // 64))
        own = np.concatenate([qp.gram.tiles.block(part, part).diagonal() for part in parts])
        rest = masked(own, variables) - np.einsum("ij,ij->i", L, L)
        self._diagonal[variables] = qp.ridge[variables] + np.maximum(rest, self._floor)


def _strips(variables: Indices) -> list[Indices]:
    return [variables[at : at + STRIP] for at in range(0, len(variables), STRIP)]


def _evenly(variables: Indices, most: int) -> Indices:
    return variables.take(
        np.linspace(0, len(variables), min(most, len(variables)), False, dtype=int)
    )
