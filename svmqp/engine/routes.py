"""Which methods suit a problem, by what each would cost."""

from typing import TypeGuard

import numpy as np

from svmqp.arrays import Vector
from svmqp.engine.finish.active_set import ONE_BLOCK, Precision, finish
from svmqp.engine.finish.snapping import DEGENERATE, snap_to_bounds
from svmqp.engine.iterate import FeatureIterate, Iterate, KernelIterate
from svmqp.engine.kernel.route import kernel_route
from svmqp.engine.linear import scales
from svmqp.engine.linear.coordinates import coordinate_descent
from svmqp.engine.linear.grouped import GroupedPoint
from svmqp.engine.linear.lagrangian import (
    CONVERGED,
    INNER_ACCURACY,
    OVERFLOWED,
    augmented_lagrangian,
)
from svmqp.engine.linear.working_point import WorkingPoint
from svmqp.engine.newton.design import CALL_COST
from svmqp.engine.progress import Run
from svmqp.engine.runaway import refuse_if_heading_is_ray, restarted_for_ray
from svmqp.engine.start import begin
from svmqp.engine.working import FEW_GROUPS, SHORT_GROUP
from svmqp.kernels.factored_features import FactoredFeatures
from svmqp.qp import Candidate, feasible

# Up to this many features in all outputs, a grouped Newton step is cheaper than SMO.
MOST_GROUPED = 3000
# A solve on explicit features costs about this many passes over them; or this many, where
# coordinate descent suits.
PASSES, SWEEPS = 100, 30
# Sparse rows are all but independent up to this share of the number of features.
INDEPENDENT_SHARE = 0.75
# With more free variables than this, a dense block of them is slow.
MANY_FREE = 3000
# The finish finds a witness of about one row for each feature. Up to this many, that is short
# enough to read, and worth waiting for.
FEW_FEATURES = 100
# No offset need be this many times larger than every target and score.
DRIFTED = 1e5
# How well a general dual's last outer step is solved, as its equalities depend on that.
LAST_ACCURACY = 1e-14


def first_answer(state: Iterate, start: Candidate | None, run: Run) -> None:
    """The optimum as float64 sees it. On most problems this is also the last answer."""
    if _has_newton_steps(state) and not _is_cheaper_in_kernel(state):
        _linear_route(state, start, run)
    else:
        kernel_route(state, start, run)
    if state.problem.whole.is_general:
        return  # So wide a snap would break its short equalities.
    lengths, every = state.problem.lengths, state.problem.every
    if snap_to_bounds(state.qp.terms, lengths, state.beta, every, DEGENERATE) and isinstance(
        state, KernelIterate
    ):
        # That moved the scores, as it cannot where w is kept beside β.
        state.forget_gradient()
        finish(state, run)


def improve(state: Iterate, precision: Precision, shift: Vector, run: Run) -> None:
    """Go on from an answer that the certificate did not accept."""
    if _has_newton_steps(state) and state.free.sum() > _most_for_a_block(state, precision):
        _by_lagrangian(state, run)
    else:
        finish(state, run, precision, shift)


def _most_for_a_block(state: FeatureIterate, precision: Precision) -> float:
    """A block of more free variables would be slow, and in float64 no better."""
    if precision > Precision.FLOAT64:
        return MANY_FREE
    return min(MANY_FREE, max(ONE_BLOCK, 4 * state.features.width))


def _linear_route(state: FeatureIterate, start: Candidate | None, run: Run) -> None:
    begin(state, start, np.float64)
    if _suits_coordinates(state):
        if _by_coordinates(state, run) or run.clock.expired:
            return
        if _has_independent_rows(state):
            status, near = state.start, state.candidate()
            state.clear()
            kernel_route(state, near, run)
            state.start = status
            return
    heading, is_wide = _by_lagrangian(state, run), state.features.width > FEW_FEATURES
    if heading is not None and is_wide:
        refuse_if_heading_is_ray(state, heading, run.clock)
    if heading is not None and restarted_for_ray(state, np.float64, run):
        finish(state, run)
        if not is_wide:
            refuse_if_heading_is_ray(state, heading, run.clock)
    elif _offsets_drifted(state) and not run.clock.expired:
        state.restart()
        finish(state, run)


