"""The working copy of a primal, and the way from a candidate to its points and back."""

import numpy as np

from svmqp.arrays import EPSILON, Indices, Vector
from svmqp.certificate import Assessment
from svmqp.certificate.conjugates import nearest_qp
from svmqp.engine.primal.multipliers import Shifts
from svmqp.engine.primal.risk import Point, Risk, best_intercept, quadratic
from svmqp.kernels.features import FeatureTiles
from svmqp.losses import Loss
from svmqp.numerics.centring import exactly_centred
from svmqp.numerics.doubled import dot
from svmqp.numerics.rows import dense, take
from svmqp.qp import Candidate, feasible
from svmqp.svms import SoftMargin

# An expansion that is within this share of a feasible β is replaced by it.
ALIKE = 1e-9


class WorkingPrimal:
    """The problem on the `rows` that carry weight.

    `features` are at the origin if b is free, and may lack columns that are empty.
    """

    def __init__(self, svm: SoftMargin) -> None:
        assert isinstance(svm.loss, Loss)
        self.svm, self.loss, self._qp, costs = svm, svm.loss, nearest_qp(svm), svm.costs
        self.rows: Indices = np.flatnonzero(costs > 0)
        self.risk = Risk(svm.signs[self.rows], costs[self.rows], svm.loss, svm.intercept_scale)
        self.features = features = svm.gram.feature_tiles
        self._centre = np.zeros(0 if features is None else features.width)
        if features is not None:
            X = whole = features.features
            if svm.intercept_mode == "free" and (X := exactly_centred(whole)) is not whole:
                self._centre = dense(whole[:1] - X[:1])[0]
            X = X if len(self.rows) == svm.n_samples else take(X, self.rows)
            features = features if X is whole else FeatureTiles(X)
            narrow, self._used = features.in_use
            self.features = narrow or features
        b = best_intercept(self.risk, str(svm.penalty))
        size = len(self.rows) if self.features is None else self.features.width
        #: w = 0 with its best b.
        self.blank = Point(np.zeros(size), b, np.zeros(len(self.rows)))

    def point(self, start: Candidate) -> Point | None:
        """A start's own w if it has one that fits, or else the model that its α implies.

        Under ‖w‖₁ it implies none, and serves only as the multipliers of a loss with a corner.
        """
        beta, w = feasible(self._qp, start.beta)[self.rows], start.w
        b = float(start.offsets[0]) if self.risk.intercept_scaling else 0.0
        if self.features is None:
            return self._with_fitting_b(Point(beta, b, beta))
        if w is not None and len(w) == len(self._centre):
            return Point(w[self._used], b - float(self._centre @ w), beta)
        if self.svm.penalty == "l1":
            return None if self.loss.slopes.ridge else self.blank._replace(beta=beta)
        w = self.features.combine(np.arange(len(beta)), beta)
        return self._with_fitting_b(Point(w, b - float(self._centre[self._used] @ w), beta))

    def candidate(self, point: Point) -> Candidate:
        if self.features is not None:
            beta, w = (
                feasible(self._qp, self._on_every_row(point.beta)),
                np.zeros(len(self._centre)),
            )
            w[self._used] += point.coefs
            return Candidate(beta, np.array([point.b + dot(self._centre, w)]), w=w)
        # Where β is all but 0 or Cᵢ, c can be just outside the box, and β itself is closer.
        shares, box = self.risk.signs * point.coefs / self.risk.costs, self.loss.slopes
        coefs = np.where((box.lower < shares) & (shares < box.upper), point.coefs, point.beta)
        beta, own = feasible(self._qp, self._on_every_row(coefs)), self._on_every_row(point.coefs)
        is_alike = np.abs(beta - own).max() <= ALIKE * np.abs(beta).max()
        return Candidate(beta, np.array([point.b]), expansion=beta if is_alike else own)

    def objective(self, point: Point) -> float:
        coefs, scaling, values = point.coefs, self.risk.intercept_scaling, self._values(point.coefs)
        shift = abs(point.b) / scaling if scaling else 0.0
        if self.svm.penalty == "l1":
            penalty = np.abs(coefs).sum() + shift
        else:
            penalty = (coefs @ (values if self.features is None else coefs) + shift * shift) / 2
        shortfalls = 1 - self.risk.signs * (values - point.b)
        return float(penalty + self.risk.costs @ self.loss(shortfalls))

    def shifts(self, result: Assessment, roundings: float) -> Shifts:
        """That many times what rounding β does to Σ βᵢxᵢ, and rounding w and b to each f(xᵢ)."""
        beta, b = result.candidate.beta[self.rows], abs(float(result.candidate.offsets[0]))
        correlations = np.array([EPSILON * np.abs(beta).sum()])
        if self.features is not None:
            own = self.features.precise_combine(np.arange(len(beta)), beta)[1]
            correlations = np.append(own, correlations)
        margins = result.scores.resolution[self.rows] + EPSILON * (1 + b)
        return Shifts(roundings * correlations, roundings * margins)

    def _values(self, coefs: Vector) -> Vector:
        """w·φ(xᵢ)"""
        if not coefs.any():
            return np.zeros(len(self.rows))
        if self.features is None:
            return self.svm.gram.tiles.product(self.rows, self.rows, coefs)
        return self.features.times(np.arange(len(self.rows)), coefs)

    def _with_fitting_b(self, point: Point) -> Point:
        """α alone does not give b, so it is searched for in each direction."""
        if not (scaling := self.risk.intercept_scaling):
            return point
        b, ridge, ones = point.b, scaling**-2, np.ones(len(self.rows))
        terms = self.risk.at(1 - self.risk.signs * (self._values(point.coefs) - b))
        for sign in (1.0, -1.0):
            penalty = quadratic(sign * ridge * b, ridge)
            length, terms = self.risk.line_search(terms, -sign * ones, penalty)
            b += sign * length
        return point._replace(b=b)

    def _on_every_row(self, values: Vector) -> Vector:
        whole = np.zeros(self.svm.n_samples)
        whole[self.rows] = values
        return whole
