"""`gradients`: how a solution's scores move with C, the weights and the kernel."""

import math
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svmqp.arrays import Vector
from svmqp.errors import InputError, warn
from svmqp.inputs import as_vector, freeze
from svmqp.losses import SmoothLoss
from svmqp.numerics.threads import serial_blas
from svmqp.phrases import Phrase
from svmqp.results import Result, Solution
from svmqp.study.adjoint import Adjoint
from svmqp.study.slopes import parameters_of
from svmqp.svms import (
    HardMargin,
    NuMargin,
    NuRegression,
    OneClass,
    Quantile,
    Regression,
    SoftMargin,
)

#: The nouns whose stated dual is known to follow from C and the weights as `Adjoint` assumes.
STATED = (HardMargin, SoftMargin, NuMargin, Regression, NuRegression, Quantile, OneClass)


class NoDerivativeError(InputError):
    """C is a breakpoint of the path, where f has a kink or b a jump."""


@dataclass(frozen=True, eq=False, repr=False)
class Gradients:
    """The derivatives of Σⱼ weightsⱼ f(zⱼ). One that does not exist is NaN, with a warning."""

    #: By C on the standard scale; None where the problem has no C.
    C: float | None
    #: By each of the kernel's real parameters: "gamma", or in a sum or product "left.gamma".
    kernel: Mapping[str, float]
    #: By each `cvxpy.Parameter` in a variant's terms, and each number in its `params`.
    params: Mapping[str, Any]
    _by_sample_weight: Callable[[], Vector]

    def __repr__(self) -> str:
        return f"Gradients(C={self.C}, kernel={self.kernel}, params={self.params})"

    @cached_property
    def sample_weight(self) -> Vector:
        """By each row's weight; from above, where that is 0. It is worked out when first read."""
        slopes = self._by_sample_weight()
        if count := np.count_nonzero(np.isnan(slopes)):
            _warn_of_none(f"{count} of the {len(slopes)} sample weights")
        return freeze(slopes)


def gradients(solution: Result, Z: Any, weights: Any = None) -> Gradients:
    """The derivatives of Σⱼ weightsⱼ f(zⱼ) at an optimum, as it moves with its problem.

    `weights` has the shape of `decision_function(Z)`, and is 1 by default. For a loss on Z, give
    its derivative by each f(zⱼ). At a breakpoint of the path in C this raises `NoDerivativeError`.
    """
    solution, Z = _checked(solution), deepcopy(Z)  # `sample_weight` reads Z later.
    svm, weights = solution.svm, _as_weights(weights, solution, Z)
    is_smooth = isinstance(svm.setting("loss"), SmoothLoss) and svm.setting("penalty") == "l2"
    source: Any
    with serial_blas():
        if type(svm) in STATED and (svm.qp is not None or is_smooth):
            source, params = Adjoint(solution, Z, weights), {}
        else:  # Only this route needs CVXPY.
            from svmqp.study.derived import Derived

            source = Derived(solution, Z, weights)
            params = dict(source.by_params())
        C = params.get("C") if svm.setting("C") is None else source.by_C()
        if svm.setting("C") is not None and math.isnan(C):  # type: ignore[arg-type]
            raise NoDerivativeError(
                Phrase(
                    "There is no derivative here: {C} is a breakpoint, where a row changes its "
                    "set or b is not unique."
                ),
                Phrase("Move {C} a little, to the side whose derivative you want."),
            )
        kernel = {
            name: source.by_kernel(changed, value)
            for name, value, changed in parameters_of(svm.kernel)
        }
    if missing := [name for name, each in (kernel | params).items() if np.isnan(each).any()]:
        _warn_of_none(", ".join(missing))
    return Gradients(C, kernel, params, source.by_sample_weight)


def _checked(solution: Any) -> Solution:
    if not isinstance(solution, Result):
        raise InputError(
            f"Expected a solution, not {type(solution).__name__}.", "Give what solve returns."
        )
    if len(solution.solutions) > 1:
        raise InputError(
            "Each machine of these classes has gradients of its own.",
            "Give one of the fit's solutions.",
        )
    if not (only := solution.solutions[0]).certificate.optimal:
        raise InputError(
            f"Gradients need the exact optimum, and this solution is {only.certificate.status}.",
            Phrase("Solve it with {polish=True} and no {time_limit}."),
        )
    return only


def _as_weights(weights: Any, solution: Solution, Z: Any) -> Any:
    count = solution.svm.preparation.points(Z, solution.svm.kernel).shape[0]
    shape = (count, *solution.scores.shape[1:])
    if weights is None:
        return np.ones(shape)
    if len(shape) == 1:
        return as_vector(weights, count, "weights")
    if np.shape(weights) != shape:
        raise InputError(
            f"weights has shape {np.shape(weights)}, but the scores at Z have {shape}.",
            "Give one for each score.",
        )
    return as_vector(np.ravel(weights), math.prod(shape), "weights").reshape(shape)


def _warn_of_none(what: str) -> None:
    warn(
        f"There is no derivative by {what}, as this is a breakpoint for them. They are NaN.",
        RuntimeWarning,
    )
