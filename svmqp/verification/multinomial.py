"""Multinomial logistic regression, which is no QP: its optimum, to verify models against.

The optimum is found by a truncated Newton method (Dembo and Steihaug, 1983). By Fenchel's duality,
any probabilities Q whose weighted sums match the classes' totals bound it below, by

    Σ Cᵢ entropy(Qᵢ) − ½‖Σ φ(xᵢ) αᵢᵀ‖²,     αᵢ = Cᵢ (Yᵢ − Qᵢ),

where Yᵢ marks row i's class. With no intercept the sums are free.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import entr, log_softmax, softmax

from svmqp.arrays import EPSILON, Matrix, Vector
from svmqp.certificate import Certificate, relative_gap
from svmqp.certificate.scores import score_rows
from svmqp.engine import Clock
from svmqp.recovery.functions import Output, solution_of
from svmqp.results import Solution
from svmqp.svms import JointClassifier
from svmqp.verification.claim import Claim
from svmqp.verification.primal import SOLVER, Measured, PrimalOptimum

MOST_NEWTON_STEPS, MOST_CG_STEPS = 200, 2000
# Each Newton system is solved to this relative residual.
FORCING = 1e-4
# A step that moves no score by more than this is within the reach of the quadratic model.
SAFE_STEP = 0.1
# Covers the roundings in each row's exponentials and logarithms, relative to its scores.
ROW_ERROR = 16 * EPSILON


@dataclass(frozen=True, eq=False, repr=False)
class Multinomial(JointClassifier):
    """min ½Σ‖wₖ‖² − Σ Cᵢ log softmax(f(xᵢ))_yᵢ, on the linear kernel, with b free or absent."""

    def slacks(self, scores: Matrix, level: float | None) -> Any:
        return -log_softmax(scores, axis=1)[np.arange(len(scores)), self.targets]


class MultinomialOptimum(PrimalOptimum):
    def __init__(self, svm: Multinomial, tol: float, clock: Clock) -> None:
        self._svm, self._tol, self._costs = svm, tol, svm.C * svm.weights
        self._marks, self.has_b = np.eye(svm.outputs)[svm.targets], svm.intercept_mode == "free"
        reference = self._solution(*self._minimiser(clock), "ENGINE")
        if clock.expired and not reference.certificate.optimal:
            reference = replace(reference, status="user_limit")
        super().__init__(reference, True, self.has_b)

    def measured(self, claim: Claim) -> Measured:
        assert claim.w is not None
        return Measured(self._solution(claim.w, claim.b * self.has_b, 0.0, SOLVER), {})

    def _minimiser(self, clock: Clock) -> tuple[Matrix, Vector, float]:
        """w, b, and how far the last step moved f."""
        X, costs = self._svm.X, self._costs[:, None]
        centre = np.zeros(X.shape[1])
        if self.has_b and not sparse.issparse(X):
            X = X - (centre := X.mean(axis=0))
        # The last row of the unknowns is b, as the weight of a constant feature with no penalty.
        constant = np.full((X.shape[0], 1), -1.0 * self.has_b)
        X = sparse.hstack([X, constant], "csr") if sparse.issparse(X) else np.hstack([X, constant])
        ridge = np.append(np.ones(len(centre)), 1.0 - self.has_b)[:, None]
        w, moved = np.zeros((X.shape[1], self._svm.outputs)), np.inf

        def objective(w: Matrix) -> float:
            return float((ridge * w * w).sum() / 2 + self._costs @ self._svm.slacks(X @ w, None))

        for _ in range(MOST_NEWTON_STEPS):
            P = softmax(X @ w, axis=1)
            step = _newton_step(X, ridge, costs, P, ridge * w - X.T @ (costs * (self._marks - P)))
            size, value = float(np.abs(X @ step).max()), objective(w)
            if clock.expired or not np.isfinite(size) or moved / 2 <= size < np.sqrt(EPSILON):
                break
            moved = size
            while size > SAFE_STEP and not objective(w + step) < value:
                step, size = step / 2, size / 2
            w += step
        return w[:-1], w[-1] + centre @ w[:-1], moved

    def _solution(self, w: Matrix, b: Vector, f_error: float, solver: str) -> Solution:
        svm, costs = self._svm, self._costs
        columns = [score_rows(svm.gram, column, None) for column in w.T]
        scores = np.column_stack([each.high for each in columns]) - b
        objective = float((w * w).sum() / 2 + costs @ svm.slacks(scores, None))
        Q = self._balanced(softmax(scores, axis=1))
        alpha = costs[:, None] * (self._marks - Q)
        v = np.array([score_rows(svm.gram, None, column).w for column in alpha.T]).T
        dual = float(costs @ entr(Q).sum(axis=1) - (v * v).sum() / 2)
        sizes = 1 + np.abs(scores).max(axis=1) + np.abs(b).max()
        rounding = ROW_ERROR * float(costs @ sizes + objective)
        upper, lower = objective + rounding, dual - rounding
        certificate = Certificate(
            primal=upper,
            dual=lower,
            gap=relative_gap(upper, lower),
            tol=self._tol,
            box_violation=0.0,
            equality_violation=0.0,
            primal_violation=0.0,
            stationarity=float(np.linalg.norm(w - v) / (np.linalg.norm(w) or 1.0)),
            complementarity=f_error,
            rounding=2 * rounding,
        )
        outputs = [Output(*each) for each in zip(columns, alpha.T, strict=True)]
        fields: dict[str, Any] = {"objective": objective, "solver": solver, "form": "primal"}
        return solution_of(svm, svm.X, outputs, b, None, certificate, **fields)

    def _balanced(self, P: Matrix) -> Matrix:
        """P, mixed with enough of one distribution to make its sums the classes' totals."""
        if not self.has_b:
            return P
        totals, missing = self._costs @ self._marks, self._costs @ (self._marks - P)
        share = min(float(np.abs(missing / totals).max()), 1.0)
        return np.asarray((1 - share) * P + (share * totals + (1 - share) * missing) / totals.sum())


def _newton_step(X: Any, ridge: Matrix, costs: Matrix, P: Matrix, gradient: Matrix) -> Matrix:
    """Among those that sum to 0 over the classes, since a shift of every score changes no loss."""
    diagonal = ridge + (X * X).T @ (costs * P * (1 - P)).mean(axis=1, keepdims=True) + EPSILON

    def curvature(flat: Vector) -> Any:
        changes = P * (X @ (step := flat.reshape(gradient.shape)))
        changes -= P * changes.sum(axis=1, keepdims=True)
        return (ridge * step + X.T @ (costs * changes)).ravel()

    def preconditioned(flat: Vector) -> Any:
        table = flat.reshape(gradient.shape)
        return ((table - table.mean(axis=1, keepdims=True)) / diagonal).ravel()

    hessian, scaling = (
        LinearOperator((gradient.size,) * 2, each) for each in (curvature, preconditioned)
    )
    descent = gradient.mean(axis=1, keepdims=True) - gradient
    step: Vector = cg(hessian, descent.ravel(), rtol=FORCING, maxiter=MOST_CG_STEPS, M=scaling)[0]
    return step.reshape(gradient.shape)
