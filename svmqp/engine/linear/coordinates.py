"""Dual coordinate descent with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).

A sweep costs no more than one product, and where rows share few features, as texts do, some dozens
of them reach the optimum. The groups' sums are held by a quadratic penalty, with a step of their
multipliers μ after each sweep (Sun, Luo and Ye, 2020).
"""

import math
from typing import Any

import numpy as np

from svmqp.arrays import EPSILON, TINY, Indices, Vector
from svmqp.engine.linear.face import descend_face, moved
from svmqp.engine.linear.lagrangian import inside_box
from svmqp.engine.linear.point import PrimalDual
from svmqp.engine.newton.design import factor_cost
from svmqp.numerics.compiling import inlined
from svmqp.numerics.linking import linked_reordered
from svmqp.numerics.portable import portable
from svmqp.numerics.products import add_row, prefetch_row, row_dot
from svmqp.numerics.rows import Rows
from svmqp.qp import Terms
from svmqp.qp.feasible import group_excess

# The penalty's curvature, as a share of a usual row's.
PENALTY = 0.08
# Each step goes this many times as far as its own minimum (Young, 1954), but for the ridge's part,
# which the other variables do not take back.
RELAXATION = 1.3
# Progress is judged after each round, which is the work of this many whole sweeps; or this many,
# between runs of conjugate gradients.
ROUND, SHORT_ROUND = 6, 2
# Those cost about this many sweeps, times the root of the number of free variables. A round ends
# early for them if less than this share of those meet or leave a bound in a sweep.
FACE_SWEEPS, SETTLED = 0.7, 0.002
# A run cuts the violations to this share. It goes to the end once they are under this many targets
# over the number of free variables, as few more are then likely to come free.
FACE_REDUCTION, FEW_CROSSINGS = 1e-4, 30.0
# Newton's method would take about this many factors, or products, on the free rows; and sweeps.
NEWTON_FACTORS, NEWTON_PRODUCTS, NEWTON_SWEEPS = 10, 2000, 30
# This share of that is spent even if progress is slow, as it often is at first; and this share on
# conjugate gradients.
LEAST_SHARE, LEAST_FACE_SHARE = 0.1, 0.3
# A violation of this many roundings of the targets is none.
NOISE = 400 * EPSILON


@portable
def coordinate_descent(point: PrimalDual, usual: float, unit: float) -> bool:
    """Improve β and w while that promises to be cheaper than Newton's method.

    Returns whether they reached the optimum. `usual` is a row's curvature, and `unit` a target.
    """
    qp, design, size, noise = point.qp, point.design, len(point.every), NOISE * unit
    order, excess, seed = point.every.copy(), group_excess(qp, point.beta), np.zeros(1, np.uint64)
    sweep, penalty, worst, rise = size * design.row_cost, PENALTY * usual, math.inf, math.inf
    spent, on_face, first_worst, first_spent = 0.0, False, 0.0, 0.0
    while point.may_go_on():
        before = rise
        worst, rise, work, suits_face = _round(
            design.X, design.rows, qp, point.lengths, penalty, point.beta, point.primal, excess,
            order, seed, worst, noise, on_face,
        )  # fmt: skip
        if not worst > noise:
            break
        free, spent = inside_box(qp, point.beta, point.every, np.empty(0)), spent + work * sweep
        if on_face:
            rate = math.log(first_worst / worst + TINY) / (spent - first_spent)
        else:  # The dual's rise goes as the square of the violations.
            rate = math.log(before / (rise + TINY) + TINY) / 2 / (work * sweep)
        # One round is too few to judge by, unless it ended early as the free variables had settled.
        if not on_face and suits_face and (before < math.inf or work < ROUND):
            on_face, first_worst, first_spent = True, worst, spent

        budget = NEWTON_SWEEPS * sweep + min(
            NEWTON_FACTORS * factor_cost(min(len(free), design.width)),
            NEWTON_PRODUCTS * (len(free) * design.row_cost + design.call_cost),
        )
        is_tried = spent - first_spent > budget * (LEAST_FACE_SHARE if on_face else LEAST_SHARE)
        if spent > budget or (is_tried and not math.log(worst / noise) < budget * rate):
            break
        if on_face and len(free):
            goal = FACE_REDUCTION * worst if worst * len(free) > FEW_CROSSINGS * unit else 0.0
            spent += len(free) * design.row_cost * descend_face(
                design.X, design.rows, qp, point.lengths, penalty, point.beta, point.primal,
                excess, free, max(goal, noise / 4),
            )  # fmt: skip
    return worst <= noise


