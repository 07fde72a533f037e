"""Clearing rounding out of β: off the sums, and from between a variable and its bound."""

import numpy as np

from svmqp.arrays import EPSILON, Indices, Vector
from svmqp.numerics.linking import linked
from svmqp.qp import Terms
from svmqp.qp.feasible import group_excess

# A variable this few roundings of Σ|β| from a bound is there but for rounding.
SNAP = 4 * EPSILON
# A row that lies on the margin with α = 0 can be left this many such roundings off it.
DEGENERATE = 100.0
# It is never moved by more than this share of its box.
NARROW_BOX = 1e-3


@linked
def snap_to_bounds(
    qp: Terms, lengths: Vector, beta: Vector, variables: Indices, share: float
) -> bool:
    """Move those that rounding alone keeps off a bound, and return whether any moved.

    Together they move no more than `share` of the rounding in Σβ, nor of that in w. So for a share
    of up to 1, the gradient stays as right as it was.
    """
    total = squares = moments = moment_squares = 0.0
    for v in range(len(beta)):
        size, moment = abs(beta[v]), abs(beta[v]) * lengths[v]
        total, squares = total + size, squares + size * size
        moments, moment_squares = moments + moment, moment_squares + moment * moment
    allowed = share * SNAP * min(total, 4 * squares**0.5)
    allowed_moment = share * SNAP * min(moments, 4 * moment_squares**0.5) or 1.0
    # The nearest go first: each pass takes those within sixteen times the last one's price.
    left, highest, is_waiting = 1.0, 16.0**-3, True
    while is_waiting and highest <= 1:
        is_waiting = False
        for v in variables:
            lower, upper = qp.lower[v], qp.upper[v]
            nearest = lower if beta[v] - lower <= upper - beta[v] else upper
            distance = abs(beta[v] - nearest)
            if 0 < distance <= min(allowed, NARROW_BOX * (upper - lower)) and qp.ridge[v] == 0:
                price = max(distance / allowed, distance * lengths[v] / allowed_moment)
                if price <= min(highest, left):
                    beta[v], left = nearest, left - max(price, EPSILON)
                is_waiting = is_waiting or price > highest
        highest *= 16
    return left < 1


@linked
def sum_correction(qp: Terms, beta: Vector, variables: Indices) -> Vector:
    """A step on these variables that clears the rounding out of the sums, on each's roomiest."""
    excess, step = group_excess(qp, beta), np.zeros(len(variables))
    rooms, absorbers = np.zeros(len(excess)), np.empty(len(excess), np.intp)
    for i, v in enumerate(variables):
        room = min(beta[v] - qp.lower[v], qp.upper[v] - beta[v])
        if room > rooms[qp.group[v]]:
            rooms[qp.group[v]], absorbers[qp.group[v]] = room, i
    for group in range(len(excess)):
        if rooms[group] > 0:
            v = variables[absorbers[group]]
            below, above = qp.lower[v] - beta[v], qp.upper[v] - beta[v]
            step[absorbers[group]] = min(max(-excess[group], below), above)
    return step
