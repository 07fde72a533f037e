"""The primal's Hessian on explicit features, diag(ridge) + Σ curvatureᵥ aᵥaᵥᵀ, as a `System`."""

import math
from functools import cached_property

from svmqp.arrays import Indices, Vector
from svmqp.engine.newton.design import CALL_COST, Design, factor_cost, sampled
from svmqp.engine.newton.factors import ROWS_OVERHEAD, CentredDiagonal, RowsFactor, UnknownsFactor
from svmqp.engine.newton.systems import solve_system
from svmqp.engine.progress import Clock

# A first factor may be made from this many rows for each unknown.
SAMPLED_ROWS = 100
# A factor that costs no more than this many iterations is made afresh for each step: the first if
# its products will serve later steps too, and the second if not.
CHEAP, CHEAP_ONCE = 8, 2
# Conjugate gradients make about this many multiply-adds' worth of passes over each unknown.
UNKNOWN_COST = 50


class Hessian:
    """It is preconditioned by a diagonal, and then by the cheaper of two factors, which is kept for
    later steps until the iterations have cost as much as a new one.

    With `samples`, for curvatures that all change at each step, a factor is first made from a
    sample of the rows.
    """

    def __init__(self, design: Design, *, samples: bool = False) -> None:
        self._design, self._on_unknowns = design, UnknownsFactor(design)
        self._sample = SAMPLED_ROWS * design.size if samples and design.is_dense else math.inf
        self._cheap = CHEAP_ONCE if samples else CHEAP
        self._factor: UnknownsFactor | RowsFactor | None = None
        #: The cost of the iterations since the last factor.
        self._spent = 0.0
        #: Each time that iterating does not spare a step its factor, more steps go without trying.
        self._failures = self._untried = 0

    def update(self, variables: Indices, curvature: Vector, ridge: Vector) -> None:
        """For variables in order."""
        self._variables, self._curvature, self._ridge = variables, curvature, ridge
        self._diagonal: CentredDiagonal | None = None
        self._is_current, self._iterations, self._untried = False, 0, self._untried - 1
        design = self._design
        self._product_cost = len(variables) * design.row_cost + UNKNOWN_COST * design.size
        self._offer()

    @property
    def patience(self) -> float:
        iterations = self._price / self._iteration_cost()
        if self._is_current:
            return max(iterations, 2 * self._cheap)
        is_due = iterations < self._cheap or self._price < self._spent
        return 0 if is_due or (self._untried >= 0 and iterations < math.inf) else iterations

    def solve(self, descent: Vector, forcing: float, clock: Clock) -> tuple[Vector, float]:
        """Newton's step, and about what share of its fall it misses, which is forcing² at most."""
        if not self.patience:
            self.strengthen()
            if self._next.error <= forcing**2:
                return self._next.solve(descent), self._next.error
        falls = [0.0]

        def is_accurate(step: Vector, scores: Vector, residual: Vector) -> bool:
            """The last iterations' gain estimates the error before them (Strakoš, Tichý, 2002)."""
            falls.append(float(descent @ step))
            is_exact = self._is_current and self._next.error <= forcing**2
            return is_exact or falls[(len(falls) - 1) * 3 // 4] >= (1 - forcing**2) * falls[-1]

        return solve_system(self, descent, is_accurate, clock)[0], forcing**2

    def product(self, vector: Vector) -> tuple[Vector, Vector]:
        self._spent += self._iteration_cost() * (not self._is_current)
        self._iterations += 1
        image, scores = self._design.product(self._variables, self._curvature, vector)
        image += self._ridge * vector
        return image, scores

    def precondition(self, residual: Vector) -> Vector:
        if self._factor is not None:
            return self._factor.solve(residual)
        if self._diagonal is None:
            terms = self._variables, self._curvature, self._ridge
            self._diagonal = CentredDiagonal(self._design, *terms)
        return self._diagonal.solve(residual)

    def strengthen(self) -> None:
        if self._iterations:
            self._failures += 1
            self._untried = 2**self._failures // 2
        if self._is_current:  # The sample was too small.
            self._sample = math.inf
            self._offer()
        self._factor, self._spent, self._is_current = self._next, 0.0, True
        self._factor.factor(self._ridge)
        count = len(self._variables)
        self._price = math.inf
        if self._sample < count / 2:
            self._price = count * self._design.outer_product_cost + factor_cost(self._design.size)

    @cached_property
    def _on_rows(self) -> RowsFactor:
        return RowsFactor(self._design)

    def _offer(self) -> None:
        """Find the next factor, and its price."""
        variables, curvature = self._variables, self._curvature
        if self._sample < len(variables) / 2:
            used, curvature = sampled(curvature, self._sample)
            variables = variables[used]
        self._next: UnknownsFactor | RowsFactor = self._on_unknowns
        self._price = self._on_unknowns.prepare(variables, curvature)
        may_pay = len(variables) and factor_cost(len(variables)) + ROWS_OVERHEAD < self._price
        if may_pay and (price := self._on_rows.prepare(variables, curvature)) < self._price:
            self._next, self._price = self._on_rows, price

    def _iteration_cost(self) -> float:
        return self._product_cost + CALL_COST + (self._factor.solve_cost if self._factor else 0.0)
