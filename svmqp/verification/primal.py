"""The optimum of a problem that states no dual QP, and how far an answer is from it.

Such an answer is judged in the primal: by its objective, its constraints, and its w and b.
"""

import math
from abc import ABC, abstractmethod
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from svmqp.arrays import EPSILON, Indices, Matrix, Vector
from svmqp.certificate.conjugates import conjugate_certify
from svmqp.engine import Clock
from svmqp.errors import InputError
from svmqp.qp import Candidate
from svmqp.recovery.primal import as_primal_solution, primal_solution
from svmqp.results import Solution
from svmqp.svms import SoftMargin
from svmqp.verification.claim import Claim, claimed_scores
from svmqp.verification.optimum import NEGLIGIBLE, NO_B, nan_as_inf, score_unit, variation_error
from svmqp.verification.tolerances import Tolerances

SOLVER = "another solver"


class Measured(NamedTuple):
    """A claim, with the best values of all that it left out."""

    answer: Solution
    #: Each constraint's relative violation, by name.
    violations: dict[str, float]
    #: Whether those values are certainly the best.
    is_best: bool = True


class PrimalOptimum(ABC):
    def __init__(self, reference: Solution, has_unique_w: bool, has_b: bool) -> None:
        self.has_b = has_b
        self.reference, self.has_unique_w, self.svm = reference, has_unique_w, reference.svm.base
        self.rows, self.unit = np.flatnonzero(self.svm.weights), score_unit(reference)
        longest, offset = self.svm.gram.lengths[self.rows].max() or 1.0, np.abs(reference.b).max()
        terms = np.linalg.norm(reference.alpha.T * self.svm.gram.lengths)
        spread = float(np.ptp(self._values(reference), axis=0).max())
        # As for a stated dual, against the margin, or against f itself where that is smaller.
        self.norm_unit, self.spread_unit = reference.norm, min(self.unit, spread)
        if spread <= NEGLIGIBLE * (terms * longest + offset):
            self.norm_unit, self.spread_unit = max(reference.norm, self.unit / longest), self.unit
        error = reference.certificate.complementarity + EPSILON * offset
        self.uncertainty = float(error / self.spread_unit) * has_unique_w

    @abstractmethod
    def measured(self, claim: Claim) -> Measured: ...

    def nearest_b(self, b: Vector) -> Vector:
        """The optimal b that is nearest to this one."""
        return np.ravel(self.reference.b)

    def errors(self, claim: Claim, measured: Measured, limit: float = 0.0) -> Tolerances:
        """Another optimal b is looked for only if the reference's is further off than `limit`."""
        answer, reference = measured.answer, self.reference
        # An objective below the optimum is owed to a broken constraint, however slightly broken.
        bounds = reference.certificate
        size = abs(reference.objective) if bounds.primal * bounds.dual > 0 else self.unit
        primal = abs(answer.objective - reference.objective) / size
        weights = offset = 0.0
        if self.has_unique_w:
            given, exact = self._values(answer), self._values(reference)
            weights = variation_error(given, exact, self.spread_unit)
            if claim.w is not None:
                weights = max(weights, np.linalg.norm(claim.w - reference.w) / self.norm_unit)
            if claim.b is not None:
                offset = self.offset_error(claim.b, answer, limit)
        if claim.b is not None:  # They differ where the model has no intercept.
            offset = max(offset, np.abs(claim.b - answer.b).max() / self.unit)
        errors = [primal, 0.0, answer.certificate.primal_violation, weights, offset]
        return Tolerances(*map(nan_as_inf, errors))

    def allowances(self, claim: Claim, rounding: float) -> Tolerances:
        """Twice the errors of the optimum itself, with each number moved by `rounding` at random.

        The claim decides only its form.
        """
        reference, errors = self.reference, []
        for seed, sign in ((0, 1), (0, -1), (1, 1), (1, -1)):
            rounded = partial(_moved, np.random.default_rng(seed), sign * rounding)
            own = Claim(
                rounded(reference.alpha) if claim.w is None else None,
                None if claim.w is None else rounded(reference.w),
                None if claim.b is None else rounded(reference.b),
                {name: rounded(reference.variables[name]) for name in claim.variables},
            )
            errors.append(self.errors(own, self.measured(own), math.inf))
        return Tolerances(*(2 * np.max(errors, axis=0)).tolist())

    def unchecked(self, claim: Claim) -> list[str]:
        lines = {
            "α: only the model that it gives was judged, not the dual.": claim.w is None,
            "α: the model was judged by w alone.": claim.w is not None and claim.alpha is not None,
            NO_B: self.has_b and claim.b is None,
            "w and b: they need not be unique, so no distance counts.": not self.has_unique_w,
        }
        return [line for line, applies in lines.items() if applies]

    def distances(self, answer: Solution) -> Vector:
        """For each row, how far f is from the optimum's, but for a shift common to the classes."""
        differences = (answer.scores - self.reference.scores).reshape(self.svm.n_samples, -1)
        if self.svm.classes is not None and self.svm.outputs:
            differences = differences - differences.mean(axis=1, keepdims=True)
        return np.asarray(np.abs(differences).max(axis=1))

    def differing_rows(self, answer: Solution, tol: float) -> Indices:
        """A row on the optimum's boundary may go either way."""
        given, exact = answer.scores, self.reference.scores
        if self.svm.classes is not None and self.svm.outputs:
            chosen = exact[np.arange(len(exact)), given.argmax(axis=1)]
            return np.flatnonzero(exact.max(axis=1) - chosen > self.reference.score_error)
        is_sign = self.svm.task in ("classification", "novelty") and not self.svm.is_ordinal
        if not is_sign or self.svm.outputs or self.reference.svm.predict:
            return np.flatnonzero(self.distances(answer) > math.sqrt(tol) * self.unit)
        is_decided = np.abs(exact) > self.reference.score_error
        return np.flatnonzero(is_decided & ((given >= 0) != (exact >= 0)))

    def offset_error(self, b: Any, answer: Solution, limit: float) -> float:
        """Of b, less the constant that the answer's error in w adds to f."""
        b = b - np.median(self._values(answer) - self._values(self.reference), axis=0)
        if (error := np.abs(b - self.reference.b).max() / self.unit) > limit:
            error = min(error, np.abs(b - self.nearest_b(b)).max() / self.unit)
        return float(error)

    def _values(self, solution: Solution) -> Matrix:
        """w·φ(x), with a row for each row that has a weight and a column for each output."""
        at_zero, at_one = self.svm.f_from(0.0), self.svm.f_from(1.0)
        values = (solution.scores - at_zero) / (at_one - at_zero) + solution.b
        return np.reshape(values[self.rows], (len(self.rows), -1))


