"""The two-class nouns. In each, βᵢ = αᵢyᵢ and w = Σ αᵢyᵢ φ(xᵢ)."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from svmqp.arrays import EPSILON, Labels, Vector
from svmqp.conventions import Convention, standard_C
from svmqp.errors import InputError
from svmqp.inputs import as_labels, as_number, check_choice, freeze
from svmqp.losses import Conjugate, Hinge, Loss, check_conjugate
from svmqp.phrases import Phrase
from svmqp.qp import DualQP
from svmqp.svms.base import SVM, Number
from svmqp.svms.labels import class_weighted, two_classes

INTERCEPT_MODES = ("free", "none", "penalized")


@dataclass(frozen=True, eq=False, repr=False)
class Classifier(SVM):
    """`y` holds the user's labels; the later of the two `classes` is the positive one."""

    y: Any = field()

    task = "classification"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(y=as_labels(self.y, self.n_samples))
        # Worked out now, so that bad labels are refused at once; a pickle leaves it out.
        self._set(classes=self.classes)

    @cached_property
    def classes(self) -> Labels:
        return two_classes(self.y, self.weights)

    @cached_property
    def signs(self) -> Vector:
        """y as ±1."""
        return freeze(np.where(self.y == self.classes[1], 1.0, -1.0))

    @property
    def targets(self) -> Vector:
        return self.signs

    def coefficients(self, alpha: Vector) -> Vector:
        return alpha * self.signs

    def slacks(self, scores: Vector, level: float | None) -> Vector:
        return np.maximum(1 - self.signs * scores, 0.0)

    def signed_qp(self, number: Number, costs: Vector, loss: Conjugate, **rest: Any) -> DualQP:
        """The QP in which αᵢ / costs[i] lies in the loss's box. `rest` overrides its fields."""
        absent, signs = costs == 0, number(self.signs)
        costs = np.where(absent, 1, costs)
        ends = [np.where(absent, 0, signs * costs * number(end)) for end in loss[:2]]
        defaults: dict[str, Any] = {
            "target": signs.copy(),
            "group": np.zeros(self.n_samples, np.intp),
            "sums": np.zeros(1),
        }
        return DualQP(
            self.gram,
            np.arange(self.n_samples),
            lower=np.minimum(*ends) + 0,
            upper=np.maximum(*ends) + 0,
            ridge=np.where(absent, 0, number(loss.ridge) / costs),
            **(defaults | rest),
        )


@dataclass(frozen=True, eq=False, repr=False)
class ClassWeighted(SVM):
    class_weight: Any = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if isinstance(self.class_weight, Mapping):
            self._set(class_weight=dict(self.class_weight))
        super().__post_init__()

    @cached_property
    def weights(self) -> Vector:
        return freeze(class_weighted(self.y, self.sample_weight, self.class_weight))

    def stated_weights(self, number: Number) -> Vector:
        """`weights`, with the arithmetic done in the dual's own kind of number."""
        return class_weighted(self.y, number(self.sample_weight), self.class_weight, number)


@dataclass(frozen=True, eq=False, repr=False)
class HasIntercept(SVM):
    intercept_mode: str = field(default="free", kw_only=True)
    intercept_scaling: float = field(default=1.0, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.intercept_mode, "intercept_mode", INTERCEPT_MODES)
        self._set(intercept_scaling=as_number(self.intercept_scaling, "intercept_scaling", above=0))

    @property
    def intercept_scale(self) -> float:
        """The s in ½(b/s)²: infinite for a free intercept, and 0 for none."""
        return {"free": math.inf, "none": 0.0}.get(self.intercept_mode, self.intercept_scaling)


@dataclass(frozen=True, eq=False, repr=False)
class HardMargin(HasIntercept, Classifier, name="hard"):
    """min ½‖w‖² subject to yᵢ f(xᵢ) ≥ 1.

    Dual: max Σα − ½αᵀQα with Σαy = 0 and α ≥ 0, where Qᵢⱼ = yᵢ k(xᵢ, xⱼ) yⱼ. Every support vector
    gives b = w·φ(xᵢ) − yᵢ. A sample weight matters only where it is 0.
    """

    def dual_qp(self, number: Number) -> DualQP:
        wall, weights = Conjugate(0.0, math.inf, 0.0), number(self.weights)
        return self.signed_qp(number, weights, wall, intercept_scaling=self.intercept_scale)


