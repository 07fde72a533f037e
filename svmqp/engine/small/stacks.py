"""Solving and certifying a stack of small problems, with no step in Python for any one of them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from svmqp.arrays import EPSILON, Indices, Mask, Matrix, Vector
from svmqp.certificate import DEFAULT_TOL, aimed_share
from svmqp.certificate.stacked import (
    COMPLEMENTARITY,
    GAP,
    HIGH,
    RESOLUTION,
    SQUARED_NORM,
    Assessments,
)
from svmqp.engine.checking import NOISE, is_noise, kkt_noise
from svmqp.engine.linear import scales
from svmqp.engine.linear.shared_sweeps import LANES, descend_together
from svmqp.engine.linear.stacked import descend_each
from svmqp.engine.multiples import fullest
from svmqp.engine.optimality import WILD
from svmqp.engine.small.loop import solve_each
from svmqp.engine.small.methods import SMO, SWEEPS, Methods, Route, most_with_features
from svmqp.engine.small.path import solve_in_turn
from svmqp.engine.working import FEW_COPIES
from svmqp.errors import SvmqpError
from svmqp.kernels.source import Source, with_scratch, with_stored
from svmqp.kernels.tiles import MOST_STORED_BYTES, READ_COST
from svmqp.numerics.rows import Rows
from svmqp.qp import DualQP, Stack, feasible
from svmqp.trace import Start

# The most rows of a problem that is alone, and of one among many: those go on threads of their own.
MOST_ALONE, MOST_AMONG_MANY = 2200, 2500
# In machines of up to this many variables, a few copies cost less than merging them would.
TINY = 250
# Storing a kernel value, in multiply-adds.
STORE_COST = 30


class Solved(NamedTuple):
    assessments: Assessments
    #: Each one's count of working sets, which is negative where pivoting did not end.
    rounds: Indices
    is_finished: Mask
    #: Each one's methods, as its trace names them.
    routes: list[Route]
    start: Start = None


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
    """With a `start` for the first problem, the stack is a path: each optimum starts the next."""
    is_tiny = start is None and stack.size > 1 and stack.qp.size <= TINY * stack.size
    merged, merge = stack.merged(FEW_COPIES if is_tiny or SMO not in methods else 0.0)
    first, aim = np.zeros(merged.qp.size), aimed_share(merged.qp) * tol
    if start is not None:
        padded = np.append(start, np.zeros(stack.qp.size - len(start)))
        first = merge.gather(padded / max(fullest(stack.qp.terms, padded), 1))
    if (start is not None and stack.size == 1) or not merged.qp.contains_zero:
        first = feasible(merged.qp, first)
    features = source.rows if stack.qp.gram.feature_tiles else None
    source = with_scratch(source) if SMO in methods else source

    def solved(rows: Rows | None) -> Solved:
        """The gradient comes from w on these `rows` of features, or else from K."""
        beta, rounds, is_kept = first.copy(), np.full(stack.size, -1), True
        if SMO in methods:
            w, routes = np.zeros((stack.size, rows.width if rows else 0)), [SMO] * stack.size
            arguments = source, rows, merged.qp.terms, merged.layout, beta, w, rounds, aim
            if start is None:
                solve_each(*arguments)
            else:
                is_kept = solve_in_turn(*arguments)
            w = _implied_weights(merged, features, beta) if features and not rows else w
        else:
            w, routes = _by_linear_methods(merged, methods, source, beta, rounds)
        assessments = Assessments(stack, source, merge.scatter(beta), w, tol, start is not None)
        is_finished = (rounds >= 0) & _is_finished(stack.qp, assessments, aim)
        status: Start = None if start is None else "kept" if is_kept else "dropped"
        return Solved(assessments, rounds, is_finished, routes, status)

    is_hopeful = features and start is None and _K_may_do(stack, source, aim)
    if is_hopeful and (quick := solved(None)).is_finished.all():
        return quick
    return solved(features)


def _K_may_do(stack: Stack, source: Source, aim: float) -> bool:
    """Whether passes over wide features can likely be spared, as a stored K has digits enough.

    A score's rounding is charged at each row's C.
    """
    qp, rows = stack.qp, source.rows
    is_wide = rows.full and qp.size < rows.width * stack.size
    if not (is_wide and stack.size > 1 and len(source.places)):
        return False
    costs = np.add.reduceat(qp.upper - qp.lower, stack.layout.starts[:-1])
    return bool(EPSILON * source.lengths.max() ** 2 * costs.max() < aim)


def _implied_weights(stack: Stack, rows: Rows, beta: Vector) -> Matrix:
    X, (starts, _, points) = rows.values.reshape(-1, rows.width), stack.layout
    coefs = sparse.csr_array((beta, points[stack.qp.rows], starts), (stack.size, len(X)))
    return np.asarray(coefs @ X)


def _by_linear_methods(
    stack: Stack, methods: Methods, source: Source, beta: Vector, rounds: Indices
) -> tuple[Matrix, list[Route]]:
    """Take β from 0 to its optimum. Each method goes on where the one before it fell short."""
    qp, features, width = stack.qp, stack.qp.gram.feature_tiles, source.rows.width
    assert features is not None
    primals = np.zeros((stack.size, width + len(qp.sums)))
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
    return np.ascontiguousarray(primals[:, :width]), routes


def _shares_rows(stack: Stack, source: Source) -> bool:
    """Whether a few problems have one variable each for every row, in order."""
    count = len(source.lengths)
    is_whole = stack.qp.size == len(stack.layout.points) == stack.size * count
    return is_whole and 1 < stack.size <= LANES and not source.rows.full


def _is_finished(qp: DualQP, found: Assessments, aim: float) -> Mask:
    """As `is_finished`, or stricter; and never where `checked` or `recentred` might act."""
    (starts, point_starts, points), tol = found.layout, found.tol
    errors, misses = found.figures[:, GAP], found.figures[:, COMPLEMENTARITY]
    height, resolution = np.maximum.reduceat(
        np.abs(found.table[[HIGH, RESOLUTION]]), point_starts[:-1], axis=1
    )
    size = np.minimum(np.maximum.reduceat(np.abs(found.residuals), starts[:-1]), WILD * height)
    meets_kkt = misses <= kkt_noise(size + np.abs(found.offsets).max(axis=1), resolution)
    reach = np.add.reduceat(np.abs(found.beta) * qp.gram.lengths[points[qp.rows]], starts[:-1])
    norms, is_fine = found.figures[:, SQUARED_NORM], misses <= max(tol, DEFAULT_TOL) * height
    # A w that is written down is rounded before it is squared.
    has_w = norms > NOISE * reach**2 * (1.0 if found.w is None else NOISE)
    # Where the targets differ, b alone may be the optimum, as for a class inside the others' hull.
    is_flat = is_noise(norms, reach) & (qp.target.min() < qp.target.max())
    is_close = (errors <= aim) & (meets_kkt | (tol > DEFAULT_TOL))
    return np.asarray(is_close & ((has_w & is_fine) | is_flat))
