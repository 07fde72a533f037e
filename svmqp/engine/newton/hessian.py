"""The primal's Hessian on explicit features, diag(ridge) + Σ curvatureᵥ aᵥaᵥᵀ, as a `System`."""

from __future__ import annotations

import math

import numpy as np

from svmqp.arrays import TINY, Indices, Vector
from svmqp.engine.newton.design import Design, factor_cost, sampled
from svmqp.engine.newton.diagonal import Diagonal
from svmqp.engine.newton.factors import ROWS_CALLS, RowsFactor, UnknownsFactor
from svmqp.engine.newton.systems import MOST_ITERATIONS, solve_system
from svmqp.engine.progress import Clock
from svmqp.kernels.features import STREAM_COST
from svmqp.numerics.linking import linked
from svmqp.numerics.portable import portable_class
from svmqp.numerics.rows import Rows

# A first factor may be made from this many rows for each unknown.
SAMPLED_ROWS = 100
# A factor that costs no more than this many iterations is made afresh for each step: the first if
# its products will serve later steps too, and the second if not.
CHEAP, CHEAP_ONCE = 8.0, 2.0
# Conjugate gradients make about this many multiply-adds' worth of passes over each unknown.
UNKNOWN_COST = 50
# Sparse rows are copied together once this step, or the last, has taken this many iterations; but
# not if they have more values than this.
WORTH_GATHERING, MOST_GATHERED = 3.0, 2e7
# Once the last quarter of the iterations gain less than this share, a few tell what is left.
STEADY = 1e-3
DIAGONAL, ON_UNKNOWNS, ON_ROWS = range(3)


