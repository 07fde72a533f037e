"""Why an answer is not optimal: the simplest explanation that the numbers support.

Explanations are tried from the simplest up, and one displaces another only by fitting many times
better. A solver that merely stopped early fits none of them much better than its own problem.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import numpy as np

from svmqp.certificate import Scores
from svmqp.engine import Clock
from svmqp.phrases import Message, Phrase
from svmqp.results import Solution
from svmqp.svms import SVM
from svmqp.verification.claim import Claim
from svmqp.verification.diagnosis.convergence import (
    KNOWN_GAP,
    LOOSE,
    USUAL_TOL,
    Gradient,
    early_stop,
    float32_shifts,
    loosely_solved,
    unexplained,
)
from svmqp.verification.diagnosis.evidence import CONTRAST, LOOSEST_FIT, Evidence, mismatch
from svmqp.verification.diagnosis.hyperparameters import other_settings
from svmqp.verification.diagnosis.hypotheses import (
    Hypothesis,
    formulations,
    reinterpretations,
    scalings,
    unsigned,
    weightings,
)
from svmqp.verification.diagnosis.kernels import other_gammas, other_kernels
from svmqp.verification.diagnosis.symptoms import (
    float32_fault,
    infeasibilities,
    offset_fault,
    rounding_fault,
)
from svmqp.verification.tolerances import Criteria
from svmqp.verification.verdict import Finding, Verdict

# A misfit this small is rounding, and nothing is left to explain.
EXACT_FIT = 1e-9
# An explanation that leaves this little is not worth bettering.
GOOD_FIT = 1e-6
# Without α, each explanation costs a solve. Together they may take this many seconds, or this
# many times what the reference took, whichever is more.
SEARCH_SECONDS = 20
SEARCH_SOLVES = 30
# A float32 kernel cache may take an answer that passes this many times past `kkt_tol`.
CACHE_ALLOWANCE = 10
# With no α to show that w is stationary, its relative error may be this many times the violation.
WEIGHT_ALLOWANCE = 10


class _Search:
    def __init__(self, given: Hypothesis, evidence: Evidence) -> None:
        self.evidence, self.best = evidence, given
        self.misfit = evidence.misfit(given.svm, given.claim)

    @property
    def is_open(self) -> bool:
        return self.misfit > (GOOD_FIT if self.best.findings else EXACT_FIT)

    def consider(self, hypotheses: Iterable[Hypothesis]) -> None:
        """Keep the best of some equally simple explanations, if it is a clear gain."""
        if not self.is_open:
            return
        bar = min(self.misfit / CONTRAST, LOOSEST_FIT)
        for hypothesis in hypotheses:
            if (misfit := self.evidence.misfit(hypothesis.svm, hypothesis.claim)) <= bar:
                self.best, self.misfit, bar = hypothesis, misfit, misfit / 2
                if not self.is_open:
                    return


def search_clock(reference: Solution, clock: Clock) -> Clock:
    return Clock(min(max(SEARCH_SECONDS, SEARCH_SOLVES * reference.seconds), clock.remaining))


def diagnosed(
    verdict: Verdict,
    claim: Claim,
    scores: Scores,
    criteria: Criteria,
    clock: Clock,
    problem_is_known: bool,
) -> Verdict:
    """The verdict with at least one finding; or passed, if the answer is within `kkt_tol`."""
    reference, slack = verdict.reference, verdict.tolerances.feasibility
    assert reference is not None
    svm = reference.svm.base
    evidence = Evidence(svm, claim, scores, reference, search_clock(reference, clock))
    given = unsigned(svm, claim) or Hypothesis(svm, claim)
    exact = Gradient(given, evidence, slack)

    def failed(*findings: Finding) -> Verdict:
        return replace(verdict, findings=(*given.findings, *findings))

    @cache
    def gradients() -> list[Gradient]:
        """With the kernel as it is and, at the cost of a pass, as LIBSVM caches it."""
        if claim.alpha is None:
            return [exact]
        return [exact, Gradient(given, evidence, slack, float32_shifts(given))]

    symptoms = infeasibilities(given, slack)
    if rounded := rounding_fault(given, evidence, bool(symptoms)):
        return failed(rounded)
    if causes := _causes(svm, claim, evidence, problem_is_known):
        return replace(verdict, findings=causes)
    if symptoms:
        return failed(*symptoms)
    violation, tol = exact.violation, criteria.kkt_tol
    if claim.alpha is None:
        violation = max(violation, (verdict.weight_error or 0.0) / WEIGHT_ALLOWANCE)
    if tol and not given.findings:
        may_be_cached = claim.alpha is not None and violation <= CACHE_ALLOWANCE * tol
        if violation <= tol or (may_be_cached and gradients()[-1].violation <= tol):
            return verdict.passed_loosely(tol)
    misfit = evidence.misfit(svm, given.claim)
    if fault := float32_fault(given, evidence, misfit) or offset_fault(given, evidence, misfit):
        return failed(fault)
    if (apart := mismatch(svm, given.claim)) > LOOSEST_FIT:
        message = f"w differs from Σαyφ(x) by {apart:.1e} of its length. Recompute it from α."
        return failed(Finding("w_mismatch", message))
    is_near = misfit <= LOOSE and (claim.alpha is None or exact.spacing(3) * CONTRAST > 1)
    is_near |= problem_is_known and claim.alpha is None and verdict.suboptimality <= KNOWN_GAP
    if is_near or violation <= USUAL_TOL:
        return failed(_with_precision(loosely_solved(violation), claim))
    stop = None if claim.alpha is None else early_stop(gradients(), problem_is_known)
    return failed(_with_precision(stop or unexplained(verdict, problem_is_known), claim))


def _causes(
    svm: SVM, claim: Claim, evidence: Evidence, problem_is_known: bool
) -> tuple[Finding, ...]:
    given = Hypothesis(svm, claim)
    search = _Search(given, evidence)
    # Another kernel or scaling is no small change, and each costs a pass over the data.
    is_far = min(search.misfit, evidence.misfit(svm, replace(claim, b=None))) > LOOSE
    claims = list(reinterpretations(svm, claim))
    problems = weightings(given) if problem_is_known else [*weightings(given), *formulations(given)]
    scaled = list(scalings(given)) if is_far else []
    fixed = [
        Hypothesis(other.svm, each.claim, (*each.findings, *other.findings))
        for other in (given, *problems, *scaled)
        for each in claims
    ]
    for count in sorted({len(hypothesis.findings) for hypothesis in fixed} - {0}):
        search.consider(hypothesis for hypothesis in fixed if len(hypothesis.findings) == count)
    # With w alone, a fitted number can absorb the little that a usual tolerance leaves.
    if problem_is_known or (claim.alpha is None and search.misfit <= USUAL_TOL):
        return search.best.findings
    # A fitted number can absorb a lot, so these come last; and without α each takes many solves.
    simplest_first = sorted(fixed, key=lambda each: len(each.findings))
    for start in [search.best] if claim.alpha is None else simplest_first:
        if len(start.findings) <= 2:
            search.consider(other_settings(start, evidence))
    start = unsigned(svm, claim) or given
    if infeasibilities(start, LOOSE**2):
        return search.best.findings  # No kernel changes α's constraints.
    search.consider(other_gammas(start, evidence))
    if is_far and search.misfit > LOOSE:
        search.consider(other_kernels(start, evidence))
    for other in scaled if search.misfit > LOOSE else ():
        search.consider(other_gammas(start.changed(other.svm, *other.findings), evidence))
    return search.best.findings


def _with_precision(finding: Finding, claim: Claim) -> Finding:
    numbers = np.concatenate([part for part in (claim.alpha, claim.w) if part is not None])
    # Short numbers such as 0.5 are float32 by chance; one that float16 cannot hold is not.
    is_half, is_single = ((numbers.astype(kind) == numbers).all() for kind in ("f2", "f4"))
    if is_half or not is_single:
        return finding
    remedy = Phrase('The numbers are all float32: {precision="float32"} allows for it.')
    return replace(finding, message=Message(finding.message, remedy))