def _by_coordinates(state: FeatureIterate, run: Run) -> bool:
    """Returns whether it reached the optimum."""
    run.log("coordinate descent")
    point, problem = WorkingPoint(state, run.clock), state.problem
    usual = scales.usual_curvature(problem.whole, problem.lengths)
    is_solved = coordinate_descent(point, usual, problem.unit)
    if not problem.whole.intercept_scaling:  # Nothing has held the last variable to the sum.
        point.beta[-1] = -point.beta[:-1].sum()
    point.beta = feasible(state.qp, point.beta)
    point.store()
    return is_solved


def _by_lagrangian(state: FeatureIterate, run: Run) -> Vector | None:
    """Returns the β at which it gave up, or None if it reached the optimum."""
    run.log("augmented Lagrangian")
    problem, qp, is_general = state.problem, state.qp, state.problem.whole.is_general
    point = (GroupedPoint if _is_grouped(state) else WorkingPoint)(state, run.clock)
    unit = scales.target_unit(qp) or float(np.ptp(state.gradient)) or 1.0
    lengths = np.delete(problem.lengths, problem.heavy) if is_general else problem.lengths
    width = scales.usual_width(qp)
    if problem.has_many_groups and qp.sums.any():  # A simplex is as wide as its sum.
        width = min(width, float(np.abs(qp.sums).mean()))
    sigma = scales.first_sigma(state.features, lengths, width / unit, is_general)
    accuracy = LAST_ACCURACY if is_general else INNER_ACCURACY
    outcome = augmented_lagrangian(point, sigma, unit, accuracy, not _is_grouped(state))
    heading = None if outcome == CONVERGED else point.beta
    if outcome == OVERFLOWED:
        state.restart()
    else:
        point.beta = feasible(qp, point.beta)
        point.store()
    return heading


def _is_grouped(state: FeatureIterate) -> bool:
    return state.problem.has_many_groups or isinstance(state.features, FactoredFeatures)


def _has_newton_steps(state: Iterate) -> TypeGuard[FeatureIterate]:
    """Whether the augmented Lagrangian applies. Its grouped steps always take a factor in w."""
    if not (isinstance(state, FeatureIterate) and state.features.width):
        return False
    if state.problem.has_many_groups:
        if (np.bincount(state.qp.group) > SHORT_GROUP).sum() > FEW_GROUPS:
            return False
    elif not isinstance(state.features, FactoredFeatures):
        return True
    return state.features.width <= min(MOST_GROUPED - len(state.multipliers), state.qp.size)


def _is_cheaper_in_kernel(state: FeatureIterate) -> bool:
    """With more features than variables, all of K may cost less than the passes over X would."""
    features, size = state.features, state.qp.size
    if features.width <= size:
        return False
    if state.problem.whole.is_general and features.is_scaled:
        return True  # SMO can keep its equalities, and coordinate descent cannot.
    pair_cost = features.row_size if features.rows.full else features.row_cost
    passes = SWEEPS if _suits_coordinates(state) else PASSES
    return size * pair_cost / 2 <= passes * features.row_cost


def _suits_coordinates(state: FeatureIterate) -> bool:
    if _is_grouped(state) or state.problem.whole.is_general:
        return False
    has_ridge = bool(state.qp.ridge.all())
    return scales.suits_coordinates(state.features, state.qp.size, has_ridge, CALL_COST)


def _has_independent_rows(state: FeatureIterate) -> bool:
    """Then K is well conditioned on the free rows, and they are best solved for in β."""
    features = state.features
    rows = state.qp.size if features.rows.full else int(state.free.sum()) / INDEPENDENT_SHARE
    return min(rows, state.qp.size) < features.width


def _offsets_drifted(state: FeatureIterate) -> bool:
    """Whether a general dual's μ has gone so far along a flat direction as to lose its digits."""
    if not state.problem.whole.is_general:
        return False
    terms = np.abs(state.qp.target).max() + state.problem.lengths.max() * np.linalg.norm(state.w)
    return bool(np.abs(np.append(state.offsets, state.multipliers)).max() > DRIFTED * terms > 0)
