"""The duality gap all along a line of answers, to QPs whose bounds are C times those of one.

With no ridge and finite boxes that hold 0, the gap at (w, μ) and β is at most the sum of

    Σ (upper − β)u⁺ + (β − lower)u⁻ + |excess| max |u|      and      a convex remainder.

The excess is what rounding leaves of a fixed Σβ = 0, and shrinking some of β takes it away. Along
the line each room is linear, and each u± convex. So the first part is at most a quadratic, whose
Bernstein coefficients pair one end's β with either end's u. The optimum is concave in C, and so at
least the line between the ends' dual values.
"""

import math
from typing import NamedTuple

import numpy as np

from svmqp.arrays import Indices, Mask, Vector
from svmqp.certificate.allowance import ASSEMBLY
from svmqp.certificate.duality import TOL_SHARE, Assessment
from svmqp.certificate.record import DEFAULT_TOL
from svmqp.certificate.scores import Scores, with_precise_rows
from svmqp.numerics.compiling import compiled
from svmqp.qp import DualQP, Terms, leftovers
from svmqp.qp.problem import residual


class End(NamedTuple):
    """An answer at one C."""

    C: float
    beta: Vector
    offsets: Vector
    scores: Scores
    residuals: Vector
    #: A lower bound on the optimum; and the relative gap, or β's infeasibility if that is more.
    dual: float
    gap: float
    #: By how much Σβ misses, where it is fixed; and the gap's convex remainder.
    excess: float
    remainder: float
    #: Whether any variable is inside its box.
    has_free: bool

    @classmethod
    def assessed(cls, unit: DualQP, C: float, at: Assessment) -> "End":
        """The remainder is ½‖w − Σβφ‖², and the same of a penalised intercept."""
        beta, offsets, bounds = at.candidate.beta, at.candidate.offsets, at.certificate
        (total,), share, scaling = (
            leftovers(unit, beta),
            bounds.stationarity,
            unit.intercept_scaling,
        )
        apart = at.scores.squared_norm * (share / (1 - share)) ** 2 if share < 1 else math.inf
        if 0 < scaling < math.inf:
            apart += (offsets[0] / scaling + scaling * total) ** 2
        excess = abs(total) * unit.fixes_sums
        remainder = min(abs(apart) / 2, abs(bounds.primal - bounds.dual)) + 2 * at.indefiniteness
        remainder += _shrinking(unit, excess)
        gaps = bounds.dual, bounds.error, excess, remainder
        has_free = bool(_is_free(unit, C, beta).any())
        return cls(C, beta, offsets, at.scores, at.residuals, *gaps, has_free)

    @classmethod
    def scored(cls, unit: DualQP, C: float, beta: Vector, scores: Scores) -> "End | None":
        """From the scores of β's own expansion, if they plainly bound its gap, which may be wide.

        That is much quicker than `assess`, to which it leaves every other case. Only `is_closed`
        says that β is optimal.
        """
        if scores.w is not None or not unit.gram.kernel.is_psd or unit.sums.any():
            return None
        (total,), u = leftovers(unit, beta), np.empty(unit.size)
        offset, primal, free = _primal(
            unit.terms, C, beta, total, scores.high, scores.low, scores.error, u
        )
        excess = abs(total) * unit.fixes_sums
        remainder = _shrinking(unit, excess)
        gap = _slack(unit.terms, C, beta, excess, beta != 0, u, scores.error) + remainder
        if not (dual := primal - gap) > 0:
            return None
        gaps = dual, max(gap / dual, excess / float(np.abs(beta).sum())), excess, remainder
        return cls(C, beta, np.array([offset]), scores, u, *gaps, free > 0)

    @property
    def is_closed(self) -> bool:
        return self.gap < TOL_SHARE * DEFAULT_TOL

    def margin_rows(self, unit: DualQP) -> Indices:
        """Those at which the gap charges for rounding in the scores."""
        is_near = np.abs(self.residuals) <= 4 * self.scores.error[unit.rows]
        return np.unique(unit.rows[is_near | _is_free(unit, self.C, self.beta)])

    def with_precise_margin(self, unit: DualQP) -> "End":
        scores = with_precise_rows(unit.gram, self.scores, self.margin_rows(unit))
        return self._replace(scores=scores, residuals=scores.residuals(unit, self.offsets))


