"""The duality gap of a candidate, with an allowance for the rounding in its own computation.

Sums are compensated, so the error that remains is that of the scores. It is taken at its worst
wherever it could move a row across its margin. Where it only shifts both bounds together, the
rows' errors are taken to be independent.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from svmqp.arrays import Interval, Vector
from svmqp.certificate.allowance import ASSEMBLY
from svmqp.certificate.convexity import assumptions, indefiniteness
from svmqp.certificate.dual import dual_bound, excess_price
from svmqp.certificate.primal import hard_primal, offset_cost, priced_primal, soft_primal
from svmqp.certificate.record import DEFAULT_TOL, Certificate, relative_gap
from svmqp.certificate.scores import Scores, score, with_precise_rows
from svmqp.numerics.compiling import inlined
from svmqp.numerics.doubled import dot
from svmqp.numerics.linking import linked
from svmqp.qp import Candidate, DualQP, Terms, feasible, leftovers

# The gap that is aimed for, as a share of the tolerance.
TOL_SHARE = 0.1
# Where a kernel value takes more multiply-adds than this, double-double is too dear for that aim.
COSTLY_VALUE, COSTLY_SHARE = 150, 0.5
# Bounds this small, for the terms that cancel in them, show a general dual's optimum to be zero.
CANCELLED = 64 * ASSEMBLY


@dataclass(frozen=True, eq=False)
class Assessment:
    candidate: Candidate
    scores: Scores
    #: u, for each variable.
    residuals: Vector
    #: How much each variable's rounding could add to the primal.
    loss_errors: Vector
    #: The primal at the candidate, less any hard constraints, and the dual at its repaired β.
    objective: float
    dual_objective: float
    #: By how much each bound was widened because the kernel matrix is PSD only to its rounding.
    indefiniteness: float
    certificate: Certificate


def aimed_share(qp: DualQP) -> float:
    is_costly = qp.gram.feature_tiles is None and qp.gram.tiles.value_cost > COSTLY_VALUE
    return COSTLY_SHARE if is_costly else TOL_SHARE


def certify(
    qp: DualQP, candidate: Candidate, tol: float = DEFAULT_TOL, scores: Scores | None = None
) -> Assessment:
    return refined(qp, assess(qp, candidate, tol, scores or score(qp, candidate)))


def refined(qp: DualQP, result: Assessment) -> Assessment:
    """Assessed again on more precise scores, if their rounding may be what holds the gap open."""
    candidate, tol = result.candidate, result.certificate.tol
    for whole_support in (False, True):
        bounds, expansion = result.certificate, result.scores.expansion
        size = max(abs(result.objective), abs(result.dual_objective))
        goal, spread = aimed_share(qp) * tol * size, bounds.primal - bounds.dual
        if expansion is None or spread <= goal or spread - 2 * bounds.rounding > tol * size:
            break
        wanted = qp.per_row(result.loss_errors) > goal / (4 * qp.size)
        if whole_support:
            wanted |= expansion != 0
        coarse = np.flatnonzero(wanted & ~result.scores.is_precise)
        if len(coarse):
            result = assess(qp, candidate, tol, with_precise_rows(qp.gram, result.scores, coarse))
    return result


def assess(qp: DualQP, candidate: Candidate, tol: float, scores: Scores) -> Assessment:
    """Bounds on the optimum: the primal at (w, μ), and the dual at the nearest feasible β."""
    offsets = np.array(candidate.offsets, np.float64)
    residuals = scores.residuals(qp, offsets)
    beta, norm = feasible(qp, candidate.beta), scores.squared_norm
    objective = norm / 2 + offset_cost(qp.terms, offsets) + qp.constant
    if qp.is_general:
        primal, loss_errors, violation = priced_primal(
            qp, scores, candidate.offsets, objective, residuals, beta
        )
        objective = primal.value
    elif qp.is_hard:
        primal, loss_errors, violation = hard_primal(qp, scores, objective, residuals)
        objective += dot(qp.hard_slopes, residuals)
    else:
        primal, loss_errors = soft_primal(qp.terms, scores, offsets, objective, residuals, beta)
        objective, violation = primal.value, 0.0
    excess = leftovers(qp, beta)
    dual, stationarity, vanishes = dual_bound(qp, scores, norm, beta, excess, residuals)

    # With w = 0 the primal is known to its last digits, so its being zero means something.
    is_zero = vanishes and all(abs(bound.value) <= bound.allowance for bound in (primal, dual))
    widening = 0.0 if is_zero else indefiniteness(qp, beta, residuals, norm)
    upper, lower = bounds(qp.terms, offsets, primal, dual)
    upper, lower = upper + widening, lower - widening
    if qp.is_general:
        lower -= excess_price(qp, scores, beta, candidate.offsets, excess)
        size = abs(qp.constant) + abs(norm) + float(np.abs(beta) @ np.abs(qp.target))
        is_zero = bool(np.abs([upper, lower]).max() <= CANCELLED * size)
    given = np.array(candidate.beta, np.float64)
    excess_given = excess if np.array_equal(given, beta) else leftovers(qp, given)
    scales = qp.equality_scales if qp.is_general else 1.0
    outside, missed, slackness = violations(qp.terms, given, beta, residuals, excess_given / scales)
    certificate = Certificate(
        primal=upper if not math.isnan(upper) else math.inf,
        dual=lower if not math.isnan(lower) else -math.inf,
        gap=0.0 if is_zero else relative_gap(upper, lower),
        tol=tol,
        box_violation=outside,
        equality_violation=missed,
        primal_violation=violation,
        stationarity=stationarity,
        complementarity=slackness,
        rounding=primal.allowance + dual.allowance,
        assumptions=assumptions(qp),
    )
    point = replace(candidate, w=scores.w, expansion=scores.expansion)
    return Assessment(
        point, scores, residuals, loss_errors, objective, dual.value, widening, certificate
    )


@inlined
def bounds(qp: Terms, offsets: Vector, primal: Interval, dual: Interval) -> Interval:
    """The upper and the lower, each from a value and its allowance."""
    # Fixed sums were themselves rounded, and μ is their price.
    price = abs(offset_cost(qp, offsets)) if qp.intercept_scaling == math.inf else 0.0
    return primal[0] + primal[1], dual[0] - dual[1] - ASSEMBLY * price


@linked
def violations(
    qp: Terms, given: Vector, beta: Vector, residuals: Vector, excess: Vector
) -> tuple[float, float, float]:
    """How far the given β leaves its box, and its sums; and the repaired one's complementarity."""
    outside = largest = total = missed = slackness = 0.0
    for v in range(len(beta)):
        outside = max(outside, qp.lower[v] - given[v], given[v] - qp.upper[v])
        largest, total = max(largest, abs(given[v])), total + abs(given[v])
        gradient = residuals[v] - qp.ridge[v] * beta[v]
        if beta[v] < qp.upper[v] if gradient > 0 else beta[v] > qp.lower[v]:
            slackness = max(slackness, abs(gradient)) + 0 * gradient
    for amount in excess[: len(excess) * (qp.intercept_scaling == math.inf)]:
        missed = max(missed, abs(amount))
    return outside / (largest or 1.0), missed / (total or 1.0), slackness
