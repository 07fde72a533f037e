"""An unfinished answer that is worse than w = 0, shrunk towards it until it is no worse."""

import math
from dataclasses import replace

import numpy as np

from svmqp.arrays import Vector
from svmqp.certificate import Assessment, assess, best_offsets, relative_gap, score
from svmqp.certificate.primal import offset_cost
from svmqp.qp import Candidate, DualQP

# Past this many halvings, nothing is left of w but its rounding.
MOST_HALVINGS = 120


def no_worse_than_zero(qp: DualQP, result: Assessment) -> Assessment:
    """The result itself, or the best point found on the line from it to w = 0 with its best b."""
    found, bounds = result.candidate, result.certificate
    zero = score(qp, Candidate(np.zeros(qp.size), found.offsets))
    centre = best_offsets(qp, zero)
    residuals = qp.target + centre[qp.group]
    if (qp.hard_side * residuals > 0).any() or qp.interpolates:
        return result  # w = 0 is not feasible.
    baseline = _primal(qp, 0.0, centre, residuals)
    if result.objective + bounds.rounding <= baseline and not bounds.primal_violation:
        return result

    # The primal is convex along the line. Powers of two scale w and its scores exactly.
    best, share, offsets = baseline, 0.0, centre
    own, norm = best_offsets(qp, result.scores), abs(result.scores.squared_norm)
    values, previous = result.scores.high[qp.rows], math.inf
    for trial in 0.5 ** np.arange(MOST_HALVINGS):
        between = centre + trial * (own - centre)
        residuals = qp.target + between[qp.group] - trial * values
        value = _primal(qp, trial**2 * norm, between, residuals) + trial * bounds.rounding
        if value < best:
            best, share, offsets = value, trial, between
        elif value > previous:
            break
        previous = value
    scores = result.scores.scaled(share) if share else zero
    candidate = Candidate(_shrunk(qp, found.beta, share), offsets, scores.w, scores.expansion)
    shrunk = assess(qp, candidate, bounds.tol, scores)
    # The lower bound that was reached still holds.
    primal, dual = shrunk.certificate.primal, max(shrunk.certificate.dual, bounds.dual)
    if shrunk.certificate.optimal or relative_gap(primal, dual) <= bounds.tol:
        return shrunk
    certificate = replace(shrunk.certificate, dual=dual, gap=relative_gap(primal, dual))
    return replace(shrunk, certificate=certificate)


def _primal(qp: DualQP, squared_norm: float, offsets: Vector, residuals: Vector) -> float:
    slopes = qp.best_response(residuals)
    loss = float(slopes @ (residuals - qp.ridge * slopes / 2))
    return squared_norm / 2 + offset_cost(qp.terms, offsets) + loss


def _shrunk(qp: DualQP, beta: Vector, share: float) -> Vector:
    """A feasible β for that share of w; β itself where the constraints allow none."""
    blank = np.zeros(qp.size)
    if qp.sums.any():
        ends = np.where(qp.sums[qp.group] > 0, qp.upper, qp.lower)
        blank = ends * (qp.sums / np.bincount(qp.group, ends))[qp.group]
    if qp.per_row(blank).any() or (blank < qp.lower).any() or (blank > qp.upper).any():
        return beta
    return blank + share * (beta - blank)
