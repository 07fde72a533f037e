"""The augmented Lagrangian method (Rockafellar, 1976), after Li, Sun and Toh (2018).

Each outer step is held near the last β by a spring that makes each ridge up to 1/σ, and σ grows. It
ends with exact bounds, its accuracy does not suffer from unscaled features, and it takes a warm
start.
"""

import math

import numpy as np

from svmqp.arrays import EPSILON, TINY, Indices, Vector
from svmqp.engine.linear.point import PrimalDual
from svmqp.engine.linear.semismooth import MOST_NEWTON_STEPS, outer_step
from svmqp.engine.optimality import write_violations
from svmqp.inputs import LARGEST_VALUE
from svmqp.numerics.linking import linked
from svmqp.numerics.portable import portable
from svmqp.numerics.rows import GOLDEN_RATIO
from svmqp.numerics.vectors import filled, inner, largest_size, least, mixed, picked, put
from svmqp.qp import Terms

MOST_OUTER_STEPS = 60
# σ grows by this over the number of Newton steps that the last one took, within these limits.
GROWTH, LEAST_GROWTH, MOST_GROWTH = 22.0, 1.5, 15.0
# A step that Newton's method cannot finish is taken back, and tried with a σ this much smaller.
RETREAT = 4.0
# A warm start may begin with a σ up to this many times larger.
WARM_GAIN = 1e5
# A violation within this many times its rounding may stop falling, and that is convergence.
STALL = 1e4
# A row sits a step out if it is further from the margin than this times its last move.
CAUTION = 0.6
# A cold start is found on a sample of this many rows for each unknown, and this many at the least,
# if each then stands for this many.
SAMPLED_PER_UNKNOWN, LEAST_SAMPLE, LEAST_COPIES = 50, 2500, 2.0
# Its σ is raised until about this share of them are inside their box, in up to this many steps.
INSIDE_SHARE, MOST_SAMPLED_STEPS = 0.15, 3
# How well an outer step is solved.
INNER_ACCURACY = 0.02
CONVERGED, UNFINISHED, OVERFLOWED = range(3)


@portable
def augmented_lagrangian(
    point: PrimalDual, sigma: float, unit: float, last_accuracy: float, may_sample: bool
) -> int:
    """Improve β and w together, as a rule all the way to rounding. Returns how that ended.

    `sigma` is the first, for a cold start, and `unit` the size of the targets.
    """
    qp, width, active, worst = point.qp, point.width, point.every, math.inf
    point.sum_precisely()
    point.seen = gradient = point.gradient(active)
    # The gradient is kept up to date only near the margin. For each variable, `clearance` is a
    # lower bound on how far its gradient is from making it move.
    clearance, least_ridge = np.zeros(len(active)), least(qp.ridge)
    violation = _look(qp, point.beta, active, gradient, gradient, clearance)[0]
    sigma *= min(max(0.01 * unit / max(violation, EPSILON * unit), 1.0), WARM_GAIN)
    if may_sample and not (largest_size(point.primal) or largest_size(point.beta)):
        sigma = _start_from_sample(point, sigma, least_ridge)
        gradient = point.seen
    # Then no variable needs a spring, and the first step is Newton's method on the primal itself.
    is_smooth = sigma * least_ridge >= 1
    for _ in range(MOST_OUTER_STEPS):
        if not point.may_go_on():
            break
        primal, beta, totals = point.primal, picked(point.beta, active), point.totals
        steps = point.step(active, sigma, picked(gradient, active), INNER_ACCURACY)
        if steps == MOST_NEWTON_STEPS:
            if is_smooth and point.is_late():
                break
            # Short of its minimum, a step multiplies the error in w by σ and puts that into β.
            put(point.beta, active, beta)
            point.primal, point.totals, active, is_smooth = primal, totals, point.every, False
            sigma = min(sigma, 1 / (least_ridge + TINY)) / RETREAT
            point.seen = gradient = point.gradient(active)
            continue
        largest = max(largest_size(point.primal), largest_size(picked(point.beta, active)))
        if not largest < LARGEST_VALUE:
            return OVERFLOWED  # The Hessian was nothing but rounding.
        step = mixed(1.0, primal, -1.0, point.primal)
        length = math.sqrt(inner(step[:width], step[:width]))
        near = _within_reach(point.lengths, length, point.offsets_reach(step), active, clearance)
        previous = worst
        worst, active = _look(qp, point.beta, near, point.gradient(near), gradient, clearance)
        noise = 16 * EPSILON * (unit + largest_size(point.primal[width:]))
        if worst <= noise or previous / 2 < worst < STALL * noise:
            if not is_smooth:
                _refine(point, sigma, last_accuracy)
            return CONVERGED
        sigma *= min(max(GROWTH / max(steps, 1), LEAST_GROWTH), MOST_GROWTH)
    return UNFINISHED


