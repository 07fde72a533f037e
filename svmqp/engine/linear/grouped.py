"""The semismooth Newton step where the groups are many, so that their offsets are eliminated.

For any w, each group's offset is the one that makes its sum hold: β is then a projection onto a
capped simplex, found by Newton's method (Cominetti, Mascarenhas and Silva, 2014).
"""

import math
from functools import cached_property

import numpy as np
from scipy import sparse

from svmqp.arrays import EPSILON, Indices, Vector
from svmqp.engine.linear.grouped_hessian import GroupedHessian
from svmqp.engine.linear.point import from_scores
from svmqp.engine.linear.semismooth import MOST_NEWTON_STEPS
from svmqp.engine.linear.working_point import WorkingPoint
from svmqp.engine.working import SHORT_GROUP
from svmqp.kernels.factored_features import FactoredFeatures
from svmqp.numerics.cholesky import cholesky, solve_factored
from svmqp.numerics.compiling import compiled, inlined
from svmqp.numerics.rows import Rows, as_rows

MOST_TRIALS, MOST_ITERATIONS = 40, 200
# From a cold start, this many Newton steps use a sampled Hessian.
ROUGH_STEPS = 3
# A line search ends once the slope is this share of what it was.
SLOPE_LEFT = 0.1


class GroupedPoint(WorkingPoint):
    """Its features may be factored, so it has no `design`."""

    def step(self, active: Indices, sigma: float, gradient: Vector, accuracy: float) -> int:
        return _grouped_step(self, active, sigma, gradient, accuracy)

    def gradient(self, variables: Indices) -> Vector:
        scores = -self.residual_change(variables, self.primal)
        return from_scores(self.qp, self.beta, variables, scores)

    def residual_change(self, variables: Indices, step: Vector) -> Vector:
        """μ + Eν − w·x at some variables in order, for a step in (w, μ, ν)."""
        scores = self.features.times(self.qp.rows[variables], step[: self.width])
        scores, offsets = self.problem.masked(scores, variables), step[self.of_groups]
        offsets = offsets[0] if len(offsets) == 1 else offsets[self.qp.group[variables]]
        change: Vector = np.subtract(offsets, scores, out=scores)
        if self.coupling:
            change += self.coupling.times(variables, step[self.of_coupling])
        return change

    @cached_property
    def terms(self) -> tuple[Rows, Rows, int, int]:
        """Each variable's coefficients on the outputs' points, then on single entries of (w, ν).

        Also those points, the number of outputs, and the most terms that a short group can have.
        """
        features, rows = self.features, self.problem.data_rows(self.problem.every)
        if isinstance(features, FactoredFeatures):
            A, X, outputs = features.matrix[rows], features.points.rows, features.outputs
        else:
            A, X, outputs = sparse.eye_array(features.count, format="csr")[rows], features.rows, 1
        A.resize(len(self.every), A.shape[1])
        most = SHORT_GROUP * int(np.diff(A.indptr).max()) + len(self.primal[self.of_coupling])
        if self.coupling:
            A = sparse.hstack([A, -self.coupling.E], format="csr")
        return as_rows(A), X, outputs, most + 1


class _Groups:
    """Some variables, packed group by group. β is `unclipped`, clipped."""

    def __init__(self, point: GroupedPoint, variables: Indices, gain: Vector) -> None:
        qp, group = point.qp, point.qp.group[variables]
        self.starts = np.append(np.flatnonzero(np.diff(group, prepend=-1)), len(group))
        self.numbers, self.gain = group[self.starts[:-1]], gain
        self.lower, self.upper = qp.lower[variables], qp.upper[variables]
        self.sums = np.add.reduceat(point.beta[variables], self.starts[:-1])
        self.sums -= point.totals[point.of_groups][self.numbers]

    def moved(
        self, unclipped: Vector, shift: Vector, length: float
    ) -> tuple[Vector, Vector, float, float, int]:
        """After a step, and the offsets' change that restores the sums: both of those; what the
        losses add to the slope, and their curvature; and how many variables met or left a bound."""
        after, offsets = np.empty(len(unclipped)), np.empty(len(self.sums))
        slope, curvature, crossings = _move(
            unclipped, shift, length, self.gain, self.lower, self.upper, self.starts, self.sums,
            after, offsets,
        )  # fmt: skip
        return after, offsets, slope, curvature, crossings


