"""Whole lines of K, kept while a solve lasts, as in the kernel cache of Joachims (1999)."""

import threading
from collections.abc import Callable

import numpy as np

from svmqp.arrays import Indices, Matrix
from svmqp.kernels.source import PIECE
from svmqp.kernels.tiles import MOST_STORED_BYTES, READ_COST, TILE
from svmqp.numerics.compiling import compiled
from svmqp.numerics.lanes import aligned, padded
from svmqp.numerics.threads import spread

#: Writes K[rows, columns] into the corner of an `aligned` matrix, on the thread that calls it.
Fill = Callable[[Matrix, Indices, Indices], None]


class LineCache:
    """K[j] is lines[places[j]], unless that place is −1.

    No line is ever dropped: a variable that has moved will mostly move again, and the certificate
    needs every support vector's line. Memory that is never written is never used.
    """

    def __init__(self, count: int, value_cost: float) -> None:
        room = min(count, MOST_STORED_BYTES // (8 * padded(count, np.float64)))
        self.lines: Matrix = aligned(room, count, np.float64)
        self.places: Indices = np.full(count, -1)
        self._used, self._value_cost, self._lock = 0, value_cost, threading.Lock()

    def fetch(self, points: Indices, fill: Fill) -> Indices:
        """These points' places, once as many missing lines as have room are written."""
        with self._lock:
            missing = np.unique(points[self.places[points] < 0])[: len(self.lines) - self._used]
            for at in range(0, len(missing), 2 * TILE):
                self._add(missing[at : at + 2 * TILE], fill)
            return self.places[points]

    def _add(self, points: Indices, fill: Fill) -> None:
        """K is symmetric, so only the values against points that have no line are worked out."""
        unknown, count, lanes = np.flatnonzero(self.places < 0), len(self.places), padded(1, float)
        # Each run of columns has one set of lanes of those.
        ends = np.concatenate([[0], unknown[lanes::lanes], [count]])

        def task(runs: slice) -> None:
            block = aligned(len(points), TILE, np.float64)
            for first in range(runs.start, runs.stop, TILE // lanes):
                last = min(first + TILE // lanes, runs.stop)
                fill(block, points, unknown[first * lanes : last * lanes])
                _merge(self.lines, self.places, points, self._used, block, ends[first], ends[last])

        cost = (len(points) + lanes) * (len(unknown) * self._value_cost + count * READ_COST)
        spread(task, len(ends) - 1, cost)
        self.places[points] = self._used + np.arange(len(points))
        self._used += len(points)


@compiled
def _merge(
    lines: Matrix,
    places: Indices,
    points: Indices,
    first: int,
    block: Matrix,
    start: int,
    stop: int,
) -> None:
    """Write these columns of the points' lines: from older lines, or else from `block` in turn."""
    # An old line is read along its length, and the new ones are written a few columns at a time.
    tile, taken = np.empty((PIECE, len(points))), 0
    for at in range(start, stop, PIECE):
        width = min(PIECE, stop - at)
        for i in range(width):
            place = places[at + i]
            if place < 0:
                for j in range(len(points)):
                    tile[i, j] = block[j, taken]
                taken += 1
            else:
                for j in range(len(points)):
                    tile[i, j] = lines[np.uint64(place), np.uint64(points[j])]
        for j in range(len(points)):
            for i in range(width):
                lines[np.uint64(first + j), np.uint64(at + i)] = tile[i, j]
