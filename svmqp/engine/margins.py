"""Aiming a little past the margin, so that float64 alone can certify a large C.

A free row lies on its margin, and the certificate must charge its rounding at C, as the row might
be on the costly side. Past the margin, it is charged only at β. Double-double scores would close
the gap as well, but at some twenty times the cost of a pass.
"""

import math
from dataclasses import replace

import numpy as np

from svmqp.arrays import Vector
from svmqp.engine.iterate import Iterate
from svmqp.numerics.linking import linked
from svmqp.qp import Terms

# Rounding may take this share of the gap that is aimed for.
SHARE = 0.3
# The shift is this many times the scores' allowance, and never more than that share of a target.
HEADROOM, LARGEST = 1.25, 1e-10
# With fewer multiply-adds than this among the free rows, double-double is cheap, and more exact.
LEAST_WORK = 1e6
# A score's allowance, in units of the noise in its gradient; and how many rows' are looked at.
ALLOWANCE, SAMPLE = 8, 48


def widen_in_place(state: Iterate, aim: float) -> None:
    """`widen_margins` on the working copy, by the allowance of a sample of the free rows."""
    qp, free = state.qp, np.flatnonzero(state.free & (state.qp.ridge == 0))
    if len(free) ** 2 * qp.gram.tiles.value_cost <= LEAST_WORK:
        return
    error = ALLOWANCE * float(state.evaluate(free[:: len(free) // SAMPLE + 1], False)[1].max())
    terms = qp.terms._replace(target_low=qp.terms.target_low.copy())
    if widen_margins(terms, state.beta, error, qp.gram.tiles.value_cost, aim):
        state.place(state.beta, state.gradient + (terms.target_low - qp.terms.target_low))
        state.qp = state.problem.qp = replace(qp, target_low=terms.target_low)


@linked
def widen_margins(qp: Terms, beta: Vector, error: float, value_cost: float, aim: float) -> bool:
    """Move the targets, if that pays for scores with this allowance. Returns whether it did."""
    objective = exposure = weight = largest = free = 0.0
    for v in range(len(beta)):
        objective += beta[v] * qp.target[v] / 2
        weight, largest = weight + abs(beta[v]), max(largest, abs(qp.target[v]))
        if qp.lower[v] < beta[v] < qp.upper[v] and qp.ridge[v] == 0:
            exposure, free = exposure + qp.upper[v] - qp.lower[v] - abs(beta[v]), free + 1
    goal, shift = SHARE * aim * objective, HEADROOM * error
    pays = weight * shift < goal < exposure * error < math.inf
    if not (pays and shift < LARGEST * largest and free * free * value_cost > LEAST_WORK):
        return False
    for v in range(len(beta)):
        if qp.ridge[v] == 0 and qp.lower[v] * qp.upper[v] == 0:
            qp.target_low[v] += shift if qp.upper[v] > 0 else -shift
    return True
