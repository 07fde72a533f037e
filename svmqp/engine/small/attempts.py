"""The compiled loop's attempt at one small problem, or at each one along a path in C."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from svmqp.arrays import Vector
from svmqp.certificate import Assessment
from svmqp.engine.small.methods import SMO, methods_for
from svmqp.engine.small.stacks import Solved, is_stackable, most_rows, solve_stack, source_for
from svmqp.kernels.formula_tiles import WORTH_CACHING
from svmqp.parallel import abandoned
from svmqp.qp import Candidate, DualQP, Stack
from svmqp.trace import Start, Stop, Trace

# A start has exact bounds if few of its variables are near one, for the largest, yet off it.
NEAR_BOUND, FEW_NEAR = 1e-5, 0.01
# The most rows on a path, where each start is near; and the most variables in one of its stacks.
MOST_ON_PATH, PATH_VARIABLES = 8000, 60_000


class Attempt(NamedTuple):
    """One problem's optimum as float64 sees it, which its certificate may yet find too coarse."""

    result: Assessment
    is_finished: bool
    trace: Trace


def solve_alone(qp: DualQP, start: Candidate | None, tol: float) -> Attempt | None:
    """A small problem as a stack of one."""
    size, beta = qp.gram.size, None if start is None else start.beta
    if qp.is_general or size > most_rows(qp, False, start is None) or not is_stackable(qp):
        return None
    if start is not None and not _has_exact_bounds(qp, start.beta):
        return None
    methods = methods_for(qp, size, start is None)
    source = source_for(qp, np.array([size]), methods=methods)
    solved = solve_stack(Stack.of(qp), methods, source, tol, beta)
    return _attempt(solved, 0, solved.start) if solved.rounds[0] >= 0 else None


def solve_along(qps: Sequence[DualQP], tol: float) -> Iterator[Attempt]:
    """One noun's QPs as C rises, each started from the last, as far as the compiled loop gets."""
    qp, gram, start = qps[0], qps[0].gram, np.zeros(qps[0].size)
    # Costly values are better kept a row at a time, as the other routes keep them.
    is_cheap = gram.feature_tiles is None and gram.tiles.value_cost < WORTH_CACHING
    if gram.size > (MOST_ON_PATH if is_cheap else most_rows(qp, False, False)):
        return
    if not (is_stackable(qp) and qp.contains_zero and all(map(_is_step, pairwise(qps)))):
        return
    source, length = source_for(qp, np.full(len(qps), gram.size)), PATH_VARIABLES // qp.size or 1
    for at in range(0, len(qps), length):
        if (end := abandoned.get()) and end.is_set():
            return
        solved = solve_stack(Stack.of(*qps[at : at + length]), (SMO,), source, tol, start)
        for number, rounds in enumerate(solved.rounds):
            if rounds < 0:
                return
            yield _attempt(solved, number, "kept" if at + number else None)
        start = solved.assessments.beta[-qp.size :]


def _attempt(solved: Solved, number: int, start: Start) -> Attempt:
    trace = Trace(solved.routes[number], start, Stop.CONVERGED.value, int(solved.rounds[number]))
    return Attempt(solved.assessments[number], bool(solved.is_finished[number]), trace)


def _is_step(qps: tuple[DualQP, DualQP]) -> bool:
    """Whether the later one differs only in its ridge, and in boxes that hold the earlier's."""
    if qps[1].gram is not qps[0].gram or not is_stackable(qps[1]):
        return False
    old, new = (qp.terms for qp in qps)
    same = ("rows", "target", "target_low", "group", "sums", "intercept_scaling", "constant")
    if not all(np.array_equal(getattr(old, name), getattr(new, name)) for name in same):
        return False
    return bool((new.lower <= old.lower).all() and (old.upper <= new.upper).all())


def _has_exact_bounds(qp: DualQP, beta: Vector) -> bool:
    """An interior-point method's answer has none, and needs more care than the loop takes."""
    room, largest = np.minimum(np.abs(beta - qp.lower), np.abs(beta - qp.upper)), np.abs(beta).max()
    is_near = (room > 0) & (room < NEAR_BOUND * largest)
    return bool(qp.contains_zero and 0 < largest < np.inf and is_near.mean() < FEW_NEAR)
