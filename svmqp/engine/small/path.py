"""The compiled loop from warm starts: one that is given, and then each optimum in turn."""

import numpy as np

from svmqp.arrays import Indices, Matrix, Vector
from svmqp.engine.multiples import take_best_multiple
from svmqp.engine.small.loop import descend
from svmqp.engine.small.point import follow, starting_point
from svmqp.kernels.source import Source
from svmqp.numerics.compiling import compiled
from svmqp.numerics.linking import borrowed
from svmqp.numerics.rows import Rows
from svmqp.qp import Terms
from svmqp.qp.stack import Layout, part


@compiled
def solve_in_turn(
    source: Source,
    features: Rows | None,
    terms: Terms,
    layout: Layout,
    betas: Vector,
    weights: Matrix,
    rounds: Indices,
    aim: float,
) -> bool:
    """As `solve_each`, for QPs whose boxes hold 0 and the box before, until one is not solved.

    Returns whether the first β was better than 0, and so was kept as a start.
    """
    size, noise, was_kept = layout.starts[1], -1.0, False
    start, seen, scores = betas[:size], np.empty(0), np.empty(0)
    for number in range(len(rounds)):
        qp, points = part(terms, layout, number)
        point = starting_point(source, qp, points, start)
        qp, beta, gradient = point.qp, point.beta, point.gradient
        # Kβ is handed on, which spares a pass over the support vectors.
        for v in range(len(seen)):
            point.seen[v] = seen[v]
            gradient[v] += qp.target_low[v] - qp.ridge[v] * seen[v] - scores[v]
        follow(source, point, point.every[:0], gradient[:0])
        factor = take_best_multiple(qp, beta, gradient)
        for v in range(len(beta)):
            point.seen[v] = beta[v]
        was_kept = was_kept if number else factor > 0
        # An optimum that met no bound is the next one too; but w is set only by a round.
        noise = noise if factor == 1 and features is None else -1.0
        w, is_warm = weights[number], factor > 0
        count, noise = descend(source, features, borrowed(point), w, is_warm, noise, aim)
        if count < 0:
            break
        rounds[number], start = count, betas[number * size : (number + 1) * size]
        seen, scores = point.seen, gradient
        for v in range(size):
            start[v] = beta[v]
        for v in range(len(beta)):
            level = qp.target[v] + qp.target_low[v] + point.offsets[qp.group[v]]
            scores[v] = level - qp.ridge[v] * seen[v] - gradient[v]
    return was_kept
