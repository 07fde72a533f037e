"""Kernels and features in more digits than float64, sharing no arithmetic with svmqp.

Features that a kernel learns, and values that a user gives, are taken as given, as the certificate
says they are.
"""

import math
from collections import Counter
from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from flint import arb, ctx
from scipy import sparse

from svmqp import kernels

#: Turns an array, dense or sparse, into one of longer numbers.
Number = Callable[[Any], Any]

ctx.prec = 1500
TILE_ENTRIES = 40_000
# Two slices of this many bits have an exact dot product in float64, over 512 features.
SLICE_BITS = 22
# Past this γ(‖x‖² + ‖z‖²), an RBF's exponent loses digits that matter, if it is not huge itself.
CANCELLING, HUGE = 100, 60


def extended(values: Any) -> Any:
    """NumPy's long double, which has eleven more bits on x86 and sixty more on ARM Linux."""
    return (values if sparse.issparse(values) else np.asarray(values)).astype(np.longdouble)


def balls(values: Any) -> Any:
    """python-flint's 1,500-bit numbers, for a few dozen rows."""
    return np.vectorize(arb, [object])(np.asarray(dense(values), float))


def dense(X: Any) -> Any:
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def features(svm: Any, points: Any, number: Number) -> Any:
    """The features that a w weights, or None."""
    kernel = svm.gram.kernel
    if svm.gram.feature_tiles is None:
        return None
    if not isinstance(kernel, kernels.Polynomial):
        return number(points if isinstance(kernel, kernels.Linear) else kernel.features(points))
    root, columns = np.sqrt(number([kernel.coef0, kernel.gamma])), number(dense(points)).T
    factors = [0 * columns[0] + root[0]] * (kernel.coef0 > 0) + list(root[1] * columns)
    monomials = []
    for term in combinations_with_replacement(range(len(factors)), kernel.degree):
        ways = math.factorial(len(term)) // math.prod(map(math.factorial, Counter(term).values()))
        monomials.append(math.prod((factors[k] for k in term), start=np.sqrt(number([ways]))))
    return np.column_stack(monomials)


def kernel_times(kernel: Any, points: Any, coefs: Any, number: Number) -> Any:
    """K @ coefs."""
    used = np.flatnonzero((coefs != 0).any(axis=1))
    if not len(used):
        return 0 * coefs
    points, step = dense(points), max(TILE_ENTRIES // len(used), 32)
    right = used if kernel.is_pairwise else points[used]
    tiles = (points[at : at + step] for at in range(0, len(points), step))
    return np.vstack([block(kernel, tile, right, number) @ coefs[used] for tile in tiles])


def diagonal(kernel: Any, points: Any, number: Number) -> Any:
    if kernel.is_pairwise:
        return number(np.diag(points))
    tiles = np.array_split(dense(points), points.shape[0] // 32 + 1)
    return np.concatenate([np.diag(block(kernel, tile, tile, number)) for tile in tiles])


def block(kernel: Any, A: Any, B: Any, number: Number) -> Any:
    def total(term: Callable[[Any, Any], Any]) -> Any:
        columns = zip(number(A).T, number(B).T, strict=True)
        return sum(term(x[:, None], z) for x, z in columns)

    match kernel:
        case kernels.Sum(left, right):
            return block(left, A, B, number) + block(right, A, B, number)
        case kernels.Product(left, right):
            return block(left, A, B, number) * block(right, A, B, number)
        case kernels.Scaled(inner, factor):
            return factor * block(inner, A, B, number)
        case kernels.Linear():
            return _dots(A, B, number)
        case kernels.Polynomial(degree, gamma, coef0):
            return math.prod([gamma * _dots(A, B, number) + coef0] * degree)
        case kernels.RBF(gamma):
            return np.exp(-_scaled_distances(gamma, A, B, number))
        case kernels.Laplacian(gamma):
            return np.exp(-gamma * total(lambda x, z: abs(x - z)))
        case kernels.ChiSquare(gamma):
            return np.exp(-gamma * total(lambda x, z: (x - z) * (x - z) / (x + z + (x + z == 0))))
        case kernels.Intersection():
            return total(np.minimum)
        case kernels.Precomputed():
            return number(A[:, B])
        case kernels.Custom(f):
            return number(f(A, B))
    return _dots(dense(kernel.features(A)), dense(kernel.features(B)), number)


def _dots(A: Any, B: Any, number: Number) -> Any:
    """By error-free splitting (Ozaki, Ogita, Oishi and Rump, 2012), so that BLAS can do it."""
    if number is balls:
        return number(A) @ number(B).T
    left, right = _leading(A), _leading(B)
    return number(left @ right.T) + (left @ (B - right).T + (A - left) @ B.T)


def _leading(X: Any) -> Any:
    unit = np.ldexp(1.0, np.frexp(np.abs(X).max(axis=1, keepdims=True))[1] - SLICE_BITS)
    return np.round(X / unit) * unit


def _scaled_distances(gamma: float, A: Any, B: Any, number: Number) -> Any:
    left, right = number(A), number(B)
    lengths = (left * left).sum(axis=1)[:, None] + (right * right).sum(axis=1)
    distances = gamma * (lengths - 2 * _dots(A, B, number))
    if number is extended and gamma * lengths.max() > CANCELLING:
        i, j = np.nonzero((gamma * lengths > CANCELLING) & (distances < HUGE))
        distances[i, j] = gamma * np.square(left[i] - right[j]).sum(axis=1)
    return distances if number is balls else np.minimum(distances, 10 * HUGE)
