"""A polynomial kernel as explicit features (Chang, Hsieh, Chang, Ringgaard and Lin, 2010).

On unscaled data the terms of Σαy k(x, xᵢ) cancel by more digits than float64 has, so no α can
hold the optimum. A weight for each monomial can, as each keeps its own scale.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from decimal import Context
from fractions import Fraction
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Matrix, Points, Vector
from svmqp.errors import InputError, TooLargeError
from svmqp.inputs import as_count
from svmqp.kernels.base import Kernel
from svmqp.kernels.features import FeatureTiles
from svmqp.kernels.standard import Polynomial
from svmqp.kernels.tiles import tiles_of
from svmqp.numerics.doubled import multiply_blocks, two_sum
from svmqp.numerics.rows import dense

# Up to this many, the engine works in w. The features then take at most 800 MB, with their errors.
MOST_MONOMIALS, MOST_VALUES = 1000, 50_000_000
# The rounding of double-double products stays within the certificate's allowance up to here.
HIGHEST_DEGREE = 16
# Past this kernel value, rounding α moves a score by 1e-10 of α. With more monomials than rows, the
# rows can usually be separated and α is small, so that matters only past the second.
CANCELLING, CANCELLING_IF_WIDE = 1e6, 1e10
# Past this one, a feature would be too large to be a value of X.
LARGEST_VALUE = 1e100


@dataclass(frozen=True, repr=False)
class Monomials(Polynomial, name="monomials"):
    """`Polynomial` with a feature √a xᵐ for each term a xᵐ zᵐ of (γ x·z + coef0)^degree.

    Columns past `width` were zero in every training row, so they have no part in a model.
    """

    width: int = field(kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "width", as_count(self.width, "width"))
        if not _has_few_monomials(self, self.width):
            raise TooLargeError(
                f"{self!r} on {self.width:,} features has no list of {MOST_MONOMIALS:,} real "
                "monomials or fewer.",
                "Use the kernel itself.",
            )

    def __repr__(self) -> str:
        return repr(Polynomial(self.degree, self.gamma, self.coef0))

    @cached_property
    def factors(self) -> Indices:
        """For each monomial, its factors among the columns of [1, X]."""
        columns = range(0 if self.coef0 else 1, self.width + 1)
        return np.array(list(combinations_with_replacement(columns, self.degree)))

    @cached_property
    def coefficients(self) -> list[Fraction]:
        """Each monomial's a, by the multinomial theorem."""
        gamma, coef0, degree = Fraction(self.gamma), Fraction(self.coef0), self.degree
        shares = [gamma ** (degree - ones) * coef0**ones for ones in range(degree + 1)]
        every: list[Counter[int]] = [Counter(factors) for factors in self.factors.tolist()]
        return [
            shares[powers[0]]
            * (math.factorial(degree) // math.prod(map(math.factorial, powers.values())))
            for powers in every
        ]

    @cached_property
    def roots(self) -> Matrix:
        """Each √a as a double-double, in two rows."""
        digits, roots = Context(prec=40), {}
        for a in set(self.coefficients):
            root = Fraction(digits.divide(a.numerator, a.denominator).sqrt(digits))
            roots[a] = float(root), float(root - Fraction(float(root)))
        return np.array([roots[a] for a in self.coefficients]).T

    def features(self, X: Points) -> Points:
        return self.precise_features(X, parts=1)[0]

    def precise_features(self, X: Points, parts: int = 2) -> Matrix:
        """The features rounded once; and as a second part, what that rounding took from them."""
        if X.shape[1] < self.width:
            raise InputError(f"X has {X.shape[1]} columns, and this kernel needs {self.width}.")
        out = np.empty((parts, X.shape[0], len(self.factors)))
        for rows in tiles_of(X.shape[0]):
            columns = np.insert(dense(X[rows, : self.width]), 0, 1.0, axis=1)
            high, low = np.repeat(self.roots[:, None], len(columns), axis=1)
            for factor in self.factors.T:
                multiply_blocks((high, low), (columns.take(factor, axis=1), np.zeros_like(low)))
            out[:, rows] = (high, low)[:parts]
        return out


class RoundedFeatureTiles(FeatureTiles):
    """Precise products include the features' rounding errors, so they are the true kernel's."""

    def __init__(self, features: Matrix, errors: Matrix) -> None:
        super().__init__(features)
        self._errors = FeatureTiles(errors)

    def precise_times(self, rows: Indices, w: Vector) -> Matrix:
        table = super().precise_times(rows, w)
        table[:2] = two_sum(table[0], table[1] + self._errors.times(rows, w))
        return table

    def precise_combine(self, rows: Indices, coefs: Vector) -> tuple[Vector, Vector]:
        total, rounding = super().precise_combine(rows, coefs)
        return total + self._errors.combine(rows, coefs), rounding


def monomials_of(kernel: Kernel, X: Points) -> Monomials | None:
    """A polynomial kernel on its monomials, if they are few and do not overflow."""
    if type(kernel) is not Polynomial or not _has_few_monomials(kernel, width := X.shape[1]):
        return None
    if X.shape[0] * _count(kernel, width) > MOST_VALUES:
        return None
    if _diagonal(kernel, X).max() >= LARGEST_VALUE:
        return None
    return Monomials(kernel.degree, kernel.gamma, kernel.coef0, width=width)


def on_monomials(kernel: Kernel, X: Points, present: Indices) -> Kernel:
    """The same, where α would not do at any ordinary C; and otherwise the kernel."""
    if (explicit := monomials_of(kernel, X)) is None:
        return kernel
    is_wide = _count(explicit, explicit.width) > len(present)
    largest = _diagonal(explicit, X)[present].max(initial=0)
    return explicit if largest > (CANCELLING_IF_WIDE if is_wide else CANCELLING) else kernel


def _diagonal(kernel: Polynomial, X: Points) -> Vector:
    with np.errstate(over="ignore"):
        norms = (X.power(2) if sparse.issparse(X) else X * X).sum(axis=1)
        values: Vector = (kernel.gamma * norms + kernel.coef0) ** kernel.degree
    return values


def _count(kernel: Polynomial, width: int) -> int:
    return math.comb(width + (kernel.coef0 > 0) + kernel.degree - 1, kernel.degree)


def _has_few_monomials(kernel: Polynomial, width: int) -> bool:
    is_bounded = kernel.coef0 >= 0 and kernel.degree <= HIGHEST_DEGREE
    return is_bounded and _count(kernel, width) <= MOST_MONOMIALS
