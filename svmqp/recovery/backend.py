"""From a backend's answer to a `Solution`, by the route that its problem allows."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NoReturn

import numpy as np

from svmqp.builders.backends import BackendFailure, out_of_time, remedies
from svmqp.builders.derivations import Derivation
from svmqp.builders.derived_duals import DerivedForm
from svmqp.builders.formulation import Formulation, Outcome
from svmqp.builders.primal_form import Primal
from svmqp.builders.problem import SVMProblem, stated, violations
from svmqp.certificate import DEFAULT_TOL, certify, score
from svmqp.certificate.conjugates import conjugate_certify, nearest_qp
from svmqp.certificate.record import RESIDUAL_TOL
from svmqp.engine import Clock
from svmqp.errors import InputError, NoDualError, NotConvexError, SvmqpError
from svmqp.inputs import LARGEST_VALUE
from svmqp.phrases import Phrase
from svmqp.qp import Candidate
from svmqp.recovery.derived import as_derived_solution, derived_solution, refuse_if_not_separable
from svmqp.recovery.exact import as_solution, exact_solution
from svmqp.recovery.inexact import NOISE_LEVELS, custom_solutions
from svmqp.recovery.primal import as_primal_solution, primal_solution
from svmqp.recovery.rescaling import refuse_if_rescaling_breaks
from svmqp.results import Solution
from svmqp.svms import SVM, SoftMargin
from svmqp.trace import Trace


def recovered(
    problem: SVMProblem,
    polish: bool,
    tol: float | None,
    clock: Clock,
    obstacle: SvmqpError | None = None,
) -> Solution:
    """The last solve of this problem, certified, and polished if that is wanted and possible.

    `obstacle` says why it has no dual QP, if that is already known.
    """
    formulation, outcome = stated(problem), problem.outcome
    if outcome is None:
        raise InputError(
            "This problem has not been solved, or its last solve failed.",
            "Call problem.solve() first.",
            Phrase("Or use svmqp.{solve}(svm)."),
        )
    started, candidate = clock.elapsed, _candidate(problem, outcome, clock)
    if formulation.is_custom:
        at_levels = custom_solutions(formulation, outcome, candidate, tol or RESIDUAL_TOL)
        own = at_levels(())
    else:
        own = _judged(formulation, outcome, candidate, tol)
    own = replace(own, trace=Trace((outcome.solver,), None, _ending(outcome)))
    seconds = problem.build_seconds + problem.solve_seconds
    objective = float(outcome.value) / formulation.scale
    raw = replace(own, objective=objective, status=outcome.status, seconds=seconds)

    if polish and obstacle is None:
        try:
            own = _polished(problem, outcome, candidate, own, tol or DEFAULT_TOL, clock)
        except (NoDualError, NotConvexError) as error:
            if not formulation.is_custom:
                raise
            obstacle = error
    if own.answer is raw.answer and formulation.is_custom:
        stopped = own.trace.stopped + (f". {obstacle.cause}" if obstacle and polish else "")
        trace = replace(own.trace, stopped=stopped)
        own = replace(at_levels(NOISE_LEVELS if polish else (0.0,)), trace=trace)
        if isinstance(formulation, Primal):
            unit = own.svm.unit(own.level)
            refuse_if_rescaling_breaks(formulation, unit, partial(violations, problem))
    if not polish:
        own = replace(own, objective=objective)
    if clock.expired and outcome.status != "optimal" and not own.certificate.optimal:
        own = replace(own, status="user_limit")
    return replace(own, raw=raw, seconds=seconds + clock.elapsed - started)


def refuse_if_no_optimum(problem: SVMProblem, clock: Clock) -> None:
    """A backend's "infeasible" or "unbounded" proves nothing, so the engine looks for a witness."""
    formulation = stated(problem)
    refuse_if_not_separable(formulation, clock)
    with suppress(NoDualError, NotConvexError):
        if isinstance(formulation, DerivedForm):
            derived_solution(formulation.svm, formulation.derivation, None, DEFAULT_TOL, clock)
        elif formulation.is_custom and formulation.form == "primal":
            derived_solution(formulation.svm, Derivation(problem), None, DEFAULT_TOL, clock)


