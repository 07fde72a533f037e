"""The route in β: SMO to get near, then Newton steps by whichever method is cheaper."""

import numpy as np

from svmqp.engine.finish.active_set import MOST_FREE, ONE_BLOCK, finish
from svmqp.engine.iterate import FeatureIterate, Iterate
from svmqp.engine.kernel.conjugate_gradients import newton_cg
from svmqp.engine.kernel.decomposition import decompose, rough_dtype
from svmqp.engine.progress import Run
from svmqp.engine.start import begin, should_seek_ray
from svmqp.kernels.factored_features import FactoredFeatures
from svmqp.kernels.features import FeatureTiles
from svmqp.qp import Candidate

# With more free variables than this, conjugate gradients are tried before a dense factor.
MANY_FREE, MANY_FREE_IF_SPARSE = 3000, 500
# The factor costs free³, and a step free², or less with sparse features.
FREE_PER_ITERATION, FREE_PER_SPARSE_ITERATION = 70, 10


def kernel_route(state: Iterate, start: Candidate | None, run: Run) -> None:
    if state.qp.size <= ONE_BLOCK:
        begin(state, start, np.float64)
        finish(state, run)
        return
    dtype = rough_dtype(state.problem)
    begin(state, start, dtype)
    if not decompose(state, dtype, run) and should_seek_ray(state, dtype, run):
        state.restart()
    iterations = _affordable_iterations(state)
    if not (iterations and newton_cg(state, iterations, dtype, run)):
        finish(state, run)


def _is_sparse(features: FeatureTiles) -> bool:
    return isinstance(features, FactoredFeatures) or not features.rows.full


def _affordable_iterations(state: Iterate) -> int:
    """How many conjugate gradient steps a round may take and still beat a dense factor."""
    free = int(np.count_nonzero(state.movable))
    if free > MOST_FREE:
        return MOST_FREE
    if isinstance(state, FeatureIterate) and _is_sparse(state.features):
        return free // FREE_PER_SPARSE_ITERATION * (free > MANY_FREE_IF_SPARSE)
    return free // FREE_PER_ITERATION * (free > MANY_FREE)
