"""Coordinate descent on several problems with the same sparse rows, as one-vs-rest has.

Each has a SIMD lane, so a column's weights in all of them are one cache line, and a sweep costs
little more than it would for one. The last sweeps are left to each problem's own descent.
"""

import math
from typing import Any

import numpy as np

from svmqp.arrays import Indices, Matrix, Vector
from svmqp.engine.linear.coordinates import NOISE, PENALTY, RELAXATION, ROUND, shuffle
from svmqp.numerics.compiling import compiled, for_each_row
from svmqp.numerics.lanes import (
    aligned,
    largest,
    load_line,
    magnitude,
    multiply_add,
    store,
    where_greater,
)
from svmqp.numerics.products import prefetch_row
from svmqp.numerics.rows import Rows
from svmqp.qp import DualQP

LANES, MOST_ROUNDS = 8, 30
# A shared sweep costs this many of a single problem's.
SHARED_COST = 1.5
# What some sweeps would do for one problem, conjugate gradients do for this many times their root.
FACE_COST = 7.0
# The worst violation may rise in a round. It is taken to fall by at least this share.
SLOWEST = 0.3
#: A variable's lines.
TARGET, LOWER, UPPER, RIDGE, GAIN, BETA = range(6)
#: The lines of the offsets, the sums' excess, the rows in use, and the worst violation: now, and
#: at the end of the last round.
OFFSET, EXCESS, USED, WORST, BEFORE = range(5)


def descend_together(
    X: Rows, lengths: Vector, qp: DualQP, betas: Vector, primals: Matrix, usual: float, unit: float
) -> None:
    """From 0, improve the β and (w, μ) of up to `LANES` problems.

    Each has a variable for each row of X, and one sum. A last variable takes that up, unless the
    intercept is free.
    """
    count, lanes, penalty = len(lengths), len(primals), PENALTY * usual
    table, w, state = _lines(count + 1, 6), _lines(X.width), _lines(5)
    table[:, TARGET, lanes:] = 1.0  # An idle lane is held by its bounds, and needs no row.
    for line, values in enumerate((qp.target, qp.lower, qp.upper, qp.ridge)):
        table[:-1, line, :lanes] = values.reshape(lanes, count).T
    if not qp.fixes_sums:
        table[-1, LOWER:GAIN, :lanes] = [[-math.inf], [math.inf], [qp.intercept_scaling**2]]
    curvatures = (np.append(lengths**2, 0.0) + penalty) / RELAXATION
    table[:, GAIN] = 1 / (table[:, RIDGE] + curvatures[:, None])
    state[WORST] = state[BEFORE] = math.inf
    _rounds(X, table, w, state, np.arange(count + 1), penalty, NOISE * unit)
    betas.reshape(lanes, count)[:] = table[:-1, BETA, :lanes].T
    primals[:, :-1], primals[:, -1] = w[:, :lanes].T, state[OFFSET, :lanes]


def _lines(*shape: int) -> Any:
    size = math.prod(shape) * LANES
    lines = aligned(1, size, np.float64)[0, :size].reshape(*shape, LANES)
    lines[:] = 0.0
    return lines


@compiled
def _rounds(
    X: Rows, table: Any, w: Matrix, state: Matrix, order: Indices, penalty: float, noise: float
) -> None:
    """As a single problem's rounds, for as long as they would cost more than shared ones."""
    seed = np.zeros(1, np.uint64)
    for _ in range(MOST_ROUNDS):
        count, work, sweeps = len(order), 0, 0
        while work <= ROUND * len(order):
            work, sweeps = work + count + 16, sweeps + 1
            shuffle(order, count, seed)
            count, singly = _sweep(X, table, w, state, order, count, penalty), 0.0
            for lane in range(LANES):
                singly += state[USED, lane] * (state[WORST, lane] > noise)
            if not singly > SHARED_COST * count:
                return
        longest = singly = 0.0
        for lane in range(LANES):
            worst, before = state[WORST, lane], state[BEFORE, lane]
            if worst > noise:
                left = sweeps * math.log(worst / noise) / max(math.log(before / worst), SLOWEST)
                singly += state[USED, lane] * min(left, FACE_COST * math.sqrt(left))
                longest, state[BEFORE, lane] = max(longest, left), worst
        if not singly >= SHARED_COST * count * longest:
            return


@for_each_row
def _sweep(
    X: Rows, table: Any, w: Matrix, state: Matrix, order: Indices, count: int, penalty: float
) -> int:
    """Returns how many rows some problem still needs, which it moves to the front of `order`."""
    offset, excess = load_line(state, (OFFSET, 0)), load_line(state, (EXCESS, 0))
    held_by, last, i = load_line(state, (WORST, 0)), len(table) - 1, 0
    zero = where_greater(excess, excess, excess, 0.0)
    worst = used = zero
    while i < count:
        v = order[i]
        prefetch_row(X, min(order[min(i + 2, count - 1)], last - 1))
        first, end = np.uint64(X.starts[v]), np.uint64(X.starts[min(v + 1, last)])
        one, two, k = zero, zero, first
        while k + np.uint64(1) < end:
            one = multiply_add(load_line(w, (X.columns[k], 0)), X.values[k], one)
            k += np.uint64(1)
            two = multiply_add(load_line(w, (X.columns[k], 0)), X.values[k], two)
            k += np.uint64(1)
        if k < end:
            one = multiply_add(load_line(w, (X.columns[k], 0)), X.values[k], one)
        beta = load_line(table, (v, BETA, 0))
        lower, upper = load_line(table, (v, LOWER, 0)), load_line(table, (v, UPPER, 0))
        gradient = load_line(table, (v, TARGET, 0)) + offset - (one + two)
        gradient = gradient - load_line(table, (v, RIDGE, 0)) * beta
        room, size = where_greater(gradient, 0.0, upper - beta, beta - lower), magnitude(gradient)
        is_used = where_greater(room, 0.0, 1.0, where_greater(size, held_by, zero, 1.0))
        if not largest(is_used):
            count -= 1
            order[i], order[count] = order[count], order[i]
            continue
        violation, used, i = where_greater(room, 0.0, size, 0.0), used + is_used, i + 1
        if not largest(violation):
            continue
        new = multiply_add(load_line(table, (v, GAIN, 0)), gradient, beta)
        new = where_greater(new, upper, upper, where_greater(lower, new, lower, new))
        store(table, (v, BETA, 0), new)
        change, worst = new - beta, where_greater(violation, worst, violation, worst)
        offset, excess = offset - penalty * change, excess + change
        for place in range(first, end):
            at = (X.columns[place], 0)
            store(w, at, multiply_add(change, X.values[place], load_line(w, at)))
    missed = magnitude(penalty * excess)
    store(state, (OFFSET, 0), offset - penalty * excess)
    store(state, (EXCESS, 0), excess)
    store(state, (WORST, 0), where_greater(missed, worst, missed, worst))
    store(state, (USED, 0), used)
    return count
