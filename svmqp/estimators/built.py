"""`Estimator`: a scikit-learn estimator from a function that states a problem."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from svmqp.arrays import Labels, Matrix
from svmqp.errors import InputError
from svmqp.estimators.base import SVMEstimator
from svmqp.estimators.checking import ARRAY_RULES
from svmqp.inputs import as_labels, as_vector, as_weights
from svmqp.losses import Logistic
from svmqp.multiclass import fit
from svmqp.phrases import Phrase
from svmqp.results import AbsentError
from svmqp.svms import Problem, Task, check_problem, pairs_from

OWN = ("build", "task", "tol", "solver", "n_jobs")
TYPES = {"classification": "classifier", "regression": "regressor", "novelty": "outlier_detector"}
EMPTY = inspect.Parameter.empty
# The made-up rows on which `build` shows its kind of problem. They are also a Gram matrix.
TRIAL_X, TRIAL_Y = np.eye(32) + 1, np.arange(32) % 2


class Estimator(SVMEstimator):
    """Solves `build(X, y, **params)`, which may give any noun, `Variant` or `ManyClasses`.

    Each further argument of `build` is a parameter that can be searched, or an array that is given
    to `fit`. `tol`, `solver` and `n_jobs` go to `solve`.

    scikit-learn asks before `fit` whether this is a classifier, and whether X is a kernel matrix.
    So `build` is tried on a few made-up rows. If it fails on those, the problem is taken to be a
    classification unless `task` is "regression", "novelty" or "ranking".
    """

    def __init__(
        self,
        build: Callable[..., Problem],
        *,
        task: Task | None = None,
        tol: float | None = None,
        solver: str = "auto",
        n_jobs: int | None = None,
        **params: Any,
    ) -> None:
        self.build, self.task = build, task
        self.tol, self.solver, self.n_jobs = tol, solver, n_jobs
        self._given = tuple(params)
        self.__dict__.update(params)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = self._params() | {name: getattr(self, name) for name in OWN}
        for name, value in list(params.items()):
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                params |= {f"{name}__{key}": each for key, each in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Also those of `build`'s arguments that have no value yet."""
        arguments = _arguments(params.get("build", self.build))
        for name in params.keys() - OWN:
            if "__" not in name and (name in arguments or _takes_any(arguments)):
                self._given = tuple(dict.fromkeys([*self._given, name]))
                self.__dict__[name] = params[name]
        super().set_params(**params)
        return self

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **arrays: Any) -> Self:
        """`arrays` go to `build`. So does `sample_weight`, or else it scales the problem's own."""
        self._forget()
        if taken := [n for n in _arguments(self.build) if n in OWN or hasattr(Estimator, n)]:
            raise InputError(
                f"The name {taken[0]!r} is the estimator's own.", "Rename it in build."
            )
        X = self._points(X, reset=True)
        is_ordered = getattr(getattr(y, "dtype", None), "ordered", False)  # `Ordinal` reads that.
        y = y if y is None or is_ordered else np.asarray(y)
        weights = None if sample_weight is None else np.asarray(sample_weight)
        problem = self._built(X, y, weights, arrays)
        if self.task not in (None, problem.task):
            raise InputError(
                f"task is {self.task!r}, but build gives a problem of {problem.task}.",
                Phrase("Change {task}, or leave it out."),
            )
        self._measure = problem.measure
        self.fit_ = fit(problem, n_jobs=self.n_jobs, solver=self.solver, tol=self.tol)
        return self

    @property
    def classes_(self) -> Labels:
        if self.model_.classes is None:
            raise AbsentError(f"A problem of {self.model_.task} has no classes.")
        return self.model_.classes

    @available_if(lambda self: self._kind()[0] != "regression")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Matrix:
        """f(x); or for many classes, a score for each."""
        return self.model_.decision_function(self._points(X))

    @available_if(lambda self: self._kind()[1])  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Matrix:
        """Each row's probability of each of `classes_`. Only the logistic loss has this method."""
        return self.model_.predict_proba(self._points(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """As `tune` scores this problem: for most, the accuracy or R²."""
        predicted = self.predict(X)
        weights, task = as_weights(sample_weight, len(predicted)), self.model_.task
        if task == "ranking":
            pairs = pairs_from(as_vector(y, len(predicted), "y"))
            return self._measure.of(predicted, pairs, weights[pairs].prod(axis=1))
        if predicted.ndim == 1:
            return self._measure.of(predicted, as_labels(y, len(predicted)), weights)
        columns = zip(predicted.T, np.transpose(y), strict=True)
        return float(np.mean([self._measure.of(*pair, weights) for pair in columns]))

    def get_metadata_routing(self) -> Any:
        """Asks for each of `build`'s arguments that has no value."""
        request, params = super().get_metadata_routing(), self._params()
        for name, argument in _arguments(self.build).items():
            if params.get(name) is None and argument.kind is not argument.VAR_KEYWORD:
                request.fit.add_request(param=name, alias=request.fit.requests.get(name) or True)
        return request

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        task, _, tags.input_tags.pairwise = self._kind()
        tags.estimator_type, tags.target_tags.required = TYPES.get(task), task != "novelty"
        tags.classifier_tags = ClassifierTags() if task == "classification" else None
        tags.regressor_tags = RegressorTags() if task == "regression" else None
        return tags

    def _kind(self) -> tuple[Task, bool, bool]:
        """The task; whether it has probabilities; and whether X is a kernel matrix."""
        if self.__sklearn_is_fitted__():
            return self.model_.task, self.model_.is_logistic, self.model_.kernel.is_pairwise
        missing = sorted(self._missing())
        # An argument with no value may be an array for the rows, or a number for a search.
        for values in product([TRIAL_Y > 0, 0.5], repeat=len(missing)):
            with suppress(Exception):  # A user's function may raise anything on made-up rows.
                given = dict(zip(missing, values, strict=True))
                trial = self._built(TRIAL_X.copy(), TRIAL_Y.copy(), None, given)
                is_logistic = type(trial.setting("loss")) is Logistic
                return self.task or trial.task, is_logistic, trial.kernel.is_pairwise
        return self.task or "classification", False, False

    def _params(self) -> dict[str, Any]:
        defaults = {name: each.default for name, each in _arguments(self.build).items()}
        given = vars(self).keys() & {*defaults, *self._given}
        values = defaults | {name: vars(self)[name] for name in sorted(given)}
        values.pop("sample_weight", None)
        return {name: value for name, value in values.items() if value is not EMPTY}

    def _missing(self) -> set[str]:
        named = {n for n, each in _arguments(self.build).items() if each.kind != each.VAR_KEYWORD}
        return named - {"sample_weight", *self._params()}

    def _built(self, X: Any, y: Any, weights: Any, arrays: Mapping[str, Any]) -> Problem:
        given = self._params() | dict(arrays)
        if takes_weights := "sample_weight" in _arguments(self.build):
            given["sample_weight"] = weights
        try:
            inspect.signature(self.build).bind(X, y, **given)
        except TypeError as error:
            raise InputError(
                f"build(X, y, …) cannot be called: {error}.",
                "Give each of its arguments to Estimator, or an array for the rows to fit.",
            ) from None
        check_problem(problem := self.build(X, y, **given))
        if weights is None or takes_weights:
            return problem
        if problem.task == "ranking" or weights.shape[:1] not in ((), (problem.n_samples,)):
            raise InputError(
                "sample_weight does not have an entry for each of the problem's losses.",
                "Give one for each row.",
                "If build adds rows or makes pairs, let it take sample_weight itself.",
            )
        weights = as_weights(weights[()], problem.n_samples)
        return problem.replace(sample_weight=problem.sample_weight * weights)

    def _points(self, X: Any, reset: bool = False) -> Any:
        """Tables, lists, strings and other objects stay as they are, for the problem to read."""
        if not reset and self.model_.n_features is None:
            return X
        holds_objects = isinstance(X, np.ndarray) and X.dtype.kind in "OSUV"
        stays = holds_objects or isinstance(X, list | tuple) or hasattr(X, "iloc")
        rules = {"skip_check_array": True} if stays or hasattr(X, "columns") else ARRAY_RULES
        return validate_data(self, X, reset=reset, **rules)


def _arguments(build: Any) -> dict[str, inspect.Parameter]:
    """Those after X and y."""
    listed = list(inspect.signature(build).parameters.values())[2:] if callable(build) else []
    return {each.name: each for each in listed if each.kind is not each.VAR_POSITIONAL}


def _takes_any(arguments: Mapping[str, inspect.Parameter]) -> bool:
    return any(each.kind is each.VAR_KEYWORD for each in arguments.values())
