"""The upper bound: the primal objective at a feasible (w, μ)."""

import math

import numpy as np

from svmqp.arrays import EPSILON, Vector
from svmqp.certificate.allowance import ASSEMBLY, Bound, independent_sum
from svmqp.certificate.scores import Scores
from svmqp.numerics.compiling import compiled
from svmqp.numerics.doubled import add_product, dot
from svmqp.numerics.linking import linked
from svmqp.qp import DualQP, Terms
from svmqp.qp.problem import best_response

# Bounding the primal of an interpolation takes the whole kernel matrix, of up to this many points.
MOST_INTERPOLATED = 5000


@compiled
def offset_cost(qp: Terms, offsets: Vector) -> float:
    if qp.intercept_scaling == math.inf:
        return -dot(offsets, qp.sums)
    if qp.intercept_scaling == 0:
        return math.inf if offsets[0] else 0.0
    return float(offsets[0] / qp.intercept_scaling) ** 2 / 2


def soft_primal(
    qp: Terms, scores: Scores, offsets: Vector, regulariser: float, residuals: Vector, beta: Vector
) -> tuple[Bound, Vector]:
    """The primal, and how much each variable's rounding could add to it."""
    expansion = np.zeros(len(scores.error)) if scores.expansion is None else scores.expansion
    errors = np.empty(len(beta))
    rows = expansion.copy(), scores.error.copy()
    return Bound(*soft_bound(qp, *rows, offsets, regulariser, residuals, beta, errors)), errors


@linked
def soft_bound(
    qp: Terms,
    expansion: Vector,
    errors: Vector,
    offsets: Vector,
    regulariser: float,
    residuals: Vector,
    beta: Vector,
    loss_errors: Vector,
) -> tuple[float, float]:
    """A loss is uβ plus a convex remainder, whose slope is the best response less β."""
    loss, terms, doubt, exposure = (0.0, 0.0), 0.0, 0.0, np.empty(len(errors))
    for row in range(len(errors)):
        exposure[row] = -expansion[row] / 2 * errors[row]
    for v in range(len(beta)):
        u, reach, box = residuals[v], errors[qp.rows[v]], (qp.lower[v], qp.upper[v], qp.ridge[v])
        slope = best_response(u, *box)
        loss = add_product(loss, slope, u - qp.ridge[v] * slope / 2)
        loss_errors[v] = reach * max(
            best_response(u + reach, *box) - beta[v], beta[v] - best_response(u - reach, *box)
        )
        doubt += loss_errors[v]
        exposure[qp.rows[v]] += beta[v] * reach
        terms += abs(slope) * max(abs(u), abs(qp.ridge[v] * slope))
    size = abs(regulariser) + abs(qp.constant) + terms + abs(offset_cost(qp, offsets))
    return regulariser + (loss[0] + loss[1]), doubt + independent_sum(exposure) + ASSEMBLY * size


def priced_primal(
    qp: DualQP, scores: Scores, offsets: Vector, regulariser: float, residuals: Vector, beta: Vector
) -> tuple[Bound, Vector, float]:
    """For the general dual: the primal, each row's error, and the worst relative violation.

    No feasible point is at hand near one that breaks a hard constraint. So each violation is
    charged at twice its multiplier, which is an exact penalty, and is reported as well. Where a
    slack can mend it, it is charged that slack's cost if that is more.
    """
    no_floor, no_ceiling = (np.isinf(end) & (qp.ridge == 0) for end in (qp.lower, qp.upper))
    room = np.maximum(np.abs(beta), slack_costs(qp) - np.abs(beta))
    penalised = qp.terms._replace(
        lower=np.where(no_floor, beta - room, qp.lower),
        upper=np.where(no_ceiling, beta + room, qp.upper),
    )
    bound, loss_errors = soft_primal(penalised, scores, offsets, regulariser, residuals, beta)
    misses = np.maximum(no_ceiling * residuals, no_floor * -residuals)
    if not (misses > 0).any():
        return bound, loss_errors, 0.0
    sizes = np.abs(qp.target) + np.abs(scores.high[qp.rows]) + qp.offset_sizes(offsets)
    return bound, loss_errors, float((misses / (sizes + np.median(sizes[sizes > 0]))).max())


