"""One outer step of the augmented Lagrangian method, by semismooth Newton steps in (w, μ).

The Newton method is that of Qi and Sun (1993). The step maximises the dual less
½k‖β − β₀‖², with k = max(1/σ − r, 0). Its own dual is the primal with its corners rounded, a
function of the p + 1 numbers (w, μ) alone, whose slope at a row is

    β(u) = clip((u + kβ₀) / (r + k)).

Only rows inside the box bend it, so a Newton step costs one pass over the rows, and a system
on those inside.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from svmqp.arrays import EPSILON, Indices, Matrix, Vector
from svmqp.numerics.linking import linked, linked_reordered
from svmqp.numerics.portable import portable
from svmqp.numerics.vectors import inner, mixed, put
from svmqp.qp import Terms

if TYPE_CHECKING:
    from svmqp.engine.linear.point import PrimalDual

MOST_NEWTON_STEPS = 50
# An iterative step may leave this share of its error: the first while many rows meet or leave a
# bound, and down to the second as fewer do.
LOOSEST, TIGHTEST = 0.1, 1e-3
#: The rows of the table of variables. β is the unclipped, clipped, and was the anchor at the start.
LOWER, UPPER, GAIN, STIFFNESS, ANCHOR, UNCLIPPED, BETA = range(7)


@portable
def outer_step(
    point: "PrimalDual",
    active: Indices,
    sigma: float,
    dual_gradient: Vector,
    accuracy: float,
    copies: Vector,
) -> int:
    """Move `point` to the minimum and set β on `active`. Returns the number of Newton steps.

    They end once the Newton decrement is `accuracy` times the step's own size. If time runs out
    first, they count as `MOST_NEWTON_STEPS`. Each variable stands for so many `copies`, if any.
    """
    design, hessian = point.design, point.hessian
    table, least_gain = _variables(
        point.qp, point.weights, point.beta, active, sigma, dual_gradient, copies
    )
    steps, left, forcing, is_smooth = 0, math.inf, LOOSEST, False
    while True:
        change, inside, curvature, travelled = _clip(table, active)
        point.totals = mixed(1.0, point.totals, -1.0, design.combine(active, change))
        rounding = 256 * EPSILON * EPSILON * inner(point.primal, point.primal)
        enough = max(accuracy * travelled, rounding)
        if left <= enough or steps == MOST_NEWTON_STEPS:
            break
        if steps and not point.may_go_on():
            steps = MOST_NEWTON_STEPS
            break
        descent = mixed(-1.0, point.totals, -1.0, point.primal[: point.width])
        ridge, is_damped = point.own_diagonal(least_gain, descent, len(inside))
        hessian.update(inside, curvature, ridge)
        # After a step that met no bound the next is likely the last, and iterations that start
        # again have lost what they learnt of the Hessian.
        direction, missed = hessian.solve(descent, forcing, is_smooth * enough / 2, point.clock)
        decrement = inner(descent, direction)
        # An iterative step is taken in any case, as it costs more to find than to take.
        is_direct = hessian.is_current
        if not decrement > (enough if steps and is_direct else 0.0):
            break
        scores, bend = design.times(active, direction), point.own_curvature(ridge, direction)
        length, crossings = _line_search(table, scores, bend, decrement)
        point.primal = mixed(1.0, point.primal, length, direction)
        is_smooth = not (crossings or is_damped)
        left = decrement * (missed if is_smooth else math.inf if is_direct else 1.0)
        forcing = min(max(math.sqrt(crossings / (len(inside) + 1)), TIGHTEST), LOOSEST)
        steps += 1
    put(point.beta, active, table[BETA])
    return steps


@linked
def _variables(
    qp: Terms,
    weights: Vector,
    beta: Vector,
    active: Indices,
    sigma: float,
    gradient: Vector,
    copies: Vector,
) -> tuple[Matrix, float]:
    """Their table, and their least gain."""
    table, least = np.empty((7, len(active))), math.inf
    lower, upper, ridge = qp.lower, qp.upper, qp.ridge
    for i in range(len(active)):
        v, many = np.uint64(active[i]), copies[i] if len(copies) else 1.0
        spring = 1 / (sigma * weights[v] if len(weights) else sigma)
        gain = many / max(ridge[v], spring)
        table[LOWER, i], table[UPPER, i], table[GAIN, i] = lower[v] * many, upper[v] * many, gain
        table[STIFFNESS, i], least = max(spring - ridge[v], 0.0) / many, min(least, gain)
        table[ANCHOR, i] = table[BETA, i] = beta[v]
        table[UNCLIPPED, i] = beta[v] + gradient[i] * gain
    return table, least


@linked
def _clip(table: Matrix, active: Indices) -> tuple[Vector, Indices, Vector, float]:
    """Bring β up to date. Returns its change, those inside their box, their gains, and
    k‖β − anchor‖²."""
    change, curvature = np.empty(len(active)), np.empty(len(active))
    inside, count, travelled = np.empty(len(active), np.intp), np.uint64(0), 0.0
    for i in range(len(active)):
        now = min(max(table[UNCLIPPED, i], table[LOWER, i]), table[UPPER, i])
        change[i], table[BETA, i] = now - table[BETA, i], now
        inside[count], curvature[count] = active[i], table[GAIN, i]
        count += np.uint64(now == table[UNCLIPPED, i])
        travelled += (now - table[ANCHOR, i]) * (now - table[ANCHOR, i]) * table[STIFFNESS, i]
    return change, inside[:count], curvature[:count], travelled


@linked_reordered
def _line_search(
    table: Matrix, scores: Vector, own_curvature: float, decrement: float
) -> tuple[float, int]:
    """Minimise along a step that adds `scores` to f, and move there. The slope is piecewise linear.

    Also returns how many variables met or left a bound.
    """
    unclipped, gain, lower, upper = table[UNCLIPPED], table[GAIN], table[LOWER], table[UPPER]
    short, long, length, crossings = 0.0, math.inf, 1.0, 0
    for _ in range(40):
        slope, curvature, crossings = length * own_curvature - decrement, own_curvature, 0
        for v in range(len(scores)):
            fall = length * scores[v] * gain[v]
            old, new = unclipped[v], unclipped[v] - fall
            was = lower[v] if old < lower[v] else (upper[v] if old > upper[v] else old)
            now = lower[v] if new < lower[v] else (upper[v] if new > upper[v] else new)
            # Inside the box the move is known exactly, even where β's rounding would hide it.
            slope += (fall if (now == new) & (was == old) else was - now) * scores[v]
            curvature += scores[v] * scores[v] * gain[v] if now == new else 0.0
            crossings += (now != was) & ((now != new) | (was != old))
        if abs(slope) <= 0.01 * decrement or (
            crossings == 0 and length == 1.0 and slope > -0.5 * decrement
        ):
            break
        short, long = (length, long) if slope < 0 else (short, length)
        length -= slope / curvature
        if not short < length < long:
            length = (
                4 * short if long == math.inf else short + (long - short) * (0.5 if short else 0.1)
            )
    for v in range(len(scores)):
        unclipped[v] -= length * scores[v] * gain[v]
    return length, crossings