def segment_gap(unit: DualQP, left: End, right: End) -> float:
    """A bound on the relative gap at every C between two ends. `unit` is the QP for C = 1."""
    ends, pairs = (left, right), np.zeros((2, 2))
    if min(left.dual, right.dual) <= 0:  # The optimum is 0 at every C, or the ends' gaps are wide.
        return max(left.gap, right.gap)
    support = (left.beta != 0) | (right.beta != 0)
    for at, end in enumerate(ends):
        u, errors = end.residuals, end.scores.error
        if unit.fixes_sums and not end.has_free:
            # Here b may be an interval, and the line starts where its own free variables put it.
            free = (left.beta < left.C * unit.upper) | (right.beta < right.C * unit.upper)
            free &= (left.beta > left.C * unit.lower) | (right.beta > right.C * unit.lower)
            shift = u[free].sum() / max(free.sum(), 1)
            u, errors = u - shift, errors + ASSEMBLY * abs(shift)
        for place, other in enumerate(ends):
            slack = _slack(unit.terms, other.C, other.beta, other.excess, support, u, errors)
            pairs[at, place] = slack + other.remainder
    crossed = (pairs[0, 1] + pairs[1, 0]) / (left.dual + right.dual)
    gaps = left.gap, right.gap, crossed, pairs[0, 0] / left.dual, pairs[1, 1] / right.dual
    # NaN must not pass for a closed gap, as it can with max.
    return math.inf if any(map(math.isnan, gaps)) else float(max(gaps))


def _is_free(unit: DualQP, C: float, beta: Vector) -> Mask:
    return (C * unit.lower < beta) & (beta < C * unit.upper)


def _shrinking(unit: DualQP, excess: float) -> float:
    """½‖Σδφ‖², for any change δ in β whose entries add up to the excess in size."""
    return float(excess * unit.gram.lengths.max()) ** 2 / 2 if excess else 0.0


@compiled
def _primal(
    qp: Terms,
    C: float,
    beta: Vector,
    total: float,
    high: Vector,
    low: Vector,
    errors: Vector,
    u: Vector,
) -> tuple[float, float, int]:
    """μ, and at most ½‖w‖² + Σβu, which the primal exceeds; NaN if either is not plain.

    It also counts the free variables, and fills in `u`.
    """
    offset, free = 0.0, 0
    for v in range(len(beta)):
        if qp.ridge[v] or not -math.inf < qp.lower[v] <= 0 <= qp.upper[v] < math.inf:
            return math.nan, math.nan, 0
        if C * qp.lower[v] < beta[v] < C * qp.upper[v]:
            free += 1
            offset += (high[qp.rows[v]] - qp.target[v] - offset) / free
    if qp.intercept_scaling < math.inf:
        offset = -(qp.intercept_scaling**2) * total
        primal = -offset * total / 2
    else:
        primal = 0.0 if free else math.nan
    for v in range(len(beta)):
        row = qp.rows[v]
        u[v] = residual(qp.target[v], qp.target_low[v], offset, high[row], low[row])
        primal += beta[v] * (high[row] / 2 + u[v])
        primal -= abs(beta[v]) * (2 * errors[row] + ASSEMBLY * abs(high[row]))
    return offset, primal, free


@compiled
def _slack(
    qp: Terms, C: float, beta: Vector, excess: float, support: Mask, u: Vector, errors: Vector
) -> float:
    """The gap's first part, with each u at its worst; infinite unless β is in its box."""
    total = largest = 0.0
    for v in range(len(beta)):
        above, below, error = (
            C * qp.upper[v] - beta[v],
            beta[v] - C * qp.lower[v],
            errors[qp.rows[v]],
        )
        if not (above >= 0 and below >= 0 and abs(u[v]) + error < math.inf):
            return math.inf
        total += above * max(error + u[v], 0.0) + below * max(error - u[v], 0.0)
        # Rounding in Cᵢ moves a bound on β, at the price of that row's residual.
        total += ASSEMBLY * abs(beta[v] * u[v])
        largest = max(largest, abs(u[v]) + error) if support[v] else largest
    return total + excess * largest
