"""Approximate inverses of the Hessian on some variables, for conjugate gradients.

The better one takes K for LLᵀ plus a diagonal, and inverts that by Woodbury's identity. L is a
randomly pivoted partial Cholesky factor (Chen, Epperly, Tropp and Webber, 2022).
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve, lapack

from svmqp.arrays import EPSILON, TINY, Indices, Matrix, Vector
from svmqp.engine.working import WorkingQP
from svmqp.kernels.tiles import READ_COST
from svmqp.numerics.threads import spread

Solve = Callable[[Vector], tuple[Vector, Vector]]

# No diagonal entry is taken for less than this share of their mean.
FLOOR = 1e-6
# The most values in L.
MOST_VALUES = 60_000_000
# A column adds nothing once its pivot is this share of the diagonal.
LEAST_PIVOT = 1e-9
# What L misses of a diagonal entry matters less once it is within this many times the ridge.
RIDGES = 10
# Pivots are drawn this many at a time, and rows are taken this many at a time.
DRAWN, STRIP = 160, 1024


def most_rank(problem: WorkingQP, count: int) -> int:
    """For so many variables. With explicit features, products are too cheap for L to pay."""
    if problem.qp.gram.feature_tiles or problem.has_many_groups:
        return 0
    return min(count // 2, MOST_VALUES // count)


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
    """L, with a row for each variable that has been asked about, in the order of asking."""

    def __init__(self, problem: WorkingQP, moving: Indices, rank: int) -> None:
        self.problem, self._places = problem, np.full(problem.qp.size, -1)
        self._squares = problem.masked(
            problem.qp.gram.tiles.diagonal()[problem.qp.rows], problem.every
        )
        self._mean = float(self._squares[moving].mean())
        # Memory that is never written is never used.
        room = min(problem.qp.size, 2 * len(moving))
        self._L, self._diagonal, self._count = np.empty((room, rank)), np.empty(room), 0
        pivots = self._choose_pivots(moving, rank)
        self._rows, self._L = problem.qp.rows[moving[pivots]], self._L[:, : len(pivots)]
        self._factor = np.asfortranarray(self._L[pivots])
        self._enter(moving)
        self._scales, self._inner = np.zeros(room), np.eye(len(pivots))

    def solve_on(self, moving: Indices) -> Solve:
        """As `diagonal_solve`, for a few groups. A variable with no room in L has its diagonal."""
        qp = self.problem.qp
        for variables in _strips(moving[self._places[moving] < 0][: len(self._L) - self._count]):
            K = qp.gram.tiles.block(self._rows, qp.rows[variables])
            K = self.problem.masked(K, variables)
            rows = blas.dtrsm(1.0, self._factor, K.T, side=1, lower=1, trans_a=1)
            self._L[self._count : self._count + len(rows)] = rows
            self._enter(variables)
        has_row = self._places[moving] >= 0
        L, places = self._L[: self._count], self._places[moving[has_row]]
        factor = cho_factor(self._inner_on(places), check_finite=False)
        scales = 1 / (qp.ridge[moving] + np.maximum(self._squares[moving], FLOOR * self._mean))
        scales[has_row] = self._scales[places]

        def inverse(residual: Vector) -> Vector:
            step, scaled = scales * residual, np.zeros(len(L))
            scaled[places] = step[has_row]
            weights = cho_solve(factor, _left_product(scaled, L), check_finite=False)
            step[has_row] -= scales[has_row] * _right_product(L, weights)[places]
            return np.asarray(step)

        group = qp.group[moving]
        sums = 1.0 * (group == np.unique(group)[:, None])
        images = np.array([inverse(row) for row in sums])
        multipliers = np.linalg.solve(images @ sums.T, images)

        def solve(residual: Vector) -> tuple[Vector, Vector]:
            residual = residual - (multipliers @ residual) @ sums
            step = inverse(residual)
            return residual, step - (sums @ step) @ multipliers

        return solve

    def _choose_pivots(self, moving: Indices, rank: int) -> Indices:
        """Write L for these variables. Each is drawn by how much of its diagonal L still misses."""
        problem, random, pivots = self.problem, np.random.default_rng(0), moving[:0]
        L, rest, rows = self._L[: len(moving)], self._squares[moving], problem.qp.rows[moving]
        least, ridge = LEAST_PIVOT * self._mean, RIDGES * problem.qp.ridge[moving]
        while (done := len(pivots)) < rank and (rest > least).any():
            shares = np.where(rest > least, rest / (np.maximum(rest, least) + ridge), 0.0)
            keys = random.exponential(size=len(rest)) / np.maximum(shares, EPSILON)
            drawn = np.argsort(keys)[: min(DRAWN, rank - done, np.count_nonzero(rest > least))]
            K = problem.masked(problem.qp.gram.tiles.block(rows[drawn], rows), moving)
            known = L[drawn, :done]
            factor, order, kept, _ = lapack.dpstrf(K[:, drawn] - known @ known.T, least, lower=1)
            if not kept:
                break
            order = order[:kept] - 1
            inverse = lapack.dtrtri(np.tril(factor[:kept, :kept]), lower=1)[0]
            spread(
                partial(_add_columns, L[:, : done + kept], K[order], known[order], inverse),
                len(L), 2 * len(L) * kept * (done + kept), STRIP,
            )  # fmt: skip
            rest = rest - np.square(L[:, done : done + kept]).sum(axis=1)
            pivots = np.append(pivots, drawn[order])
            rest[drawn] = 0
        return pivots

    def _enter(self, variables: Indices) -> None:
        """The next rows of L are these variables'."""
        places = slice(self._count, self._count + len(variables))
        rest = self._squares[variables] - np.einsum("ij,ij->i", self._L[places], self._L[places])
        floor = FLOOR * self._mean
        self._diagonal[places] = self.problem.qp.ridge[variables] + np.maximum(rest, floor)
        self._places[variables], self._count = np.arange(places.start, places.stop), places.stop

    def _inner_on(self, places: Indices) -> Matrix:
        """I + LᵀD⁻¹L for these rows, by changing the last one."""
        scales = np.zeros(len(self._scales))
        scales[places] = 1 / self._diagonal[places]
        for sign in (1, -1):
            for changed in _strips(np.flatnonzero(sign * (scales - self._scales) > 0)):
                scaled = self._L[changed] / np.sqrt(self._diagonal[changed, None])
                self._inner += sign * (scaled.T @ scaled)
        self._scales = scales
        return self._inner