@dataclass(frozen=True, eq=False, repr=False)
class SoftMargin(HasIntercept, ClassWeighted, Classifier, name="soft"):
    """min ½‖w‖² + Σ Cᵢ ζᵢ subject to yᵢ f(xᵢ) ≥ 1 − ζᵢ and ζᵢ ≥ 0.

    Dual: max Σα − ½αᵀQα with Σαy = 0 and 0 ≤ αᵢ ≤ Cᵢ. Every free support vector gives
    b = w·φ(xᵢ) − yᵢ. Cᵢ is C × class weight × sample weight, and `C` may be a convention.

    `loss` replaces the hinge, and may be any convex function of the CVXPY expression 1 − y f(x).
    `penalty` replaces ½‖w‖²: "l1" is ‖w‖₁, and a function is applied to the CVXPY variable w.
    """

    C: float | Convention = 1.0
    loss: Loss | Callable[[Any], Any] = field(default=Hinge(), kw_only=True)
    penalty: str | Callable[[Any], Any] = field(default="l2", kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.C, float) and math.inf == self.C:
            raise InputError(
                Phrase("{C} is infinite, which is the hard margin."), Phrase("Use {HardMargin}.")
            )
        if not isinstance(self.C, Convention):
            self._set(C=as_number(self.C, "C", above=0))
        if not callable(self.loss) or isinstance(self.loss, type):
            raise InputError(
                Phrase("{loss} is {value!r}.", value=self.loss),
                "Give an object from svmqp.losses, such as Hinge(), or a function of a CVXPY "
                "expression.",
            )
        check_conjugate(self.loss)
        if not callable(self.penalty):
            check_choice(self.penalty, "penalty", ("l2", "l1"))
        if self.penalty != "l2" and self.gram.features is None:
            raise InputError(
                f"A penalty other than l2 needs explicit features, and {self.kernel!r} has none.",
                Phrase("Use {Linear} or {Landmarks}."),
            )

    @property
    def equivalent_C(self) -> float:
        """C on the standard scale."""
        return float(standard_C(self.C, self.sample_weight))

    @property
    def objective_scale(self) -> float:
        """The objective as C's convention states it, over the standard one."""
        if isinstance(self.C, Convention):
            return self.C.scale(float(self.sample_weight.sum()))
        return 1.0

    @property
    def costs(self) -> Vector:
        """Cᵢ"""
        return self.equivalent_C * self.weights

    def slacks(self, scores: Vector, level: float | None) -> Vector:
        loss = self.loss if isinstance(self.loss, Loss) else Hinge()
        return loss.slack(1 - self.signs * scores)

    def check_scores(self, scores: Vector) -> None:
        check_conjugate(self.loss, 1 - self.signs * scores)

    def dual_qp(self, number: Number) -> DualQP | None:
        if not isinstance(self.loss, Loss) or self.loss.conjugate is None or self.penalty != "l2":
            return None
        costs = standard_C(self.C, number(self.sample_weight), number) * self.stated_weights(number)
        loss = self.loss.conjugate
        return self.signed_qp(number, costs, loss, intercept_scaling=self.intercept_scale)


@dataclass(frozen=True, eq=False, repr=False)
class NuMargin(ClassWeighted, Classifier, name="nu"):
    """min ½‖w‖² − νnρ + Σ sᵢ ζᵢ subject to yᵢ f(xᵢ) ≥ ρ − ζᵢ and ζᵢ ≥ 0.

    sᵢ is class weight × sample weight, and n is their sum. Dual: max −½αᵀQα with 0 ≤ αᵢ ≤ sᵢ and
    Σα = νn/2 in each class. As in LIBSVM, α, w and b are then divided by ρ, which puts the margins
    at f = ±1 and makes this the soft margin with C = 1/ρ. The objective is not divided.
    """

    nu: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(nu=as_number(self.nu, "nu", above=0))
        self._check_nu(self.weights)

    def _largest_nu(self, weights: Vector) -> float:
        totals = [float(weights[self.y == label].sum()) for label in self.classes]
        return 2 * min(totals) / sum(totals)

    def _check_nu(self, weights: Vector) -> None:
        if self.nu > (limit := self._largest_nu(weights)) * (1 + 4 * EPSILON):
            raise InputError(
                Phrase(
                    "{nu} is {value:g}, but these classes allow at most {limit:.6g}, twice the "
                    "smaller one's share of the rows.",
                    value=self.nu,
                    limit=limit,
                ),
                Phrase("Lower {nu}."),
            )

    def score_scale(self, offsets: Vector) -> float:
        level = self._level(offsets)
        return level if level > 0 else 1.0

    def dual_qp(self, number: Number) -> DualQP:
        weights = self.stated_weights(number)
        half = number(self.nu) * weights.sum() / 2
        return self.signed_qp(
            number,
            weights,
            Hinge().conjugate,
            target=np.zeros(self.n_samples),
            group=(self.signs < 0).astype(np.intp),
            sums=np.array([half, -half]),
        )

    def _level(self, offsets: Vector) -> float:
        return float(offsets[0] - offsets[1]) / 2

    def _offsets(self, b: float, level: float | None) -> Vector:
        rho = 1.0 if level is None else level
        centre = b * (rho if rho > 0 else 1.0)
        return np.array([centre + rho, centre - rho])
