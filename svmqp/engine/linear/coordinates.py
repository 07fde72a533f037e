"""Dual coordinate descent with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).

A sweep costs no more than one product, and where rows share few features, as texts do, some dozens
of them reach the optimum. The groups' sums are held by a quadratic penalty, with a step of their
multipliers μ after each sweep (Sun, Luo and Ye, 2020).
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import EPSILON, TINY, Indices, Vector
from svmqp.engine.iterate import FeatureIterate
from svmqp.engine.linear.point import feature_rows
from svmqp.engine.newton.design import CALL_COST, factor_cost
from svmqp.engine.progress import Run
from svmqp.numerics.compiling import inlined, reordered
from svmqp.numerics.rows import Rows, add_row, prefetch_row, row_dot
from svmqp.qp import feasible, leftovers

# The penalty's curvature, as a share of a usual row's.
PENALTY = 0.08
# Each step goes this many times as far as its own minimum (Young, 1954).
RELAXATION = 1.3
# Progress is judged after each round, which is the work of this many whole sweeps.
ROUND = 6
# Newton's method would take about this many factors, or products, on the free rows; and sweeps.
NEWTON_FACTORS, NEWTON_PRODUCTS, NEWTON_SWEEPS = 10, 2000, 30
# This share of that is spent even if progress is slow, as it often is at first.
LEAST_SHARE = 0.1
# A violation of this many roundings of the targets is none.
NOISE = 400 * EPSILON


class _Dual(NamedTuple):
    """`curvature` counts the ridge and the penalty."""

    rows: Indices
    group: Indices
    target: Vector
    lower: Vector
    upper: Vector
    ridge: Vector
    curvature: Vector
    penalty: float


def coordinate_descent(state: FeatureIterate, run: Run) -> bool:
    """Improve β and w while that promises to be cheaper than Newton's method.

    Returns whether they reached the optimum.
    """
    run.log("coordinate descent")
    problem, qp, features = state.problem, state.qp, state.features
    curvature = problem.lengths**2 + qp.ridge
    penalty = PENALTY * float(np.median(curvature) or curvature.max()) or 1.0
    # Copies, as Numba compiles again for each mix of read-only and writable arrays.
    target, lower, upper, ridge = np.array([qp.target, qp.lower, qp.upper, qp.ridge])
    rows, group = feature_rows(problem), qp.group.copy()
    dual = _Dual(rows, group, target, lower, upper, ridge, curvature + penalty, penalty)
    beta, w, offsets = state.beta.copy(), state.w.copy(), state.offsets.copy()
    point = beta, w, offsets, leftovers(qp, beta)
    order, seed, noise = problem.every.copy(), np.ones(1, np.uint64), NOISE * problem.unit
    round_cost, spent, worst, rise = ROUND * qp.size * features.row_cost, 0.0, math.inf, math.inf
    while worst > noise and run.clock.allows(partial(min, worst / problem.unit, 1.0)):
        before, (worst, rise) = rise, _round(features.rows, dual, *point, order, seed, worst, noise)
        free, spent = int(qp.free(beta).sum()), spent + round_cost
        budget = NEWTON_SWEEPS * qp.size * features.row_cost + min(
            NEWTON_FACTORS * factor_cost(min(free, features.width)),
            NEWTON_PRODUCTS * (free * features.row_cost + CALL_COST),
        )
        # The dual's rise in a round goes as the square of the violations.
        rate = math.log(before / (rise + TINY) + TINY) / 2
        is_slow = not round_cost * math.log(worst / noise + TINY) < budget * rate
        if spent > budget or (is_slow and spent > LEAST_SHARE * budget):
            break
    state.w, state.offsets = w, offsets
    state.place(feasible(qp, beta), None)
    return worst <= noise


@inlined
def _shuffle(order: Indices, count: int, seed: Any) -> None:
    """Fisher and Yates's, by Knuth's linear congruential generator."""
    for k in range(count - 1, 0, -1):
        seed[0] = seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((seed[0] >> np.uint64(32)) * np.uint64(k + 1)) >> np.uint64(32)
        order[k], order[other] = order[other], order[k]


@reordered
def _round(
    X: Rows,
    dual: _Dual,
    beta: Vector,
    w: Vector,
    offsets: Vector,
    excess: Vector,
    order: Indices,
    seed: Any,
    worst: float,
    noise: float,
) -> tuple[float, float]:
    """Returns the last sweep's worst violation, and about how far the dual rose in all of them.

    A variable that its bound holds by more than the worst violation sits out the rest of the round.
    """
    rows, group, target, lower, upper, ridge, curvature, penalty = dual
    count, work, rise = len(order), 0, 0.0
    while True:
        _shuffle(order, count, seed)
        is_whole, held_by, worst, work, i = count == len(order), worst, 0.0, work + count + 16, 0
        while i < count:
            v = np.uint64(order[i])
            prefetch_row(X, max(rows[order[min(i + 2, count - 1)]], 0))
            gradient = target[v] + offsets[group[v]] - ridge[v] * beta[v]
            gradient -= row_dot(X, rows[v], w) if rows[v] >= 0 else 0.0
            if beta[v] != (upper[v] if gradient > 0 else lower[v]):
                new = min(max(beta[v] + RELAXATION * gradient / curvature[v], lower[v]), upper[v])
                change, beta[v] = new - beta[v], new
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
        if worst <= noise and not is_whole:
            count = len(order)
        elif worst <= noise or work > ROUND * len(order):
            return worst, rise
