"""Solving and certifying a stack of small problems, with no step in Python for any one of them."""

from typing import NamedTuple

import numpy as np

from svmqp.arrays import Indices, Mask, Matrix, Vector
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
from svmqp.engine.linear import scales
from svmqp.engine.linear.shared_sweeps import LANES, descend_together
from svmqp.engine.linear.stacked import descend_each
from svmqp.engine.optimality import WILD
from svmqp.engine.progress import Clock
from svmqp.engine.small.loop import solve_each
from svmqp.engine.small.methods import SMO, SWEEPS, Methods, Route, methods_for, most_with_features
from svmqp.engine.small.point import fullest
from svmqp.engine.working import FEW_COPIES
from svmqp.errors import SvmqpError
from svmqp.kernels.source import Source, with_scratch, with_stored
from svmqp.kernels.tiles import MOST_STORED_BYTES
from svmqp.qp import Candidate, DualQP, Stack, feasible
from svmqp.trace import Start, Stop, Trace

# The most rows of a problem that is alone, and of one among many: those go on threads of their own.
MOST_ALONE, MOST_AMONG_MANY = 2200, 2500
# A start has exact bounds if few of its variables are near one, for the largest, yet off it.
NEAR_BOUND, FEW_NEAR = 1e-5, 0.01
# In multiply-adds: storing a kernel value, and reading it again.
STORE_COST, READ_COST = 30, 50


class Solved(NamedTuple):
    assessments: Assessments
    #: Each one's count of working sets, which is negative where pivoting did not end.
    rounds: Indices
    is_finished: Mask
    #: Each one's methods, as its trace names them.
    routes: list[Route]
    start: Start = None

    def trace(self, number: int) -> Trace:
        route, rounds = self.routes[number], int(self.rounds[number])
        return Trace(route, self.start, Stop.CONVERGED.value, rounds)


def solve_alone(qp: DualQP, start: Candidate | None, tol: float, clock: Clock) -> Solved | None:
    """A small problem as a stack of one."""
    size, beta = qp.gram.size, None if start is None else start.beta
    if not (
        clock.is_unhurried and size <= most_rows(qp, False, start is None) and is_stackable(qp)
    ):
        return None
    if start is not None and not _has_exact_bounds(qp, start.beta):
        return None
    methods = methods_for(qp, size, start is None)
    source = source_for(qp, np.array([size]), methods=methods)
    solved = solve_stack(Stack.of(qp), methods, source, tol, beta)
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


def most_rows(qp: DualQP, many: bool, is_cold: bool = True) -> int:
    most, features = MOST_AMONG_MANY if many else MOST_ALONE, qp.gram.feature_tiles
    return most if features is None else most_with_features(qp, features, most, many, is_cold)


def source_for(
    qp: DualQP, sizes: Indices, order: Indices | None = None, methods: Methods = (SMO,)
) -> Source:
    """For problems on so many rows each: K is stored, in this order, if that will be cheaper."""
    tiles, count = qp.gram.tiles, qp.gram.size
    assert tiles.source is not None
    if SMO not in methods:
        return tiles.source
    recomputed = float(sizes @ sizes) * (tiles.value_cost - READ_COST)
    is_cheaper = recomputed > count * count * (tiles.value_cost / 2 + STORE_COST)
    if not is_cheaper or 8 * count * count > MOST_STORED_BYTES:
        return tiles.source
    order = np.arange(count) if order is None else order
    return with_stored(tiles.source, tiles.symmetric_block(order), np.argsort(order))


def solve_stack(
    stack: Stack, methods: Methods, source: Source, tol: float, start: Vector | None = None
) -> Solved:
    merged, merge = stack.merged(0.0 if SMO in methods else FEW_COPIES)
    beta, aim, is_kept = np.zeros(merged.qp.size), aimed_share(merged.qp) * tol, True
    if start is not None:
        beta = merge.gather(start / max(fullest(stack.qp.terms, start.copy()), 1))
    if start is not None or not merged.qp.contains_zero:
        beta = feasible(merged.qp, beta)
    if SMO in methods:
        source, features = with_scratch(source), stack.qp.gram.feature_tiles
        w = np.zeros((stack.size, source.rows.width if features else 0))
        rounds, routes = np.empty(stack.size, np.intp), [SMO] * stack.size
        is_kept = solve_each(
            source, source.rows if features else None, merged.qp.terms, merged.layout, beta, w,
            rounds, start is not None, aim,
        )  # fmt: skip
    else:
        w, rounds, routes = _by_linear_methods(merged, methods, source, beta)
    assessments = Assessments(stack, source, merge.scatter(beta), w, tol)
    is_finished = (rounds >= 0) & _is_finished(assessments, source, aim)
    status: Start = None if start is None else "kept" if is_kept else "dropped"
    return Solved(assessments, rounds, is_finished, routes, status)


def _by_linear_methods(
    stack: Stack, methods: Methods, source: Source, beta: Vector
) -> tuple[Matrix, Indices, list[Route]]:
    """Take β from 0 to its optimum. Each method goes on where the one before it fell short."""
    qp, features, width = stack.qp, stack.qp.gram.feature_tiles, source.rows.width
    assert features is not None
    primals, rounds = np.zeros((stack.size, width + len(qp.sums))), np.full(stack.size, -1)
    unit, routes = scales.target_unit(qp) or 1.0, [Route()] * stack.size
    for method in methods:
        if not (left := np.flatnonzero(rounds < 0).tolist()):
            break
        usual = sigma = None
        if method == SWEEPS:
            usual = scales.usual_curvature(qp, source.lengths)
            if _shares_rows(stack, source):
                descend_together(source.rows, source.lengths, qp, beta, primals, usual, unit)
        else:
            sigma = scales.first_sigma(
                features, source.lengths, scales.usual_width(qp) / unit, False
            )
        descend_each(source, qp.terms, stack.layout, beta, primals, rounds, usual, sigma, unit)
        for number in left:
            routes[number] += method
    return np.ascontiguousarray(primals[:, :width]), rounds, routes


def _shares_rows(stack: Stack, source: Source) -> bool:
    """Whether a few problems have one variable each for every row, in order."""
    count = len(source.lengths)
    is_whole = stack.qp.size == len(stack.layout.points) == stack.size * count
    return is_whole and 1 < stack.size <= LANES and not source.rows.full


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
    # A w that is written down is rounded before it is squared.
    least = NOISE * reach**2 * (1.0 if found.w is None else NOISE)
    has_w = (found.figures[:, SQUARED_NORM] > least) & (misses <= max(tol, DEFAULT_TOL) * height)
    return np.asarray((errors <= aim) & (meets_kkt | (tol > DEFAULT_TOL)) & has_w)
