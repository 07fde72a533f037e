"""Coordinates for the rows in feature space: explicit features, or a factor of K."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from svmqp.arrays import EPSILON, Indices, Matrix, Points, Vector
from svmqp.errors import NotConvexError, TooLargeError
from svmqp.kernels.gram import Gram
from svmqp.numerics.rows import dense
from svmqp.numerics.threads import serial_blas
from svmqp.phrases import Phrase
from svmqp.svms import SVM, SoftMargin

# CVXPY and a backend hold some 200 bytes for each value, so this is about 7 GB: 6,000 rows of K.
MOST_BACKEND_VALUES = 36_000_000
# A pivot under this many times √n roundings of K's largest entry is noise.
PIVOT_ROUNDINGS = 4


def refuse_if_too_large(values: int, what: str) -> None:
    if values > MOST_BACKEND_VALUES:
        raise TooLargeError(
            f"{what} has {values:,} values, and a problem for a backend may have "
            f"{MOST_BACKEND_VALUES:,}.",
            Phrase('Use {solver="auto"}, whose engine forms no such matrix.'),
            Phrase("Or use {Landmarks} with a few points."),
            "Or use fewer rows.",
        )


@dataclass(frozen=True, eq=False)
class Basis:
    """The way back from coordinates w to an expansion Σ cᵢ φ(xᵢ) over the data rows."""

    size: int
    pivots: Indices
    #: The Cholesky factor of K on the pivots.
    triangle: Matrix
    #: The weights of the mean that was taken as the origin, if one was.
    origin: Vector | None
    #: From w to the triangle's own coordinates, if they differ.
    rotation: Matrix | None = None

    def expansion(self, w: Vector) -> Vector:
        w = w if self.rotation is None else self.rotation @ w
        coefs = np.zeros((self.size, *w.shape[1:]))
        if len(self.pivots):
            coefs[self.pivots] = solve_triangular(self.triangle, w, trans="T", lower=True)
        return coefs if self.origin is None else coefs - coefs.sum() * self.origin

    def interpolant(self, products: Vector) -> Vector:
        """The expansion over the pivots that has these values of w·φ(xᵢ) there."""
        centred = products if self.origin is None else products - self.origin @ products
        return self.expansion(solve_triangular(self.triangle, centred[self.pivots], lower=True))


class Factor:
    """`features` is an F with FFᵀβ = Kβ; for every β, or if `is_balanced` for those with Σβ = 0.

    With `every_row`, β may be nonzero on rows with no weight too, and K must be PSD there.
    """

    def __init__(self, gram: Gram, is_balanced: bool, every_row: bool = False) -> None:
        self._gram = gram
        self.basis: Basis | None = None
        self.features: Points
        if (explicit := gram.feature_tiles) is not None:
            refuse_if_too_large(explicit.features.size, "The matrix of features")
            self.features = explicit.features
            return
        refuse_if_too_large(gram.size**2, f"The kernel matrix of {gram.size:,} rows")
        gram.lengths  # noqa: B018 (refuses a kernel that overflows)
        centred = _needs_centring(gram, is_balanced)
        spanned = Gram(gram.kernel, gram.X) if every_row else gram
        spanned.convexity(centred)
        K = gram.matrix()
        with serial_blas():  # Or BLAS's threads would still be spinning when the backend starts.
            self.features, self.basis = _factored(K, gram, spanned, centred)
            if every_row:
                self.features, rotation = _triangular_on(gram.present, self.features)
                self.basis = replace(self.basis, rotation=rotation)
        if not centred and gram.rounding == EPSILON:
            self.__dict__["matrix"] = (K + K.T) / 2

    @classmethod
    def of(cls, svm: SVM, every_row: bool = False) -> Self:
        if svm.qp is not None:
            return cls(svm.gram, svm.qp.is_balanced, every_row)
        is_free = isinstance(svm, SoftMargin) and svm.intercept_mode == "free"
        return cls(svm.gram, is_free, every_row)

    @property
    def is_thin(self) -> bool:
        """Whether a backend has less to do with F than with FFᵀ."""
        count, width = self.features.shape
        return bool(self.features.size <= count**2 if self.basis is None else 2 * width <= count)

    @cached_property
    def matrix(self) -> Matrix:
        """K itself where it is PSD as it stands, and FFᵀ otherwise."""
        count = self._gram.size
        refuse_if_too_large(count**2, f"The kernel matrix of {count:,} rows")
        return dense(self.features @ self.features.T)


def rounding_share(gram: Gram, coefs: Vector, objective: float) -> float:
    """What the part of K that a factor loses could be worth at these coefficients, as a share."""
    if gram.feature_tiles is not None:
        return 0.0
    noise = _noise(len(gram.present), gram.rounding, gram.lengths[gram.present].max() ** 2)
    worth = noise * float(np.nansum(coefs**2)) / 2
    return worth / max(abs(objective), worth) if worth else 0.0


def _noise(count: int, rounding: float, largest: float) -> float:
    return PIVOT_ROUNDINGS * math.sqrt(count) * rounding * largest


def _needs_centring(gram: Gram, is_balanced: bool) -> bool:
    """Whether K is PSD only on Σβ = 0. `NotConvexError` if that is not enough."""
    gram.convexity(is_balanced)
    try:
        gram.convexity(False)
    except NotConvexError:
        return True
    return False


def _factored(K: Matrix, gram: Gram, whole: Gram, centred: bool) -> tuple[Matrix, Basis]:
    """Pivoted Cholesky (Higham, 1990) on the rows present in `whole`. Others are projected."""
    present, spanned, origin = gram.present, whole.present, None
    largest = np.abs(K)[np.ix_(present, present)].max()
    noise = _noise(len(spanned), whole.rounding, largest)
    # A row with no weight may be far longer than the others, whose digits it must not swamp.
    lengths = np.sqrt(np.maximum(np.abs(K.diagonal()) / (largest or 1.0), 1.0))
    if centred:
        origin = np.bincount(present, minlength=gram.size) / len(present)
        means = K @ origin
        K = K - means - means[:, None] + means @ origin
    block = K[np.ix_(spanned, spanned)] / lengths[spanned] / lengths[spanned, None]
    lower, order, rank, _ = lapack.dpstrf(block, tol=noise, lower=True)
    rows = spanned[order - 1]
    # LAPACK takes the first pivot whatever its size.
    rank = rank if K[rows[0], rows[0]] > noise else 0
    features = np.zeros((gram.size, max(rank, 1)))
    features[rows, :rank] = np.tril(lower[:, :rank]) * lengths[rows, None]
    basis = Basis(gram.size, rows[:rank], features[rows[:rank], :rank], origin)
    if rank:
        absent = np.setdiff1d(np.arange(gram.size), spanned)
        columns = K[np.ix_(basis.pivots, absent)]
        features[absent] = solve_triangular(basis.triangle, columns, lower=True).T
        if origin is not None:
            # Centring moved every score by the same amount. Moving them back keeps b's meaning.
            shift = (means - means @ origin)[basis.pivots]
            features += solve_triangular(basis.triangle, shift, lower=True)
    return features, basis


def _triangular_on(rows: Indices, features: Matrix) -> tuple[Matrix, Matrix]:
    """FQ and Q, for a rotation after which these rows use only the leading coordinates.

    Otherwise a vertex of their constraints may be nearly singular, and HiGHS starts from one.
    """
    rotation, upper, order = qr(features[rows].T, pivoting=True)
    rotated = features @ rotation
    rotated[rows[order]] = upper.T
    return rotated, rotation
