"""Another solver's answer, checked for shape. What it leaves out is given its best value."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from svmqp.arrays import Vector
from svmqp.certificate import Scores, best_offsets
from svmqp.certificate.scores import score_rows
from svmqp.errors import InputError
from svmqp.inputs import as_number, as_vector
from svmqp.numerics.rows import dense
from svmqp.qp import Candidate, DualQP
from svmqp.svms import SVM, Answer, Noun, NuMargin, NuRegression


@dataclass(frozen=True, eq=False)
class Claim:
    """What a solver gave, in svmqp's notation. At least one of `alpha` and `w` is there.

    With several outputs, each has a column for each output, and b an entry.
    """

    alpha: Vector | None
    w: Vector | None
    b: Any
    #: The values of some of a variant's own variables, by name.
    variables: Mapping[str, Any] = field(default_factory=dict)

    def negated(self) -> "Claim":
        """A classifier's answer with the other class positive: f changes sign, and α does not."""
        w, b = self.w, self.b
        return replace(self, w=None if w is None else -w, b=None if b is None else 0.0 - b)


def qp_of(svm: SVM) -> DualQP:
    assert svm.qp is not None
    return svm.qp


def as_claim(
    svm: Noun,
    alpha: Any = None,
    w: Any = None,
    b: Any = None,
    intercept: Any = None,
    variables: Any = None,
) -> Claim:
    if alpha is None and w is None:
        raise InputError("There is nothing to verify.", "Give alpha, w or both.")
    if b is not None and intercept is not None:
        raise InputError("Give b or intercept, not both: f(x) = w·φ(x) − b, and intercept is −b.")
    variables = {} if variables is None else variables
    if not isinstance(variables, Mapping):
        raise InputError("variables is no dict.", "Give each one's value by its name.")
    if variables and svm.qp is not None:
        raise InputError(f"{svm!r} has no variables of its own.", "Leave them out.")

    def columns(values: Any, name: str, length: int, each: str) -> Vector:
        if svm.outputs is None:
            return _vector(values, name, length, each)
        each = f"Give a row for each {each}, and a column for each output."
        return as_shaped(values, name, (length, svm.outputs), each)

    def offsets(values: Any, name: str) -> Any:
        if svm.outputs is None or np.asarray(values, dtype=object).ndim == 0:
            number = _scalar(values, name)
            return np.full(svm.outputs, number) if svm.outputs else number
        return _vector(values, name, svm.outputs, "output")

    if intercept is not None:
        b = 0.0 - offsets(intercept, "intercept")
    if alpha is not None:
        alpha = columns(alpha, "alpha", svm.n_samples, "row, with 0 off the support")
    if w is not None:
        if svm.gram.features is None:
            raise InputError(f"{svm.kernel!r} has no explicit features, so no w.", "Give alpha.")
        w = columns(w, "w", svm.gram.features.shape[1], "feature, with b apart")
    return Claim(alpha, w, None if b is None else offsets(b, "b"), variables)


def as_shaped(values: Any, name: str, shape: tuple[int, ...], *remedies: str) -> Vector:
    array = np.asarray(dense(values), dtype=None if hasattr(values, "dtype") else object)
    if array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}, but {shape} is needed.", *remedies)
    return as_vector(array.ravel(), array.size, name).reshape(shape)


def claimed_scores(svm: SVM, claim: Claim) -> Scores:
    """w·φ(xᵢ) for the claim's w, or else for the w that its α implies. One pass over the data."""
    expansion = None if claim.alpha is None else svm.coefficients(claim.alpha)
    return score_rows(svm.gram, claim.w, expansion)


def as_candidate(svm: SVM, claim: Claim, scores: Scores) -> tuple[Candidate, Scores]:
    """The claim as a point of the QP, and its scores on the QP's scale.

    A missing b, and the ρ or ε of a ν-SVM, are those that make the primal least.
    """
    b, level = claim.b, None
    if isinstance(svm, NuMargin):
        b = _unit_margin_offset(svm, scores) if b is None else b
        level = _margin(svm, claim, scores, b)
    elif b is None:
        offsets = best_offsets(qp_of(svm), scores)
        best = svm.decode(Candidate(np.zeros(qp_of(svm).size), offsets))
        b, level = best.b, best.level
    elif isinstance(svm, NuRegression):
        misses = np.abs(svm.y - (scores.high - b))
        level = float(np.quantile(misses, 1 - svm.nu, weights=svm.weights, method="inverted_cdf"))
    alpha = np.zeros(svm.n_samples) if claim.alpha is None else claim.alpha
    point = svm.encode(Answer(alpha, b, level=level))
    scores = scores.scaled(svm.score_scale(point.offsets))
    return replace(point, w=scores.w, expansion=scores.expansion), scores


def starting_point(svm: SVM, claim: Claim) -> Candidate | None:
    """The claim's α on the QP's scale, which needs no pass over the data."""
    if claim.alpha is None:
        return None
    level = _margin_from_sum(svm, claim.alpha) if isinstance(svm, NuMargin) else None
    return svm.encode(Answer(claim.alpha.copy(), 0.0, level=level))


def _margin(svm: NuMargin, claim: Claim, scores: Scores, b: float) -> float:
    """The ρ that the answer was divided by."""
    if claim.alpha is not None:
        return _margin_from_sum(svm, claim.alpha)
    # The primal at ρ × (w, b, 1) is ½ρ²‖w‖² − ρ × gain.
    slacks = svm.slacks(scores.high - b, None)
    gain, norm = float(svm.weights @ (svm.nu - slacks)), scores.squared_norm
    return gain / norm if gain > 0 < norm else 1.0


def _margin_from_sum(svm: NuMargin, alpha: Vector) -> float:
    total = float(np.abs(alpha).sum())
    return svm.nu * float(svm.weights.sum()) / total if total else 1.0


def _unit_margin_offset(svm: NuMargin, scores: Scores) -> float:
    one_group = np.zeros(svm.n_samples, np.intp)
    hinge = replace(qp_of(svm), target=svm.signs, group=one_group, sums=np.zeros(1))
    return float(best_offsets(hinge, scores)[0])


def _vector(values: Any, name: str, length: int, each: str) -> Vector:
    array = np.asarray(dense(values), dtype=None if hasattr(values, "dtype") else object)
    if array.size != length or length not in (*array.shape, 1):
        raise InputError(
            f"{name} has shape {array.shape}, but {length} entries are needed.",
            f"Give one for each {each}.",
        )
    return as_vector(array.ravel(), length, name)


def _scalar(value: Any, name: str) -> float:
    array = np.asarray(value, dtype=object)
    number = as_number(array.item() if array.size == 1 else value, name)
    return float(as_vector([number], 1, name)[0])
