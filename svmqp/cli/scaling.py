"""Standardising features, and noticing when they need it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from svmqp.arrays import Points, Vector
from svmqp.numerics.rows import dense

# Centring fills in a sparse matrix. That is cheap with this few columns, or this share filled.
NARROW = 100
FILLED = 0.25
# With ranges this far apart, the widest feature counts 10⁴ times the narrowest in a distance.
LOPSIDED = 100.0


@dataclass(frozen=True, eq=False)
class Scaling:
    """X becomes (X − centre) / scale, as in a `Model`."""

    centre: Vector | None = None
    scale: Vector | None = None

    def __call__(self, X: Points) -> Points:
        if self.centre is not None:
            X = dense(X) - self.centre
        if self.scale is None:
            return X
        if not sparse.issparse(X):
            return X / self.scale
        return sparse.csr_array((X.data / self.scale[X.indices], X.indices, X.indptr), X.shape)


def standardising(X: Points, weights: Vector, *, may_centre: bool = True) -> Scaling:
    """To variance 1, and to mean 0 unless that makes wide sparse rows dense. Weights are copies."""
    X, shares = X[weights > 0], weights[weights > 0] / weights.sum()
    low, high = _extremes(X)
    # In units of each feature's size, so that no square overflows or underflows.
    size = np.where((low == 0) & (high == 0), 1.0, np.maximum(-low, high))
    X = Scaling(scale=size)(X)
    mean = shares @ X
    if sparse.issparse(X):
        rows, columns = X.tocoo().coords
        stored = np.bincount(columns, shares[rows], X.shape[1])
        squares = np.bincount(columns, shares[rows] * (X.data - mean[columns]) ** 2, X.shape[1])
        is_full = np.bincount(columns, minlength=X.shape[1]) == X.shape[0]
        variance = squares + np.where(is_full, 0.0, np.maximum(1 - stored, 0.0)) * mean**2
        may_centre &= X.shape[1] <= NARROW or X.nnz >= FILLED * X.shape[0] * X.shape[1]
    else:
        variance = shares @ (X - mean) ** 2
    centre = np.where(low == high, low, mean * size)
    scale = np.where(low == high, 1.0, np.sqrt(variance) * size)
    return Scaling(centre if may_centre else None, scale)


def lopsided_ranges(X: Points) -> tuple[float, float] | None:
    """The least and the greatest range of the features that vary, if they are far apart."""
    if sparse.issparse(X) and X.shape[1] > NARROW:
        return None  # A rare feature's range says little.
    low, high = _extremes(X)
    ranges = (high - low)[low < high]
    if ranges.size and ranges.max() > LOPSIDED * ranges.min():
        return float(ranges.min()), float(ranges.max())
    return None


def _extremes(X: Points) -> tuple[Vector, Vector]:
    if sparse.issparse(X):
        return X.min(axis=0).toarray().ravel(), X.max(axis=0).toarray().ravel()
    return X.min(axis=0), X.max(axis=0)
