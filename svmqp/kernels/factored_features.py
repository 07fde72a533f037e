"""The features [A₁X | A₂X | … | F] of functionals of several linear outputs, left as A and X."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import EPSILON, Indices, Matrix, Points, Vector
from svmqp.kernels.features import FeatureTiles
from svmqp.kernels.functional_tiles import FunctionalTiles, combination
from svmqp.kernels.gram import Gram
from svmqp.kernels.standard import Linear
from svmqp.numerics.doubled import two_sum
from svmqp.numerics.products import add_rows, precise_times, times
from svmqp.numerics.rows import take

# With fewer functionals than this share of the points, only the points that they touch are read.
FEW_ROWS = 0.3


class FactoredFeatures(FunctionalTiles, FeatureTiles):
    """`points` holds X, and each output has its own stretch of w.

    `matrix` ends with F, whose columns stand for the last entries of w themselves.
    """

    def __init__(self, gram: Gram, matrices: list[Any], F: Any) -> None:
        parts = [(gram, A) for A in matrices]
        if F.shape[1]:
            parts.append((Gram(Linear(), sparse.eye_array(F.shape[1], format="csr")), F))
        super().__init__(parts)
        assert gram.feature_tiles is not None
        self.points, self.outputs = gram.feature_tiles, len(matrices)
        self._split = self.outputs * self.points.width
        self.width = self._split + F.shape[1]

    @cached_property
    def features(self) -> Points:
        blocks = [self.points.features] * self.outputs + [
            sparse.eye_array(self.width - self._split)
        ]
        return (self.matrix @ sparse.block_diag(blocks, format="csr")).sorted_indices()

    def _set(self, matrix: Any) -> None:
        for stale in ("features", "rows"):
            vars(self).pop(stale, None)
        super()._set(matrix)

    def product(self, rows: Indices, columns: Indices, coefs: Any) -> Vector:
        return FeatureTiles.product(self, rows, columns, coefs)

    def times(self, rows: Indices, w: Vector) -> Vector:
        (points, X), values, out = self._points_of(rows), np.empty(self._width), np.empty(len(rows))
        of_outputs, of_rest = self._parts(values)
        of_outputs[:, points] = w[: self._split].reshape(self.outputs, -1) @ X.T
        of_rest[:] = w[self._split :]
        times(self._rows, rows, values, out)
        return out

    def combine(self, rows: Indices, coefs: Vector) -> Vector:
        weights = np.zeros(self._width)
        add_rows(self._rows, rows, coefs, weights)
        points, X = self._points_of(rows[coefs[: len(rows)] != 0])
        of_outputs, of_rest = self._parts(weights)
        return np.append(of_outputs[:, points] @ X, of_rest)

    def precise_times(self, rows: Indices, w: Vector) -> Matrix:
        values, wanted = np.zeros((3, self._width)), self._parts(self._touched(rows))[0]
        for output, own in enumerate(w[: self._split].reshape(self.outputs, -1)):
            points = np.flatnonzero(wanted[output])
            values[:, output * self.points.count + points] = self.points.precise_times(points, own)
        high, low, sizes = values
        self._parts(high)[1][:], self._parts(sizes)[1][:] = w[self._split :], abs(w[self._split :])
        out, lows = np.empty((3, len(rows))), np.empty(len(rows))
        precise_times(self._rows, rows, high, out)
        times(self._rows, rows, low, lows)
        times(self._sizes, rows, sizes, out[2])
        out[0], out[1] = two_sum(out[0], out[1] + lows)
        return out

    def precise_combine(self, rows: Indices, coefs: Vector) -> tuple[Vector, Vector]:
        sizes = np.zeros(self._width)
        add_rows(self._sizes, rows, np.abs(coefs), sizes)
        (highs, rest), (lows, _) = map(self._parts, combination(self._rows, rows, coefs))
        (sizes, rest_sizes), w, rounding = self._parts(sizes), [], []
        for high, low, size in zip(highs, lows, sizes, strict=True):
            used = np.flatnonzero(size)
            terms = np.concatenate([high[used], low[used]])
            w.append(self.points.precise_combine(np.tile(used, 2), terms)[0])
            rounding.append(size[used] @ abs(take(self.points.features, used)))
        return np.concatenate([*w, rest]), EPSILON * np.concatenate([*rounding, rest_sizes])

    def _parts(self, values: Any) -> tuple[Any, Any]:
        """Views of values on `matrix`'s columns: a row for each output's points, and then F's."""
        return self.spaces[0].of(values), values[self.spaces[0].span.stop :]

    def _points_of(self, rows: Indices) -> tuple[Indices | slice, Points]:
        if len(rows) > FEW_ROWS * self.points.count:
            return slice(None), self.points.features
        points = np.flatnonzero(self._parts(self._touched(rows))[0].any(axis=0))
        return points, take(self.points.features, points)
