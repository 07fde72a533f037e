"""The SVM inside scikit-learn's pipelines and searches, and the rows as they reached it."""

import warnings
from copy import deepcopy
from typing import Any

from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from svmqp.errors import InputError
from svmqp.inputs import as_matrix
from svmqp.phrases import Message
from svmqp.verification.readers.reading import same_points, wrong_data

_REMEDY = "Verify the SVM alone, on the rows that it was fitted on."


def innermost(model: Any, X: Any, y: Any) -> tuple[Any, Any, Message | None]:
    """The SVM, its training rows, and why those are in doubt, if they are."""
    doubt = None
    while isinstance(model, BaseEstimator):
        try:
            check_is_fitted(model)
        except NotFittedError:
            name = type(model).__name__
            raise InputError(f"This {name} is not fitted.", "Call fit first.") from None
        if isinstance(model, Pipeline):
            for _, step in model.steps[:-1]:
                if step not in (None, "passthrough"):
                    X, new_doubt = _training_output(step, X, y)
                    doubt = doubt or new_doubt
            model = model.steps[-1][1]
        elif isinstance(model, FrozenEstimator):
            model = model.estimator
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif hasattr(model, "cv_results_"):
            raise InputError("This search kept no model.", "Run it with refit=True.")
        else:
            break
    return model, X, doubt


def _training_output(step: Any, X: Any, y: Any) -> tuple[Any, Message | None]:
    """A pipeline trains on `fit_transform`, which need not be what `transform` gives afterwards.

    `TargetEncoder` cross-fits, and `NMF` keeps its own factor. So a copy of the step is fitted.
    """
    name = type(step).__name__
    if not hasattr(step, "transform"):
        raise InputError(f"The pipeline's {name} changes the rows only in training.", _REMEDY)
    try:
        plain = step.transform(deepcopy(X))
    except ValueError as error:
        raise wrong_data(f"its pipeline refuses X ({error})") from error
    usual = TransformerMixin.fit_transform
    if getattr(type(step), "fit_transform", usual) is usual:
        return plain, None
    try:
        with warnings.catch_warnings(action="ignore"):
            copy = clone(step)
            seen, later = copy.fit_transform(deepcopy(X), y), copy.transform(deepcopy(X))
            if _agree(seen, later):
                return plain, None
            # The same copy, so that a generator among its settings moves on as it did in training.
            again = copy.fit_transform(deepcopy(X), y)
        if _agree(seen, again) and _agree(later, plain):
            return seen, None
    except (TypeError, ValueError):
        # It cannot be fitted from X and y alone, or gives no numbers to compare.
        return plain, None
    return plain, Message(
        f"Optimality: the pipeline's {name} transforms its training rows differently from new "
        "ones, and fitting it again does not give back the rows that the SVM saw.",
        "Give that step a whole number as its random_state.",
        _REMEDY,
    )


def _agree(first: Any, second: Any) -> bool:
    return same_points(as_matrix(first), as_matrix(second), axis=0)
