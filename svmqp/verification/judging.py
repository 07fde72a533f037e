"""Find the exact optimum, measure a claim against it, and decide the outcome."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from svmqp.certificate import DEFAULT_TOL, Assessment, certify
from svmqp.engine import Clock
from svmqp.numerics.threads import serial_blas
from svmqp.phrases import Message, Phrase, Setting
from svmqp.recovery.exact import as_solution, reference_solution
from svmqp.recovery.primal import stated_form
from svmqp.results import Solution, offset_distance
from svmqp.svms import SVM, JointClassifier, Machine, Noun, SoftMargin
from svmqp.verification.claim import Claim, as_candidate, claimed_scores, starting_point
from svmqp.verification.diagnosis.primal import diagnosed_in_primal
from svmqp.verification.diagnosis.search import diagnosed, search_clock
from svmqp.verification.multinomial import Multinomial, MultinomialOptimum
from svmqp.verification.optimum import NO_B, Optimum, kkt_violations, nan_as_inf, snapped_to_box
from svmqp.verification.primal import SOLVER, ConjugateOptimum, Measured, PrimalOptimum
from svmqp.verification.readers.reading import Reading
from svmqp.verification.tolerances import WIDEST_LIMIT, Criteria, Tolerances
from svmqp.verification.verdict import Outcome, Part, Verdict, combined

# The reference's own error is at most this share of the limit that it is used to apply.
REFERENCE_SHARE = 0.1
_STANDARDIZE = Phrase("Try {standardize=True}.")


def judge_machines(reading: Reading, criteria: Criteria) -> Verdict:
    """One verdict on all of a problem's machines, however many it has."""

    def judged(machine: Machine) -> Part:
        svm, rows = machine.svm, machine.rows
        claim = reading.claim_for(machine.number, svm, rows)
        judge = _judge_in_primal if svm.qp is None else _judge_in_dual
        verdict = judge(svm, claim, criteria, reading.problem_is_known)
        if verdict.codes == ("unexplained",) and reading.explanation:
            verdict = replace(verdict, findings=(reading.explanation(verdict),))
        if reading.slips:
            findings = (*reading.slips, *verdict.findings)
            verdict = replace(verdict, outcome="not_optimal", findings=findings, kkt_tol=None)
        return Part(machine.name, rows, verdict)

    parts = reading.problem.each_machine(judged, n_jobs=1)
    return combined(parts, reading.problem.n_samples) if parts[0].name else parts[0].verdict


def _judge_in_dual(noun: Noun, claim: Claim, criteria: Criteria, problem_is_known: bool) -> Verdict:
    svm, clock = noun.base, Clock(criteria.time_limit)
    optimum = _optimum(svm, claim, criteria, clock)
    # A wild answer may overflow, which only makes its errors infinite.
    with serial_blas(), np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        scores = claimed_scores(svm, claim)
        point, scaled = as_candidate(svm, claim, scores)
        if claim.alpha is None:
            # Any optimal α meets the KKT conditions with any optimal (w, b).
            point = replace(point, beta=optimum.point.beta)
        result = certify(optimum.qp, point, criteria.tol, scaled)
        verdict = _verdict(claim, result, optimum, criteria)
        may_pass = criteria.kkt_tol and optimum.reference.status == "optimal"
        if verdict.optimal or (verdict.inconclusive and not may_pass):
            return verdict
        found = diagnosed(verdict, claim, scores, criteria, clock, problem_is_known)
    return verdict if found.inconclusive else found


def _judge_in_primal(
    noun: Noun, claim: Claim, criteria: Criteria, problem_is_known: bool
) -> Verdict:
    svm, clock = noun.base, Clock(criteria.time_limit)
    if claim.b is not None and isinstance(svm, JointClassifier) and svm.intercept_mode == "free":
        # A constant in every class's b changes nothing, and the noun takes it to be 0.
        claim = replace(claim, b=claim.b - claim.b.mean())
    optimum = _primal_optimum(noun, _reference_tol(criteria), clock)
    with np.errstate(over="ignore", invalid="ignore"):
        measured = optimum.measured(claim)
        verdict = _primal_verdict(claim, measured, optimum, criteria)
        if verdict.outcome != "not_optimal":
            return verdict
        clock = search_clock(optimum.reference, clock)

        def solved(other: Noun) -> Solution:
            return _primal_optimum(other, DEFAULT_TOL, clock).reference

        return diagnosed_in_primal(
            verdict, claim, measured, optimum, criteria, solved, problem_is_known
        )


