"""What a builder wrote, and what a backend made of it."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Self

import cvxpy as cp
import numpy as np

from svmqp.arrays import Vector
from svmqp.certificate.residuals import ConicAnswer
from svmqp.errors import BackendError, InputError
from svmqp.phrases import Phrase
from svmqp.qp import Candidate
from svmqp.svms import Noun, Variant


@dataclass(frozen=True, eq=False)
class Outcome:
    """One solve's results as plain arrays, which no later solve can overwrite."""

    status: str
    solver: str
    #: The objective as the problem states it.
    value: float
    #: The values of the builder's own expressions, of every variable, and of each multiplier.
    parts: Mapping[str, Any] = field(default_factory=dict)
    variables: Mapping[str, Any] = field(default_factory=dict)
    multipliers: Mapping[str, Any] = field(default_factory=dict)
    #: See `Formulation.prices`. None where the backend gave no multipliers.
    prices: Vector | None = None
    #: The value that C had, where it is a parameter.
    C: float | None = None
    #: The value that each parameter had, by its id.
    parameters: Mapping[int, Any] = field(default_factory=dict)
    #: Where the problem has a user's terms: what the backend was given, and its whole answer.
    conic: ConicAnswer | None = None

    @property
    def has_answer(self) -> bool:
        return bool(self.parts) and all(np.isfinite(part).all() for part in self.parts.values())

    @property
    def dual_prices(self) -> Vector:
        """`prices`, without which a dual's answer has no b."""
        if self.prices is None:
            raise BackendError(
                f"{self.solver} gave no multipliers, and a dual's b is one of them.",
                Phrase('Use {form="primal"}.'),
            )
        return self.prices


@dataclass(frozen=True, eq=False, kw_only=True)
class Formulation(ABC):
    """The meaning of a problem's variables and constraints, and the way back to the SVM's terms."""

    svm: Noun
    #: The expressions that the way back reads.
    parts: Mapping[str, Any]
    #: The constraints as the builder wrote them, and as they now stand.
    written: Mapping[str, Any]
    constraints: Mapping[str, Any]
    #: The costs that a user has added.
    costs: tuple[Any, ...] = ()
    #: More that the problem offers by name, such as `X`.
    extras: Mapping[str, Any]
    #: C, where it is a parameter. `svm` then has C = 1.
    C: Any = None
    #: The stated objective over the standard one.
    scale: float = 1.0
    #: Whether only its terms state the problem, so that any dual QP must be derived from them.
    is_custom: bool = False

    form: ClassVar[str]

    @property
    def is_intact(self) -> bool:
        """Whether every constraint that the builder wrote is still there."""
        return all(self.constraints.get(name) is own for name, own in self.written.items())

    @abstractmethod
    def prices(self, objective: Any, multipliers: Mapping[str, Any]) -> Vector:
        """The other form's unknowns, as slopes of the Lagrangian; NaN where it leaves them open.

        A slope does not depend on how a constraint is named, scaled or ordered, as its multiplier
        does. To be called while the variables hold the answer.
        """

    @abstractmethod
    def candidate(self, outcome: Outcome) -> Candidate:
        """The backend's answer in the dual QP's terms, on the standard scale."""

    def extended(self, constraints: Mapping[str, Any], costs: tuple[Any, ...]) -> Self:
        """With a user's terms. Its noun states no dual QP, so nothing mistakes it for `svm`."""
        noun = Variant(self.svm.base, _unrepeatable, name="extended")
        return dataclasses.replace(
            self, svm=noun, constraints=constraints, costs=self.costs + costs, is_custom=True
        )

    def for_cvxpy(self, objective: Any) -> tuple[Any, Self]:
        """The objective and this formulation, with nothing in them that a backend cannot see."""
        return objective, self

    def solved(self, outcome: Outcome) -> Noun:
        """The noun that this outcome answers."""
        return self.svm if outcome.C is None else self.svm.replace(C=outcome.C)


def with_unit_C(svm: Noun, C: Any) -> Noun:
    """The noun whose costs a parameter C multiplies."""
    if C is None:
        return svm
    if not (isinstance(C, cp.Expression) and C.is_scalar() and C.is_constant()):
        raise InputError(
            Phrase("Here {C} must be a scalar cvxpy.Parameter, not {value!r}.", value=C),
            "Give a number to the SVM itself.",
        )
    if "C" not in svm.settings:
        raise InputError(
            Phrase("{noun} has no {C}.", noun=type(svm.base).__name__),
            Phrase("Use {SoftMargin}."),
        )
    return svm.replace(C=1.0)


def power_of(C: Any, exponent: float) -> Any:
    """A power of C, as a parameter that CVXPY knows to be non-negative and can compile once."""
    if C is None:
        return 1.0
    if exponent == 1 and C.is_nonneg():
        return C
    return cp.CallbackParam(partial(_power, C, exponent), nonneg=True, name=f"C^{exponent:g}")


def _power(C: Any, exponent: float) -> float | None:
    return None if C.value is None else float(np.asarray(C.value).item() ** exponent)


def row_data(svm: Any) -> dict[str, Any]:
    """X as it was given, the weights, and y as numbers, for a user's terms."""
    data = {"X": svm.given, "weights": svm.weights, "sample_weight": svm.row_weights}
    return data if svm.y is None else data | {"y": svm.targets}


def _unrepeatable(problem: Any) -> Any:
    raise InputError(
        "This SVM was extended on one problem, and those terms cannot be built again.",
        Phrase("Write the change as a function, and use {Variant}(svm, change)."),
    )
