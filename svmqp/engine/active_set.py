"""The finish: exact solves on working sets that hold every free variable."""

from enum import IntEnum

import numpy as np

from svmqp.arrays import EPSILON, Indices, Vector
from svmqp.engine.blocks import Outcome, solve_block, solve_block_in_decimal
from svmqp.engine.clock import Clock
from svmqp.engine.iterate import Iterate
from svmqp.engine.selection import keenest, violation
from svmqp.engine.separability import refuse_if_witness
from svmqp.inputs import LARGEST_VALUE
from svmqp.qp import leftovers

# The block and its factor take about 1.3 GB at this size.
MOST_FREE = 6000
# Pivoting in Decimal takes a few seconds at this size.
MOST_FREE_IN_DECIMAL = 400
# Bounded variables in a working set, at the least.
NEWCOMERS = 192
# A variable this few roundings of Σ|β| from a bound is there but for rounding.
SNAP = 4 * EPSILON


class Effort(IntEnum):
    """Pulls in float64; in double-double; the pivoting in Decimal too; and that from β = 0."""

    PLAIN, PRECISE, DECIMAL, AFRESH = range(4)


def settle(state: Iterate, effort: Effort, lean: Vector | float, clock: Clock) -> None:
    """Solve working sets until no variable outside one wants to move.

    `lean` is added to the targets.
    """
    qp, leaning = state.qp, np.broadcast_to(lean, state.qp.size)
    in_decimal = effort >= Effort.DECIMAL
    solve = solve_block_in_decimal if in_decimal else solve_block
    state.align_w()
    idle_rounds = 0
    for _ in range(50 + qp.size // 20):
        if not clock.allows(state.estimate_gap):
            return
        free = np.flatnonzero(state.free)
        state.recentre(free)
        if in_decimal and (len(free) > MOST_FREE_IN_DECIMAL or state.decimal_work <= 0):
            return
        if len(free) > MOST_FREE:
            free = np.sort(free[np.argsort(-np.abs(state.pull[free]))[:MOST_FREE]])
        variables = state.every.variables
        if qp.size > len(free) + NEWCOMERS:
            count = max(NEWCOMERS, len(free) // 3)
            variables = keenest(state, variables, free, count, state.pull + leaning)[0]

        everything, first = len(variables) == qp.size, [_sum_correction(state, variables)]
        if effort == Effort.AFRESH and everything:
            # Measured from β = 0, where the pulls are the targets, nothing has been rounded.
            first.append(state.beta)
            state.restart()
            noise = np.zeros(qp.size)
        else:
            # The allowance for a float64 score is several times its usual error.
            noise = state.refresh(variables, precise=effort > Effort.PLAIN) / 8
            noise += EPSILON / 4 * np.abs(qp.target + state.offsets[qp.group])[variables]
            state.recentre(free)
        pull = state.pull[variables] + leaning[variables]
        outcome = solve(state, variables, pull, noise, np.array(first), clock)
        if not np.abs(outcome.beta).max() < LARGEST_VALUE:  # The block was nothing but rounding.
            state.beta = state.gathered(np.zeros(state.whole.size))
            return state.align_w()
        if outcome.ray is not None:
            ray = np.zeros(qp.size)
            ray[variables] = outcome.ray
            refuse_if_witness(state, ray, proven=in_decimal)
        gain = _apply(state, variables, outcome, pull, effort, watch=not everything)
        if everything or outcome.ray is not None:
            return

        idle_rounds = idle_rounds + 1 if gain <= 16 * EPSILON * abs(state.objective()) else 0
        pull = state.pull + leaning
        inside = violation(keenest(state, variables, variables, 0, pull)[1])
        overall = violation(keenest(state, state.every.variables, variables, 0, pull)[1])
        if overall <= 2 * max(inside, 0.0) + noise.max() or idle_rounds == 2:
            return


def _sum_correction(state: Iterate, variables: Indices) -> Vector:
    """A step that clears the rounding out of the sums, on each group's roomiest variable."""
    qp, beta, step = state.qp, state.beta[variables], np.zeros(len(variables))
    room = np.minimum(beta - qp.lower[variables], qp.upper[variables] - beta)
    for group, excess in enumerate(leftovers(qp, state.beta)):
        taker = np.argmax(np.where(qp.group[variables] == group, room, -1.0))
        if room[taker] > 0 and qp.group[variables[taker]] == group:
            v = variables[taker]
            step[taker] = min(max(-excess, qp.lower[v] - beta[taker]), qp.upper[v] - beta[taker])
    return step


def _apply(
    state: Iterate, variables: Indices, outcome: Outcome, pull: Vector, effort: Effort, watch: bool
) -> float:
    """Take the step, and return about what it gained."""
    if state.features is not None:
        assert state.w is not None
        # w follows the step itself, which has digits that β + step has lost.
        real = np.flatnonzero(variables < state.real)
        rows = np.tile(state.qp.rows[variables[real]], 2)
        coefs = np.concatenate([part[real] for part in outcome.step])
        state.w = state.w + state.features.precise_combine(rows, coefs)[0]
    if watch and state.features is None:
        state.move(variables, outcome.beta, state.every)
    state.beta[variables] = outcome.beta
    snap_to_bounds(state, variables, gently=effort > Effort.PLAIN)
    if watch and state.features is not None:
        state.refresh(state.every.variables, precise=False)
    return float(pull @ outcome.step[0])


def snap_to_bounds(state: Iterate, variables: Indices, gently: bool) -> None:
    """Put on its bound each variable that rounding alone keeps off it."""
    qp, beta, lengths = state.qp, state.beta[variables], state.lengths[variables]
    lower, upper, sizes = qp.lower[variables], qp.upper[variables], np.abs(state.beta)
    nearest = np.where(beta - lower <= upper - beta, lower, upper)
    distance, reach = np.abs(beta - nearest), SNAP / 8 if gently else SNAP
    weight, moment = (
        (sizes.max(), (sizes * state.lengths).max())
        if gently
        else (sizes.sum(), sizes @ state.lengths)
    )
    close = (distance <= reach * weight) & (distance <= 1e-3 * (upper - lower))
    close[close] = distance[close] * lengths[close] <= reach * moment
    close &= qp.ridge[variables] == 0
    state.beta[variables[close]] = nearest[close]
