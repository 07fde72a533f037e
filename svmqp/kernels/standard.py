"""The kernels that are a formula in two vectors."""

from abc import abstractmethod
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Matrix, Points, Vector
from svmqp.errors import InputError
from svmqp.inputs import as_count, as_matrix, as_number
from svmqp.kernels import formula_loops
from svmqp.kernels.base import Kernel, as_decimals
from svmqp.kernels.features import DOT_PRODUCT
from svmqp.kernels.formula_loops import EXPONENTIAL, Formula
from svmqp.kernels.formula_tiles import FormulaTiles, precise_block
from svmqp.kernels.tiles import Tiles
from svmqp.numerics.rows import dense
from svmqp.phrases import Phrase


class _FormulaKernel(Kernel):
    @property
    @abstractmethod
    def formula(self) -> Formula: ...

    @property
    def is_psd(self) -> bool:
        return self.formula.shift >= 0

    @property
    def separates(self) -> bool:
        return self.formula.degree == EXPONENTIAL

    @property
    def is_formula(self) -> bool:
        return True

    def points(self, X: Any, name: str = "X") -> Points:
        X = as_matrix(X, name)
        if self.formula.measure in (formula_loops.CHI, formula_loops.MINIMUM) and X.min() < 0:
            row, column = (int(index[0]) for index in (X < 0).nonzero())
            raise InputError(
                f"{name} is negative at row {row}, column {column}, but {type(self).__name__} "
                "compares histograms.",
                "Give counts or frequencies.",
                Phrase("Or use {RBF}."),
            )
        return X

    def block(self, A: Points, B: Points) -> Matrix:
        return self.tiles(B).facing(A).block(np.arange(A.shape[0]), np.arange(B.shape[0]))

    def tiles(self, anchors: Points) -> Tiles:
        return FormulaTiles(self.formula, anchors)

    def diagonal(self, X: Points) -> Vector:
        return self.tiles(X).diagonal() if self.is_psd else super().diagonal(X)

    def precise_block(self, A: Points, B: Points) -> tuple[Matrix, Matrix]:
        return precise_block(self.formula, A, B)

    def decimal_block(self, A: Points, B: Points) -> Any:
        measure, scale, shift, degree = self.formula
        if measure != formula_loops.PRODUCT:
            return super().decimal_block(A, B)
        if sparse.issparse(A):
            shared = np.intersect1d(A.indices, B.indices)
            A, B = A[:, shared], B[:, shared]
        products = as_decimals(dense(A)) @ as_decimals(dense(B)).T
        return (Decimal(scale) * products + Decimal(shift)) ** degree


@dataclass(frozen=True)
class Linear(_FormulaKernel, name="linear"):
    """x·z"""

    @property
    def formula(self) -> Formula:
        return DOT_PRODUCT

    def features(self, X: Points) -> Points:
        return X

    def block(self, A: Points, B: Points) -> Matrix:
        return dense(A @ B.T)


@dataclass(frozen=True)
class Polynomial(_FormulaKernel, name="polynomial"):
    """(γ x·z + coef0)^degree; homogeneous where coef0 is 0."""

    degree: int
    gamma: float = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "degree", as_count(self.degree, "degree"))
        object.__setattr__(self, "gamma", as_number(self.gamma, "gamma", above=0))
        object.__setattr__(self, "coef0", as_number(self.coef0, "coef0"))

    @property
    def formula(self) -> Formula:
        return Formula(formula_loops.PRODUCT, self.gamma, self.coef0, self.degree)


@dataclass(frozen=True, init=False)
class RBF(_FormulaKernel, name="rbf"):
    """exp(−γ‖x − z‖²). Give γ, or the width σ, with γ = 1/(2σ²)."""

    gamma: float

    def __init__(self, gamma: float | None = None, *, sigma: float | None = None) -> None:
        if (gamma is None) == (sigma is None):
            raise InputError(
                Phrase("RBF takes one of {gamma} and {sigma}."), Phrase("Try {gamma=0.1}.")
            )
        if sigma is not None:
            sigma = as_number(sigma, "sigma", above=0)
            gamma = 0.5 / sigma / sigma
        object.__setattr__(self, "gamma", as_number(gamma, "gamma", above=0))

    @property
    def sigma(self) -> float:
        return float(np.sqrt(0.5 / self.gamma))

    @property
    def formula(self) -> Formula:
        return Formula(formula_loops.SQUARED, -self.gamma, 0.0, EXPONENTIAL)


@dataclass(frozen=True)
class _Decaying(_FormulaKernel):
    gamma: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", as_number(self.gamma, "gamma", above=0))


class Laplacian(_Decaying, name="laplacian"):
    """exp(−γ Σ|xₖ − zₖ|)"""

    @property
    def formula(self) -> Formula:
        return Formula(formula_loops.ABSOLUTE, -self.gamma, 0.0, EXPONENTIAL)


class ChiSquare(_Decaying, name="chi-square"):
    """exp(−γ Σ (xₖ − zₖ)² / (xₖ + zₖ)), for histograms."""

    @property
    def formula(self) -> Formula:
        return Formula(formula_loops.CHI, -self.gamma, 0.0, EXPONENTIAL)


@dataclass(frozen=True)
class Intersection(_FormulaKernel, name="intersection"):
    """Σ min(xₖ, zₖ), for histograms."""

    @property
    def formula(self) -> Formula:
        return Formula(formula_loops.MINIMUM, 1.0, 0.0, 1)


@dataclass(frozen=True)
class Sigmoid(Kernel, name="sigmoid"):
    """tanh(γ x·z + coef0). It often fails Mercer's condition; see `Clipped`."""

    gamma: float
    coef0: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", as_number(self.gamma, "gamma", above=0))
        object.__setattr__(self, "coef0", as_number(self.coef0, "coef0"))

    @property
    def is_computed(self) -> bool:
        return True

    def block(self, A: Points, B: Points) -> Matrix:
        return np.tanh(self.gamma * dense(A @ B.T) + self.coef0)


def scale_gamma(X: Points, weights: Vector) -> float:
    """scikit-learn's gamma="scale", 1/(p Var X), with a weight of k counting as k rows."""
    shares, features = weights / weights.sum(), X.shape[1]
    mean = shares @ X.sum(axis=1) / features
    if sparse.issparse(X):
        deviations = sparse.csr_array(((X.data - mean) ** 2, X.indices, X.indptr), X.shape)
        squares = deviations.sum(axis=1) + (features - np.diff(X.indptr)) * mean**2
    else:
        parts = (part - mean for part in np.array_split(X, X.size // 2**17 + 1))
        squares = np.concatenate([np.einsum("ij,ij->i", part, part) for part in parts])
    spread = float(shares @ squares)
    return 1 / spread if spread > 0 else 1.0
