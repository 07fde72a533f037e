"""A `PrimalDual` for any working QP, with threads and a clock. Its primal point is (w, μ, ν)."""

from functools import cached_property

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Vector
from svmqp.engine.iterate import FeatureIterate
from svmqp.engine.linear.point import OFFSET_LIFT, PrimalDual, intercept_weights
from svmqp.engine.newton.design import ThreadedDesign
from svmqp.engine.newton.hessian import Hessian
from svmqp.engine.optimality import estimated_gap
from svmqp.engine.progress import Clock
from svmqp.numerics.rows import as_rows, make_rows
from svmqp.qp import leftovers

# A general dual's μ may have flat directions with no end, so its steps are damped to this many
# times the residuals' size (Levenberg, 1944).
LONGEST_STEP = 4.0


class WorkingPoint(PrimalDual):
    clock: Clock

    def __init__(self, state: FeatureIterate, clock: Clock) -> None:
        self._state, self.problem, self.features = state, state.problem, state.features
        self.qp, self.width, self.coupling = state.qp.terms, len(state.w), state.problem.coupling
        self.every, self.lengths, self.clock = self.problem.every, self.problem.lengths, clock
        self.primal = np.concatenate([state.w, state.offsets, state.multipliers])
        self.beta, self.weights, self.seen = state.beta.copy(), self._weights(), state.gradient
        #: Where the offsets μ, and a coupling's multipliers ν, are in `primal`.
        self.of_groups = slice(self.width, self.width + len(state.offsets))
        self.of_coupling = slice(self.of_groups.stop, None)

    @property
    def w(self) -> Vector:
        return self.primal[: self.width]

    @property
    def offsets(self) -> Vector:
        return self.primal[self.of_groups]

    @cached_property
    def design(self) -> ThreadedDesign:  # type: ignore[override]
        """With a coupling, each a ends with −E's row."""
        qp, size = self.qp, len(self.every)
        places, ones, rows = np.arange(size + 1), np.full(size, -1.0), np.full(size, -1)
        border = make_rows(places, qp.group, ones, len(qp.sums))
        if self.coupling:
            groups = sparse.csr_array((ones, qp.group, places), (size, len(qp.sums)))
            border = as_rows(sparse.hstack([groups, -self.coupling.E], format="csr"))
        own = self.problem.data_rows(self.every)
        rows[: len(own)] = own
        return ThreadedDesign(self.features.rows, rows, border)

    @cached_property
    def hessian(self) -> Hessian:  # type: ignore[override]
        return Hessian(self.design)

    def may_go_on(self) -> bool:
        return self.clock.allows(
            lambda: estimated_gap(self.problem.qp, self.beta, self.seen, self.offsets)
        )

    def is_late(self) -> bool:
        return self.clock.expired

    def sum_precisely(self) -> None:
        excess = self.coupling.excess(self.beta) if self.coupling else np.empty(0)
        implied = self._state.implied_w(self.beta)[0]
        self.totals = np.concatenate([-implied, leftovers(self.problem.qp, self.beta), excess])

    def precise_gradient(self, variables: Indices) -> Vector:
        self.store()
        return self._state.evaluate(variables, precise=True)[0]

    def offsets_reach(self, step: Vector) -> Vector:
        moves = np.abs(step[self.of_groups])
        reach = moves[self.qp.group] if self.problem.has_many_groups else moves.max(keepdims=True)
        if self.coupling:
            reach = reach + self.coupling.sizes @ np.abs(step[self.of_coupling])
        return np.asarray(reach)

    def own_diagonal(self, least_gain: float, descent: Vector, inside: int) -> tuple[Vector, bool]:
        if not self.problem.whole.is_general:
            # A hard margin keeps its lift, which holds b back where there is no optimum.
            inside *= not self.problem.whole.is_hard
            return super().own_diagonal(least_gain, descent, inside)
        diagonal, lift = np.ones(len(descent)), OFFSET_LIFT * least_gain
        reach = LONGEST_STEP * (self._unit + np.abs(self.primal[self.width :]).max())
        damping = np.abs(descent[self.width :]).max(initial=0.0) / reach
        diagonal[self.width :] = max(lift, damping)
        return diagonal, bool(damping > lift)

    def own_curvature(self, diagonal: Vector, step: Vector) -> float:
        if self.problem.whole.is_general:
            return float(step @ (diagonal * step))
        return super().own_curvature(diagonal, step)

    def store(self) -> None:
        state = self._state
        state.w, state.offsets, state.multipliers = (
            self.w,
            self.offsets,
            self.primal[self.of_coupling],
        )
        state.place(self.beta, None)

    @cached_property
    def _unit(self) -> float:
        """About how large the residuals are."""
        return self.problem.unit + float(self.lengths.mean() * np.linalg.norm(self.w))

    def _weights(self) -> Vector:
        """The heavy ones together are made as stiff as all the rest, or as their boxes need."""
        if not len(heavy := self.problem.heavy):
            whole = self.problem.whole
            return intercept_weights(len(self.every), not (whole.is_general or whole.fixes_sums))
        squares = self.problem.lengths**2
        weights, widths = np.ones(len(self.every)), self.qp.upper - self.qp.lower
        share = np.delete(squares, heavy).sum() / len(heavy) or 1.0
        usual = squares.mean() / len(self.every) or 1.0
        weights[heavy] = share / np.where(squares[heavy] > 0, squares[heavy], usual)
        if 0 < (width := np.median(widths)) < np.inf:
            weights[heavy] = np.minimum(weights[heavy], widths[heavy] / width)
        return weights
