"""Solutions of nouns that state a dual QP."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.arrays import EPSILON
from svmqp.certificate import DEFAULT_TOL, TOL_SHARE, Assessment, certify, offset_intervals
from svmqp.engine import Clock, minimize
from svmqp.engine.small.attempts import solve_along
from svmqp.numerics.threads import serial_blas
from svmqp.qp import Candidate, DualQP
from svmqp.recovery.degenerate import (
    degenerate_error,
    refuse_degenerate_one_class,
    refuse_if_copies_cancel,
)
from svmqp.results import Solution
from svmqp.svms import SVM, Answer, NuMargin, NuRegression, OneClass, Regression
from svmqp.trace import Stop, Trace

# Where Σ|α| is short of Cνn by more than this share, ε must be 0.
TUBE_SLACK = 1e-9
# A ν problem is solved on the user's scale up to this many times, each with a better ρ.
RESCALINGS = 3


def exact_solution(
    svm: SVM,
    start: Candidate | None,
    tol: float,
    clock: Clock,
    *,
    solver: str = "ENGINE",
    form: str = "dual",
) -> Solution:
    """Run the engine. Started from a backend's answer, this is polishing."""
    solution = reference_solution(svm, start, tol, clock)
    if isinstance(svm, OneClass):
        refuse_degenerate_one_class(svm, solution)
    if solver == solution.solver:
        return solution
    return finished(replace(solution, solver=solver, form=form), solution.trace, clock)


def reference_solution(svm: SVM, start: Candidate | None, tol: float, clock: Clock) -> Solution:
    """The optimum to judge other answers by, even if it is a one-class model with w = 0."""
    assert svm.qp is not None
    if isinstance(svm, NuMargin):
        refuse_if_copies_cancel(svm)
    result, trace = minimize(svm.qp, start, tol, clock)
    solution = replace(as_solution(svm, result, solver="ENGINE", form="dual"), trace=trace)
    if isinstance(svm, NuMargin):
        solution = _on_the_users_scale(svm, result, solution, clock)
    elif isinstance(svm, NuRegression) and not result.certificate.optimal and not clock.expired:
        solution = _without_a_tube(svm, solution, clock)
    return finished(solution, solution.trace, clock)


def path_solutions(svms: Sequence[SVM], tol: float) -> Iterator[Solution]:
    """One noun's solutions as C rises, as far as one compiled loop can take them."""
    qps = [svm.qp for svm in svms if svm.qp is not None]
    clock = Clock()
    with serial_blas():
        attempts = list(solve_along(qps, tol)) if len(qps) == len(svms) > 1 else []
    shared = clock.elapsed / max(len(attempts), 1)
    for svm, qp, attempt in zip(svms, qps, attempts, strict=False):
        clock = Clock()
        result, trace = minimize(qp, None, tol, clock, attempt)
        solution = finished(as_solution(svm, result, solver="ENGINE", form="dual"), trace, clock)
        svm.check_scores(solution.scores)
        yield replace(solution, seconds=solution.seconds + shared)


def finished(solution: Solution, trace: Trace, clock: Clock) -> Solution:
    """With the engine's trace and time. The route of a polished answer starts with its backend."""
    if solution.solver != "ENGINE":
        trace = replace(trace, route=(solution.solver, *trace.route))
    trace = replace(trace, iterations=clock.iterations)
    status = "user_limit" if trace.stopped == Stop.TIME_LIMIT else solution.certificate.status
    return replace(solution, status=status, trace=trace, seconds=clock.elapsed)


def as_solution(svm: SVM, result: Assessment, *, solver: str, form: str) -> Solution:
    """An assessed candidate in the user's terms, with none of its numbers changed."""
    assert svm.qp is not None
    scale = svm.score_scale(result.candidate.offsets)
    return Solution(
        svm=svm,
        answer=svm.decode(result.candidate),
        **_geometry(svm, svm.qp, result, scale),
        objective=result.objective,
        certificate=result.certificate,
        status=result.certificate.status,
        solver=solver,
        form=form,
    )


