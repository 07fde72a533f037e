"""What the estimators share: checking input, fitting a noun, and the fitted attributes."""

import math
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from svmqp.arrays import Indices, Matrix, Points, Vector
from svmqp.estimators.checking import check_switches, checked_data, checked_points
from svmqp.estimators.kernel_choice import chosen_kernel, given_kernel, is_pairwise
from svmqp.estimators.limits import limited_fit
from svmqp.inputs import as_labels, as_number, as_weights, freeze
from svmqp.kernels import Kernel, Polynomial
from svmqp.model import Model
from svmqp.multiclass import fit
from svmqp.numerics.rows import take
from svmqp.preparation import Preparation
from svmqp.results import AbsentError, Fit, Solution
from svmqp.svms import Problem, Task
from svmqp.svms.labels import class_weighted

FITTED = (
    *("fit_", "coef_", "intercept_", "n_features_in_", "feature_names_in_"),
    *("_carried", "_sigmoids", "_only_class"),
)


class from_data(property):
    """A fitted attribute that is read off the training data, so a pickle must carry its value."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        super().__init__(read)
        self.name, self.__doc__ = read.__name__, read.__doc__

    def __get__(self, estimator: Any, owner: Any = None) -> Any:
        carried = getattr(estimator, "_carried", {})
        return carried[self.name] if self.name in carried else super().__get__(estimator, owner)


class SVMEstimator(BaseEstimator):  # type: ignore[misc]
    """`fit` keeps one `Fit`, as `fit_`. The other attributes are worked out from it when read."""

    fit_: Fit

    def predict(self, X: Any) -> Any:
        return self.model_.predict(self._points(X))

    @property
    def solutions_(self) -> list[Solution]:
        """A certified `Solution` for each machine, in svmqp's own signs."""
        return self._fitted.solutions

    @property
    def model_(self) -> Model:
        """The predictor alone, without the training data."""
        return self._fitted.model

    @property
    def intercept_(self) -> Vector:
        return 0.0 - self._sign * self._fitted.model.offsets

    @property
    def coef_(self) -> Any:
        model = self._fitted.model
        if model.is_sphere:
            raise AbsentError("A ball's f is not linear.", "Its centre is solutions_[0].w.")
        if model.anchors is not None or isinstance(model.kernel, Polynomial):
            raise AbsentError(
                f"coef_ needs a kernel with explicit features, and {model.kernel!r} has none.",
                'Use dual_coef_, or kernel="linear".',
            )
        return freeze(self._as_stored(self._sign * model.coefs + 0.0))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model and the certificates, and no other training row."""
        state: dict[str, Any] = dict(super().__getstate__())
        if "fit_" in state and "_carried" not in state:
            shipped = self.fit_.without_data(keep_alpha=isinstance(self, KernelEstimator))
            state |= {"fit_": shipped, "_carried": {}}
            for name in dir(type(self)):
                if isinstance(getattr(type(self), name, None), from_data):
                    with suppress(AttributeError):
                        state["_carried"][name] = getattr(self, name)
        return state

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Unlike a pickle, a copy stays in this process, and keeps everything."""
        other = object.__new__(type(self))
        other.__dict__.update(deepcopy(vars(self), memo))
        return other

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fit_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _forget(self) -> None:
        for stale in FITTED:
            self.__dict__.pop(stale, None)

    def _points(self, X: Any) -> Any:
        return X if self._fitted.model.n_features is None else checked_points(self, X)

    def _as_stored(self, matrix: Matrix) -> Any:
        return matrix

    @property
    def _fitted(self) -> Fit:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.fit_

    @property
    def _sign(self) -> float:
        """In scikit-learn's one-vs-one, and only there, a pair's first class is the positive."""
        return -1.0 if self._fitted.model.scheme == "ovo" else 1.0


