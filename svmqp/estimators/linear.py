"""`LinearSVC` and `LinearSVR`, which solve LIBLINEAR's problems."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin

from svmqp.arrays import Labels, Points, Vector
from svmqp.estimators.base import StandardEstimator
from svmqp.estimators.classifiers import Classifier, named_loss, soft_margin
from svmqp.estimators.regressors import regression
from svmqp.inputs import as_labels, check_choice
from svmqp.model import Model
from svmqp.numerics.rows import dense
from svmqp.svms import Problem, SoftMargin
from svmqp.svms.describing import JOINT
from svmqp.svms.labels import class_weighted, classes_of

# LIBLINEAR's iteration is a pass over all the rows, and a round of the engine may be far less. So
# its usual limit, and the larger ones that are given to make it converge, must not stop the engine.
USUAL_MAX_ITER = 1000


@dataclass(kw_only=True, eq=False, repr=False)
class LinearEstimator(StandardEstimator):
    """As in scikit-learn, `coef_` and `intercept_` may be changed, and predictions follow them."""

    C: Any = 1.0
    fit_intercept: bool = True
    intercept_scaling: float = 1
    dual: bool | str = "auto"
    random_state: Any = None
    max_iter: int = USUAL_MAX_ITER

    @cached_property
    def coef_(self) -> Any:
        coefs = super().coef_.copy()
        return coefs[0] if self._task == "regression" else coefs

    @cached_property
    def intercept_(self) -> Vector:
        return super().intercept_

    @property
    def model_(self) -> Model:
        """The predictor alone, without the training data."""
        model, own = self._fitted.model, vars(self)
        coefs, offsets, sign = model.coefs, model.offsets, self._sign
        if "coef_" in own:
            coefs = sign * np.reshape(dense(self.coef_), coefs.shape)
        if "intercept_" in own:
            offsets = -sign * np.broadcast_to(self.intercept_, offsets.shape)
        pairs = (coefs, model.coefs), (offsets, model.offsets)
        if all(now is then or np.array_equal(now, then) for now, then in pairs):
            return model
        return replace(model, coefs=coefs, offsets=offsets)

    def sparsify(self) -> Self:
        """Make `coef_` a sparse matrix."""
        self.coef_ = sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Make `coef_` an array again."""
        coefs = dense(self.coef_)
        self.coef_ = coefs.ravel() if self._task == "regression" else coefs
        return self

    def _iteration_limit(self) -> float:
        limit = super()._iteration_limit()
        return limit if limit < USUAL_MAX_ITER else math.inf

    def _intercept(self) -> dict[str, Any]:
        if not self.fit_intercept:
            return {"intercept_mode": "none"}
        return {"intercept_mode": "penalized", "intercept_scaling": self.intercept_scaling}


@dataclass(eq=False, repr=False)
class LinearSVC(Classifier, LinearEstimator):
    """min ½‖w‖² + ½(b/s)² + Σ Cᵢ max(0, 1 − yᵢ f(xᵢ))², with s the `intercept_scaling`.

    That is LIBLINEAR's problem, and as there, a class's weight in one-vs-rest applies only to its
    own machine. For the textbook's hinge and free intercept, use `SVC(kernel="linear")`.

    With multi_class="crammer_singer" or "weston_watkins" the loss is the hinge, as in scikit-learn.
    """

    penalty: Any = "l2"
    loss: Any = "squared_hinge"
    _: KW_ONLY
    multi_class: str = "ovr"
    class_weight: Any = None
    n_jobs: int | None = None

    #: The place in `classes_` of the one class that had weight, if the other had none.
    _only_class = None

    def predict(self, X: Any) -> Labels:
        """Of two classes, the second only where f(x) > 0. A class with no weight is never given."""
        scores = self.decision_function(X)
        winners = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.intp)
        if self._only_class is not None:
            winners[:] = self._only_class
        labels: Labels = self.classes_[winners]
        return labels

    def _describe(self, X: Points, y: Any, weights: Vector) -> Problem:
        is_hinge = self.multi_class in tuple(JOINT) and self.loss == "squared_hinge"
        settings: dict[str, Any] = {
            **self._intercept(),
            "C": self.C,
            "loss": named_loss("hinge" if is_hinge else self.loss),
            "penalty": self.penalty,
            **self._data(weights),
            "class_weight": self.class_weight,
        }
        if not weights.all():
            y = as_labels(y, len(weights))
            weighted = classes_of(y, class_weighted(y, weights, self.class_weight))
            if len(weighted) == 1 and (y != weighted[0]).any():
                problem = _OneSided(X, y, **settings)
                self._only_class = int(problem.classes[1] == weighted[0])
                return problem
        return soft_margin(X, y, multi_class=self.multi_class, weigh_rest=False, **settings)


class _OneSided(SoftMargin):
    """Only one class has weight, as in a bootstrap. With no free intercept there is an optimum."""

    @cached_property
    def classes(self) -> Labels:
        own = classes_of(self.y, self.weights)
        return np.union1d(own, np.setdiff1d(self.y, own)[:1])


@dataclass(kw_only=True, eq=False, repr=False)
class LinearSVR(RegressorMixin, LinearEstimator):  # type: ignore[misc]
    """min ½‖w‖² + ½(b/s)² + Σ Cᵢ max(0, |yᵢ − f(xᵢ)| − ε), with s the `intercept_scaling`.

    That is LIBLINEAR's problem, and loss="squared_epsilon_insensitive" squares each term of the
    sum. For a free intercept, use `SVR(kernel="linear")`.
    """

    epsilon: float = 0.0
    loss: str = "epsilon_insensitive"

    _task = "regression"

    def _describe(self, X: Points, y: Any, weights: Vector) -> Problem:
        check_choice(self.loss, "loss", ("epsilon_insensitive", "squared_epsilon_insensitive"))
        settings = self._intercept() | self._data(weights)
        settings["squared"] = self.loss != "epsilon_insensitive"
        return regression(X, y, self.C, self.epsilon, **settings)
