"""Whether LIBLINEAR, at its default tolerance, would stop at an answer (Fan et al., 2008)."""

from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.arrays import TINY, Vector
from svmqp.losses import Hinge
from svmqp.phrases import Message
from svmqp.results import Solution
from svmqp.svms import SoftMargin
from svmqp.verification.verdict import Finding, Verdict

# Its classifiers' default -e: for the largest KKT violation in the dual; and for the primal's
# gradient, relative to that at w = 0 and to the smaller class's share of the rows.
DUAL_TOL, PRIMAL_TOL = 0.1, 0.01
# Only its Newton method tests the final gradient. The others leave up to about this many times it.
COORDINATE_ALLOWANCE = 5
_TIGHTEN = "Train with -e 1e-8, and heed any warning that it ran out of iterations."


def default_stop(verdict: Verdict) -> Finding:
    """The finding for an answer that nothing else explains."""
    assert verdict.answer is not None
    violation, svm = float(verdict.kkt_violations.max()), verdict.answer.svm.base
    if isinstance(svm, SoftMargin) and svm.loss != Hinge():
        would_stop = _relative_gradient(verdict.answer) <= COORDINATE_ALLOWANCE * PRIMAL_TOL
    else:
        would_stop = svm.task == "classification" and violation <= DUAL_TOL
    if would_stop:
        cause = (
            "The answer is as near the optimum as LIBLINEAR gets at its default tolerance, which "
            f"is loose: the objective is off by {verdict.suboptimality:.1e}."
        )
        return Finding("not_converged", Message(cause, _TIGHTEN), violation)
    (finding,) = verdict.findings
    return replace(finding, message=Message(finding.message, _TIGHTEN))


def _relative_gradient(answer: Solution) -> float:
    svm: Any = answer.svm
    # The intercept is the weight of a constant feature, which under -R is 1 and has no penalty.
    is_free = svm.intercept_mode == "free"
    constant = 1.0 if is_free else svm.intercept_scale

    def gradient_norm(w: Vector, b: float, f: Vector) -> float:
        beta = svm.costs * svm.signs * svm.loss.derivatives(1 - svm.signs * f)[0]
        descent = np.append(beta @ svm.X, constant * beta.sum())
        weights = np.append(w, 0.0 if is_free or not constant else -b / constant)
        if svm.penalty == "l2":
            return float(np.linalg.norm(weights - descent))
        # The least subgradient. At a weight of 0, the penalty takes up any slope of up to 1.
        kinks = np.append(w == 0, not is_free and b == 0)
        return float(np.maximum(np.abs(np.sign(weights) - descent) - kinks, 0.0).sum())

    share = float(min(np.mean(svm.signs > 0), np.mean(svm.signs < 0)))
    start = gradient_norm(0 * answer.w, 0.0, 0 * answer.scores)
    return gradient_norm(answer.w, answer.b, answer.scores) / max(share * start, TINY)
