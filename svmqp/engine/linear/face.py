"""Conjugate gradients on the dual's free variables, where sweeps have found those but are slow.

The preconditioner is the diagonal, with the groups' sums held (Gould, Hribar and Nocedal, 2001).
"""

import numpy as np

from svmqp.arrays import TINY, Indices, Vector
from svmqp.numerics.linking import linked_reordered
from svmqp.numerics.products import add_row, row_dot
from svmqp.numerics.rows import Rows
from svmqp.qp import Terms

MOST_ITERATIONS = 150
# They stop once clipping to the box would leave violations this many times those that are left.
OVERSHOOT = 3.0


@linked_reordered
def descend_face(
    X: Rows,
    rows: Indices,
    qp: Terms,
    lengths: Vector,
    penalty: float,
    beta: Vector,
    w: Vector,
    excess: Vector,
    free: Indices,
    goal: float,
) -> int:
    """Improve β, (w, μ) and the sums' excess, down to violations of `goal`. Returns its passes."""
    table, sums = np.zeros((4, len(free))), np.zeros((2, len(excess)))
    gradient, gains, direction, step = table[0], table[1], table[2], table[3]
    image, offsets, size = np.empty(X.width), w[X.width :], np.inf
    for i, v in enumerate(free):
        gradient[i] = qp.target[v] + offsets[qp.group[v]] - qp.ridge[v] * beta[v]
        gradient[i] -= row_dot(X, rows[v], w) if rows[v] >= 0 else 0.0
        gains[i] = 1 / (lengths[v] * lengths[v] + qp.ridge[v] + penalty)
        sums[0, qp.group[v]] += gains[i]
    for i, v in enumerate(free):  # The first step clears the excess.
        direction[i] = -excess[qp.group[v]] * gains[i] / sums[0, qp.group[v]]
    curved = np.empty(len(free))
    for turn in range(MOST_ITERATIONS):
        for k in range(X.width):
            image[k] = 0.0
        for i, v in enumerate(free):
            if rows[v] >= 0:
                add_row(X, rows[v], direction[i], image)
        curvature = 0.0
        for i, v in enumerate(free):
            curved[i] = qp.ridge[v] * direction[i]
            curved[i] += row_dot(X, rows[v], image) if rows[v] >= 0 else 0.0
            curvature += curved[i] * direction[i]
        if turn and not curvature > 1e-8 * size:
            break  # The face is flat.
        length, overshoot = size / curvature if turn else 1.0, 0.0
        for i, v in enumerate(free):
            step[i] += length * direction[i]
            gradient[i] -= length * curved[i]
            sums[1, qp.group[v]] += gains[i] * gradient[i]
            outside = max(beta[v] + step[i] - qp.upper[v], qp.lower[v] - beta[v] - step[i])
            overshoot = max(overshoot, outside / gains[i])
        before, size, worst = size, 0.0, 0.0
        for i, v in enumerate(free):
            gradient[i] -= sums[1, qp.group[v]] / sums[0, qp.group[v]]
            size, worst = size + gains[i] * gradient[i] * gradient[i], max(worst, abs(gradient[i]))
        for group in range(len(excess)):
            offsets[group], sums[1, group] = (
                offsets[group] - sums[1, group] / (sums[0, group] + TINY),
                0,
            )
        if not worst > max(goal, overshoot / OVERSHOOT):
            break
        for i in range(len(free)):
            direction[i] = gains[i] * gradient[i] + size / before * direction[i]
    for i, v in enumerate(free):
        new = min(max(beta[v] + step[i], qp.lower[v]), qp.upper[v])
        change, beta[v] = new - beta[v], new
        excess[qp.group[v]] += change
        if rows[v] >= 0:
            add_row(X, rows[v], change, w)
    return turn + 2
