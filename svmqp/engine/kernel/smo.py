"""SMO (Platt, 1998) on a dense block, with the second-order pairs of Fan, Chen and Lin (2005)."""

from typing import Any

import numpy as np

from svmqp.arrays import Indices, Vector
from svmqp.engine.working import FEW_GROUPS
from svmqp.numerics.compiling import compiled, inlined
from svmqp.numerics.lanes import (
    aligned,
    largest,
    load,
    magnitude,
    multiply_add,
    splat,
    store,
    where_greater,
    width,
)
from svmqp.numerics.linking import linked
from svmqp.qp import DualQP

GRADIENT, DIAGONAL, POSITION, GATES = range(4)
# A sweep over short groups passes over those whose violation is below this share of the last worst.
WORTH_A_STEP = 0.3


def smo(
    qp: DualQP,
    variables: Indices,
    beta: Vector,
    H: Any,
    gradient: Vector,
    tolerance: float,
    most_steps: int,
) -> tuple[Vector, int]:
    """β for these variables once no pair's violation passes `tolerance`, and the steps taken."""
    count, beta, floor = len(variables), beta.copy(), float(np.finfo(H.dtype).eps)
    lower, upper, group = qp.lower[variables], qp.upper[variables], qp.group[variables]
    if len(qp.sums) > FEW_GROUPS:
        order = np.argsort(group, kind="stable")
        starts = np.append(np.flatnonzero(np.diff(group[order], prepend=-1)), count)
        return beta, _sweeps(
            H,
            gradient.astype(H.dtype),
            beta,
            lower,
            upper,
            order,
            starts,
            tolerance,
            floor,
            most_steps,
        )
    table = aligned(GATES + 2 * len(qp.sums), count, H.dtype)
    table[:GATES], table[GATES:] = 0, -np.inf
    table[GRADIENT, :count] = gradient
    return beta, pair_steps(H, table, beta, lower, upper, group, tolerance, floor, most_steps)


@compiled
def _sweeps(
    H: Any,
    gradient: Any,
    beta: Vector,
    lower: Vector,
    upper: Vector,
    order: Indices,
    starts: Indices,
    tolerance: float,
    floor: float,
    most_steps: int,
) -> int:
    """Each of many groups in turn steps on its most violating pair (Keerthi et al., 2008)."""
    taken, threshold = 0, np.inf
    while True:
        worst = 0.0
        for group in range(len(starts) - 1):
            for _ in range((starts[group + 1] - starts[group]) // 2):
                i, j, top, bottom = 0, 0, -np.inf, np.inf
                for v in order[starts[group] : starts[group + 1]]:
                    if beta[v] < upper[v] and gradient[v] > top:
                        i, top = v, gradient[v]
                    if beta[v] > lower[v] and gradient[v] < bottom:
                        j, bottom = v, gradient[v]
                worst = max(worst, top - bottom)
                if not top - bottom > threshold:
                    break
                step = H.dtype.type(_pair_step(H, beta, lower, upper, i, j, top - bottom, floor))
                rising, falling = H[i], H[j]
                for v in range(len(gradient)):
                    gradient[v] += step * (falling[v] - rising[v])
                taken += 1
                if taken == most_steps:
                    return taken
        if not worst > tolerance:
            return taken
        threshold = max(WORTH_A_STEP * worst, tolerance)


@inlined
def _pair_step(
    H: Any, beta: Vector, lower: Vector, upper: Vector, i: int, j: int, slope: float, floor: float
) -> float:
    """Raise i and lower j by the best step that their boxes allow, and return it."""
    sides = np.float64(H[i, i]) + np.float64(H[j, j])
    curvature = max(sides - 2 * H[i, j], floor * abs(sides) + 1e-30)
    room_up, room_down = upper[i] - beta[i], beta[j] - lower[j]
    step: float = min(slope / curvature, min(room_up, room_down))
    beta[i] = upper[i] if step == room_up else min(beta[i] + step, upper[i])
    beta[j] = lower[j] if step == room_down else max(beta[j] - step, lower[j])
    return step


@linked
def pair_steps(
    H: Any,
    table: Any,
    beta: Vector,
    lower: Vector,
    upper: Vector,
    group: Indices,
    tolerance: float,
    floor: float,
    most_steps: int,
) -> int:
    """Each group has two rows of gates: 0 where a member can rise, or fall, and −∞ elsewhere."""
    for v in range(len(beta)):
        table[DIAGONAL, v], table[POSITION, v] = H[v, v], v
        table[GATES + 2 * group[v], v] = 0.0 if beta[v] < upper[v] else -np.inf
        table[GATES + 2 * group[v] + 1, v] = 0.0 if beta[v] > lower[v] else -np.inf
    groups, nothing = (table.shape[0] - GATES) // 2, splat(-np.inf, H)
    i, j, step, idle = 0, 0, 0.0, 0
    for taken in range(most_steps):
        rising = GATES + 2 * (taken % groups)
        # Apply the last step to the gradients, and find the variable that most wants to rise.
        best, where = nothing, nothing
        for at in range(0, H.shape[1], width(H)):
            change = load(H, (j, at)) - load(H, (i, at))
            gradient = multiply_add(change, step, load(table, (GRADIENT, at)))
            store(table, (GRADIENT, at), gradient)
            key = gradient + load(table, (rising, at))
            where = where_greater(key, best, load(table, (POSITION, at)), where)
            best = where_greater(key, best, key, best)
        top, step = largest(best), 0.0
        i = int(largest(where_greater(top, best, 0.0, where))) if top > -np.inf else 0

        # Its partner is the one whose exact line search would gain the most.
        best, where, widest = nothing, nothing, nothing
        for at in range(0, H.shape[1], width(H)):
            slope = top - load(table, (GRADIENT, at)) + load(table, (rising + 1, at))
            ends = load(table, (DIAGONAL, at)) + H[i, i]
            curvature = multiply_add(load(H, (i, at)), -2.0, ends)
            least = multiply_add(magnitude(ends), floor, 1e-30)
            key = slope * magnitude(slope) / where_greater(curvature, least, curvature, least)
            where = where_greater(key, best, load(table, (POSITION, at)), where)
            best = where_greater(key, best, key, best)
            widest = where_greater(slope, widest, slope, widest)
        if not (largest(widest) > tolerance and largest(best) > 0):
            idle += 1
            if idle == groups:
                return taken
            continue
        j, idle = int(largest(where_greater(largest(best), best, 0.0, where))), 0

        step = _pair_step(H, beta, lower, upper, i, j, top - table[GRADIENT, j], floor)
        for v in (i, j):
            table[rising, v] = 0.0 if beta[v] < upper[v] else -np.inf
            table[rising + 1, v] = 0.0 if beta[v] > lower[v] else -np.inf
    return most_steps
