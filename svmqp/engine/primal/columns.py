"""The features one by one, as coordinate descent needs them: X's own columns, or shorter ones."""

import math

import numpy as np
from scipy import sparse

from svmqp.arrays import TINY, Indices, Matrix, Points, Vector
from svmqp.engine.newton.design import Design, sampled
from svmqp.engine.newton.hessian import SAMPLED_ROWS
from svmqp.engine.primal.lasso import Quadratic
from svmqp.kernels.features import FeatureTiles
from svmqp.numerics.cholesky import cholesky

# The Hessian is kept while no row's curvature has changed by this share.
SAME = 1e-2


class Columns:
    """X transposed, so that a step costs only as much as its working set."""

    def __init__(self, features: FeatureTiles, design: Design) -> None:
        self._columns = FeatureTiles(_transposed(features.features, design.size > features.width))

    def scores(self, working: Indices, weights: Vector) -> Vector:
        return self._columns.combine(working, weights)

    def quadratic(self, working: Indices, curvature: Vector, damping: Vector) -> Quadratic:
        return Quadratic(self._columns, working, curvature, damping)


class Compressed:
    """For many rows and few features: the Hessian's Cholesky factor gives the same quadratic."""

    def __init__(self, features: FeatureTiles, design: Design) -> None:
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
            each = max(SAMPLED_ROWS, 4 / change**2) if self._design.is_dense else math.inf
            used = sampled(curvature, each * self._design.size)
            self._hessian, self._curvature = self._design.outer_products(*used), curvature
            self._is_sampled = len(used[0]) < int(np.count_nonzero(curvature))
        factor = cholesky(self._hessian[np.ix_(working, working)], damping)
        count = len(working)
        columns = FeatureTiles(np.ascontiguousarray(factor.T))
        return Quadratic(columns, np.arange(count), np.ones(count), np.zeros(count))


def _transposed(features: Points, has_intercept: bool) -> Points:
    count, width = features.shape
    if sparse.issparse(features):
        constant = sparse.csr_array(np.full((int(has_intercept), count), -1.0))
        return sparse.vstack([features.T.tocsr(), constant], format="csr")
    columns = np.full((width + has_intercept, count), -1.0)
    for at in range(0, count, 256):  # A few rows at a time stay in the cache.
        columns[:width, at : at + 256] = features[at : at + 256].T
    return columns
