"""The linear methods as compiled loops over a stack. Each is compiled only if it is used."""

import numpy as np

from svmqp.arrays import Indices, Matrix, Vector
from svmqp.engine.finish.snapping import DEGENERATE, snap_to_bounds, sum_correction
from svmqp.engine.linear.coordinates import coordinate_descent
from svmqp.engine.linear.lagrangian import CONVERGED, INNER_ACCURACY, augmented_lagrangian
from svmqp.engine.linear.point import PrimalDual
from svmqp.engine.newton.design import Design
from svmqp.engine.small.point import starting_point
from svmqp.kernels.source import Source
from svmqp.numerics.compiling import compiled
from svmqp.numerics.linking import borrowed, internal
from svmqp.numerics.rows import Rows, read_only
from svmqp.qp import Terms
from svmqp.qp.stack import Layout, part


@compiled
def descend_each(
    source: Source,
    terms: Terms,
    layout: Layout,
    betas: Vector,
    primals: Matrix,
    rounds: Indices,
    usual: float | None,
    sigma: float | None,
    unit: float,
) -> None:
    """Improve each β, with its (w, μ): by coordinate descent if there is a `usual` curvature, and
    by the augmented Lagrangian if there is a first `sigma`.

    Only those with negative `rounds` are taken. Those that are solved get their count there.
    """
    source, terms, layout = borrowed(source), borrowed(terms), borrowed(layout)
    for number in range(len(rounds)):
        if rounds[number] >= 0:
            continue
        beta = betas[layout.starts[number] : layout.starts[number + 1]]
        qp, points = part(terms, layout, number)
        point = _point(source, qp, points, beta, primals[number])
        if usual is not None:
            is_solved = coordinate_descent(point, usual, unit)
        if sigma is not None:
            is_solved = augmented_lagrangian(point, sigma, unit, INNER_ACCURACY, True) == CONVERGED
        rounds[number] = point.rounds if is_solved else -1 - point.rounds
        _store(point, beta, primals[number])


@internal
def _point(source: Source, qp: Terms, points: Indices, beta: Vector, primal: Vector) -> PrimalDual:
    start = starting_point(source, qp, points, beta)
    size, own = len(start.every), start.qp
    rows, signs = np.empty(size, np.intp), np.empty(size)
    starts, groups = np.zeros(size + 1, np.uint32), np.empty(size, np.uint32)
    for v in range(size):
        rows[v] = points[own.rows[v]] if v < start.featured else -1
        starts[v + 1], groups[v], signs[v] = v + 1, own.group[v], -1.0
    border = Rows(read_only(starts), read_only(groups), read_only(signs), len(qp.sums), False)
    point = PrimalDual(
        own, Design(source.rows, rows, border), start.every, start.lengths, start.beta
    )
    point.primal = primal
    return point


@internal
def _store(point: PrimalDual, beta: Vector, primal: Vector) -> None:
    own, solved = point.beta, point.primal
    snap_to_bounds(point.qp, point.lengths, own, point.every, DEGENERATE)
    step = sum_correction(point.qp, own, point.every)
    for v in range(len(beta)):
        beta[v] = own[v] + step[v]
    for k in range(len(primal)):
        primal[k] = solved[k]
