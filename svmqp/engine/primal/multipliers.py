"""‖w‖₁ with any loss. One with a corner takes the method of multipliers (Rockafellar, 1976).

Each round holds a = α/C near its last value, at a price of ½δ(a − a₀)². In the primal that rounds
the corner over a width δ, so that proximal Newton steps apply. The hinge's problem is a linear
program, on which the method ends at an exact optimum after finitely many rounds. With a large C
the squared hinge is all but a corner, and is treated as one if Newton's method is slow on it.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svmqp.arrays import EPSILON, TINY, Vector
from svmqp.engine.primal.proximal import ProximalNewton
from svmqp.engine.primal.risk import Point, Risk
from svmqp.engine.progress import Run
from svmqp.kernels.features import FeatureTiles
from svmqp.losses import Loss
from svmqp.trace import Stop

MOST_ROUNDS, MOST_STEPS = 100, 1000
# A round that this many Newton steps do not finish is tried again with δ this many times larger.
PATIENCE, RETREAT = 30, 30.0
# From w = 0, this many singular steps already show that Newton's method will be slow.
MOST_SINGULAR = 2
# The violations that are left, as a share of the tolerance.
HEADROOM = 1e-2
# An early round may leave violations of this share of the relative gap, and of this at the most.
EARLY_SHARE, LOOSEST = 0.1, 0.05
# δ falls by this over the number of steps that the last round took, within these limits.
SHRINKING, LEAST_SHRINKING, MOST_SHRINKING = 30.0, 1.5, 10.0
# The least δ at the start, however good that is, and at the end.
LEAST_FIRST_WIDTH, LEAST_WIDTH = 1e-3, 1e-8
# Once no row moves by this many roundings, a gap that stops falling has converged.
STALL = 1e5


class Shifts(NamedTuple):
    """How far inside the constraints to aim, so that rounding cannot break them."""

    #: Each feature's |Σ βᵢxᵢⱼ|, and then the intercept's, stays this far under its limit.
    correlations: Vector
    #: Each row aims this far past its margin, as falling short may cost far more.
    margins: Vector


def l1_optimum(
    risk: Risk, features: FeatureTiles, start: Point, shifts: Shifts | None, tol: float, run: Run
) -> Point:
    assert isinstance(risk.loss, Loss)
    newton, targets = ProximalNewton(risk, features, start, run.clock), np.ones(len(risk.signs))
    if shifts is not None:
        newton.penalties -= np.minimum(shifts.correlations[: len(newton.w)], newton.penalties / 2)
        targets += shifts.margins * (risk.loss.slopes.lower == 0)
    accuracy, box = HEADROOM * tol, risk.loss.slopes

    def minimize_directly(most_steps: int, most_singular: float = math.inf) -> Vector:
        run.log("proximal Newton")
        shortfalls = 1 - risk.signs * newton.scores()
        return newton.minimize(risk, shortfalls, accuracy, most_steps, most_singular).beta

    beta, is_quadratic = start.beta, risk.loss.conjugate is not None
    if box.ridge and is_quadratic and not newton.w[: features.width].any():
        blank, beta = newton.w.copy(), minimize_directly(PATIENCE, MOST_SINGULAR)
        if newton.is_unfinished and newton.steps < PATIENCE:
            newton.restart(blank)
    elif box.ridge:
        beta = minimize_directly(PATIENCE if is_quadratic else MOST_STEPS)
    if not box.ridge or (is_quadratic and newton.is_unfinished):
        run.log("method of multipliers")
        beta = _multipliers(risk, newton, start.beta, targets, accuracy, run)
        if box.ridge and not run.clock.expired:
            beta = minimize_directly(MOST_STEPS)
    if newton.is_unfinished:
        run.limits.add(Stop.ITERATION_LIMIT)
    return newton.point(beta)


def _multipliers(
    risk: Risk, newton: ProximalNewton, beta: Vector, targets: Vector, accuracy: float, run: Run
) -> Vector:
    assert isinstance(risk.loss, Loss)
    box = risk.loss.slopes

    def shortfalls_and_gap(shares: Vector) -> tuple[Vector, float]:
        """The part of the objective by which a and w miss complementary slackness."""
        shortfalls = targets - risk.signs * newton.scores()
        losses = box.loss(shortfalls)
        misses = losses - shares * (shortfalls - box.ridge * shares / 2)
        objective = risk.costs @ losses + newton.penalties @ np.abs(newton.w) + TINY
        return shortfalls, float(risk.costs @ misses / objective)

    anchors = risk.signs * beta / risk.costs
    shortfalls, gap = shortfalls_and_gap(anchors)
    width = RETREAT * box.ridge or min(max(math.sqrt(max(gap, 0.0)), LEAST_FIRST_WIDTH), 1.0)
    patience = PATIENCE
    for _ in range(MOST_ROUNDS):
        rounded = replace(risk, loss=box._replace(ridge=box.ridge + width))
        wanted = min(max(EARLY_SHARE * gap, accuracy), LOOSEST)
        beta = newton.minimize(rounded, shortfalls + width * anchors, wanted, patience).beta
        if run.clock.expired:
            return beta
        if newton.is_unfinished:
            shortfalls = shortfalls_and_gap(anchors)[0]
            width, patience = RETREAT * width, patience + PATIENCE // 2
            continue
        shares = risk.signs * beta / risk.costs
        moves, anchors = width * np.abs(shares - anchors).max(), shares
        previous, (shortfalls, gap) = gap, shortfalls_and_gap(shares)
        has_stalled = gap > previous / 2 and moves < STALL * EPSILON
        is_exact = wanted == accuracy and (gap <= 16 * EPSILON or has_stalled)
        if is_exact or width < box.ridge:
            return beta
        gap *= not has_stalled
        width /= min(max(SHRINKING / max(newton.steps, 1), LEAST_SHRINKING), MOST_SHRINKING)
        width = max(width, LEAST_WIDTH)
    run.limits.add(Stop.ITERATION_LIMIT)
    return beta
