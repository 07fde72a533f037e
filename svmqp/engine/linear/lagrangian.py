"""The augmented Lagrangian method (Rockafellar, 1976), after Li, Sun and Toh (2018).

Each outer step is held near the last β by a spring that makes each ridge up to 1/σ, and σ grows. It
ends with exact bounds, its accuracy does not suffer from unscaled features, and it takes a warm
start.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from svmqp.arrays import EPSILON, TINY, Vector
from svmqp.engine.iterate import FeatureIterate
from svmqp.engine.linear.grouped import grouped_step
from svmqp.engine.linear.point import PrimalDual, precise_totals
from svmqp.engine.linear.semismooth import MOST_NEWTON_STEPS, outer_step
from svmqp.engine.optimality import estimated_gap, kkt_violations, largest_ordinary
from svmqp.engine.progress import Clock, Run
from svmqp.inputs import LARGEST_VALUE
from svmqp.kernels.factored_features import FactoredFeatures
from svmqp.numerics.rows import evenly_spread, spread_sample
from svmqp.qp import feasible

MOST_OUTER_STEPS = 60
# σ grows by this over the number of Newton steps that the last one took, within these limits.
GROWTH, LEAST_GROWTH, MOST_GROWTH = 22.0, 1.5, 15.0
# A step that Newton's method cannot finish is taken back, and tried with a σ this much smaller.
RETREAT = 4.0
# The first σ makes a row about this much stiffer than the regulariser, unless the box is smaller.
FIRST_STIFFNESS = 600.0
# A few unscaled columns do not make the steps harder, so rows count as no longer than this, in
# square, beside what their usual values would make them.
LONGEST_ROWS = 10.0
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
# How well an outer step is solved; and the last, on which a general dual's equalities depend.
INNER_ACCURACY, LAST_ACCURACY = 0.02, 1e-14


def augmented_lagrangian(state: FeatureIterate, run: Run) -> bool:
    """Improve β and w together, as a rule all the way to rounding. Returns whether so."""
    run.log("augmented Lagrangian")
    problem, qp, width, point = state.problem, state.qp, len(state.w), PrimalDual(state)
    unit = min(float(np.ptp(qp.target)) / 2, largest_ordinary(np.abs(qp.target)))
    unit = unit or float(np.ptp(state.gradient)) or 1.0
    # The gradient is kept up to date only near the margin. For each variable, `clearance` is a
    # lower bound on how far its gradient is from making it move.
    active, gradient = problem.every, point.gradient(problem.every)
    clearance = -kkt_violations(qp, point.beta, gradient, active)
    sigma, worst, converged = _first_sigma(state, unit, -clearance.min()), math.inf, False
    if not (point.eliminates_offsets or point.primal.any() or point.beta.any()):
        sigma = _start_from_sample(point, sigma, gradient, run.clock)
    # Then no variable needs a spring, and the first step is Newton's method on the primal itself.
    is_smooth = sigma * qp.ridge.min() >= 1
    step_on = grouped_step if point.eliminates_offsets else outer_step
    for _ in range(MOST_OUTER_STEPS):
        point.estimate_gap = partial(estimated_gap, qp, point.beta, gradient, point.offsets)
        if not run.clock.allows(point.estimate_gap):
            break
        before = point.primal.copy(), point.beta[active], point.totals.copy()
        steps = step_on(point, active, sigma, gradient[active], INNER_ACCURACY, run.clock)
        if steps == MOST_NEWTON_STEPS:
            if is_smooth and run.clock.expired:
                break
            # Short of its minimum, a step multiplies the error in w by σ and puts that into β.
            point.primal, point.beta[active], point.totals = before
            active, sigma = problem.every, min(sigma, 1 / (qp.ridge.min() + TINY)) / RETREAT
            gradient[:], is_smooth = point.gradient(active), False
            continue
        if not np.abs(point.primal).max() < LARGEST_VALUE > np.abs(point.beta[active]).max():
            state.restart()  # The Hessian was nothing but rounding.
            point = PrimalDual(state)
            break
        # By Cauchy-Schwarz no gradient moved by more than `reach`, so most need no look.
        step = before[0] - point.primal
        reach = problem.lengths * math.sqrt(step[:width] @ step[:width])
        moves = np.abs(step[point.of_groups])
        reach += moves[qp.group] if problem.has_many_groups else moves.max()
        if point.coupling:
            reach += point.coupling.sizes @ np.abs(step[point.of_coupling])
        clearance -= reach
        clearance[active] = 0.0
        near = (clearance <= reach).nonzero()[0]
        fresh = point.gradient(near)
        moved, gradient[near] = np.abs(fresh - gradient[near]), fresh
        violations = kkt_violations(qp, point.beta, gradient, near)
        clearance[near] = -violations

        previous, worst = worst, float(violations.max())
        noise = 16 * EPSILON * (unit + float(np.abs(point.primal[width:]).max()))
        if converged := worst <= noise or previous / 2 < worst < STALL * noise:
            if not is_smooth:
                _refine(state, point, sigma, step_on, run.clock)
            break
        active = near[violations >= -CAUTION * (moved + max(worst, moved.sum() / len(near)))]
        sigma *= min(max(GROWTH / max(steps, 1), LEAST_GROWTH), MOST_GROWTH)
    point.beta = feasible(qp, point.beta)
    point.store(state)
    return converged


def _start_from_sample(point: PrimalDual, sigma: float, gradient: Vector, clock: Clock) -> float:
    """From β = 0, find (w, μ) and a σ on some of many rows, which spares the costliest steps.

    The gradient is brought up to date. It keeps the heavy variables, and the last for b's sake.
    """
    qp, count = point.qp, max(SAMPLED_PER_UNKNOWN * len(point.primal), LEAST_SAMPLE)
    if qp.size < LEAST_COPIES * count:
        return sigma
    copies, totals = np.zeros(qp.size), point.totals.copy()
    copies[evenly_spread(count, qp.size)] = qp.size / count
    copies[point.problem.heavy] = copies[-1] = 1.0
    sample = np.flatnonzero(copies != 0)
    for left in reversed(range(MOST_SAMPLED_STEPS)):
        own = point.gradient(sample)
        steps = outer_step(point, sample, sigma, own, INNER_ACCURACY, clock, copies[sample])
        shares = point.beta[sample] / copies[sample]
        inside = np.count_nonzero((qp.lower[sample] < shares) & (shares < qp.upper[sample]))
        point.beta[sample], point.totals[:] = 0.0, totals
        if steps == MOST_NEWTON_STEPS:
            point.primal[:] = 0.0
            break
        if not left or inside < 2 * INSIDE_SHARE * count or sigma * qp.ridge.min() >= 1:
            break
        sigma *= inside / (INSIDE_SHARE * count)
    gradient[:] = point.gradient(point.problem.every)
    return sigma


def _refine(
    state: FeatureIterate,
    point: PrimalDual,
    sigma: float,
    step_on: Callable[..., int],
    clock: Clock,
) -> None:
    """σ has magnified the gradient's rounding in β. A step on a precise one undoes that."""
    point.store(state)
    point.totals, free = precise_totals(state), np.flatnonzero(state.free)
    if len(free):
        accuracy = LAST_ACCURACY if state.problem.whole.is_general else INNER_ACCURACY
        step_on(point, free, sigma, state.evaluate(free, precise=True)[0], accuracy, clock)
    else:
        point.w[:] = 0.0 - point.totals[: len(point.w)]


def _first_sigma(state: FeatureIterate, unit: float, violation: float) -> float:
    problem, qp, lengths = state.problem, state.qp, state.problem.lengths
    if len(problem.heavy):
        lengths = np.delete(lengths, problem.heavy)
    square = float(lengths @ lengths) / len(lengths)
    if not (problem.whole.is_general or isinstance(state.features, FactoredFeatures)):
        square = min(square, LONGEST_ROWS * state.features.usual_square or square)
    sigma = FIRST_STIFFNESS / (square or 1.0)
    widths = np.sort(spread_sample(qp.upper) - spread_sample(qp.lower))
    if problem.has_many_groups and qp.sums.any():  # A simplex is as wide as its sum.
        widths = np.minimum(widths, np.abs(qp.sums).mean())
    sigma = min(sigma, float(widths[len(widths) // 2]) / unit or math.inf)
    return sigma * min(max(0.01 * unit / max(violation, EPSILON * unit), 1.0), WARM_GAIN)
