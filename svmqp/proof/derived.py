"""From the solution of a derived problem to its proof: the points that the two bounds start from.

All of this is in float64, and no bound's truth rests on it.
"""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from svmqp.arrays import EPSILON, Vector
from svmqp.builders.derivations import Derivation, derive
from svmqp.certificate import DEFAULT_TOL
from svmqp.certificate.scores import score_rows
from svmqp.derivation import DerivedDual, Point, Program, between
from svmqp.engine import Clock, minimize
from svmqp.errors import InfeasibleError, NoDualError, UnboundedError
from svmqp.kernels.gram import Gram
from svmqp.numerics.rows import stacked
from svmqp.proof.gram import check_provable
from svmqp.proof.program import RationalProgram
from svmqp.proof.rationals import fraction
from svmqp.proof.record import Proof, UnprovableError
from svmqp.recovery.completion import Completion
from svmqp.recovery.derived import derived_solution
from svmqp.results import Solution

COMPILED = (
    "The problem is the QP that CVXPY compiled from its terms, whose coefficients are float64 "
    "numbers: a product such as C × weight was rounded once."
)
FACTORED = "Its quadratic form is replaced by a float64 Cholesky factor's, which rounding moves."
# A model that breaks a constraint by more than this share is not repaired.
LARGEST_VIOLATION = 1e-8
# Whatever the slacks miss of their best is charged to the solution, so they are found more finely.
COMPLETION_TOL = 1e-12
# An inner point meets each inequality with this share of its terms to spare, and at most this
# share of it is mixed into the solution.
SPARE, LARGEST_SHARE = 1e-6, 1e-2


def derived_proof(solution: Solution) -> Proof:
    try:
        derivation = derive(solution.svm)
    except NoDualError as error:
        cause = f"A proof needs a QP. {error.cause}"
        raise UnprovableError(cause, "Use solution.certificate instead.") from None
    check_provable(derivation.outputs[0].gram.kernel)
    program, multipliers = derivation.program, solution.answer.multipliers
    exact = RationalProgram(program)
    if multipliers is None or multipliers.shape != program.h.shape:
        found = derived_solution(solution.svm, derivation, None, DEFAULT_TOL, Clock())
        multipliers = np.asarray(found.answer.multipliers)
    lower, upper = exact.lower_bound(multipliers), None
    with suppress(UnboundedError):
        point = _completed(derivation, solution, multipliers)
        if derivation.evaluation(point.x, multipliers).violation <= LARGEST_VIOLATION:
            point = _strictly_feasible(program, point)
            upper = exact.upper_bound(point.x, point.scores)
    notes = {
        "No exactly feasible point was found beside the solution's model.": upper is None,
        "No exactly feasible multipliers were found beside the solution's.": lower is None,
        "The exact optimum is not sought where the dual is derived.": True,
    }
    return Proof(
        math.inf if upper is None else fraction(upper),
        -math.inf if lower is None else fraction(lower),
        None,
        " ".join(note for note, applies in notes.items() if applies),
        (COMPILED, FACTORED) if program.lift.any() else (COMPILED,),
    )


def _completed(derivation: Derivation, solution: Solution, multipliers: Vector) -> Point:
    """The solution's model and named variables, with the best slacks for them."""
    answer, gram = solution.answer, derivation.outputs[0].gram
    scale = solution.svm.unit(answer.level)
    completion = Completion(derivation, multipliers, COMPLETION_TOL)
    if answer.w is not None:
        model = [score_rows(gram, w, None) for w in np.atleast_2d(scale * answer.w.T)]
    else:
        coefs = np.atleast_2d(scale * _expansion(solution, gram).T)
        model = [score_rows(gram, None, own) for own in coefs]
    level = derivation.primal.level
    given = {**solution.variables, **({level: answer.level} if level else {})}
    variables = {
        name: given[name]
        for name, columns in completion.columns.items()
        if name != "zeta" and name in given and np.shape(given[name]) == columns.shape
    }
    found = completion.of(model, scale * answer.b, variables, Clock())
    return Point(found.x, multipliers, found.scores)


def _expansion(solution: Solution, gram: Gram) -> Vector:
    """Over all the function's points. The answer lists only those further ones that it uses."""
    answer = solution.answer
    at_rows = (
        solution.svm.coefficients(answer.alpha) if answer.expansion is None else answer.expansion
    )
    coefs = np.zeros((gram.size, *at_rows.shape[1:]))
    coefs[: len(at_rows)] = at_rows
    if answer.further is not None:
        points, further = answer.further
        places = Gram(gram.kernel, stacked([gram.X, points])).first_copy[gram.size :]
        if places.max() >= gram.size:
            raise UnprovableError(
                "The solution uses points that its problem does not.",
                "Make the variant's change give the same terms each time.",
            )
        np.add.at(coefs, places, further)
    return coefs


def _strictly_feasible(program: Program, point: Point) -> Point:
    """Moved just far enough towards an inner point to outweigh its rounding (Jansson, 2004).

    The inner point is the optimum under tighter inequalities. Without one, pivots must do it all.
    """
    x, M, rows = point.x, program.M, ~program.is_equality
    terms = abs(M) @ np.abs(x) + np.abs(program.h)
    terms += terms.sum() / max(len(terms), 1) or 1.0
    dual = DerivedDual(replace(program, h=program.h - SPARE * terms * rows))
    try:
        inner = dual.point(
            minimize(dual.qp, dual.start(point.multipliers), DEFAULT_TOL, Clock())[0]
        )
    except (InfeasibleError, UnboundedError):
        return point
    errors = np.zeros(program.size)
    for function, scores in zip(program.functions, point.scores, strict=True):
        errors[function.values] = scores.resolution
    needed = np.maximum(4 * (abs(M) @ errors + EPSILON * terms) - (M @ x + program.h), 0.0)[rows]
    spare = (M @ inner.x + program.h)[rows]
    if not (needed <= LARGEST_SHARE * spare)[needed > 0].all():
        return point
    share = float((needed[needed > 0] / spare[needed > 0]).max(initial=0.0))
    x, mixed = between(program, inner, point, share)
    return Point(x, point.multipliers, mixed)
