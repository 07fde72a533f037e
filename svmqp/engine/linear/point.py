"""The linear methods' state: β, and the primal point (w, μ) as one vector."""

from __future__ import annotations

import numpy as np

from svmqp.arrays import Indices, Vector
from svmqp.engine.linear.semismooth import outer_step
from svmqp.engine.newton.design import Design
from svmqp.engine.newton.hessian import Hessian
from svmqp.engine.progress import Clock
from svmqp.numerics.linking import linked
from svmqp.numerics.portable import portable, portable_class
from svmqp.numerics.products import precise_add_rows, precise_times
from svmqp.numerics.rows import Rows
from svmqp.numerics.vectors import filled, inner, largest_size
from svmqp.qp import Terms
from svmqp.qp.feasible import group_excess
from svmqp.qp.problem import residual

# With no row of a group inside its box, its offset has no curvature. It gets this share of a row's,
# and the line search sizes the step.
OFFSET_LIFT = 1e-9
# The σ of the variable that takes up Σβ is this many times that of all the others together.
INTERCEPT_WEIGHT = 1e3
# Compiled code cannot be interrupted, so it gives up after this many rounds, or multiply-adds.
MOST_ROUNDS, MOST_WORK = 600, 6e10


@portable_class
class PrimalDual:
    """Each variable has an a = (x, −e_group) in `design`, so that its residual is t − a·(w, μ)."""

    qp: Terms
    design: Design
    hessian: Hessian
    width: int
    every: Indices
    lengths: Vector
    #: Each variable's multiple of σ, unless all are 1.
    weights: Vector
    beta: Vector
    primal: Vector
    #: The dual's gradient, as of when each variable was last looked at.
    seen: Vector
    #: −Σβx, then each equality's excess: the Lagrangian's gradient in (w, μ), less w.
    totals: Vector
    clock: Clock | None
    rounds: int

    def __init__(
        self, qp: Terms, design: Design, every: Indices, lengths: Vector, beta: Vector
    ) -> None:
        self.qp, self.design, self.hessian, self.width = qp, design, Hessian(design), design.width
        self.every, self.lengths, self.beta = every, lengths, beta
        self.weights = intercept_weights(len(every), design.rows[-1] < 0)
        self.primal, self.clock, self.rounds = np.zeros(design.size), None, 0

    def may_go_on(self) -> bool:
        """Whether another round may begin. Counts it."""
        self.rounds += 1
        return not self.is_late()

    def is_late(self) -> bool:
        passes = 3 * self.rounds * len(self.every) * self.design.row_cost
        return self.rounds >= MOST_ROUNDS or passes + self.hessian.work > MOST_WORK

    def step(self, active: Indices, sigma: float, gradient: Vector, accuracy: float) -> int:
        """As `outer_step`. It replaces `primal` and `totals`, so the old ones can be put back."""
        return outer_step(self, active, sigma, gradient, accuracy, np.empty(0))

    def sum_precisely(self) -> None:
        self.totals = _precise_totals(self.design.X, self.design.rows, self.qp, self.beta)

    def gradient(self, variables: Indices) -> Vector:
        """The dual's gradient at some variables, in order."""
        if largest_size(self.primal):
            scores = self.design.times(variables, self.primal)
        else:
            scores = filled(len(variables), 0.0)
        return from_scores(self.qp, self.beta, variables, scores)

    def precise_gradient(self, variables: Indices) -> Vector:
        X, rows = self.design.X, self.design.rows
        return _precise_gradient(X, rows, self.qp, self.beta, self.primal, variables)

    def offsets_reach(self, step: Vector) -> Vector:
        """The most that a step's offsets move each residual, or one bound for them all."""
        return filled(1, largest_size(step[self.width :]))

    def own_diagonal(self, least_gain: float, descent: Vector, inside: int) -> tuple[Vector, bool]:
        """What the Hessian's diagonal has beside the losses, and whether that damps the step."""
        diagonal = filled(len(descent), 1.0)
        needs_lift = not inside or len(descent) > self.width + 1
        for k in range(self.width, len(descent)):
            diagonal[k] = OFFSET_LIFT * least_gain * needs_lift
        return diagonal, False

    def own_curvature(self, diagonal: Vector, step: Vector) -> float:
        """The curvature along a step that does not come from the losses."""
        return inner(step[: self.width], step[: self.width])


@portable
def intercept_weights(size: int, has_variable: bool) -> Vector:
    """The variable that takes up Σβ must outweigh all the others, or each step would leave most of
    its error."""
    weights = filled(size if has_variable else 0, 1.0)
    if has_variable:
        weights[-1] = INTERCEPT_WEIGHT * size
    return weights


@linked
def from_scores(qp: Terms, beta: Vector, variables: Indices, scores: Vector) -> Vector:
    """The dual's gradient, in place of the a·(w, μ) that give it."""
    for i in range(len(variables)):
        v = np.uint64(variables[i])
        scores[i] = (qp.target[v] - scores[i]) - qp.ridge[v] * beta[v]
    return scores


@linked
def _precise_totals(X: Rows, rows: Indices, qp: Terms, beta: Vector) -> Vector:
    sums, excess = np.zeros((3, X.width)), group_excess(qp, beta)
    precise_add_rows(X, rows[: len(rows) - (rows[-1] < 0)], beta, sums)
    totals = np.empty(X.width + len(excess))
    for k in range(len(totals)):
        totals[k] = -(sums[0, k] + sums[1, k]) if k < X.width else excess[k - X.width]
    return totals


@linked
def _precise_gradient(
    X: Rows, rows: Indices, qp: Terms, beta: Vector, primal: Vector, variables: Indices
) -> Vector:
    which = np.empty(len(variables) - (rows[variables[-1]] < 0), np.intp)
    scores, gradient = np.zeros((3, len(variables))), np.empty(len(variables))
    for i in range(len(which)):
        which[i] = rows[variables[i]]
    precise_times(X, which, primal, scores)
    for i in range(len(variables)):
        v, offset = variables[i], primal[X.width + qp.group[variables[i]]]
        gradient[i] = residual(qp.target[v], qp.target_low[v], offset, scores[0, i], scores[1, i])
        gradient[i] -= qp.ridge[v] * beta[v]
    return gradient
