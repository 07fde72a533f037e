"""Kβ for several β on the same points, as along a path, with each kernel value worked out once."""

import numpy as np

from svmqp.arrays import Indices, Matrix
from svmqp.kernels.formula_loops import RUN
from svmqp.kernels.source import Source, evaluate
from svmqp.numerics.compiling import compiled
from svmqp.numerics.doubled import two_sum
from svmqp.numerics.lanes import load, magnitude, multiply_add, padded, splat, store, width

# A square of this side stays in the L2 cache. It is whole runs, and no power of two.
SIDE = 5 * RUN


def shared_sums(source: Source, points: Indices, expansions: Matrix) -> Matrix:
    """`evaluate`'s two rows for each expansion, end to end. They are summed in the same way."""
    used, count = np.flatnonzero(expansions.any(axis=0)), len(points)
    sums = np.zeros((3, len(expansions), padded(count, np.float64)))
    _add_products(source, points, points[used], expansions.take(used, axis=1), *sums)
    return np.array([(sums[0] + sums[1])[:, :count].ravel(), sums[2, :, :count].ravel()])


@compiled
def _add_products(
    source: Source,
    rows: Indices,
    columns: Indices,
    coefs: Matrix,
    totals: Matrix,
    lost: Matrix,
    sizes: Matrix,
) -> None:
    for top in range(0, len(rows), SIDE):
        for left in range(0, len(columns), SIDE):
            own, others = rows[top : top + SIDE], columns[left : left + SIDE]
            K = evaluate(source, own, others, np.empty(0), SIDE)
            for lane in range(0, len(own), width(K)):
                for run in range(0, len(others), RUN):
                    for number in range(len(coefs)):
                        at = (number, top + lane)
                        partial, size = splat(0.0, K), load(sizes, at)
                        for j in range(run, min(run + RUN, len(others))):
                            value, coef = load(K, (j, lane)), coefs[number, np.uint64(left + j)]
                            partial = multiply_add(value, coef, partial)
                            size = multiply_add(magnitude(value), abs(coef), size)
                        total, error = two_sum(load(totals, at), partial)
                        store(totals, at, total)
                        store(lost, at, load(lost, at) + error)
                        store(sizes, at, size)
