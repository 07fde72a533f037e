"""Exact solves on working sets that hold every free variable, as in Scheinberg (2006)."""

from enum import IntEnum

import numpy as np

from svmqp.arrays import EPSILON, Indices, Matrix, Vector
from svmqp.engine.finish.blocks import (
    Outcome,
    has_decimal_work_left,
    solve_block,
    solve_block_in_decimal,
)
from svmqp.engine.finish.snapping import snap_to_bounds, sum_correction
from svmqp.engine.infeasibility import refuse_if_witness
from svmqp.engine.iterate import Iterate
from svmqp.engine.optimality import group_extremes, largest_ordinary
from svmqp.engine.progress import Run
from svmqp.engine.working import WorkingQP
from svmqp.inputs import LARGEST_VALUE
from svmqp.numerics.rows import GOLDEN_RATIO
from svmqp.trace import Stop

# The block and its factor take about 1 GB at this size, and a few seconds to factor.
MOST_FREE = 8000
# What the finish costs for each value in its block, beside the factor, in multiply-adds.
ENTRY_COST = 1200
# Pivoting in Decimal takes a few seconds at this size.
MOST_FREE_IN_DECIMAL = 400
# A problem this small is one working set, and needs no other method first.
ONE_BLOCK = 320
# Bounded variables in a working set: at the least, if so many are within reach, and at the most.
NEWCOMERS, MOST_NEWCOMERS = 192, 1024
# This many more are taken than are within reach.
SPARE = 32
# The solve may move a gradient by this many times the worst violation.
REACH = 4
# Past float64, only this share of the usual snap to the bounds is allowed.
PRECISE_SNAP = 1 / 16
# A violation this many times the noise is beyond doubt.
CLEAR_VIOLATION = 1e4


class Precision(IntEnum):
    """The gradient in float64 or double-double; the pivots in Decimal too; and those from β = 0."""

    FLOAT64, DOUBLE_DOUBLE, DECIMAL, DECIMAL_FROM_ZERO = range(4)


METHODS = {
    Precision.FLOAT64: "active set",
    Precision.DOUBLE_DOUBLE: "double-double active set",
    Precision.DECIMAL: "decimal active set",
    Precision.DECIMAL_FROM_ZERO: "exact-gradient decimal active set",
}


def finish_cost(problem: WorkingQP, free: int) -> float:
    """With so many free variables, in the multiply-adds of a kernel's sweep."""
    if free > MOST_FREE:
        return np.inf
    return free * free * (free / 3 + ENTRY_COST + problem.qp.gram.tiles.value_cost)


def finish(
    state: Iterate, run: Run, precision: Precision = Precision.FLOAT64, shift: Vector | float = 0.0
) -> None:
    """Solve working sets until it is unlikely that a variable outside one wants to move.

    `shift` is added to the targets.
    """
    state.align_w()
    is_rough = precision == Precision.FLOAT64 and not run.clock.expired
    watched = state.watched() if is_rough else state.problem.every
    _solve_working_sets(state, run, precision, shift, watched)
    if len(watched) < state.qp.size and not run.clock.expired:
        state.forget_gradient()


