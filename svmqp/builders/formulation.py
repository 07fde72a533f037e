"""What a builder wrote, and what a backend made of it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import cvxpy as cp
import numpy as np

from svmqp.certificate.residuals import ConicAnswer
from svmqp.errors import InputError
from svmqp.qp import Candidate
from svmqp.svms import SVM, Noun, Regressor, SoftMargin, Variant, plain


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
    #: The value that C had, where it is a parameter.
    C: float | None = None
    #: Where the problem has a user's terms: what the backend was given, and its whole answer.
    conic: ConicAnswer | None = None

    @property
    def has_answer(self) -> bool:
        return bool(self.parts) and all(np.isfinite(part).all() for part in self.parts.values())


@dataclass(frozen=True, eq=False, kw_only=True)
class Formulation(ABC):
    """The meaning of a problem's variables and constraints, and the way back to the SVM's terms."""

    svm: Noun
    #: The expressions that the way back reads.
    parts: Mapping[str, Any]
    constraints: Mapping[str, Any]
    #: More that the problem offers by name, such as `scores`.
    extras: Mapping[str, Any]
    #: C, where it is a parameter. `svm` then has C = 1.
    C: Any = None
    #: The stated objective over the standard one.
    scale: float = 1.0
    #: Whether the problem has a user's terms, so that no bound can be computed for it.
    is_custom: bool = False
    #: Whether every constraint that the builder wrote is still there.
    is_intact: bool = True

    form: ClassVar[str]

    @abstractmethod
    def candidate(self, outcome: Outcome) -> Candidate:
        """The backend's answer in the dual QP's terms, on the standard scale."""

    def solved(self, outcome: Outcome) -> Noun:
        """The noun that this outcome answers."""
        return self.svm if outcome.C is None else self.svm.replace(C=outcome.C)


def with_unit_C(svm: Noun, C: Any) -> Noun:
    """The noun whose costs a parameter C multiplies."""
    if C is None:
        return svm
    if not (isinstance(C, cp.Expression) and C.is_scalar() and C.is_constant()):
        raise InputError(
            f"Here C must be a scalar cvxpy.Parameter, not {C!r}. Give a number to the SVM itself."
        )
    if not isinstance(plain(svm), SoftMargin | Regressor):
        raise InputError(f"{type(plain(svm)).__name__} has no C. Use SoftMargin.")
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


def row_data(svm: SVM) -> dict[str, Any]:
    """X, and y as numbers, for a user's terms."""
    y = getattr(svm, "signs", getattr(svm, "y", None))
    return {"X": svm.X} if y is None else {"X": svm.X, "y": y}


def extended(svm: Noun) -> Variant:
    """The noun of an extended problem. It states no dual QP, so nothing mistakes it for `svm`."""
    return Variant(plain(svm), _unrepeatable, name="extended")


def _unrepeatable(problem: Any) -> Any:
    raise InputError(
        "This SVM was extended on one problem, and those terms cannot be built again. Write the "
        "change as a function, and use Variant(svm, change)."
    )
