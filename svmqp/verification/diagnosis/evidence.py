"""How well an answer fits a problem, by one measure that compares across problems."""

import math

import numpy as np

from svmqp.arrays import Vector
from svmqp.certificate import DEFAULT_TOL, Scores
from svmqp.engine import Clock
from svmqp.errors import SvmqpError
from svmqp.qp import leftovers
from svmqp.recovery.exact import reference_solution
from svmqp.results import Solution, offset_distance
from svmqp.svms import SVM
from svmqp.verification.claim import Claim, as_candidate, claimed_scores, qp_of
from svmqp.verification.optimum import nan_as_inf, score_unit

# An answer fits a problem if it is as close to it as a solver with a careless tolerance gets.
LOOSEST_FIT = 2e-2
# An explanation must leave this many times less misfit than there is without it.
CONTRAST = 20
# Solvers put α on its bounds far more exactly than they put f on the margin, by this much or more.
BOUND_WEIGHT = 10


class Evidence:
    """Remembers its passes over the data and its solves. Solves stop when the clock runs out."""

    def __init__(
        self, svm: SVM, claim: Claim, scores: Scores, reference: Solution, clock: Clock
    ) -> None:
        self.reference, self.unit, self.clock = reference, score_unit(reference), clock
        # Each entry holds on to the objects whose identities are its key.
        self._scores = {_key(svm, claim): (scores, svm, claim)}
        self._optima: dict[SVM, Solution | None] = {svm: reference}

    def scores(self, svm: SVM, claim: Claim) -> Scores:
        if (key := _key(svm, claim)) not in self._scores:
            self._scores[key] = claimed_scores(svm, claim), svm, claim
        return self._scores[key][0]

    def optimum(self, svm: SVM) -> Solution | None:
        """The certified optimum, if there is one to be had."""
        if svm not in self._optima and not self.clock.expired:
            try:
                solution = reference_solution(svm, None, DEFAULT_TOL, self.clock)
                self._optima[svm] = solution if solution.status == "optimal" else None
            except SvmqpError:
                self._optima[svm] = None
        return self._optima.get(svm)

    def misfit(self, svm: SVM, claim: Claim) -> float:
        """0 if the claim solves `svm`; otherwise about the error in f, over the margin."""
        scores = self.scores(svm, claim)
        if claim.alpha is None:
            misfit = self._distance(svm, claim, scores)
        else:
            misfit = max(self.kkt_misfit(svm, claim, scores), mismatch(svm, claim))
        return nan_as_inf(misfit)

    def kkt_misfit(self, svm: SVM, claim: Claim, scores: Scores) -> float:
        """How far a projected gradient step would move α, which need not be exactly at a bound."""
        qp = qp_of(svm)
        point, scores = as_candidate(svm, claim, scores)
        beta, unit = point.beta, self.unit * svm.score_scale(point.offsets)
        gradient = scores.residuals(qp, point.offsets) - qp.ridge * beta
        size = float(np.abs(beta).max()) or 1.0
        room = BOUND_WEIGHT * (np.array([qp.lower, qp.upper]) - beta) / size
        steps = np.clip(gradient / unit, *room)
        excess = leftovers(qp, beta)
        if qp.fixes_sums:
            balance = np.abs(excess).max() / size
        else:
            # b = −s²Σβ. Where s is large, a rounding in the sum is a large error in b.
            square = qp.intercept_scaling**2
            balance = abs(point.offsets[0] + square * excess[0]) / max(unit, square * size)
        return float(np.append(np.abs(steps), balance).max())

    def _distance(self, svm: SVM, claim: Claim, scores: Scores) -> float:
        """With no α there are no KKT conditions to test, but w is unique."""
        if (optimum := self.optimum(svm)) is None:
            return math.inf
        differences: Vector = scores.high - (optimum.scores + optimum.b)
        # Where C is small, f varies by much less than the margin, and that is what w must match.
        unit = min(self.unit, float(np.ptp(scores.high))) or self.unit
        miss = 0.0 if claim.b is None else offset_distance(claim.b - differences.mean(), optimum)
        # A typical row, not the worst: a loose solver is far off on the rows with rare features.
        return float(differences.std() + miss) / unit


def _key(svm: SVM, claim: Claim) -> tuple[int, ...]:
    return id(svm.X), id(svm.kernel), id(claim.alpha), id(claim.w)


def mismatch(svm: SVM, claim: Claim) -> float:
    """How far w is from the one that α implies, relative to the longer of the two."""
    if claim.alpha is None or claim.w is None:
        return 0.0
    assert svm.gram.feature_tiles is not None
    implied = svm.coefficients(claim.alpha) @ svm.gram.feature_tiles.features
    size = max(np.linalg.norm(claim.w), np.linalg.norm(implied))
    return float(np.linalg.norm(claim.w - implied) / (size or 1.0))
