"""Whole lines of K, kept while a solve lasts, as in the kernel cache of Joachims (1999)."""

import threading
from collections.abc import Callable

import numpy as np

from svmqp.arrays import Indices, Matrix
from svmqp.kernels.tiles import MOST_STORED_BYTES
from svmqp.numerics.lanes import aligned, padded


class LineCache:
    """K[j] is lines[places[j]], unless that place is −1.

    No line is ever dropped: a variable that has moved will mostly move again, and the certificate
    needs every support vector's line. Memory that is never written is never used.
    """

    def __init__(self, count: int) -> None:
        room = min(count, MOST_STORED_BYTES // (8 * padded(count, np.float64)))
        self.lines: Matrix = aligned(room, count, np.float64)
        self.places: Indices = np.full(count, -1)
        self._used, self._lock = 0, threading.Lock()

    def fetch(self, points: Indices, fill: Callable[[Matrix, Indices], None]) -> Indices:
        """These points' places, once `fill` has written as many missing lines as have room."""
        with self._lock:
            missing = np.unique(points[self.places[points] < 0])[: len(self.lines) - self._used]
            if len(missing):
                fill(self.lines[self._used :], missing)
                self.places[missing] = self._used + np.arange(len(missing))
                self._used += len(missing)
            return self.places[points]