def _judged(
    formulation: Formulation, outcome: Outcome, candidate: Candidate, tol: float | None
) -> Solution:
    """The backend's own numbers, with the strongest certificate that they have by themselves."""
    noun, tol, solver = formulation.solved(outcome), tol or DEFAULT_TOL, outcome.solver
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(formulation, DerivedForm):
            judged = certify(formulation.derivation.dual.qp, candidate, tol)
            found = formulation.derivation.dual.point(judged), judged.certificate
            own = as_derived_solution(noun, formulation.derivation, *found, solver, "dual")
        elif (qp := noun.qp) is not None:
            judged = certify(qp, candidate, tol)
            own = as_solution(noun.base, judged, solver=solver, form=formulation.form)
        else:
            assert isinstance(noun, SoftMargin)
            return as_primal_solution(noun, conjugate_certify(noun, candidate, tol), solver)
    # A backend's α has no exact bounds, so it cannot say which rows are on the margin.
    return replace(own, score_error=0.0, b_interval=(own.b, own.b))


def _polished(
    problem: SVMProblem, outcome: Outcome, start: Candidate, own: Solution, tol: float, clock: Clock
) -> Solution:
    formulation, noun = stated(problem), own.svm
    if isinstance(formulation, DerivedForm):
        return derived_solution(noun, formulation.derivation, start, tol, clock, own.solver)
    if not formulation.is_custom and noun.qp is not None:
        return exact_solution(noun.base, start, tol, clock, solver=own.solver, form=own.form)
    if not formulation.is_custom:
        assert isinstance(noun, SoftMargin)
        return primal_solution(noun, start, tol, clock, own.solver)
    if formulation.form == "dual":
        raise NoDualError("Terms that are added to a dual have no primal to bound them.")
    derivation = Derivation(problem, outcome.parameters)
    cones = (outcome.conic and outcome.conic.cones) or []
    inequalities = [np.empty(0), *(cone.y for cone in cones if cone.kind == "nonnegative")]
    multipliers = derivation.unnamed(own.multipliers, np.concatenate(inequalities))
    start = derivation.dual.start(multipliers)
    exact = derived_solution(noun, derivation, start, tol, clock, own.solver, own.form)
    # The backend's residuals are the weaker evidence, but they stand where the finish fails.
    return own if own.certificate.optimal and not exact.certificate.optimal else exact


def _ending(outcome: Outcome) -> str:
    """Why an answer that the engine did not finish is the last word."""
    ending = f"{outcome.solver} ended as {outcome.status}"
    if outcome.prices is None or (outcome.conic is not None and outcome.conic.cones is None):
        ending += " but left out multipliers that the certificate needs"
    return f"{ending}, and its answer was not polished"


def _candidate(problem: SVMProblem, outcome: Outcome, clock: Clock) -> Candidate:
    formulation = stated(problem)
    if not outcome.has_answer:
        _refuse(problem, outcome, clock)
    candidate = formulation.candidate(outcome)
    # A primal's model stands without α, which its multipliers may leave unknown.
    is_unknown = np.isnan(candidate.beta).any()
    model = [candidate.offsets, candidate.w, candidate.expansion]
    model += [] if is_unknown else [candidate.beta]
    if not all(
        np.abs(part).max(initial=0.0) <= LARGEST_VALUE for part in model if part is not None
    ):
        _refuse(problem, outcome, clock)
    if is_unknown and not formulation.is_custom:
        return _with_slopes(formulation.solved(outcome).base, candidate)
    return candidate


def _with_slopes(svm: SVM, candidate: Candidate) -> Candidate:
    """α as the losses' slopes at the primal point; 0 where a hard constraint has none."""
    if (qp := svm.qp) is None:
        assert isinstance(svm, SoftMargin)
        qp = nearest_qp(svm)
    beta = qp.best_response(score(qp, candidate).residuals(qp, candidate.offsets))
    return replace(candidate, beta=np.zeros(qp.size) if qp.is_hard else beta)


def _refuse(problem: SVMProblem, outcome: Outcome, clock: Clock) -> NoReturn:
    formulation, advice = stated(problem), remedies(problem)
    refuse_if_no_optimum(problem, clock)
    claim = f"{outcome.solver} says that the {formulation.form} is {outcome.status}"
    if outcome.status == "user_limit" and clock.expired:
        raise out_of_time(outcome.solver)
    if outcome.parts:
        cause = f"{outcome.solver} ended as {outcome.status} with no usable answer."
    elif formulation.is_custom:
        cause, advice = f"{claim}.", ("Check that the added terms allow an optimum.", *advice)
    elif clock.expired:
        cause = f"{claim}, and the time limit left that unchecked."
    else:
        cause = f"{claim}, but it has an optimum."
    raise BackendFailure(cause, *advice, status=outcome.status)