@portable
def _start_from_sample(point: PrimalDual, sigma: float, least_ridge: float) -> float:
    """From β = 0, find (w, μ) and a σ on some of many rows, which spares the costliest steps."""
    count = max(SAMPLED_PER_UNKNOWN * len(point.primal), LEAST_SAMPLE)
    if len(point.every) < LEAST_COPIES * count:
        return sigma
    (sample, copies), totals = _sample(count, len(point.every), point.weights), point.totals
    for turn in range(1, MOST_SAMPLED_STEPS + 1):
        steps = outer_step(point, sample, sigma, point.gradient(sample), INNER_ACCURACY, copies)
        inside = len(inside_box(point.qp, point.beta, sample, copies))
        put(point.beta, sample, filled(len(sample), 0.0))
        point.totals = totals
        if steps == MOST_NEWTON_STEPS:
            point.primal = filled(len(totals), 0.0)
            break
        is_stiff = inside < 2 * INSIDE_SHARE * count or sigma * least_ridge >= 1
        if is_stiff or turn == MOST_SAMPLED_STEPS:
            break
        sigma *= inside / (INSIDE_SHARE * count)
    point.seen = point.gradient(point.every)
    return sigma


@portable
def _refine(point: PrimalDual, sigma: float, accuracy: float) -> None:
    """σ has magnified the gradient's rounding in β. A step on a precise one undoes that."""
    point.sum_precisely()
    free = inside_box(point.qp, point.beta, point.every, np.empty(0))
    if len(free):
        point.step(free, sigma, point.precise_gradient(free), accuracy)
    else:
        w = point.primal[: point.width]
        point.primal = mixed(1.0, point.primal, -1.0, w)
        point.primal = mixed(1.0, point.primal, -1.0, point.totals[: point.width])


@linked
def _within_reach(
    lengths: Vector, length: float, offsets: Vector, active: Indices, clearance: Vector
) -> Indices:
    """Those that a step may have set moving. By Cauchy-Schwarz most need no look."""
    near, count, each = np.empty(len(lengths), np.intp), np.uint64(0), len(offsets) > 1
    for v in active:
        clearance[v] = 0.0
    for v in range(len(lengths)):
        reach = lengths[v] * length + offsets[v * each]
        clearance[v] -= reach
        near[count] = v
        count += np.uint64(clearance[v] <= reach)
    return near[:count]


@linked
def _look(
    qp: Terms, beta: Vector, near: Indices, fresh: Vector, gradient: Vector, clearance: Vector
) -> tuple[float, Indices]:
    """Take in their fresh gradients. Returns the worst violation, and who is in the next step."""
    moves, violations = np.empty(len(near)), np.empty(len(near))
    worst, total, active, count = -math.inf, 0.0, np.empty(len(near), np.intp), np.uint64(0)
    for i in range(len(near)):
        moves[i], gradient[near[i]] = abs(fresh[i] - gradient[near[i]]), fresh[i]
        total += moves[i]
    write_violations(gradient, beta, qp.lower, qp.upper, near, violations)
    for i in range(len(near)):
        clearance[near[i]], worst = -violations[i], max(worst, violations[i])
    usual = max(worst, total / len(near))
    for i in range(len(near)):
        active[count] = near[i]
        count += np.uint64(violations[i] >= -CAUTION * (moves[i] + usual))
    return worst, active[:count]


@linked
def _sample(count: int, size: int, weights: Vector) -> tuple[Indices, Vector]:
    """Some variables, and how many each stands for. It keeps the heavy ones, and the last for b."""
    copies, sample, kept = np.zeros(size), np.empty(size, np.intp), 0
    for k in range(count):
        copies[int(k * GOLDEN_RATIO % 1 * size)] = size / count
    for v in range(size):
        is_single = v == size - 1 or (len(weights) > 0 and weights[v] != 1)
        sample[kept], copies[kept] = v, 1.0 if is_single else copies[v]
        kept += copies[kept] != 0
    return sample[:kept], copies[:kept]


@linked
def inside_box(qp: Terms, beta: Vector, variables: Indices, copies: Vector) -> Indices:
    """Those that are strictly inside so many `copies` of their box, or one if none are given."""
    inside, count = np.empty(len(variables), np.intp), np.uint64(0)
    for i in range(len(variables)):
        v, many = variables[i], copies[i] if len(copies) else 1.0
        inside[count] = v
        count += np.uint64((many * qp.lower[v] < beta[v]) & (beta[v] < many * qp.upper[v]))
    return inside[:count]
