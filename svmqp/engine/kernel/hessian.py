"""Products with the Hessian on the variables that move, from its stored lower triangle."""

import math
from typing import Any

import numpy as np

from svmqp.arrays import TINY, Indices, Vector
from svmqp.engine.working import WorkingQP
from svmqp.kernels.tiles import MOST_STORED_BYTES, READ_COST
from svmqp.numerics.lanes import aligned
from svmqp.numerics.threads import spread

# A strip of this many rows is still in the processor's cache when it is read the second time.
STRIP = 64
# Strips go by turns to this many separate sums, so that threads do not change the result.
BANDS = 8
# What Python adds to a product, in multiply-adds.
CALL_COST = 5e6


def product_cost(problem: WorkingQP, count: int) -> float:
    """With so many variables, in multiply-adds."""
    if features := problem.qp.gram.feature_tiles:
        return CALL_COST + 2 * count * features.row_cost
    return CALL_COST + READ_COST / 4 * count * count


class Hessian:
    """K + diag(r) and a coupling's penalty. Values that are not stored are worked out each time."""

    def __init__(self, problem: WorkingQP, variables: Indices, dtype: Any) -> None:
        self.problem, self.dtype, gram = problem, dtype, problem.qp.gram
        room = math.isqrt(2 * MOST_STORED_BYTES // np.dtype(dtype).itemsize) - STRIP
        rows = problem.data_rows(variables)[: 0 if gram.feature_tiles else room]
        self._places, self._count = np.full(problem.qp.size, -1), len(rows)
        self._places[variables[: len(rows)]] = np.arange(len(rows))
        ends = np.minimum(np.arange(0, len(rows), STRIP) + STRIP, len(rows))
        # All in one piece of memory, which gets huge pages.
        sizes = np.append(0, np.cumsum(STRIP * -(-ends // STRIP) * STRIP))
        memory, self._strips = aligned(1, sizes[-1], dtype)[0], []
        for number, end in enumerate(ends):
            strip = memory[sizes[number] : sizes[number + 1]].reshape(STRIP, -1)
            gram.tiles.fill(strip, rows[number * STRIP : end], rows[:end])
            self._strips.append(strip[: end - number * STRIP, :end])

    def times(self, variables: Indices, direction: Vector) -> Vector:
        """H[variables, variables] @ direction"""
        problem, places = self.problem, self._places[variables]
        # At unit size, so that float32 does not underflow as the gradients vanish.
        unit = float(np.abs(direction).max(initial=TINY))
        held, scaled, image = places >= 0, direction / unit, np.zeros(len(variables))
        if held.any():
            vector = np.zeros(self._count, self.dtype)
            vector[places[held]] = scaled[held]
            image[held] = self._stored_times(vector)[places[held]]
        for rows, columns in ((held, ~held), (~held, held | ~held)):
            if rows.any() and columns.any():
                subset = problem.subset(variables[rows])
                image[rows] += problem.product(
                    subset, variables[columns], scaled[columns], self.dtype
                )
        image = unit * image + problem.qp.ridge[variables] * direction
        if coupling := problem.coupling:
            penalty = coupling.penalties * coupling.image(variables, direction)
            image += coupling.times(variables, penalty)
        return image

    def _stored_times(self, vector: Any) -> Vector:
        totals = np.zeros((BANDS, len(vector)))

        def task(bands: slice) -> None:
            for band in range(bands.start, bands.stop):
                for strip in self._strips[band::BANDS]:
                    end = strip.shape[1]
                    first = end - len(strip)
                    totals[band, first:end] += strip @ vector[:end]
                    totals[band, :first] += vector[first:end] @ strip[:, :first]

        spread(task, BANDS, READ_COST / 4 * len(vector) ** 2)
        return np.asarray(totals.sum(axis=0))
