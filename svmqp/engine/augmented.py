"""The head start for few explicit features: the augmented Lagrangian method.

Each outer step is held near the last β by a spring of strength 1/σ, and σ grows. It ends with exact
bounds, its accuracy does not suffer from unscaled features, and it takes a warm start.
"""

import math

import numpy as np

from svmqp.arrays import EPSILON, Vector
from svmqp.engine.clock import Clock
from svmqp.engine.iterate import Iterate
from svmqp.engine.semismooth import MOST_NEWTON_STEPS, OuterStep, shift_at
from svmqp.qp import feasible

GROWTH = 3.0
MOST_OUTER_STEPS = 50
# The first σ makes a row about this much stiffer than the regulariser, unless the box is smaller.
FIRST_STIFFNESS = 60.0
# A good start may begin with a σ up to this many times larger.
HEAD_START = 1e5


def augment(state: Iterate, clock: Clock) -> bool:
    """Improve β and w together, as a rule all the way to rounding. Returns whether so."""
    qp, width = state.qp, len(state.w)
    assert state.features is not None
    unit = float(np.ptp(qp.target)) / 2 or float(np.ptp(state.pull)) or 1.0
    point, active = np.concatenate([state.w, state.offsets]), state.every.variables
    residuals, sigma = _residuals(state, point), _first_sigma(state, unit)
    converged, previous = False, math.inf
    for _ in range(MOST_OUTER_STEPS):
        if not clock.allows(state.estimate_gap):
            break
        implied = state.features.combine(qp.rows[: state.real], state.beta[: state.real])
        steps = OuterStep(state, active, sigma, residuals[active]).solve(point, implied)
        before, residuals = residuals, _residuals(state, point)
        state.pull = residuals - qp.ridge * state.beta
        state.w, state.offsets = point[:width], point[width:]

        eagerness = state.eagerness()
        worst = float(eagerness.max())
        noise = 16 * EPSILON * (unit + float(np.abs(state.offsets).max()))
        converged, previous = worst <= noise or previous / 2 < worst < 1e4 * noise, worst
        if converged:
            break
        # Rows that are clearly at a bound sit the next step out.
        moved = np.abs(residuals - before)
        active = np.flatnonzero(eagerness >= -(2 * moved + max(worst, moved.mean())))
        sigma *= GROWTH ** (3 if steps <= 2 else 1 if steps < MOST_NEWTON_STEPS / 2 else 0)
    if converged:
        _last_digits(state, sigma, point)
    state.beta = feasible(qp, state.beta)
    return converged


def _last_digits(state: Iterate, sigma: float, point: Vector) -> None:
    """σ has magnified the residuals' rounding in β. A step on precise ones undoes that."""
    qp, free = state.qp, np.flatnonzero(state.free)
    assert state.features is not None
    implied = state.features.precise_combine(qp.rows[: state.real], state.beta[: state.real])[0]
    if len(free):
        state.refresh(free, precise=True)
        residuals = (state.pull + qp.ridge * state.beta)[free]
        OuterStep(state, free, sigma, residuals).solve(point, implied)
    else:
        state.w = implied


def _first_sigma(state: Iterate, unit: float) -> float:
    sigma = FIRST_STIFFNESS / (float(state.lengths @ state.lengths) / state.qp.size or 1.0)
    sigma = min(sigma, float(np.median(state.qp.upper - state.qp.lower)) / unit)
    violation = max(float(state.eagerness().max()), EPSILON * unit)
    return sigma * min(max(0.01 * unit / violation, 1.0), HEAD_START)


def _residuals(state: Iterate, point: Vector) -> Vector:
    return state.qp.target + shift_at(state, state.every.variables, state.qp.rows, point)
