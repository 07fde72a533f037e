"""An answer's worst KKT violation, and the evidence that its solver merely stopped too soon."""

from dataclasses import replace

import numpy as np

from svmqp.arrays import Vector
from svmqp.kernels.tiles import tiles_of
from svmqp.phrases import Message, Phrase
from svmqp.qp import leftovers
from svmqp.svms import NuRegression
from svmqp.verification.claim import as_candidate, qp_of
from svmqp.verification.diagnosis.evidence import CONTRAST, Evidence, mismatch
from svmqp.verification.diagnosis.hypotheses import Hypothesis
from svmqp.verification.optimum import nan_as_inf, snapped_to_box
from svmqp.verification.verdict import Finding, Verdict

# LIBSVM stops at this KKT violation by default, whatever the size of f.
USUAL_TOL = 1e-3
# An error within this share of the margin is what a loose stopping tolerance leaves.
LOOSE = 1e-2
# A model that records its problem was fitted on these rows, if its objective is this close.
KNOWN_GAP = 1e-3
# A tie counts as evidence if chance would give one as close less often than about this.
CHANCE = 1e-2


class Gradient:
    """The dual's gradient at an answer. Without α, the optimum's stands in for it."""

    def __init__(
        self, given: Hypothesis, evidence: Evidence, slack: float, shifts: Vector | float = 0.0
    ) -> None:
        """α is at a bound if within a share `slack` of it. `shifts` are added to f."""
        svm, claim = given.svm, given.claim
        scores = evidence.scores(svm, claim)
        point, scores = as_candidate(svm, claim, replace(scores, high=scores.high + shifts))
        self.qp = qp = qp_of(svm)
        self.optimum = svm.encode(evidence.reference.answer).beta
        beta = self.optimum if claim.alpha is None else point.beta
        self.beta = snapped_to_box(qp, beta, slack * np.abs(beta).max())
        self.values = scores.residuals(qp, point.offsets) - qp.ridge * beta
        self._rising = np.where(self.beta < qp.upper, self.values, -np.inf)
        self._falling = np.where(self.beta > qp.lower, -self.values, -np.inf)
        # For each offset, the worst violation that lowering it lessens, and that raising it does.
        ends = np.array([[self._rising[g].max(), self._falling[g].max()] for g in qp.members])
        worst = ends.max()
        if qp.fixes_sums and claim.b is None:
            worst = ends.mean(axis=1).max()
        elif isinstance(svm, NuRegression):
            # The answer does not give ε, which moves the two offsets apart.
            worst = np.maximum(ends[0], ends[1, ::-1]).mean()
        elif not qp.fixes_sums and (claim.alpha is not None or not qp.intercept_scaling):
            balance = point.offsets[0] + qp.intercept_scaling**2 * leftovers(qp, beta)[0]
            worst = max(worst, abs(balance))
        # LIBSVM applies its tolerance to a ν-SVM before it divides by ρ.
        worst = np.max([worst / max(svm.score_scale(point.offsets), 1.0), mismatch(svm, claim)])
        #: The worst KKT violation. LIBSVM's is the sum of the two ends, which is at least this.
        self.violation = nan_as_inf(worst)

    def spacing(self, count: int) -> float:
        """The least range of the gradient over `count` free rows, scaled to be 1 by chance."""
        qp = self.qp
        free = np.flatnonzero(qp.free(self.beta))
        free = free[np.unique(qp.gram.first_copy[qp.rows[free]], return_index=True)[1]]
        values = np.sort(self.values[free])
        nearest = (values[count - 1 :] - values[: 1 - count]).min(initial=np.inf)
        chance = self.violation * max(len(free), 1) ** (-count / (count - 1))
        return float(nearest / chance)

    def has_rows_to_visit(self) -> bool:
        """Whether α has climbed from 0 on few rows, and the worst violations are at the others."""
        violations, visited = np.maximum(self._rising, self._falling), self.beta != 0
        is_few = 0 < visited.sum() < np.count_nonzero(self.optimum)
        return bool(is_few and 2 * violations[visited].max() <= violations[~visited].max())


def float32_shifts(given: Hypothesis) -> Vector:
    """What rounding each kernel value to float32, as LIBSVM's cache does, adds to f."""
    gram, coefs = given.svm.gram, given.svm.coefficients(np.asarray(given.claim.alpha))
    every, support, shifts = np.arange(gram.size), np.flatnonzero(coefs), np.zeros(gram.size)
    for part in tiles_of(gram.size) if len(support) else ():
        block = gram.tiles.block(every[part], support)
        shifts[part] = (block.astype(np.float32) - block) @ coefs[support]
    return shifts


def loosely_solved(violation: float) -> Finding:
    cause = (
        f"The answer solves the right problem, to a loose tolerance: its worst KKT violation is "
        f"{violation:.1e}."
    )
    enough = 10.0 ** np.ceil(np.log10(max(violation, 1e-12)))
    accept = Phrase(f"Or accept it with {{kkt_tol={enough:g}}}.")
    return Finding(
        "not_converged", Message(cause, "Tighten the solver's tolerance.", accept), violation
    )


def early_stop(gradients: list[Gradient], problem_is_known: bool) -> Finding | None:
    """Signs that a solver of this very problem was under way, from f in float64 and in float32."""
    exact = gradients[0]
    if exact.spacing(3) * CONTRAST <= 1:
        return None  # Rows that agree so well were converged, though not on this problem.
    if min(gradient.spacing(2) for gradient in gradients) <= CHANCE:
        sign = "Two free rows agree exactly on b under this kernel, as a step of SMO leaves them"
    elif exact.has_rows_to_visit():
        sign = "α has left 0 on too few rows, and the worst violations are at the others"
    elif problem_is_known:
        sign = "The model records this very problem, and its α is feasible for it"
    else:
        return None
    cause = f"The solver stopped early, at a KKT violation of {exact.violation:.1e}. {sign}."
    remedy = "Tighten its tolerance, or allow it more iterations."
    return Finding("not_converged", Message(cause, remedy), exact.violation)


def unexplained(verdict: Verdict, problem_is_known: bool) -> Finding:
    row = int(verdict.kkt_violations.argmax())
    cause = (
        f"No known slip explains the answer, and nothing shows that the solver merely stopped "
        f"early. Its objective is off by {verdict.suboptimality:.1e}, and row {row} breaks the KKT "
        f"conditions by {verdict.kkt_violations[row]:.1e}."
    )
    if verdict.suboptimality <= verdict.tolerances.primal:
        cause += " The objective is too flat to show it, but w or b is not the optimum's."
    same = "rows and weights" if problem_is_known else "rows, labels, weights, kernel and terms"
    remedy = f"Check that the solver had these {same}, and whether running it longer helps."
    return Finding("unexplained", Message(cause, remedy))
