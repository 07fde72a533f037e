"""The fitted estimators of scikit-learn and scikit-learn-intelex."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import svm as sklearn_svm

from svmqp.arrays import Indices, Points, Vector
from svmqp.errors import InputError
from svmqp.inputs import as_labels, as_weights
from svmqp.model.exchange.libsvm import libsvm_kernel
from svmqp.numerics.rows import dense, take
from svmqp.phrases import Phrase, Setting
from svmqp.results import Fit
from svmqp.svms import NuMargin, NuRegression, OneClass, Regression, SoftMargin, describe
from svmqp.verification.readers.libsvm import pairwise_claims, single_claim
from svmqp.verification.readers.linear_estimators import LINEAR_ESTIMATORS, read_linear
from svmqp.verification.readers.own import read_fit, read_model
from svmqp.verification.readers.reading import Reading, label_places, same_points, wrong_data

_KERNEL_MODELS = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")


def read_estimator(
    model: Any, X: Any, y: Any, sample_weight: Any, given: dict[str, Any], doubt: str | None = None
) -> Reading:
    """`doubt` says why X may not be the rows that it saw."""
    if isinstance(getattr(model, "fit_", None), Fit):
        if getattr(model, "model_", model.fit_.model) is not model.fit_.model:  # coef_ was changed.
            return read_model(model.model_, X, y, sample_weight, given)
        return read_fit(model.fit_, X, y, sample_weight, given)
    if given:
        raise InputError(
            Phrase("A fitted estimator knows its own {name}.", name=Setting(next(iter(given)))),
            "Leave it out, or state the other problem and call verify.",
        )
    # LogisticRegressionCV is a subclass, with another objective.
    if isinstance(model, LINEAR_ESTIMATORS) and not hasattr(model, "Cs_"):
        return replace(read_linear(model, X, y, sample_weight), failure_doubt=doubt)
    if isinstance(model, tuple(getattr(sklearn_svm, name) for name in _KERNEL_MODELS)):
        return replace(_libsvm(model, X, y, sample_weight, doubt is None), failure_doubt=doubt)
    names = [*(kind.__name__ for kind in LINEAR_ESTIMATORS), *_KERNEL_MODELS]
    raise InputError(
        f"verify_model cannot read a {type(model).__name__}.",
        f"Give one of {', '.join(names)}.",
        "State its problem and call verify.",
    )


def _libsvm(model: Any, X: Any, y: Any, sample_weight: Any, knows_rows: bool) -> Reading:
    name = "precomputed" if callable(model.kernel) else model.kernel
    # `_gamma` is the only record of what "scale" came to.
    kernel = libsvm_kernel(name, (model.get_params() | {"gamma": model._gamma}).get)
    X = kernel.points(model.kernel(X, X) if callable(model.kernel) else X)
    if X.shape[0] != model.shape_fit_[0] or not (
        callable(model.kernel) or X.shape == model.shape_fit_
    ):
        raise wrong_data(f"it was fitted on shape {model.shape_fit_}, and X has {X.shape}")
    weights = as_weights(sample_weight, X.shape[0])
    by_onedal = hasattr(model, "_onedal_estimator")
    support = _support(model, X, weights, by_onedal, knows_rows and not kernel.is_pairwise)
    coefs = np.array(dense(model.dual_coef_), dtype=np.float64)
    rho = -np.array(model.intercept_, dtype=np.float64)
    settings: dict[str, Any] = {"kernel": kernel, "sample_weight": weights}

    if not hasattr(model, "classes_"):
        claim_for = single_claim(coefs.ravel(), support, float(rho[0]))
        if isinstance(model, sklearn_svm.OneClassSVM):
            return Reading(OneClass(X, model.nu, **settings), claim_for)
        if isinstance(model, sklearn_svm.NuSVR):
            return Reading(NuRegression(X, y, model.C, model.nu, **settings), claim_for)
        problem = Regression(X, y, model.C, model.epsilon, **settings)
        return Reading(problem, claim_for, has_improved=True)

    y = as_labels(y, X.shape[0])
    places = label_places(model.classes_.tolist(), y)
    class_weights = np.asarray(model.class_weight_, dtype=np.float64)[places]
    if len(model.classes_) == 2:
        coefs, rho = -coefs, -rho  # scikit-learn's public signs make the second class positive.
    elif not by_onedal:
        # A class with no weight never reached LIBSVM.
        places = np.searchsorted(np.unique(places[weights > 0]), places)
    if len(coefs) > 1 and (np.diff(places[support]) < 0).any():
        raise wrong_data("its support vectors' classes are not those that y gives them")
    is_nu = isinstance(model, sklearn_svm.NuSVC)
    # LIBSVM's ν-SVC ignores class weights; oneDAL takes them as sample weights.
    if by_onedal or not is_nu:
        settings["sample_weight"] = weights * class_weights
    kind, setting = (NuMargin, {"nu": model.nu}) if is_nu else (SoftMargin, {"C": model.C})
    claim_for = pairwise_claims(coefs, support, rho, places)
    return Reading(describe(kind, X, y, **setting, **settings), claim_for, has_improved=not is_nu)


def _support(model: Any, X: Points, weights: Vector, by_onedal: bool, compare: bool) -> Indices:
    support = np.asarray(model.support_, dtype=np.intp)
    # scikit-learn drops the rows with no weight, and its `support_` counts those that remain.
    counted = np.arange(len(weights)) if by_onedal else np.flatnonzero(weights)
    if support.max(initial=-1) >= len(counted):
        raise wrong_data("it has support vectors among the rows with no weight")
    support = counted[support]
    vectors = model.support_vectors_
    if by_onedal and sparse.issparse(vectors) and vectors.shape[1] < X.shape[1]:
        # oneDAL leaves out the last columns if no support vector uses them.
        vectors = sparse.csr_array(vectors, copy=True)
        vectors.resize(vectors.shape[0], X.shape[1])
    if len(support) and compare and not same_points(take(X, support), vectors):
        raise wrong_data("its support vectors are not the rows of X that it says they are")
    return support