@dataclass(kw_only=True, eq=False, repr=False)
class StandardEstimator(SVMEstimator):
    """The parameters and the `fit` of the estimators that stand in for scikit-learn's."""

    tol: float | None = None
    verbose: int = False
    max_iter: int = -1
    time_limit: float | None = None
    solver: str = "auto"

    _task: ClassVar[Task]

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Solve to a certified optimum. A sample weight of k is k copies of the row."""
        self._forget()
        check_switches(vars(self))
        X, y = checked_data(self, X, y, self._task, self._given_kernel())
        self.fit_ = self._trained(X, y, as_weights(sample_weight, X.shape[0]))
        return self

    @property
    def n_iter_(self) -> Any:
        """The most rounds that the engine took on any machine."""
        return int(self._iterations().max())

    def _trained(self, X: Points, y: Any, weights: Vector) -> Fit:
        return self._solved(self._describe(X, y, weights), self.time_limit)

    def _data(self, weights: Vector) -> dict[str, Any]:
        """A noun's arguments for the rows' weights and the columns' names."""
        if not hasattr(self, "feature_names_in_"):
            return {"sample_weight": weights}
        names = tuple(self.feature_names_in_)
        return {"sample_weight": weights, "preparation": Preparation(columns=names)}

    def _solved(self, problem: Problem, time_limit: float | None) -> Fit:
        options: dict[str, Any] = {"solver": self.solver, "tol": self.tol}
        options["n_jobs"] = getattr(self, "n_jobs", None)
        max_iter = self._iteration_limit()
        if max_iter == math.inf and time_limit is None and not self.verbose:
            return fit(problem, **options)
        return limited_fit(problem, max_iter, time_limit, bool(self.verbose), **options)

    def _iteration_limit(self) -> float:
        limit = as_number(self.max_iter, "max_iter", least=-1)
        return math.inf if limit < 0 else limit

    def _iterations(self) -> Indices:
        """A solve that has no rounds, such as a backend's, counts as one."""
        return np.maximum(self._fitted.iterations, 1)

    def _describe(self, X: Points, y: Any, weights: Vector) -> Problem:
        raise NotImplementedError

    def _given_kernel(self) -> Kernel | None:
        return None


@dataclass(kw_only=True, eq=False, repr=False)
class KernelEstimator(StandardEstimator):
    """The parameters and attributes of scikit-learn's faces of LIBSVM."""

    kernel: Any = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    shrinking: bool = True
    cache_size: float = 200

    @property
    def fit_status_(self) -> int:
        """0 if every machine is certified, and otherwise 1."""
        return int(self._fitted.status != "optimal")

    @from_data
    def support_(self) -> Indices:
        return self._fitted.support.copy()

    @property
    def support_vectors_(self) -> Points:
        if self.model_.kernel.is_pairwise:
            return np.empty((0, 0))
        vectors = self.model_.anchors if self._support_rows is None else self._support_rows
        return self._as_stored(take(vectors, np.argsort(np.argsort(self.support_))).copy())

    @property
    def n_support_(self) -> Indices:
        return np.array([len(self.support_)])

    @from_data
    def dual_coef_(self) -> Any:
        return self._as_stored(self._fitted.coefficients[:, self.support_].toarray())

    @from_data
    def shape_fit_(self) -> tuple[int, ...]:
        return tuple(self._fitted.problem.X.shape)

    @from_data
    def _support_rows(self) -> Points | None:
        """The support vectors in their rows' order; None where the model holds them already."""
        fitted = self._fitted
        are_anchors = np.array_equal(fitted.anchor_rows, fitted.support)  # type: ignore[arg-type]
        is_needless = are_anchors or fitted.problem.kernel.is_pairwise
        return None if is_needless else take(fitted.problem.X, fitted.support)

    @from_data
    def _is_sparse(self) -> bool:
        return bool(sparse.issparse(self._fitted.problem.X))

    @property
    def _gamma(self) -> float:
        """What "scale" came to. scikit-learn has no public name for it, so programs read this."""
        return float(getattr(self.model_.kernel, "gamma", 0.0))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_pairwise(self.kernel)
        return tags

    def _given_kernel(self) -> Kernel | None:
        return given_kernel(self.kernel)

    def _kernel_for(self, X: Points, y: Any, weights: Vector) -> Kernel:
        if (class_weight := getattr(self, "class_weight", None)) is not None:
            # Class weights leave gamma="scale" alone, unless they remove a class.
            kept = class_weighted(as_labels(y, len(weights)), weights, class_weight) > 0
            weights = weights * kept if kept.any() else weights
        return chosen_kernel(self.kernel, self.degree, self.gamma, self.coef0, X, weights)

    def _as_stored(self, matrix: Matrix) -> Any:
        """Sparse if X was, as in scikit-learn."""
        return sparse.csr_matrix(matrix) if self._is_sparse else matrix
