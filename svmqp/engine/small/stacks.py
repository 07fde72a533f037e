"""Solving and certifying a stack of small problems, with no step in Python for any one of them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from svmqp.arrays import EPSILON, Indices, Mask, Matrix, Vector
from svmqp.certificate import DEFAULT_TOL, Assessment, aimed_share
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
from svmqp.engine.multiples import fullest
from svmqp.engine.optimality import WILD
from svmqp.engine.small.loop import solve_each
from svmqp.engine.small.methods import SMO, SWEEPS, Methods, Route, methods_for, most_with_features
from svmqp.engine.small.path import solve_in_turn
from svmqp.engine.working import FEW_COPIES
from svmqp.errors import SvmqpError
from svmqp.kernels.source import Source, with_scratch, with_stored
from svmqp.kernels.tiles import MOST_STORED_BYTES, READ_COST
from svmqp.numerics.rows import Rows
from svmqp.qp import Candidate, DualQP, Stack, feasible
from svmqp.trace import Start, Stop, Trace

# The most rows of a problem that is alone, and of one among many: those go on threads of their own.
MOST_ALONE, MOST_AMONG_MANY = 2200, 2500
# A start has exact bounds if few of its variables are near one, for the largest, yet off it.
NEAR_BOUND, FEW_NEAR = 1e-5, 0.01
# The most rows on a path, where each start is near; and the most variables in one of its stacks.
MOST_ON_PATH, PATH_VARIABLES = 8000, 60_000
# With explicit features, rounding in K may take this share of the gap that is aimed for.
K_SHARE = 1.0
# Machines of up to this many variables are tiny.
TINY = 250
# Storing a kernel value, in multiply-adds.
STORE_COST = 30


class Attempt(NamedTuple):
    """One problem's optimum as float64 sees it, which its certificate may yet find too coarse."""

    result: Assessment
    is_finished: bool
    trace: Trace


class Solved(NamedTuple):
    assessments: Assessments
    #: Each one's count of working sets, which is negative where pivoting did not end.
    rounds: Indices
    is_finished: Mask
    #: Each one's methods, as its trace names them.
    routes: list[Route]
    start: Start = None

    def attempt(self, number: int) -> Attempt:
        trace = Trace(
            self.routes[number], self.start, Stop.CONVERGED.value, int(self.rounds[number])
        )
        return Attempt(self.assessments[number], bool(self.is_finished[number]), trace)


def solve_alone(qp: DualQP, start: Candidate | None, tol: float) -> Attempt | None:
    """A small problem as a stack of one."""
    size, beta = qp.gram.size, None if start is None else start.beta
    if size > most_rows(qp, False, start is None) or not is_stackable(qp):
        return None
    if start is not None and not _has_exact_bounds(qp, start.beta):
        return None
    methods = methods_for(qp, size, start is None)
    source = source_for(qp, np.array([size]), methods=methods)
    solved = solve_stack(Stack.of(qp), methods, source, tol, beta)
    return solved.attempt(0) if solved.rounds[0] >= 0 else None


def solve_along(qps: Sequence[DualQP], tol: float) -> Iterator[Attempt]:
    """One noun's QPs as C rises, each started from the last, as far as the compiled loop gets."""
    qp, size, start = qps[0], qps[0].gram.size, np.zeros(qps[0].size)
    most = MOST_ON_PATH if qp.gram.feature_tiles is None else most_rows(qp, False, False)
    if size > most or not (is_stackable(qp) and qp.contains_zero):
        return
    if not all(_leads_to(*pair) for pair in pairwise(qps)):
        return
    source, length = source_for(qp, np.full(len(qps), size)), max(PATH_VARIABLES // qp.size, 1)
    for at in range(0, len(qps), length):
        stack = Stack.of(*qps[at : at + length])
        solved = solve_stack(stack, (SMO,), source, tol, start)
        for number, rounds in enumerate(solved.rounds):
            if rounds < 0:
                return
            yield solved._replace(start="kept" if at + number else None).attempt(number)
        start = solved.assessments.beta[-qp.size :]


def _leads_to(qp: DualQP, later: DualQP) -> bool:
    """Whether the later one has the same variables, with boxes that contain these."""
    is_alike = later.gram is qp.gram and np.array_equal(later.target, qp.target)
    return bool(
        is_alike
        and (later.lower <= qp.lower).all()
        and (later.upper >= qp.upper).all()
        and not later.is_hard
    )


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
    """With a `start` for the first problem, the stack is a path: each optimum starts the next."""
    # A few copies cost the loop less than merging them would, unless it must factor them.
    is_tiny = start is None and 1 < stack.size >= stack.qp.size / TINY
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
        assessments = Assessments(stack, source, merge.scatter(beta), w, tol)
        is_finished = (rounds >= 0) & _is_finished(assessments, source, aim)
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
    if not (len(source.places) and rows.full and 1 < stack.size > qp.size / rows.width):
        return False
    costs = np.add.reduceat(qp.upper - qp.lower, stack.layout.starts[:-1])
    return bool(EPSILON * source.lengths.max() ** 2 * costs.max() < K_SHARE * aim)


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
