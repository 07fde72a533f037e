"""One outer step of the augmented Lagrangian method, by semismooth Newton steps in (w, μ).

The Newton method is that of Qi and Sun (1993). The step maximises the dual less
½k‖β − β₀‖², with k = max(1/σ − r, 0). Its own dual is the primal with its corners rounded, a
function of the p + 1 numbers (w, μ) alone, whose slope at a row is

    β(u) = clip((u + kβ₀) / (r + k)).

Only rows inside the box bend it, so a Newton step costs one pass over the rows, and a system
on those inside.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import EPSILON, Indices, Vector
from svmqp.engine.linear.point import PrimalDual
from svmqp.engine.progress import Clock
from svmqp.numerics.compiling import compiled, reordered

MOST_NEWTON_STEPS = 50
# An iterative step may leave this share of its error: the first while many rows meet or leave a
# bound, and down to the second as fewer do.
LOOSEST, TIGHTEST = 0.1, 1e-3


class _Variables(NamedTuple):
    """Those that take part. β is `unclipped`, clipped, and was `anchor` at the start."""

    numbers: Indices
    lower: Vector
    upper: Vector
    gain: Vector
    stiffness: Vector
    anchor: Vector
    unclipped: Vector
    beta: Vector


def outer_step(
    point: PrimalDual,
    active: Indices,
    sigma: float,
    dual_gradient: Vector,
    accuracy: float,
    clock: Clock,
    copies: Vector | None = None,
) -> int:
    """Move `point` to the minimum and set β on `active`. Returns the number of Newton steps.

    They end once the Newton decrement is `accuracy` times the step's own size. If time runs out
    first, they count as `MOST_NEWTON_STEPS`. Each variable may stand for several `copies`.
    """
    qp, design, primal, totals = point.qp, point.design, point.primal, point.totals
    spring = 1 / sigma if point.weights is None else 1 / (sigma * point.weights[active])
    ridges, anchor = qp.ridge[active], point.beta[active]
    gain, stiffness = 1 / np.maximum(ridges, spring), np.maximum(spring - ridges, 0.0)
    lower, upper = qp.lower[active], qp.upper[active]
    if copies is not None:
        lower, upper, gain, stiffness = (
            lower * copies,
            upper * copies,
            gain * copies,
            stiffness / copies,
        )
    unclipped = anchor + dual_gradient * gain
    own = _Variables(active, lower, upper, gain, stiffness, anchor, unclipped, anchor.copy())
    change, width = np.empty(len(active)), design.width

    steps, left, forcing = 0, math.inf, LOOSEST
    while True:
        inside, curvature = np.empty(len(active), np.intp), np.empty(len(active))
        count, travelled = _clip(own, change, inside, curvature)
        totals -= design.combine(active, change)
        enough = max(accuracy * travelled, (16 * EPSILON) ** 2 * float(primal @ primal))
        if left <= enough or steps == MOST_NEWTON_STEPS:
            break
        if steps and not clock.allows(point.estimate_gap):
            steps = MOST_NEWTON_STEPS
            break
        descent = -totals
        descent[:width] -= primal[:width]
        ridge, is_damped = point.ridge(gain, descent)
        point.hessian.update(inside[:count], curvature[:count], ridge)
        direction, missed = point.hessian.solve(descent, forcing, clock)
        decrement = float(descent @ direction)
        # An iterative step is taken in any case, as it costs more to find than to take.
        is_direct = missed < forcing**2
        if not decrement > (enough if steps and is_direct else 0.0):
            break
        shift, bend = design.times(active, -direction), point.own_curvature(ridge, direction)
        length, crossings = _line_search(unclipped, shift, gain, lower, upper, bend, decrement)
        primal += length * direction
        is_smooth = not (crossings or is_damped)
        left = decrement * (missed if is_smooth else math.inf if is_direct else 1.0)
        steps, forcing = steps + 1, min(max(math.sqrt(crossings / (count + 1)), TIGHTEST), LOOSEST)
    point.beta[active] = own.beta
    return steps


@compiled
def _clip(own: _Variables, change: Vector, inside: Indices, curvature: Vector) -> tuple[int, float]:
    """Bring β up to date, note its change, and list those inside their box with their gains.

    Returns how many those are, and k‖β − anchor‖².
    """
    numbers, lower, upper, gain, stiffness, anchor, unclipped, beta = own
    count, travelled = np.uint64(0), 0.0
    for v in range(len(beta)):
        now = min(max(unclipped[v], lower[v]), upper[v])
        change[v], beta[v], inside[count], curvature[count] = (
            now - beta[v],
            now,
            numbers[v],
            gain[v],
        )
        count += np.uint64(now == unclipped[v])
        travelled += (now - anchor[v]) * (now - anchor[v]) * stiffness[v]
    return int(count), travelled


@reordered
def _line_search(
    unclipped: Vector,
    shift: Vector,
    gain: Vector,
    lower: Vector,
    upper: Vector,
    own_curvature: float,
    decrement: float,
) -> tuple[float, Any]:
    """Minimise along a step, and move `unclipped` there. The slope is piecewise linear.

    Also returns how many variables met or left a bound.
    """
    short, long, length, crossings = 0.0, math.inf, 1.0, 0
    for _ in range(40):
        slope, curvature, crossings = length * own_curvature - decrement, own_curvature, 0
        for v in range(len(shift)):
            old, new = unclipped[v], unclipped[v] + length * shift[v] * gain[v]
            was = lower[v] if old < lower[v] else (upper[v] if old > upper[v] else old)
            now = lower[v] if new < lower[v] else (upper[v] if new > upper[v] else new)
            # Inside the box the move is known exactly, even where β's rounding would hide it.
            moved = length * shift[v] * gain[v] if (now == new) & (was == old) else now - was
            slope += moved * shift[v]
            curvature += shift[v] * shift[v] * gain[v] if now == new else 0.0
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
    for v in range(len(shift)):
        unclipped[v] += length * shift[v] * gain[v]
    return length, crossings
