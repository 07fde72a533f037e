"""The compiled loop's iterate: β with its gradient, for one small problem."""

import math
from typing import NamedTuple

import numpy as np

from svmqp.arrays import Indices, Vector
from svmqp.engine.optimality import add_centring, write_violations
from svmqp.kernels.source import Source, evaluate, nonzero_terms
from svmqp.numerics.linking import internal, linked
from svmqp.qp import Terms


class Point(NamedTuple):
    """As in a `WorkingQP`, a last variable with no features may take up Σβ."""

    qp: Terms
    #: The data row that each of `qp.rows` stands for, and how many variables have one.
    points: Indices
    featured: int
    every: Indices
    lengths: Vector
    beta: Vector
    offsets: Vector
    #: The gradient and the KKT violations, as they were at `seen`.
    gradient: Vector
    violations: Vector
    seen: Vector


@linked
def starting_point(source: Source, qp: Terms, points: Indices, beta: Vector) -> Point:
    featured = len(beta)
    size = featured + (qp.intercept_scaling < math.inf)
    real, whole = np.zeros((10, size)), np.empty((3, size), np.intp)
    own = Terms(
        whole[0], real[0], real[1], real[2], real[3], real[4], whole[1], qp.sums, math.inf, 0.0
    )
    offsets = np.zeros(len(qp.sums))
    point = Point(
        own, points, featured, whole[2], real[5], real[6], offsets, real[7], real[8], real[9]
    )
    for v in range(featured):
        own.rows[v], own.group[v], point.every[v] = qp.rows[v], qp.group[v], v
        own.target[v], own.target_low[v] = qp.target[v], qp.target_low[v]
        own.lower[v], own.upper[v], own.ridge[v] = qp.lower[v], qp.upper[v], qp.ridge[v]
        point.lengths[v] = source.lengths[points[qp.rows[v]]]
        point.beta[v], point.gradient[v] = beta[v], qp.target[v]
    for v in range(featured, size):
        own.rows[v], own.group[v], point.every[v] = 0, 0, v
        own.lower[v], own.upper[v], own.ridge[v] = -math.inf, math.inf, qp.intercept_scaling**2
        for other in range(featured):
            point.beta[v] -= beta[other]
    return point


@internal
def expansion(point: Point, beta: Vector) -> tuple[Indices, Vector]:
    """The data rows and coefficients of Σβφ."""
    coefs = np.zeros(len(point.points))
    for v in range(point.featured):
        coefs[point.qp.rows[v]] += beta[v]
    return nonzero_terms(point.points, coefs)


@internal
def follow(source: Source, point: Point, known: Indices, gradients: Vector) -> None:
    """Bring the gradient up to date with β. That of the `known` variables is given."""
    qp, change, moved = point.qp, point.seen, np.zeros(len(point.points))
    for v in range(len(change)):
        change[v] = point.beta[v] - change[v]
        moved[qp.rows[v]] += 1
    for v in known:
        moved[qp.rows[v]] -= 1
    rows, at = nonzero_terms(point.points, moved)[0], 0
    columns, coefs = expansion(point, change)
    values = evaluate(source, rows, columns, coefs, 0)
    for row in range(len(moved)):
        if moved[row]:
            moved[row], at = values[0, at], at + 1
    for v in range(len(change)):
        point.gradient[v] -= qp.ridge[v] * change[v] + moved[qp.rows[v]] * (v < point.featured)
        point.seen[v] = point.beta[v]
    for i, v in enumerate(known):
        point.gradient[v] = gradients[i]


@internal
def centred(point: Point) -> tuple[float, float]:
    """Centre the offsets. Returns the worst violation, and the objective for each unit of β."""
    qp, beta, gradient = point.qp, point.beta, point.gradient
    free, count, table = np.empty(len(beta), np.intp), 0, np.zeros((4, len(qp.sums)))
    for v in range(len(beta)):
        free[count] = v
        count += (qp.lower[v] < beta[v]) & (beta[v] < qp.upper[v])
    add_centring(qp.group, beta, qp.lower, qp.upper, gradient, free[:count], table)
    objective, weight, worst = 0.0, 0.0, 0.0
    for v in range(len(beta)):
        gradient[v] += table[0, qp.group[v]]
        objective += beta[v] * (qp.target[v] + gradient[v])
        weight += abs(beta[v])
    for group in range(len(qp.sums)):
        point.offsets[group] += table[0, group]
        objective -= point.offsets[group] * qp.sums[group]
    write_violations(gradient, beta, qp.lower, qp.upper, point.every, point.violations)
    for v in range(len(beta)):
        worst = max(worst, point.violations[v])
    if not abs(objective) < math.inf:
        return math.inf, 0.0
    return worst, abs(objective) / (2 * weight) if weight else 0.0
