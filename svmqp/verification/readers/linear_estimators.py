"""scikit-learn's linear estimators, each with the objective that its own source minimises."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.svm import LinearSVC, LinearSVR
from sklearn.utils.class_weight import compute_class_weight

from svmqp.arrays import Matrix, Points, Vector
from svmqp.errors import InputError
from svmqp.inputs import as_labels, as_matrix, as_weights
from svmqp.losses import Hinge, HuberHinge, LeastSquares, Logistic, Loss, SquaredHinge
from svmqp.numerics.rows import dense
from svmqp.phrases import Message
from svmqp.svms import CrammerSinger, Regression
from svmqp.verification.multinomial import Multinomial
from svmqp.verification.readers.liblinear import (
    all_classes,
    constant_feature,
    one_vs_rest,
    single_machine,
)
from svmqp.verification.readers.reading import Reading, label_places, wrong_data
from svmqp.verification.verdict import Finding

LINEAR_ESTIMATORS = (LinearSVC, LinearSVR, LogisticRegression, SGDClassifier)
# Each of scikit-learn's losses is a multiple of one of ours.
_LOSSES: dict[str, tuple[float, Loss]] = {
    "hinge": (1.0, Hinge()),
    "squared_hinge": (1.0, SquaredHinge()),
    "log_loss": (1.0, Logistic()),
    "modified_huber": (4.0, HuberHinge(2.0)),
    "squared_error": (0.5, LeastSquares()),
}
# The share of each penalty that is ‖w‖₁; the rest is ½‖w‖².
_L1_SHARES = {"l2": 0.0, "l1": 1.0}
_OUT_OF_STEPS = Finding(
    "not_converged", Message("The model records that it ran out of iterations.", "Allow it more.")
)


def read_linear(model: Any, X: Any, y: Any, sample_weight: Any) -> Reading:
    X, coefs = as_matrix(X), np.array(dense(model.coef_), dtype=np.float64, ndmin=2)
    if X.shape[1] != coefs.shape[1]:
        raise wrong_data(f"it has {coefs.shape[1]} features, and X has {X.shape[1]}")
    offsets = 0.0 - np.broadcast_to(model.intercept_, len(coefs)).astype(np.float64)
    settings = {"sample_weight": as_weights(sample_weight, X.shape[0]), **_intercept(model)}
    if isinstance(model, LinearSVR):
        is_squared = model.loss == "squared_epsilon_insensitive"
        problem = Regression(X, y, model.C, model.epsilon, squared=is_squared, **settings)
        reading = single_machine(problem, coefs, offsets[0])
    else:
        reading = _classifier(model, X, as_labels(y, X.shape[0]), coefs, offsets, settings)
    if np.max(model.n_iter_) >= model.max_iter:
        return replace(reading, problem_is_known=True, explanation=lambda verdict: _OUT_OF_STEPS)
    return replace(reading, problem_is_known=True, has_improved=isinstance(model, LinearSVC))


def _intercept(model: Any) -> dict[str, Any]:
    by_liblinear = getattr(model, "solver", "liblinear") == "liblinear"
    if model.fit_intercept and (isinstance(model, SGDClassifier) or not by_liblinear):
        return {"intercept_mode": "free"}
    return constant_feature(model.intercept_scaling if model.fit_intercept else 0.0)


def _classifier(
    model: Any, X: Points, y: Any, coefs: Matrix, offsets: Vector, settings: dict[str, Any]
) -> Reading:
    places = label_places(model.classes_.tolist(), y)
    factors = compute_class_weight(
        model.class_weight,
        classes=model.classes_,
        y=model.classes_[places],
        sample_weight=None if isinstance(model, SGDClassifier) else settings["sample_weight"],
    )
    classes, firsts = np.unique(y, return_index=True)
    class_weight = dict(zip(classes.tolist(), factors[places[firsts]].tolist(), strict=True))
    settings = settings | {"class_weight": class_weight}
    if len(coefs) == 1:  # scikit-learn's signs make the second class positive.
        coefs, offsets = -coefs, 0.0 - offsets
    if getattr(model, "multi_class", None) == "crammer_singer":
        return all_classes(CrammerSinger(X, y, model.C, **settings), places, coefs, offsets)
    name, C, l1_share = _objective(model, X.shape[0])
    if _is_multinomial(model):
        if l1_share or len(coefs) == 1:
            subject = "the multinomial loss with ‖w‖₁, or on two classes"
            raise _unjudged(subject, "Wrap the estimator in OneVsRestClassifier.")
        return all_classes(Multinomial(X, y, C, **settings), places, coefs, offsets)
    multiple, loss = _LOSSES[name]
    if l1_share in (0, 1):
        settings |= {"C": multiple * C, "loss": loss, "penalty": "l1" if l1_share else "l2"}
        return one_vs_rest(X, y, places, coefs, offsets, settings)
    if isinstance(loss, Logistic):
        raise _unjudged("the logistic loss with the elastic net", "Use l1_ratio=0 or 1.")
    # Importing CVXPY is slow.
    from svmqp.variants import elastic_net

    settings |= {"C": multiple * C / (1 - l1_share), "loss": loss}
    reading = one_vs_rest(X, y, places, coefs, offsets, settings)
    l1 = l1_share / (1 - l1_share)
    return replace(reading, problem=elastic_net(reading.problem, l1))


def _is_multinomial(model: Any) -> bool:
    scheme = getattr(model, "multi_class", None)  # scikit-learn 1.8 dropped it.
    if not isinstance(model, LogisticRegression) or model.solver == "liblinear" or scheme == "ovr":
        return False
    return scheme == "multinomial" or len(model.classes_) > 2


def _objective(model: Any, n_samples: int) -> tuple[str, float, float]:
    """The loss's name, C and r, in r‖w‖₁ + ½(1 − r)‖w‖² + C Σ loss."""
    if model.penalty is None or getattr(model, "C", None) == np.inf:
        raise _unjudged("a model with no penalty", "Give it a penalty.")
    l1_share = _L1_SHARES.get(model.penalty, getattr(model, "l1_ratio", None) or 0.0)
    if isinstance(model, LinearSVC):
        return model.loss, model.C, l1_share
    if isinstance(model, LogisticRegression):
        return "log_loss", model.C, l1_share
    if model.loss not in _LOSSES:
        raise _unjudged(f"the loss {model.loss!r}", f"Use one of {', '.join(_LOSSES)}.")
    if not model.alpha or model.learning_rate in ("pa1", "pa2"):
        raise _unjudged("a model with no penalty", "Use a positive alpha and plain gradient steps.")
    if model.early_stopping:
        raise InputError(
            "With early stopping it left some rows out of training, and does not record which.",
            "Fit it with early_stopping=False.",
        )
    # Its steps average the loss over the rows, whatever their weights.
    return model.loss, 1 / (model.alpha * n_samples), l1_share


def _unjudged(subject: str, remedy: str) -> InputError:
    return InputError(f"svmqp has no certified optimum to verify against for {subject}.", remedy)