def slack_costs(qp: DualQP) -> Vector:
    """For each variable of a general dual, the cost of meeting its row by an offset; or else 0.

    A slack that several rows share, as in Crammer-Singer, is such an offset.
    """
    costs = np.zeros(qp.size)
    if qp.is_general and qp.sums.any():
        entries = qp.equalities.tocoo()
        kept = entries.data != 0
        np.maximum.at(
            costs, entries.row[kept], np.abs(qp.sums[entries.col[kept]] / entries.data[kept])
        )
    return costs


def hard_primal(
    qp: DualQP, scores: Scores, regulariser: float, residuals: Vector
) -> tuple[Bound, Vector, float]:
    """The primal at a feasible point near (w, b), each row's error, and the worst violation."""
    reach = scores.error[qp.rows]
    both = np.where(qp.lower < qp.upper, np.abs(residuals), -math.inf)
    misses = (
        both if qp.interpolates else np.where(qp.hard_side, qp.hard_side * residuals, -math.inf)
    )
    seen, possible = max(float(misses.max()), 0.0), max(float((misses + reach).max()), 0.0)
    loss_errors = np.where(misses + reach > 0, 2 * abs(regulariser) * reach, 0.0)
    loss_errors += np.abs(qp.hard_slopes) * reach
    most = regulariser * (1 + ASSEMBLY)
    if scores.expansion is not None:
        most += independent_sum(scores.expansion * scores.error) / 2
    if qp.interpolates:
        length = _correction_length(qp, misses + reach)
        bound = (math.sqrt(max(most, 0.0)) + length / math.sqrt(2)) ** 2 * (1 + ASSEMBLY)
        return Bound(regulariser, bound - regulariser), loss_errors, seen

    # Dividing (w, b) by the worst margin makes it feasible: the smallest where the constraints are
    # y f ≥ 1, and the largest where they are y f ≤ 1.
    sense, slopes = float(np.sign(qp.hard_side @ qp.target)), qp.hard_slopes
    if sense * seen >= 1:
        return Bound(math.inf, 0.0), loss_errors, seen

    def divided(cost: float, violation: float) -> tuple[float, float]:
        """The primal after that division, and its losses' rounding."""
        margin, shift = 1 - sense * violation, sense * violation * qp.target
        if not margin > 0:
            return math.inf, 0.0
        errors = reach + ASSEMBLY * (np.abs(residuals) + violation)
        loss = dot(slopes, residuals - shift) / margin
        return cost / margin**2 + loss, float(np.abs(slopes) @ errors) / margin

    value = divided(regulariser, seen)[0]
    return Bound(value, max(sum(divided(most, possible)) - value, 0.0)), loss_errors, seen


def _correction_length(qp: DualQP, misses: Vector) -> float:
    """A bound on the shortest change in (w, b/s) that moves each row by up to its miss.

    That is ‖misses‖ over the root of the smallest eigenvalue of K + s² on the distinct points.
    """
    present = np.flatnonzero(qp.lower < qp.upper)
    copies = qp.gram.first_copy[qp.rows[present]]
    points, first, which = np.unique(copies, return_index=True, return_inverse=True)
    targets = qp.target[present]
    if len(points) > MOST_INTERPOLATED or (targets != targets[first][which]).any():
        return math.inf
    # A free b costs nothing, so any s gives a bound.
    scaling = min(qp.intercept_scaling, float(qp.gram.lengths[points].max()))
    K = qp.gram.tiles.block(points, points) + scaling**2
    error = (qp.gram.tiles.roundings + len(points)) * EPSILON * float(np.trace(K))
    least = float(np.linalg.eigvalsh(K)[0]) - error
    size = float(np.linalg.norm(misses[present[first]]))
    return size / math.sqrt(least) if least > 0 else math.inf
