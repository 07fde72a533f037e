"""Bringing any β into the dual's feasible set."""

import numpy as np

from svmqp.arrays import EPSILON, Indices, Vector
from svmqp.numerics.compiling import compiled, inlined
from svmqp.numerics.doubled import add, add_to_groups
from svmqp.numerics.linking import linked
from svmqp.qp.problem import DualQP, Terms
from svmqp.qp.projection import projected

# A sum that misses by fewer roundings of Σ|β| than this is as right as float64 can make it.
SUM_SLACK = 8 * EPSILON


def leftovers(qp: DualQP, beta: Vector) -> Vector:
    """By how much each sum exceeds its target, rounded once."""
    return qp.equality_excess(beta) if qp.is_general else group_excess(qp.terms, beta.copy())


@linked
def group_excess(qp: Terms, beta: Vector) -> Vector:
    excess = np.empty(len(qp.sums))
    for group in range(len(excess)):
        excess[group] = -qp.sums[group]
    add_to_groups(qp.group, beta, excess, np.zeros(len(excess)))
    return excess


def feasible(qp: DualQP, beta: Vector) -> Vector:
    """β clipped to the box, then moved as gently as will fix its sums to within rounding."""
    beta = np.minimum(np.maximum(beta, qp.lower), qp.upper)
    if not qp.fixes_sums:
        return beta
    if qp.is_general:
        return projected(qp, beta)
    excess = leftovers(qp, beta)
    sizes = (
        np.bincount(qp.group, np.abs(beta), len(excess)) if len(excess) > 1 else np.abs(beta).sum()
    )
    excess[np.abs(excess) <= SUM_SLACK * sizes] = 0
    if excess.any():
        # With many groups, each fills its shortest variable first, which leaves w the shortest.
        keys = (qp.gram.lengths[qp.rows],) if len(excess) > 2 else ()
        order = np.lexsort((*keys, qp.group)) if len(excess) > 1 else np.arange(qp.size)
        starts = np.searchsorted(qp.group[order], np.arange(len(excess) + 1))
        _remove_excess(beta, qp.lower.copy(), qp.upper.copy(), order, starts, excess)
    return beta


@inlined
def _room(beta: float, lower: float, upper: float, sign: float, is_free_only: bool) -> float:
    if is_free_only:
        return min(min(beta - lower, upper - beta), abs(beta)) / 2
    return max(sign * (beta - min(max(0.0, lower), upper)), 0.0)


@compiled
def _remove_excess(
    beta: Vector, lower: Vector, upper: Vector, order: Indices, starts: Indices, excess: Vector
) -> None:
    for group in range(len(excess)):
        members = order[starts[group] : starts[group + 1]]
        sign, left = 1.0 if excess[group] > 0 else -1.0, (abs(excess[group]), 0.0)
        # Free variables go first, as their residuals are near zero; then any that can shrink.
        for is_free_only in (True, False):
            capacity = (0.0, 0.0)
            for v in members:
                capacity = add(
                    capacity, (_room(beta[v], lower[v], upper[v], sign, is_free_only), 0.0)
                )
            if not (left[0] > 0 and capacity[0] > 0) or (is_free_only and capacity[0] < left[0]):
                continue
            share = min(left[0] / capacity[0], 1.0)
            for v in members:
                step = sign * share * _room(beta[v], lower[v], upper[v], sign, is_free_only)
                beta[v] = min(max(beta[v] - step, lower[v]), upper[v])
            left = add(left, (-capacity[0], -capacity[1])) if share == 1 else (0.0, 0.0)
        # Fill whole boxes in turn, which keeps the start sparse.
        for v in members:
            bound = lower[v] if sign > 0 else upper[v]
            if abs(bound - beta[v]) > left[0]:
                beta[v] = min(max(beta[v] - sign * max(left[0], 0.0), lower[v]), upper[v])
                break
            left, beta[v] = add(left, (-abs(bound - beta[v]), 0.0)), bound
