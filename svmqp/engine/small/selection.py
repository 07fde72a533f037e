"""The compiled loop's working sets."""

import math

import numpy as np

from svmqp.arrays import Indices, Vector
from svmqp.engine.kernel.shrinking import worst_of_each_bucket
from svmqp.engine.small.point import Point
from svmqp.numerics.linking import internal

# A working set is twice as large as the support, within these limits.
SMALLEST_SET, LARGEST_SET = 112, 448
# A solve may move a gradient by this many times the worst violation.
REACH = 2
# All that could move are taken at once if their block has fewer values than the rounds to come
# would need: at least so many, and so many more where they are all support vectors; and are few.
FEWEST_ROUNDS, MORE_ROUNDS, MOST_AT_ONCE = 2.5, 6, 2000
# Near the optimum a set has those that are free or would move, and the nearest of the rest: so
# many times as many in all, and so many more.
NEAR_SHARE, NEAR_MORE = 1.15, 64
# After a warm start, so many that would move are taken at once. Their block still fits the cache.
WARM_SET = 1600


@internal
def working_set(
    point: Point, worst: float, previous: Indices, is_warm: bool, is_due: bool
) -> tuple[Indices, bool]:
    """The next variables, and whether to solve them exactly: if that `is_due`, or they are all
    that could move. A variable with no features is in every set, and last."""
    qp, beta, size, keys = point.qp, point.beta, len(point.beta), point.violations
    support = free = 0
    for v in range(size):
        is_free = (qp.lower[v] < beta[v]) & (beta[v] < qp.upper[v])
        keys[v] = math.inf if is_free else keys[v]
        support, free = support + (beta[v] != 0), free + is_free
    wanted, least = min(max(2 * support, SMALLEST_SET), LARGEST_SET), -REACH * worst
    near, moving = _count_from(keys, least), _count_from(keys, 0.0)
    most = NEAR_SHARE * min(moving, max(free + wanted // 2, is_warm * WARM_SET)) + NEAR_MORE
    rounds = FEWEST_ROUNDS + MORE_ROUNDS * support / max(near, 1)
    worth = min(math.sqrt(rounds * wanted * (wanted + size / 2)), MOST_AT_ONCE)
    takes_all = near <= (most if is_warm else worth)
    variables, count, extra = np.empty(size, np.intp), 0, size - point.featured
    if takes_all or is_warm or is_due:
        for halving in range(0 if takes_all else 12):
            higher = least + (REACH + 1) * worst / (2 << halving)
            least = higher if _count_from(keys, higher) >= most else least
        for v in range(point.featured):
            variables[count], count = v, count + (keys[v] >= least)
    else:
        end = max(len(previous) - extra, 0)
        count = min(end, wanted) // 2
        for i in range(count):
            variables[i] = previous[end - count + i]
        count = _add_violators(point, variables, count, wanted - count)
    if extra or not count:
        variables[count], count = size - 1, count + 1
    return variables[:count], is_due or takes_all


@internal
def _count_from(keys: Vector, least: float) -> int:
    count = 0
    for v in range(len(keys)):
        count += keys[v] >= least
    return count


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
