"""Choosing the floats of an answer together, where rounding each to its nearest opens the gap.

The terms of a score can be far larger than the score, but their errors can be made to cancel. The
floats near the optimum form a lattice, on which the KKT conditions are linear. So the best of them
is a closest vector. The unknowns are the free β, then μ, then any explicit w.
"""

import math
from typing import NamedTuple

import numpy as np

from svmqp.arrays import EPSILON, TINY, Indices, Matrix, Vector
from svmqp.certificate import Assessment, certify, score, with_precise_rows
from svmqp.engine.progress import Run
from svmqp.numerics.lattice import most_unknowns, nearest_floats
from svmqp.numerics.rows import dense
from svmqp.qp import Candidate, DualQP, leftovers

# Beside the free rows only so many are watched, the nearest to their margins.
MOST_ROWS = 400
# A second round mends what float64 mispredicted of the first.
ROUNDS = 2
# The share of the tolerance that each kind of condition may use.
SHARE = 0.4
# A margin shift costs its own size in the gap, so one past this share of the targets cannot help.
LARGEST_SHIFT = 1e-7


class _Conditions(NamedTuple):
    """Each of `values` + `slopes` @ move is to be within its width of zero."""

    slopes: Matrix
    values: Vector
    widths: Vector


def best_rounding(qp: DualQP, result: Assessment, run: Run) -> Assessment:
    """A certified answer with the same variables on their bounds, or else the one given."""
    found, tol = result.candidate, result.certificate.tol
    free, budget = np.flatnonzero(qp.free(found.beta)), SHARE * tol * abs(result.dual_objective)
    is_large = len(_unknowns(found, free)) > most_unknowns(result.certificate.error)
    if is_large or not 0 < budget < math.inf:
        return result
    run.log("lattice rounding")
    distances = np.abs(result.residuals - qp.ridge * found.beta) * ~qp.free(found.beta)
    watched = np.flatnonzero(qp.lower < qp.upper)
    watched = watched[np.argsort(distances[watched])[: len(free) + MOST_ROWS]]

    def assessed(candidate: Candidate) -> Assessment:
        rows = np.unique(qp.rows[watched])
        return certify(qp, candidate, tol, with_precise_rows(qp.gram, score(qp, candidate), rows))

    trial = assessed(found)
    for _ in range(ROUNDS):
        with np.errstate(divide="ignore"):
            kinds = [_margins(qp, trial, free, watched, budget)]
            kinds += [kind(qp, trial.candidate, free, budget) for kind in (_sums, _weights)]
            conditions = _Conditions(*map(np.concatenate, zip(*kinds, strict=True)))
            moved = _moved(qp, trial.candidate, free, conditions)
        if moved is None or run.clock.expired:
            break
        if (trial := assessed(moved)).certificate.optimal:
            return trial
    return result


def _unknowns(found: Candidate, free: Indices) -> Vector:
    return np.concatenate([found.beta[free], found.offsets, [] if found.w is None else found.w])


def _moved(qp: DualQP, found: Candidate, free: Indices, wanted: _Conditions) -> Candidate | None:
    """The floats that best meet the conditions, with each β kept well inside its box."""
    x, count = _unknowns(found, free), len(free)
    reach, grid = np.full(len(x), math.inf), np.zeros(len(x))
    reach[:count] = np.minimum(found.beta - qp.lower, qp.upper - found.beta)[free] / 2
    if len(found.offsets) == 2 and not qp.is_general:  # Users get their mean, which must be exact.
        grid[count : count + 2] = 2 * np.spacing(np.abs(found.offsets).max())
    if (moved := nearest_floats(x, *wanted, reach, grid)) is None:
        return None
    beta, (own, offsets, w) = (
        found.beta.copy(),
        np.split(moved, [count, count + len(found.offsets)]),
    )
    beta[free] = np.clip(own, qp.lower[free], qp.upper[free])
    return Candidate(beta, offsets, None if found.w is None else w)


