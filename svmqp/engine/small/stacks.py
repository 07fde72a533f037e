"""Solving and certifying a stack of small problems, with no step in Python for any one of them."""

from typing import NamedTuple

import numpy as np

from svmqp.arrays import Indices, Mask, Vector
from svmqp.certificate import DEFAULT_TOL, aimed_share
from svmqp.certificate.stacked import (
    COMPLEMENTARITY,
    GAP,
    HIGH,
    RESOLUTION,
    SQUARED_NORM,
    Assessments,
)
from svmqp.engine.checking import NOISE, kkt_noise
from svmqp.engine.optimality import WILD
from svmqp.engine.progress import Clock
from svmqp.engine.small.loop import solve_each
from svmqp.engine.small.point import fullest
from svmqp.errors import SvmqpError
from svmqp.kernels.source import Source, with_scratch, with_stored
from svmqp.kernels.tiles import MOST_STORED_BYTES
from svmqp.qp import Candidate, DualQP, Stack, feasible
from svmqp.trace import Start, Stop, Trace

ROUTE = ("SMO", "active set")
# The most rows of a problem that is alone, and of one among many: those go on threads of their own.
MOST_ALONE, MOST_AMONG_MANY = 2200, 2500
# With explicit features SMO is slow past about this many rows, and so many more for each feature.
FEW_ROWS, ROWS_PER_FEATURE, MOST_WITH_FEATURES, FEW_WITH_RIDGE = 250, 6, 700, 100
# A start has exact bounds if few of its variables are near one, for the largest, yet off it.
NEAR_BOUND, FEW_NEAR = 1e-5, 0.01
# In multiply-adds: storing a kernel value, and reading it again.
STORE_COST, READ_COST = 30, 50


class Solved(NamedTuple):
    assessments: Assessments
    #: Each one's count of working sets, which is negative where pivoting did not end.
    rounds: Indices
    is_finished: Mask
    start: Start = None

    def trace(self, number: int) -> Trace:
        return Trace(ROUTE, self.start, Stop.CONVERGED.value, int(self.rounds[number]))


def solve_alone(qp: DualQP, start: Candidate | None, tol: float, clock: Clock) -> Solved | None:
    """A small problem as a stack of one."""
    size, beta = qp.gram.size, None if start is None else start.beta
    if not (clock.is_unhurried and size <= most_rows(qp, False) and is_stackable(qp)):
        return None
    if start is not None and not _has_exact_bounds(qp, start.beta):
        return None
    solved = solve_stack(Stack.of(qp), source_for(qp, np.array([size])), tol, beta)
    return solved if clock.admits(abs(int(solved.rounds[0]))) else None


def _has_exact_bounds(qp: DualQP, beta: Vector) -> bool:
    """An interior-point method's answer has none, and needs more care than the loop takes."""
    room, largest = np.minimum(np.abs(beta - qp.lower), np.abs(beta - qp.upper)), np.abs(beta).max()
    is_near = (room > 0) & (room < NEAR_BOUND * largest)
    return bool(qp.contains_zero and 0 < largest < np.inf and is_near.mean() < FEW_NEAR)


def is_stackable(qp: DualQP) -> bool:
    """Whether the compiled loop can take such a problem, if it has few enough rows."""
    if qp.is_general or qp.is_hard or len(qp.sums) > 2:
        return False
    try:
        return not qp.convexity().relative and qp.gram.tiles.source is not None
    except SvmqpError:  # Each part of the matrix is then tested alone.
        return False


def most_rows(qp: DualQP, many: bool) -> int:
    most = MOST_AMONG_MANY if many else MOST_ALONE
    features = qp.gram.feature_tiles
    if features is None:
        return most
    if qp.ridge.all():  # Most rows may be free, which costs Newton's method nothing.
        most = min(most, max(FEW_WITH_RIDGE, ROWS_PER_FEATURE * features.width))
    rows = min(FEW_ROWS + ROWS_PER_FEATURE * features.value_cost, MOST_WITH_FEATURES)
    return min(int(rows) * (1 + many), most)


def source_for(qp: DualQP, sizes: Indices, order: Indices | None = None) -> Source:
    """For problems on so many rows each: K is stored, in this order, if that will be cheaper."""
    tiles, count = qp.gram.tiles, qp.gram.size
    assert tiles.source is not None
    recomputed = float(sizes @ sizes) * (tiles.value_cost - READ_COST)
    is_cheaper = recomputed > count * count * (tiles.value_cost / 2 + STORE_COST)
    if not is_cheaper or 8 * count * count > MOST_STORED_BYTES:
        return tiles.source
    order = np.arange(count) if order is None else order
    return with_stored(tiles.source, tiles.symmetric_block(order), np.argsort(order))


def solve_stack(stack: Stack, source: Source, tol: float, start: Vector | None = None) -> Solved:
    (merged, merge), source = stack.merged(), with_scratch(source)
    qp, features, rounds = merged.qp, stack.qp.gram.feature_tiles, np.empty(stack.size, np.intp)
    beta, is_warm = np.zeros(qp.size), start is not None
    if start is not None:
        beta = merge.gather(start / max(fullest(stack.qp.terms, start.copy()), 1))
    if is_warm or not qp.contains_zero:
        beta = feasible(qp, beta)
    w = np.zeros((stack.size, features.width if features else 0))
    aim = aimed_share(qp) * tol
    is_kept = solve_each(
        source,
        features.rows if features else None,
        qp.terms,
        merged.layout,
        beta,
        w,
        rounds,
        is_warm,
        aim,
    )
    assessments = Assessments(stack, source, merge.scatter(beta), w, tol)
    is_finished = (rounds >= 0) & _is_finished(assessments, source, aim)
    return Solved(
        assessments, rounds, is_finished, ("kept" if is_kept else "dropped") if is_warm else None
    )


def _is_finished(found: Assessments, source: Source, aim: float) -> Mask:
    """As `is_finished`, or stricter; and never where w may be nothing but rounding."""
    (starts, point_starts, _), tol = found.layout, found.tol
    errors, misses = found.figures[:, GAP], found.figures[:, COMPLEMENTARITY]
    height, resolution = np.maximum.reduceat(
        np.abs(found.table[[HIGH, RESOLUTION]]), point_starts[:-1], axis=1
    )
    size = np.minimum(np.maximum.reduceat(np.abs(found.residuals), starts[:-1]), WILD * height)
    meets_kkt = misses <= kkt_noise(size + np.abs(found.offsets).max(axis=1), resolution)
    reach = np.add.reduceat(np.abs(found.beta), starts[:-1]) * source.lengths.max()
    has_w = (found.figures[:, SQUARED_NORM] > NOISE * reach**2) & (
        misses <= max(tol, DEFAULT_TOL) * height
    )
    return np.asarray((errors <= aim) & (meets_kkt | (tol > DEFAULT_TOL)) & has_w)
