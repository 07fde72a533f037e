"""Newton systems, solved by conjugate gradients (Hestenes and Stiefel, 1952).

The preconditioner starts as the diagonal, and gains rank whenever the rate of convergence says that
this will be cheaper than going on. If a dense factor will be cheaper still, it gives up.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from svmqp.arrays import Indices, Vector
from svmqp.engine.finish.active_set import finish_cost
from svmqp.engine.kernel.hessian import Hessian, product_cost
from svmqp.engine.kernel.preconditioner import PartialCholesky, Solve, diagonal_solve, most_rank
from svmqp.engine.progress import Clock
from svmqp.engine.working import WorkingQP
from svmqp.kernels.tiles import READ_COST

# Each system is solved only this far, as the bounds that hold may still change.
REDUCTION = 1e-3
# About how many systems a solve takes, and how many iterations each with a good preconditioner.
SYSTEMS, GOOD_ITERATIONS = 6, 30
# The diagonal is judged after the first many iterations. No system gets more than the last.
TRIAL_ITERATIONS, MOST_ITERATIONS = 10, 5000
# The first rank is this share of the variables, up to that many. Then it grows by a factor.
FIRST_SHARE, MOST_FIRST_RANK, GROWTH = 1 / 5, 2000, 1.7


def is_worth_trying(problem: WorkingQP, count: int) -> bool:
    """Whether conjugate gradients could beat a dense factor of so many variables."""
    return SYSTEMS * GOOD_ITERATIONS * product_cost(problem, count) < finish_cost(problem, count)


class NewtonSystems:
    """For sets of variables that differ little from `moving`."""

    def __init__(self, problem: WorkingQP, moving: Indices, dtype: Any, clock: Clock) -> None:
        self.problem, self.clock, self.count = problem, clock, len(moving)
        self.hessian, self.rank = Hessian(problem, moving, dtype), 0
        self._solve_on: Callable[[Indices], Solve] = partial(diagonal_solve, problem)
        self._last: tuple[Indices, Solve] | None = None
        self._is_indefinite = False

    def step(self, moving: Indices, gradient: Vector, reference: Vector) -> Vector | None:
        """d with Hd = gradient and each group's Σd = 0, until the residual is small beside
        `reference`. None if another method should take over."""
        step = np.zeros(len(moving))
        while not self._iterate(moving, gradient, reference, step):
            step[:], (rank, cost) = 0, self._next_rank()
            if self._is_indefinite and self.to_float64(moving):
                continue
            if self.clock.expired or not cost < finish_cost(self.problem, self.count):
                return None
            self.rank, self._last = rank, None
            self._solve_on = PartialCholesky(self.problem, moving, rank).solve_on
        return step

    def to_float64(self, moving: Indices) -> bool:
        """For when rounding has swamped the least eigenvalues. Returns whether that is a change."""
        if self.hessian.dtype == np.float64:
            return False
        del self.hessian
        self.hessian = Hessian(self.problem, moving, np.float64)
        return True

    def _iterate(self, moving: Indices, gradient: Vector, reference: Vector, step: Vector) -> bool:
        """Add to `step`. Returns whether that converged before it proved too slow."""
        if self._last is None or not np.array_equal(moving, self._last[0]):
            self._last = moving, self._solve_on(moving)
        solve, unit = self._last[1], float(np.abs(reference).max()) or 1.0
        goal = REDUCTION**2 * float(np.dot(*solve(reference / unit)))
        residual, direction = solve(gradient / unit)
        first = least = size = float(residual @ direction)
        goal = max(goal, REDUCTION**2 * first)
        alternative = min(self._next_rank()[1], finish_cost(self.problem, self.count))
        affordable = alternative / (SYSTEMS * self._iteration_cost(self.rank))
        trial = GOOD_ITERATIONS if self.rank else TRIAL_ITERATIONS
        for taken in range(MOST_ITERATIONS):
            if size <= goal:
                return True
            reached = math.log(least / first) / math.log(REDUCTION**2)
            if self.clock.expired or taken > max(trial, affordable * max(reached, 0.1)):
                break
            image = self.hessian.times(moving, direction)
            if not (curvature := float(direction @ image)) > 0:
                self._is_indefinite = True
                break
            step += unit * size / curvature * direction
            residual, descent = solve(residual - size / curvature * image)
            size, before = float(residual @ descent), size
            direction, least = descent + size / before * direction, min(least, size)
        return False

    def _next_rank(self) -> tuple[int, float]:
        """And what all the systems should cost with it."""
        rank = math.ceil(GROWTH * self.rank or min(FIRST_SHARE * self.count, MOST_FIRST_RANK))
        rank = min(rank, most_rank(self.problem, self.count))
        if rank <= 1.2 * self.rank:
            return rank, math.inf
        setting_up = 2.5 * self.count * rank * rank
        return rank, setting_up + SYSTEMS * GOOD_ITERATIONS * self._iteration_cost(rank)

    def _iteration_cost(self, rank: int) -> float:
        return product_cost(self.problem, self.count) + READ_COST * self.count * rank
