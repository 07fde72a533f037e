"""One outer step of the augmented Lagrangian method, by semismooth Newton steps in (w, μ).

The step maximises the dual less ‖β − β₀‖²/(2σ). Its own dual is the primal with its corners
rounded, a function of the p + 1 numbers (w, μ) alone, whose slope at a row is

    β(u) = clip((u + β₀/σ) / (r + 1/σ)).

Only rows inside the box bend it, so a Newton step costs one pass over the rows and a small
Cholesky factor.
"""

import math
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from svmqp.arrays import EPSILON, Indices, Matrix, Vector
from svmqp.engine.iterate import Iterate
from svmqp.numerics.compiling import compiled, reordered
from svmqp.numerics.rows import Rows, extent
from svmqp.qp import leftovers

MOST_NEWTON_STEPS = 50
# An outer step is solved until the Newton decrement is this share of the step's own size.
INNER_ACCURACY = 0.02
# Dense rows go to BLAS in batches of this many values.
BATCH_VALUES = 1 << 17


def shift_at(state: Iterate, variables: Indices, rows: Indices, point: Vector) -> Vector:
    """μ − w·x"""
    assert state.features is not None
    width = state.features.width
    scores = state.features.times(rows, point[:width])
    if variables[-1] == state.real:
        scores[-1] = 0.0
    offsets = point[width] if len(point) == width + 1 else point[width:][state.qp.group[variables]]
    shift: Vector = np.subtract(offsets, scores, out=scores)
    return shift


class OuterStep:
    """One outer step, on the variables `active`, with the others held where they are."""

    def __init__(self, state: Iterate, active: Indices, sigma: float, residuals: Vector) -> None:
        qp = state.qp
        assert state.features is not None
        self.state, self.features, self.active, self.sigma = state, state.features, active, sigma
        self.rows, self.group = qp.rows[active], qp.group[active]
        self.lower, self.upper, self.anchor = qp.lower[active], qp.upper[active], state.beta[active]
        self.gain = 1 / (qp.ridge[active] + 1 / sigma)
        self.unclipped = self.anchor + (residuals - qp.ridge[active] * self.anchor) * self.gain
        self.real = len(active) - (active[-1] == state.real)

    def solve(self, point: Vector, implied: Vector) -> int:
        """Move `point`, which is (w, μ), to the minimum and set β. Returns the Newton steps.

        `implied` is Σβx at the start.
        """
        state, width = self.state, self.features.width
        qp, real = state.qp, self.real
        excess = leftovers(qp, state.beta)
        beta, bending = self.anchor, np.zeros(len(self.active))
        hessian, steps = np.zeros((len(point), len(point))), 0
        while True:
            latest = self._clipped()
            change, beta = latest - beta, latest
            implied += self.features.combine(self.rows[:real], change[:real])
            excess += np.bincount(self.group, change, len(excess))
            if steps == MOST_NEWTON_STEPS:
                break
            gradient = np.concatenate([point[:width] - implied, excess])
            bending = self._bend(hessian, bending, self.gain * (beta == self.unclipped))
            direction = self._newton_step(hessian, gradient)
            decrement, travelled = -float(gradient @ direction), beta - self.anchor
            if steps and decrement <= INNER_ACCURACY * float(travelled @ travelled) / self.sigma:
                break
            if not decrement > 0:
                break
            shift = shift_at(state, self.active, self.rows, direction)
            own = float(direction[:width] @ direction[:width])
            length, exact = _line_search(
                self.unclipped, shift, self.gain, self.lower, self.upper, own, decrement
            )
            point += length * direction
            steps += 1
            if exact:
                beta = self._clipped()
                break
        state.beta[self.active] = beta
        return steps

    def _clipped(self) -> Vector:
        return np.minimum(np.maximum(self.unclipped, self.lower), self.upper)

    def _bend(self, hessian: Matrix, old: Vector, new: Vector) -> Vector:
        """Make `hessian` Σ newᵥ aᵥaᵥᵀ with a = (x, −e_group), by its changes if they are few."""
        changed = np.flatnonzero(old != new)
        weights = new[changed] - old[changed]
        if len(changed) > np.count_nonzero(new) / 2:
            hessian[:] = 0
            changed = np.flatnonzero(new)
            weights = new[changed]
        if len(changed) and changed[-1] == self.real:
            hessian[-1, -1] += weights[-1]
            changed, weights = changed[:-1], weights[:-1]
        rows, columns = self.rows[changed], self.features.width + self.group[changed]
        if not self.features.rows.full:
            _add_sparse_outer(self.features.rows, rows, columns, weights, hessian)
            return new
        batch = BATCH_VALUES // len(hessian) + 1
        for sign in (1.0, -1.0):
            picked = np.flatnonzero(sign * weights > 0)
            for at in range(0, len(picked), batch):
                part = picked[at : at + batch]
                A = np.zeros((len(part), len(hessian)))
                _gather(self.features.rows, rows[part], columns[part], sign * weights[part], A)
                blas.dsyrk(sign, A.T, 1.0, hessian.T, lower=1, overwrite_c=1)
        return new

    def _newton_step(self, hessian: Matrix, gradient: Vector) -> Vector:
        width, lift = self.features.width, 4 * EPSILON
        # With no row of a group inside its box, only the line search can size that offset's step.
        regulariser = np.where(np.arange(len(hessian)) < width, 1.0, 1e-9 * self.gain.max())
        while lift < 1e3:
            matrix = hessian.copy()
            matrix.ravel()[:: len(matrix) + 1] += regulariser + lift * np.abs(hessian.diagonal())
            _, step, failed = lapack.dposv(matrix.T, -gradient, lower=1, overwrite_a=1)
            if not failed:
                return np.asarray(step)
            lift *= 100
        return np.zeros(len(gradient))


