"""svmqp's own models, which record the problem that they solved, and its estimators."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Points
from svmqp.errors import InputError
from svmqp.inputs import as_labels, as_weights
from svmqp.model import Model
from svmqp.model.training import recorded_noun
from svmqp.numerics.rows import dense, take
from svmqp.phrases import Message, Phrase
from svmqp.preparation.widths import padded
from svmqp.results import Fit
from svmqp.results.reading import Absent
from svmqp.svms import SVM, NuMargin, NuRegression, OneClass, Regression, SoftMargin, describe
from svmqp.verification.claim import Claim, as_claim
from svmqp.verification.readers.reading import (
    Reading,
    label_places,
    refuse_unused,
    same_points,
    scattered,
    wrong_data,
)

# For a model with no record: each task's nouns, by the settings that must be given for them.
_NOUNS: dict[str, dict[tuple[str, ...], type[SVM]]] = {
    "classification": {("C",): SoftMargin, ("nu",): NuMargin},
    "regression": {("C", "epsilon"): Regression, ("C", "nu"): NuRegression},
    "novelty": {("nu",): OneClass},
}
_NEEDED = {
    "classification": Phrase("Give its {C}, or its {nu}."),
    "regression": Phrase("Give its {C}, with its {epsilon} or its {nu}."),
    "novelty": Phrase("Give its {nu}."),
}


def read_fit(fit: Fit, X: Any, y: Any, sample_weight: Any, given: Mapping[str, Any]) -> Reading:
    """An estimator's. It holds its training data, unless it has been through a pickle."""
    data = fit.problem
    if isinstance(data, Absent):
        return read_model(fit.model, X, y, sample_weight, given)
    if not same_points(data.preparation.checked(X, data.kernel), data.given):
        raise wrong_data("X is not the one that it holds")
    if data.task != "novelty" and not np.array_equal(as_labels(y, data.n_samples), data.y):
        raise wrong_data("y is not the one that it holds")
    weights = data.sample_weight if sample_weight is None else sample_weight
    if not np.array_equal(as_weights(weights, data.n_samples), data.sample_weight):
        raise wrong_data("sample_weight is not the one that it holds")
    if given:
        return read_model(fit.model, X, y, weights, given)
    claims = [Claim(each.alpha, each.answer.w, each.b) for each in fit.detached_solutions]
    return Reading(data, lambda machine, svm, rows: claims[machine])


def read_model(
    model: Model, X: Any, y: Any, sample_weight: Any, given: Mapping[str, Any]
) -> Reading:
    """The model's own problem on these rows, but for the settings that are `given`."""
    if model.imported is not None:
        raise InputError(
            "This Model was loaded from another tool's file, and keeps too little of it.",
            "Give that file's path.",
        )
    kind, settings = _stated(model, given)
    X, y, weights = _training_rows(model, X, y, sample_weight)
    data = {"kernel": model.kernel, "preparation": model.preparation, "sample_weight": weights}
    scheme = "ovr" if model.scheme == "ovr" else "ovo"
    problem = describe(kind, X, y, multi_class=scheme, **data, **settings)
    if (problem.outputs or len(problem.machines())) != len(model.offsets):
        raise wrong_data("these weights leave other classes than its own")
    record, support, doubt = model.training, None, None
    if model.anchors is not None:
        support = record and record["anchor_rows"]
        if support is None:
            support, doubt = _anchor_rows(model, problem.X, y, weights)
        if not same_points(model.kernel.anchors(problem.X, support), model.anchors):
            raise wrong_data("its support vectors are not among these rows, in their places")

    def claim_for(machine: int, svm: SVM, rows: Indices) -> Claim:
        coefs = dense(model.coefs if svm.outputs else model.coefs[[machine]])
        if support is not None:
            coefs = np.array([scattered(each, support, rows) for each in coefs])
        coefs, b = (coefs.T, model.offsets) if svm.outputs else (coefs[0], model.offsets[machine])
        own = {} if model.thresholds is None else {"thresholds": model.thresholds}
        if support is None:
            return as_claim(svm, None, coefs, b, variables=own)
        # The coefficients are αy, and y² = 1.
        return as_claim(svm, svm.coefficients(coefs), None, b, variables=own)

    assumed = () if record else (f"The problem: none is recorded, so it was taken as {problem!r}.",)
    return Reading(
        problem, claim_for, bool(record) and not given, assumptions=assumed, failure_doubt=doubt
    )


