"""`SVC` and `NuSVC`, and what `LinearSVC` shares with them."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from svmqp.arrays import TINY, Indices, Labels, Matrix, Points, Vector
from svmqp.errors import InputError
from svmqp.estimators.base import KernelEstimator, SVMEstimator, from_data
from svmqp.inputs import as_labels, check_choice
from svmqp.losses import Hinge, HuberHinge, Logistic, SquaredHinge
from svmqp.model import Model
from svmqp.numerics.rows import take
from svmqp.phrases import Phrase
from svmqp.registry import LOSSES
from svmqp.results import Fit
from svmqp.svms import HardMargin, NuMargin, Problem, SoftMargin, Task, describe
from svmqp.svms.labels import class_weighted
from svmqp.svms.many_classes import SCHEMES

# Just short of ν's limit a class still has a free support vector, which fixes b.
NEARLY_ALL = 1 - 1e-6


def _calibrates(estimator: Any) -> bool:
    return getattr(estimator, "probability", False) not in (False, "deprecated")


def _class_scores(model: Model, X: Any) -> Matrix:
    """As scikit-learn's `decision_function`, whatever the rule for ties."""
    if model.scheme != "ovo":
        return model.decision_function(X)
    scores = model.machine_scores(X)
    # It gives a score of 0 to the pair's first class here, unlike in `predict`.
    return model.votes(np.where(scores == 0, -TINY, scores))


def _has_probabilities(estimator: Any) -> bool:
    loss = getattr(estimator, "loss", None)
    return _calibrates(estimator) or type(loss) is Logistic or loss == Logistic.registered_name


class Classifier(ClassifierMixin, SVMEstimator):  # type: ignore[misc]
    _task: ClassVar[Task] = "classification"
    _sigmoids: Any = None

    @property
    def classes_(self) -> Labels:
        """The sorted labels that carry weight."""
        classes = self._fitted.model.classes
        assert classes is not None
        return classes

    def decision_function(self, X: Any) -> Matrix:
        """f(x) for two classes. For more, a score for each class."""
        return _class_scores(self.model_, self._points(X))

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Matrix:
        """Each row's probability of each of `classes_`, given `probability` or a logistic loss."""
        model, X = self.model_, self._points(X)
        if not _calibrates(self):
            return model.predict_proba(X)
        if self._sigmoids is None:
            raise NotFittedError(
                "This model was fitted without probabilities. Fit it again with probability=True."
            )
        scores = _class_scores(model, X)
        probabilities: Matrix = self._sigmoids.predict_proba(scores.reshape(len(scores), -1))
        return probabilities

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Matrix:
        with np.errstate(divide="ignore"):
            logarithms: Matrix = np.log(self.predict_proba(X))
        return logarithms


@dataclass(kw_only=True, eq=False, repr=False)
class _KernelClassifier(Classifier, KernelEstimator):
    probability: bool = False
    class_weight: Any = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: Any = None
    multi_class: str = "ovo"
    n_jobs: int | None = None

    @property
    def model_(self) -> Model:
        model = self._fitted.model
        return replace(model, first_wins_ties=False) if self.break_ties else model

    def predict(self, X: Any) -> Labels:
        """Tied votes go to the first class, or with `break_ties` to the largest summed score."""
        model = self.model_
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError(
                Phrase('{break_ties} must be False with {decision_function_shape="ovo"}.'),
                Phrase('Use {decision_function_shape="ovr"}, whose scores break the ties.'),
            )
        if model.scheme != "ovo" or not self.break_ties:
            return model.predict(self._points(X))
        labels: Labels = self.classes_[self.decision_function(X).argmax(axis=1)]
        return labels

    def decision_function(self, X: Any) -> Matrix:
        """f(x) for two classes. For more, each class's votes, give or take less than ⅓.

        With decision_function_shape="ovo", a score for each pair, positive for its first class.
        """
        if self.model_.scheme == self.decision_function_shape == "ovo":
            return -self.model_.machine_scores(self._points(X))
        return super().decision_function(X)

    @property
    def n_iter_(self) -> Indices:
        """The engine's rounds on each machine."""
        return self._iterations()

    @from_data
    def class_weight_(self) -> Vector:
        """What multiplies the sample weights in each class."""
        data = self._fitted.problem
        members = [data.y == label for label in self.classes_]
        return np.array([data.weights[at].sum() / data.sample_weight[at].sum() for at in members])

    @from_data
    def support_(self) -> Indices:
        """The support vectors' rows, class by class."""
        support = self._fitted.support
        return support[np.argsort(self._class_of(support), kind="stable")]

    @from_data
    def n_support_(self) -> Indices:
        return np.bincount(self._class_of(self._fitted.support), minlength=len(self.classes_))

    @from_data
    def dual_coef_(self) -> Any:
        """αᵢyᵢ. In one-vs-one, a support vector's column has a row for each other class."""
        if self.model_.scheme != "ovo":
            return super().dual_coef_
        support = self.support_
        entries = self._fitted.coefficients[:, support].tocoo()
        own = self._class_of(support)[entries.col]
        other = np.sum(np.triu_indices(len(self.classes_), 1), axis=0)[entries.row] - own
        packed = np.zeros((len(self.classes_) - 1, len(support)))
        packed[other - (other > own), entries.col] = -entries.data
        return self._as_stored(packed)

    def _class_of(self, rows: Indices) -> Indices:
        positions: Indices = np.searchsorted(self.classes_, self._fitted.problem.y[rows])
        return positions

    def _trained(self, X: Points, y: Any, weights: Vector) -> Fit:
        started, fit = time.monotonic(), super()._trained(X, y, weights)
        if _calibrates(self):
            self._sigmoids = self._calibrated(fit, X, started)
        return fit

    def _calibrated(self, fit: Fit, X: Points, started: float) -> Any:
        from svmqp.estimators.calibration import fitted_sigmoids, held_out_rows

        data, time_limit, latest = fit.problem, self.time_limit, fit
        rows, scores = np.flatnonzero(data.weights), _class_scores(fit.model, X)
        classes = np.unique(data.y[rows], return_inverse=True)[1]
        for test in (rows[fold] for fold in held_out_rows(classes)):
            if latest.status == "user_limit":  # It has warned, and the rest would stop too.
                break
            weights = data.sample_weight.copy()
            weights[test] = 0.0
            if self.time_limit is not None:
                time_limit = max(self.time_limit - (time.monotonic() - started), 0.0)
            # A ν that suits all the rows may not suit a fold, which then keeps the fit's scores.
            with suppress(InputError):
                latest = self._solved(self._describe(X, data.y, weights), time_limit)
                if latest.status != "user_limit":
                    scores[test] = _class_scores(latest.model, take(X, test))
        return fitted_sigmoids(scores[rows], classes, data.sample_weight[rows])

    def _shared_settings(self, X: Points, y: Any, weights: Vector) -> dict[str, Any]:
        check_choice(self.decision_function_shape, "decision_function_shape", ("ovr", "ovo"))
        if self.decision_function_shape == "ovo" and self.multi_class != "ovo":
            raise InputError(
                Phrase('{decision_function_shape="ovo"} scores each pair.'),
                Phrase('Use {multi_class="ovo"}.'),
            )
        return {
            "kernel": self._kernel_for(X, y, weights),
            **self._data(weights),
            "class_weight": self.class_weight,
            "multi_class": self.multi_class,
        }


