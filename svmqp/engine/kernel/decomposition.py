"""Decomposition into small working sets (Osuna et al., 1997), with shrinking (Joachims, 1999)."""

import math
from typing import Any

import numpy as np

from svmqp.engine.iterate import Iterate
from svmqp.engine.kernel.shrinking import ShortGroups, Shrinking
from svmqp.engine.kernel.smo import smo
from svmqp.engine.optimality import middles
from svmqp.engine.progress import Run
from svmqp.engine.working import WorkingQP
from svmqp.kernels.formula_tiles import FLOAT32_RANGE

# A working set is twice as large as the support, within these limits. Once no more than two sets'
# worth of variables are in play, one block of them all is quicker than more rounds.
SMALLEST_SET, LARGEST_SET = 256, 512
# A working set is solved until its violation has fallen to this share of the whole problem's.
INNER_REDUCTION = 0.1
# The method ends with the KKT violation at this share of a typical gradient.
ACCURACY = 3e-3
# Past this many steps for each variable, SMO is slow and Newton steps will do better.
SLOW_STEPS = 25
# One slow round is put up with for each so many free variables, as they make Newton steps dearer.
FREE_PER_SLOW_ROUND = 100
# Rounds between looks for variables to shrink away, and the share that makes it worth doing.
REVIEW_ROUNDS = 3
WORTH_SHRINKING = 0.15
# A coupling's multipliers take their step once the KKT violation is this share of it.
SOLVED_FOR_STEP = 0.5


def rough_dtype(problem: WorkingQP) -> Any:
    """float32, unless it would overflow or gain nothing."""
    (smallest, largest), qp = FLOAT32_RANGE, problem.qp
    size = max(np.ptp(qp.target), problem.lengths.max() ** 2 * np.abs(qp.sums).max())
    usable = smallest < size < largest and qp.ridge.max() < largest and qp.gram.tiles.has_float32
    return np.float32 if usable else np.float64


def decompose(state: Iterate, dtype: Any, run: Run) -> bool:
    """Get near the optimum, or as far as SMO is efficient. Returns whether the former."""
    qp, problem, kept = state.qp, state.problem, np.empty(0, np.intp)
    active = (ShortGroups if problem.has_many_groups else Shrinking)(state, dtype)
    slow_rounds, tolerance, first = 0, 0.0, 0.0
    for rounds in range(200 + qp.size // 8):
        size = min(max(2 * int(np.count_nonzero(active.beta)), SMALLEST_SET), LARGEST_SET)
        places, extremes = active.working_set(kept, max(size - len(kept), size // 2))
        worst = float((extremes[:, 0] - extremes[:, 1]).max())
        if coupling := problem.coupling:
            step = -coupling.penalties * coupling.excess(active.beta)
            if (miss := float(np.abs(step).max())) > max(worst / SOLVED_FOR_STEP, tolerance):
                active.shift_multipliers(step)
                places, extremes = active.working_set(kept, max(size - len(kept), size // 2))
                worst = max(float((extremes[:, 0] - extremes[:, 1]).max()), miss)
        first, review = first or worst, rounds % REVIEW_ROUNDS == 1
        if review or not rounds or worst <= tolerance:
            tolerance = _tolerance(active, first)
        if not run.clock.allows(active.estimate_gap) or not (worst > tolerance or active.shrunk):
            break
        if not worst > tolerance:
            active.unshrink()
            kept = kept[:0]
            continue
        idle = active.idle(extremes) if review else np.zeros(0, bool)
        if len(active.pinned):
            is_in = (active.pinned[:, None] == places).any(axis=1)
            places = np.concatenate([active.pinned[~is_in], places])
            idle[active.pinned[: review * len(idle)]] = False
        if np.count_nonzero(idle) > WORTH_SHRINKING * len(idle) and not idle[places].all():
            active.shrink(idle)
            places = np.searchsorted(np.flatnonzero(~idle), places[~idle[places]])

        run.log("SMO")
        goal = max(INNER_REDUCTION * worst, tolerance / 2)
        if len(active.variables) <= (2 * size if rounds else size):
            places, goal = np.arange(len(active.variables)), (tolerance or ACCURACY * worst) / 4
        variables = active.variables[places]
        if not len(variables):
            continue
        gradient = active.gradient[places] - middles(extremes)[qp.group[variables]]
        before = active.beta[variables]
        most_steps = SLOW_STEPS * max(len(variables), 40)
        H = problem.hessian(variables, dtype)
        if coupling:
            coupling.add_penalty(H, variables, coupling.penalties)
        beta, steps = smo(qp, variables, before, H, gradient, goal, most_steps)
        active.move(places, beta)
        if seconds := active.seconds_to_certify():
            run.clock.reserve(seconds)
        slow_rounds += steps == most_steps
        is_stuck = np.array_equal(beta, before) and not (coupling and miss >= worst)
        is_slow = slow_rounds and slow_rounds * FREE_PER_SLOW_ROUND > qp.free(active.beta).sum()
        if is_stuck or is_slow or problem.has_run_away(active.beta, dtype):
            break
        kept = places[-min(size, len(places)) // 2 :]
    # Past the time limit, only a progress report reads the gradient.
    gradient = active.rough_gradient() if run.clock.expired else active.whole_gradient()
    state.place(active.beta, gradient)
    state.multipliers = active.multipliers
    return not worst > tolerance


def _tolerance(active: Shrinking, first_violation: float) -> float:
    """The objective for each unit of β sets the gradient's scale, and rounding sets its floor."""
    qp, lengths, beta = active.qp, active.problem.lengths, active.beta
    weight, terms = np.abs(beta).sum(), beta * lengths
    scale = abs(active.objective()) / weight if weight else 0.0
    if qp.sums.sum():
        scale = min(scale, first_violation)
    if active.problem.whole.is_general:  # Far from feasible, the objective means little.
        scale, terms = min(scale, active.problem.unit), terms * (qp.lower < qp.upper)
    noise = 8 * np.finfo(active.dtype).eps * math.sqrt(terms @ terms) * lengths.sum() / len(terms)
    return float(max(ACCURACY * scale, noise))
