"""`SVR` and `NuSVR`."""

import math
from dataclasses import dataclass
from typing import Any

from sklearn.base import RegressorMixin

from svmqp.arrays import Points, Vector
from svmqp.estimators.base import KernelEstimator
from svmqp.svms import NuRegression, Problem, Regression, Variant


class _Regressor(RegressorMixin, KernelEstimator):  # type: ignore[misc]
    _task = "regression"


@dataclass(kw_only=True, eq=False, repr=False)
class SVR(_Regressor):
    """min ½‖w‖² + Σ Cᵢ max(0, |yᵢ − f(xᵢ)| − ε): `Regression`.

    The parameters are scikit-learn's; `tol`, `kernel` and `solver` are as in `SVC`.
    """

    C: float = 1.0
    epsilon: float = 0.1

    def _describe(self, X: Points, y: Any, weights: Vector) -> Problem:
        settings = {"kernel": self._kernel_for(X, y, weights), **self._data(weights)}
        return regression(X, y, self.C, self.epsilon, **settings)


@dataclass(kw_only=True, eq=False, repr=False)
class NuSVR(_Regressor):
    """min ½‖w‖² + Cνnε + Σ Cᵢ max(0, |yᵢ − f(xᵢ)| − ε), with ε a variable: `NuRegression`.

    The parameters are scikit-learn's; `tol`, `kernel` and `solver` are as in `SVC`.
    """

    nu: float = 0.5
    C: float = 1.0

    def _describe(self, X: Points, y: Any, weights: Vector) -> NuRegression:
        kernel = self._kernel_for(X, y, weights)
        return NuRegression(X, y, self.C, self.nu, kernel=kernel, **self._data(weights))


def regression(X: Points, y: Any, C: Any, epsilon: float, **settings: Any) -> Problem:
    """An infinite C allows no slack, which makes the C that is stated irrelevant."""
    if math.inf == C:
        return Variant(Regression(X, y, 1.0, epsilon, **settings), within_the_tube)
    return Regression(X, y, C, epsilon, **settings)


def within_the_tube(p: Any) -> Any:
    return p.extend(constraints={"no slack": p.zeta <= 0})