@dataclass(kw_only=True, eq=False, repr=False)
class SVC(_KernelClassifier):
    """min ½‖w‖² + Σ Cᵢ loss(1 − yᵢ f(xᵢ)), with a free intercept: `SoftMargin`.

    The parameters are scikit-learn's. `shrinking`, `cache_size` and `random_state` only steer its
    algorithm, so they have no effect on an exact answer. `tol` is the certified relative gap,
    `max_iter` counts the engine's rounds on each machine, and `time_limit` is in seconds.

    `kernel` may also be an object from `svmqp.kernels`, and `loss` one from `svmqp.losses`.
    `solver` goes to `solve`. `multi_class` is "ovo" or "ovr", whose machines `n_jobs` spreads; or
    "crammer_singer" or "weston_watkins", which are one problem for all the classes.
    """

    C: Any = 1.0
    loss: Any = "hinge"

    def _describe(self, X: Points, y: Any, weights: Vector) -> Problem:
        settings = self._shared_settings(X, y, weights)
        return soft_margin(X, y, C=self.C, loss=named_loss(self.loss), **settings)


@dataclass(kw_only=True, eq=False, repr=False)
class NuSVC(_KernelClassifier):
    """min ½‖w‖² − νnρ + Σ sᵢ max(0, ρ − yᵢ f(xᵢ)), then scaled so that ρ is 1: `NuMargin`.

    `nu` is at least the share of margin errors, and at most that of support vectors. `class_weight`
    multiplies the sample weights sᵢ. The other parameters are as in `SVC`.
    """

    nu: float = 0.5

    def _describe(self, X: Points, y: Any, weights: Vector) -> Problem:
        settings = self._shared_settings(X, y, weights)
        try:
            return describe(NuMargin, X, y, nu=self.nu, **settings)
        except InputError:
            if self.class_weight is None:
                raise
        return describe(_CappedNuMargin, X, y, nu=self.nu, **settings)


class _CappedNuMargin(NuMargin):
    """Class weights must not refuse a ν that scikit-learn fits, so it stops at their limit."""

    def _check_nu(self, weights: Vector) -> None:
        super()._check_nu(self.sample_weight)
        self._set(nu=min(self.nu, NEARLY_ALL * self._largest_nu(weights)))


def soft_margin(X: Points, y: Any, **settings: Any) -> Problem:
    """Two classes have one score. A joint SVM's f₁ − f₀ is the soft margin with twice the C."""
    if settings["C"] == math.inf:
        return _hard_margin(X, y, **settings)
    problem = describe(SoftMargin, X, y, **settings)
    if problem.outputs != 2:
        return problem
    return describe(SoftMargin, X, y, **settings | {"C": 2 * settings["C"], "multi_class": "ovo"})


def _hard_margin(
    X: Points, y: Any, C: float, loss: Any, penalty: Any = "l2", **settings: Any
) -> Problem:
    """The limit as C grows, for a loss that is zero just where the margin is met."""
    is_hinge = type(loss) in (Hinge, SquaredHinge, HuberHinge)
    if not is_hinge or penalty != "l2" or settings["multi_class"] not in SCHEMES:
        raise InputError(
            Phrase(
                "{C=inf} is the hard margin, which needs a hinge loss, the l2 penalty, and "
                '{multi_class="ovo"} or {multi_class="ovr"}.'
            ),
            Phrase("Give a finite {C}."),
        )
    y = as_labels(y, X.shape[0])
    weights = class_weighted(y, settings.pop("sample_weight"), settings.pop("class_weight"))
    return describe(HardMargin, X, y, sample_weight=weights, **settings)


def named_loss(loss: Any) -> Any:
    if not isinstance(loss, str):
        return loss
    if loss not in LOSSES:
        check_choice(loss, "loss", tuple(name.replace("-", "_") for name in LOSSES))
    return LOSSES[loss]()
