"""The augmented Lagrangian method's state: β, and the primal point (w, μ, ν) as one vector."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Vector
from svmqp.engine.iterate import FeatureIterate
from svmqp.engine.newton.design import Design
from svmqp.engine.newton.hessian import Hessian
from svmqp.engine.working import SHORT_GROUP, WorkingQP
from svmqp.kernels.factored_features import FactoredFeatures
from svmqp.numerics.rows import Rows, as_rows, make_rows
from svmqp.qp import leftovers

# With no row of a group inside its box, its offset has no curvature. It gets this share of a row's,
# and the line search sizes the step.
OFFSET_LIFT = 1e-9
# A general dual's μ may have flat directions with no end, so its steps are damped to this many
# times the residuals' size (Levenberg, 1944).
LONGEST_STEP = 4.0


class PrimalDual:
    def __init__(self, state: FeatureIterate) -> None:
        self.problem, self.qp, self.features = state.problem, state.qp, state.features
        self.beta, self.coupling = state.beta.copy(), state.problem.coupling
        self.primal = np.concatenate([state.w, state.offsets, state.multipliers])
        #: Where the offsets μ, and a coupling's multipliers ν, are in `primal`.
        self.of_groups = slice(len(state.w), len(state.w) + len(state.offsets))
        self.of_coupling = slice(self.of_groups.stop, None)
        self.totals = precise_totals(state)
        #: For progress reports, as of the last outer step.
        self.estimate_gap: Callable[[], float] = state.estimate_gap

    @cached_property
    def unit(self) -> float:
        """About how large the residuals are."""
        return self.problem.unit + float(self.problem.lengths.mean() * np.linalg.norm(self.w))

    @cached_property
    def weights(self) -> Vector | None:
        """Each variable's multiple of σ, unless all are 1.

        The heavy ones together are made as stiff as all the others, or as their boxes call for.
        """
        if not len(heavy := self.problem.heavy):
            return None
        squares = self.problem.lengths**2
        weights, widths = np.ones(self.qp.size), self.qp.upper - self.qp.lower
        share = np.delete(squares, heavy).sum() / len(heavy) or 1.0
        usual = squares.mean() / self.qp.size or 1.0
        weights[heavy] = share / np.where(squares[heavy] > 0, squares[heavy], usual)
        if 0 < (width := np.median(widths)) < np.inf:
            weights[heavy] = np.minimum(weights[heavy], widths[heavy] / width)
        return weights

    @cached_property
    def design(self) -> Design:
        """Each variable's a = (x, −e_group, −E's row), so that its residual is t − a·(w, μ, ν)."""
        qp = self.qp
        places, ones = np.arange(qp.size + 1), np.full(qp.size, -1.0)
        border = make_rows(places, qp.group, ones, len(qp.sums))
        if self.coupling:
            groups = sparse.csr_array((ones, qp.group, places), (qp.size, len(qp.sums)))
            border = as_rows(sparse.hstack([groups, -self.coupling.E], format="csr"))
        return Design(self.features, feature_rows(self.problem), border)

    @cached_property
    def hessian(self) -> Hessian:
        return Hessian(self.design)

    def ridge(self, gain: Vector, gradient: Vector) -> tuple[Vector, bool]:
        """What the Hessian's diagonal has beside the losses, and whether that damps the step."""
        ridge, width = np.ones(len(gradient)), self.features.width
        lift, damping = OFFSET_LIFT * (gain[0] if self.weights is None else gain.min()), 0.0
        if self.problem.whole.is_general:
            reach = LONGEST_STEP * (self.unit + np.abs(self.primal[width:]).max())
            damping = np.abs(gradient[width:]).max(initial=0.0) / reach
        ridge[width:] = max(lift, damping)
        return ridge, bool(damping > lift)

    def own_curvature(self, ridge: Vector, step: Vector) -> float:
        """The curvature along a step that does not come from the losses."""
        if self.problem.whole.is_general:
            return float(step @ (ridge * step))
        return float(step[: self.features.width] @ step[: self.features.width])

    @cached_property
    def eliminates_offsets(self) -> bool:
        return self.problem.has_many_groups or isinstance(self.features, FactoredFeatures)

    @cached_property
    def terms(self) -> tuple[Rows, Rows, int, int]:
        """Each variable's coefficients on the outputs' points, then on single entries of (w, ν).

        Also those points, the number of outputs, and the most terms that a short group can have.
        """
        features, rows = self.features, self.problem.data_rows(self.problem.every)
        if isinstance(features, FactoredFeatures):
            A, X, outputs = features.matrix[rows], features.points.rows, features.outputs
        else:
            A, X, outputs = sparse.eye_array(features.count, format="csr")[rows], features.rows, 1
        A.resize(self.qp.size, A.shape[1])
        most = SHORT_GROUP * int(np.diff(A.indptr).max()) + len(self.primal[self.of_coupling])
        if self.coupling:
            A = sparse.hstack([A, -self.coupling.E], format="csr")
        return as_rows(A), X, outputs, most + 1

    @property
    def w(self) -> Vector:
        return self.primal[: self.features.width]

    @property
    def offsets(self) -> Vector:
        return self.primal[self.of_groups]

    def residual_change(self, variables: Indices, step: Vector) -> Vector:
        """μ + Eν − w·x at some variables in order, for a step in (w, μ, ν)."""
        if not self.eliminates_offsets:
            return self.design.times(variables, -step)
        scores = self.features.times(self.qp.rows[variables], step[: self.features.width])
        scores, offsets = self.problem.masked(scores, variables), step[self.of_groups]
        offsets = offsets[0] if len(offsets) == 1 else offsets[self.qp.group[variables]]
        change: Vector = np.subtract(offsets, scores, out=scores)
        if self.coupling:
            change += self.coupling.times(variables, step[self.of_coupling])
        return change

    def gradient(self, variables: Indices) -> Vector:
        """The dual's gradient at some variables, in order."""
        qp = self.qp
        which = slice(None) if len(variables) == qp.size else variables
        gradient = self.residual_change(variables, self.primal) + qp.target[which]
        gradient -= qp.ridge[which] * self.beta[which]
        return gradient

    def store(self, state: FeatureIterate) -> None:
        state.w, state.offsets = self.w, self.offsets
        state.multipliers = self.primal[self.of_coupling]
        state.place(self.beta, None)


def feature_rows(problem: WorkingQP) -> Indices:
    """Each variable's row, or −1 if it has no features."""
    rows, own = np.full(problem.qp.size, -1), problem.data_rows(problem.every)
    rows[: len(own)] = own
    return rows


def precise_totals(state: FeatureIterate) -> Vector:
    """−Σβx, then each equality's excess: the Lagrangian's gradient in (w, μ, ν), less w."""
    beta, coupling = state.beta, state.problem.coupling
    excess = coupling.excess(beta) if coupling else np.empty(0)
    return np.concatenate([-state.implied_w(beta)[0], leftovers(state.qp, beta), excess])
