"""A method that fails may have met an unbounded dual, whose ray is found soonest from β = 0."""

from typing import Any

import numpy as np

from svmqp.arrays import Vector
from svmqp.engine.finish.active_set import finish
from svmqp.engine.infeasibility import refuse_if_witness
from svmqp.engine.iterate import Iterate, iterate_for
from svmqp.engine.progress import Clock, Run
from svmqp.engine.rays import recession_problem, refuse_if_ray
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


def refuse_if_heading_is_ray(problem: WorkingQP, beta: Vector) -> None:
    """The augmented Lagrangian's β runs away along a ray (Chiche and Gilbert, 2016)."""
    if not (problem.whole.is_hard and 0 < (size := np.abs(beta).max()) < np.inf):
        return
    if problem.whole.is_general:
        refuse_if_ray(problem, problem.every, beta / size)
    else:
        refuse_if_witness(problem, problem.every, beta / size, proven=False)


def refuse_if_constraints_conflict(qp: DualQP, clock: Clock) -> None:
    """Whether they can be met does not depend on the losses beside them, so those are left out."""
    if qp.is_hard:
        finish(iterate_for(WorkingQP(recession_problem(qp))), Run(clock))
