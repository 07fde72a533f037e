"""The features one by one, as coordinate descent needs them: X's own columns, or shorter ones."""

import math

import numpy as np

from svmqp.arrays import TINY, Indices, Matrix, Vector
from svmqp.engine.newton.design import ThreadedDesign, sampled
from svmqp.engine.newton.hessian import SAMPLED_ROWS
from svmqp.engine.primal.lasso import Quadratic
from svmqp.kernels.features import FeatureTiles
from svmqp.numerics.cholesky import cholesky
from svmqp.numerics.rows import take

# The Hessian is kept while no row's curvature has changed by this share.
SAME = 1e-2
# A step makes about this many passes over its features. To copy rows costs this many over those,
# and as much again as this many values.
STEP_PASSES, COPY_PASSES, COPY_OVERHEAD = 30, 15, 600_000


class Columns:
    """X transposed, so that a step costs only as much as its working set."""

    def __init__(self, features: FeatureTiles, design: ThreadedDesign) -> None:
        self._features, self._columns = features, features.transposed

    def scores(self, working: Indices, weights: Vector) -> Vector:
        return self._columns.combine(working, weights)

    def quadratic(self, working: Indices, curvature: Vector, damping: Vector) -> Quadratic:
        """Only the rows with curvature count, and if they are few they are copied out."""
        curved, starts = np.flatnonzero(curvature != 0), self._columns.rows.starts
        values = float((starts[working + 1] - starts[working]).sum())
        size = len(curved) * self._features.row_size + self._features.width
        copying = COPY_PASSES * size + COPY_OVERHEAD
        if not len(curved) or copying > STEP_PASSES * values * (1 - len(curved) / len(curvature)):
            return Quadratic(self._columns, working, curvature, damping)
        columns = FeatureTiles(take(self._features.features, curved)).transposed
        return Quadratic(columns, working, curvature[curved], damping)


class Compressed:
    """For many rows and few features: the Hessian's Cholesky factor gives the same quadratic."""

    def __init__(self, features: FeatureTiles, design: ThreadedDesign) -> None:
        self._features, self._design = features, design
        self._curvature, self._is_sampled = np.zeros(design.count), True
        self._hessian: Matrix = np.empty((0, 0))

    def scores(self, working: Indices, weights: Vector) -> Vector:
        w = np.zeros(self._features.width + 1)
        w[working] = weights
        if not w[:-1].any():
            return np.full(self._design.count, -w[-1])
        return np.asarray(self._features.times(np.arange(self._design.count), w[:-1]) - w[-1])

    def quadratic(self, working: Indices, curvature: Vector, damping: Vector) -> Quadratic:
        """While the curvatures still change, a sample of the rows is as good as all of them."""
        changes = np.abs(curvature - self._curvature)
        if self._is_sampled or (changes > SAME * curvature).any():
            change = float(np.clip(changes.sum() / (curvature.sum() + TINY), SAME**2, 1.0))
            each = max(SAMPLED_ROWS, 4 / change**2) if self._design.X.full else math.inf
            used = sampled(curvature, each * self._design.size)
            self._hessian, self._curvature = self._design.outer_products(*used), curvature
            self._is_sampled = len(used[0]) < int(np.count_nonzero(curvature))
        factor = cholesky(self._hessian[np.ix_(working, working)], damping)
        count = len(working)
        columns = FeatureTiles(np.ascontiguousarray(factor.T))
        return Quadratic(columns, np.arange(count), np.ones(count), np.zeros(count))
