"""From a soft margin with no dual QP to its certified optimum: a start, a method, a certificate."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from svmqp.certificate import TOL_SHARE, Assessment
from svmqp.certificate.conjugates import conjugate_certify, with_feasible_alpha
from svmqp.engine.checking import stop_reason
from svmqp.engine.primal.kernel import MOST_STORED, kernel_newton, value_cost
from svmqp.engine.primal.linear import linear_newton
from svmqp.engine.primal.multipliers import Shifts, l1_optimum
from svmqp.engine.primal.risk import Point
from svmqp.engine.primal.working import WorkingPrimal
from svmqp.engine.progress import Clock, Run
from svmqp.numerics.threads import serial_blas
from svmqp.qp import Candidate
from svmqp.svms import SoftMargin
from svmqp.trace import Start, Trace

# The method goes on from its answer, and under ‖w‖₁ aims this many roundings inside its
# constraints, while the gap is above this share of the tolerance.
RETRIES = ((1.0, TOL_SHARE), (8.0, 1.0), (64.0, 1.0))
# Rounding is blamed where this many roundings of the answer would cost the whole gap.
BLAMED_ROUNDINGS = 8.0
# A start that is no more than this share worse than w = 0 may be w = 0 itself, and is kept.
START_SLACK = 1e-5


def minimize_primal(
    svm: SoftMargin, start: Candidate | None, tol: float, clock: Clock
) -> tuple[Assessment, Trace]:
    """The optimum with its certificate, or the best answer that was reached; and how."""
    with serial_blas(), np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        svm.gram.convexity(svm.intercept_mode == "free")
        problem, run = WorkingPrimal(svm), Run(clock)
        point, kept = _first_point(problem, start)
        point = _improved(problem, point, None, tol, run)
        result = conjugate_certify(svm, problem.candidate(point), tol)
        for roundings, share in RETRIES:
            if result.certificate.error <= share * tol or run.limits or clock.expired:
                break
            point = _improved(problem, point, problem.shifts(result, roundings), tol, run)
            again = conjugate_certify(svm, problem.candidate(point), tol)
            result = min(result, again, key=lambda each: each.certificate.error)
        if not (result.certificate.optimal or result.objective <= problem.objective(problem.blank)):
            run.log("line search towards w = 0")
            blank = replace(problem.candidate(problem.blank), beta=result.candidate.beta)
            result = conjugate_certify(svm, blank, tol)
        if result.certificate.optimal:
            result = with_feasible_alpha(svm, result)
        stopped = stop_reason(result, run, partial(_is_rounding, problem, result))
        return result, Trace(tuple(run.route), kept, stopped.value)


def _first_point(problem: WorkingPrimal, start: Candidate | None) -> tuple[Point, Start]:
    if start is None:
        return problem.blank, None
    given, worst = problem.point(start), problem.objective(problem.blank) * (1 + START_SLACK)
    if given is not None and problem.objective(given) <= worst:
        return given, "kept"
    return problem.blank, "dropped"


def _improved(
    problem: WorkingPrimal, point: Point, shifts: Shifts | None, tol: float, run: Run
) -> Point:
    risk, features, gram = problem.risk, problem.features, problem.svm.gram
    if features is None:
        return kernel_newton(risk, gram.tiles, problem.rows, value_cost(gram), point, tol, run)
    if problem.svm.penalty == "l1":
        return l1_optimum(risk, features, point, shifts, tol, run)
    is_wide = features.rows.full and features.count <= min(features.width // 2, MOST_STORED)
    if is_wide and not (run.route or run.clock.expired):
        every, expansion = np.arange(features.count), point._replace(coefs=point.beta)
        point = kernel_newton(risk, features, every, features.width, expansion, tol, run)
        point = point._replace(coefs=features.combine(every, point.coefs))
    return linear_newton(risk, features, point, tol, run)


def _is_rounding(problem: WorkingPrimal, result: Assessment, spread: float) -> bool:
    return spread <= 2 * result.certificate.rounding + _cost_of_rounding(problem, result) < math.inf


def _cost_of_rounding(problem: WorkingPrimal, result: Assessment) -> float:
    correlations, margins = problem.shifts(result, BLAMED_ROUNDINGS)
    shortfalls, loss = (problem.svm.signs * result.residuals)[problem.rows], problem.loss
    primal = float(problem.risk.costs @ np.abs(loss(shortfalls + margins) - loss(shortfalls)))
    if problem.svm.penalty == "l1":
        return primal + float(correlations[:-1].max()) * result.objective
    return primal + float(correlations @ correlations)
