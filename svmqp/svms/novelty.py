"""The one-class nouns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svmqp.arrays import Points, Vector
from svmqp.qp import DualQP
from svmqp.svms.base import SVM, Number
from svmqp.svms.regression import as_share


@dataclass(frozen=True, eq=False, repr=False)
class _Novelty(SVM):
    """The inliers are where f ≥ 0, and at most a share ν of the rows are not."""

    nu: float = 0.5

    task = "novelty"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(nu=as_share(self.nu))

    def slacks(self, scores: Vector, level: float | None) -> Vector:
        return np.maximum(-scores, 0.0)


@dataclass(frozen=True, eq=False, repr=False)
class OneClass(_Novelty, name="one-class"):
    """min ½‖w‖² − νnb + Σ sᵢ ζᵢ subject to f(xᵢ) ≥ −ζᵢ and ζᵢ ≥ 0.

    The sᵢ are the sample weights and n is their sum. Dual: max −½αᵀKα with Σα = νn and
    0 ≤ αᵢ ≤ sᵢ. Then w = Σ αᵢ φ(xᵢ), and the inliers are where f ≥ 0.
    """

    def dual_qp(self, number: Number) -> DualQP:
        n, weights = self.n_samples, number(self.weights)
        return DualQP(
            self.gram,
            np.arange(n),
            target=np.zeros(n),
            lower=np.zeros(n),
            upper=weights.copy(),
            ridge=np.zeros(n),
            group=np.zeros(n, np.intp),
            sums=np.array([number(self.nu) * weights.sum()]),
        )


@dataclass(frozen=True, eq=False, repr=False)
class SVDD(_Novelty, name="svdd"):
    """min R² + (1/νn) Σ sᵢ ζᵢ subject to ‖φ(xᵢ) − w‖² ≤ R² + ζᵢ and ζᵢ ≥ 0 (Tax and Duin, 2004).

    The centre is w = Σ αᵢ φ(xᵢ), with Σα = 1 and 0 ≤ αᵢ ≤ sᵢ/νn, and R² is the solution's `level`.
    The inliers are where f(x) = R² − ‖φ(x) − w‖² ≥ 0. With b = ½(‖w‖² − R²) that is
    2(w·φ(x) − b) − k(x, x), which makes the problem a QP.
    """

    norm_factor, is_sphere = 2.0, True

    @cached_property
    def diagonal(self) -> Vector:
        """k(xᵢ, xᵢ)"""
        gram = self.gram
        gram.lengths  # noqa: B018 (refuses a kernel that overflows)
        return gram.tiles.diagonal() if gram.kernel.is_pairwise else gram.kernel.diagonal(gram.X)

    def f_from(self, values: Any, points: Points | None = None) -> Any:
        return 2 * values - (self.diagonal if points is None else self.gram.kernel.diagonal(points))

    def level_from(self, level: Any, b: Any, norm: float) -> float:
        return float(norm**2 - 2 * b)
