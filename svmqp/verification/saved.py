"""The problem behind a model file, which holds neither C, ν, ε nor the class weights.

A LIBSVM file has α, which gives away any bound that mattered. A LIBLINEAR file has only w.
"""

from collections.abc import Mapping
from itertools import combinations
from os import PathLike
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Labels, Points, Vector
from svmqp.errors import InputError
from svmqp.inputs import as_labels, as_matrix, as_number, as_vector, as_weights
from svmqp.losses import Hinge, SquaredHinge
from svmqp.multiclass import describe
from svmqp.svms import SVM, NuMargin, NuRegression, OneClass, Regression, SoftMargin
from svmqp.svms.labels import class_weighted
from svmqp.verification.claim import Claim, claimed_scores
from svmqp.verification.matching import DIGITS, numbered_rows, support_rows
from svmqp.verification.model_file import LiblinearFile, LibsvmFile, read_model_file
from svmqp.verification.trained import (
    Trained,
    foreign,
    label_places,
    libsvm_kernel,
    linear_claims,
    pairwise_claims,
    single_claim,
)

_KINDS: dict[str, tuple[type[SVM], tuple[str, ...]]] = {
    "c_svc": (SoftMargin, ("C", "class_weight")),
    "nu_svc": (NuMargin, ("nu",)),
    "one_class": (OneClass, ("nu",)),
    "epsilon_svr": (Regression, ("C", "epsilon")),
    "nu_svr": (NuRegression, ("C", "nu")),
}


def read_saved(
    path: str | PathLike[str], X: Any, y: Any, sample_weight: Any, given: Mapping[str, Any]
) -> Trained:
    """`given` holds the settings that the user remembers."""
    model, X = read_model_file(path), as_matrix(X)
    weights = as_weights(sample_weight, X.shape[0])
    if isinstance(model, LiblinearFile):
        return _liblinear(model, X, y, weights, given)
    return _libsvm(model, X, y, weights, given)


def _refuse_unused(given: Mapping[str, Any], used: tuple[str, ...], kind: str) -> None:
    if unused := [name for name in given if name not in used]:
        raise InputError(f"A {kind} model has no {unused[0]}. Leave it out.")


def _liblinear(
    model: LiblinearFile, X: Points, y: Any, weights: Vector, given: Mapping[str, Any]
) -> Trained:
    used = ("C", "class_weight") if model.labels else ("nu",)
    _refuse_unused(given, used, model.solver_type)
    if used[0] not in given:
        raise InputError(
            f"A LIBLINEAR model file holds no {used[0]}. Give the one that it was trained with; "
            f"LIBLINEAR's default is {'1' if model.labels else '0.5'}."
        )
    # LIBLINEAR counts features up to the last one that occurs.
    features = model.weights.shape[1]
    if X.shape[1] < features or sparse.csr_array(X[:, features:]).nnz:
        raise foreign(f"it has {features} features, and X has {X.shape[1]}")
    coefs = np.pad(model.weights, ((0, 0), (0, X.shape[1] - features)))
    if not model.labels:
        claim = Claim(None, coefs[0], float(model.offsets[0]))
        one_class = OneClass(X, given["nu"], sample_weight=weights)
        return Trained(one_class, lambda machine, svm, rows: claim, is_complete=False)
    y = as_labels(y, X.shape[0])
    places = label_places(model.labels, y)
    problem = describe(
        SoftMargin,
        X,
        y,
        multi_class="ovr",
        weigh_rest=False,
        loss=Hinge() if "L1LOSS" in model.solver_type else SquaredHinge(),
        intercept_mode="penalized" if model.bias else "none",
        intercept_scaling=model.bias or 1.0,
        sample_weight=weights,
        **given,
    )
    return Trained(problem, linear_claims(problem, coefs, model.offsets, places), is_complete=False)


