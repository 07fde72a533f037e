"""Products with the whole of a formula's K, each value of one triangle being computed once."""

from typing import Any

import numpy as np

from svmqp.arrays import Indices, Matrix
from svmqp.kernels.formula_loops import sweep
from svmqp.kernels.formula_tiles import FormulaTiles
from svmqp.kernels.source import Source, with_scratch
from svmqp.numerics.compiling import compiled, reordered
from svmqp.numerics.doubled import two_sum
from svmqp.numerics.lanes import aligned
from svmqp.numerics.threads import spread

SIDE = 256
# Rows of tiles go by turns to this many separate sums, so that threads do not change the result.
BANDS = 8


def whole_scores(tiles: FormulaTiles, coefs: Matrix) -> tuple[Matrix, Matrix]:
    """coefs @ K, and how far rounding may have moved each entry."""
    count = coefs.shape[1]
    every, padded = np.arange(count), np.pad(coefs, ((0, 0), (0, -count % SIDE)))
    totals = np.zeros((BANDS, 3, *padded.shape))

    def task(bands: slice) -> None:
        # Lines whose length is a power of two would crowd each other out of the cache.
        source, K = with_scratch(tiles.source), aligned(SIDE, SIDE + 1, np.float64)
        K[:] = 0
        for band in range(bands.start, bands.stop):
            for first in range(band * SIDE, count, BANDS * SIDE):
                _add_row_of_tiles(source, every, first, padded, K, totals[band])

    spread(task, BANDS, count * count * tiles.value_cost / 2)
    high, low, sizes = totals.sum(axis=0)[:, :, :count]
    errors = [
        tiles.allowances(every, used, own[used], size)
        for own, size, used in zip(coefs, sizes, map(np.flatnonzero, coefs), strict=True)
    ]
    return high + low, np.array(errors)


@compiled
def _add_row_of_tiles(
    source: Source, every: Indices, first: int, coefs: Matrix, K: Matrix, totals: Any
) -> None:
    """Those from the diagonal on. The totals are double-doubles, and their terms' sizes."""
    rows, shifts, sums = source.rows, source.shifts, np.empty((4, SIDE))
    for other in range(first, len(every), SIDE):
        sweep(
            source.formula, rows, shifts, every[other : other + SIDE], rows, shifts,
            every[first : first + SIDE], np.empty(0), source.panel, source.slots, K, 0,
        )  # fmt: skip
        for row in range(len(coefs)):
            _sum_both_ways(K, coefs[row, first:], coefs[row, other:], sums)
            for way, at in enumerate([first, other][: 1 + (other > first)]):
                high, low, sizes = totals[0, row, at:], totals[1, row, at:], totals[2, row, at:]
                for i in range(SIDE):
                    high[i], error = two_sum(high[i], sums[2 * way, i])
                    low[i] += error
                    sizes[i] += sums[2 * way + 1, i]


@reordered
def _sum_both_ways(K: Matrix, left: Any, right: Any, out: Matrix) -> None:
    """K @ right and its terms' sizes, then left @ K and its, four lines of K at a time.

    The allowances cover a run of this length in any order.
    """
    sums, sizes = out[2], out[3]
    sums[:] = sizes[:] = 0.0
    for i in range(0, SIDE, 4):
        p, q, r, s = left[i], left[i + 1], left[i + 2], left[i + 3]
        A = B = C = D = size_A = size_B = size_C = size_D = 0.0
        for j in range(SIDE):
            a, b, c, d, z = K[i, j], K[i + 1, j], K[i + 2, j], K[i + 3, j], right[j]
            A, B, C, D = A + a * z, B + b * z, C + c * z, D + d * z
            sums[j] += a * p + b * q + c * r + d * s
            a, b, c, d, z = abs(a), abs(b), abs(c), abs(d), abs(z)
            size_A, size_B = size_A + a * z, size_B + b * z
            size_C, size_D = size_C + c * z, size_D + d * z
            sizes[j] += a * abs(p) + b * abs(q) + c * abs(r) + d * abs(s)
        out[0, i], out[0, i + 1], out[0, i + 2], out[0, i + 3] = A, B, C, D
        out[1, i], out[1, i + 1], out[1, i + 2], out[1, i + 3] = size_A, size_B, size_C, size_D