class ConjugateOptimum(PrimalOptimum):
    """Of a soft margin with a smooth loss, or with ‖w‖₁."""

    def __init__(self, svm: SoftMargin, tol: float, clock: Clock) -> None:
        reference = primal_solution(svm, None, tol, clock)
        super().__init__(reference, svm.penalty == "l2", svm.intercept_scale > 0)
        self._svm, self._tol = svm, tol

    def measured(self, claim: Claim) -> Measured:
        svm, reference = self._svm, self.reference
        if claim.variables:
            raise no_such_variable(next(iter(claim.variables)), [])
        if claim.w is None and not self.has_unique_w:
            raise needs_w()
        scores = claimed_scores(svm, claim)
        beta, b = svm.coefficients(reference.alpha), np.array([self._b(claim, scores.high)])
        result = conjugate_certify(svm, Candidate(beta, b, scores.w, scores.expansion), self._tol)
        return Measured(as_primal_solution(svm, result, SOLVER), {})

    def _b(self, claim: Claim, values: Vector) -> float:
        svm, scale = self._svm, self._svm.intercept_scale
        if not scale or claim.b is not None:
            return float(claim.b) if scale else 0.0
        start, loss, power = self.reference.b, svm.loss, 2 if self.has_unique_w else 1

        def cost(step: float) -> float:
            b = start + step
            return float(
                svm.costs @ loss(1 - svm.signs * (values - b)) + abs(b / scale) ** power / power
            )

        return float(start + minimize_scalar(cost, options={"xtol": 1e-12}).x)


def _moved(random: np.random.Generator, share: float, exact: Any) -> Any:
    """Numbers of one size round the same way, as every α at its bound does."""
    sizes, places = np.unique(np.abs(exact), return_inverse=True)
    return exact * (1 + share * random.choice([-1.0, 1.0], len(sizes))[places])


def needs_w() -> InputError:
    return InputError("A term acts on w's entries, so α alone does not give w.", "Give w.")


def no_such_variable(name: str, known: list[str]) -> InputError:
    remedy = f"Name some of {', '.join(map(repr, known))}." if known else "Leave it out."
    return InputError(f"This problem has no variable {name!r} to give.", remedy)
