"""Solutions of nouns that state a dual QP."""

import math
from dataclasses import replace

import numpy as np

from svmqp.arrays import EPSILON
from svmqp.certificate import Assessment, offset_intervals
from svmqp.engine import Clock, minimize
from svmqp.errors import InputError
from svmqp.qp import Candidate
from svmqp.solution import Solution
from svmqp.svms import SVM, NuMargin


def exact_solution(
    svm: SVM,
    start: Candidate | None,
    tol: float,
    clock: Clock,
    *,
    solver: str = "ENGINE",
    form: str = "dual",
    raw: Solution | None = None,
) -> Solution:
    """Run the engine. Started from a backend's answer, this is polishing."""
    assert svm.qp is not None
    result = minimize(svm.qp, start, tol, clock)
    if isinstance(svm, NuMargin) and result.certificate.optimal and not result.scores.squared_norm:
        raise InputError(
            f"nu = {svm.nu:g} is too small for these classes: they overlap so much that it gives "
            "w = 0, which classifies nothing. Raise nu, or use SoftMargin."
        )
    stopped = clock.expired and not result.certificate.optimal
    status = "user_limit" if stopped else result.certificate.status
    solution = as_solution(svm, result, solver=solver, form=form, status=status, raw=raw)
    return replace(solution, seconds=clock.elapsed)


def as_solution(
    svm: SVM,
    result: Assessment,
    *,
    solver: str,
    form: str,
    status: str | None = None,
    raw: Solution | None = None,
) -> Solution:
    """An assessed candidate in the user's terms, with none of its numbers changed."""
    qp, candidate, certificate = svm.qp, result.candidate, result.certificate
    assert qp is not None
    answer, scale = svm.decode(candidate), svm.score_scale(candidate.offsets)
    offset = sum(candidate.offsets.tolist()) / len(candidate.offsets)
    high, low, errors = result.scores.table
    b_interval, noise = (answer.b, answer.b), 0.0
    if certificate.optimal:
        intervals = offset_intervals(qp, candidate.beta, result.residuals, candidate.offsets)
        lows, highs = zip(*intervals, strict=True)
        b_interval = (sum(lows) / len(lows) / scale + 0.0, sum(highs) / len(highs) / scale + 0.0)
        # The rows on the margin show how well f is known there.
        free = qp.rows[(qp.lower < candidate.beta) & (candidate.beta < qp.upper)]
        noise = certificate.complementarity + float(errors[free].max(initial=0.0))
        noise += 8 * EPSILON * _term_size(svm, result, offset)
    return Solution(
        svm=svm,
        answer=answer,
        scores=((high - offset) + low) / scale,
        score_error=2 * noise / scale,
        norm=math.sqrt(max(result.scores.squared_norm, 0.0)) / scale,
        b_interval=b_interval,
        objective=result.objective,
        certificate=certificate,
        status=status or certificate.status,
        solver=solver,
        form=form,
        raw=raw,
    )


def _term_size(svm: SVM, result: Assessment, offset: float) -> float:
    """About how large the terms are that cancel in f near the margin."""
    if result.scores.w is None:
        return abs(offset)
    reach = float(np.median(svm.gram.lengths)) if svm.task == "novelty" else 0.0
    return abs(offset) + reach * float(np.linalg.norm(result.scores.w))
