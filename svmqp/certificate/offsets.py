"""The offsets μ, which are b, that go with a given w."""

import math

import numpy as np

from svmqp.arrays import EPSILON, TINY, Interval, Mask, Matrix, Vector
from svmqp.certificate.scores import Scores
from svmqp.numerics.compiling import inlined
from svmqp.numerics.linking import linked
from svmqp.qp import DualQP, Terms
from svmqp.qp.feasible import group_excess
from svmqp.qp.problem import residual


def offset_interval(thresholds: Vector, can_rise: Mask, can_fall: Mask) -> Interval:
    """Every μ that satisfies the KKT conditions; its ends cross where they cannot all hold."""
    return (
        float(thresholds.max(where=can_fall, initial=-math.inf)),
        float(thresholds.min(where=can_rise, initial=math.inf)),
    )


@inlined
def middle(interval: Interval) -> float:
    """The midpoint, or the one finite end."""
    low, high = interval
    if abs(low) < math.inf and abs(high) < math.inf:
        return (low + high) / 2
    return low if abs(low) < math.inf else high if abs(high) < math.inf else 0.0


def offset_intervals(
    qp: DualQP, beta: Vector, residuals: Vector, offsets: Vector
) -> list[Interval]:
    """Each offset's optimal range, given an optimal β: a single point once a variable is free."""
    can_rise, can_fall = beta < qp.upper, beta > qp.lower
    intervals = []
    for group, offset in zip(qp.members, offsets.tolist(), strict=True):
        low = high = 0.0
        if qp.fixes_sums and not (can_rise[group] & can_fall[group]).any():
            thresholds = (qp.ridge * beta - residuals)[group]
            low, high = offset_interval(thresholds, can_rise[group], can_fall[group])
        intervals.append((offset + min(low, 0.0), offset + max(high, 0.0)))
    return intervals


def kkt_offsets(qp: DualQP, beta: Vector, scores: Scores, shift: Vector | float = 0.0) -> Vector:
    """The offsets for a β that is optimal up to rounding, with free residuals at −shift."""
    table = np.array([scores.high, scores.low, scores.error])
    return levelled_offsets(qp.terms, beta, table, qp.ridge * beta - shift)


@linked
def levelled_offsets(qp: Terms, beta: Vector, table: Matrix, wanted: Vector) -> Vector:
    """Those that bring the free residuals to `wanted`, from a table of high, low and error."""
    offsets = np.zeros(len(qp.sums))
    # The second round corrects the first one's rounding.
    for turn in range(2 * len(offsets) * (qp.intercept_scaling > 0)):
        group, offset = turn // 2, offsets[turn // 2]
        weighted, weights, quietest, low, high = 0.0, 0.0, math.inf, -math.inf, math.inf
        raised = raised_weights = 0.0
        for v in range(len(beta)):
            if qp.group[v] != group:
                continue
            row, can_rise, can_fall = qp.rows[v], beta[v] < qp.upper[v], beta[v] > qp.lower[v]
            u = residual(qp.target[v], qp.target_low[v], offset, table[0, row], table[1, row])
            threshold = wanted[v] - u
            low, high = (
                max(low, threshold) if can_fall else low,
                min(high, threshold) if can_rise else high,
            )
            if can_rise and can_fall:
                # The rows with the least rounding in their scores have the most say.
                noise = table[2, row] + EPSILON * (abs(table[0, row]) + abs(offset)) + TINY
                if noise < quietest:
                    kept, quietest = (noise / quietest) ** 2, noise
                    weighted, weights = weighted * kept, weights * kept
                    raised, raised_weights = raised * kept, raised_weights * kept
                weight = (quietest / noise) ** 2
                weighted, weights = weighted + weight * threshold, weights + weight
                if beta[v] > 0:
                    raised, raised_weights = raised + weight * threshold, raised_weights + weight
        upper, lower = raised / raised_weights, (weighted - raised) / (weights - raised_weights)
        if quietest < upper - lower < math.inf and raised_weights < 0.999 * weights:
            # Both sides were aimed past their margins, and each is to keep its share of that.
            offsets[group] += (upper + lower) / 2
        elif weights or qp.intercept_scaling == math.inf:
            offsets[group] += weighted / weights if weights else middle((low, high))
        else:
            offsets[group] = -(qp.intercept_scaling**2) * group_excess(qp, beta)[0]
    if len(offsets) == 2:
        # Users get their mean and half their difference, which on this grid have no rounding.
        size = max(abs(offsets[0]), abs(offsets[1]))
        grid = 2 * (np.nextafter(size, math.inf) - size)
        for group in range(2):
            offsets[group] = np.rint(offsets[group] / grid) * grid
    return offsets


def best_offsets(qp: DualQP, scores: Scores) -> Vector:
    """The offsets that minimise the primal for this w, whatever β is. By bisection on the slope."""
    offsets = np.zeros(len(qp.sums))
    if qp.intercept_scaling == 0:
        return offsets
    residuals = scores.residuals(qp, offsets)
    if qp.is_hard:
        # Rows that need u ≤ 0 bound μ from above. Between the bounds, the losses are linear.
        ends = offset_interval(-residuals, np.isinf(qp.upper), np.isinf(qp.lower))
        if (slope := math.fsum(qp.hard_slopes)) and ends[0] <= ends[1]:
            return np.clip([-slope * qp.intercept_scaling**2], *ends)
        return np.array([middle(ends)])

    def is_rising(offsets: Vector) -> Mask:
        slopes = np.bincount(qp.group, qp.best_response(residuals + offsets[qp.group])) - qp.sums
        return np.asarray(slopes + offsets / qp.intercept_scaling**2 > 0)

    reach = 2 * np.abs(residuals).max() + TINY
    # Where a box leaves out 0, its loss is not least at u = 0, and the best μ may be further off.
    for _ in range(64 * bool((qp.lower > 0).any() or (qp.upper < 0).any())):
        if is_rising(offsets + reach).all() and not is_rising(offsets - reach).any():
            break
        reach = 2 * reach + 1
    else:
        reach = 2 * np.abs(residuals).max() + TINY
    low, high = offsets - reach, offsets + reach
    for _ in range(64):
        offsets = (low + high) / 2
        rising = is_rising(offsets)
        low, high = np.where(rising, low, offsets), np.where(rising, offsets, high)
    return np.where(np.abs(offsets) > TINY, offsets, 0.0)
