"""The engine, step by step."""

from dataclasses import replace
from functools import partial

import numpy as np

from svmqp.certificate import Assessment, aimed_share
from svmqp.engine.checking import is_dual_rounding, stop_reason
from svmqp.engine.fallback import no_worse_than_zero
from svmqp.engine.infeasibility import refuse_if_plainly_unsolvable
from svmqp.engine.iterate import iterate_for
from svmqp.engine.precision import close_gap
from svmqp.engine.progress import Clock, Run
from svmqp.engine.rays import refuse_if_unbounded
from svmqp.engine.recentring import recentred
from svmqp.engine.routes import first_answer
from svmqp.engine.runaway import refuse_if_constraints_conflict
from svmqp.engine.small.attempts import Attempt, solve_alone
from svmqp.engine.working import WorkingQP, may_be_infeasible
from svmqp.errors import UnboundedError
from svmqp.numerics.threads import serial_blas
from svmqp.qp import Candidate, DualQP
from svmqp.trace import Stop, Trace


def minimize(
    qp: DualQP, start: Candidate | None, tol: float, clock: Clock, near: Attempt | None = None
) -> tuple[Assessment, Trace]:
    """The optimum with its certificate, or the best answer that was reached; and how.

    `near` is what the compiled loop has found, if that has run already.
    """
    with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
        _refuse_if_unsolvable(qp, tol, clock)
        if near is None and clock.is_unhurried:
            near = solve_alone(qp, start, tol)
        if near and not clock.admits(near.trace.iterations):
            near = None
        if near and near.is_finished:
            result, trace = near.result, near.trace
        else:
            with qp.gram.tiles.caching():
                result, trace = _step_by_step(qp, start, near, tol, clock)
        return recentred(qp, result, lambda moved, at: minimize(moved, at, tol, clock)[0]), trace


def _step_by_step(
    qp: DualQP, start: Candidate | None, near: Attempt | None, tol: float, clock: Clock
) -> tuple[Assessment, Trace]:
    state, run = iterate_for(WorkingQP(qp)), Run(clock, aimed_share(qp) * tol)
    try:
        refuse_if_unbounded(state.problem)
    except UnboundedError:
        refuse_if_constraints_conflict(qp, clock)  # Then there is no point to fall from.
        raise
    if near is None:
        first_answer(state, start, run)
    else:
        run.route, state.start = list(near.trace.route), near.trace.start
        found = near.result.candidate
        state.move(state.problem.every, state.problem.gathered(found.beta))
        state.start_w(found.w)
    result, start_status = close_gap(state, tol, run)
    stopped = stop_reason(result, run, partial(is_dual_rounding, result))
    if stopped != Stop.CONVERGED and qp.is_general:
        refuse_if_constraints_conflict(qp, clock)
    elif stopped != Stop.CONVERGED and (safe := no_worse_than_zero(qp, result)) is not result:
        run.log("line search towards w = 0")
        result, stopped = safe, Stop.CONVERGED if safe.certificate.optimal else stopped
    return result, Trace(tuple(run.route), start_status, stopped.value)


def _refuse_if_unsolvable(qp: DualQP, tol: float, clock: Clock) -> None:
    qp.convexity()
    if not qp.is_general:
        refuse_if_plainly_unsolvable(qp)
    if may_be_infeasible(qp) and qp.hard_slopes.any():
        # Whether the constraints can be met does not depend on the losses beside them.
        bare = replace(qp, lower=qp.lower - qp.hard_slopes, upper=qp.upper - qp.hard_slopes)
        minimize(bare, None, tol, clock)
