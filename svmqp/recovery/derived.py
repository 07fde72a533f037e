"""Solutions of problems whose dual QP is derived from their primal."""

import math
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from svmqp.arrays import EPSILON, Vector
from svmqp.builders.derivations import Derivation, derive
from svmqp.certificate import DEFAULT_TOL, Certificate, relative_gap
from svmqp.certificate.scores import score_rows
from svmqp.derivation import Function, Point, best_rounding, certificate_of, with_least_slacks
from svmqp.engine import Clock, minimize
from svmqp.errors import InfeasibleError, UnboundedError
from svmqp.numerics.threads import serial_blas
from svmqp.qp import Candidate
from svmqp.recovery.completion import Completion
from svmqp.recovery.degenerate import refuse_degenerate_extension
from svmqp.recovery.exact import finished
from svmqp.recovery.functions import Output, factor_giving, solution_of
from svmqp.recovery.rescaling import refuse_if_rescaling_breaks
from svmqp.recovery.shared_prices import optimum
from svmqp.recovery.spheres import far_centre, solved_about
from svmqp.recovery.witnesses import infeasible, unbounded
from svmqp.results import Solution
from svmqp.svms import Noun
from svmqp.trace import Stop

# Finding the best b for w = 0 may go this far past the time limit.
ZERO_W_SECONDS = 1.0

#: What `gradients` needs of a solve. It is kept beside the solution, so that no copy carries it.
ORIGINS = WeakKeyDictionary[Solution, tuple[Derivation, Point]]()


def derived_solution(
    noun: Noun,
    derivation: Derivation,
    start: Candidate | None,
    tol: float,
    clock: Clock,
    solver: str = "ENGINE",
    form: str = "dual",
) -> Solution:
    """Run the engine. Started from a backend's answer, this is polishing."""
    if (centre := far_centre(noun)) is not None:
        return solved_about(
            centre,
            noun,
            lambda near: derived_solution(near, derive(near), start, tol, clock, solver, form),
        )
    try:
        with serial_blas():
            point, certificate, trace = optimum(derivation.dual, start, tol, clock)
    except InfeasibleError as error:
        refuse_if_not_separable(derivation.primal, clock)
        raise infeasible(derivation, error.witness) from None
    except UnboundedError as error:
        raise unbounded(derivation, error.witness) from None
    point = with_least_slacks(derivation.program, point)
    judged = partial(as_derived_solution, noun, derivation, solver=solver, form=form)
    solution = judged(point, certificate)
    is_open = not (solution.certificate.optimal or clock.expired) and noun.unit(solution.level) == 1
    if is_open and (moved := best_rounding(derivation.program, point, tol)):
        # The engine's allowance was for its own scores. α keeps the multipliers' exact bounds.
        other = judged(moved, replace(certificate, rounding=0.0))
        if other.certificate.optimal:
            solution = replace(other, answer=replace(other.answer, alpha=solution.alpha))
            point, trace = moved, replace(trace, route=(*trace.route, "lattice rounding"))
    refuse_degenerate_extension(noun.base, solution)
    if solution.certificate.optimal:
        refuse_if_rescaling_breaks(
            derivation.primal,
            noun.unit(solution.level),
            lambda unit: derivation.evaluation(point.x / unit, point.multipliers).violations,
        )
    else:
        origin = _with_zero_w(derivation, point)
        zero = judged(origin, replace(certificate, stationarity=1.0, complementarity=math.inf))
        best = solution.certificate.primal - solution.certificate.rounding
        if zero.certificate.optimal or zero.certificate.primal < best:
            solution, point, trace = zero, origin, replace(trace, route=(*trace.route, "w = 0"))
    if solution.certificate.optimal:
        trace = replace(trace, stopped=Stop.CONVERGED.value)
    elif trace.stopped == Stop.CONVERGED:
        trace = replace(trace, stopped=Stop.FLOAT64.value)
    solution = finished(solution, replace(trace, route=("derived dual", *trace.route)), clock)
    ORIGINS[solution] = (kept := copy(derivation)), point
    del kept.dual  # It is large.
    return solution


