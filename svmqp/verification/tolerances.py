"""How far from the optimum a right answer may be, once it has been rounded to be handed over."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from svmqp.arrays import EPSILON, Points, Vector
from svmqp.inputs import as_number, check_choice
from svmqp.solution import Solution
from svmqp.svms import plain
from svmqp.verification.claim import Claim, qp_of

# Loose enough for any solver that is run to convergence in float64; too tight for a wrong one.
VERIFY_TOL = 1e-6
# The relative error allowed in each number that a solver gives. Rounding to float32 errs by half
# of this at most; a float64 answer also carries the arithmetic that made it.
ROUNDINGS = {"float64": 16 * EPSILON, "float32": float(np.finfo(np.float32).eps)}


class Tolerances(NamedTuple):
    """The limits on the relative primal and dual errors, and on α's relative infeasibility."""

    primal: float
    dual: float
    feasibility: float


def check_settings(tol: float, precision: str) -> None:
    as_number(tol, "tol", above=0)
    check_choice(precision, "precision", tuple(ROUNDINGS))


def objective_size(reference: Solution) -> float:
    """What errors are relative to: the optimum or, where that is 0, the loss of a unit miss."""
    if reference.objective and reference.norm:
        return abs(reference.objective)
    qp = qp_of(plain(reference.svm))
    return abs(reference.objective) or float((qp.upper - qp.lower).max()) * score_unit(reference)


def score_unit(reference: Solution) -> float:
    """The size of a difference in f that matters: the margin, or the spread of the targets."""
    svm = plain(reference.svm)
    if svm.task == "classification":
        return 1.0
    if svm.task == "regression":
        return float(qp_of(svm).target.std()) or 1.0
    return abs(reference.b) or float(svm.gram.lengths.max()) ** 2 or 1.0


def tolerances(reference: Solution, claim: Claim, tol: float, rounding: float) -> Tolerances:
    """`tol`, plus what rounding the exact optimum would cost. The claim decides only its form.

    The roundings of different numbers are taken to be independent, so they add in squares.
    """
    svm = plain(reference.svm)
    qp, optimum, size = qp_of(svm), svm.encode(reference.answer), objective_size(reference)
    beta, scale = optimum.beta, svm.score_scale(optimum.offsets)
    blur = rounding * float(np.linalg.norm(beta * svm.gram.lengths[qp.rows]))
    if claim.w is None:
        # On unscaled data not even the reference's α gives its w to within rounding.
        shift = blur + 2 * reference.certificate.stationarity * scale * reference.norm
        reach = shift * svm.gram.lengths
    else:
        shift = rounding * scale * reference.norm
        reach = rounding * scale * _term_sizes(svm.gram.features, reference.w)
    reach = reach[qp.rows] + rounding * np.abs(optimum.offsets).max()

    values = (reference.scores + reference.b)[qp.rows] * scale
    residuals = qp.target + optimum.offsets[qp.group] - values
    if qp.is_hard:
        primal = 4 * size * float(reach.max(where=beta != 0, initial=0.0))
    else:
        # To first order the losses' slopes cancel the norm's; what is left is their kinks.
        rise, fall = qp.best_response(residuals + reach), qp.best_response(residuals - reach)
        primal = float(reach @ np.maximum(np.maximum(rise - beta, beta - fall), 0.0))
    dual = rounding * float(np.abs(beta) @ np.abs(residuals)) + blur**2
    return Tolerances(tol + (primal + shift**2) / size, tol + dual / size, tol + rounding)


def _term_sizes(features: Points, w: Vector) -> Vector:
    """For each row, the root sum of squares of the terms of w·x."""
    if sparse.issparse(features):
        squares = sparse.csr_array(
            (features.data**2, features.indices, features.indptr), features.shape
        )
        sizes: Vector = squares @ w**2
    else:
        sizes = np.einsum("ij,ij,j->i", features, features, w**2)
    return np.sqrt(sizes)
