"""The regression nouns. With a tube, a row has a variable for each side, and α is their sum."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from svmqp.arrays import Vector
from svmqp.errors import InputError
from svmqp.inputs import as_number, as_vector
from svmqp.numerics.doubled import two_sum
from svmqp.phrases import Phrase
from svmqp.qp import DualQP
from svmqp.svms.base import SVM, Number
from svmqp.svms.classification import HasIntercept
from svmqp.svms.measures import pinball_losses


def as_share(nu: Any) -> float:
    if (share := as_number(nu, "nu", above=0)) > 1:
        raise InputError(
            Phrase("{nu} is {share:g}, but it is a share of the rows.", share=share),
            "Give at most 1.",
        )
    return share


@dataclass(frozen=True, eq=False, repr=False)
class Regressor(SVM):
    y: Any = field()
    C: float = 1.0

    task = "regression"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(y=as_vector(self.y, self.n_samples, "y"), C=as_number(self.C, "C", above=0))

    @property
    def costs(self) -> Vector:
        """Cᵢ"""
        return self.C * self.weights

    def tube_qp(self, number: Number, epsilon: float, sums: Vector) -> DualQP:
        """The QP of a tube of half-width ε, with one sum for all of β or one for each side."""
        n, costs = self.n_samples, number(self.C) * number(self.weights)
        edges = number(np.repeat([-epsilon, epsilon], n))
        target, low = two_sum(np.tile(number(self.y), 2), edges)
        return DualQP(
            self.gram,
            np.tile(np.arange(n), 2),
            target=target,
            target_low=low,
            lower=np.concatenate([np.zeros(n), 0 - costs]),
            upper=np.concatenate([costs, np.zeros(n)]),
            ridge=np.zeros(2 * n),
            group=np.repeat([0, len(sums) - 1], n),
            sums=sums,
        )

    def _alpha(self, beta: Vector) -> Vector:
        return beta[: self.n_samples] + beta[self.n_samples :]

    def _beta(self, alpha: Vector) -> Vector:
        return np.concatenate([np.maximum(alpha, 0.0), np.minimum(alpha, 0.0)])


@dataclass(frozen=True, eq=False, repr=False)
class Regression(HasIntercept, Regressor, name="regression"):
    """min ½‖w‖² + Σ Cᵢ ζᵢ subject to |yᵢ − f(xᵢ)| ≤ ε + ζᵢ and ζᵢ ≥ 0.

    Dual: max yᵀα − ε Σ|α| − ½αᵀKα with Σα = 0 and |αᵢ| ≤ Cᵢ. Then w = Σ αᵢ φ(xᵢ).

    `squared` makes the loss Σ Cᵢ ζᵢ², which frees α of its bounds and costs the dual Σ αᵢ²/4Cᵢ.
    """

    epsilon: float = 0.1
    squared: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(epsilon=as_number(self.epsilon, "epsilon", least=0))
        if self.squared not in (True, False):
            cause = Phrase("{squared} is {value!r}.", value=self.squared)
            raise InputError(cause, "Give True or False.")

    def slacks(self, scores: Vector, level: float | None) -> Vector:
        slacks: Vector = np.maximum(np.abs(self.y - scores) - self.epsilon, 0.0)
        return slacks

    def dual_qp(self, number: Number) -> DualQP:
        qp = self.tube_qp(number, self.epsilon, np.zeros(1))
        if self.squared:
            costs = qp.upper - qp.lower
            qp = replace(
                qp,
                lower=np.where(qp.lower < 0, -math.inf, qp.lower),
                upper=np.where(qp.upper > 0, math.inf, qp.upper),
                ridge=np.where(costs > 0, 1 / np.where(costs > 0, 2 * costs, 1), costs),
            )
        return replace(qp, intercept_scaling=self.intercept_scale)


@dataclass(frozen=True, eq=False, repr=False)
class NuRegression(Regressor, name="nu-regression"):
    """min ½‖w‖² + Cνnε + Σ Cᵢ ζᵢ subject to |yᵢ − f(xᵢ)| ≤ ε + ζᵢ and ζᵢ ≥ 0, with ε a variable.

    n is the sum of the sample weights. Dual: max yᵀα − ½αᵀKα with Σα = 0, |αᵢ| ≤ Cᵢ and
    Σ|α| ≤ Cνn.
    """

    nu: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(nu=as_share(self.nu))

    def slacks(self, scores: Vector, level: float | None) -> Vector:
        slacks: Vector = np.maximum(np.abs(self.y - scores) - (level or 0.0), 0.0)
        return slacks

    def dual_qp(self, number: Number) -> DualQP:
        half = number(self.nu) * (number(self.C) * number(self.weights)).sum() / 2
        return self.tube_qp(number, 0.0, np.array([half, -half]))

    def _beta(self, alpha: Vector) -> Vector:
        # Where Σ|α| falls short, both of a row's variables make it up, and α is unchanged.
        room = np.maximum(self.costs - np.abs(alpha), 0.0)
        missing = (self.nu * self.costs.sum() - np.abs(alpha).sum()) / 2
        padding = room * (missing / room.sum()) if 0 < missing <= room.sum() else 0 * room
        padded: Vector = super()._beta(alpha) + np.concatenate([padding, -padding])
        return padded

    def _level(self, offsets: Vector) -> float:
        return float(offsets[1] - offsets[0]) / 2

    def _offsets(self, b: float, level: float | None) -> Vector:
        return np.array([b - (level or 0.0), b + (level or 0.0)])


@dataclass(frozen=True, eq=False, repr=False)
class Quantile(Regressor, name="quantile"):
    """min ½‖w‖² + Σ Cᵢ max(τrᵢ, (τ − 1)rᵢ), with r = y − f (Takeuchi, Le, Sears and Smola, 2006).

    Dual: max yᵀα − ½αᵀKα with Σα = 0 and (τ − 1)Cᵢ ≤ αᵢ ≤ τCᵢ. At most a share τ of the targets
    lie below f, and at most 1 − τ above it.
    """

    tau: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(tau=as_number(self.tau, "tau", above=0))
        if self.tau >= 1:
            raise InputError(
                Phrase("{tau} is {share:g}, but it is a share of the rows.", share=self.tau),
                "Give less than 1, such as 0.9 for the 90th percentile.",
            )

    def slacks(self, scores: Vector, level: float | None) -> Vector:
        return pinball_losses(self.y - scores, self.tau)

    def dual_qp(self, number: Number) -> DualQP:
        n, costs, tau = self.n_samples, number(self.C) * number(self.weights), number(self.tau)
        return DualQP(
            self.gram,
            np.arange(n),
            target=number(self.y).copy(),
            lower=costs * (tau - 1) + 0,
            upper=costs * tau,
            ridge=np.zeros(n),
            group=np.zeros(n, np.intp),
            sums=np.zeros(1),
        )

    def _alpha(self, beta: Vector) -> Vector:
        return beta

    def _beta(self, alpha: Vector) -> Vector:
        return alpha
