"""Weak duality: any feasible β bounds the optimum from below, and any (w, μ) from above."""

import numpy as np

from svmqp.arrays import EPSILON, Indices
from svmqp.phrases import Phrase
from svmqp.proof.gram import Enclosure
from svmqp.proof.rational_qp import RationalQP, Variable
from svmqp.proof.rationals import ONE, ZERO, Numbers, Rational, objects, rational, total, zeros
from svmqp.proof.record import UnprovableError

# A float64 β this near an end of its box, relatively, is that end as the solver had it: Cᵢ took a
# few roundings, and a `NuMargin`'s α was divided by ρ.
AT_BOUND = rational(16 * EPSILON)


def feasible_point(qp: RationalQP, beta: Numbers, order: Indices) -> Numbers:
    """An exactly feasible point near β. The variables fix the sums in the given order."""
    point = objects(map(_snapped, qp.variables, beta))
    for group, excess in enumerate(qp.leftovers(point)):
        for index in order[qp.group[order] == group]:
            if not excess:
                break
            moved = qp.variables[index].clipped(point[index] - excess)
            excess -= point[index] - moved
            point[index] = moved
    if not qp.is_feasible(point):
        raise UnprovableError(
            Phrase(
                "In exact arithmetic {nu} is a rounding past the most that these rows allow, so "
                "there is no optimum."
            ),
            "Lower it, as with math.nextafter(nu, 0).",
        )
    return point


def squared_norm(coefs: Numbers, scores: Enclosure) -> Rational:
    """An upper bound on cᵀKc, from bounds on Kc."""
    return total(coefs * np.where(coefs > 0, scores.high, scores.low))


def dual_bound(qp: RationalQP, beta: Numbers, norm: Rational, scale: Rational = ONE) -> Rational:
    """The dual at the feasible point β / scale, given at least βᵀKβ."""
    pairs = list(zip(qp.variables, beta, strict=True))
    linear = total(v.target * value for v, value in pairs)
    curved = norm + total(v.ridge * value**2 for v, value in pairs if v.ridge)
    return (linear * scale - (curved + qp.lift * total(beta) ** 2) / 2) / scale**2 + qp.constant


def primal_bound(
    qp: RationalQP, norm: Rational, scores: Enclosure, offsets: Numbers
) -> Rational | None:
    """The primal at (w, μ), given at least ‖w‖². None if no multiple of it is feasible."""
    if not qp.sums:
        # The intercept is penalised, or else absent.
        norm, offsets = (norm + offsets[0] ** 2 / qp.lift, offsets) if qp.lift else (norm, zeros(1))
    # Each residual is its target plus a term, which lies between two ends.
    terms = [
        (variable, term)
        for end in scores
        for variable, term in zip(qp.variables, offsets[qp.group] - end[qp.rows], strict=True)
    ]
    # Dividing (w, μ) by the worst margin can make it meet the hard constraints.
    factors = [-v.target / term for v, term in terms if term and v.loss(v.target + term) is None]
    scale = max((each for each in factors if each > 0), key=lambda s: abs(s - 1), default=ONE)
    losses = [v.loss(v.target + scale * term) for v, term in terms]
    if any(loss is None for loss in losses):
        return None
    # A loss is convex, so over an interval it is largest at one end.
    loss = total(objects(losses).reshape(2, -1).max(axis=0))
    gain = total(offsets * objects(qp.sums)) if qp.sums else ZERO
    return scale**2 * norm / 2 - scale * gain + loss + qp.constant


def _snapped(variable: Variable, value: Rational) -> Rational:
    for end in (variable.lower, variable.upper):
        if end is not None and abs(value - end) <= AT_BOUND * abs(end):
            return end
    return variable.clipped(value)