@portable_class
class Hessian:
    """It is preconditioned by a diagonal, and then by the cheaper of two factors, which is kept for
    later steps until the iterations have cost as much as a new one."""

    design: Design
    variables: Indices
    curvature: Vector
    ridge: Vector
    #: A copy of the variables' rows, and after how many iterations it is made.
    gathered: Rows
    gathers_at: float
    diagonal: Diagonal
    on_unknowns: UnknownsFactor
    on_rows: RowsFactor
    #: The preconditioner in use, what it costs to apply, and whether it is a factor of this matrix.
    kind: int
    solve_cost: float
    is_current: bool
    #: The next one, its price, and the share of a solve that its cancellation may lose.
    offered: int
    price: float
    error: float
    cheap: float
    patience: float
    #: The cost of the iterations since the last factor, and their number in this step.
    spent: float
    iterations: int
    #: The cost of all iterations and factors so far.
    work: float
    #: Each time that iterating does not spare a step its factor, more steps go without trying.
    failures: int
    untried: int
    #: For `is_accurate`: its limits, the model's fall in each iteration, and the share left.
    forcing: float
    enough: float
    gains: Vector
    missed: float

    def __init__(self, design: Design) -> None:
        self.design, self.cheap, self.gains = design, CHEAP, np.zeros(MOST_ITERATIONS + 1)
        self.on_unknowns, self.on_rows = UnknownsFactor(design), RowsFactor(design)
        self.diagonal, self.kind = Diagonal(design), DIAGONAL
        self.iterations = self.failures = self.untried = 0
        self.solve_cost = self.spent = self.work = 0.0

    def update(self, variables: Indices, curvature: Vector, ridge: Vector) -> None:
        """For variables in order."""
        self.variables, self.curvature, self.ridge = variables, curvature, ridge
        self.gathers_at = 0.0 if self.iterations >= WORTH_GATHERING else WORTH_GATHERING
        if self.design.X.full or len(variables) * self.design.row_size > MOST_GATHERED:
            self.gathers_at = math.inf
        self.is_current, self.iterations, self.untried = False, 0, self.untried - 1
        self._offer(variables, curvature)
        iterations = self.price / self._iteration_cost()
        is_due = iterations < self.cheap or self.price < self.spent
        self.patience = 0 if is_due or (self.untried >= 0 and iterations < math.inf) else iterations

    def solve(
        self, descent: Vector, forcing: float, enough: float, clock: Clock | None
    ) -> tuple[Vector, float]:
        """Newton's step, and about what share of its fall it misses, which is forcing² at most.

        If `enough` is not 0, the iterations go on instead until they miss no more than that much.
        """
        self.forcing, self.enough = forcing, enough
        if not self.patience:
            self.strengthen()
            if self.error <= forcing * forcing:
                return self.precondition(descent), self.error
        step = solve_system(self, descent, None, clock)[0]
        return step, self.missed

    def is_accurate(self, gain: float) -> bool:
        """The last iterations' gain estimates the error before them (Strakoš and Tichý, 2002)."""
        count, allowed = self.iterations, self.forcing * self.forcing
        self.gains[count], self.missed = gain, self.error
        if self.is_current and self.error <= allowed:
            return True
        fall = _last_gains(self.gains, count, count)
        self.missed = _last_gains(self.gains, count, (count + 3) // 4) / (fall + TINY)
        if not (self.enough and self.missed <= STEADY):
            return self.missed <= allowed
        self.missed = _last_gains(self.gains, count, count // 16 + 3) / (fall + TINY)
        return self.missed * fall <= self.enough

    def product(self, vector: Vector) -> tuple[Vector, Vector]:
        design, variables, cost = self.design, self.variables, self._iteration_cost()
        if self.iterations == self.gathers_at:
            self.gathered = design.gathered(variables)
        self.spent, self.work = self.spent + cost * (not self.is_current), self.work + cost
        self.iterations, scores = self.iterations + 1, np.empty(len(variables))
        if self.iterations > self.gathers_at:
            image = design.gathered_product(self.gathered, self.curvature, vector, scores)
        else:
            image = design.product(variables, self.curvature, vector, scores)
        _add_ridge(self.ridge, vector, image)
        return image, scores

    def precondition(self, residual: Vector) -> Vector:
        if self.kind == ON_UNKNOWNS:
            return self.on_unknowns.solve(residual)
        if self.kind == ON_ROWS:
            return self.on_rows.solve(residual)
        if not self.iterations:
            self.diagonal.factor(self.design, self.variables, self.curvature, self.ridge)
        return self.diagonal.solve(residual)

    def strengthen(self) -> None:
        design, count = self.design, len(self.variables)
        if self.iterations:
            self.untried, self.failures = 1 << self.failures, min(self.failures + 1, 30)
        self.kind, self.spent, self.is_current, self.patience = self.offered, 0, True, math.inf
        self.work += self.price
        if self.kind == ON_UNKNOWNS:
            self.on_unknowns.factor(self.ridge)
            self.solve_cost = STREAM_COST * design.size * design.size / 2
        else:
            self.on_rows.factor(self.ridge)
            self.solve_cost = count * (STREAM_COST * count / 2 + 2 * design.row_cost)

    def _offer(self, variables: Indices, curvature: Vector) -> None:
        self.offered, self.error = ON_UNKNOWNS, 0.0
        self.price = self.on_unknowns.prepare(variables, curvature)
        least = factor_cost(len(variables)) + ROWS_CALLS * self.design.call_cost
        if len(variables) and least < self.price:
            price = self.on_rows.prepare(variables, curvature)
            if price < self.price:
                self.offered, self.price, self.error = ON_ROWS, price, self.on_rows.error

    def _iteration_cost(self) -> float:
        design = self.design
        product = len(self.variables) * design.row_cost + UNKNOWN_COST * design.size
        return product + design.call_cost + self.solve_cost


class SampledHessian(Hessian):
    """For curvatures that all change at each step: a factor is first made from some of the rows."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.cheap = CHEAP_ONCE
        self._sample = SAMPLED_ROWS * design.size if design.X.full else math.inf

    def strengthen(self) -> None:
        if self.is_current:  # The sample was too small.
            self._sample = math.inf
            self._offer(self.variables, self.curvature)
        super().strengthen()
        if self._sample < len(self.variables) / 2:
            price = len(self.variables) * self.design.outer_product_cost
            price += factor_cost(self.design.size)
            self.patience = max(price / self._iteration_cost(), 2 * self.cheap)

    def _offer(self, variables: Indices, curvature: Vector) -> None:
        if self._sample < len(variables) / 2:
            used, curvature = sampled(curvature, self._sample)
            variables = variables[used]
        super()._offer(variables, curvature)


@linked
def _add_ridge(ridge: Vector, vector: Vector, image: Vector) -> None:
    for k in range(len(image)):
        image[k] += ridge[k] * vector[k]


@linked
def _last_gains(gains: Vector, last: int, count: int) -> float:
    total = 0.0
    for k in range(max(last - count, 0), last):
        total += gains[k + 1]
    return total
