"""The head start for kernels: SMO on small working sets, leaving out rows that have settled."""

import math
from typing import Any

import numpy as np

from svmqp.arrays import Indices, Matrix, Vector
from svmqp.engine.clock import Clock
from svmqp.engine.iterate import Iterate
from svmqp.engine.selection import keenest, violation
from svmqp.engine.smo import smo
from svmqp.kernels.swept import FLOAT32_RANGE

WORKING_SET = 256
# A working set is solved until its violation has fallen to this share of the whole problem's.
INNER_REDUCTION = 0.2
# Past this many steps for each variable, SMO is crawling and Newton steps will do better.
CRAWL_STEPS = 25
# One crawl is put up with for each so many free variables, as they make Newton steps dearer.
FREE_PER_CRAWL = 100
# Rounds between looks for rows to leave out.
REVIEW_ROUNDS = 4


def rough_dtype(state: Iterate) -> Any:
    """float32, unless it would overflow or gain nothing."""
    smallest, largest = FLOAT32_RANGE
    qp = state.qp
    reach = max(np.ptp(qp.target), state.lengths.max() ** 2 * np.abs(qp.sums).max())
    usable = smallest < reach < largest and qp.ridge.max() < largest
    return (
        np.float32 if usable and qp.size > WORKING_SET and qp.gram.tiles.has_float32 else np.float64
    )


def decompose(state: Iterate, accuracy: float, dtype: Any, clock: Clock) -> None:
    """Reduce the KKT violation to `accuracy` times a typical pull, or as far as SMO is efficient."""
    active, kept = state.every, np.empty(0, np.intp)
    dropped: list[tuple[Indices, Vector]] = []
    crawls, tolerance, first, rounds = 0, 0.0, math.inf, 0
    while clock.allows(state.estimate_gap):
        variables, extremes = keenest(state, active.variables, kept, WORKING_SET - len(kept))
        worst = violation(extremes)
        first = worst if rounds == 0 else first
        if rounds % REVIEW_ROUNDS == 0 or rounds == 1 or worst <= tolerance:
            tolerance = _tolerance(state, accuracy, first, dtype)
        if not worst > tolerance:
            if not dropped:
                break
            _catch_up(state, dropped, dtype)
            active = state.every
            continue
        rounds += 1
        if rounds % REVIEW_ROUNDS == 0:
            settled = _settled(state, active.variables, extremes)
            if settled.mean() > 0.15:
                dropped.append((active.variables[settled], state.beta.copy()))
                active = state.watch(active.variables[~settled])
                variables = variables[~_settled(state, variables, extremes)]

        centres = np.nan_to_num(extremes, posinf=0.0, neginf=0.0).mean(axis=1)
        pull = state.pull[variables] - centres[state.qp.group[variables]]
        inner = tolerance if len(variables) == len(active.variables) else INNER_REDUCTION * worst
        most_steps = CRAWL_STEPS * max(len(variables), 40)
        H = state.hessian(variables, dtype)
        beta, steps = smo(state, variables, H, pull, max(inner, tolerance / 2), most_steps)
        stuck = np.array_equal(beta, state.beta[variables])
        state.move(variables, beta, active, dtype)
        crawls += steps == most_steps
        too_slow = crawls and crawls * FREE_PER_CRAWL > np.count_nonzero(state.free)
        if stuck or too_slow or rounds > 200 + state.qp.size // 4:
            break
        is_free = (state.qp.lower[variables] < beta) & (beta < state.qp.upper[variables])
        kept = variables[is_free][-WORKING_SET // 2 :]
    _catch_up(state, dropped, dtype)


def _tolerance(state: Iterate, accuracy: float, first_violation: float, dtype: Any) -> float:
    """The objective for each unit of β sets the scale of the pulls; rounding sets their floor."""
    weight, terms = np.abs(state.beta).sum(), state.beta * state.lengths
    scale = abs(state.objective()) / weight if weight else 0.0
    if state.qp.sums.sum():
        scale = min(scale, first_violation)
    noise = 8 * np.finfo(dtype).eps * math.sqrt(terms @ terms) * state.lengths.mean()
    return float(max(accuracy * scale, noise))


def _settled(state: Iterate, variables: Indices, extremes: Matrix) -> Any:
    """Those at a bound that no variable could now pair with."""
    qp, pull, beta = state.qp, state.pull[variables], state.beta[variables]
    top, bottom = extremes[0] if len(extremes) == 1 else extremes[qp.group[variables]].T
    return ((beta <= qp.lower[variables]) & (pull < bottom)) | (
        (beta >= qp.upper[variables]) & (pull > top)
    )


def _catch_up(state: Iterate, dropped: list[tuple[Indices, Vector]], dtype: Any) -> None:
    """Bring the pulls of the rows that were left out up to date."""
    while dropped:
        variables, beta = dropped.pop()
        change, watch = state.beta - beta, state.watch(variables)
        state.pull[variables] -= state.image(watch, state.every.variables, change, dtype)
