"""LIBSVM's models. A file holds neither C, ν, ε nor the class weights, but its α shows them."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Labels, Matrix, Points, Vector
from svmqp.errors import InputError
from svmqp.inputs import as_labels, as_number, as_vector
from svmqp.model.exchange.libsvm import SVM_TYPES, LibsvmModel, pair_number
from svmqp.numerics.rows import dense, take
from svmqp.phrases import Message, Phrase, Setting
from svmqp.svms import (
    SVM,
    Classifier,
    NuMargin,
    NuRegression,
    OneClass,
    Regression,
    SoftMargin,
    describe,
)
from svmqp.svms.labels import class_weighted
from svmqp.verification.claim import Claim, claimed_scores
from svmqp.verification.readers.reading import (
    ClaimMaker,
    Reading,
    label_places,
    refuse_unused,
    scattered,
    wrong_data,
)
from svmqp.verification.readers.support_vectors import DIGITS, Match, matches
from svmqp.verification.tolerances import WIDEST_LIMIT

# What the file's rounding does to f is measured at this many rows.
SAMPLED_ROWS = 64
_AMBIGUOUS = Message(
    f"Optimality: some rows agree to the {DIGITS} digits that the file keeps, so it is not known "
    "which are support vectors.",
    "Centre the rows, or verify the solver's α itself.",
)
_KINDS: dict[str, tuple[type[SVM], tuple[str, ...]]] = {
    "c_svc": (SoftMargin, ("C", "class_weight")),
    "nu_svc": (NuMargin, ("nu",)),
    "one_class": (OneClass, ("nu",)),
    "epsilon_svr": (Regression, ("C", "epsilon")),
    "nu_svr": (NuRegression, ("C", "nu")),
}


def read_libsvm(
    model: LibsvmModel, X: Points, y: Any, weights: Vector, given: Mapping[str, Any]
) -> list[Reading]:
    """`given` holds the settings that the user remembers."""
    n = X.shape[0]
    refuse_unused(given, _KINDS[model.svm_type][1], model.svm_type)
    labellings, sizes, ranks = [np.zeros(n, np.intp)], model.coefs[0], weights
    is_numbered = False
    if model.labels:
        y, sizes = as_labels(y, n), np.abs(model.coefs).max(axis=0)
        labellings, is_numbered = _labellings(model.labels, y)
    elif model.svm_type != "one_class":
        ranks = y = as_vector(y, n, "y")
    # With a precomputed kernel, a support vector is just its row's serial number.
    X, points = _precomputed(X) if model.kernel.is_pairwise else (X, X)
    found = matches(points, model.vectors, labellings, model.owners, sizes, ranks)
    return [_reading(model, match, X, y, weights, given, is_numbered) for match in found]


def trained_settings(model: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """What an `svm_model` still knows of its training, which is nothing if it came from a file."""
    if not model.sv_indices:
        return {}
    known = {"C": model.param.C, "nu": model.param.nu, "epsilon": model.param.p}
    names = _KINDS[SVM_TYPES[model.param.svm_type]][1]
    # Its class weights are in memory that may have been freed. They are inferred, along with C.
    if "class_weight" in names and "class_weight" not in given and model.param.nr_weight:
        return {}
    return {name: known[name] for name in names if name in known}


def single_claim(coefs: Vector, support: Indices, rho: float) -> ClaimMaker:
    """Regression and one-class models store α itself, and ρ is b."""
    return lambda machine, svm, rows: Claim(scattered(coefs, support, rows), None, rho)


def pairwise_claims(coefs: Matrix, support: Indices, rho: Vector, places: Indices) -> ClaimMaker:
    """`coefs` holds αy, laid out as in a `LibsvmModel`."""
    count, owners = len(coefs) + 1, places[support]

    def claim_for(machine: int, svm: SVM, rows: Indices) -> Claim:
        assert isinstance(svm, Classifier)
        positive, negative = (places[rows[svm.y == label][0]] for label in svm.classes[::-1])
        i, j = sorted((positive, negative))
        values = np.where(owners == i, coefs[j - 1], np.where(owners == j, -coefs[i], 0.0))
        if values.min(initial=0.0) < 0:
            raise wrong_data(f"it has row {support[values.argmin()]} in another class than y does")
        pair = pair_number(i, j, count)
        claim = Claim(scattered(values, support, rows), None, float(rho[pair]))
        return claim if positive == i else claim.negated()

    return claim_for


def _labellings(labels: list[int], y: Labels) -> tuple[list[Indices], bool]:
    """Each way to place y's classes among the labels, and whether those merely number them.

    R's e1071 writes a factor's codes, 1 to k. Its levels are usually sorted; if they are not,
    LIBSVM still lists the labels in the order in which they first occur.
    """
    try:
        return [label_places(labels, y)], False
    except InputError:
        _, firsts, inverse = np.unique(y, return_index=True, return_inverse=True)
        if sorted(labels) != list(range(1, len(firsts) + 1)):
            raise
    return [np.argsort(labels)[inverse], np.argsort(np.argsort(firsts))[inverse]], True


def _precomputed(X: Points) -> tuple[Points, Matrix]:
    """The kernel matrix in the rows' order, and their serial numbers as a column.

    In LIBSVM's layout a row starts with its serial number s, and column s holds k(·, that row).
    """
    if X.shape[0] == X.shape[1]:
        return X, np.arange(1.0, X.shape[0] + 1)[:, None]
    serials = dense(X[:, [0]])
    if not np.isin(serials, np.arange(1, X.shape[1])).all():
        raise wrong_data(
            "X is not a square kernel matrix, and its rows start with no serial numbers"
        )
    return X[:, serials[:, 0].astype(np.intp)], serials


def _reading(
    model: LibsvmModel,
    match: Match,
    X: Points,
    y: Any,
    weights: Vector,
    given: Mapping[str, Any],
    is_numbered: bool,
) -> Reading:
    kind, support, places = _KINDS[model.svm_type][0], match.support, match.places
    shared = {"kernel": model.kernel, "sample_weight": weights}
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
        inferred = _single_settings(data, claim_for(0, data, np.arange(X.shape[0])), given)
    inferred = {name: value for name, value in inferred.items() if name not in given}
    assumptions: list[str] = [
        Phrase.of(
            Setting(name),
            f": the model holds none, so {_shown(value)} was inferred. Give it to check it.",
        )
        for name, value in inferred.items()
    ]
    if is_numbered:
        names = y[np.unique(places, return_index=True)[1]][np.argsort(model.labels)].tolist()
        assumptions.append(f"The labels: the file's 1 to {len(names)} were taken to be {names}.")
    return Reading(
        describe(kind, X, y, **shared, **inferred, **given),
        claim_for,
        problem_is_known=not given,
        assumptions=tuple(assumptions),
        failure_doubt=_AMBIGUOUS if match.is_ambiguous else None,
        pass_doubt=_rounding_doubt(model, match, X, y),
    )


def _rounding_doubt(model: LibsvmModel, match: Match, X: Points, y: Any) -> Message | None:
    """The exact rows are judged, but the file predicts with their rounded copies."""
    if model.kernel.is_pairwise or not len(match.support):
        return None
    sample = take(X, np.linspace(0, X.shape[0] - 1, SAMPLED_ROWS).astype(np.intp))
    written = match.vectors if sparse.issparse(X) else dense(match.vectors)
    changes = model.kernel(sample, written) - model.kernel(sample, take(X, match.support))
    shift, unit = np.abs(changes @ model.coefs.T).max(), 1.0
    if not model.labels:
        unit = abs(model.rho[0]) if model.svm_type == "one_class" else np.std(y)
    if shift <= WIDEST_LIMIT * (unit or 1.0):
        return None
    return Message(
        f"The file: its α and b are optimal, but it keeps {DIGITS} digits of each support vector, "
        f"which moves its f by {shift:.1e}.",
        "Centre the rows, and train again.",
    )


def _shown(setting: float | dict[Any, float]) -> str:
    return str(setting) if isinstance(setting, dict) else f"{setting:.9g}"


def _bounds(coefs: Vector, weights: Vector) -> Vector:
    """|α| for each unit of weight."""
    return np.divide(np.abs(coefs), weights, out=np.zeros(len(coefs)), where=weights > 0)


def _costs(
    model: LibsvmModel, support: Indices, y: Labels, weights: Vector, given: Mapping[str, Any]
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


def _share(model: LibsvmModel, support: Indices, places: Indices, weights: Vector) -> float:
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
    misses = data.y - (claimed_scores(data, claim).high - claim.b)
    edges, free = np.sign(claim.alpha) * misses, (sizes > 0) & (sizes < largest)
    nearest = edges[sizes > 0].min() if sizes.any() else np.abs(misses).max()
    return {
        "C": largest,
        "epsilon": max(float(np.median(edges[free]) if free.any() else nearest), 0.0),
    }
