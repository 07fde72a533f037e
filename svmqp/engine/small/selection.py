"""The compiled loop's working sets."""

import math

import numpy as np

from svmqp.arrays import Indices
from svmqp.engine.kernel.shrinking import worst_of_each_bucket
from svmqp.engine.small.point import Point
from svmqp.numerics.linking import internal

# A working set is twice as large as the support, within these limits.
SMALLEST_SET, LARGEST_SET = 112, 448
# A solve may move a gradient by this many times the worst violation.
REACH = 2
# All that could move are taken at once if their block has fewer values than the rounds to come
# would need: at least so many, and so many more where they are all support vectors.
FEWEST_ROUNDS, MORE_ROUNDS = 2.5, 6


@internal
def working_set(
    point: Point, worst: float, previous: Indices, is_due: bool
) -> tuple[Indices, bool]:
    """The next variables, and whether to solve them exactly: if that `is_due`, or they are all
    that could move. A variable with no features is in every set, and last."""
    qp, beta, size = point.qp, point.beta, len(point.beta)
    extra, count, support, near = size - point.featured, 0, 0, 0
    for v in range(size):
        support += beta[v] != 0
        near += point.violations[v] >= -REACH * worst
    wanted = min(max(2 * support, SMALLEST_SET), LARGEST_SET)
    variables, rounds = (
        np.empty(size, np.intp),
        FEWEST_ROUNDS + MORE_ROUNDS * support / max(near, 1),
    )
    takes_all = near * near <= rounds * wanted * (wanted + size / 2)
    if takes_all or is_due:
        for v in range(point.featured):
            is_near = takes_all and point.violations[v] >= -REACH * worst
            if is_near or qp.lower[v] < beta[v] < qp.upper[v]:
                variables[count], count = v, count + 1
    else:
        end = max(len(previous) - extra, 0)
        count = min(end, wanted) // 2
        for i in range(count):
            variables[i] = previous[end - count + i]
    if not takes_all:
        count = _add_violators(
            point, variables, count, max(wanted - count, wanted // 2, count // 3)
        )
    if extra or not count:
        variables[count], count = size - 1, count + 1
    return variables[:count], is_due or takes_all


@internal
def _add_violators(point: Point, variables: Indices, count: int, more: int) -> int:
    """After the first `count`, about so many more, as `Shrinking` picks them. Returns the total."""
    qp, beta, lines = point.qp, point.beta, 2 * len(point.offsets)
    gates, directions = np.empty((lines, point.featured)), np.empty(lines)
    keys, places = np.empty((lines, more // lines)), np.empty((lines, more // lines), np.intp)
    for line in range(lines):
        directions[line] = 1 - 2 * (line % 2)
        for v in range(point.featured):
            has_room = beta[v] > qp.lower[v] if line % 2 else beta[v] < qp.upper[v]
            gates[line, v] = 0.0 if has_room & (qp.group[v] == line // 2) else -math.inf
        for i in range(count):
            gates[line, variables[i]] = -math.inf
        for bucket in range(keys.shape[1]):
            keys[line, bucket], places[line, bucket] = -math.inf, -1
    worst_of_each_bucket(point.gradient[: point.featured], gates, directions, keys, places)
    for bucket in range(keys.shape[1]):
        for line in range(lines):
            # A free variable can win both ways, but only in its own bucket.
            v = places[line, bucket]
            if v >= 0 and not (line % 2 and v == places[line - 1, bucket]):
                variables[count], count = v, count + 1
    return count