@inlined
def shuffle(order: Indices, count: int, seed: Any) -> None:
    """Fisher and Yates's, by Knuth's linear congruential generator."""
    for k in range(count - 1, 0, -1):
        seed[0] = seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((seed[0] >> np.uint64(32)) * np.uint64(k + 1)) >> np.uint64(32)
        order[k], order[other] = order[other], order[k]


@linked_reordered
def _round(
    X: Rows,
    rows: Indices,
    qp: Terms,
    lengths: Vector,
    penalty: float,
    beta: Vector,
    w: Vector,
    excess: Vector,
    order: Indices,
    seed: Any,
    worst: float,
    noise: float,
    on_face: bool,
) -> tuple[float, float, float, bool]:
    """Returns the last sweep's worst violation, about how far the dual rose in all of them, their
    work in whole sweeps, and whether conjugate gradients are or would be cheaper.

    A variable that its bound holds by more than the worst violation sits out the rest of the round.
    """
    group, target, lower, upper, ridge = qp.group, qp.target, qp.lower, qp.upper, qp.ridge
    offsets, sweeps = w[X.width :], SHORT_ROUND if on_face else ROUND
    count, work, rise, total = len(order), 0, 0.0, 0.0
    while True:
        shuffle(order, count, seed)
        is_whole, held_by, worst, work, i = count == len(order), worst, 0.0, work + count + 16, 0
        before, rise, free, crossings = rise, 0.0, 0, 0
        while i < count:
            v = np.uint64(order[i])
            prefetch_row(X, max(rows[order[min(i + 2, count - 1)]], 0))
            gradient = target[v] + offsets[group[v]] - ridge[v] * beta[v]
            gradient -= row_dot(X, rows[v], w) if rows[v] >= 0 else 0.0
            if beta[v] != (upper[v] if gradient > 0 else lower[v]):
                curvature = (lengths[v] * lengths[v] + penalty) / RELAXATION + ridge[v]
                new, change = moved(beta[v], gradient / curvature, lower[v], upper[v])
                is_free = (lower[v] < new) & (new < upper[v])
                stays_free = is_free & (lower[v] < beta[v]) & (beta[v] < upper[v])
                beta[v], free, crossings = new, free + is_free, crossings + 1 - stays_free
                worst, rise = max(worst, abs(gradient)), rise + change * gradient
                offsets[group[v]] -= penalty * change
                excess[group[v]] += change
                if rows[v] >= 0:
                    add_row(X, rows[v], change, w)
            elif abs(gradient) > held_by:
                count -= 1
                order[i], order[count] = order[count], order[i]
                continue
            i += 1
        for g in range(len(excess)):
            offsets[g] -= penalty * excess[g]
            worst = max(worst, penalty * abs(excess[g]))
        total, rate = total + rise, math.log(before / (rise + TINY) + TINY) / 2
        is_slow = before > 0 and math.log(worst / noise + TINY) > FACE_SWEEPS * free**0.5 * rate
        is_due = on_face or (is_slow and free < X.width / 2)
        is_over = work > sweeps * len(order) or (is_due and crossings < SETTLED * free)
        if worst <= noise and not is_whole:
            count = len(order)
        elif worst <= noise or is_over:
            return worst, total, work / len(order), is_due
