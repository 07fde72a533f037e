"""The finish: exact solves on working sets that hold every free variable."""

from enum import IntEnum

import numpy as np

from svmqp.arrays import EPSILON, Indices, Vector
from svmqp.engine.blocks import Outcome, solve_block, solve_block_in_decimal, sum_correction
from svmqp.engine.clock import Clock
from svmqp.engine.iterate import Iterate
from svmqp.engine.separability import refuse_if_witness
from svmqp.inputs import LARGEST_VALUE

# The block and its factor take about 1.3 GB at this size.
MOST_FREE = 6000
# Pivoting in Decimal takes a few seconds at this size.
MOST_FREE_IN_DECIMAL = 400
# Bounded variables in a working set, at the least.
NEWCOMERS = 192
# The solve may move a pull by this many times the worst violation.
REACH = 4
# Its multiples' fractional parts are evenly spread.
GOLDEN_RATIO = (1 + 5**0.5) / 2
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
        variables = _working_set(state, free, leaning)
        everything, first = (
            len(variables) == qp.size,
            [sum_correction(state, variables, state.beta[variables])],
        )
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
        state.recentre(np.flatnonzero(state.free))
        eagerness = state.eagerness(leaning)
        inside = max(eagerness[variables].max(), 0.0)
        if eagerness.max() <= 2 * inside + noise.max() or idle_rounds == 2:
            return


def _working_set(state: Iterate, free: Indices, lean: Vector) -> Indices:
    """The free variables, and those at a bound that are keenest to leave it, or nearest to that."""
    eagerness = state.eagerness(lean)
    within_reach = int(np.count_nonzero(eagerness > -REACH * eagerness.max())) - len(free)
    count = max(NEWCOMERS, min(within_reach, len(free)))
    if state.qp.size <= len(free) + count:
        return state.every.variables
    # The keenest crowd together, so where there are plenty, a scrambled weight spreads the choice.
    keen = np.flatnonzero(eagerness > 0)
    eagerness[keen] *= (keen * GOLDEN_RATIO + eagerness.max()) % 1
    eagerness[free] = -np.inf
    return np.concatenate([free, np.argpartition(eagerness, -count)[-count:]])


def _apply(
    state: Iterate, variables: Indices, outcome: Outcome, pull: Vector, effort: Effort, watch: bool
) -> float:
    """Take the step, and return about what it gained."""
    state.follow(variables, outcome.step)
    if watch and state.features is None:
        state.move(variables, outcome.beta, state.every)
    state.beta[variables] = outcome.beta
    snap_to_bounds(state, variables, 1.0 if effort == Effort.PLAIN else 1 / 16)
    if watch and state.features is not None:
        state.refresh(state.every.variables, precise=False)
    return float(pull @ outcome.step[0])


def snap_to_bounds(state: Iterate, variables: Indices, share: float = 1.0) -> None:
    """Put on their bounds the variables that rounding alone keeps off them, nearest first.

    Together they move no more than `share` of the rounding in Σβ, nor of that in w.
    """
    qp, beta = state.qp, state.beta[variables]
    lower, upper = qp.lower[variables], qp.upper[variables]
    nearest = np.where(beta - lower <= upper - beta, lower, upper)
    distance, allowed = np.abs(beta - nearest), share * _rounding_of_sum(state.beta)
    close = np.flatnonzero((distance > 0) & (distance <= allowed))
    if not len(close):
        return
    close = close[(distance <= 1e-3 * (upper - lower))[close] & (qp.ridge[variables[close]] == 0)]
    moment = distance[close] * state.lengths[variables[close]]
    allowed_moment = share * _rounding_of_sum(state.beta * state.lengths) or 1.0
    prices = np.maximum(distance[close] / allowed, moment / allowed_moment)
    order = np.argsort(prices)
    close = close[order[np.cumsum(prices[order]) <= 1]]
    state.beta[variables[close]] = nearest[close]


def _rounding_of_sum(terms: Vector) -> float:
    return SNAP * min(float(np.abs(terms).sum()), 4 * float(terms @ terms) ** 0.5)
