"""Why an answer that is judged in the primal is not optimal: its b, a constraint, or another C."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from svmqp.conventions import standard_C
from svmqp.errors import SvmqpError
from svmqp.phrases import Message
from svmqp.results import Solution
from svmqp.svms import SVM
from svmqp.verification.claim import Claim
from svmqp.verification.diagnosis.convergence import (
    KNOWN_GAP,
    LOOSE,
    USUAL_TOL,
    loosely_solved,
    unexplained,
)
from svmqp.verification.diagnosis.evidence import CONTRAST, LOOSEST_FIT
from svmqp.verification.diagnosis.hyperparameters import C_from_norms, C_slips, values_to_try
from svmqp.verification.diagnosis.hypotheses import B_SIGN, other_problem
from svmqp.verification.primal import Measured, PrimalOptimum
from svmqp.verification.tolerances import Criteria
from svmqp.verification.verdict import Finding, Verdict

# A C that is not clearly larger must fit this closely, and this many times better.
CLEARLY_LARGER, CLOSE_FIT, SMALLER_CONTRAST = 1.03, 2e-3, 100


def diagnosed_in_primal(
    verdict: Verdict,
    claim: Claim,
    measured: Measured,
    optimum: PrimalOptimum,
    criteria: Criteria,
    solved: Callable[[SVM], Solution],
    problem_is_known: bool,
) -> Verdict:
    """The verdict with at least one finding; or passed, if the answer is within `kkt_tol`."""
    found, answer, limits = [], measured.answer, verdict.tolerances
    is_w_right = verdict.weight_error is not None and verdict.weight_error <= limits.weights
    if is_w_right and (verdict.offset_error or 0.0) > limits.offset:
        if optimum.offset_error(-claim.b, answer, limits.offset) <= limits.offset:
            found.append(B_SIGN)
        else:
            cause = f"w is right, but b is off by {verdict.offset_distance:.3g}."
            found.append(Finding("b_wrong", Message(cause, "Check how b is worked out.")))
    for name, violation in measured.violations.items():
        if measured.is_best and not violation <= limits.feasibility:
            cause = f"The constraint {name!r} is broken, by {violation:.1e} of its size."
            remedy = "Check that the solver has it, and holds it as tightly."
            found.append(Finding("constraint_violated", Message(cause, remedy)))
    if found:
        return replace(verdict, findings=tuple(found))
    if not problem_is_known and (other := _other_C(answer, optimum.reference, solved)):
        return replace(verdict, findings=(other,))

    violation = float(verdict.kkt_violations.max())  # Here, f's distance from the optimum's.
    if criteria.kkt_tol and violation <= criteria.kkt_tol:
        return verdict.passed_loosely(criteria.kkt_tol)
    is_near = problem_is_known and verdict.suboptimality <= KNOWN_GAP
    if is_near or violation <= LOOSE * optimum.unit:
        return replace(verdict, findings=(loosely_solved(violation),))
    return replace(verdict, findings=(unexplained(verdict, problem_is_known),))


def _other_C(
    answer: Solution, reference: Solution, solved: Callable[[SVM], Solution]
) -> Finding | None:
    svm: Any = reference.svm
    if not isinstance(svm, SVM) or svm.setting("C") is None:
        return None
    stated, misfit = standard_C(svm.setting("C"), svm.sample_weight), _misfit(answer, reference)

    @cache
    def optimum(C: float) -> Solution:
        found = reference if stated == C else solved(svm.replace(C=C))
        if found.status != "optimal":
            raise ArithmeticError
        return found

    if not USUAL_TOL < misfit < math.inf:
        return None
    with suppress(ArithmeticError, SvmqpError):
        fitted = C_from_norms(stated, _size(answer), lambda C: _size(optimum(C)))
        for C, why in values_to_try(
            fitted, stated, C_slips(stated, float(svm.sample_weight.sum()))
        ):
            if _misfit(answer, optimum(C)) <= _limit(answer, misfit, C / stated):
                fits, remedy = f"C = {C:.6g}, not {stated:.6g}{why}", "Here C multiplies Σ loss."
                return other_problem("C_scale", fits, remedy, f"{{C={C:.6g}}}", C)
    return None


def _limit(answer: Solution, misfit: float, ratio: float) -> float:
    """Stopping early acts much as a smaller C does, and some C fits almost any few weights."""
    if ratio > CLEARLY_LARGER:
        return min(misfit / CONTRAST, LOOSEST_FIT)
    w = answer.answer.w
    count = math.inf if w is None else np.count_nonzero(w) + np.count_nonzero(answer.b)
    if count <= 1:
        return -math.inf
    return min(misfit / SMALLER_CONTRAST, CLOSE_FIT if count > 2 else CLOSE_FIT**2)


def _size(solution: Solution) -> float:
    """The norm that is penalised."""
    is_l1 = solution.svm.setting("penalty") == "l1"
    return float(np.abs(solution.w).sum()) if is_l1 else solution.norm


def _misfit(answer: Solution, optimum: Solution) -> float:
    """A typical row's error in f, over the margin, or over f's range if that is smaller."""
    unit = min(1.0, float(np.ptp(answer.scores))) or 1.0
    return float(np.sqrt(np.mean((answer.scores - optimum.scores) ** 2))) / unit
