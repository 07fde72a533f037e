"""Choosing the variables that most want to move."""

import numpy as np

from svmqp.arrays import Indices, Mask, Matrix, Vector
from svmqp.engine.iterate import Iterate
from svmqp.numerics.compiling import compiled


def keenest(
    state: Iterate, among: Indices, kept: Indices, count: int, pull: Vector | None = None
) -> tuple[Indices, Matrix]:
    """`kept`, then up to `count` others: in each group, the keenest to rise and to fall.

    Also each group's (highest pull that can rise, lowest that can fall). A pair of variables can
    improve the objective exactly when the first of these is above the second.
    """
    qp, groups = state.qp, len(state.offsets)
    shape = (2 * groups, max(count // (2 * groups), 1))
    keys, found = np.full(shape, -np.inf), np.full(shape, -1)
    extremes, taken = np.full(2 * groups, -np.inf), np.zeros(qp.size + 1, bool)
    taken[kept] = taken[-1] = True
    _fill_heaps(
        state.pull if pull is None else pull, state.beta, qp.lower, qp.upper, qp.group,
        among, taken, keys, found, extremes,
    )  # fmt: skip
    chosen = np.unique(found[~taken[found]])
    return np.concatenate([kept, chosen]), extremes.reshape(groups, 2) * (1, -1)


def violation(extremes: Matrix) -> float:
    return max(top - bottom for top, bottom in extremes.tolist())


@compiled
def _fill_heaps(
    pull: Vector,
    beta: Vector,
    lower: Vector,
    upper: Vector,
    group: Indices,
    among: Indices,
    taken: Mask,
    keys: Matrix,
    found: Indices,
    extremes: Vector,
) -> None:
    """Row 2g of `keys` is a min-heap of group g's largest pulls; row 2g + 1, of their negatives."""
    size = keys.shape[1]
    for v in among:
        for falling in range(2):
            heap, key = 2 * group[v] + falling, -pull[v] if falling else pull[v]
            has_room = beta[v] > lower[v] if falling else beta[v] < upper[v]
            if not (has_room & (key > keys[heap, 0])):
                continue
            if key > extremes[heap]:
                extremes[heap] = key
            if taken[v]:
                continue
            at = 0
            while 2 * at + 1 < size:
                child = 2 * at + 1
                if child + 1 < size and keys[heap, child + 1] < keys[heap, child]:
                    child += 1
                if keys[heap, child] >= key:
                    break
                keys[heap, at], found[heap, at] = keys[heap, child], found[heap, child]
                at = child
            keys[heap, at], found[heap, at] = key, v
