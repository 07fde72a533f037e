"""A method that fails may have met an unbounded dual, whose ray is found soonest from β = 0."""

from typing import Any

from svmqp.engine.finish.active_set import finish
from svmqp.engine.iterate import Iterate, iterate_for
from svmqp.engine.progress import Clock, Run
from svmqp.engine.rays import recession_problem
from svmqp.engine.working import WorkingQP
from svmqp.qp import DualQP


def restarted_for_ray(state: Iterate, dtype: Any, run: Run) -> bool:
    """Go back to a cold start if there may be a ray. Returns whether it did."""
    problem = state.problem
    has_run_away = problem.has_run_away(state.beta, dtype)
    if run.clock.expired or not (problem.may_be_unbounded or has_run_away):
        return False
    if has_run_away:
        refuse_if_constraints_conflict(problem.whole, run.clock)
    state.restart()
    return True


def refuse_if_constraints_conflict(qp: DualQP, clock: Clock) -> None:
    """Whether they can be met does not depend on the losses beside them, so those are left out."""
    if qp.is_hard:
        finish(iterate_for(WorkingQP(recession_problem(qp))), Run(clock))
