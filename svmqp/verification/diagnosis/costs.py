"""The C that an answer fits, where it is judged in the primal and each C costs a solve."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from svmqp.conventions import standard_C
from svmqp.errors import SvmqpError
from svmqp.results import Solution
from svmqp.svms import SVM
from svmqp.verification.diagnosis.convergence import USUAL_TOL
from svmqp.verification.diagnosis.evidence import CONTRAST, LOOSEST_FIT
from svmqp.verification.diagnosis.hyperparameters import C_from_norms, conventions, named
from svmqp.verification.diagnosis.hypotheses import other_problem
from svmqp.verification.verdict import Finding

# A C that is not clearly larger must fit this closely, and this many times better.
CLEARLY_LARGER, CLOSE_FIT, SMALLER_CONTRAST = 1.03, 2e-3, 100


def cost_fault(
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
        for C, why in named(fitted, stated, conventions(stated, float(svm.sample_weight.sum()))):
            if _misfit(answer, optimum(C)) <= _limit(answer, misfit, C / stated):
                fits, mend = f"C = {C:.6g}, not {stated:.6g}{why}", "Here C multiplies Σ loss."
                return other_problem("C_scale", fits, mend, f"{{C={C:.6g}}}", C)
    return None


def _limit(answer: Solution, misfit: float, ratio: float) -> float:
    """Stopping early acts much as a smaller C does, and some C fits almost any few weights."""
    if ratio > CLEARLY_LARGER:
        return min(misfit / CONTRAST, LOOSEST_FIT)
    w = answer.answer.w
    count = math.inf if w is None else np.count_nonzero(w) + np.count_nonzero(answer.b)
    return min(misfit / SMALLER_CONTRAST, CLOSE_FIT ** (1 + (count < 3))) if count > 1 else -1.0


def _size(solution: Solution) -> float:
    """The norm that is penalised."""
    is_l1 = solution.svm.setting("penalty") == "l1"
    return float(np.abs(solution.w).sum()) if is_l1 else solution.norm


def _misfit(answer: Solution, optimum: Solution) -> float:
    """A typical row's error in f, over the margin, or over f's range if that is smaller."""
    unit = min(1.0, float(np.ptp(answer.scores))) or 1.0
    return float(np.sqrt(np.mean((answer.scores - optimum.scores) ** 2))) / unit