def _geometry(svm: SVM, qp: DualQP, result: Assessment, scale: float) -> dict[str, Any]:
    """The fields of a `Solution` that describe f, given the QP's scores over the user's."""
    candidate, certificate = result.candidate, result.certificate
    offset = sum(candidate.offsets.tolist()) / len(candidate.offsets)
    high, low, errors = result.scores.high, result.scores.low, result.scores.error
    ends, noise, norm = [offset, offset], 0.0, math.sqrt(max(result.scores.squared_norm, 0.0))
    if certificate.optimal:
        intervals = offset_intervals(qp, candidate.beta, result.residuals, candidate.offsets)
        # With ρ or ε held, the offsets move together, as far as all of them can.
        lows, highs = (np.array(intervals) - candidate.offsets[:, None]).T.tolist()
        ends = [offset + max(lows), offset + min(highs)]
    # The rows on the margin show how well f is known there, if α has exact bounds to find them by.
    if certificate.complementarity <= DEFAULT_TOL * np.abs(result.residuals).max(
        initial=abs(offset)
    ):
        free = qp.rows[qp.free(candidate.beta)]
        noise = certificate.complementarity + float(errors[free].max(initial=0.0))
        noise += 8 * EPSILON * abs(offset)
        if svm.task == "novelty" and result.scores.w is not None:
            noise += 8 * EPSILON * norm * float(np.median(svm.gram.lengths))
    return {
        "scores": ((high - offset) + low) / scale,
        "score_error": 2 * noise / scale,
        "norm": norm / scale,
        "b_interval": (ends[0] / scale + 0.0, ends[1] / scale + 0.0),
    }


def _on_the_users_scale(
    svm: NuMargin, result: Assessment, solution: Solution, clock: Clock
) -> Solution:
    """Dividing by ρ rounds the answer. Where that could open the gap, solve on that scale."""
    qp, found, tol = svm.qp, result.candidate, result.certificate.tol
    assert qp is not None
    if not result.certificate.optimal:
        return solution
    if not result.scores.squared_norm:
        raise degenerate_error(svm)
    rho, lengths = svm.score_scale(found.offsets), qp.gram.lengths
    terms = np.abs(found.beta) @ lengths if found.w is None else np.linalg.norm(found.w)
    errors = EPSILON * terms * lengths
    at_risk = np.abs(result.residuals) <= errors + result.certificate.complementarity
    if (svm.weights * errors)[at_risk].sum() <= TOL_SHARE * tol * abs(result.objective):
        return solution

    given, level, rho, trace = qp, rho, 1.0, solution.trace
    for _ in range(RESCALINGS):
        rho *= level
        qp, start = given.scaled(1 / rho), Candidate(found.beta / level, found.offsets / level)
        solved, later = minimize(qp, start, tol, clock)
        trace, level = trace.then(later), svm.score_scale(solved.candidate.offsets)
        # The user's margins are at exactly ±1, where the engine's may be many roundings off.
        b = float(solved.candidate.offsets.mean())
        found = replace(solved.candidate, offsets=np.array([b + 1, b - 1]))
        bounds = (result := certify(qp, found, tol, solved.scores)).certificate
        if bounds.optimal or not solved.certificate.optimal:
            break
    else:
        trace = replace(trace, stopped=Stop.FLOAT64.value)
    primal, dual, rounding = (end * rho**2 for end in (bounds.primal, bounds.dual, bounds.rounding))
    return replace(
        solution,
        answer=Answer(found.beta * svm.signs + 0.0, b, found.w, found.expansion, rho),
        **_geometry(svm, qp, result, 1.0),
        objective=result.objective * rho**2,
        certificate=replace(bounds, primal=primal, dual=dual, rounding=rounding),
        trace=trace,
    )


def _without_a_tube(svm: NuRegression, solution: Solution, clock: Clock) -> Solution:
    """Where ε is 0, α is the small difference of a row's two large variables and lacks digits.

    The same model is then the regression with ε = 0, in which one of the two is always zero.
    Its bounds are this problem's too, so long as its Σ|α| is within Cνn.
    """
    plain = Regression(svm.X, svm.y, svm.C, 0.0, kernel=svm.kernel, sample_weight=svm.weights)
    assert plain.qp is not None
    if np.abs(solution.alpha).sum() >= (1 - TUBE_SLACK) * svm.nu * svm.costs.sum():
        return solution
    tol, start = solution.certificate.tol, plain.encode(Answer(solution.alpha.copy(), solution.b))
    found, trace = minimize(plain.qp, start, tol, clock)
    trace, bounds = solution.trace.then(trace), solution.certificate
    is_better = found.certificate.optimal or (
        found.certificate.error < bounds.error and found.objective <= bounds.primal
    )
    if not is_better or np.abs(found.candidate.beta).sum() > svm.nu * svm.costs.sum():
        return replace(solution, trace=replace(solution.trace, route=trace.route))
    better = as_solution(plain, found, solver=solution.solver, form=solution.form)
    return replace(better, svm=svm, answer=replace(better.answer, level=0.0), trace=trace)
