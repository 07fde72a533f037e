"""Standardising features."""

import numpy as np
from scipy import sparse

from svmqp.arrays import Points, Vector
from svmqp.numerics.rows import dense

# Filling in a sparse matrix is cheap with this few columns, or with this share filled already.
NARROW = 100
FILLED = 0.25
# With ranges this far apart, the widest feature counts 10⁴ times the narrowest in a distance.
UNEVEN_RATIO = 100.0


def may_be_dense(X: Points) -> bool:
    rows, columns = X.shape
    return bool(not sparse.issparse(X) or columns <= NARROW or X.nnz >= FILLED * rows * columns)


def scaled(X: Points, centre: Vector | None, scale: Vector | None) -> Points:
    """(X − centre) / scale"""
    if centre is not None and (may_be_dense(X) or np.mean(centre != 0) >= FILLED):
        X = dense(X) - centre
    elif centre is not None:  # A centre that is mostly 0 leaves sparse rows sparse.
        X = X - sparse.csr_array(centre[None])[np.zeros(X.shape[0], np.intp)]
    if scale is None:
        return X
    if not sparse.issparse(X):
        return X / scale
    # SciPy would multiply by the reciprocal, which rounds differently from the dense rows.
    return sparse.csr_array((X.data / scale[X.indices], X.indices, X.indptr), X.shape)


def means_and_deviations(X: Points, weights: Vector) -> tuple[Vector, Vector]:
    """Each feature's, with a weight of k counting as k rows. A constant's deviation is 1."""
    X, shares = X[weights > 0], weights[weights > 0] / weights.sum()
    low, high = extremes(X)
    # In units of each feature's size, so that no square overflows or underflows.
    size = np.where((low == 0) & (high == 0), 1.0, np.maximum(-low, high))
    X = scaled(X, None, size)
    mean = shares @ X
    if sparse.issparse(X):
        rows, columns = X.tocoo().coords
        stored = np.bincount(columns, shares[rows], X.shape[1])
        squares = np.bincount(columns, shares[rows] * (X.data - mean[columns]) ** 2, X.shape[1])
        is_full = np.bincount(columns, minlength=X.shape[1]) == X.shape[0]
        variance = squares + np.where(is_full, 0.0, np.maximum(1 - stored, 0.0)) * mean**2
    else:
        variance = shares @ (X - mean) ** 2
    is_constant = low == high
    return np.where(is_constant, low, mean * size), np.where(is_constant, 1.0, variance**0.5 * size)


def uneven_ranges(X: Points) -> tuple[float, float] | None:
    """The least and the greatest range of the features that vary, if they are far apart."""
    if sparse.issparse(X) and X.shape[1] > NARROW:
        return None  # A rare feature's range says little.
    low, high = extremes(X)
    ranges = (high - low)[low < high]
    if ranges.size and ranges.max() > UNEVEN_RATIO * ranges.min():
        return float(ranges.min()), float(ranges.max())
    return None


def extremes(X: Points) -> tuple[Vector, Vector]:
    return dense(X.min(axis=0)).ravel(), dense(X.max(axis=0)).ravel()
