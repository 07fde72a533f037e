"""Turning a backend's answer, or a neighbouring problem's, into a good place to start."""

from typing import Any

import numpy as np

from svmqp.arrays import Vector
from svmqp.engine.iterate import Iterate
from svmqp.engine.multiples import SAME_BOX, fullest, take_best_multiple
from svmqp.qp import Candidate, Grouping, feasible

# A variable this close to a bound, for the largest β, is tested for belonging there.
NEAR_BOUND = 1e-3


def begin(state: Iterate, start: Candidate | None, dtype: Any) -> None:
    """Go to a feasible point and work out its gradient: near `start`, unless that is useless."""
    state.start = None if start is None else "kept"
    contains_zero = state.problem.whole.contains_zero
    if start is not None and not start.beta.any() and contains_zero:
        return
    if start is not None and np.isfinite(start.beta).all() and start.beta.any():
        rescaled = _move_along_ray(state, start.beta, dtype)
        # On unscaled data a backend's w is far better than the one that its α implies.
        has_w = start.w is not None and np.isfinite(start.w).all() and not rescaled
        state.start_w(start.w if has_w else None)
        if isinstance(grouping := state.problem.reduction, Grouping):
            state.shift_multipliers(
                np.nan_to_num(grouping.multipliers(start.offsets), posinf=0, neginf=0)
            )
        _estimate_offsets(state)
        if not contains_zero or state.objective() > 0:
            state.move(state.problem.every, _purified(state), dtype)
            return
    state.restart(dtype)


def _move_along_ray(state: Iterate, beta: Vector, dtype: Any) -> bool:
    """Move to β; or, if it is for another C, to its best multiple. Returns whether the latter."""
    problem, share = state.problem, fullest(state.problem.whole.terms, beta.copy())
    is_other_C = abs(share - 1) >= SAME_BOX and problem.whole.contains_zero
    state.move(problem.every, problem.gathered(beta / max(share * is_other_C, 1.0)), dtype)
    if not is_other_C or share > 1:
        return is_other_C
    scaled, gradient = state.beta.copy(), state.gradient.astype(np.float64)
    if is_scaled := take_best_multiple(state.qp.terms, scaled, gradient) > 1:
        state.place(scaled, gradient)
    return is_scaled


def _estimate_offsets(state: Iterate) -> None:
    """Estimate the offsets from the variables that are well inside their boxes."""
    qp, beta = state.qp, state.beta
    room = np.minimum(np.minimum(beta - qp.lower, qp.upper - beta), np.abs(beta))
    state.centre_offsets(np.flatnonzero(room >= 0.1 * room.max()))


def _purified(state: Iterate) -> Vector:
    """An interior-point answer has no exact bounds. Each of its variables is nearer to its bound
    than its gradient is to zero, in their own units, or the other way round."""
    qp, beta, largest = state.qp, state.beta, np.abs(state.beta).max()
    unit = abs(state.objective()) / (np.abs(beta).sum() or 1.0)
    bound = np.where(state.gradient > 0, qp.upper, qp.lower)
    distance = np.abs(bound - beta)
    belongs = distance * unit <= np.minimum(np.abs(state.gradient), NEAR_BOUND * unit) * largest
    return feasible(qp, np.where(belongs, bound, beta))
