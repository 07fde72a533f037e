"""A smooth loss on a kernel: Newton's method in the expansion c, with no n × n matrix.

At the optimum c = β. With D the rows' curvatures, a step solves (K + 1/D) Δc − Δb = (β − c)/D
(Zhu and Hastie, 2005). Its preconditioner is a partial Cholesky factor of K with random pivots
(Chen, Epperly, Tropp and Webber, 2022), whose rank grows when that pays.
"""

import math
from functools import partial

import numpy as np
from scipy.linalg import lapack, solve_triangular

from svmqp.arrays import EPSILON, TINY, Indices, Matrix, Vector
from svmqp.engine.newton.design import CALL_COST
from svmqp.engine.newton.systems import solve_system
from svmqp.engine.primal.convergence import Convergence
from svmqp.engine.primal.risk import Point, Risk, quadratic
from svmqp.engine.progress import Run
from svmqp.kernels.features import STREAM_COST
from svmqp.kernels.gram import Gram
from svmqp.kernels.tiles import StoredTiles, Tiles
from svmqp.numerics.cholesky import cholesky, solve_factored

# The factor starts with this many columns or more, and may grow to this many values: 130 MB.
FIRST_RANK, MOST_FACTOR_VALUES = 64, 1 << 24
# K is stored for up to this many rows, 8 MB. Where a value costs more multiply-adds than the second
# figure, it may take as much room as the factor.
MOST_STORED, COSTLY = 1000, 100
# A kernel's formula costs about as much as this many features.
FORMULA_COST = 16
# Pivots are drawn this many at a time.
BLOCK = 128
# Each rank is given at least this many iterations.
LEAST_PATIENCE = 4
# A curvature is raised to this share of the row's 1/k(x, x), beside which it is then still nothing.
LEAST_CURVATURE = 1e-12
# What is left of a diagonal entry is rounding below this share of it.
SPENT = 1e4 * EPSILON


