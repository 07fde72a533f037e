"""The proof for a noun that states its dual QP: the two bounds, then the exact optimum."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from svmqp.arrays import EPSILON, Indices, Vector
from svmqp.certificate import certify
from svmqp.errors import TooLargeError
from svmqp.phrases import Message, Phrase
from svmqp.proof.bounds import dual_bound, feasible_point, primal_bound, squared_norm
from svmqp.proof.gram import Enclosure, RigorousGram
from svmqp.proof.pivoting import MOST_WORK, USUAL_WORK, Optimum, Pivoting
from svmqp.proof.rational_qp import RationalQP, rational_qp
from svmqp.proof.rationals import (
    ONE,
    ZERO,
    Numbers,
    Rational,
    fraction,
    objects,
    rational,
    rationals,
    total,
)
from svmqp.proof.record import USE_BOUNDS, ExactOptimum, Proof, UnprovableError
from svmqp.qp import Candidate, DualQP
from svmqp.results import Solution
from svmqp.svms import SVM, Answer, NuMargin, NuRegression

ROUNDED = "Some of the dual's coefficients are float64 numbers, as its noun worked them out."
# A solution with a wider gap is not the optimum to rounding, and its active set says little.
NEARLY_OPTIMAL = Fraction(1, 10**6)
# A β this small beside the largest is taken for a zero, until a pivot shows otherwise.
NEGLIGIBLE = 1024 * EPSILON


class _Point(NamedTuple):
    """A `Candidate` in rationals. The model is the user's own floats, times `scale`."""

    beta: Numbers
    offsets: Numbers
    w: Vector | None
    expansion: Vector | None
    scale: Rational


def stated_proof(svm: SVM, solution: Solution, exact: bool | None) -> Proof:
    assert svm.qp is not None
    gram, qp, candidate = RigorousGram(svm.gram), rational_qp(svm), svm.encode(solution.answer)
    if exact and not gram.is_rational:
        raise UnprovableError(_irrational(svm), USE_BOUNDS)
    order = _freest_first(svm.qp, candidate, solution.scores * svm.score_scale(candidate.offsets))
    point = _encoded(svm, solution.answer, candidate)
    beta = feasible_point(qp, point.beta, order)
    bounds, scores = _bounds(qp, gram, point, beta)

    if not gram.is_rational:
        return replace(bounds, note=_irrational(svm))
    if exact is False:
        return replace(bounds, note="The exact optimum was not asked for.")
    # A rounded model may miss a hard constraint, and then the bounds say nothing of its nearness.
    is_rounded = svm.qp.interpolates or (
        bounds.upper == math.inf and certify(svm.qp, candidate).certificate.optimal
    )
    if exact is None and not is_rounded and not _is_near(bounds, svm.qp, candidate):
        note = Message("The solution is not near the optimum.", Phrase("Pass {exact=True}."))
        return replace(bounds, note=note)
    sizes = np.abs(candidate.beta)
    start = feasible_point(qp, np.where(sizes > NEGLIGIBLE * sizes.max(), point.beta, ZERO), order)
    pivoting = Pivoting(qp, gram, beta, scores.low, MOST_WORK if exact else USUAL_WORK)
    try:
        optimum = pivoting.optimum(start, order)
    except TooLargeError as error:
        if exact:
            raise
        longer = Phrase("With {exact=True}, prove tries for longer.")
        return replace(bounds, note=Message(error.message, longer))
    return replace(bounds, exact=_decoded(svm, qp, gram, optimum))


def _bounds(
    qp: RationalQP, gram: RigorousGram, point: _Point, beta: Numbers
) -> tuple[Proof, Enclosure]:
    """What the point's model and this feasible β prove; and Kβ."""
    coefs, every = qp.per_row(beta), np.arange(qp.n_samples)
    if point.w is not None:
        values, norm = gram.weighted(point.w)
        values, norm = values * point.scale, norm * point.scale**2
        model, (scores,) = Enclosure(values, values), gram.times([coefs], every)
    else:
        expansion = coefs if point.expansion is None else rationals(point.expansion) * point.scale
        model, scores = gram.times([expansion, coefs], every)
        norm = squared_norm(expansion, model)
    primal = primal_bound(qp, norm, model, point.offsets)
    dual = dual_bound(qp, beta, squared_norm(coefs, scores))
    upper = math.inf if primal is None else fraction(primal)
    return Proof(
        upper, fraction(dual), None, assumptions=(ROUNDED,) if qp.has_floats else ()
    ), scores


def _freest_first(qp: DualQP, candidate: Candidate, f: Vector) -> Indices:
    """The variables by what it costs to move them. A guess: no bound's truth rests on it."""
    beta, offsets = candidate.beta, candidate.offsets
    gradient = qp.target - f[qp.rows] + (offsets - offsets.mean())[qp.group] - qp.ridge * beta
    room = np.minimum(beta - qp.lower, qp.upper - beta)
    is_held = room <= NEGLIGIBLE * np.abs(beta).max()
    prices = np.abs(gradient) + EPSILON * np.abs(beta).max() * qp.gram.lengths[qp.rows] ** 2
    return np.lexsort((prices, is_held, qp.lower == qp.upper))


def _is_near(bounds: Proof, qp: DualQP, candidate: Candidate) -> bool:
    """Where the optimum is zero, all of the gap is the w that β's rounding leaves."""
    if isinstance(bounds.primal, float) or isinstance(bounds.dual, float):
        return False
    size = max(abs(bounds.primal), abs(bounds.dual))
    rounding = NEGLIGIBLE * float(np.abs(candidate.beta) @ qp.gram.lengths[qp.rows])
    return bounds.primal - bounds.dual - NEARLY_OPTIMAL * size <= rounding * rounding


def _irrational(svm: SVM) -> str:
    return f"{svm.kernel!r} has irrational values, so the optimum need not be rational."


def _encoded(svm: SVM, answer: Answer, rounded: Candidate) -> _Point:
    """`SVM.encode`, without the rounding that multiplying a `NuMargin`'s answer by ρ brings."""
    if isinstance(svm, NuMargin) and answer.level is not None and answer.level > 0:
        scale = rational(answer.level)
        beta = rationals(svm.coefficients(answer.alpha)) * scale
        offsets = (objects([ONE, -ONE]) + rational(answer.b)) * scale
        return _Point(beta, offsets, answer.w, answer.expansion, scale)
    beta, offsets = rationals(rounded.beta), rationals(rounded.offsets)
    return _Point(beta, offsets, rounded.w, rounded.expansion, ONE)


def _decoded(svm: SVM, qp: RationalQP, gram: RigorousGram, optimum: Optimum) -> ExactOptimum:
    """`SVM.decode`, exactly."""
    offsets, level, scale = optimum.offsets, None, ONE
    if isinstance(svm, NuMargin | NuRegression):
        level = (offsets[1] - offsets[0]) / 2
        if isinstance(svm, NuMargin):
            level = -level
            scale = level if level > 0 else ONE
    coefs, w = qp.per_row(optimum.beta), None
    if gram.has_features:
        w = np.full(gram.points.width, Fraction(0), dtype=object)
        w[gram.points.used] = [fraction(weight / scale) for weight in gram.points.combine(coefs)]
    signs = rationals(svm.coefficients(np.ones(svm.n_samples)))
    return ExactOptimum(
        w=None if w is None else tuple(w),
        b=fraction(total(offsets) / len(offsets) / scale),
        alpha=tuple(map(fraction, coefs * signs / scale)),
        objective=fraction(optimum.objective),
        level=None if level is None else fraction(level),
    )
