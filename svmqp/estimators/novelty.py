"""`OneClassSVM`."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import OutlierMixin

from svmqp.arrays import Points, Vector
from svmqp.errors import warn
from svmqp.estimators.base import KernelEstimator
from svmqp.recovery.degenerate import NoOutliersError
from svmqp.results import Fit
from svmqp.svms import OneClass, Problem


@dataclass(kw_only=True, eq=False, repr=False)
class OneClassSVM(OutlierMixin, KernelEstimator):  # type: ignore[misc]
    """min ½‖w‖² − νnb + Σ sᵢ max(0, −f(xᵢ)): `OneClass`.

    The parameters are scikit-learn's; `tol`, `kernel` and `solver` are as in `SVC`. A row on the
    boundary is an inlier, so that at most a share ν of the training rows are outliers.
    """

    nu: float = 0.5

    _task = "novelty"

    @property
    def offset_(self) -> Vector:
        """b: `score_samples` less `decision_function`."""
        return -self.intercept_

    def decision_function(self, X: Any) -> Vector:
        """f(x), which is negative for outliers."""
        return self.model_.decision_function(self._points(X))

    def score_samples(self, X: Any) -> Vector:
        """w·φ(x)"""
        return self.decision_function(X) + self.offset_

    def _solved(self, problem: Problem, time_limit: float | None) -> Fit:
        """scikit-learn fits where the optimum is w = 0, so this warns where `solve` refuses."""
        try:
            return super()._solved(problem, time_limit)
        except NoOutliersError as error:
            warn(error.message)
            return Fit(problem, [error.solution])

    def _describe(self, X: Points, y: Any, weights: Vector) -> OneClass:
        return OneClass(X, self.nu, kernel=self._kernel_for(X, y, weights), **self._data(weights))
