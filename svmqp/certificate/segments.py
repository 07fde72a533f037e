"""The duality gap all along a line of answers, to QPs whose bounds are C times those of one.

With no ridge and finite boxes, the gap is Σ (upper − β)u⁺ + (β − lower)u⁻. Along the line each room
is linear and each u± convex. So the gap is at most a quadratic, whose Bernstein coefficients pair
one end's rooms with either end's u. The optimum is concave in C, and so at least the line between
the ends' dual values.
"""

from typing import NamedTuple

import numpy as np

from svmqp.arrays import Indices, Vector
from svmqp.certificate.duality import TOL_SHARE, Assessment
from svmqp.certificate.record import DEFAULT_TOL
from svmqp.certificate.scores import Scores, with_precise_rows
from svmqp.numerics.compiling import compiled
from svmqp.qp import DualQP, leftovers


class End(NamedTuple):
    """An answer at one C, with β inside its box."""

    C: float
    beta: Vector
    offsets: Vector
    scores: Scores
    residuals: Vector
    #: The dual's value, and the relative gap.
    dual: float
    gap: float

    @classmethod
    def assessed(cls, C: float, at: Assessment) -> "End":
        point, bounds = at.candidate, at.certificate
        return cls(C, point.beta, point.offsets, at.scores, at.residuals, bounds.dual, bounds.error)

    @classmethod
    def scored(cls, unit: DualQP, C: float, beta: Vector, scores: Scores) -> "End | None":
        """From the scores of β's own expansion, if they plainly show it to be optimal.

        That is much quicker than `assess`, to which it leaves every other case.
        """
        is_plain = not (unit.ridge.any() or unit.is_hard or unit.sums.any())
        if not (is_plain and scores.w is None and unit.gram.kernel.is_psd):
            return None
        (excess,), values = leftovers(unit, beta), scores.high[unit.rows]
        free = np.flatnonzero((C * unit.lower < beta) & (beta < C * unit.upper))
        if not unit.fixes_sums:
            offset, price = -(unit.intercept_scaling**2) * excess, 0.0
        else:
            offset = (values[free] - unit.target[free]).sum() / max(len(free), 1)
            # The optimal μ is within the range of the thresholds, and is the price of an excess.
            price = 2 * abs(excess) * np.abs(values - unit.target).max()
        u = scores.residuals(unit, offsets := np.array([offset]))
        dual = float(beta @ (unit.target - values / 2) + offset * excess / 2)
        gap = _slack(unit.lower, unit.upper, unit.rows, C, beta, u, scores.error) + price
        if not gap < TOL_SHARE * DEFAULT_TOL * dual or (unit.fixes_sums and not len(free)):
            return None
        return cls(C, beta, offsets, scores, u, dual, float(gap / dual))

    def with_precise_margin(self, unit: DualQP) -> "End":
        errors = self.scores.error[unit.rows]
        is_near = np.abs(self.residuals) <= 4 * errors
        is_near |= (self.C * unit.lower < self.beta) & (self.beta < self.C * unit.upper)
        scores = with_precise_rows(unit.gram, self.scores, np.unique(unit.rows[is_near]))
        return self._replace(scores=scores, residuals=scores.residuals(unit, self.offsets))


def segment_gap(unit: DualQP, left: End, right: End) -> float:
    """A bound on the relative gap at every C between two ends. `unit` is the QP for C = 1."""
    ends, pairs = (left, right), np.zeros((2, 2))
    if min(left.dual, right.dual) <= 0:  # The optimum is 0 at every C, or the ends' gaps are wide.
        return max(left.gap, right.gap)
    rises = [end.beta < end.C * unit.upper for end in ends]
    falls = [end.beta > end.C * unit.lower for end in ends]
    for at, end in enumerate(ends):
        u = end.residuals
        if unit.fixes_sums and not (rises[at] & falls[at]).any():
            # Here b may be an interval, and the line starts where its own free variables put it.
            free = (rises[0] | rises[1]) & (falls[0] | falls[1])
            u = u - u[free].sum() / max(free.sum(), 1)
        for place, (C, beta, *_) in enumerate(ends):
            pairs[at, place] = _slack(
                unit.lower, unit.upper, unit.rows, C, beta, u, end.scores.error
            )
    crossed = (pairs[0, 1] + pairs[1, 0]) / (left.dual + right.dual)
    own = pairs[0, 0] / left.dual, pairs[1, 1] / right.dual
    return float(max(left.gap, right.gap, crossed, *own))


@compiled
def _slack(
    lower: Vector, upper: Vector, rows: Indices, C: float, beta: Vector, u: Vector, errors: Vector
) -> float:
    """Σ (upper − β)u⁺ + (β − lower)u⁻, with each u at its worst. No term is negative."""
    total = 0.0
    for v in range(len(beta)):
        total += abs(C * upper[v] - beta[v]) * max(errors[rows[v]] + u[v], 0.0)
        total += abs(beta[v] - C * lower[v]) * max(errors[rows[v]] - u[v], 0.0)
    return total
