"""The optimum of a dual QP: how far an answer is from it, and how far rounding could move it."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import EPSILON, Indices, Matrix, Vector
from svmqp.certificate import Assessment, offset_intervals
from svmqp.qp import DualQP
from svmqp.results import Solution
from svmqp.svms import SVM
from svmqp.verification.claim import Claim, qp_of
from svmqp.verification.tolerances import ROUNDINGS, Tolerances

# A range of f within this share of the numbers that f is summed from is rounding.
NEGLIGIBLE = 64 * ROUNDINGS["float64"]
# A w within this share of its terms, and too small to show beside b, is what is left of w = 0.
CANCELLED = 1e-4
NO_B = "b: none was given, so the best one for this w was used."


class Optimum:
    """A reference solution on the QP's scale, where w is unique, and the units of each error."""

    def __init__(self, reference: Solution) -> None:
        self.reference = reference
        self.svm: SVM = reference.svm.base
        self.qp, self.point = qp_of(self.svm), self.svm.encode(reference.answer)
        qp, beta, offsets = self.qp, self.point.beta, self.point.offsets
        self.scale, lengths = self.svm.score_scale(offsets), self.svm.gram.lengths
        self.values = (reference.scores + reference.b) * self.scale
        self.residuals = qp.target + offsets[qp.group] - self.values[qp.rows]
        self.rows = np.flatnonzero(self.svm.weights)
        #: The root sum of squares of the terms of w = Σβφ(x).
        self.terms = float(np.linalg.norm(beta * lengths[qp.rows]))

        # Class weights that balance only up to rounding leave one β that far from its bound.
        snapped = snapped_to_box(qp, beta, ROUNDINGS["float64"] * float(np.abs(beta).sum()))
        self.intervals = np.transpose(offset_intervals(qp, snapped, self.residuals, offsets))
        violation = float(kkt_violations(qp, snapped, self.residuals - qp.ridge * beta).max())

        # w and b are judged against the margin, or against f itself where that is smaller.
        unit, longest = score_unit(reference) * self.scale, float(lengths[self.rows].max())
        norm, offset = reference.norm * self.scale, float(np.abs(offsets).max())
        spread = float(np.ptp(self.values[self.rows])) + EPSILON * offset
        summands = self.terms * longest + (offset if norm <= CANCELLED * self.terms else 0.0)
        self.spread_unit = self.offset_unit = unit
        if spread <= NEGLIGIBLE * summands:
            self.norm_unit = max(norm, unit / (longest or 1.0))
        else:
            self.norm_unit, self.spread_unit = norm, min(unit, spread)
            if self.svm.task != "regression":
                height = np.abs(reference.scores[self.rows]).max() * self.scale
                self.offset_unit = min(unit, float(height + np.ptp(self.intervals, axis=0).max()))
        #: The reference's own error in f. Where the objective is flat, a closed gap leaves it open.
        self.uncertainty = (violation + EPSILON * offset) / self.spread_unit

    @property
    def objective_unit(self) -> float:
        """The optimum or, where that is 0, the loss of one row that misses by a unit."""
        size = abs(self.reference.objective)
        return size or float((self.qp.upper - self.qp.lower).max()) * score_unit(self.reference)

    def weight_error(self, claim: Claim, result: Assessment, rounding: float) -> float:
        """The error in f's variation over the rows, and in w itself where that was given."""
        given, exact = result.scores.high[self.rows], self.values[self.rows]
        errors: list[Any] = [variation_error(given, exact, self.spread_unit)]
        if claim.w is not None:
            scale = self.svm.score_scale(result.candidate.offsets)
            errors.append(np.linalg.norm(claim.w * scale - self._w()) / self.norm_unit)
        if claim.w is not None and claim.alpha is not None:
            implied = self.qp.per_row(result.candidate.beta) @ self._features
            miss = np.linalg.norm(implied - self._w()) - self._expansion_error(rounding)
            errors.append(miss / self.norm_unit)
        return nan_as_inf(np.max(errors))

    def offset_error(self, result: Assessment) -> float:
        miss = np.abs(self._offsets(result) - np.clip(self._offsets(result), *self.intervals)).max()
        return nan_as_inf(miss / self.offset_unit)

    def differing_rows(self, result: Assessment, tol: float) -> Indices:
        """Against the optimum with the nearest b. A row on its boundary may go either way."""
        exact = self.values - np.clip(self._offsets(result), *self.intervals).mean()
        given = result.scores.high - result.candidate.offsets.mean()
        if self.svm.task == "regression":
            # The primal is quadratic in w, so an error of tol leaves f uncertain by its root.
            return np.flatnonzero(np.abs(given - exact) > math.sqrt(tol) * self.offset_unit)
        decided = np.abs(exact) > self.reference.score_error * self.scale
        return np.flatnonzero(decided & ((given >= 0) != (exact >= 0)))

    def allowances(self, claim: Claim, rounding: float) -> Tolerances:
        """What rounding the optimum could add to each error. The claim decides only its form.

        The roundings of different numbers are taken to be independent, so they add in squares.
        """
        qp, beta, residuals, size = self.qp, self.point.beta, self.residuals, self.objective_unit
        if claim.w is None:
            in_w = self._expansion_error(rounding)
            in_values = in_w * self.svm.gram.lengths
        else:
            in_w = rounding * self.scale * self.reference.norm
            features = self._features
            squares = features.power(2) if sparse.issparse(features) else np.square(features)
            in_values = rounding * np.sqrt(squares @ self._w() ** 2)
        in_scores = in_values + rounding * np.abs(self.point.offsets).max()
        errors = in_scores[qp.rows]
        if qp.is_hard:
            primal = 4 * size * float(errors.max(where=beta != 0, initial=0.0))
        else:
            # To first order the losses' slopes cancel the norm's; what is left is their kinks.
            rise, fall = qp.best_response(residuals + errors), qp.best_response(residuals - errors)
            primal = float(errors @ np.maximum(np.maximum(rise - beta, beta - fall), 0.0))
        dual = rounding * float(np.abs(beta) @ np.abs(residuals)) + (rounding * self.terms) ** 2
        units = _row_units(self.values[self.rows], self.spread_unit)
        return Tolerances(
            primal=(primal + in_w**2) / size,
            dual=dual / size,
            feasibility=rounding,
            weights=float((in_values[self.rows] / units).max()),
            offset=float(np.median(in_scores[self.rows])) / self.offset_unit,
        )

    @property
    def _features(self) -> Any:
        """What a claim's w weights."""
        assert self.svm.gram.feature_tiles is not None
        return self.svm.gram.feature_tiles.features

    def _w(self) -> Vector:
        return self.reference.w * self.scale

    def _expansion_error(self, rounding: float) -> float:
        """How far a rounded α's w may be. On unscaled data even the reference's α misses its w."""
        own = self.reference.certificate.stationarity * self.scale * self.reference.norm
        return rounding * self.terms + 2 * own

    def _offsets(self, result: Assessment) -> Vector:
        """The answer's, less the constant that its error in w adds to f."""
        shift = np.median((result.scores.high - self.values)[self.rows])
        return np.asarray(result.candidate.offsets - shift)


