"""Which methods suit a problem, by what each would cost."""

from typing import TypeGuard

import numpy as np

from svmqp.arrays import Vector
from svmqp.engine.finish.active_set import Precision, finish
from svmqp.engine.finish.snapping import snap_to_bounds
from svmqp.engine.iterate import FeatureIterate, Iterate, KernelIterate
from svmqp.engine.kernel.route import kernel_route
from svmqp.engine.linear.lagrangian import augmented_lagrangian
from svmqp.engine.progress import Run
from svmqp.engine.start import begin, should_seek_ray
from svmqp.engine.working import FEW_GROUPS, SHORT_GROUP
from svmqp.kernels.factored_features import FactoredFeatures
from svmqp.qp import Candidate

# Up to this many features, a Newton step in w is cheaper than working in the kernel.
FEW_FEATURES = 1000
# Several outputs' duals are harder for SMO, so it is for more of their features.
FEW_IN_ALL_OUTPUTS = 3000
# With more free variables than this, a dense block of them is slow.
MANY_FREE = 3000
# A row that lies on the margin with α = 0 can be left this many roundings off it.
DEGENERATE = 100.0
# No offset need be this many times larger than every target and score.
DRIFTED = 1e5


def first_answer(state: Iterate, start: Candidate | None, run: Run) -> None:
    """The optimum as float64 sees it. On most problems this is also the last answer."""
    if _has_few_features(state):
        _linear_route(state, start, run)
    else:
        kernel_route(state, start, run)
    if state.problem.whole.is_general:
        return  # So wide a snap would break its short equalities.
    if snap_to_bounds(state, state.problem.every, DEGENERATE) and isinstance(state, KernelIterate):
        # That moved the scores, as it cannot where w is kept beside β.
        state.forget_gradient()
        finish(state, run)


def improve(state: Iterate, precision: Precision, shift: Vector, run: Run) -> None:
    """Go on from an answer that the certificate did not accept."""
    if _has_few_features(state) and state.free.sum() > MANY_FREE:
        augmented_lagrangian(state, run)  # A block of so many rows would be slow and no better.
    else:
        finish(state, run, precision, shift)


def _linear_route(state: FeatureIterate, start: Candidate | None, run: Run) -> None:
    begin(state, start, np.float64)
    failed = not augmented_lagrangian(state, run) and should_seek_ray(state, np.float64, run)
    if failed or (_offsets_drifted(state) and not run.clock.expired):
        state.restart()
        finish(state, run)


def _has_few_features(state: Iterate) -> TypeGuard[FeatureIterate]:
    is_factored = isinstance(state.qp.gram.tiles, FactoredFeatures)
    most = FEW_IN_ALL_OUTPUTS if is_factored else FEW_FEATURES
    most = min(most - len(state.multipliers), state.qp.size)
    if (
        state.problem.has_many_groups
        and (np.bincount(state.qp.group) > SHORT_GROUP).sum() > FEW_GROUPS
    ):
        return False
    return isinstance(state, FeatureIterate) and 0 < state.features.width <= most


def _offsets_drifted(state: FeatureIterate) -> bool:
    """Whether a general dual's μ has gone so far along a flat direction as to lose its digits."""
    if not state.problem.whole.is_general:
        return False
    terms = np.abs(state.qp.target).max() + state.problem.lengths.max() * np.linalg.norm(state.w)
    return bool(np.abs(np.append(state.offsets, state.multipliers)).max() > DRIFTED * terms > 0)