def _margins(
    qp: DualQP, result: Assessment, free: Indices, watched: Indices, budget: float
) -> _Conditions:
    """Each gradient stays where it costs no more than its share of the budget.

    A gradient costs the room that β has in its direction, or less if there is a ridge.
    """
    found, share = result.candidate, budget / max(len(free), 1)
    beta, gradient = found.beta, result.residuals - qp.ridge * found.beta
    size = np.abs(qp.target) + np.abs(result.scores.high[qp.rows]) + qp.offset_sizes(found.offsets)
    limit = np.maximum(LARGEST_SHIFT * (size + size.mean()), 2 * np.abs(gradient))
    ends = share / np.abs([qp.upper - beta, beta - qp.lower])
    ends = np.minimum(np.maximum(ends, np.sqrt(2 * share * qp.ridge)), limit)
    # An equality of the primal may miss by what its multiplier and `tol` allow.
    miss = np.minimum(share / np.abs(beta), SHARE * result.certificate.tol * size.mean())
    above, below = np.where(ends.any(axis=0), ends, miss)[:, watched]

    slopes = [-qp.ridge[free] * (watched[:, None] == free), _equalities(qp, watched)]
    if found.w is None:
        slopes[0] -= qp.gram.tiles.block(qp.rows[watched], qp.rows[free])
    else:
        slopes.append(-_features(qp, watched))
    values = gradient[watched] - (above - below) / 2
    return _Conditions(np.hstack(slopes), values, (above + below) / 2)


def _sums(qp: DualQP, found: Candidate, free: Indices, budget: float) -> _Conditions:
    """The equalities hold to rounding; or a penalised μ is −s² Σβ."""
    B, excess, s = _equalities(qp, free).T, leftovers(qp, found.beta), qp.intercept_scaling
    slopes = np.pad(B, ((0, 0), (0, len(_unknowns(found, free)) - len(free))))
    if not qp.fixes_sums:
        slopes *= s
        slopes[0, len(free)] = 1 / (s or 1.0)
        return _Conditions(slopes, s * excess + found.offsets / (s or 1.0), np.sqrt([budget]))
    sizes = np.abs(found.beta) @ np.abs(_equalities(qp, np.arange(qp.size)))
    sizes += EPSILON * sizes.max(initial=0.0) + TINY**0.5
    # Taking an excess out of β moves w by that much of a row's features.
    longest = (np.abs(B) * qp.gram.lengths[qp.rows[free]]).max(axis=1, initial=0.0)
    return _Conditions(slopes, excess, np.minimum(4 * EPSILON * sizes, budget**0.5 / longest))


def _weights(qp: DualQP, found: Candidate, free: Indices, budget: float) -> _Conditions:
    """An explicit w is Σβφ, and half the square of the difference is its part of the gap."""
    if found.w is None or (features := qp.gram.feature_tiles) is None:
        return _Conditions(np.empty((0, len(_unknowns(found, free)))), np.empty(0), np.empty(0))
    count, v = len(found.w), features.precise_combine(qp.rows, found.beta.copy())[0]
    slopes = [-_features(qp, free).T, np.zeros((count, len(found.offsets))), np.eye(count)]
    return _Conditions(np.hstack(slopes), found.w - v, np.sqrt(np.full(count, budget) / count))


def _equalities(qp: DualQP, variables: Indices) -> Matrix:
    """Some rows of B, where u = t − w·φ + Bμ. With no intercept, μ stays 0."""
    if qp.is_general:
        return dense(qp.equalities[variables])
    return np.asarray(np.eye(len(qp.sums))[qp.group[variables]] * (qp.intercept_scaling > 0))


def _features(qp: DualQP, variables: Indices) -> Matrix:
    assert qp.gram.feature_tiles is not None
    return dense(qp.gram.feature_tiles.features[qp.rows[variables]])