class KernelSystem:
    """K + 1/D; with s² added to K for a penalised intercept, and on Σ Δc = 0 for a free one."""

    def __init__(self, tiles: Tiles, rows: Indices, scaling: float, cost: float) -> None:
        self._tiles, self._rows, self._scaling = tiles, rows, scaling
        self._product_cost = cost * len(rows) ** 2 + CALL_COST
        self._diagonal = np.abs(tiles.diagonal()[rows])
        self._left, self._columns = self._diagonal.copy(), np.empty((len(rows), 0))
        self._random, self._is_complete = np.random.default_rng(0), False

    @property
    def patience(self) -> float:
        count, rank = self._columns.shape
        if self._is_complete:
            return math.inf
        return max(2 * count * rank**2 / self._product_cost, LEAST_PATIENCE)

    def update(self, curvature: Vector) -> None:
        least = LEAST_CURVATURE / (self._diagonal + self._diagonal.mean() + 1 / curvature.sum())
        self.curvature = np.maximum(curvature, least + TINY**0.5)
        if self._columns.size or self._is_complete:
            self._factor()
        else:
            self.strengthen()

    def product(self, vector: Vector) -> tuple[Vector, Vector]:
        values = self._tiles.product(self._rows, self._rows, vector)
        scores = values - self.intercept_step(vector, values)
        return scores + vector / self.curvature, np.stack([scores, values])

    def intercept_step(self, vector: Vector, values: Vector) -> float:
        """The Δb that goes with a Δc, given K Δc."""
        if self._scaling == math.inf:
            return float(self.curvature @ values / self.curvature.sum())
        return -(self._scaling**2) * float(vector.sum())

    def precondition(self, residual: Vector) -> Vector:
        solved = self._solve(residual)
        if not self._scaling:
            return solved
        shift = solved.sum() / (self._solved_ones.sum() + self._scaling**-2)
        return np.asarray(solved - shift * self._solved_ones)

    def strengthen(self) -> None:
        """Double the rank, drawing each pivot by its curvature times what is left of k(x, x)."""
        count, rank = self._columns.shape
        most = min(count, max(MOST_FACTOR_VALUES // count, 1))
        first = max(FIRST_RANK, int(math.sqrt(self._product_cost / count) / 2))
        columns = np.empty((count, wanted := min(max(2 * rank, first), most)))
        columns[:, :rank], self._columns = self._columns, columns
        while rank < wanted and len(left := np.flatnonzero(self._left > SPENT * self._diagonal)):
            waits = self._random.exponential(size=len(left)) / (self.curvature * self._left)[left]
            drawn = left[np.argsort(waits)[: min(BLOCK, wanted - rank)]]
            new = self._next_columns(columns[:, :rank], drawn)
            columns[:, rank : rank + new.shape[1]], rank = new, rank + new.shape[1]
            self._left = np.maximum(self._left - np.einsum("ij,ij->i", new, new), 0.0)
            self._left[drawn] = 0.0
        self._columns = np.ascontiguousarray(columns[:, :rank])
        self._is_complete = rank < wanted or rank == most
        self._factor()

    def _next_columns(self, known: Matrix, drawn: Indices) -> Matrix:
        block = self._tiles.block(self._rows, self._rows[drawn]) - known @ known[drawn].T
        least = SPENT * float(self._diagonal[drawn].max())
        if not block[drawn].diagonal().max() > least:
            return block[:, :0]
        factor, order, rank, _ = lapack.dpstrf(block[drawn], tol=least, lower=1)
        pivots = block[:, order[:rank] - 1]
        return np.asarray(solve_triangular(factor[:rank, :rank], pivots.T, lower=True).T)

    def _factor(self) -> None:
        """Woodbury's identity, for the columns' own product plus a diagonal."""
        self._weights = 1 / (1 / self.curvature + self._left + SPENT * self._diagonal)
        scaled = self._columns * np.sqrt(self._weights)[:, None]
        self._core = cholesky(scaled.T @ scaled, np.ones(scaled.shape[1]))
        self._solved_ones = self._solve(np.ones(len(self._rows)))

    def _solve(self, vector: Vector) -> Vector:
        weighted = self._weights * vector
        inner = solve_factored(self._core, weighted @ self._columns)
        return np.asarray(weighted - self._weights * (self._columns @ inner))


def kernel_newton(
    risk: Risk, tiles: Tiles, rows: Indices, cost: float, start: Point, tol: float, run: Run
) -> Point:
    """A kernel value takes `cost` multiply-adds. A free b needs a start with Σc = 0."""
    run.log("kernel Newton")
    most = math.isqrt(MOST_FACTOR_VALUES) if cost > COSTLY else MOST_STORED
    if len(rows) <= most and not isinstance(tiles, StoredTiles):
        tiles, rows = StoredTiles(tiles.block(rows, rows)), np.arange(len(rows))
    cost = STREAM_COST if isinstance(tiles, StoredTiles) else cost
    scaling, coefs, b = risk.intercept_scaling, start.coefs.copy(), start.b
    ridge = scaling and scaling**-2
    values = tiles.product(rows, rows, coefs) if coefs.any() else np.zeros(len(rows))
    terms = risk.at(1 - risk.signs * (values - b))
    system = KernelSystem(tiles, rows, scaling, cost)
    convergence = Convergence(tol, len(rows) ** 2 // 10, run)

    def is_accurate(
        forcing: float, first: float, step: Vector, scores: Matrix, rest: Vector
    ) -> bool:
        """The residual bounds the step's error in the primal's norm, which keeps it downhill."""
        own = float(step @ scores[1] + (system.curvature * scores[0]) @ scores[0])
        return bool(
            (system.curvature * rest) @ rest <= forcing**2 * np.clip(own, 1e-8 * first, first)
        )

    while True:
        misses = terms.beta - coefs
        gap = float(misses @ (misses / (terms.curvature + np.abs(misses) + TINY)))
        gap += (b + scaling**2 * float(coefs.sum())) ** 2 * ridge if ridge else 0.0
        objective = float(np.abs(terms.beta).sum() + abs(coefs @ values) / 2) + TINY
        if not convergence.wants_step(gap / 2 / objective):
            break
        system.update(terms.curvature)
        # The Δb that goes with Δc = 0.
        shift = -b - scaling**2 * coefs.sum() if ridge else 0.0
        if scaling == math.inf:
            shift = -misses.sum() / system.curvature.sum()
        residual = misses / system.curvature + shift
        first = float((system.curvature * residual) @ residual)
        accuracy = partial(is_accurate, convergence.forcing, first)
        step, (_, change) = solve_system(system, residual, accuracy, run.clock)
        shift += system.intercept_step(step, change)
        slope = float(values @ step + ridge * b * shift)
        curvature = float(change @ step + ridge * shift**2)
        fall = float(terms.beta @ (change - shift)) - slope
        if abs(fall) < EPSILON * objective:
            # The primal cannot see a step in K's null space, but the dual can.
            length, terms = 1.0, risk.at(terms.shortfalls - risk.signs * (change - shift))
        else:
            length, terms = risk.line_search(
                terms, change - shift, quadratic(slope, curvature), 1.0
            )
        coefs, values, b = coefs + length * step, values + length * change, b + length * shift
        convergence.record(length * fall / objective)
    return Point(coefs, float(b), terms.beta)


def value_cost(gram: Gram) -> float:
    """About how many multiply-adds one kernel value takes."""
    if gram.X.ndim != 2:
        return 2 * COSTLY  # The rows are objects, such as strings.
    return float(gram.X.size / gram.size + FORMULA_COST)
