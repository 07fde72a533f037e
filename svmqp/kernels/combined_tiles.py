"""Tiles of sums, products and multiples, from the tiles of their parts."""

from copy import copy
from typing import Any, Self

import numpy as np

from svmqp.arrays import EPSILON, Indices, Matrix, Points, Vector
from svmqp.kernels.source import SUM_ROUNDINGS
from svmqp.kernels.tiles import Tiles


class _Parts(Tiles):
    def __init__(self, parts: list[Tiles]) -> None:
        self.parts = parts
        self.left, self.right = parts[0].left, parts[0].right

    def facing(self, points: Points) -> Self:
        other = copy(self)
        other.parts = [part.facing(points) for part in self.parts]
        other.left = other.parts[0].left
        return other

    @property
    def roundings(self) -> float:
        return 1 + sum(part.roundings for part in self.parts)


class SumTiles(_Parts):
    """factor × the sum of the parts."""

    def __init__(self, parts: list[Tiles], factor: float = 1.0) -> None:
        super().__init__(parts)
        self.factor = factor

    @property
    def has_float32(self) -> bool:
        return 1e-6 < self.factor < 1e6 and all(part.has_float32 for part in self.parts)

    def block(self, rows: Indices, columns: Indices) -> Matrix:
        return self._total([part.block(rows, columns) for part in self.parts])

    def diagonal(self) -> Vector:
        return self._total([part.diagonal() for part in self.parts])

    def product(self, rows: Indices, columns: Indices, coefs: Any) -> Vector:
        return self._total([part.product(rows, columns, coefs) for part in self.parts])

    def scores(self, rows: Indices, columns: Indices, coefs: Vector) -> tuple[Vector, Vector]:
        values, errors = zip(
            *(part.scores(rows, columns, coefs) for part in self.parts), strict=True
        )
        return self._total(values), self._total([*errors, *(EPSILON * np.abs(values))])

    def _total(self, terms: Any) -> Vector:
        total: Vector = self.factor * sum(terms[1:], start=terms[0])
        return total


class ProductTiles(_Parts):
    def block(self, rows: Indices, columns: Indices) -> Matrix:
        left, right = self.parts
        return left.block(rows, columns) * right.block(rows, columns)

    def diagonal(self) -> Vector:
        left, right = self.parts
        return left.diagonal() * right.diagonal()

    def scores(self, rows: Indices, columns: Indices, coefs: Vector) -> tuple[Vector, Vector]:
        lengths = np.sqrt(np.abs(self.diagonal()))
        sizes = lengths[rows] * (lengths[columns] @ np.abs(coefs))
        errors = EPSILON * (SUM_ROUNDINGS + self.roundings) * sizes
        return self.product(rows, columns, coefs), errors

    def product(self, rows: Indices, columns: Indices, coefs: Any) -> Vector:
        return super().scores(rows, columns, coefs)[0]