def score_unit(reference: Solution) -> float:
    """The size of a difference in f that matters: the margin, or the spread of the targets."""
    svm = reference.svm.base
    if svm.task != "novelty" and (svm.task != "regression" or svm.y is None):
        return 1.0
    if svm.task == "regression":
        # One wild target would inflate the deviation, but not the interquartile range.
        targets = svm.targets if reference.svm.qp is None else qp_of(svm).target
        quartiles = float(np.ptp(np.quantile(targets, [0.25, 0.75])))
        return min(float(targets.std()), quartiles or math.inf) or 1.0
    return float(np.abs(reference.b).max()) or float(svm.gram.lengths.max()) ** 2 or 1.0


def variation_error(given: Matrix, exact: Matrix, spread_unit: float) -> float:
    """The worst row's relative error in w·φ(x), apart from a constant, which b could take up."""
    errors = given - exact
    misses = np.abs(errors - np.median(errors, axis=0))
    return float((misses / _row_units(exact, spread_unit)).max())


def _row_units(exact: Matrix, spread_unit: float) -> Matrix:
    return np.asarray(np.maximum(np.abs(exact - np.median(exact, axis=0)), spread_unit))


def nan_as_inf(error: Any) -> float:
    """A wild answer overflows, and its error must still compare as large."""
    return math.inf if math.isnan(error) else float(error)


def snapped_to_box(qp: DualQP, beta: Vector, distance: float) -> Vector:
    """β, with each entry that is within `distance` of a bound, or past it, put on that bound."""
    below, above = qp.upper - beta, beta - qp.lower
    nearest = np.where(below < above, qp.upper, qp.lower)
    return np.where(np.minimum(below, above) <= distance, nearest, beta)


def kkt_violations(qp: DualQP, beta: Vector, gradient: Vector) -> Vector:
    """For each row, the dual's steepest slope in a direction that the box leaves open."""
    rising = np.where(beta < qp.upper, gradient, 0.0)
    falling = np.where(beta > qp.lower, -gradient, 0.0)
    violations = np.zeros(qp.gram.size)
    np.maximum.at(violations, qp.rows, np.maximum(rising, falling))
    return violations