def _grouped_step(
    point: GroupedPoint,
    active: Indices,
    sigma: float,
    dual_gradient: Vector,
    accuracy: float,
) -> int:
    point.primal, point.totals = point.primal.copy(), point.totals.copy()
    qp, width, totals, coupling = point.qp, point.features.width, point.totals, point.coupling
    order = np.argsort(qp.group[active], kind="stable")
    active, weights = active[order], point.weights[active[order]] if len(point.weights) else 1.0
    gain, anchor = 1 / (qp.ridge[active] + 1 / (sigma * weights)), point.beta[active]
    groups, beta = _Groups(point, active, gain), anchor
    hessian, data_rows = (
        GroupedHessian(point, point.terms, active, gain, groups.starts),
        point.problem.data_rows(active),
    )
    unclipped, offsets, *_ = groups.moved(anchor, dual_gradient[order], 1.0)
    unknowns, step = np.delete(np.arange(len(totals)), point.of_groups), np.zeros(len(totals))

    steps, exact, is_cold = 0, False, not point.w.any()
    while True:
        point.offsets[groups.numbers] += offsets
        beta, before = np.minimum(np.maximum(unclipped, groups.lower), groups.upper), beta
        change = beta - before
        totals[:width] -= point.features.combine(data_rows, change)
        if coupling:
            totals[point.of_coupling] += coupling.image(active, change)
        if exact or steps == MOST_NEWTON_STEPS:
            break
        if steps and not point.may_go_on():
            steps = MOST_NEWTON_STEPS
            break
        gradient = totals[unknowns]
        gradient[:width] += point.w
        hessian.update(beta == unclipped, may_sample=is_cold and steps < ROUGH_STEPS)
        ridge, is_damped = point.own_diagonal(float(gain.min()), gradient, 0)
        direction = solve_factored(cholesky(hessian.matrix(), ridge), -gradient)
        decrement, travelled = (
            -float(gradient @ direction),
            (beta - anchor) @ ((beta - anchor) / weights),
        )
        if not decrement > (accuracy * travelled / sigma if steps else 0.0):
            break
        step[unknowns] = direction
        shift, own = point.residual_change(active, step), point.own_curvature(ridge, direction)
        unclipped, offsets, length, smooth = _line_search(groups, unclipped, shift, own, decrement)
        point.primal += length * step
        steps, exact = steps + 1, smooth and not (is_damped or hessian.is_sampled)
    totals[point.of_groups][groups.numbers] += np.add.reduceat(beta - anchor, groups.starts[:-1])
    point.beta[active] = beta
    return steps


def _line_search(
    groups: _Groups, unclipped: Vector, shift: Vector, own: float, decrement: float
) -> tuple[Vector, Vector, float, bool]:
    short, long, trial = 0.0, math.inf, 1.0
    for _ in range(MOST_TRIALS):
        length = trial
        after, offsets, slope, curvature, crossings = groups.moved(unclipped, shift, length)
        slope += length * own - decrement
        if abs(slope) <= SLOPE_LEFT * decrement or (
            not crossings and length == 1 and slope > -decrement / 2
        ):
            break
        short, long = (length, long) if slope < 0 else (short, length)
        trial = length - slope / (curvature + own)
        if not short < trial < long:
            trial = (
                4 * short if long == math.inf else short + (long - short) * (0.5 if short else 0.1)
            )
    return after, offsets, length, not crossings


@inlined
def _offset(
    z: Vector, gain: Vector, lower: Vector, upper: Vector, first: int, last: int, total: float
) -> float:
    """The τ at which Σ clip(z + τ gain) is `total`, over first to last."""
    low, high, offset = -math.inf, math.inf, 0.0
    for _ in range(MOST_ITERATIONS):
        lack, slope, size = total, 0.0, abs(total)
        for v in range(np.uint64(first), np.uint64(last)):
            wanted = z[v] + offset * gain[v]
            value = min(max(wanted, lower[v]), upper[v])
            lack -= value
            slope += gain[v] if value == wanted else 0.0
            size += abs(value) + (abs(z[v]) if value == wanted else 0.0)
        if abs(lack) <= 2 * EPSILON * size:
            break
        low, high = (offset, high) if lack > 0 else (low, offset)
        trial = offset + lack / slope if slope > 0 else math.copysign(math.inf, lack)
        for v in range(np.uint64(first), np.uint64(last if slope == 0 else first)):
            # With none inside its box, go to where the nearest would make up the lack.
            bound = lower[v] if lack > 0 else upper[v]
            if (bound - z[v] - offset * gain[v]) * lack > 0 and lower[v] < upper[v]:
                entry = (bound + lack - z[v]) / gain[v]
                trial = min(trial, entry) if lack > 0 else max(trial, entry)
        if not low < trial < high:
            trial = (low + high) / 2
        if not low < trial < high:
            break
        offset = trial
    return offset


@compiled
def _move(
    z: Vector,
    shift: Vector,
    length: float,
    gain: Vector,
    lower: Vector,
    upper: Vector,
    starts: Indices,
    sums: Vector,
    after: Vector,
    offsets: Vector,
) -> tuple[float, float, int]:
    slope, curvature, crossings = 0.0, 0.0, 0
    for group in range(len(sums)):
        first, last = np.uint64(starts[group]), np.uint64(starts[group + 1])
        # The offset that would do if no variable met or left a bound.
        weight = moment = 0.0
        for v in range(first, last):
            own = gain[v] if (lower[v] <= z[v]) & (z[v] <= upper[v]) else 0.0
            weight, moment = weight + own, moment + own * shift[v]
        mean = moment / weight if weight > 0 else 0.0
        for v in range(first, last):
            after[v] = z[v] + length * (shift[v] - mean) * gain[v]
        offset = _offset(after, gain, lower, upper, starts[group], starts[group + 1], sums[group])
        offsets[group], weight, moment = offset - length * mean, 0.0, 0.0
        for v in range(first, last):
            after[v] += offset * gain[v]
            was, now = min(max(z[v], lower[v]), upper[v]), min(max(after[v], lower[v]), upper[v])
            own, centred = gain[v] if now == after[v] else 0.0, shift[v] - mean
            slope += (now - was) * centred
            weight, moment = weight + own, moment + own * centred
            curvature += own * centred * centred
            crossings += (now != was) & ((now != after[v]) | (was != z[v]))
        curvature -= moment * moment / weight if weight > 0 else 0.0
    return slope, max(curvature, 0.0), crossings