def _primal_optimum(noun: Noun, tol: float, clock: Clock) -> PrimalOptimum:
    if isinstance(noun, SoftMargin) and stated_form(noun):
        return ConjugateOptimum(noun, tol, clock)
    if isinstance(noun, Multinomial):
        return MultinomialOptimum(noun, tol, clock)
    # Importing CVXPY is slow.
    from svmqp.verification.derived import DerivedOptimum

    return DerivedOptimum(noun, tol, clock)


def _reference_tol(criteria: Criteria) -> float:
    return min(DEFAULT_TOL, REFERENCE_SHARE * criteria.tol)


def _optimum(svm: SVM, claim: Claim, criteria: Criteria, clock: Clock) -> Optimum:
    """Started from the claim's α, and solved again from nothing if that start led nowhere."""
    start, tol = starting_point(svm, claim), _reference_tol(criteria)
    optimum = Optimum(reference_solution(svm, start, tol, clock))
    is_good = optimum.reference.status == "optimal" and _determines_w(optimum, criteria)
    if start is None or is_good or clock.expired:
        return optimum
    return Optimum(reference_solution(svm, None, tol, clock))


def _determines_w(optimum: Optimum | PrimalOptimum, criteria: Criteria) -> bool:
    return optimum.uncertainty <= REFERENCE_SHARE * criteria.limits.weights


def _verdict(claim: Claim, result: Assessment, optimum: Optimum, criteria: Criteria) -> Verdict:
    svm, qp, reference, own = optimum.svm, optimum.qp, optimum.reference, result.certificate
    has_alpha, has_b, unit = claim.alpha is not None, claim.b is not None, optimum.objective_unit
    errors = Tolerances(
        primal=_primal_excess(result, reference.objective) / unit,
        dual=_excess(reference.objective - result.dual_objective) / unit if has_alpha else 0.0,
        feasibility=max(own.box_violation, own.equality_violation) if has_alpha else 0.0,
        weights=optimum.weight_error(claim, result, criteria.excusable_rounding),
        offset=optimum.offset_error(result) if has_b else 0.0,
    )
    outcome, limits, doubts = _outcome(
        errors, partial(optimum.allowances, claim), optimum, criteria
    )
    if not has_alpha:
        doubts.append("α: none was given, so the dual, the box and the equality were left out.")
    if not has_b and qp.intercept_scaling:
        doubts.append(NO_B)

    # Interior points never quite reach a bound.
    beta, scale = result.candidate.beta, svm.score_scale(result.candidate.offsets)
    snapped = snapped_to_box(qp, beta, limits.feasibility * np.abs(beta).max())
    form = "dual" if has_alpha else "primal"
    return Verdict(
        outcome=outcome,
        primal_error=errors.primal,
        dual_error=errors.dual if has_alpha else None,
        box_violation=abs(own.box_violation) if has_alpha else None,
        equality_violation=own.equality_violation if has_alpha else None,
        weight_error=errors.weights,
        offset_error=errors.offset if has_b else None,
        margin_violation=own.primal_violation,
        offset_distance=None if claim.b is None else offset_distance(claim.b, reference),
        kkt_violations=kkt_violations(qp, snapped, result.residuals - qp.ridge * beta) / scale,
        differing_rows=optimum.differing_rows(result, limits.primal),
        tolerances=limits,
        unchecked=tuple(doubts),
        reference=reference,
        answer=as_solution(svm, result, solver=SOLVER, form=form),
    )