def _solve_working_sets(
    state: Iterate, run: Run, precision: Precision, shift: Vector | float, watched: Indices
) -> None:
    idle_rounds, in_decimal, kept = 0, precision >= Precision.DECIMAL, state.problem.every[:0]
    for _ in range(50 + state.qp.size // 20):
        free = np.flatnonzero(state.movable)
        unaffordable = in_decimal and not _affords_decimal(state, free, run)
        if unaffordable:
            run.limits.add(Stop.WORK_LIMIT)
        if not run.clock.allows(state.estimate_gap) or unaffordable:
            return
        run.log(METHODS[precision] + (" with a margin shift" if np.count_nonzero(shift) else ""))
        state.centre_offsets(np.flatnonzero(state.free))
        variables, is_enough = _working_set(
            state, np.union1d(free, kept) if len(kept) else free, shift, in_decimal
        )
        gradient, noise, first = _starting_terms(state, variables, precision, shift)
        solve = solve_block_in_decimal if in_decimal else solve_block
        outcome = solve(state, variables, gradient, noise, first, run)
        if not np.abs(outcome.beta).max() < LARGEST_VALUE:  # The block was nothing but rounding.
            state.restart()
            return
        if outcome.ray is not None:
            refuse_if_witness(state.problem, variables, outcome.ray, proven=in_decimal)
            if not in_decimal and _reexamined(state, variables[outcome.ray != 0], run):
                return
        holds = not outcome.multipliers or outcome.multipliers.is_done
        is_last = (is_enough and holds) or outcome.ray is not None
        _take(
            state,
            variables,
            outcome,
            precision,
            None if is_last else np.union1d(watched, variables),
        )
        if is_last:
            return
        # Under a coupling, a block that gets nowhere only grows, or blocks might take turns.
        kept = variables[: None if not holds and len(variables) < MOST_FREE else 0]
        if not holds:
            continue

        ordinary = largest_ordinary(np.abs(state.qp.target)) * np.abs(state.beta).sum()
        size = min(abs(state.objective()), ordinary or np.inf)
        is_idle = gradient @ outcome.step[0] <= 16 * EPSILON * size
        idle_rounds = idle_rounds + 1 if is_idle else 0
        state.centre_offsets(np.flatnonzero(state.free))
        violations = state.violations(shift)
        is_unmet = violations.max() > CLEAR_VIOLATION * noise.max() and len(variables) < MOST_FREE
        if is_idle and is_unmet and outcome.multipliers:
            kept, idle_rounds = variables, 0
        inside = max(violations[variables].max(), 0.0)
        if violations.max() <= 2 * inside + largest_ordinary(noise) or idle_rounds == 2:
            return
    run.limits.add(Stop.ITERATION_LIMIT)


def _affords_decimal(state: Iterate, variables: Indices, run: Run) -> bool:
    return len(variables) <= MOST_FREE_IN_DECIMAL and has_decimal_work_left(state, run)


def _reexamined(state: Iterate, variables: Indices, run: Run) -> bool:
    """Solve for a seeming ray's variables alone, from β = 0 and in Decimal, if they are few enough.

    Either that finds a true ray, or it finds the thin margin that float64 took for one.
    """
    if not _affords_decimal(state, variables, run) or not state.problem.may_be_unbounded:
        return False
    run.log(METHODS[Precision.DECIMAL])
    state.restart()
    variables = np.union1d(variables, np.flatnonzero(state.free))
    zeros = np.zeros(len(variables))
    outcome = solve_block_in_decimal(
        state, variables, state.gradient[variables], zeros, zeros[None], run
    )
    if outcome.ray is not None:
        refuse_if_witness(state.problem, variables, outcome.ray, proven=True)
    _take(state, variables, outcome, Precision.DECIMAL, state.problem.every)
    return True


def _working_set(
    state: Iterate, free: Indices, shift: Vector | float, is_dear: bool
) -> tuple[Indices, bool]:
    """The free variables and the worst violators; and whether that is all within reach."""
    if state.qp.size <= max(ONE_BLOCK, min(len(free), MOST_FREE) + NEWCOMERS):
        return state.problem.every, True
    violations, is_general = state.violations(shift), state.problem.whole.is_general
    within_reach = int(np.count_nonzero(violations > -REACH * violations.max()))
    if len(free) > MOST_FREE:
        free = np.sort(free[np.argsort(-violations[free])[:MOST_FREE]])
    enough = max(within_reach - len(free), 0) + SPARE
    most = min(enough, MOST_NEWCOMERS, state.qp.size - len(free))
    count = max(min(len(free) // 2, most), NEWCOMERS if is_general else min(NEWCOMERS, enough))
    # The worst crowd together, so where there are plenty, a scrambled weight spreads the choice.
    violators = np.flatnonzero(violations > 0)
    if is_far := len(violators) > count and not (is_dear or is_general):
        count = min(2 * len(violators), most)
    violations[violators] *= (violators * GOLDEN_RATIO + violations.max()) % 1
    violations[free] = -np.inf
    if is_far and within_reach > len(free) + count:
        # Some rise only as others fall, and the worst may all go one way: so half of each.
        rises, half = state.beta == state.qp.lower, count // 2
        ways = (np.where(way, violations, -np.inf) for way in (rises, ~rises))
        return np.union1d(free, [np.argpartition(way, -half)[-half:] for way in ways]), False
    if state.problem.has_many_groups:
        violations[state.free] = -np.inf
    variables = np.concatenate([free, np.argpartition(violations, -count)[-count:]])
    if is_general:
        return _with_partners(state, variables), False
    return np.sort(variables), within_reach <= len(variables)


def _with_partners(state: Iterate, variables: Indices) -> Indices:
    """These variables, and in each one's group the two that it would best be paired with."""
    qp, beta = state.qp, state.beta
    _, partners = group_extremes(
        qp.group, len(qp.sums), state.gradient, beta < qp.upper, beta > qp.lower
    )
    groups = qp.group[variables]
    is_wanted = np.zeros(len(qp.sums), bool)
    is_wanted[groups] = True
    alone = np.flatnonzero(state.free & ~state.movable & is_wanted[qp.group])
    partners = partners[is_wanted]
    return np.unique(np.concatenate([variables, alone, partners[partners >= 0]]))


def _starting_terms(
    state: Iterate, variables: Indices, precision: Precision, shift: Vector | float
) -> tuple[Vector, Vector, Matrix]:
    """The block's gradients, how far each may be off, and the steps to take before any other."""
    qp = state.qp
    first = [sum_correction(qp.terms, state.beta, variables)]
    if precision == Precision.DECIMAL_FROM_ZERO and len(variables) == qp.size:
        # Measured from β = 0, where the gradients are the targets, nothing has been rounded.
        first.append(state.beta)
        state.clear()
        return state.gradient + shift, np.zeros(qp.size), np.array(first)
    noise = state.refresh(variables, precise=precision > Precision.FLOAT64)
    state.centre_offsets(variables[state.free[variables]])
    return (state.gradient + shift)[variables], noise, np.array(first)


def _take(
    state: Iterate,
    variables: Indices,
    outcome: Outcome,
    precision: Precision,
    among: Indices | None,
) -> None:
    """The gradient is kept up to date `among` those variables, or else forgotten."""
    if among is None:
        state.step(variables, outcome.beta, outcome.step)
    else:
        state.step_keeping_gradient(variables, outcome.beta, outcome.step, among)
    if outcome.multipliers:
        state.shift_multipliers(outcome.multipliers.change(outcome.step[0]))
    share = 1.0 if precision == Precision.FLOAT64 else PRECISE_SNAP
    snap_to_bounds(state.qp.terms, state.problem.lengths, state.beta, variables, share)