@compiled
def _gather(
    rows: Rows, which: Indices, offset_columns: Indices, weights: Vector, A: Matrix
) -> None:
    for i in range(len(which)):
        at, _, count = extent(rows.starts, rows.full, which[i])
        root = math.sqrt(weights[i])
        for k in range(count):
            A[i, k] = root * rows.values[at + k]
        A[i, offset_columns[i]] = -root


@compiled
def _add_sparse_outer(
    rows: Rows, which: Indices, offset_columns: Indices, weights: Vector, hessian: Matrix
) -> None:
    """The upper triangle, given that each row's columns are in order."""
    for i in range(len(which)):
        at, _, count = extent(rows.starts, rows.full, which[i])
        offset = offset_columns[i]
        hessian[offset, offset] += weights[i]
        for k in range(count):
            column, value = rows.columns[at + k], weights[i] * rows.values[at + k]
            hessian[column, offset] -= value
            for other in range(k, count):
                hessian[column, rows.columns[at + other]] += value * rows.values[at + other]


@reordered
def _line_search(
    unclipped: Vector,
    shift: Vector,
    gain: Vector,
    lower: Vector,
    upper: Vector,
    own_curvature: float,
    decrement: float,
) -> tuple[float, Any]:
    """Minimise along a step, and move `unclipped` there. The slope is piecewise linear.

    Also says whether the step was exact, in that no variable met or left a bound.
    """
    short, long, length, crossings = 0.0, math.inf, 1.0, 0
    for _ in range(40):
        slope, curvature, crossings = length * own_curvature - decrement, own_curvature, 0
        for v in range(len(shift)):
            old, new = unclipped[v], unclipped[v] + length * shift[v] * gain[v]
            was = lower[v] if old < lower[v] else (upper[v] if old > upper[v] else old)
            now = lower[v] if new < lower[v] else (upper[v] if new > upper[v] else new)
            slope += (now - was) * shift[v]
            curvature += shift[v] * shift[v] * gain[v] if now == new else 0.0
            crossings += (now != was) & ((now != new) | (was != old))
        if abs(slope) <= 0.01 * decrement or (
            crossings == 0 and length == 1.0 and slope > -0.5 * decrement
        ):
            break
        short, long = (length, long) if slope < 0 else (short, length)
        length -= slope / curvature
        if not short < length < long:
            length = (
                4 * short if long == math.inf else short + (long - short) * (0.5 if short else 0.1)
            )
    for v in range(len(shift)):
        unclipped[v] += length * shift[v] * gain[v]
    return length, crossings == 0
