"""How far β is from the optimum, as read from the gradient t − Kβ − rβ + μ."""

import numpy as np

from svmqp.arrays import Indices, Mask, Matrix, Vector
from svmqp.certificate import relative_gap
from svmqp.certificate.offsets import middle
from svmqp.numerics.compiling import compiled
from svmqp.numerics.linking import linked
from svmqp.qp import DualQP

# A size past this many times the median is wild, as a fill value of 1e20 among targets is.
WILD = 1e4


def largest_ordinary(sizes: Vector) -> float:
    """The largest, but for wild ones, whose rounding must not excuse errors in all the rest."""
    median = np.partition(sizes, middle := len(sizes) // 2)[middle]
    return float(min(sizes.max(), WILD * median or np.inf))


def kkt_violations(qp: DualQP, beta: Vector, gradient: Vector, among: Indices) -> Vector:
    """Each gradient's size: positive where the variable has room to follow it, else negative."""
    out = np.empty(len(among))
    write_violations(gradient, beta, qp.lower, qp.upper, among, out)
    return out


def dual_objective(qp: DualQP, beta: Vector, gradient: Vector, offsets: Vector) -> float:
    return float(beta @ (qp.target + gradient) - offsets @ qp.sums) / 2


def estimated_gap(qp: DualQP, beta: Vector, gradient: Vector, offsets: Vector) -> float:
    """A guide for progress reports, which bounds nothing."""
    if not beta.any():
        return 1.0
    centred = gradient + centring(qp, beta, gradient, np.flatnonzero(qp.free(beta)))[qp.group]
    room = np.where(centred > 0, qp.upper - beta, beta - qp.lower)
    dual = dual_objective(qp, beta, gradient, offsets)
    return relative_gap(dual + np.abs(centred) @ np.minimum(room, np.abs(beta).max()), dual)


def centring(qp: DualQP, beta: Vector, gradient: Vector, free: Indices) -> Vector:
    """The change in each offset that makes its group's gradient about zero on `free`.

    A group with none of those is centred between the gradients that can rise and that can fall.
    """
    table = np.zeros((4, len(qp.sums)))
    add_centring(qp.group, beta, qp.lower, qp.upper, gradient, free, table)
    return np.asarray(table[0])


def group_extremes(
    group: Indices, count: int, gradient: Vector, can_rise: Mask, can_fall: Mask
) -> tuple[Matrix, Indices]:
    """Each group's highest gradient that can rise and lowest that can fall, and their places."""
    extremes, places = np.empty((count, 2)), np.empty((count, 2), np.intp)
    _group_extremes(group.copy(), gradient, can_rise, can_fall, extremes, places)
    return extremes, places


def middles(intervals: Matrix) -> Vector:
    """Each row's midpoint, or its one finite end."""
    out = np.empty(len(intervals))
    _middles(intervals, out)
    return out


@compiled
def _middles(intervals: Matrix, out: Vector) -> None:
    for row in range(len(out)):
        out[row] = middle((intervals[row, 0], intervals[row, 1]))


@linked
def add_centring(
    group: Indices,
    beta: Vector,
    lower: Vector,
    upper: Vector,
    gradient: Vector,
    free: Indices,
    table: Matrix,
) -> None:
    changes, sizes, tops, bottoms = table[0], table[1], table[2], table[3]
    for v in free:
        changes[group[v]] -= gradient[v]
        sizes[group[v]] += 1
    has_empty = False
    for g in range(len(sizes)):
        tops[g], bottoms[g], has_empty = -np.inf, np.inf, has_empty or sizes[g] == 0
    for v in range(len(group) if has_empty else 0):
        if beta[v] < upper[v]:
            tops[group[v]] = max(tops[group[v]], gradient[v])
        if beta[v] > lower[v]:
            bottoms[group[v]] = min(bottoms[group[v]], gradient[v])
    for g in range(len(sizes)):
        changes[g] = changes[g] / sizes[g] if sizes[g] else -middle((tops[g], bottoms[g]))


@compiled
def _group_extremes(
    group: Indices,
    gradient: Vector,
    can_rise: Mask,
    can_fall: Mask,
    extremes: Matrix,
    places: Indices,
) -> None:
    for row in range(len(places)):
        extremes[row, 0], extremes[row, 1] = -np.inf, np.inf
        places[row, 0] = places[row, 1] = -1
    for v in range(len(group)):
        g = np.uint64(group[v])
        if can_rise[v] & (gradient[v] > extremes[g, 0]):
            extremes[g, 0], places[g, 0] = gradient[v], v
        if can_fall[v] & (gradient[v] < extremes[g, 1]):
            extremes[g, 1], places[g, 1] = gradient[v], v


@compiled
def write_violations(
    gradient: Vector, beta: Vector, lower: Vector, upper: Vector, among: Indices, out: Vector
) -> None:
    for i in range(len(among)):
        v = np.uint64(among[i])
        rising = gradient[v] if beta[v] < upper[v] else -np.inf
        out[i] = max(rising, -gradient[v] if beta[v] > lower[v] else -np.inf)
