"""Bounds for the soft margins that state no dual QP: a smooth loss, or the L1 penalty.

By Fenchel's duality, every α within its box and with Σαy = 0 gives the lower bound

    Σ Cᵢ dual_term(αᵢ/Cᵢ) − penalty*(v),     v = Σ αᵢyᵢ φ(xᵢ).

For ½‖w‖², penalty* is ½‖v‖². For ‖w‖₁ it is 0 where ‖v‖∞ ≤ 1, and α is shrunk until that holds.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svmqp.arrays import EPSILON, Vector
from svmqp.certificate.allowance import Bound, independent_sum
from svmqp.certificate.convexity import assumptions, indefiniteness
from svmqp.certificate.duality import TOL_SHARE, Assessment
from svmqp.certificate.record import Certificate, relative_gap
from svmqp.certificate.scores import Scores, score, score_rows, with_precise_rows
from svmqp.kernels.features import FeatureTiles
from svmqp.losses import Loss, states_dual_terms
from svmqp.numerics.centring import exactly_centred
from svmqp.numerics.doubled import DOUBLED_ERROR, dot
from svmqp.numerics.rows import dense
from svmqp.qp import Candidate, DualQP, feasible, leftovers
from svmqp.svms import Noun, SoftMargin
from svmqp.svms.base import as_floats

# Covers the roundings in each term, the logarithms' among them, and in their pairwise sum.
TERM_ERROR = 64 * EPSILON
# A feature whose correlation is this close to 1 is held there while others are brought back.
TIGHT = 1e-3
# The least squares that does so takes a dense copy of those features, of up to this many values.
MOST_TRIMMED_VALUES = 5_000_000


class _PenaltyConjugate(NamedTuple):
    """penalty*(v) at a β for which it is finite, and how far the given β was from giving w."""

    bound: Bound
    beta: Vector
    stationarity: float


def has_conjugate_bound(svm: Noun) -> bool:
    """Whether the conjugates of its loss and its penalty are both known, and α = 0 is feasible."""
    if not isinstance(svm, SoftMargin) or callable(svm.penalty) or not states_dual_terms(svm.loss):
        return False
    assert isinstance(svm.loss, Loss)
    lower, upper, ridge = svm.loss.slopes
    return lower <= 0 <= upper and (ridge > 0 or math.isfinite(upper - lower))


def nearest_qp(svm: SoftMargin) -> DualQP:
    """The dual QP whose α has the same box and the same sum."""
    assert isinstance(svm.loss, Loss)
    scaling = svm.intercept_scale
    return svm.signed_qp(as_floats, svm.costs, svm.loss.slopes, intercept_scaling=scaling)


def conjugate_certify(svm: SoftMargin, candidate: Candidate, tol: float) -> Assessment:
    """The primal at (w, b), and the dual at the nearest feasible α."""
    qp = nearest_qp(svm)
    result = _assess(svm, qp, candidate, tol, score(qp, candidate))
    bounds, size = result.certificate, tol * abs(result.objective)
    spread = bounds.primal - bounds.dual
    is_rounding = spread > TOL_SHARE * size and spread - 2 * bounds.rounding <= size
    if is_rounding and result.scores.expansion is not None:
        precise = with_precise_rows(qp.gram, result.scores, qp.gram.present)
        return _assess(svm, qp, candidate, tol, precise)
    return result


def with_feasible_alpha(svm: SoftMargin, result: Assessment) -> Assessment:
    """Under ‖w‖₁, the same model beside the α that gave its lower bound, if that had to move."""
    qp, found, tol = nearest_qp(svm), result.candidate, result.certificate.tol
    if svm.penalty != "l1" or result.certificate.stationarity <= tol:
        return result
    features = _centred(qp, result.scores, 0.0)[0]
    assert features is not None
    beta = _l1_conjugate(qp, features, feasible(qp, found.beta), tol).beta
    return _assess(svm, qp, replace(found, beta=beta), tol, result.scores)


def _assess(
    svm: SoftMargin, qp: DualQP, candidate: Candidate, tol: float, scores: Scores
) -> Assessment:
    assert isinstance(svm.loss, Loss)
    given, b, costs = candidate.beta, float(candidate.offsets[0]), svm.costs
    residuals, beta = scores.residuals(qp, candidate.offsets), feasible(qp, given)
    shortfalls = np.where(costs > 0, svm.signs * residuals, 0.0)
    primal, loss_errors = _primal(svm, scores, b, shortfalls, beta)

    features, centred_b = _centred(qp, scores, b)
    if svm.penalty == "l1":
        assert features is not None
        conjugate, beta, stationarity = _l1_conjugate(qp, features, beta, tol)
    else:
        conjugate, beta, stationarity = _l2_conjugate(qp, features, scores, beta)
    shares = np.clip(svm.signs * beta / (costs + (costs == 0)), *svm.loss.slopes[:2])
    terms = costs * svm.loss.dual_term(shares)
    dual = float(terms.sum()) - conjugate.value
    size = float(np.abs(terms).sum() + np.abs(beta).sum()) + abs(conjugate.value)
    allowance = conjugate.allowance + TERM_ERROR * size
    missed = 0.0
    if qp.fixes_sums:
        # What rounding leaves of Σαy is priced at b, its multiplier.
        allowance += 2 * (1 + abs(centred_b)) * abs(float(leftovers(qp, beta)[0]))
        missed = abs(float(leftovers(qp, given)[0]))

    widening = 0.0
    if features is None:
        widening = indefiniteness(qp, beta, qp.ridge * beta, scores.squared_norm)
    upper, lower = primal.value + primal.allowance + widening, dual - allowance - widening
    outside = max(0.0, float(np.maximum(qp.lower - given, given - qp.upper).max()))
    certificate = Certificate(
        primal=math.inf if math.isnan(upper) else upper,
        dual=-math.inf if math.isnan(lower) else lower,
        gap=relative_gap(upper, lower),
        tol=tol,
        box_violation=outside / (float(np.abs(given).max()) or 1.0),
        equality_violation=missed / (float(np.abs(given).sum()) or 1.0),
        primal_violation=0.0,
        stationarity=stationarity,
        complementarity=_complementarity(svm.loss, shortfalls, svm.signs * given, costs),
        rounding=primal.allowance + allowance,
        assumptions=(*assumptions(qp), "bounded by the conjugates of the loss and the penalty"),
    )
    point = replace(candidate, w=scores.w, expansion=scores.expansion)
    return Assessment(
        point, scores, residuals, loss_errors, primal.value, dual, widening, certificate
    )


def _primal(
    svm: SoftMargin, scores: Scores, b: float, shortfalls: Vector, beta: Vector
) -> tuple[Bound, Vector]:
    """A loss is αr plus a convex remainder, which is largest at an end of r's range of rounding."""
    assert isinstance(svm.loss, Loss)
    shift = abs(b) / svm.intercept_scale if svm.intercept_scale else math.inf if b else 0.0
    if svm.penalty == "l1":
        assert scores.w is not None
        penalty = float(np.abs(scores.w).sum()) + shift
    else:
        penalty = (scores.squared_norm + shift * shift) / 2
    value = penalty + float((svm.costs * svm.loss(shortfalls)).sum())

    alpha, roundings = svm.signs * beta, 2 * EPSILON * np.abs(shortfalls)
    reach = scores.error * (svm.costs > 0) + roundings
    low, high = (svm.loss.derivatives(shortfalls + side * reach)[0] for side in (-1, 1))
    loss_errors = reach * np.maximum(svm.costs * high - alpha, alpha - svm.costs * low)
    exposure = beta - (0.0 if scores.expansion is None else scores.expansion / 2)
    allowance = float(loss_errors.sum() + np.abs(alpha) @ roundings) + TERM_ERROR * abs(value)
    return Bound(value, allowance + independent_sum(exposure * scores.error)), loss_errors