@serial_blas()
def as_derived_solution(
    noun: Noun, derivation: Derivation, point: Point, engine: Certificate, solver: str, form: str
) -> Solution:
    """A point that the engine has judged, judged again by the user's own expressions."""
    x, multipliers = point.x, point.multipliers
    stated = derivation.evaluation(x, multipliers)
    certificate = certificate_of(derivation.program, point, stated, engine)
    if noun.is_sphere and np.ptp(noun.gram.first_copy[noun.gram.present]):
        # No sphere round distinct points is of size 0, however its terms cancel.
        certificate = replace(certificate, gap=relative_gap(certificate.primal, certificate.dual))
    prices, b = derivation.prices(x, multipliers), derivation.part("b", x)
    outputs = [_output(derivation, function, point, prices) for function in derivation.outputs]
    noise = certificate.complementarity + max(each.scores.error.max() for each in outputs)
    size = float(np.abs(b).max())
    is_sharp = noise <= np.sqrt(EPSILON) * max(size, 1.0)
    return solution_of(
        noun,
        derivation.outputs[0].gram.X,
        outputs,
        b,
        derivation.part(derivation.primal.level, x),
        certificate,
        row_multipliers=multipliers,
        b_room=derivation.room(point) if certificate.optimal else (0.0, 0.0),
        score_error=2 * (noise + 8 * EPSILON * size) if is_sharp else 0.0,
        objective=stated.objective,
        solver=solver,
        form=form,
        variables=derivation.variables(x),
        multipliers=derivation.named(multipliers),
    )


def start_from(derivation: Derivation, multipliers: Vector | None, coefs: Vector) -> Candidate:
    """From the multipliers of a problem of the same shape, or else the rows' coefficients in w."""
    if multipliers is not None and len(multipliers) == len(derivation.program.h):
        return derivation.dual.start(multipliers)
    return derivation.dual.start_at_rows(coefs.reshape(len(coefs), -1))


def refuse_if_not_separable(formulation: Any, clock: Clock) -> None:
    """Where the hard margin by itself is infeasible, the engine says so with its own witness."""
    qp = formulation.svm.base.qp
    if qp is not None and qp.is_hard and formulation.is_intact:
        minimize(qp, None, DEFAULT_TOL, clock)


def _with_zero_w(derivation: Derivation, point: Point) -> Point:
    """Every w at 0, with the best of the other unknowns. An unfinished answer must not be worse,
    and where thousands of constraints tie at such an optimum, only this point meets them all."""
    completion = Completion(derivation, 0 * point.multipliers)
    zeros = [score_rows(own.gram, None, np.zeros(own.gram.size)) for own in completion.functions]
    with suppress(InfeasibleError, UnboundedError):
        found = completion.of(zeros, None, {}, Clock(ZERO_W_SECONDS))
        return Point(found.x, point.multipliers, found.scores)
    return point


def _output(derivation: Derivation, function: Function, point: Point, prices: Vector) -> Output:
    gram, solved = function.gram, zip(derivation.program.functions, point.scores, strict=True)
    scores = next((scores for own, scores in solved if own is function), None)
    scores = scores or score_rows(gram, point.x[function.weights], None)
    if scores.expansion is not None and scores.expansion.any():
        return Output(scores, scores.expansion)
    square = derivation.program.squares[function.weights[0]] or 1.0
    coefs = prices[function.values] / square
    if gram.features is None:  # No term can act on a polynomial's monomials.
        return Output(scores, coefs)
    # The Lagrangian is level in w, so the points' prices balance those of w's own entries.
    v = -prices[function.weights] / square
    return Output(scores, coefs * factor_giving(gram, coefs, v, scores.w))