def _stated(model: Model, given: Mapping[str, Any]) -> tuple[type[SVM], dict[str, Any]]:
    nouns = _NOUNS.get(model.task, {})
    if model.training is not None:
        kind, settings = recorded_noun(model.training)
    elif kinds := [k for names, k in nouns.items() if given.keys() >= set(names)]:
        kind, settings = kinds[0], {}
    else:
        needed = [_NEEDED[model.task]] if nouns else []
        other = Phrase("For a variant, state the problem and call {verify}.")
        raise InputError("This model does not record its problem.", *needed, other)
    refuse_unused(given, list(kind.parameters()), kind.__name__)
    if hasattr(settings.get("C"), "C") and isinstance(given.get("C"), int | float):
        # A convention that is stated by a C keeps its scale.
        given = {**given, "C": replace(settings["C"], C=given["C"])}
    return kind, {**settings, **given}


def _training_rows(model: Model, X: Any, y: Any, sample_weight: Any) -> tuple[Points, Any, Any]:
    record, width = model.training, model.n_features
    if record and record["is_weighted"] and sample_weight is None:
        raise InputError(Phrase("This model was trained with {sample_weight}."), "Give the same.")
    if y is None and model.task != "novelty":
        raise InputError("There are no labels.", "Give those that the model was trained on.")
    X = model.preparation.checked(X, model.kernel)
    if width and sparse.issparse(X) and X.shape[1] < width:
        X = padded(X, width)
    if width and X.shape[1:] != (width,):
        raise wrong_data(f"it has {width:,} features, and the data has shape {X.shape}")
    is_of_pairs = model.task == "ranking" and np.ndim(y) == 2
    weights = as_weights(sample_weight, len(y) if is_of_pairs else X.shape[0])
    if model.classes is not None:
        y = as_labels(y, X.shape[0])
        # Other classes' rows were left out, or else had no weight.
        kept = np.flatnonzero(np.isin(y, model.classes))
        if 0 < len(kept) < len(y) and not (record and len(y) == record["n_samples"]):
            X, y, weights = take(X, kept), y[kept], weights[kept]
        if not np.isin(model.classes, y).all():
            y = model.classes[label_places(model.classes.tolist(), y)]
    if record and X.shape[0] != record["n_samples"]:
        raise wrong_data(f"it was trained on {record['n_samples']:,} rows, not {X.shape[0]:,}")
    return X, y, weights


def _anchor_rows(model: Model, X: Points, y: Any, weights: Any) -> tuple[Indices, str | None]:
    """Where the anchors are among the rows, whose order they keep; and any doubt about that."""
    if model.kernel.is_pairwise:
        return np.asarray(model.anchors), None
    copies: dict[Any, list[int]] = {}
    for row, key in enumerate(_keys(X)):
        copies.setdefault(key, []).extend([row] if weights[row] else [])
    found, doubt = [-1], None
    for key in _keys(model.anchors):
        if not (later := [row for row in copies.get(key, ()) if row > found[-1]]):
            raise wrong_data("its support vectors are not among these rows, in their order")
        if len({(weights[row], None if y is None else y[row]) for row in later}) > 1:
            doubt = Message(
                "Optimality: equal rows differ in label or weight, and the model does not record "
                "which of them are its support vectors.",
                "Train and save it again.",
            )
        found.append(later[0])
    return np.array(found[1:], np.intp), doubt


def _keys(X: Any) -> list[Any]:
    if X.ndim == 1:
        return [repr(item) for item in X]
    rows = sparse.lil_array(X)
    return [tuple(zip(*row, strict=True)) for row in zip(rows.rows, rows.data, strict=True)]
