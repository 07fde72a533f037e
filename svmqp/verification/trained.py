"""What is read off a trained model: its own problem, and its answer to each machine of that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmqp.arrays import Indices, Labels, Matrix, Vector
from svmqp.errors import InputError
from svmqp.kernels import RBF, Kernel, Linear, Polynomial, Precomputed, Sigmoid
from svmqp.multiclass import ManyClasses, Problem, data_of
from svmqp.svms import SVM, Classifier
from svmqp.verification.claim import Claim
from svmqp.verification.machines import ClaimMaker, class_positions, negated, scattered


@dataclass(frozen=True)
class Trained:
    problem: Problem
    claim_for: ClaimMaker
    #: Whether the model states its whole problem; a model file does not.
    is_complete: bool = True
    #: Whether the solver is known to have ended better than the zeros that it started from.
    has_improved: bool = False
    #: What had to be assumed, for the verdict's `unchecked`.
    assumptions: tuple[str, ...] = ()
    #: Why a failure would prove nothing, if it would not.
    doubt: str | None = None


def foreign(reason: str) -> InputError:
    return InputError(
        f"The model does not belong to this data: {reason}. Give the X, y and sample_weight that "
        "it was trained on, scaled as they were then."
    )


def libsvm_kernel(name: str, degree: Any, gamma: Any, coef0: Any) -> Kernel:
    """The kernel, by LIBSVM's name for it or scikit-learn's."""
    match name:
        case "linear":
            return Linear()
        case "poly" | "polynomial":
            return Polynomial(degree, gamma, coef0)
        case "rbf":
            return RBF(gamma)
        case "sigmoid":
            return Sigmoid(gamma, coef0)
        case "precomputed":
            return Precomputed()
    raise InputError(f"The kernel {name!r} is not one of LIBSVM's. Use verify(svm, alpha=...).")


def label_places(labels: Sequence[Any], y: Labels) -> Indices:
    """For each row, its class's place among the model's labels."""
    classes, inverse = np.unique(y, return_inverse=True)
    try:
        class_positions(labels, classes)
        places = class_positions(classes.tolist(), np.asarray(labels))
    except InputError:
        ours, theirs = (np.array2string(np.asarray(x), threshold=10) for x in (classes, labels))
        raise foreign(f"its classes are {theirs}, but y's are {ours}") from None
    return places[inverse]


def single_claim(coefs: Vector, support: Indices, rho: float) -> ClaimMaker:
    """Regression and one-class models store α itself, and ρ is b."""
    return lambda machine, svm, rows: Claim(scattered(coefs, support, rows), None, rho)


def pairwise_claims(coefs: Matrix, support: Indices, rho: Vector, places: Indices) -> ClaimMaker:
    """LIBSVM's layout. For the classes in places i < j, i is the positive one; its αy are in row
    j − 1 of `coefs`, and those of j are in row i. `rho` lists the pairs in order.
    """
    count, owners = len(coefs) + 1, places[support]

    def claim_for(machine: int, svm: SVM, rows: Indices) -> Claim:
        assert isinstance(svm, Classifier)
        positive, negative = (places[rows[svm.y == label][0]] for label in svm.classes[::-1])
        i, j = sorted((positive, negative))
        values = np.where(owners == i, coefs[j - 1], np.where(owners == j, -coefs[i], 0.0))
        if values.min(initial=0.0) < 0:
            raise foreign(f"it has row {support[values.argmin()]} in another class than y does")
        pair = i * count - i * (i + 1) // 2 + j - i - 1
        claim = Claim(scattered(values, support, rows), None, float(rho[pair]))
        return claim if positive == i else negated(claim)

    return claim_for


def linear_claims(
    problem: Problem, weights: Matrix, offsets: Vector, places: Indices
) -> ClaimMaker:
    """LIBLINEAR's layout: a w for each class against the rest; for two, the first class's alone."""

    def claim_for(machine: int, svm: SVM, rows: Indices) -> Claim:
        assert isinstance(svm, Classifier)
        place = int(places[rows[svm.signs > 0][0]])
        if len(weights) > 1:
            return Claim(None, weights[place].copy(), float(offsets[place]))
        claim = Claim(None, weights[0].copy(), float(offsets[0]))
        return negated(claim) if place else claim

    data = data_of(problem)
    if len(weights) > 1 and not (
        isinstance(data, ManyClasses) and len(data.classes) == len(weights)
    ):
        raise InputError("Some of the model's classes have no weight. Refit it without their rows.")
    return claim_for