def _libsvm(
    model: LibsvmFile, X: Points, y: Any, weights: Vector, given: Mapping[str, Any]
) -> Trained:
    (kind, used), n = _KINDS[model.svm_type], X.shape[0]
    _refuse_unused(given, used, model.svm_type)
    settings = model.kernel_settings
    kernel = libsvm_kernel(model.kernel_type, *map(settings.get, ("degree", "gamma", "coef0")))
    places, ranks = np.zeros(n, np.intp), weights
    if model.labels:
        places = label_places(model.labels, y := as_labels(y, n))
    elif kind is not OneClass:
        ranks = y = as_vector(y, n, "y")
    if kernel.is_pairwise:
        # LIBSVM's data files put each row's number before its kernel values.
        X = X[:, 1:] if X.shape[1] == n + 1 else X
        support, is_ambiguous = numbered_rows(model, places), False
    else:
        support, is_ambiguous = support_rows(model, X, places, ranks)

    shared = {"kernel": kernel, "sample_weight": weights}
    if model.labels:
        claim_for = pairwise_claims(model.coefs, support, model.rho, places)
        if kind is SoftMargin:
            inferred = _costs(model, support, y, weights, given)
        else:
            inferred = {"nu": _share(model, support, places, weights)}
    else:
        claim_for = single_claim(model.coefs[0], support, float(model.rho[0]))
        data = describe(kind, X, y, **shared)
        assert isinstance(data, SVM)
        inferred = _single_settings(data, claim_for(0, data, np.arange(n)), given)
    inferred = {name: value for name, value in inferred.items() if name not in given}
    return Trained(
        describe(kind, X, y, **shared, **inferred, **given),
        claim_for,
        is_complete=not given,
        assumptions=tuple(
            f"{name}: the file holds none, so {_shown(value)} was inferred. Give it to check it."
            for name, value in inferred.items()
        ),
        doubt=(
            f"Optimality: some rows agree to the {DIGITS} digits that the file keeps, so it is not "
            "known which are support vectors. Centre X, or verify the solver's α itself."
        )
        if is_ambiguous
        else None,
    )


def _shown(setting: float | dict[Any, float]) -> str:
    return str(setting) if isinstance(setting, dict) else f"{setting:.9g}"


def _bounds(coefs: Vector, weights: Vector) -> Vector:
    """|α| for each unit of weight."""
    return np.divide(np.abs(coefs), weights, out=np.zeros(len(coefs)), where=weights > 0)


def _costs(
    model: LibsvmFile, support: Indices, y: Labels, weights: Vector, given: Mapping[str, Any]
) -> dict[str, Any]:
    """C is the largest α. A class whose α pile up at a lower value had a class weight."""
    weights = class_weighted(y, weights, given.get("class_weight"))
    sizes = _bounds(np.abs(model.coefs).max(axis=0), weights[support])
    inferred: dict[str, Any] = {"C": float(sizes.max(initial=0.0)) or 1.0}
    factors = {}
    for label in np.unique(y[support]).tolist():
        own = sizes[y[support] == label]
        if 0 < own.max() < inferred["C"] and (own == own.max()).sum() > 1:
            factors[label] = float(own.max() / inferred["C"])
    return inferred | ({"class_weight": factors} if factors and not given else {})


def _share(model: LibsvmFile, support: Indices, places: Indices, weights: Vector) -> float:
    """ν is Σα over n times the bound. A pair with no α at its bound overestimates it."""
    shares = []
    for i, j in combinations(range(len(model.labels)), 2):
        alpha = np.abs(
            model.coefs[j - 1] * (model.owners == i) + model.coefs[i] * (model.owners == j)
        )
        bound = _bounds(alpha, weights[support]).max(initial=0.0) or 1.0
        shares.append(alpha.sum() / bound / weights[(places == i) | (places == j)].sum())
    return float(min(shares))


def _single_settings(data: SVM, claim: Claim, given: Mapping[str, Any]) -> dict[str, Any]:
    assert claim.alpha is not None
    assert claim.b is not None
    sizes, mean = _bounds(claim.alpha, data.weights), np.abs(claim.alpha).sum() / data.weights.sum()
    if isinstance(data, OneClass):
        return {"nu": min(float(mean), 1.0)}
    largest = float(sizes.max()) or 1.0
    if not isinstance(data, Regression):
        C = as_number(given.get("C", largest), "C", above=0)
        return {"C": largest, "nu": min(float(mean / C), 1.0)}
    # The free support vectors lie on the tube's edge, and the bounded ones outside it.
    misses = data.y - (claimed_scores(data, claim).table[0] - claim.b)
    edges, free = np.sign(claim.alpha) * misses, (sizes > 0) & (sizes < largest)
    nearest = edges[sizes > 0].min() if sizes.any() else np.abs(misses).max()
    return {
        "C": largest,
        "epsilon": max(float(np.median(edges[free]) if free.any() else nearest), 0.0),
    }