def _centred(qp: DualQP, scores: Scores, b: float) -> tuple[FeatureTiles | None, float]:
    """The features and b, moved to the origin if Σαy = 0, where its rounding then matters less."""
    features = qp.gram.feature_tiles
    # A subclass keeps digits beyond float64's, which moving would lose.
    if type(features) is not FeatureTiles or not qp.fixes_sums:
        return features, b
    if (moved := exactly_centred(features.features)) is features.features:
        return features, b
    return FeatureTiles(moved), b - float(dense(features.features[:1] - moved[:1])[0] @ scores.w)


def _l2_conjugate(
    qp: DualQP, features: FeatureTiles | None, scores: Scores, beta: Vector
) -> _PenaltyConjugate:
    if features is not None:
        assert scores.w is not None
        v = features.precise_combine(qp.rows, beta)[0]
        square, error, distance = dot(v, v), 0.0, float(np.square(v - scores.w).sum())
    else:
        assert scores.expansion is not None
        own = scores
        if not np.array_equal(beta, scores.expansion):
            own = score_rows(qp.gram, None, beta)
            if scores.is_precise.any():
                own = with_precise_rows(qp.gram, own, np.flatnonzero(beta))
        square, error = own.squared_norm, independent_sum(beta * own.error)
        distance = abs(float((beta - scores.expansion) @ (own.high - scores.high)))
    stationarity = math.sqrt(distance / (max(scores.squared_norm, square, 0.0) or 1.0))
    square += _intercept_correlation(qp, beta) ** 2
    return _PenaltyConjugate(Bound(square / 2, error / 2), beta, stationarity)


