"""Turning a backend's answer, or a neighbouring problem's, into a good place to start."""

from typing import Any

import numpy as np

from svmqp.arrays import Vector
from svmqp.engine.iterate import Iterate
from svmqp.qp import Candidate, feasible

# A variable this close to a bound, for the largest β, is tested for belonging there.
NEAR_BOUND = 1e-3


def begin(state: Iterate, start: Candidate | None, dtype: Any) -> None:
    """Put `state` at a feasible point with its pulls known: near `start`, unless that is useless."""
    every = state.every
    if start is not None and np.isfinite(start.beta).all() and start.beta.any():
        state.move(every.variables, state.gathered(start.beta), every, dtype)
        if state.features is not None and start.w is not None and np.isfinite(start.w).all():
            # On unscaled data a backend's w is far better than the one that its α implies.
            state.w = start.w.copy()
            state.refresh(every.variables, precise=False)
        else:
            state.align_w()
        _level(state)
        if state.qp.sums.any() or state.objective() > 0:
            return state.move(every.variables, _purified(state), every, dtype)
        state.restart()
    state.move(every.variables, state.gathered(np.zeros(state.whole.size)), every, dtype)
    return state.align_w()


def _room(state: Iterate) -> Vector:
    return np.minimum(state.beta - state.qp.lower, state.qp.upper - state.beta)


def _level(state: Iterate) -> None:
    """Estimate the offsets from the variables that are well inside their boxes."""
    room = np.minimum(_room(state), np.abs(state.beta))
    state.recentre(np.flatnonzero(room >= 0.1 * room.max()))


def _purified(state: Iterate) -> Vector:
    """An interior-point answer has no exact bounds. Each of its variables is nearer to its bound
    than its pull is to zero, in their own units, or the other way round."""
    qp, beta, largest = state.qp, state.beta, np.abs(state.beta).max()
    unit = abs(state.objective()) / (np.abs(beta).sum() or 1.0)
    bound = np.where(state.pull > 0, qp.upper, qp.lower)
    distance = np.abs(bound - beta)
    belongs = distance * unit <= np.minimum(np.abs(state.pull), NEAR_BOUND * unit) * largest
    return feasible(qp, np.where(belongs, bound, beta))
