"""The route in β: SMO to get near, then Newton steps by whichever method is cheaper."""

import numpy as np

from svmqp.engine.finish.active_set import ONE_BLOCK, finish
from svmqp.engine.iterate import Iterate
from svmqp.engine.kernel.conjugate_gradients import newton_cg
from svmqp.engine.kernel.decomposition import decompose, rough_dtype
from svmqp.engine.kernel.sampled_start import start_from_sample
from svmqp.engine.kernel.systems import is_worth_trying
from svmqp.engine.margins import widen_in_place
from svmqp.engine.progress import Run
from svmqp.engine.runaway import restarted_for_ray
from svmqp.engine.start import begin
from svmqp.qp import Candidate


def kernel_route(state: Iterate, start: Candidate | None, run: Run) -> None:
    if state.qp.size <= ONE_BLOCK:
        begin(state, start, np.float64)
        finish(state, run)
        return
    dtype = rough_dtype(state.problem)
    if start is not None or not start_from_sample(state, dtype, run):
        begin(state, start, dtype)
    # SMO is for finding which bounds hold.
    has_bounds = (
        state.problem.whole.is_general or np.isfinite([state.qp.lower, state.qp.upper]).any()
    )
    if has_bounds and not decompose(state, dtype, run):
        restarted_for_ray(state, dtype, run)
    if not state.problem.whole.is_general and state.qp.gram.feature_tiles is None:
        widen_in_place(state, run.aim)
    free = int(np.count_nonzero(state.movable))
    if not (is_worth_trying(state.problem, free) and newton_cg(state, dtype, run)):
        finish(state, run)