def _l1_conjugate(
    qp: DualQP, features: FeatureTiles, beta: Vector, tol: float
) -> _PenaltyConjugate:
    sizes = _correlations(qp, features, beta)
    largest = given = float(sizes.max())
    if largest > 1 + tol:
        trimmed = _trimmed(qp, features, beta, sizes)
        if (less := float(_correlations(qp, features, trimmed).max())) < largest:
            beta, largest = trimmed, less
    return _PenaltyConjugate(Bound(0.0, 0.0), beta / max(largest, 1.0), max(given - 1, 0.0))


def _intercept_correlation(qp: DualQP, beta: Vector) -> float:
    """A penalised intercept is one more feature, of constant value s."""
    return 0.0 if qp.fixes_sums else qp.intercept_scaling * abs(float(leftovers(qp, beta)[0]))


def _correlations(qp: DualQP, features: FeatureTiles, beta: Vector) -> Vector:
    """|Σ βᵢ φ(xᵢ)| for each feature and then for the intercept, rounded up."""
    v, rounding = features.precise_combine(qp.rows, beta)
    sizes = np.abs(v) + rounding * (qp.size * DOUBLED_ERROR / EPSILON)
    return np.asarray(np.append(sizes, _intercept_correlation(qp, beta)) * (1 + 2 * EPSILON))


def _trimmed(qp: DualQP, features: FeatureTiles, beta: Vector, sizes: Vector) -> Vector:
    """β moved, where its box has room, so that no correlation passes 1.

    Shrinking the whole of β does that too, but costs the bound as large a share as the excess.
    """
    tight = np.flatnonzero(sizes[:-1] > 1 - TIGHT)
    if len(tight) * qp.size > MOST_TRIMMED_VALUES:
        return beta
    constant = 1.0 if qp.fixes_sums else qp.intercept_scaling
    columns = np.vstack([dense(features.features[:, tight]).T, np.full(qp.size, constant)])
    v, limits = columns @ beta, np.append(np.ones(len(tight)), 0.0 if qp.fixes_sums else 1.0)
    room = np.sqrt(np.minimum(np.minimum(beta - qp.lower, qp.upper - beta), np.abs(beta)))
    step = np.linalg.lstsq(columns * room, np.clip(v, -limits, limits) - v)[0]
    return feasible(qp, beta + room * step)


def _complementarity(loss: Loss, shortfalls: Vector, alpha: Vector, costs: Vector) -> float:
    """How far α/Cᵢ is from the loss's slope; or, for a loss with a corner, r from the corner."""
    lower, upper, ridge = loss.slopes
    if ridge:
        misses = ridge * np.abs(alpha / (costs + (costs == 0)) - loss.derivatives(shortfalls)[0])
    else:
        is_held = np.where(shortfalls > 0, alpha >= costs * upper, alpha <= costs * lower)
        misses = np.abs(shortfalls) * ~is_held
    return float(misses.max(where=costs > 0, initial=0.0))