def _primal_verdict(
    claim: Claim, measured: Measured, optimum: PrimalOptimum, criteria: Criteria
) -> Verdict:
    errors, answer = optimum.errors(claim, measured, criteria.limits.offset), measured.answer

    @cache
    def allowances(rounding: float) -> Tolerances:
        """They take several solves, so an answer that passes without them gets none."""
        if np.less_equal(errors, criteria.limits).all():
            return Tolerances(0.0, 0.0, 0.0, 0.0, 0.0)
        return optimum.allowances(claim, rounding)

    outcome, limits, doubts = _outcome(errors, allowances, optimum, criteria)
    is_near = errors.weights <= limits.weights and errors.offset <= limits.offset
    if outcome == "not_optimal" and is_near and not measured.is_best:
        cause = "Optimality: the best values of the variables that were left out are not certified."
        outcome, doubts = "inconclusive", [Message(cause, Phrase("Give them as {variables}."))]
    has_w, has_b = optimum.has_unique_w, claim.b is not None
    # With no unique w, a b counts only where the model can have none.
    offset = errors.offset if has_b and (has_w or errors.offset) else None
    return Verdict(
        outcome=outcome,
        primal_error=errors.primal,
        weight_error=errors.weights if has_w else None,
        offset_error=offset,
        offset_distance=None if offset is None else offset * optimum.unit,
        kkt_violations=optimum.distances(answer),
        differing_rows=optimum.differing_rows(answer, limits.primal),
        tolerances=limits,
        constraint_violation=errors.feasibility if measured.violations else None,
        unchecked=(*doubts, *optimum.unchecked(claim)),
        reference=optimum.reference,
        answer=answer,
    )


def _outcome(
    errors: Tolerances,
    allowances: Callable[[float], Tolerances],
    optimum: Optimum | PrimalOptimum,
    criteria: Criteria,
) -> tuple[Outcome, Tolerances, list[str]]:
    """A pass is within every limit, and a failure past what any rounding could explain."""
    widened = np.add(criteria.limits, allowances(criteria.rounding))
    limits = Tolerances(*np.fmax(criteria.limits, np.minimum(widened, WIDEST_LIMIT)).tolist())
    if optimum.reference.status != "optimal":
        return "inconclusive", limits, [_uncertified(optimum.reference)]
    excusable = np.add(criteria.limits, allowances(criteria.excusable_rounding))
    is_excused = Tolerances(*(errors <= excusable))
    if not (is_excused.primal and is_excused.dual and is_excused.feasibility):
        return "not_optimal", limits, []
    if not _determines_w(optimum, criteria):
        cause = "Optimality: the objective is so flat that not even the reference is sure of w."
        return "inconclusive", limits, [Message(cause, _STANDARDIZE)]
    if not all(is_excused):
        return "not_optimal", limits, []
    if np.less_equal(errors, limits).all():
        return "optimal", limits, []
    return "inconclusive", limits, [rounding_doubt("Optimality", criteria)]


def _uncertified(reference: Solution) -> Message:
    cause = (
        f"Optimality: the reference is not certified, as its own error is "
        f"{reference.certificate.error:.1e} against {reference.certificate.tol:g}."
    )
    remedy = Phrase("Raise {time_limit}.") if reference.status == "user_limit" else _STANDARDIZE
    return Message(cause, remedy)


def rounding_doubt(subject: str, criteria: Criteria) -> Message:
    """Why an error that rounding could explain earned no pass."""
    if criteria.excusable_rounding > criteria.rounding:
        return Message(
            f"{subject}: rounding to {criteria.declared_precision}, which the answer says it is "
            "in, could explain the error, but an answer cannot widen its own limits.",
            Phrase.of(
                "Give ", Setting("precision", f'"{criteria.declared_precision}"'), " to allow it."
            ),
        )
    return Message(
        f"{subject}: rounding to {criteria.precision} could explain the error, but it is past "
        f"{WIDEST_LIMIT:g}, where a right answer cannot be told from a wrong one.",
        _STANDARDIZE,
        "Give more digits, or w where the kernel has one.",
    )


def _excess(difference: float) -> float:
    return max(nan_as_inf(difference), 0.0)


def _primal_excess(result: Assessment, optimum: float) -> float:
    """A w that misses a hard margin has the worse of two errors: as it is, and scaled up."""
    if not (shortfall := result.certificate.primal_violation):
        return _excess(result.objective - optimum)
    if shortfall >= 1:
        return math.inf
    return _excess(
        max(result.objective / (1 - shortfall) ** 2 - optimum, optimum - result.objective)
    )
