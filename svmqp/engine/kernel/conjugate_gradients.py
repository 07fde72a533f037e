"""Projected Newton steps (Bertsekas, 1982), for when a factor of the free variables is too dear."""

from typing import Any

import numpy as np

from svmqp.arrays import EPSILON, TINY, Indices, Vector
from svmqp.engine.iterate import Iterate
from svmqp.engine.kernel.hessian import Hessian
from svmqp.engine.kernel.systems import NewtonSystems
from svmqp.engine.progress import Run
from svmqp.qp import feasible

MOST_ROUNDS = 40
# A step is solved again up to this many times, with more of its variables held at their bounds.
MOST_FACES = 20
# Gradients within this many times their rounding may stop falling, and that is then convergence.
NEAR_NOISE = 100
# A step that meets no bound cuts the violations to this share, unless the Hessian is too coarse.
LEAST_FALL = 0.3
# Gradients that are not watched are looked at once more, when the worst violation is this share.
SECOND_LOOK = 1e-3


def newton_cg(state: Iterate, dtype: Any, run: Run) -> bool:
    """Step on the variables that are free or want to be. Returns whether that converged."""
    state.align_w()
    before = state.beta.copy()
    converged = _rounds(state, dtype, run)
    if not (run.clock.expired or np.array_equal(before, state.beta)):
        state.forget_gradient()
    return converged


def _rounds(state: Iterate, dtype: Any, run: Run) -> bool:
    problem, qp, coupling, previous = state.problem, state.qp, state.problem.coupling, np.inf
    watched, first, systems = state.watched(), state.beta.copy(), None
    last_moving, last_worst = watched[:0], np.inf
    second_look = max(SECOND_LOOK * state.violations().max(), TINY) * (len(watched) < qp.size)
    for _ in range(MOST_ROUNDS):
        if run.clock.expired:
            break
        noise = np.full(qp.size, np.inf)
        noise[watched] = state.refresh(watched)
        if coupling:
            state.shift_multipliers(-coupling.penalties * coupling.excess(state.beta))
        state.centre_offsets(np.flatnonzero(state.free))
        noise += EPSILON * np.abs(qp.target + state.offsets[qp.group])
        # A functional, or the intercept's variable, may have next to no terms of its own.
        noise += noise[watched].mean() * ((problem.lengths == 0) | problem.whole.is_general)
        violations = state.violations()
        moving = np.flatnonzero(state.free | (violations > noise))
        excess = float((violations / (noise + TINY)).max())
        holds = not coupling or coupling.holds(state.beta)
        is_done = holds and (excess <= 4 or previous / 2 < excess < NEAR_NOISE)
        if second_look and (is_done or violations[watched].max() < second_look):
            _update_others(state, watched, state.beta - first, dtype)
            watched, second_look = state.watched(), 0.0
            continue
        if is_done:
            return True
        if not run.clock.allows(state.estimate_gap):
            break
        run.log("conjugate gradients")
        systems, previous = systems or NewtonSystems(problem, moving, dtype, run.clock), excess
        worst = float(violations.max())
        is_slow = excess > NEAR_NOISE and worst > LEAST_FALL * last_worst
        if is_slow and not coupling and np.array_equal(moving, last_moving):
            systems.to_float64(moving)
        last_moving, last_worst = moving, worst
        beta = _step_within_boxes(state, systems, moving)
        if beta is None or not _advance(state, feasible(qp, beta), systems.hessian):
            return holds and excess < NEAR_NOISE
    return False


def _update_others(state: Iterate, watched: Indices, change: Vector, dtype: Any) -> None:
    problem = state.problem
    others = np.setdiff1d(problem.every, watched, assume_unique=True)
    state.gradient[others] -= problem.product(problem.subset(others), problem.every, change, dtype)


def _step_within_boxes(state: Iterate, systems: NewtonSystems, moving: Indices) -> Vector | None:
    """β after Newton's step. Variables that leave their boxes are held, and the rest solved again.

    Clipping alone would ruin an ill-conditioned step, whose large moves nearly cancel.
    """
    qp, beta, rest, gradient = state.qp, state.beta.copy(), moving, state.gradient.copy()
    for _ in range(MOST_FACES):
        if (step := systems.step(rest, gradient[rest], state.gradient[rest])) is None:
            return None
        beta[rest] += step
        ends = np.clip(beta, qp.lower, qp.upper)
        inside = rest[ends[rest] == beta[rest]]
        if not (systems.rank and 0 < len(inside) < len(rest)):
            break
        beta, rest = ends, inside
        sizes = np.bincount(qp.group[rest], minlength=len(qp.sums))
        missing = np.bincount(qp.group, state.beta - beta, len(qp.sums))
        beta[rest] += (missing / np.maximum(sizes, 1))[qp.group[rest]]
        change = (beta - state.beta)[moving]
        gradient[moving] = state.gradient[moving] - systems.hessian.times(moving, change)
    return beta


def _advance(state: Iterate, beta: Vector, hessian: Hessian) -> bool:
    """Go to `beta` if clipping has left it better, else to the best point on the way there."""
    gradient, change = state.gradient, beta - state.beta
    moved = np.flatnonzero(change)
    change = change[moved]
    if not (slope := float(gradient[moved] @ change)) > 0:
        return False
    curvature = float(change @ hessian.times(moved, change))
    if curvature > 2 * slope:
        change *= slope / curvature
        beta[moved] = state.beta[moved] + change
    state.step(moved, beta[moved], [change])
    state.place(state.beta, gradient)  # The next round brings what it reads up to date.
    if coupling := state.problem.coupling:
        state.shift_multipliers(-coupling.penalties * coupling.image(moved, change))
    return True
