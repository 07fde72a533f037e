"""Solving a derived dual in which one multiplier sets the boxes of many others.

A budget on the slacks, Σζ ≤ B, gives 0 ≤ αᵢ ≤ C + λ: an equality for each row, all sharing λ. With
λ held, presolve makes boxes of them again. The dual's value is concave and piecewise quadratic in
λ, so a search on its slope ends at the optimum (Lagrangian relaxation; Everett, 1963).
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svmqp.certificate import Certificate
from svmqp.derivation import DerivedDual, Point, between
from svmqp.engine import Clock, minimize
from svmqp.errors import InfeasibleError, UnboundedError
from svmqp.qp import Candidate
from svmqp.trace import Trace

# The engine takes fewer equalities than this as they stand, in less time than a search.
MANY_EQUALITIES = 300
# Each shared multiplier multiplies the solves by ten or so.
MOST_SHARED = 2
MOST_TRIALS, GROWTH = 60, 4.0
# The search goes on to this share of the tolerance, so that it ends on the optimum's own piece.
SEARCH_SHARE = 1e-4


class Found(NamedTuple):
    point: Point
    #: The engine's, for the QP that it was given.
    certificate: Certificate
    trace: Trace


class _Trial(NamedTuple):
    price: float
    slope: float
    found: Found

    @property
    def intercept(self) -> float:
        """Of its tangent to the dual's value."""
        return self.found.certificate.dual - self.price * self.slope


def optimum(dual: DerivedDual, start: Candidate | None, tol: float, clock: Clock) -> Found:
    left = dual.presolved.dual
    uses = np.diff(left.G[:, left.is_removable].indptr)
    if 0 < np.count_nonzero(uses >= MANY_EQUALITIES) <= MOST_SHARED:
        # Some values of the multiplier may leave no optimum. The whole dual then decides.
        with suppress(InfeasibleError, UnboundedError):
            if found := _searched(dual, int(uses.argmax()), start, tol, clock):
                return found
    result, trace = minimize(dual.qp, start, tol, clock)
    return Found(dual.point(result), result.certificate, trace)


def _searched(
    dual: DerivedDual, shared: int, start: Candidate | None, tol: float, clock: Clock
) -> Found | None:
    left, ends = dual.presolved.dual, dict[bool, _Trial]()
    row, lower, upper = left.G[[shared]], left.lower[shared], left.upper[shared]
    step = float(np.median(np.abs(left.constants[row.indices] / row.data))) or 1.0
    multipliers = None if start is None else dual.multipliers(start.beta)
    price = 0.0 if multipliers is None else dual.presolved.reduced(multipliers)[shared]
    sides, first = list[bool](), None
    for _ in range(MOST_TRIALS):
        price = float(np.clip(price, lower, upper))
        held = DerivedDual(dual.program, dual.presolved.holding(shared, price))
        found = optimum(held, None if multipliers is None else held.start(multipliers), tol, clock)
        first = first or found.trace
        route = tuple(
            dict.fromkeys(("search on a shared multiplier", *first.route, *found.trace.route))
        )
        trace = Trace(route, first.start, found.trace.stopped)
        found = Found(found.point._replace(room={}), found.certificate, trace)
        slope = float(left.target[shared] - (row @ found.point.x)[0])
        if not slope or price == (upper if slope > 0 else lower) or clock.expired:
            return found
        multipliers, ends[slope > 0] = found.point.multipliers, _Trial(price, slope, found)
        sides.append(slope > 0)
        if len(ends) == 1:
            price, step = price + np.sign(slope) * step, GROWTH * step
            continue
        below, above = ends[True], ends[False]
        # The mixture of the two points that meets the constraint, and what it may cost.
        share = above.slope / (above.slope - below.slope)
        nearest = max(below, above, key=lambda end: end.found.certificate.dual).found
        best = nearest.certificate
        gap = min(
            share * below.intercept + (1 - share) * above.intercept - best.dual,
            share * below.slope * (above.price - below.price),
        )
        if gap <= max(SEARCH_SHARE * tol * abs(best.dual), best.rounding):
            x, scores = between(dual.program, below.found.point, above.found.point, share)
            point = Point(x, nearest.point.multipliers, scores)
            rounding = max(end.found.certificate.rounding for end in (below, above))
            return Found(point, replace(best, rounding=rounding), found.trace)
        if sides[-3:] == [sides[-1]] * 3:  # The secant crawls towards a kink, where tangents meet.
            price, sides = (above.intercept - below.intercept) / (below.slope - above.slope), []
        else:
            price = share * below.price + (1 - share) * above.price
        price = min(max(price, below.price), above.price)
    return None