def _add_columns(L: Matrix, K: Matrix, known: Matrix, inverse: Matrix, share: slice) -> None:
    for at in _parts(share):
        rest = K[:, at].T - L[at, : known.shape[1]] @ known.T
        L[at, known.shape[1] :] = rest @ inverse.T


def _parts(share: slice) -> list[slice]:
    """BLAS gets the same strips for any number of threads, and so rounds in the same way."""
    return [slice(at, min(at + STRIP, share.stop)) for at in range(share.start, share.stop, STRIP)]


def _left_product(vector: Vector, L: Matrix) -> Vector:
    terms = np.empty((-(-len(L) // STRIP), L.shape[1]))

    def task(share: slice) -> None:
        for at in _parts(share):
            terms[at.start // STRIP] = vector[at] @ L[at]

    spread(task, len(L), READ_COST * L.size, STRIP)
    return np.asarray(terms.sum(axis=0))


def _right_product(L: Matrix, vector: Vector) -> Vector:
    out = np.empty(len(L))

    def task(share: slice) -> None:
        for at in _parts(share):
            out[at] = L[at] @ vector

    spread(task, len(L), READ_COST * L.size, STRIP)
    return out


def _strips(variables: Indices) -> list[Indices]:
    return [variables[at] for at in _parts(slice(0, len(variables)))]
