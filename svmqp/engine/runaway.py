"""A method that fails may have met an unbounded dual, whose ray is found soonest from β = 0."""

from typing import Any

import numpy as np

from svmqp.arrays import Vector
from svmqp.engine.finish.active_set import finish
from svmqp.engine.infeasibility import MOST_REFINED_VALUES, refuse_if_witness
from svmqp.engine.iterate import FeatureIterate, Iterate, iterate_for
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


def refuse_if_heading_is_ray(state: FeatureIterate, beta: Vector, clock: Clock) -> None:
    """The augmented Lagrangian's β runs away along a ray (Chiche and Gilbert, 2016)."""
    problem, qp, size = state.problem, state.problem.whole, np.abs(beta).max()
    if clock.expired or not (qp.is_hard and 0 < size < np.inf):
        return
    if not qp.is_general:
        refuse_if_witness(problem, problem.every, beta / size, proven=False)
    elif qp.size * (state.features.width + len(qp.sums)) <= MOST_REFINED_VALUES:
        refuse_if_ray(problem, problem.every, beta / size)


def refuse_if_constraints_conflict(qp: DualQP, clock: Clock) -> None:
    """Whether they can be met does not depend on the losses beside them, so those are left out."""
    if qp.is_hard:
        finish(iterate_for(WorkingQP(recession_problem(qp))), Run(clock))
