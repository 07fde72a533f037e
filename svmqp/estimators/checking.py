"""scikit-learn's input checks, skipped for plain arrays, on which the nouns' own are enough.

scikit-learn's would be a large part of a small fit.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from svmqp.arrays import Points
from svmqp.errors import InputError
from svmqp.kernels import Kernel, Linear
from svmqp.kernels.records import as_records
from svmqp.phrases import Phrase, Setting
from svmqp.svms import Task

# Finiteness is left to `Kernel.points`, whose error names the row and the column.
ARRAY_RULES = {"accept_sparse": "csr", "dtype": "numeric", "ensure_all_finite": False}
SWITCHES = ("fit_intercept", "shrinking", "break_ties", "probability", "dual")
# scikit-learn's defaults for two of them.
WORDS = {"probability": "deprecated", "dual": "auto"}


def check_switches(parameters: Mapping[str, Any]) -> None:
    for name in SWITCHES:
        value = parameters.get(name, False)
        if value not in (True, False, WORDS.get(name, True)):
            cause = Phrase("{name} is {value!r}.", name=Setting(name), value=value)
            raise InputError(cause, "Give True or False.")


def checked_data(
    estimator: Any, X: Any, y: Any, task: Task, kernel: Kernel | None
) -> tuple[Points, Any]:
    """X and y for a noun. Sets `n_features_in_` and `feature_names_in_`."""
    if task != "novelty" and not _is_plain_target(y, task):
        y = validate_data(estimator, y=y, y_numeric=task == "regression")
        if task == "classification":
            check_classification_targets(y)
    if _goes_as_it_is(getattr(estimator, "kernel", None), X):
        return as_records(X), y
    if _is_plain(X):
        estimator.n_features_in_ = X.shape[1]
    elif kernel is None or kernel.is_pairwise or kernel.points(X).dtype != object:
        X = validate_data(estimator, X, **ARRAY_RULES)
    return (kernel or Linear()).points(X), y


def checked_points(estimator: Any, X: Any) -> Any:
    """X for a fitted model."""
    is_unnamed = not hasattr(estimator, "feature_names_in_")
    if _is_plain(X) and is_unnamed and X.shape[1] == estimator.n_features_in_:
        return X
    return validate_data(estimator, X, reset=False, **ARRAY_RULES | {"ensure_all_finite": True})


def _goes_as_it_is(kernel: Any, X: Any) -> bool:
    """scikit-learn hands a function X itself, with its names, types and missing values."""
    if not callable(kernel) or isinstance(kernel, Kernel):
        return False
    if not isinstance(X, np.ndarray):
        return hasattr(X, "iloc")
    return not (X.ndim == 2 and X.dtype.kind == "f" and np.isfinite(X).all())


def _is_plain(X: Any) -> bool:
    is_array = type(X) in (np.ndarray, sparse.csr_array, sparse.csr_matrix)
    return is_array and X.ndim == 2 and 0 not in X.shape and X.dtype.kind in "fiub"


def _is_plain_target(y: Any, task: Task) -> bool:
    if type(y) is not np.ndarray or y.ndim != 1:
        return False
    if task == "regression":
        return y.dtype.kind in "fiub"
    return y.dtype.kind in "iubU" or (y.dtype.kind == "f" and bool((y == y.round()).all()))
