"""`verify`: find the exact optimum, and measure another solver's answer against it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.arrays import Indices, Vector
from svmqp.certificate import DEFAULT_TOL, Assessment, certify
from svmqp.engine import Clock
from svmqp.inputs import as_number
from svmqp.numerics.threads import serial_blas
from svmqp.qp import DualQP
from svmqp.recovery.exact import as_solution, exact_solution
from svmqp.solution import Solution, offset_distance
from svmqp.svms import SVM, Noun
from svmqp.verification.claim import (
    Claim,
    as_candidate,
    as_claim,
    claimed_scores,
    qp_of,
    starting_point,
    verifiable,
)
from svmqp.verification.diagnosis import diagnose
from svmqp.verification.tolerances import (
    ROUNDINGS,
    VERIFY_TOL,
    check_settings,
    objective_size,
    score_unit,
    tolerances,
)
from svmqp.verification.verdict import Verdict

# The reference's own gap is at most this share of the tolerance that it is used to apply.
REFERENCE_SHARE = 0.1
# A limit on the primal error past this tells a right answer from hardly any wrong one.
VACUOUS_LIMIT = 1e-2


def verify(
    svm: Noun,
    *,
    alpha: Any = None,
    w: Any = None,
    b: Any = None,
    intercept: Any = None,
    tol: float = VERIFY_TOL,
    precision: str = "float64",
    time_limit: float | None = None,
) -> Verdict:
    """Judge another solver's answer to `svm` against the exact optimum, and say what is wrong.

    Give `alpha`, `w` or both, with `b`, `intercept` (which is −b) or neither. α has an entry for
    each row: unsigned for a classifier, and signed for regression. `tol` limits the relative
    primal and dual errors. `precision="float32"` widens it by what rounding the optimum to
    float32 would cost. If the optimum is not certified, as when `time_limit` seconds do not
    suffice, the verdict is inconclusive.
    """
    svm = verifiable(svm)
    return judge(svm, as_claim(svm, alpha, w, b, intercept), tol, precision, time_limit)


def judge(
    svm: SVM,
    claim: Claim,
    tol: float,
    precision: str,
    time_limit: float | None,
    *,
    problem_is_known: bool = False,
) -> Verdict:
    """With `problem_is_known`, the diagnosis does not ask whether another problem was solved."""
    check_settings(tol, precision)
    tol = float(tol)
    clock = Clock(None if time_limit is None else as_number(time_limit, "time_limit", least=0))
    reference = _reference(svm, claim, min(DEFAULT_TOL, REFERENCE_SHARE * tol), clock)
    # A wild answer may overflow, which only makes its errors infinite.
    with serial_blas(), np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        scores = claimed_scores(svm, claim)
        point, scaled = as_candidate(svm, claim, scores)
        if claim.alpha is None:
            # Any optimal α meets the KKT conditions with any optimal (w, b).
            point = replace(point, beta=svm.encode(reference.answer).beta)
        result = certify(qp_of(svm), point, tol, scaled)
        verdict = _measured(svm, claim, result, reference, tol, precision)
        if verdict.outcome != "not_optimal":
            return verdict
        findings = diagnose(svm, claim, scores, verdict, clock, problem_is_known)
    return replace(verdict, findings=findings)


def _reference(svm: SVM, claim: Claim, tol: float, clock: Clock) -> Solution:
    """The optimum. A right α leaves the engine little to do; a wild one is not allowed to harm."""
    start = starting_point(svm, claim)
    reference = exact_solution(svm, start, tol, clock)
    if start is not None and reference.status != "optimal" and not clock.expired:
        return exact_solution(svm, None, tol, clock)
    return reference


def _measured(
    svm: SVM, claim: Claim, result: Assessment, reference: Solution, tol: float, precision: str
) -> Verdict:
    qp, own, has_alpha = qp_of(svm), result.certificate, claim.alpha is not None
    answer = as_solution(
        svm, result, solver="another solver", form="dual" if has_alpha else "primal"
    )
    limits = tolerances(reference, claim, tol, ROUNDINGS[precision])
    optimum, size = reference.objective, objective_size(reference)
    primal = _primal_excess(result, optimum) / size
    dual = _excess(optimum - result.dual_objective) / size if has_alpha else 0.0
    infeasibility = max(own.box_violation, own.equality_violation) if has_alpha else 0.0
    passes = all(np.array([primal, dual, infeasibility]) <= limits)
    certified = reference.status == "optimal"
    violations = _kkt_violations(qp, result, limits.feasibility)
    return Verdict(
        outcome=("optimal" if passes else "not_optimal") if certified else "inconclusive",
        primal_error=primal,
        dual_error=dual if has_alpha else None,
        box_violation=abs(own.box_violation) if has_alpha else None,
        equality_violation=own.equality_violation if has_alpha else None,
        margin_violation=own.primal_violation,
        offset_distance=None if claim.b is None else offset_distance(claim.b, reference),
        kkt_violations=violations / svm.score_scale(result.candidate.offsets),
        differing_rows=_differing_rows(svm, answer, reference, limits.primal),
        tolerances=limits,
        unchecked=_unchecked(claim, reference, limits.primal - tol, precision),
        reference=reference,
        answer=answer,
    )


def _excess(difference: float) -> float:
    return math.inf if math.isnan(difference) else max(difference, 0.0)


def _primal_excess(result: Assessment, optimum: float) -> float:
    """A w that misses a hard margin is charged for scaling up to it, and for being too short."""
    if not (shortfall := result.certificate.primal_violation):
        return _excess(result.objective - optimum)
    if shortfall >= 1:
        return math.inf
    return _excess(
        max(result.objective / (1 - shortfall) ** 2 - optimum, optimum - result.objective)
    )


def _kkt_violations(qp: DualQP, result: Assessment, closeness: float) -> Vector:
    """An α within `closeness` of a bound counts as on it, as interior points never get there."""
    beta = result.candidate.beta
    pull, slack = result.residuals - qp.ridge * beta, closeness * np.abs(beta).max()
    rising = np.where(beta < qp.upper - slack, pull, 0.0)
    falling = np.where(beta > qp.lower + slack, -pull, 0.0)
    violations = np.zeros(qp.gram.size)
    np.maximum.at(violations, qp.rows, np.maximum(rising, falling))
    return violations


def _differing_rows(svm: SVM, answer: Solution, reference: Solution, tol: float) -> Indices:
    """Against the optimum with the nearest b. A row that lies on its boundary may go either way."""
    exact = reference.scores + (reference.b - np.clip(answer.b, *reference.b_interval))
    if svm.task == "regression":
        # The primal is quadratic in w, so an error of tol leaves f uncertain by its root.
        return np.flatnonzero(
            np.abs(answer.scores - exact) > math.sqrt(tol) * score_unit(reference)
        )
    decided = np.abs(exact) > reference.score_error
    return np.flatnonzero(decided & ((answer.scores >= 0) != (exact >= 0)))


def _unchecked(
    claim: Claim, reference: Solution, widening: float, precision: str
) -> tuple[str, ...]:
    reasons = []
    if reference.status != "optimal":
        remedy = "Raise time_limit" if reference.status == "user_limit" else "Standardise X"
        reasons.append(
            f"Optimality: the reference is not certified, as its own error is "
            f"{reference.certificate.error:.1e} against {reference.certificate.tol:g}. {remedy}, "
            "or try an easier problem."
        )
    if claim.alpha is None:
        reasons.append("The dual, the box and the equality: no α was given.")
    if claim.b is None:
        reasons.append("b: none was given, so the best one for this w was used.")
    if widening > VACUOUS_LIMIT:
        reasons.append(
            f"The primal, to better than {widening:.1e}: rounding the optimum to {precision} could "
            "cost that much. Standardise X, or give w where the kernel has one."
        )
    return tuple(reasons)
