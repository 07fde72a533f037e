"""scikit-learn's wrappers that fit several copies of an estimator, and what each copy was given."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import check_cv
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.validation import has_fit_parameter

from svmqp.arrays import Indices
from svmqp.errors import InputError
from svmqp.inputs import as_labels, as_weights
from svmqp.numerics.rows import dense
from svmqp.verification.readers.reading import label_places, wrong_data


class Member(NamedTuple):
    #: Empty where it is the only one, and was fitted on every row.
    name: str
    rows: Indices
    model: Any
    X: Any
    y: Any
    sample_weight: Any


def members_of(model: Any, X: Any, y: Any, sample_weight: Any) -> list[Member]:
    """None, unless `model` is such a wrapper."""
    if not isinstance(model, OneVsRestClassifier | OneVsOneClassifier | CalibratedClassifierCV):
        return []
    count = np.shape(X)[0] if hasattr(X, "shape") else len(X)
    is_multilabel = getattr(model, "multilabel_", False)
    y = dense(y) if is_multilabel else as_labels(y, count)
    (X,) = indexable(X)

    def member(name: str, rows: Indices, copy: Any, labels: Any) -> Member:
        own = _safe_indexing(X, rows)
        if get_tags(copy).input_tags.pairwise:
            own = _safe_indexing(own, rows, axis=1)
        weights = None if sample_weight is None else as_weights(sample_weight, count)[rows]
        return Member(name, rows, copy, own, labels[rows], weights)

    every, classes = np.arange(count), model.classes_.tolist()
    if is_multilabel:
        if y.shape != (count, len(classes)):
            raise wrong_data(
                f"it has {len(classes)} labels for each row, and y has shape {y.shape}"
            )
        return [
            member(f"label {at}", every, copy, y[:, at].astype(int))
            for at, copy in enumerate(model.estimators_)
            if np.ptp(y[:, at].astype(int))  # Nothing is fitted for a label that never varies.
        ]
    places = label_places(classes, y)
    if isinstance(model, CalibratedClassifierCV):
        # Calibrating by temperature replaces text labels with their places.
        is_numbered = model.method == "temperature" and isinstance(classes[0], str)
        is_numbered &= not isinstance(model.estimator, FrozenEstimator)
        copies = [each.estimator for each in model.calibrated_classifiers_]
        is_routed = get_config()["enable_metadata_routing"]
        if not (is_routed or has_fit_parameter(copies[0], "sample_weight")):
            sample_weight = None  # As with a pipeline, only the calibration had them.
        labels = places if is_numbered else y
        folds = _training_folds(model, X, y) if _has_folds(model) else [every]
        return [
            member(f"fold {at}" if _has_folds(model) else "", rows, copy, labels)
            for at, (rows, copy) in enumerate(zip(folds, copies, strict=False), 1)
        ]
    if len(classes) == 2:
        return [member("", every, model.estimators_[0], places)]
    if isinstance(model, OneVsRestClassifier):
        return [
            member(f"class {classes[at]!r} against the rest", every, copy, 1 * (places == at))
            for at, copy in enumerate(model.estimators_)
        ]
    members = []
    for (i, j), copy in zip(combinations(range(len(classes)), 2), model.estimators_, strict=True):
        name, rows = f"class {classes[i]!r} against {classes[j]!r}", np.isin(places, (i, j))
        members.append(member(name, np.flatnonzero(rows), copy, 1 * (places == j)))
    return members


def _has_folds(model: Any) -> bool:
    is_prefit = isinstance(model.estimator, FrozenEstimator) or str(model.cv) == "prefit"
    return bool(model.ensemble) and not is_prefit


def _training_folds(model: Any, X: Any, y: Any) -> list[Indices]:
    """The wrapper does not keep them, so they are made again."""
    splitter = check_cv(model.cv, y, classifier=True)
    is_random = getattr(splitter, "shuffle", hasattr(splitter, "random_state"))
    is_fixed = not is_random or isinstance(splitter.random_state, int | np.integer)
    remedies = (
        "Give cv as a number, a list of folds, or a splitter whose random_state is a whole number.",
        "Or fit it with ensemble=False.",
    )
    try:
        folds = [np.arange(len(y))[train] for train, _ in splitter.split(X, y)]
    except (ValueError, IndexError) as error:
        raise InputError(f"Its folds cannot be made again ({error})", *remedies) from error
    if not is_fixed or len(folds) != len(model.calibrated_classifiers_):
        raise InputError("Its folds cannot be made again.", *remedies)
    return folds
