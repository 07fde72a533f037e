"""Projected Newton steps, for when the free variables are too many to factor.

Each is solved by conjugate gradients (Hestenes and Stiefel, 1952) with a preconditioner.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from svmqp.arrays import EPSILON, TINY, Indices, Vector
from svmqp.engine.iterate import Iterate
from svmqp.engine.kernel.preconditioner import Solve, is_mostly_ridged, preconditioner
from svmqp.engine.progress import Run
from svmqp.engine.working import Subset
from svmqp.qp import feasible

MOST_ROUNDS = 40
# Each Newton system is solved only this far, as the bounds that hold may still change.
REDUCTION = 1e-3
# A step is solved again up to this many times, with more of its variables held at their bounds.
MOST_FACES = 20
# Gradients within this many times their rounding may stop falling, and that is then convergence.
NEAR_NOISE = 100


def newton_cg(state: Iterate, most_iterations: int, dtype: Any, run: Run) -> bool:
    """Step on the variables that are free or want to be, and clip. Returns whether that converged.

    It gives up as soon as a system is too ill-conditioned for `most_iterations`.
    """
    qp, coupling, previous = state.qp, state.problem.coupling, np.inf
    state.align_w()
    solve_on = preconditioner(state.problem, np.flatnonzero(state.free))
    moving = state.problem.every[:0]
    for _ in range(MOST_ROUNDS):
        noise = state.refresh(state.problem.every)
        if coupling:
            state.shift_multipliers(-coupling.penalties * coupling.excess(state.beta))
        state.centre_offsets(np.flatnonzero(state.free))
        noise += EPSILON * np.abs(qp.target + state.offsets[qp.group])
        if state.problem.whole.is_general:  # A functional may have next to no terms of its own.
            noise += noise.mean()
        violations = state.violations()
        before, moving = moving, np.flatnonzero(state.free | (violations > noise))
        excess = float((violations / (noise + TINY)).max())
        holds = not coupling or coupling.holds(state.beta)
        if holds and (excess <= 4 or previous / 2 < excess < NEAR_NOISE):
            return True
        if not run.clock.allows(state.estimate_gap):
            return False
        run.log("conjugate gradients")
        previous = excess
        if not len(before) or not np.array_equal(moving, before):
            solve = solve_on(moving)
        newton = partial(_newton_step, state, most_iterations, dtype, run)
        step, achieved = newton(moving, solve, state.gradient[moving])
        beta = state.beta.copy()
        beta[moving] += step
        if is_mostly_ridged(state.problem, moving) and achieved <= 10 * REDUCTION:
            _keep_within_boxes(state, beta, moving, solve_on, newton)
        if not _advance(state, feasible(qp, beta), dtype) or achieved > 10 * REDUCTION:
            return holds and excess < NEAR_NOISE
    return False


def _newton_step(
    state: Iterate,
    most_iterations: int,
    dtype: Any,
    run: Run,
    moving: Indices,
    solve: Solve,
    gradient: Vector,
) -> tuple[Vector, float]:
    """Solve H d = gradient with each group's Σd = 0; also the residual's share that is left."""
    subset = state.problem.subset(moving)
    residual, direction = solve(gradient)
    # At unit size, so that float32 does not underflow as the gradients vanish.
    unit = float(np.abs(residual).max()) or 1.0
    step, residual, direction = np.zeros(len(moving)), residual / unit, direction / unit
    first = size = float(residual @ direction)
    for _ in range(most_iterations):
        if size <= REDUCTION**2 * first or run.clock.expired:
            break
        image = _hessian_product(state, subset, direction, dtype)
        if not (curvature := float(direction @ image)) > 0:
            break
        step += size / curvature * direction
        residual, descent = solve(residual - size / curvature * image)
        size, before = float(residual @ descent), size
        direction = descent + size / before * direction
    return unit * step, (size / (first or 1.0)) ** 0.5


def _keep_within_boxes(
    state: Iterate,
    beta: Vector,
    moving: Indices,
    solve_on: Callable[[Indices], Solve],
    newton: Callable[[Indices, Solve, Vector], tuple[Vector, float]],
) -> None:
    """Hold the first variables to leave their boxes, and solve for the rest, until none leaves.

    Clipping would ruin a step on variables with no ridge, whose large moves nearly cancel.
    """
    qp, problem, point = state.qp, state.problem, state.beta.copy()
    for _ in range(MOST_FACES):
        ends = np.clip(beta, qp.lower, qp.upper)
        if not len(out := np.flatnonzero((ends != beta) & (qp.ridge == 0))):
            return
        shares = (ends - point)[out] / (beta - point)[out]
        share = np.quantile(shares, 0.5, method="lower")
        held = out[shares <= share]
        point = np.clip(point + share * (beta - point), qp.lower, qp.upper)
        point[held], moving = ends[held], np.setdiff1d(moving, held, assume_unique=True)
        if not len(moving):
            return
        beta[:] = point
        sizes = np.bincount(qp.group[moving], minlength=len(qp.sums))
        missing = np.bincount(qp.group, state.beta - point, len(qp.sums))
        beta[moving] += (missing / np.maximum(sizes, 1))[qp.group[moving]]
        moved = np.union1d(moving, np.flatnonzero(beta != state.beta))
        change = (beta - state.beta)[moved]
        image = _hessian_product(state, problem.subset(moved), change, np.float64)
        gradient = state.gradient[moving] - image[np.searchsorted(moved, moving)]
        beta[moving] += newton(moving, solve_on(moving), gradient)[0]


def _advance(state: Iterate, beta: Vector, dtype: Any) -> bool:
    """Go to `beta` if clipping has left it better, else to the best point on the way there."""
    change = beta - state.beta
    moved = np.flatnonzero(change)
    change = change[moved]
    unit = float(np.abs(change).max(initial=TINY))
    if not (slope := float(state.gradient[moved] @ change)) > 0:
        return False
    image = _hessian_product(state, state.problem.subset(moved), change / unit, dtype) * unit
    curvature = float(change @ image)
    if curvature > 2 * slope:
        change *= slope / curvature
        beta[moved] = state.beta[moved] + change
    state.step(moved, beta[moved], [change])
    if coupling := state.problem.coupling:
        state.shift_multipliers(-coupling.penalties * coupling.image(moved, change))
    return True


def _hessian_product(state: Iterate, subset: Subset, direction: Vector, dtype: Any) -> Vector:
    problem, variables = state.problem, subset.variables
    image = (
        problem.product(subset, variables, direction, dtype) + state.qp.ridge[variables] * direction
    )
    if coupling := problem.coupling:
        penalty = coupling.penalties * coupling.image(variables, direction)
        image += coupling.times(variables, penalty)
    return image
